// What the parts of a search share.
#ifndef CONVCHECK_DIAGNOSE_CANDIDATE_H
#define CONVCHECK_DIAGNOSE_CANDIDATE_H

#include "diagnose/search.h"
#include "mistakes/effect.h"

// A candidate that removes some of the error, and so may be one of two mistakes.
typedef struct {
    Mistake mistake;
    double leaves; // the share of the distance
    bool followed;
} Lead;

enum { LEADS = 8 };

// A lead that leaves less than this is followed soon, and is worth telling of. Any gross mistake
// may take three quarters of another's error, as they move the outputs in like directions.
static const double STRONG_LEAD = 0.1;

// No other values can leave so small a share by chance.
static const double SHARP = 1e-3;

// In noises: a full comparison of anything farther off would fail, and take several evaluations.
static const double WORTH_COMPARING = 8;

// Outputs are told from a match's if they are this many times as far from the expected ones.
static const double FARTHER = 1.25;

// Distances that differ by less than this share of the errors count as equal.
static const double NEGLIGIBLE = 1e-4;

typedef struct {
    Scope *scope;
    Found *found;
    Focus focus;
    View whole;
    double spent;             // work
    double limit;             // for the current stage
    double end;               // for the current view
    double budget;            // for all
    double doubts_end;        // where the search for a better match ends
    double deadline;          // the user's
    bool stopped;             // by that deadline
    bool has_rule;            // a single rule matches, so no fit is worth trying
    bool thin;                // a match rests on few values
    size_t refused_elsewhere; // matches that another data set has refuted
    Lead leads[LEADS];        // the nearest first; unused ones have no variants
} Search;

typedef struct {
    Shape shape;
    bool fits;
} TriedShape;

// A place in a view. It remembers what was tried there, as many variants give the same value.
typedef struct {
    Place place;
    const Tensor *stored; // a conv's own output, if that is expected
    double suspicion;     // how well its variants' effects line up with the errors, at best
    int misses;           // replays that came no nearer; only the first few count
    size_t value_count, shape_count;
    Fingerprint *values;
    TriedShape *shapes;
} Suspect;

// stopping.c

// False once the stage's work or the user's time is spent.
bool search_goes_on(Search *search);

// False once the run is cancelled.
bool search_progress(Search *search);

// Closes the scope of one attempt. A wrong variant may need more than the limits allow, which
// fails nothing.
bool end_attempt(Search *search, Scope *scratch, bool ok);

// suspect.c

// Whether the node is a conv or a matrix product between the inputs and the expected outputs.
bool is_product(const Schedule *schedule, size_t node);
size_t first_product(const Setup *setup); // or the number of nodes

VariantCursor variants_up_to(const Search *search, int rarity);
bool is_in_focus(const Search *search, const Variant *variant);
Suspect suspect_at(const View *view, Place place);

// Whether something expected depends on that input of the graph, other than as a conv's parameter.
// A runtime under test gets the very inputs that the model does, so it has none.
bool is_data_input(const Setup *setup, int value);

// What working out a change at a target costs, apart from computing the node.
double work_of_change(const Target *target, const Variant *variant);

// candidate.c

// Tries variants on top of the view's base, and keeps them if they match. With a suspect, they all
// lie at its place; otherwise it is NULL.
bool try_candidate(Search *search, View *view, Suspect *suspect, const Mistake *added);

// Tries a view's base, within narrower arithmetic.
bool try_precision(Search *search, View *view, Precision precision);

// evidence.c

// Keeps a match whose compared outputs agree, if it meets the standard of evidence. `view` is where
// it was found, and `fitted` how many values it took from the expected outputs.
bool weigh_match(Search *search, View *view, const Outputs *outputs, const Match *match,
                 int64_t fitted);

// Keeps a match that gives the same values as one that has been weighed.
bool keep_match(Search *search, const Match *match);

// shared_moves.c: behind a pool, many values may move in so few directions that some variant comes
// near any fault. Each decoy in the node shows one direction, and a match that leaves that share of
// the errors gains the bits by which it beats a fit of those before. Says whether it gains so many.
bool beats_directions(View *view, size_t node, double leaves, double bits, bool *beats);

// equivalents.c: tries the listed mistakes that may give what the first match does, so that they
// are ranked together.
bool try_equivalents(Search *search);

// matches.c: keeps the best matches, simplest first, and says what would tell them apart.
bool rank_matches(Search *search);

// rivals.c: holds the first match, if there is one, against faults that no table has.
bool try_rivals(Search *search);

// Also there: whether a fit of so many unknowns might absorb any fault in that node.
bool fit_may_absorb(const Search *search, const Place *place, size_t unknowns, size_t node);

// fit.c: fits a scale and an offset to each channel of an inner conv, or of an input. Each attempt
// at an input has another start, and only the first is confined to what is cheap.
enum { INPUT_ATTEMPTS = 6 };
bool try_conv_fits(Search *search, View *view);
bool try_input_fits(Search *search, View *view, size_t attempt);

// pairs.c: tries two causes at a time in a lone conv.
bool try_pairs(Search *search, View *view);

// Also there: one mistake in several inputs, and BGR together with a usual conversion.
bool try_input_pairs(Search *search, View *view);

// divergence.c: sets the part of the outputs that is to be searched.
bool choose_part(Scope *scope, const Outputs *outputs, Found *found);

#endif
