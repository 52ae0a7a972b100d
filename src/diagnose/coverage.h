// Which convs a pass vouches for: those in which a gross mistake would have failed the check.
#ifndef CONVCHECK_DIAGNOSE_COVERAGE_H
#define CONVCHECK_DIAGNOSE_COVERAGE_H

#include "diagnose/conv_samples.h"
#include "diagnose/detection.h"

typedef enum {
    COVERED,
    COVERED_BUT_FLAT, // the model's input is flat, so a flip need not show
    UNCOVERED_UNUSED, // no stored tensor depends on it
    UNCOVERED_BRANCH,
    UNCOVERED_NO_VALUES,
    UNCOVERED_CROPPED, // no tap ever meets the input
    UNCOVERED_NOT_FINITE,
    UNCOVERED_SILENT,   // its input or its weights are zero, or nothing beside its bias
    UNCOVERED_DEAD,     // every gradient is zero
    UNCOVERED_FAINT,    // what reaches the outputs is within their allowance
    UNCOVERED_AVERAGED, // lost weights would show, but a flip would not
    // From here on, a mistake may well show, but that is not sure.
    UNCOVERED_FEW_LABELS,
    UNCOVERED_FLAT,
    UNCOVERED_UNSETTLED, // the budget for replays ran out
    UNCOVERED_NO_MEMORY,
    COVER_COUNT,
} Cover;

static inline bool is_covered(Cover cover) {
    return cover <= COVERED_BUT_FLAT;
}

typedef struct {
    Cover cover;
    // How large an error without a pattern may pass, as a share of the conv's output; at most 1.
    double hidden_error;
    // What the rest is worked out from.
    bool ran, reached, partial;
    bool flat_by_design; // its input is flat, and so are the model's
    double work_before;
    ConvSamples samples;
    ConvEffects effects;
    Detection detections[GROSS_COUNT];
} ConvCoverage;

typedef struct {
    Scope *scope;
    const Setup *setup;
    Tape *tape;
    bool narrow;              // quantized or 16-bit arithmetic
    const bool *pooled_later; // for each value
    ConvCoverage *convs;      // one for each of the survey's sites
    size_t vouched;
    bool proves_nothing; // no conv is vouched for, and other data or more memory could change that
    Yardstick yardstick; // from a comparison as close as the estimates needed
} Coverage;

// For a prepared setup. `coverage` must stay in place.
bool coverage_start(Scope *scope, const Setup *setup, Coverage *coverage);

// Records the case's evaluation.
Hook coverage_hook(Coverage *coverage);

// For outputs that match. Lack of memory leaves convs unsettled.
bool coverage_measure(Coverage *coverage, const Outputs *outputs);

// Whether every conv is vouched for, with no reservation that depends on the data.
bool coverage_is_plain(const Coverage *coverage);

#endif
