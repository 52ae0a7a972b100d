// The `laws` command: what linear algebra says about each conv, checked on the reference or on a
// runtime. T is a node without its bias, and T* the other operator with the same weights.
#ifndef CONVCHECK_COMMANDS_LAWS_LAWS_H
#define CONVCHECK_COMMANDS_LAWS_LAWS_H

#include "commands/subject.h"
#include "judge/result.h"
#include "suite/adapter.h"

typedef enum { LAW_LINEAR, LAW_AFFINE, LAW_ADJOINT, LAW_INJECTIVE, LAW_SHIFT, LAW_COUNT } LawId;

const char *law_name(LawId law);

typedef enum { HOLDS_UNDECIDED, HOLDS_YES, HOLDS_NO } Holds;

// An input, by its non-zero elements. There is none if `present` is false.
typedef struct {
    bool present;
    Shape shape;
    size_t count;
    int64_t *offsets; // row-major, ascending
    double *values;
} Witness;

bool witness_tensor(Scope *scope, const Witness *witness, Tensor *dense);

// One small tensor of a worked example. A single number has rank 0.
typedef struct {
    const char *label;
    Tensor tensor;
} Exhibit;

typedef struct {
    Holds holds;
    bool broken;     // what was computed contradicts the theory
    bool unchecked;  // it is undecided because it could not be tried
    double residual; // NaN if nothing was measured
    const char *message;
    Witness witness;
    size_t exhibit_count;
    Exhibit *exhibits;
} Law;

// Along one axis of X, the indices at which no element meets a non-zero weight.
typedef struct {
    size_t count;
    int64_t *items;
} UnseenIndices;

typedef struct {
    int64_t count; // of such elements, in one item of the batch
    UnseenIndices along[MAX_RANK];
} Unseen;

enum { BORDER_COUNT = BORDER_EDGE + 1 };

typedef struct {
    int64_t input[MAX_SPATIAL], output[MAX_SPATIAL]; // how far each is moved
    bool preserved;                                  // the strides allow it
    double error[BORDER_COUNT];                      // e(v), for each Border
} ShiftRow;

typedef struct {
    size_t count;
    ShiftRow *rows;
    bool padded;       // otherwise the borders do not differ
    const char *input; // which X it was measured on
} ShiftTable;

typedef struct {
    const char *name, *op;
    ConvSpec spec;
    Shape x, w, y;
    Law laws[LAW_COUNT];
    Unseen unseen;
    ShiftTable shifts;
    const char *checkerboard; // optional
    Strings notes;
} NodeLaws;

// `pass` says that no law is broken, and `fail` that one is.
typedef struct {
    CaseResult result; // the path, name, verdict and message
    size_t node_count;
    NodeLaws *nodes;
    bool in_full; // with the tables of shifts and the examples
} CaseLaws;

// When a conv is reported in full.
typedef enum { DETAIL_NEVER, DETAIL_IF_ALONE, DETAIL_ALWAYS } Detail;

typedef struct {
    Strings paths;
    const char *case_name, *node; // optional
    DataOptions data;
    Adapter *runtime; // NULL for the reference
    Detail detail;
    // Sees each case, whose memory lasts only for the call. Returning false stops the run.
    bool (*accept)(Scope *scope, void *listener, const CaseLaws *laws);
    void *listener;
} LawsTask;

// A bad case becomes a result. `run` gets only the verdicts.
bool task_laws(Scope *scope, const LawsTask *task, RunResult *run);

enum { MAX_MATRIX_ENTRIES = 1 << 24 };

typedef struct {
    const char *node;
    Shape shape, x, y;
    bool seeded; // the case gives no weights
} WrittenMatrix;

// Writes T as a float64 .npy file, outputs by inputs, both flattened in row-major order.
bool task_laws_matrix(Scope *scope, const SubjectChoice *choice, const char *file,
                      WrittenMatrix *written);

#endif
