#include "suite/generate.h"

#include "suite/families/maker.h"
#include "suite/features.h"

#include <fnmatch.h>
#include <string.h>

static const struct {
    const char *name;
    bool (*add)(Maker *maker);
    bool searched;
} FAMILIES[] = {
    {"attributes", add_attribute_cases, true},   {"blocks", add_block_cases, false},
    {"kernels", add_kernel_cases, false},        {"values", add_value_cases, false},
    {"fusions", add_fusion_cases, false},        {"quantized", add_quantized_cases, false},
    {"state", add_state_cases, false},           {"opsets", add_opset_cases, false},
    {"deformable", add_deformable_cases, false}, {"mixtures", add_mixture_cases, false},
    {"large", add_large_cases, false},           {"random", add_random_cases, true}};

static bool meets_term(const SuiteCase *made, const char *term) {
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++)
        if (text_equal(term, FAMILIES[i].name))
            return text_equal(term, made->family);
    for (Feature feature = 0; feature < FEATURE_COUNT; feature++)
        if (text_equal(term, feature_id(feature)))
            return has_feature(recipe_features(&made->recipe), feature);
    return fnmatch(snippet_format("*%s*", term).text, made->name, 0) == 0;
}

static bool meets_filter(const SuiteCase *made, const char *filter) {
    for (const char *rest = filter; *rest;) {
        rest += strspn(rest, ", ");
        int negated = *rest == '!', length = (int)strcspn(rest, ", ");
        if (meets_term(made, snippet_format("%.*s", length - negated, rest + negated).text) ==
            negated)
            return false;
        rest += length;
    }
    return true;
}

static bool passes_filters(const SuiteCase *made, const Strings *filters) {
    for (size_t i = 0; i < filters->count; i++)
        if (meets_filter(made, filters->items[i]))
            return true;
    return !filters->count;
}

bool suite_generate(Scope *scope, const SuiteOptions *options, Suite *suite) {
    Maker maker = {scope, options, .suite = suite};
    *suite = (Suite){0};
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++) {
        maker.family = FAMILIES[i].name;
        maker.searched = FAMILIES[i].searched;
        maker.first = suite->count;
        if (!FAMILIES[i].add(&maker))
            return false;
    }
    size_t kept = 0, chosen = 0;
    for (size_t i = 0; i < suite->count; i++) {
        const SuiteCase *made = &suite->cases[i];
        if (!passes_filters(made, &options->filters))
            continue;
        chosen++;
        if (shard_holds(options->shard, "", made->name))
            suite->cases[kept++] = *made;
    }
    suite->count = kept;
    return chosen ||
           fail(scope, ERROR_INPUT,
                "--filter leaves no case: give a family such as blocks, a feature such as "
                "depthwise, or a part of a name");
}
