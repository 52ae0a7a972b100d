// Judging a tensor against measured noise: as a whole, channel by channel, and element by element.
#ifndef CONVCHECK_TOLERANCE_NOISE_FLOOR_H
#define CONVCHECK_TOLERANCE_NOISE_FLOOR_H

#include "tolerance/comparison.h"

// How far disturbed evaluations have strayed from the reference.
typedef struct {
    double unit;    // the reference's largest magnitude; squares are taken in this unit
    double *energy; // for each element, the sum over runs of the squared deviation
    int runs;
} NoiseSamples;

bool noise_samples_start(Scope *scope, const Pair *pair, NoiseSamples *samples);
void noise_samples_add(NoiseSamples *samples, const Pair *pair, const double *disturbed);

typedef struct {
    double margin; // the rms error may be this many floors
    double wild;   // one element's error may be this many floors
    double least;  // an element's noise is at least this share of its value
    double step;   // an error up to this is always allowed
    bool jumps;    // after a discrete step: an element that noise flips is judged alone
} NoiseRule;

// `excess` becomes the rms error over what is allowed, for the whole tensor.
bool compare_with_noise(Scope *scope, const Pair *pair, const NoiseSamples *samples,
                        const NoiseRule *rule, Comparison *comparison, double *excess);

// Sets `close` if every channel and element agrees so well that no noise needs measuring. Reads
// the tensors piecemeal, as this is what most checks end with.
bool compare_closely(Scope *scope, const Tensor *reference, const Tensor *stored, bool *close,
                     Comparison *comparison);

// Whether most elements are off by about their noise, rather than a few by a lot or all by less.
bool carries_noise(const Pair *pair, const NoiseSamples *samples);

#endif
