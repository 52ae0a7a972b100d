// The state of a search for the wrong reading that reproduces the stored outputs, and the test
// that each candidate goes through.
#ifndef CONVCHECK_DIAGNOSE_SEARCH_H
#define CONVCHECK_DIAGNOSE_SEARCH_H

#include "diagnose/precision.h"
#include "mistakes/effect.h"

// A replay that reproduces the stored outputs.
typedef struct {
    Mistake mistake;
    Precision precision; // the narrower arithmetic that it needs, if any
    bool doubtful;       // a nearly right reading would match as well, so the search goes on
    double residual;
} Match;

typedef struct {
    Scope *scope;
    const Outputs *baseline; // judged, and not matching
    bool precision_explains; // narrow arithmetic alone would account for the mismatch
    double deadline;
    bool cut_short;
    size_t done, total; // for the progress line
    bool solved;        // some match is beyond doubt
    size_t match_count;
    Match *matches;
} Search;

// What one conv's output became, and what came of that.
typedef struct {
    Fingerprint fingerprint;
    bool matched;
    Match match;
    double resemblance; // from 0 to 1: how far it moves the outputs along their error
} Candidate;

typedef struct {
    Shape shape;
    bool fits;
} ShapeAttempt;

// One conv under suspicion. It remembers its attempts, as many readings give the same output.
typedef struct {
    size_t node;
    const Tensor *stored; // its own output, if that is stored
    bool settled;         // it has a match, and only readings with the same output can be as good
    int next_rarity;      // of the readings not yet tried
    double resemblance;   // its attempts' best
    size_t candidate_count, shape_count;
    Candidate *candidates;
    ShapeAttempt *shapes;
} Suspect;

// False once the time is up, which is then recorded.
bool search_goes_on(Search *search);

// Tries a reading of the conv that `at` is about to handle, whose problem is given.
bool search_try_in_node(Search *search, Suspect *suspect, const Evaluation *at,
                        const ConvProblem *problem, const Mistake *mistake);

// Which readings to try.
typedef struct {
    enum { BY_RARITY, SCOUTS, LAYOUTS, PAIRS } kind; // LAYOUTS rearrange X or Y
    int least, most;
} Selection;

bool search_examine(Search *search, Suspect *suspect, const Evaluation *at, Selection selection);

// Tries a reading of many convs at once.
bool search_try_everywhere(Search *search, const Mistake *mistake);

// Which readings apply to which of a graph's convs.
typedef struct CensusRow CensusRow;
typedef struct {
    CensusRow *rows; // NULL if there is nothing to try
} Census;

bool search_take_census(Search *search, Census *census);

// Tries the readings of that rarity as a runtime's mistake: in every conv that they can touch.
bool search_everywhere(Search *search, const Census *census, int rarity);

// Tries every reading, likeliest first, until some node or all of them together explain it.
bool search_run(Search *search);

// Goes on to readings with two causes, where only one conv is under suspicion.
bool search_pairs(Search *search);

#endif
