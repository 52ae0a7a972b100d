// What a run found. Every report format renders this, and nothing else.
// Strings may hold any bytes from a user's file; optional ones are NULL when there is none.
#ifndef CONVCHECK_JUDGE_RESULT_H
#define CONVCHECK_JUDGE_RESULT_H

#include "formats/cases/left_out.h"
#include "graph/trace.h"
#include "mistakes/cause.h"

typedef enum {
    VERDICT_PASS,
    VERDICT_VALID,
    VERDICT_SKIPPED,
    VERDICT_FAIL,
    VERDICT_INVALID,
    VERDICT_ERROR,
    VERDICT_UNCHECKED,
    VERDICT_COUNT,
} Verdict;

enum { PICTURE_SIDE = 64 };

// One plane of a tensor, thinned to at most PICTURE_SIDE each way.
typedef struct {
    int rows, columns; // 0 if there is no picture
    const float *values;
    const char *caption; // which plane: "[0,1,:,:]"
} Picture;

typedef struct {
    int64_t index[MAX_RANK];
    double stored, reference, allowed;
} Worst;

typedef struct {
    const char *name;
    bool judged; // false if it depends on something unsupported
    Shape shape, stored_shape;
    int64_t count;
    int64_t mismatched; // every stored element if the shapes differ
    bool has_worst;     // the element that uses most of its allowance, also in a pass
    Worst worst;
    const char *where; // optional: "only in the last row", "the expected values are all zero"
    // Only for a mismatch, and when pictures were asked for. The last shows what is left after
    // the first explanation.
    Picture stored, reference, difference, explained_difference;
    bool of_runtime; // the stored tensor is a runtime's answer, not an expected one
} OutputResult;

typedef struct {
    int cause_count;
    const char *causes[2]; // a convention and maybe another, or a precision
    Strings nodes;
    const char *message; // what differs in the node's own numbers, and what usually causes it
    bool in_conv;        // all of it lies inside the first node, or likewise in others
    Mistake mistake;     // gives it again; no steps if it is only a precision, and `stored` is NULL
} Explanation;

typedef enum { LEVEL_NOTE, LEVEL_WARNING, LEVEL_ERROR } Level;

typedef struct {
    const char *id;
    Level level;
    const char *node; // "" if it is about no one node
    const char *message;
} Finding;

typedef struct {
    const char *cause;
    Strings nodes;
} BlindSpot;

// One of a trace's tensors that has a place. Errors are rms ones, over the rms of that tensor.
typedef struct {
    const char *node, *tensor;
    double local_error; // what arises there, given the trace's tensors before it
    double error;       // so far
    double allowed;     // for the local error
    int divergence;     // that shows there, or ABSENT
} LayerResult;

// One place where the two sides part.
typedef struct {
    const char *node; // the likeliest of `nodes`
    Strings nodes;    // the shortest stretch that must hold the fault
    const char *tensor;
    double error;        // the local one
    bool of_range;       // the values are too large or too small for a type or a quantizer
    const char *message; // what is known besides its explanations; may be ""
    OutputResult output; // the tensor, given the trace's tensors before it
    size_t first_explanation, explanation_count; // among the case's
    const char *module;                          // optional: the likeliest of `modules`
    Strings modules; // of the framework that gave the trace, where it says what made each tensor
} Divergence;

typedef struct {
    const char *summary; // NULL if the case has no trace
    size_t tensor_count, constant_count, layer_count, divergence_count;
    bool narrower;    // the model is, than the one that gave the trace
    int rewrites;     // as in Located
    bool unexercised; // a part that the inputs leave idle is written differently
    Fork fork;
    LayerResult *layers;
    Divergence *divergences;
} TraceResult;

// Of outputs that match. A conv is vouched for if a gross mistake in it would have failed.
typedef struct {
    bool measured;
    size_t vouched;
    Strings unvouched;
    // In quantized or 16-bit arithmetic, else 0: the largest error that may hide in a conv that is
    // vouched for, as a share of its output.
    double hidden_error;
    const char *precedent; // optional: the earlier data set that was measured instead
} CoverageResult;

typedef struct {
    const char *node, *op, *attributes;
    Shape x, w, y;
    Picture kernel; // the first one, for a node that an explanation names
} ConvSummary;

typedef struct {
    const char *path, *name;
    const char *file; // optional: the model or YAML file
    Verdict verdict;
    const char *message; // one or two sentences; for a failure without a cause, says "unexplained"
    const char
        *remark; // optional: the part of a failure's message that outputs and explanations omit
    bool known;  // in the baseline, so it does not count towards the exit status
    bool search_cut_short;
    bool tolerance_configured; // the configuration file replaced the derived tolerance
    size_t conv_count;
    CoverageResult coverage;
    TraceResult trace;
    size_t output_count, explanation_count, finding_count, blind_spot_count;
    OutputResult *outputs;
    Explanation *explanations;
    Finding *findings;
    BlindSpot *blind_spots;
    ConvSummary *convs; // conv_count of them when pictures were asked for, else NULL
} CaseResult;

// Cases that a runtime gets wrong, or refuses, in the same way.
typedef struct {
    Verdict verdict;
    const char *name;     // unique in the run, and the same under every seed
    const char *cause;    // ids joined by " + ", or "unexplained", "crash", "hang" or "refused"
    const char *features; // what triggers it: "ConvTranspose, group > 1"
    const char *corner;   // optional: the ruling that it rests on, rather than the specification
    const char *message;
    size_t case_count;
    // The next four are optional, and describe the reproducer.
    const char *threshold;  // "Fails at 513 channels, passes at 512."
    const char *where;      // "only in the last column"
    const char *model;      // lines: its inputs, constants and nodes
    const char *values;     // lines: the right values beside the runtime's
    const char *reproducer; // optional: a case file's text
    const char *kept;       // optional: the reproducer's case folder
} FailureGroup;

// One row of the matrix of what a runtime handles.
typedef struct {
    const char *op, *feature;
    size_t counts[VERDICT_COUNT];
} FeatureTally;

typedef struct {
    size_t case_count, group_count, tally_count;
    CaseResult *cases;
    LeftOut left_out;
    bool may_be_empty;           // judging nothing is then no fault
    const char *runtime;         // `test` only, as are the next three
    const char *runtime_version; // optional: its name and version, as its adapter gives them
    FailureGroup *groups;
    FeatureTally *tallies;
} RunResult;

// Sees a failure that has only its verdict and outputs so far. The final result follows.
typedef struct {
    void (*show)(void *listener, const CaseResult *result);
    void *listener;
} FailureListener;

// Called with each result as it becomes final, in report order. Returning false stops the run.
// `more` says that the next result follows at once, so output need not be flushed yet.
typedef struct {
    bool (*accept)(void *listener, CaseResult *result, bool more);
    void *listener;
    FailureListener on_failure; // optional
} ResultSink;

const char *verdict_name(Verdict verdict);
const char *level_name(Level level);
void run_summary(const RunResult *run, size_t counts[VERDICT_COUNT]);
// NULL if it has none.
const Finding *result_first_warning(const CaseResult *result);

// Copies `node` and `message`; `id` must be static.
bool result_add_finding(Scope *scope, CaseResult *result, const char *id, Level level,
                        const char *node, const char *message);

// What the recorded error makes of a case.
Verdict error_verdict(const Scope *scope);

// Gives the case the verdict and message of the recorded error. False if that is a cancellation,
// which ends the run.
bool result_from_error(Scope *scope, CaseResult *result);

#endif
