#include "cli/configure.h"

#include "cli/shared_options.h"
#include "formats/yaml/config.h"

#include <string.h>
#include <sys/stat.h>

static const char DEFAULT_FILE[] = ".convcheck.yaml";

typedef struct {
    const Invocation *invocation;
    Config config;
} Configured;

static bool add_all(Scope *scope, Strings *list, const Strings *more) {
    for (size_t i = 0; i < more->count; i++)
        if (!strings_add(scope, list, more->items[i]))
            return false;
    return true;
}

// Each is NAME=SHAPE, and replaces an earlier one of that name.
static bool add_shapes(Scope *scope, Strings *shapes, const Strings *more) {
    for (size_t i = 0; i < more->count; i++) {
        const char *shape = more->items[i], *equals = strrchr(shape, '=');
        size_t prefix = equals ? (size_t)(equals - shape) + 1 : SIZE_MAX, at = 0;
        while (at < shapes->count && strncmp(shapes->items[at], shape, prefix) != 0)
            at++;
        if (at < shapes->count)
            shapes->items[at] = shape;
        else if (!strings_add(scope, shapes, shape))
            return false;
    }
    return true;
}

static bool set_tolerance(Scope *scope, const PathSettings *settings, const Invocation *invocation,
                          CaseOptions *options) {
    JudgeOptions *judge = &options->judge;
    // --precision asks for the derived tolerance, which a fixed one would silently replace.
    if (option_given(invocation, "precision"))
        return true;
    bool rtol = settings->has_rtol && !option_given(invocation, "rtol");
    bool atol = settings->has_atol && !option_given(invocation, "atol");
    judge->rtol = rtol ? settings->rtol : judge->rtol;
    judge->atol = atol ? settings->atol : judge->atol;
    options->tolerance_configured |= rtol || atol || settings->precision;
    judge->fixed_tolerance |= settings->has_rtol || settings->has_atol;
    return !settings->precision || read_choice(scope, &(Option){.value = PRECISION_NAMES},
                                               settings->precision, &judge->precision);
}

static bool adjust(Scope *scope, const void *state, const Source *source, CaseOptions *options) {
    const Configured *configured = state;
    const Invocation *invocation = configured->invocation;
    Strings shapes = {0}, ignored = {0};
    for (size_t i = 0; i < configured->config.settings_count; i++) {
        const PathSettings *settings = &configured->config.settings[i];
        if (!settings_apply_to(settings, source))
            continue;
        if (settings->has_require_outputs && !option_given(invocation, "require-outputs"))
            options->require_outputs = settings->require_outputs;
        if (!(add_shapes(scope, &shapes, &settings->shapes) &&
              add_all(scope, &ignored, &settings->ignored) &&
              set_tolerance(scope, settings, invocation, options)))
            return false;
    }
    if (!add_shapes(scope, &shapes, &invocation->data.shapes) ||
        !add_all(scope, &ignored, &invocation->ignored))
        return false;
    options->data.shapes = shapes;
    options->judge.ignored = ignored.items;
    options->judge.ignored_count = ignored.count;
    return true;
}

bool configure_check(Scope *scope, const char *path, Invocation *invocation, CheckTask *task) {
    struct stat status;
    if (!path && lstat(DEFAULT_FILE, &status) != 0)
        return true;
    invocation->config = path ? path : DEFAULT_FILE;
    Configured *configured = scope_alloc(scope, 1, sizeof *configured);
    if (!configured || !config_read(scope, invocation->config, &configured->config))
        return false;
    configured->invocation = invocation;
    task->adjust = adjust;
    task->settings = configured;
    if (!task->paths.count)
        task->paths = configured->config.paths;
    return add_all(scope, &task->excluded, &configured->config.excluded);
}
