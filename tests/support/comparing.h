// Holding one stored tensor to the tolerance, without the rest of the judge.
#ifndef CONVCHECK_TESTS_COMPARING_H
#define CONVCHECK_TESTS_COMPARING_H

#include "diagnose/outputs.h"
#include "support/network.h"

static const double U = 0x1p-24; // float32's unit roundoff

typedef struct {
    Comparison comparison;
    History history;
    int whole_samples; // evaluations of the whole graph with noise
} Compared;

Compared network_compare(Network *network, int value, Tensor stored, Precision precision,
                         bool thoroughly);

bool network_accepts(Network *network, int value, Tensor stored);

// What an element may be off by, once the whole graph's noise is known.
double network_allowance(Network *network, int value, size_t element, Precision precision);

// The reference, unrounded, as a tensor that the test may change.
Tensor network_reference(Network *network, int value);

Tensor filled_tensor(Scope *scope, DType type, Shape shape, double value);

// Within a hundredth.
#define assert_near(actual, expected) check_near(actual, expected, __FILE__, __LINE__)
void check_near(double actual, double expected, const char *file, int line);

#endif
