// How a case is to be judged.
#ifndef CONVCHECK_DIAGNOSE_OPTIONS_H
#define CONVCHECK_DIAGNOSE_OPTIONS_H

#include "diagnose/precedent.h"
#include "mistakes/cause.h"
#include "tolerance/noise.h"

// The other data sets of a case's model, for which a cause must hold too.
typedef struct {
    size_t count;
    bool (*load)(Scope *scope, const void *state, size_t index, Case *other);
    const void *state;
} OtherDataSets;

typedef struct {
    bool fixed_tolerance; // numpy.allclose's rule with the next two, instead of the derived one
    double rtol, atol;
    Precision precision;   // narrower arithmetic to accept
    bool given_rounded;    // the other side went on from given inner tensors before rounding them
    bool all;              // judge a model that has no convolution
    bool no_coverage;      // a match is a pass, whatever it vouches for
    bool blind_spots;      // list them all, not only the cheap ones
    bool pictures;         // fill in what only the HTML report shows
    double search_seconds; // 0: do not look for a cause
    double search_effort;  // multiplies a search's budget of work; 0 is 1
    size_t sharers;        // searches that divide the least budget among them; 0 is 1
    const Causes *paired;  // optional: the only causes to try two at a time
    bool model_is_right;   // as in a runtime's test, so no inverse variant applies
    const OtherDataSets *others; // optional
    Precedent *precedent; // optional: shared by a model's data sets, which are judged in turn
    size_t ignored_count;
    const char *const *ignored; // ids of warnings to leave out
} JudgeOptions;

#endif
