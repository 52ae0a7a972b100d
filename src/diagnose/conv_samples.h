// What two gross mistakes would change in a conv's output, worked out at a few of its elements.
// With the gradient there, that estimates what they would do to the stored outputs.
#ifndef CONVCHECK_DIAGNOSE_CONV_SAMPLES_H
#define CONVCHECK_DIAGNOSE_CONV_SAMPLES_H

#include "conv/problem.h"

typedef enum { GROSS_WEIGHTS_LOST, GROSS_KERNEL_FLIPPED, GROSS_COUNT } GrossMistake;

typedef struct ElementPair ElementPair;

typedef struct {
    size_t count, elements; // pairs of neighbours, and the output's elements
    ElementPair *pairs;
    bool can_flip;   // the flip brings another weight to some tap inside the input
    bool flat;       // and yet each channel of the input holds only one value
    bool mirrored;   // a flip may only turn the maps round, and a pool follows
    bool cropped;    // no tap of any element meets the input
    bool silent;     // the products are zero, or nothing beside the bias
    bool not_finite; // most samples are not finite
} ConvSamples;

// The problem is dequantized, and has data. The same seed picks the same elements.
bool conv_sample(Scope *scope, const ConvProblem *problem, bool pooled_later, size_t count,
                 uint64_t seed, ConvSamples *samples);

// Whether each channel holds only one value.
bool has_flat_channels(const Tensor *x);

// Each is the norm of the gradient times a change of the conv's output.
typedef struct {
    // Only by how neighbours differ: a pool or a norm may remove what they share.
    double least[GROSS_COUNT];
    double as_noise;     // if it were noise with the rms of the products' sums
    double of_magnitude; // if it were the sum of their magnitudes, which rounding goes by
    bool moves;          // the gradient is not all zero
} ConvEffects;

ConvEffects conv_effects(const Scope *scope, const ConvSamples *samples, const double *gradient);

#endif
