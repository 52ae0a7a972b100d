// What the files of this folder share while they place a trace's tensors in a graph.
#ifndef CONVCHECK_DIAGNOSE_TRACE_TRACER_H
#define CONVCHECK_DIAGNOSE_TRACE_TRACER_H

#include "diagnose/trace/locate.h"
#include "diagnose/trace/sketch.h"

// One tensor of the other side.
typedef struct {
    const char *name;
    Tensor tensor; // has data only if its place was known from the start
    Sketch sketch;
    int value;    // where it belongs, or ABSENT
    int original; // an entry that it repeats, or ABSENT
} Entry;

// An entry for a value.
typedef struct {
    int value, entry; // the entry may be ABSENT
    Layout layout;
    double distance;
    bool sparse; // few values differ, so it is no other tensor: that would differ throughout
} Guess;

typedef enum { AGREEMENT_UNKNOWN, AGREEMENT_UNJUDGED, AGREEMENT_YES, AGREEMENT_NO } Agreement;

// The close guesses that did not agree, on the way from the last matches to a value.
typedef struct {
    int count;    // one after another for the same entry count once
    Guess latest; // but with the least distance of all
} Misses;

// One value of the graph.
typedef struct {
    bool open;            // to the trace's tensors
    bool from_data;       // it depends on the inputs' values
    bool is_output;       // of the graph
    bool shared;          // nodes of one operator read it, as each layer does a position's code
    const char *reader;   // the operator of the last node that does
    const Tensor *input;  // optional: the case's data for it
    Tensor declared;      // its type and shape
    double step, zero;    // what its integers stand for on the other side; else 1 and 0
    Guess match;          // the model goes on from this
    Guess nearest;        // the most similar entry when the value was last computed
    bool tried;           // in `nearest`
    bool exhausting;      // blind guesses here have used up a budget, and nothing has matched since
    const Sketch *sketch; // optional
    Agreement agreement;  // with `match`, given the matches before it
    size_t judged_nodes;  // how many nodes its stretch had then
    Indices running;      // those of them that ran; empty if none lies in a branch
    Matched layer;
    int copy; // for a stored tensor: the entry that equals it but for a few roundings, or ABSENT
    bool other_run;   // and none equals it exactly
    bool vanished;    // the model by itself gives one value, and the other side many
    bool measured;    // layer.error
    int reach;        // in a walk
    Misses misses;    // likewise
    int trunk;        // likewise: how many nodes in a row make it, none with weights to vouch for
    const Slot *slot; // optional: where the walk holds it
} Spot;

struct Tracer {
    Scope *scope;
    const Case *test_case;
    const Graph *graph;
    const Survey *survey;
    const JudgeOptions *options;
    bool quantization_rounds; // the model is quantized, and the other side is a model that is not
    bool coarse;              // the model's own rounding is
    bool narrowed;            // it has 16-bit floats, and the other side is a model that has none
    Schedule schedule;
    Cutter cutter;
    size_t entry_count, sorted_count;
    Entry *entries;      // the trace's items, then the stored tensors
    Entry **sorted;      // those that may be placed, by count and magnitude
    Spot *spots;         // for each value
    bool *cleared;       // for each node: it lies in a stretch that agrees
    ConvCoverage *convs; // for each of the survey's sites: the best that such a stretch does
    bool in_trial;       // no agreement counts
    Layout layout;       // of the latest match that shows one
    bool layout_shaped;  // and by its shape too
    double work;         // of all walks
    Evaluation plain;    // the model by itself, as far as its values have been measured
    Usage usage;         // of that, which a trace of a model takes to its end
};

static inline bool is_matched(const Tracer *tracer, int value) {
    return tracer->spots[value].match.entry != ABSENT;
}

static inline bool is_stored(const Tracer *tracer, int entry) {
    return entry >= (int)tracer->test_case->trace->count;
}

static inline bool stretch_agrees(const Tracer *tracer, int value) {
    return tracer->spots[value].agreement == AGREEMENT_YES;
}

// Levels are calibrated on real data, so what they lose of made-up values proves no fault.
static inline bool is_out_of_range(const Tracer *tracer, int value) {
    LossKind kind = tracer->spots[value].layer.loss.kind;
    return tracer->test_case->seeded && kind && kind != LOSS_OVERFLOW;
}

static inline bool is_cleared(const Tracer *tracer, int value) {
    return tracer->cleared[tracer->graph->values[value].producer];
}

static inline int first_output(const Node *node) {
    return node->output_count ? node->outputs[0] : ABSENT;
}

static inline bool indices_have(const Indices *indices, int index) {
    for (size_t i = 0; i < indices->count; i++)
        if (indices->items[i] == index)
            return true;
    return false;
}

// locate.c

// Orders two Matched as the graph does.
int compare_layers(const void *first, const void *second, void *graph);

// The values that the nodes make and that `chosen` picks, in the order of the nodes.
bool values_where(Tracer *tracer, bool (*chosen)(const Tracer *, int), Indices *values);

// spots.c

bool spots_make(Tracer *tracer);

// partings.c

// Judges each match for the last time, and lists the partings.
bool find_partings(Tracer *tracer, Located *located);

// entries.c

// Reads each tensor once, and gives the stored ones their places.
bool entries_make(Tracer *tracer);

// The positions in `sorted` of the entries with that many elements.
void entries_of_count(const Tracer *tracer, size_t count, size_t *first, size_t *end);

// In the layout in which it is nearest.
Guess entry_guess(const Tracer *tracer, int value, const Sketch *sketch, int entry);

// Among the entries without a place.
Guess entries_nearest(const Tracer *tracer, int value, const Sketch *sketch);

// Whether a walk could learn something at the value.
bool is_target(const Tracer *tracer, int value);

// A copy of a value's match, in the model's layout, type and units.
bool match_load(Scope *scope, const Tracer *tracer, int value, Tensor *tensor);

void match_set(Tracer *tracer, Guess guess);
void match_clear(Tracer *tracer, int value);

// stretch.c

// Gives the excerpt's `given` their data.
bool excerpt_load(Scope *scope, const Tracer *tracer, Excerpt *excerpt);

// Sets the spot's `running` from its stretch, which is cut.
bool stretch_note_running(Tracer *tracer, int value, const Excerpt *excerpt);

// The nodes of a judged value's stretch that run, given the matches before it, and always the last.
bool stretch_running_nodes(Scope *scope, const Tracer *tracer, int value, Indices *nodes);

// For a stretch that is cut, and has the tensor at its end.
bool stretch_complete(Scope *scope, const Tracer *tracer, int value, Stretch *stretch);

// agreement.c

// Sets the agreement of a matched value, unless it is known for the stretch as it now is.
// `computed` is optional: the value, as the matches before it give it. `theirs` gets its match.
bool stretch_judge(Scope *scope, Tracer *tracer, int value, const Tensor *computed, Tensor *theirs);

// trunk.c

// A shorter one costs less than judging a stretch twice may.
enum { LONG_TRUNK = 16 };

// For a value that a walk has just computed, and will hold in that slot.
void trunk_note(Tracer *tracer, int value, const Slot *slot);

// The stretch that starts from the long trunks that the walk holds. `found` says if there are any.
bool trunk_cut(Scope *scope, const Tracer *tracer, int value, Excerpt *excerpt, bool *found);

// errors.c

// Of the finite values, about `zero`.
double rms_of(const double *values, double zero, size_t count);

// Whether each of their values is ours, rounded once.
bool is_rounded(const Tensor *ours, const Tensor *theirs);

// `wrong` may be NULL.
bool most_channels_agree(const Tensor *stored, const bool *wrong);

// The rms difference of two tensors at a place, over the rms of the second.
bool relative_error(Scope *scope, const Spot *spot, const Tensor *ours, const Tensor *theirs,
                    double *error);

// Sets the error so far of a matched value, if the plain evaluation has not passed it.
bool measure_so_far(Scope *scope, Tracer *tracer, int value, const Tensor *theirs);

// other_run.c

// For a stored tensor that differs: takes the trace's own version in its place, or leaves a slight
// error unjudged. The whole model's tolerance then decides.
bool allow_other_run(Scope *scope, Tracer *tracer, int value, const Tensor *computed,
                     Tensor *theirs);

// clearing.c

bool clear_stretch(Scope *scope, Tracer *tracer, int value);

// Whether one that nothing has cleared lies between the value and the matches before it.
bool has_suspect_product(const Tracer *tracer, int value, bool *has);

// From the stretches as they now are: a match at a slight fault cuts one that had agreed across it.
bool clear_anew(Tracer *tracer);

// trace_coverage.c

// Notes what an agreeing stretch vouches for. Without a coverage, its allowance decides.
void cover_stretch(Tracer *tracer, const Stretch *stretch, const Survey *survey,
                   const Coverage *coverage, const Matched *layer);

// quantization.c

bool holds_levels(DType type);
bool reads_levels(const Node *node);

// The scale and zero point that follow that input, if each is a single value.
bool read_step(const Graph *graph, const Node *node, size_t position, double *step, double *zero);

// Closes the places that lie inside a quantized layer, and gives the others their steps.
void spots_quantize(Tracer *tracer);

// Holds a stretch's error against what rounding to its quantizers' steps does. Leaves the
// agreement alone if it has none. `computed` is optional.
bool judge_quantized(Scope *scope, const Stretch *stretch, const Tensor *computed, Spot *spot);

// clipping.c

// Gives the error that is left without clipping. The spot's loss gets the range that clips, or else
// that of the stretch's end.
bool weigh_clipping(Scope *scope, const Stretch *stretch, const Tensor *ours, Spot *spot,
                    double *rest);

// Gives the loss that kind if a quantized operator reaches an end of its levels before the last.
bool find_saturation(Scope *scope, const Stretch *stretch, Loss *loss);

// walk.c

// Computes the targets, matching each entry that agrees. `sketches` is optional, and gets them.
bool walk(Tracer *tracer, const Indices *targets, Scope *sketches);

// trial.c

typedef enum {
    FOLLOWS_NOTHING,
    FOLLOWS_WEAKLY,   // another entry follows from it, but through no weights
    FOLLOWS_STRONGLY, // through weights, or a match that differed now agrees
} Follows;

// What speaks for a guess.
typedef struct {
    Follows follows;
    // The least distance to which it brings an entry that also depends on another product, as if
    // that held a second fault. 0 if only few values differ, and infinite if none comes much
    // nearer.
    double onward;
    bool contradicted; // by a match whose stretch has no room for a second fault
} Evidence;

// Follows a guess for so many nodes. Moves it on past nodes that do not change it.
bool walk_from(Tracer *tracer, Guess *guess, size_t nodes, Evidence *evidence);

// doubts.c

// For a guess from which nothing follows through weights: whether it lies between two faults.
bool is_between_faults(Tracer *tracer, Guess guess, bool similar, Evidence evidence, bool *is);

// draws.c

// The value that the node draws at random, unless it is no such node or the case gives that value.
int open_draw(const Case *test_case, size_t index);

// Adds those that the trace holds, with their data in `scope`.
bool draws_find(Scope *scope, Tracer *tracer, Bindings *draws);

// detours.c

// For a value that differs: takes back a match before it, if that is the reason.
bool drop_stray(Scope *scope, Tracer *tracer, int value);

// For a measured value that differs: takes back the matches before it, if the model reaches it
// without them. Other stretches that started there must then be judged anew.
bool drop_detour(Scope *scope, Tracer *tracer, int value, bool *found);

// Likewise: moves a match before it that differs too, but past no product, if it then agrees.
bool shift_faulty(Scope *scope, Tracer *tracer, int value, bool *found);

// Likewise: moves the value's own match on, but past no product, if it agrees there.
bool move_to_own_place(Scope *scope, Tracer *tracer, int value, bool *found);

// unseen.c

// For a trace of a model: adds a parting for each change that the values do not show.
bool add_unseen(Tracer *tracer, Located *located);

// same_inputs.c

// Sets each parting's `doubted_input` and `doubted_start`.
bool doubt_inputs(Tracer *tracer, Located *located);

// unexercised.c

// For a trace of a model that has no partings.
bool find_unexercised(Tracer *tracer, Located *located);

// recover.c

// Finds places for the entries that lie at a fault or behind one.
bool recover(Tracer *tracer);

#endif
