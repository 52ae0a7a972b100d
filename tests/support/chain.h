// A row of padded 3×3 convs with Relus between them, for planting mistakes in its weights.
#ifndef CONVCHECK_TESTS_CHAIN_H
#define CONVCHECK_TESTS_CHAIN_H

#include "diagnose/outputs.h"
#include "support/network.h"

enum { MOST_LAYERS = 64 };

typedef struct {
    int layers;
    int64_t channels, side;
    int64_t batch;   // 0 means 1
    int64_t classes; // if not 0, a global pool and a 1×1 conv with this many outputs follow
    uint64_t input_seed;
} ChainShape;

// The convs are called c0, c1 and so on. Two chains of one shape have the same weights.
typedef struct {
    Network network;
    int input, output;
    int convs[MOST_LAYERS];
    Tensor w[MOST_LAYERS], b[MOST_LAYERS];
} Chain;

Chain chain_build(Scope *scope, ChainShape shape);

// Stores what `other` computes as the chain's expected output.
void chain_expect(Chain *chain, Chain *other);

// A chain that expects the output of one with the kernels of that layer flipped.
Chain chain_with_flip(Scope *scope, ChainShape shape, int layer);

// Its outputs, held against the expected ones.
Outputs compare_chain(Scope *scope, const Chain *chain);

void flip_kernels(Tensor w);

// Multiplies each value by 1 plus a normal number of that deviation.
void perturb(Tensor tensor, double deviation, uint64_t seed);

// Of a failure: "cause+cause: node node", or "unexplained".
Snippet first_explanation(const CaseResult *result);

#define assert_explained(network, expected) check_explained(network, expected, __FILE__, __LINE__)
void check_explained(Network *network, const char *expected, const char *file, int line);

#endif
