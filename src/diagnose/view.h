// What a search replays: a case, or a window of it, with the mistakes that are taken as made. It
// measures how far a replay's outputs are from the expected ones, in units of their noise.
#ifndef CONVCHECK_DIAGNOSE_VIEW_H
#define CONVCHECK_DIAGNOSE_VIEW_H

#include "diagnose/outputs.h"
#include "graph/tape.h"

// Work is counted in the fast path's multiply-adds. These are the equivalents of handling a node,
// and of copying or comparing one element.
static const double WORK_OF_NODE = 2e5, WORK_OF_ELEMENT = 200;

// The share of an evaluation's work that an estimate takes.
static const double WORK_OF_ESTIMATE = 0.6;

// An estimate errs by about one noise of float32, which is nothing beside this many.
static const double COARSE_DISTANCE = 100;

// It must stay in place, and be closed.
typedef struct {
    Scope scope;
    double *spent; // all its work is added to this
    const Setup *setup;
    double **weights; // for each element of each expected output; 0 leaves it out
    Mistake base;
    Outputs outputs; // under `base`
    double distance; // of those
    bool coarse;     // they are so far off that estimates in float32 can refute a candidate
    double work;     // of one evaluation
    double elements; // that one computes
    double *node_work;
    Scope tape_scope;
    Tape *tape; // set by view_keep
    double blur;
    bool linear;           // a ranking has found the errors so small that the graph is nearly that
    Evaluation evaluation; // holds every value if there is a tape
    Evaluation standing;
    Scope target_scope;
    Target target; // the latest; `at` is NULL if there is none
} View;

// Of compared outputs, which must outlast it.
bool view_of_outputs(Context *context, const Outputs *outputs, double *spent, View *view);

// Of another setup or base. Evaluates it.
bool view_derive(const View *parent, const Setup *setup, double **weights, const Mistake *base,
                 View *view);

// In window.c: one item of the batch and a corner of the image, if the outputs there do not depend
// on the rest, and show the mismatch. Otherwise the window is left without a setup.
bool view_of_window(const View *whole, View *window);

void view_close(View *view);

// Keeps every value and records a tape, so that a replay can start at any node. It may be called
// again, for another `blur` (see tape_blur).
bool view_keep(View *view, double blur);
double view_bytes_to_keep(const View *view);

// An evaluation that stands before the node, until the next call of this or view_target.
const Evaluation *view_stand(View *view, size_t node);
const Target *view_target(View *view, Place place);

// A change to the base evaluation.
typedef struct {
    const Mistake *mistake; // includes the base, and must outlast the outputs
    size_t first_node;      // nothing differs from the base before it
    Hook hook;              // optional
    bool only_shapes;
    bool rough;  // an estimate will do, if the view allows one
    double work; // set by the replay: what it took or, for shapes only, would take
} ViewReplay;

bool view_replay(Scope *scope, View *view, ViewReplay *replay, Outputs *outputs);
bool view_sweep(View *view, const Bindings *seeds, GradientVisitor *visit, void *state);
double view_sweep_work(const View *view);

// In weighing.c, as is the rest: about one over each element's noise.
double **weigh_outputs(Scope *scope, const Outputs *outputs);

// The rms of the weighted errors.
double view_distance(const View *view, const Outputs *outputs);

// Folds the weighted changes from the view's own outputs into `rows` sums with random signs, which
// keep their lengths and angles. NULL outputs stand for the expected ones.
void view_sketch(const View *view, const Outputs *outputs, size_t rows, double *sums);

// The gradient at the outputs of a weighted sum of a sketch's rows.
bool view_seed(Scope *scope, const View *view, const double *of_row, size_t rows, Bindings *seeds);

// Whether every output has its expected shape.
bool view_is_comparable(const View *view);

// How many expected values have a weight.
size_t view_value_count(const View *view);

#endif
