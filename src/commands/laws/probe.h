// Applying one node to inputs of our choice, on the reference or on a runtime, and comparing the
// two sides of an identity.
#ifndef CONVCHECK_COMMANDS_LAWS_PROBE_H
#define CONVCHECK_COMMANDS_LAWS_PROBE_H

#include "base/random.h"
#include "commands/laws/laws.h"
#include "graph/ops/vector.h"

// The largest seeded input that is kept as a witness.
enum { LARGEST_KEPT = 1 << 14 };

typedef struct {
    Scope *scratch, *results;
    Adapter *runtime; // NULL for the reference
    const Subject *subject;
    const ConvProblem *padded; // with the Pad before the node as its border, if there is one
    // T, for one item of the batch, in the type that it is applied in, with W as float64. X has no
    // data. `sample` is the same on the sizes that the identities are tried on.
    ConvProblem whole, sample;
    double unit;    // no seeded input is larger, so that no output overflows
    double typical; // a size of output to measure errors against, even where all outputs cancel
    Random random;
    Law *law;   // the one being tried
    bool ended; // by law_end, so that its check gave false without an error
} Probe;

// What came out.
typedef struct {
    Tensor tensor;
    size_t count;
    const double *values;
    const double *allowed; // a runtime's rounding, for each element; NULL for the reference
} Image;

// Sets everything from `whole` on. The subject's weights are finite.
bool probe_prepare(Probe *probe);

// Gives X new values on a grid so coarse that sums and small multiples of them are exact.
double *probe_seed(Probe *probe, Tensor *x);

// Ends the law as unchecked if a runtime declines, and as broken if it crashes, hangs or gives the
// wrong shape.
bool probe_apply(Probe *probe, const ConvProblem *problem, const Tensor *x, Image *image);

// The part of an image that has this shape and starts at `begin`.
bool image_crop(Scope *scope, const Image *image, const int64_t *begin, const Shape *shape,
                Image *part);

// One summand of an identity that says that a sum is zero.
typedef struct {
    double factor;
    const Image *image;
} Summand;

typedef struct {
    double residual; // the largest error, relative to the size of the outputs
    bool holds;
    Snippet worst; // "by 0.5 at [0,1,2,3]"
} Balance;

// The reference must balance to within `tolerance`, and a runtime to within its rounding.
Balance probe_balance(const Probe *probe, const Summand *summands, size_t count, double tolerance);

// Both copy what they keep into the results. `x` may be NULL.
bool law_conclude(Probe *probe, Law *law, Holds holds, const char *message);
bool law_break(Probe *probe, Law *law, const Tensor *x, const char *message);

bool law_set_witness(Probe *probe, Law *law, const Tensor *x);

// Leaves the law in hand broken or unchecked, and gives false.
bool law_end(Probe *probe, bool broken, const char *message);

#endif
