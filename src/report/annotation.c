#include "report/annotation.h"

#include "report/status.h"
#include "report/text.h"
#include "report/trace.h"

#include <string.h>

static bool add(Scope *scope, Annotations *annotations, Annotation annotation) {
    const CaseResult *result = annotation.result;

    if (result->known)
        annotation.level = LEVEL_NOTE;
    return annotation.message && PUSH(scope, annotations->items, annotations->count, annotation);
}

// The first has the whole case's text.
static bool add_divergences(Scope *scope, Annotation annotation, Annotations *annotations) {
    const CaseResult *result = annotation.result;
    bool ok = true;
    for (size_t i = 0; ok && i < result->trace.divergence_count; i++) {
        Divergence *divergence = &result->trace.divergences[i];
        const char *title = phrase_divergence(scope, divergence);
        const char *stretch = phrase_stretch(scope, divergence);
        annotation.rule = divergence->explanation_count
                              ? result->explanations[divergence->first_explanation].causes[0]
                              : "divergence";
        annotation.nodes = (Strings){1, &divergence->node};
        if (i && title && stretch)
            annotation.message =
                text_format(scope, "The two sides also part at %s. %s", title, stretch);
        ok = title && stretch && add(scope, annotations, annotation);
    }
    return ok;
}

static bool add_verdict(Scope *scope, const CaseResult *result, const ReportOptions *options,
                        Annotations *annotations) {
    Annotation annotation = {
        .result = result,
        .rule = result->verdict == VERDICT_FAIL ? "unexplained" : verdict_name(result->verdict),
        .level = result->verdict == VERDICT_UNCHECKED ? LEVEL_WARNING : LEVEL_ERROR,
        .message = text_of_case(scope, result, options)};
    for (size_t i = 0; result->verdict == VERDICT_FAIL && i < result->finding_count; i++)
        if (result->findings[i].level == LEVEL_ERROR)
            annotation.rule = result->findings[i].id;
    if (result->trace.divergence_count)
        return add_divergences(scope, annotation, annotations);
    if (result->explanation_count) {
        annotation.rule = result->explanations[0].causes[0];
        annotation.nodes = result->explanations[0].nodes;
    }
    return add(scope, annotations, annotation);
}

static bool add_warning(Scope *scope, const CaseResult *result, Finding *finding, bool strict,
                        Annotations *annotations) {
    bool has_node = *finding->node != '\0';
    return add(scope, annotations,
               (Annotation){.result = result,
                            .rule = finding->id,
                            .level = strict ? LEVEL_ERROR : LEVEL_WARNING,
                            .nodes = {has_node, &finding->node},
                            .message = text_format(scope, "%s%s%s%s%s", result->name,
                                                   *result->name ? ": " : "", finding->node,
                                                   has_node ? ": " : "", finding->message)});
}

static const char *file_of(const CaseResult *result, const ReportOptions *options) {
    const char *file = result->file          ? result->file
                       : options->suite_file ? options->suite_file
                                             : result->path;
    while (strncmp(file, "./", 2) == 0)
        file += 2;
    return file;
}

bool annotations_of(Scope *scope, const RunResult *run, const ReportOptions *options,
                    Annotations *annotations) {
    for (size_t i = 0; i < run->case_count; i++) {
        const CaseResult *result = &run->cases[i];
        if (case_status(result, false) != STATUS_OK &&
            !add_verdict(scope, result, options, annotations))
            return false;
        for (size_t j = 0; j < result->finding_count; j++)
            if (result->findings[j].level == LEVEL_WARNING &&
                !add_warning(scope, result, &result->findings[j], options->strict, annotations))
                return false;
    }
    for (size_t i = 0; i < annotations->count; i++)
        annotations->items[i].file = file_of(annotations->items[i].result, options);
    return true;
}
