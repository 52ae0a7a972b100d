// How a case is to be judged.
#ifndef CONVCHECK_DIAGNOSE_OPTIONS_H
#define CONVCHECK_DIAGNOSE_OPTIONS_H

#include "mistakes/cause.h"
#include "tolerance/noise.h"

typedef struct {
    bool fixed_tolerance; // numpy.allclose's rule with the next two, instead of the derived one
    double rtol, atol;
    Precision precision;   // narrower arithmetic to accept
    bool all;              // judge a model that has no convolution
    bool no_coverage;      // a match is a pass, whatever it vouches for
    bool blind_spots;      // list them all, not only the cheap ones
    bool pictures;         // fill in what only the HTML report shows
    double search_seconds; // 0: do not look for a cause
    const Causes *paired;  // optional: the only causes to try two at a time
    bool model_is_right;   // as in a runtime's test, so no inverse variant applies
    size_t ignored_count;
    const char *const *ignored; // ids of warnings to leave out
} JudgeOptions;

#endif
