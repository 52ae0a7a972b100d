#include "judge/coverage_findings.h"

// Each completes "A gross mistake in this conv would pass, because", and says what would help.
static const struct {
    const char *reason, *help;
} COVERS[COVER_COUNT] = {
    [COVERED_BUT_FLAT] = {"its input is the same at every position", "Use an input that varies."},
    [UNCOVERED_FLAT] = {"what reaches it is the same at every position",
                        "Use an input that varies, and leaves the units before it active."},
    [UNCOVERED_UNUSED] = {"no expected tensor depends on it", "Store an output that does."},
    [UNCOVERED_BRANCH] = {"it lies in a branch that this input does not take",
                          "Add a data set that takes the branch."},
    [UNCOVERED_NO_VALUES] = {"there are no values to compare", "Use an input that is not empty."},
    [UNCOVERED_CROPPED] = {"its pads leave no tap on the input, so it gives only its bias",
                           "Check its attributes."},
    [UNCOVERED_NO_MEMORY] = {"there is not enough memory to work out its effect",
                             "Raise --max-memory."},
    [UNCOVERED_NOT_FINITE] = {"the values that it leads to are NaN or infinite",
                              "Use finite inputs and weights that do not overflow."},
    [UNCOVERED_SILENT] = {"its input or its weights are zero, or tiny beside its bias",
                          "Use trained weights, and an input that reaches it."},
    [UNCOVERED_DEAD] = {"a dead or saturated unit, or a factor of 0, stops all that it gives",
                        "Use an input that leaves the units after it active, or store its output."},
    [UNCOVERED_FAINT] =
        {"a tiny scale, a saturated unit or coarse rounding leaves too little of it "
         "in the expected outputs",
         "Use trained weights and a real input, or store a tensor nearer to it."},
    [UNCOVERED_AVERAGED] = {"the nodes after it average away, or drown, the order of its taps",
                            "Store a tensor nearer to it, from before any global pool."},
    [UNCOVERED_FEW_LABELS] =
        {"a few labels are all that is stored, and they often survive a mistake",
         "Store the scores that they are chosen from."},
    [UNCOVERED_UNSETTLED] =
        {"its effect on the expected outputs is not plain, and replaying it would "
         "take too long",
         "Store a tensor nearer to it, from before any decision, recurrent "
         "layer or quantizer."},
};

enum { NAMES_SHOWN = 3 };

static const Node *node_of(const Coverage *coverage, size_t site) {
    return &coverage->setup->graph->nodes[coverage->setup->survey->sites[site].node];
}

static bool warn_of_cover(Findings *findings, const Coverage *coverage, Cover cover) {
    size_t count = 0, first = 0, total = coverage->setup->survey->site_count;
    for (size_t i = total; i-- > 0;) {
        count += coverage->convs[i].cover == cover;
        first = coverage->convs[i].cover == cover ? i : first;
    }
    if (!count)
        return true;
    Text text = {.scope = findings->scratch};
    text_add(&text, "%s in this conv %s pass, because %s. ",
             cover == COVERED_BUT_FLAT || cover == UNCOVERED_AVERAGED ? "A flipped kernel"
                                                                      : "A gross mistake",
             cover >= UNCOVERED_FEW_LABELS ? "might" : "could", COVERS[cover].reason);
    for (size_t i = first + 1, shown = 0; i < total && shown < NAMES_SHOWN; i++)
        if (coverage->convs[i].cover == cover)
            text_add(&text, "%s%.300s", shown++ ? ", " : "The same goes for ",
                     node_of(coverage, i)->name);
    if (count > NAMES_SHOWN + 1)
        text_add(&text, " and %zu more", count - NAMES_SHOWN - 1);
    text_add(&text, "%s%s", count > 1 ? ". " : "", COVERS[cover].help);
    const Node *node = node_of(coverage, first);
    return warn(findings, WARNING_NOT_EXERCISED, node, text_finish(&text)) &&
           (cover != UNCOVERED_UNUSED ||
            result_add_finding(
                findings->scope, findings->result, "only-validated", LEVEL_NOTE, node->name,
                count > 1
                    ? snippet_format("this conv and %zu more obey the specification", count - 1)
                          .text
                    : "this conv obeys the specification"));
}

bool report_precedent(Findings *findings) {
    CaseResult *result = findings->result;
    const char *name = text_copy(findings->scope, findings->options->precedent->name);
    result->coverage = (CoverageResult){true, result->conv_count, .precedent = name};
    return name != NULL;
}

bool report_coverage(Findings *findings, const Coverage *coverage, bool worked) {
    CoverageResult *result = &findings->result->coverage;
    *result = (CoverageResult){.measured = true, .vouched = coverage->vouched};
    for (size_t i = 0; i < coverage->setup->survey->site_count; i++) {
        const ConvCoverage *conv = &coverage->convs[i];
        if (!is_covered(conv->cover) &&
            !strings_add_copy(findings->scope, &result->unvouched, node_of(coverage, i)->name))
            return false;
        if (coverage->narrow && is_covered(conv->cover))
            result->hidden_error = fmax(result->hidden_error, conv->hidden_error);
    }
    for (Cover cover = COVERED + 1; !worked && cover < COVER_COUNT; cover++)
        if (!warn_of_cover(findings, coverage, cover))
            return false;
    return true;
}

void describe_uncovered(const Coverage *coverage, Text *text) {
    size_t site = coverage->setup->survey->site_count - 1;
    while (site > 0 && (coverage->convs[site].cover == UNCOVERED_UNUSED ||
                        coverage->convs[site].cover == UNCOVERED_BRANCH))
        site--;
    text_add(
        text,
        "The expected values agree with the model, but that vouches for no conv. For %.300s, %s.",
        node_of(coverage, site)->name, COVERS[coverage->convs[site].cover].reason);
}

bool report_blind_spots(Findings *findings, const BlindPlaces *places) {
    CaseResult *result = findings->result;
    for (size_t at = 0; at < places->count; at++) {
        const BlindPlace *place = &places->items[at];
        size_t i = 0;
        while (i < result->blind_spot_count && result->blind_spots[i].cause != place->cause->id)
            i++;
        if (i == result->blind_spot_count &&
            !APPEND(findings->scope, result->blind_spots, result->blind_spot_count))
            return false;
        result->blind_spots[i].cause = place->cause->id;
        if (!strings_add_copy(findings->scope, &result->blind_spots[i].nodes,
                              findings->graph->nodes[place->node].name))
            return false;
    }
    result->search_cut_short = places->out_of_time || places->out_of_work;
    return !result->search_cut_short ||
           result_add_finding(
               findings->scope, result, "search-cut-short", LEVEL_NOTE, "",
               places->out_of_time
                   ? "the list of blind spots was cut short; --search-time gives it longer"
                   : "there may be more blind spots: some causes are too near the limit to tell, "
                     "and too many to replay");
}
