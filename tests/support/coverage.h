// Small networks of four channels, and what their own outputs vouch for.
#ifndef CONVCHECK_TESTS_COVERAGE_H
#define CONVCHECK_TESTS_COVERAGE_H

#include "support/network.h"

#define F32 DTYPE_FLOAT32

static inline int image(Network *network, int64_t side) {
    return network_input(
        network, "x",
        random_tensor(network->scope, &network->random, F32, SHAPE(1, 4, side, side)));
}

static inline int constant(Network *network, double value) {
    Tensor tensor = tensor_declare(F32, (Shape){0});
    *tensor_alloc(network->scope, &tensor) = value;
    return network_constant(network, "constant", tensor);
}

// Keeps the size of four channels.
static inline int conv(Network *network, const char *name, int x, int64_t kernel) {
    int w = network_weights(network, "w", F32, SHAPE(4, 4, kernel, kernel));
    int64_t pad = kernel / 2;
    return NODE(network, name, "Conv", INPUTS(x, w), WITH_INTS("pads", pad, pad, pad, pad));
}

static inline int with_constant(Network *network, const char *op, int x, double value) {
    return PLAIN_NODE(network, op, op, INPUTS(x, constant(network, value)));
}

static inline CaseResult judge_own_output(Network *network, int y, const JudgeOptions *options) {
    network_store(network, y, network_compute(network, y));
    return network_judge(network, options);
}

// `reason` is part of the warning, or NULL if there must be none.
#define expect(result, vouched, reason) check_coverage(result, vouched, reason, __FILE__, __LINE__)
static inline void check_coverage(CaseResult result, size_t vouched, const char *reason,
                                  const char *file, int line) {
    const Finding *warning = find_finding(&result, "not-exercised");
    if (result.coverage.vouched != vouched ||
        result.coverage.unvouched.count != result.conv_count - vouched || !warning != !reason)
        test_failed(file, line, warning ? warning->message : result.message);
    check_verdict(&result, vouched ? VERDICT_PASS : VERDICT_UNCHECKED, file, line);
    if (warning)
        check_contains(warning->message, reason, file, line);
}

// x + scale * conv(x), between two other convs.
static inline int scaled_block(Network *network, int x, double scale) {
    int branch = with_constant(network, "Mul", conv(network, "inner", x, 3), scale);
    return PLAIN_NODE(network, "sum", "Add", INPUTS(x, branch));
}

#endif
