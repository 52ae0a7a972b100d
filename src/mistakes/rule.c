#include "mistakes/rule.h"

#include <stdarg.h>
#include <stdio.h>

bool tell(Edit *edit, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(edit->said.text, sizeof edit->said.text, format, arguments);
    va_end(arguments);
    return true;
}

bool decline(Edit *edit) {
    edit->possible = false;
    return true;
}

int rule_variants(const Cause *cause, const Target *target) {
    const Rule *rule = cause->rules[target->place.kind];
    return rule && (target->tensor || (target->call && !target->call->conv))
               ? rule->variants(target)
               : 0;
}

int rule_rarity(const Variant *variant, const Target *target) {
    const Rule *rule = variant->cause->rules[target->place.kind];
    return rule->extra_rarity ? rule->extra_rarity(target, variant->number) : 0;
}

bool rule_run(Edit *edit, RuleStep step) {
    const Cause *cause = edit->variant->cause;
    if (step == RULE_APPLY)
        edit->origin = cause->usually;
    edit->possible = edit->variant->number < rule_variants(cause, edit->target);
    if (!edit->possible)
        return true;
    const Rule *rule = cause->rules[edit->target->place.kind];
    return step == RULE_APPLY ? rule->apply(edit) : !rule->finish || rule->finish(edit);
}

bool is_refusal(const Scope *scope) {
    ErrorKind kind = scope_error(scope)->kind;
    return kind == ERROR_INVALID || kind == ERROR_UNSUPPORTED;
}

bool has_all_data(const OpCall *call) {
    for (size_t i = 0; i < call->input_count; i++)
        if (call->in[i] && !call->in[i]->data)
            return false;
    return true;
}

Snippet reals_text(const double *values, size_t count) {
    enum { SHOWN = 4 };
    Snippet text = {"["};
    for (size_t i = 0; i < count && i < SHOWN; i++)
        snippet_add(&text, "%s%.5g", i ? ", " : "", values[i]);
    snippet_add(&text, "%s]", count > SHOWN ? ", ..." : "");
    return text;
}

Snippet fit_text(const Fit *fit) {
    Snippet text = {""};
    if (fit->scale)
        snippet_add(&text, "scaled by %s", reals_text(fit->scale, fit->channels).text);
    if (fit->offset)
        snippet_add(&text, "%soffset by %s", fit->scale ? " and " : "",
                    reals_text(fit->offset, fit->channels).text);
    return text;
}
