#include "commands/compare/port/module.h"

#include <stdarg.h>
#include <stdio.h>

void module_line(Module *module, const char *format, ...) {
    char line[4 * sizeof(Snippet)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    text_add(&module->code, "    %s\n", line);
}

Snippet tuple_text(const int64_t *values, int count) {
    Snippet text = {"("};
    for (int i = 0; i < count; i++)
        snippet_add(&text, "%s%" PRId64, i ? ", " : "", values[i]);
    snippet_add(&text, count == 1 ? ",)" : ")");
    return text;
}

Snippet pairs_text(const PerAxis *first, const PerAxis *second) {
    Snippet text = {""};
    for (int i = 0; i < second->count; i++)
        snippet_add(&text, "%s(%s, %s)", i ? ", " : "", first ? first->items[i].text : "0",
                    second->items[i].text);
    return text;
}

Snippet steps_text(const int64_t *steps, int count) {
    Snippet text = {""};
    for (int i = 0; i < count; i++)
        snippet_add(&text, "%s::%" PRId64, i ? ", " : "", steps[i]);
    return text;
}

Snippet crop_text(const Module *module) {
    Snippet text = {""};
    for (int i = 0; i < module->plan->rank; i++) {
        const ConvAxis *axis = &module->plan->axis[i];
        const char *begin = module->begin.items[i].text;
        snippet_add(&text, "%s%s:", i ? ", " : "", module->sized || axis->pad_begin ? begin : "");
        if (module->sized)
            snippet_add(&text, "%s + %" PRId64, begin, module->spec->output_shape[i]);
        else if (axis->pad_end > 0)
            snippet_add(&text, "%" PRId64, -axis->pad_end);
    }
    return text;
}

void module_add_bias(Module *module, const char *bias) {
    Snippet ones = {""};
    for (int i = 0; i < module->plan->rank; i++)
        snippet_add(&ones, ", 1");
    module_line(module, "if b is not None:");
    module_line(module, "    y = y + %s.reshape(-1%s)", bias, ones.text);
}

void module_spread(Module *module, const char *name, const int64_t *steps) {
    int rank = module->plan->rank;
    module_line(module, "sizes = [(n - 1) * step + 1 for n, step in zip(%s.shape[2:], %s)]", name,
                tuple_text(steps, rank).text);
    module_line(module, "spread = np.zeros((*%s.shape[:2], *sizes), %s.dtype)", name, name);
    module_line(module, "spread[:, :, %s] = %s", steps_text(steps, rank).text, name);
    module_line(module, "%s = spread", name);
}
