// The convs that a trace vouches for: each stretch that agrees covers its own, as any case does.
#include "diagnose/trace/tracer.h"

// Under quantization's rounding, an error as large as the tensor must be well beyond the allowance.
static const double MOST_ALLOWED = 0.5;

static void improve(ConvCoverage *conv, Cover cover, double hidden_error) {
    bool better = is_covered(cover) && (!is_covered(conv->cover) || cover < conv->cover ||
                                        hidden_error < conv->hidden_error);
    if (better || conv->cover == UNCOVERED_UNUSED) {
        conv->cover = cover;
        conv->hidden_error = hidden_error;
    }
}

void cover_stretch(Tracer *tracer, const Stretch *stretch, const Survey *survey,
                   const Coverage *coverage, const Matched *layer) {
    for (size_t i = 0; i < survey->site_count; i++) {
        int node = stretch->excerpt.nodes.items[survey->sites[i].node];
        const ConvSite *site = survey_site(tracer->survey, node);
        ConvCoverage *conv = site ? &tracer->convs[site - tracer->survey->sites] : NULL;
        if (conv && coverage)
            improve(conv, coverage->convs[i].cover,
                    coverage->narrow ? coverage->convs[i].hidden_error : 0);
        else if (conv)
            improve(conv,
                    node != layer->main_node        ? UNCOVERED_UNSETTLED
                    : layer->allowed < MOST_ALLOWED ? COVERED
                                                    : UNCOVERED_FAINT,
                    layer->allowed);
    }
}

bool trace_raise_coverage(Scope *scope, const Located *located, const Setup *setup,
                          Coverage *coverage) {
    size_t count = setup->survey->site_count;
    if (!located->tracer || !count || setup->options->no_coverage)
        return true;
    const ConvCoverage *traced = located->tracer->convs;
    if (!coverage->setup)
        *coverage = (Coverage){scope, setup, .narrow = true, .proves_nothing = true,
                               .convs = scope_copy(scope, traced, count, sizeof *traced)};
    coverage->vouched = 0;
    for (size_t i = 0; coverage->convs && i < count; i++) {
        improve(&coverage->convs[i], traced[i].cover, traced[i].hidden_error);
        coverage->vouched += is_covered(coverage->convs[i].cover);
    }
    coverage->proves_nothing &= !coverage->vouched;
    return coverage->convs != NULL;
}
