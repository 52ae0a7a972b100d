// Traces are made by a second graph with a planted fault, so the right place is known.
#include "commands/diff/diff.h"
#include "support/network.h"

#include <string.h>

enum { BLOCKS = 6 };

typedef enum {
    FAULT_NONE,
    FAULT_NUDGED,
    FAULT_OTHER_WEIGHTS,
    FAULT_NO_BIAS,
    FAULT_PADS,
    FAULT_NO_RELU
} Fault;

// Its input has the same values in every type.
static Network start(Scope *scope, DType type, Shape shape, int *x) {
    Network net = network_start(scope);
    Tensor input = random_tensor(scope, &net.random, DTYPE_FLOAT32, shape);
    input.type = type;
    *x = network_input(&net, "x", input);
    return net;
}

// conv0, then blocks of reluN, convN and addN, which adds the conv's output to the block's input.
static Network residual_network(Scope *scope, const Fault faults[BLOCKS]) {
    int x;
    Network net = start(scope, DTYPE_FLOAT32, SHAPE(1, 4, 6, 5), &x);
    for (int i = 0; i < BLOCKS; i++) {
        Fault fault = faults ? faults[i] : FAULT_NONE;
        int w =
            network_weights(&net, text_format(scope, "w%d", i), DTYPE_FLOAT32, SHAPE(4, 4, 3, 3));
        int b = network_weights(&net, text_format(scope, "b%d", i), DTYPE_FLOAT32, SHAPE(4));
        double *weights = values_of(net.graph->values[w].declared);
        Random random = {(uint64_t)i};
        for (size_t j = 0; j < 144 && (fault == FAULT_NUDGED || fault == FAULT_OTHER_WEIGHTS); j++)
            weights[j] = fault == FAULT_NUDGED ? weights[j] * (1 + 1e-3 * random_normal(&random))
                                               : random_normal(&random) / 6;
        int active = i && fault != FAULT_NO_RELU
                         ? PLAIN_NODE(&net, text_format(scope, "relu%d", i), "Relu", INPUTS(x))
                         : x;
        int64_t before = fault == FAULT_PADS ? 0 : 1;
        int y = NODE(&net, text_format(scope, "conv%d", i), "Conv",
                     fault == FAULT_NO_BIAS ? INPUTS(active, w) : INPUTS(active, w, b),
                     WITH_INTS("pads", before, before, 2 - before, 2 - before));
        x = i ? PLAIN_NODE(&net, text_format(scope, "add%d", i), "Add", INPUTS(x, y)) : y;
    }
    network_output(&net, x);
    return net;
}

static void add_item(Scope *scope, Trace *trace, Tensor tensor) {
    TraceItem *item = APPEND(scope, trace->items, trace->count);
    require(item);
    *item = (TraceItem){text_format(scope, "blob%zu", trace->count), tensor, .value = ABSENT};
}

// The outputs of the other network's nodes of that operator, or of all, last first.
static Trace *trace_against(Network *model, Network *other, const char *op) {
    Trace *trace = scope_alloc(model->scope, 1, sizeof *trace);
    trace->origin = "dump";
    for (size_t i = other->graph->node_count; i-- > 0;)
        if (!op || node_is(&other->graph->nodes[i], op))
            add_item(model->scope, trace,
                     network_compute(other, other->graph->nodes[i].outputs[0]));
    network_store(model, model->graph->outputs[0],
                  network_compute(other, other->graph->outputs[0]));
    model->test_case.trace = trace;
    return trace;
}

// "conv1 | relu3 conv3 add3"
static void assert_stretches(Scope *scope, const CaseResult *result, const char *expected) {
    Text text = {.scope = scope};
    for (size_t i = 0; i < result->trace.divergence_count; i++)
        for (size_t j = 0; j < result->trace.divergences[i].nodes.count; j++)
            text_add(&text, "%s%s",
                     j   ? " "
                     : i ? " | "
                         : "",
                     result->trace.divergences[i].nodes.items[j]);
    assert_string_equal(text_finish(&text), expected);
    assert_verdict(*result, *expected ? VERDICT_FAIL : VERDICT_PASS);
}

static CaseResult judge_quickly(Network *network) {
    JudgeOptions options = judge_defaults();
    options.search_seconds = 0;
    return network_judge(network, &options);
}

static void every_fault_is_found_in_its_own_stretch(void **state) {
    static const struct {
        Fault faults[BLOCKS];
        const char *op, *stretches;
    } ROWS[] = {
        {{0}, NULL, ""},
        {{0}, "Conv", ""},
        {{[2] = FAULT_NUDGED}, NULL, "conv2"},
        {{[0] = FAULT_OTHER_WEIGHTS}, NULL, "conv0"},
        {{[5] = FAULT_OTHER_WEIGHTS}, NULL, "conv5"},
        {{[1] = FAULT_OTHER_WEIGHTS, [2] = FAULT_NUDGED, [4] = FAULT_PADS},
         NULL,
         "conv1 | conv2 | conv4"},
        {{[3] = FAULT_OTHER_WEIGHTS}, "Add", "relu3 conv3 add3"},
        {{[3] = FAULT_NUDGED}, "Conv", "relu3 conv3"},
        {{[3] = FAULT_NO_RELU}, NULL, "relu3 conv3"},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        Network model = residual_network(*state, NULL),
                other = residual_network(*state, ROWS[i].faults);
        trace_against(&model, &other, ROWS[i].op);
        CaseResult result = judge_quickly(&model);
        assert_stretches(*state, &result, ROWS[i].stretches);
    }
}

static void each_divergence_has_its_own_cause_and_errors(void **state) {
    Network model = residual_network(*state, NULL);
    Network other =
        residual_network(*state, (Fault[BLOCKS]){[1] = FAULT_NUDGED, [4] = FAULT_NO_BIAS});
    trace_against(&model, &other, NULL);
    CaseResult result = network_judge(&model, NULL);
    const Divergence *found = result.trace.divergences;
    assert_stretches(*state, &result, "conv1 | conv4");
    require(!found[0].explanation_count && found[1].explanation_count);
    assert_string_equal(result.explanations[found[1].first_explanation].causes[0], "bias-dropped");
    require(result.trace.layer_count == 16 && result.trace.tensor_count == 16);
    // The weights were moved by 1e-3, and so is the conv's output; add1 only hands that on.
    const LayerResult *conv = &result.trace.layers[2], *add = conv + 1;
    assert_string_equal(conv->node, "conv1");
    require(conv->local_error > 2e-4 && conv->local_error < 2e-3 && conv->divergence == 0);
    require(add->local_error < 1e-7 && add->error > 1e-4 && add->divergence == ABSENT);
}

static void count_step(void *steps, const char *activity, size_t done, size_t total) {
    (void)activity;
    (void)done;
    (void)total;
    ++*(size_t *)steps;
}

// Each conv hands its input on, nearly: so a slight fault in conv1 stays as slight to the end.
static Network chain(Scope *scope, int length, double nudge) {
    int x;
    Network net = start(scope, DTYPE_FLOAT32, SHAPE(1, 4, 6, 5), &x);
    for (int i = 0; i < length; i++) {
        int w =
            network_weights(&net, text_format(scope, "w%d", i), DTYPE_FLOAT32, SHAPE(4, 4, 1, 1));
        double *weights = values_of(net.graph->values[w].declared);
        for (int j = 0; j < 16; j++)
            weights[j] = (float)((j % 5 == 0) * (1 + (i == 1) * nudge) + weights[j] / 50);
        x = PLAIN_NODE(&net, text_format(scope, "conv%d", i), "Conv", INPUTS(x, w));
    }
    network_output(&net, x);
    return net;
}

// Four times the nodes take four times the steps if that is linear, and sixteen if quadratic.
static void a_slight_fault_costs_work_in_proportion_to_the_nodes(void **state) {
    Scope *scope = *state;
    size_t steps[2] = {0};
    for (int i = 0; i < 2; i++) {
        int length = i ? 240 : 60;
        Network model = chain(scope, length, 0), other = chain(scope, length, 5e-4);
        trace_against(&model, &other, NULL);
        scope->context->progress = (Progress){count_step, &steps[i]};
        CaseResult result = judge_quickly(&model);
        scope->context->progress = (Progress){0};
        assert_stretches(scope, &result, "conv1");
        assert_int_equal(result.trace.layer_count, length);
    }
    assert_in_range(steps[1], steps[0], 6 * steps[0]);
}

// No rule explains a nudge, so each search goes on as long as it may.
static void searches_that_share_a_budget_do_less(void **state) {
    Scope *scope = *state;
    size_t steps[2] = {0};
    for (int i = 0; i < 2; i++) {
        Network model = residual_network(scope, NULL),
                other = residual_network(scope, (Fault[BLOCKS]){[1] = FAULT_NUDGED});
        trace_against(&model, &other, NULL);
        JudgeOptions options = judge_defaults();
        options.sharers = i ? SIZE_MAX : 0;
        scope->context->progress = (Progress){count_step, &steps[i]};
        CaseResult result = network_judge(&model, &options);
        scope->context->progress = (Progress){0};
        assert_stretches(scope, &result, "conv1");
    }
    assert_in_range(steps[1], 1, steps[0] - 1);
}

static void layouts_and_narrow_types_are_seen_through(void **state) {
    for (int variant = 0; variant < 8; variant++) {
        Fault faults[BLOCKS] = {[3] = variant & 4 ? FAULT_OTHER_WEIGHTS : FAULT_NONE};
        Network model = residual_network(*state, NULL), other = residual_network(*state, faults);
        Trace *trace = trace_against(&model, &other, NULL);
        for (size_t i = 0; i < trace->count; i++) {
            Tensor *tensor = &trace->items[i].tensor;
            assert_ok(*state, tensor_transpose(*state, tensor, (int[]){0, 2, 3, 1}, tensor));
            tensor->shape = variant & 1 ? SHAPE(120) : SHAPE(6, 5, 4);
            tensor->type = variant & 2 ? DTYPE_FLOAT16 : DTYPE_FLOAT32;
            for (size_t j = 0; j < 120; j++)
                values_of(*tensor)[j] = dtype_round(tensor->type, values_of(*tensor)[j]);
        }
        CaseResult result = judge_quickly(&model);
        assert_stretches(*state, &result, variant & 4 ? "conv3" : "");
        require(result.trace.layer_count == 16);
    }
}

// Each conv's output is there only as it was before a BatchNorm that scales it a little.
static void strays_repeats_and_constants_invent_nothing(void **state) {
    static const double SCALES[] = {1 + 5e-6, 1.001, 1.3};
    for (size_t turn = 0; turn < COUNT_OF(SCALES); turn++) {
        Network model = residual_network(*state, NULL), other = residual_network(*state, NULL);
        Trace *trace = trace_against(&model, &other, NULL);
        for (size_t i = 0; i < 16; i++) {
            Tensor tensor = trace->items[i].tensor;
            for (size_t j = 0; node_is(&other.graph->nodes[15 - i], "Conv") && j < 120; j++)
                values_of(tensor)[j] *= SCALES[turn];
            add_item(*state, trace, tensor);
            double *zeros = scope_alloc(*state, 120, sizeof *zeros);
            add_item(*state, trace, tensor_wrap(DTYPE_FLOAT32, tensor.shape, zeros));
        }
        CaseResult result = judge_quickly(&model);
        assert_stretches(*state, &result, "");
    }
}

// The expected output has the rounding of a whole run of its own, which the last Add has not.
static void outputs_may_come_from_another_run(void **state) {
    static const struct {
        double drift;
        bool has_output, same_run;
        const char *stretches;
    } ROWS[] = {{2e-6, true, false, ""},
                {2e-6, false, false, ""},
                {2e-6, true, true, "add5"},
                {1e-3, false, false, "add5"}};
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        Network model = residual_network(*state, NULL), other = residual_network(*state, NULL);
        Trace *trace = trace_against(&model, &other, NULL);
        Tensor output = model.test_case.stored.items->tensor;
        for (size_t j = 0; j < tensor_count(&output); j++)
            values_of(output)[j] *= 1 + (j % 2 ? ROWS[i].drift : -ROWS[i].drift);
        trace->items->tensor = ROWS[i].same_run ? output : trace->items->tensor;
        trace->items += !ROWS[i].has_output;
        trace->count -= !ROWS[i].has_output;
        CaseResult result = judge_quickly(&model);
        assert_stretches(*state, &result, ROWS[i].stretches);
    }
}

// x * w - c, and its root.
static Network cancelling_network(Scope *scope, double w, double c) {
    static const double X[] = {1, 1 + 0x1p-8, 1 + 0x1p-7, 1 + 0x1p-6};
    Network net = network_start(scope);
    int x = network_input(&net, "x", tensor_wrap(DTYPE_FLOAT32, SHAPE(1, 1, 4), X));
    int weight = network_constant(&net, "w", tensor_wrap(DTYPE_FLOAT32, SHAPE(1, 1, 1), &w));
    x = PLAIN_NODE(&net, "conv", "Conv", INPUTS(x, weight));
    x = PLAIN_NODE(
        &net, "sub", "Sub",
        INPUTS(x, network_constant(&net, "c", tensor_wrap(DTYPE_FLOAT32, SHAPE(1), &c))));
    network_output(&net, PLAIN_NODE(&net, "root", "Sqrt", INPUTS(x)));
    return net;
}

// The other side goes on from 2 + 2^-24, which it saves as 2, and takes almost all of that away.
static void a_short_value_may_have_been_rounded(void **state) {
    Network net = cancelling_network(*state, 2 + 0x1p-24, 2 - 0x1p-10);
    trace_against(&net, &net, NULL);
    CaseResult result = judge_quickly(&net);
    assert_stretches(*state, &result, "");
}

// The trace has the difference twice, and goes on from the one whose product is off by 2^-21.
static void a_twin_that_fits_better_invents_nothing(void **state) {
    Network model = cancelling_network(*state, 3, 2.98),
            other = cancelling_network(*state, 3 + 0x1p-21, 2.98);
    Trace *trace = trace_against(&model, &other, NULL);
    trace->items[2].tensor = network_compute(&model, model.graph->nodes[1].outputs[0]);
    CaseResult result = judge_quickly(&model);
    assert_stretches(*state, &result, "");
}

static void a_trace_of_something_else_is_an_error(void **state) {
    Network model = residual_network(*state, NULL), other = residual_network(*state, NULL);
    Trace *trace = trace_against(&model, &other, NULL);
    JudgeOptions options = judge_defaults();
    CaseResult result;
    values_of(other.test_case.inputs.items->tensor)[7] += 5;
    for (size_t i = 0; i < trace->count; i++)
        trace->items[i].tensor = network_compute(&other, other.graph->nodes[i].outputs[0]);
    assert_fails(*state, judge_case(*state, &model.test_case, &options, &result), ERROR_INPUT,
                 "other inputs");
    for (size_t i = 0; i < trace->count; i++)
        trace->items[i].tensor =
            random_tensor(*state, &other.random, DTYPE_FLOAT32, SHAPE(1, 4, 6, 5));
    assert_fails(*state, judge_case(*state, &model.test_case, &options, &result), ERROR_INPUT,
                 "right sizes");
    for (size_t i = 0; i < trace->count; i++)
        trace->items[i].tensor.shape = SHAPE(7);
    assert_fails(*state, judge_case(*state, &model.test_case, &options, &result), ERROR_INPUT,
                 "another model");
}

static void a_trace_alone_passes_only_if_nothing_is_left_over(void **state) {
    Network model = residual_network(*state, NULL), other = residual_network(*state, NULL);
    Trace *trace = trace_against(&model, &other, NULL);
    model.test_case.stored.count = 0;
    CaseResult result = judge_quickly(&model);
    assert_stretches(*state, &result, "");
    require(result.coverage.vouched == BLOCKS);
    trace->items[0].tensor = random_tensor(*state, &other.random, DTYPE_FLOAT32, SHAPE(1, 4, 6, 5));
    result = judge_quickly(&model);
    assert_verdict(result, VERDICT_UNCHECKED);
}

// A branch that is scaled by 1e-9 leaves no mark on the output.
static Network faint_network(Scope *scope, double factor) {
    int x;
    Network net = start(scope, DTYPE_FLOAT32, SHAPE(1, 4, 6, 5), &x);
    int y = x, w[3];
    for (int i = 0; i < 3; i++) {
        w[i] =
            network_weights(&net, text_format(scope, "w%d", i), DTYPE_FLOAT32, SHAPE(4, 4, 1, 1));
        y = PLAIN_NODE(&net, text_format(scope, "conv%d", i), "Conv", INPUTS(y, w[i]));
        x = i ? x : y;
    }
    values_of(net.graph->values[w[1]].declared)[5] *= factor;
    int tiny = network_constant(&net, "tiny",
                                tensor_wrap(DTYPE_FLOAT32, SHAPE(1),
                                            scope_copy(scope, &(double){1e-9}, 1, sizeof(double))));
    network_output(&net, PLAIN_NODE(&net, "add", "Add",
                                    INPUTS(x, PLAIN_NODE(&net, "mul", "Mul", INPUTS(y, tiny)))));
    return net;
}

static void a_trace_vouches_for_what_the_outputs_cannot(void **state) {
    Network model = faint_network(*state, 1), same = faint_network(*state, 1),
            other = faint_network(*state, 2);
    trace_against(&model, &same, "Conv");
    require(judge_quickly(&model).coverage.vouched == 3);
    model.test_case.trace = NULL;
    require(judge_quickly(&model).coverage.vouched == 1);
    model.test_case.stored = (Bindings){0};
    trace_against(&model, &other, "Conv");
    CaseResult result = judge_quickly(&model);
    assert_stretches(*state, &result, "conv1");
}

// Two convs, which the output does not show: it is 1e-9 of the second, plus a constant. The input
// is multiplied by `gain`, and the first conv's weights by `factor`.
static Network blind_network(Scope *scope, double gain, double factor) {
    int x;
    Network net = start(scope, DTYPE_FLOAT32, SHAPE(1, 4, 6, 5), &x);
    int w = network_weights(&net, "w", DTYPE_FLOAT32, SHAPE(4, 4, 1, 1));
    int v = network_weights(&net, "v", DTYPE_FLOAT32, SHAPE(4, 4, 1, 1));
    for (size_t i = 0; i < 120; i++)
        values_of(net.test_case.inputs.items->tensor)[i] *= gain;
    for (size_t i = 0; i < 16; i++)
        values_of(net.graph->values[w].declared)[i] *= factor;
    x = PLAIN_NODE(&net, "conv1", "Conv",
                   INPUTS(PLAIN_NODE(&net, "conv0", "Conv", INPUTS(x, w)), v));
    static const double TINY = 1e-9, ONE = 1;
    int tiny = network_constant(&net, "tiny", tensor_wrap(DTYPE_FLOAT32, SHAPE(1), &TINY));
    int one = network_constant(&net, "one", tensor_wrap(DTYPE_FLOAT32, SHAPE(1), &ONE));
    x = PLAIN_NODE(&net, "mul", "Mul", INPUTS(x, tiny));
    network_output(&net, PLAIN_NODE(&net, "add", "Add", INPUTS(x, one)));
    return net;
}

// Twice the input gives the same trace as twice the first weights.
static void blind_outputs_cannot_tell_other_inputs_from_a_fault(void **state) {
    Network model = blind_network(*state, 1, 1), other = blind_network(*state, 2, 1);
    trace_against(&model, &other, "Conv");
    CaseResult result = network_judge(&model, NULL);
    assert_verdict(result, VERDICT_UNCHECKED);
    assert_contains(result.message, "A trace of another input x, or of another size, would part");
    require(!result.explanation_count && !result.trace.divergence_count);

    model = blind_network(*state, 1, 1);
    other = blind_network(*state, 1, 2);
    Trace *trace = trace_against(&model, &other, "Conv");
    trace->same_inputs = true;
    result = judge_quickly(&model);
    assert_stretches(*state, &result, "conv0");
    trace->same_inputs = false;
    add_item(*state, trace, other.test_case.inputs.items->tensor);
    result = judge_quickly(&model);
    assert_stretches(*state, &result, "conv0");

    trace->count--;
    model.test_case.stored.count = 0;
    result = judge_quickly(&model);
    assert_stretches(*state, &result, "conv0");
    assert_contains(result.message, "A trace of another input x");
}

// With equal sizes, the tensor before a Transpose is the one after it in another layout.
static Network transposing_network(Scope *scope, double factor) {
    int x;
    Network net = start(scope, DTYPE_FLOAT32, SHAPE(1, 5, 5, 5), &x);
    int w = network_weights(&net, "w", DTYPE_FLOAT32, SHAPE(5, 5, 1, 1));
    values_of(net.graph->values[w].declared)[3] *= factor;
    x = PLAIN_NODE(&net, "conv", "Conv", INPUTS(x, w));
    x = NODE(&net, "transpose", "Transpose", INPUTS(x), WITH_INTS("perm", 0, 2, 3, 1));
    w = network_weights(&net, "v", DTYPE_FLOAT32, SHAPE(5, 5));
    network_output(&net, PLAIN_NODE(&net, "product", "MatMul", INPUTS(x, w)));
    return net;
}

// 150 tensors of one size are more than a lookup goes through.
static void a_long_trace_alone_leaves_nothing_over(void **state) {
    Network model = chain(*state, 151, 0);
    Trace *trace = trace_against(&model, &model, "Conv");
    trace->items[0] = trace->items[--trace->count];
    model.test_case.stored = (Bindings){0};
    CaseResult result = judge_quickly(&model);
    assert_verdict(result, VERDICT_PASS);
}

static void a_transpose_is_not_taken_for_a_layout(void **state) {
    Network model = transposing_network(*state, 1), other = transposing_network(*state, 2);
    trace_against(&model, &other, "Conv");
    CaseResult result = judge_quickly(&model);
    assert_stretches(*state, &result, "conv");
}

// The least value is 0 whatever the first conv does, as a dynamic quantizer's zero point is.
static Network dynamic_network(Scope *scope, double factor) {
    int x;
    Network net = start(scope, DTYPE_FLOAT32, SHAPE(1, 4, 6, 5), &x);
    int w = network_weights(&net, "w", DTYPE_FLOAT32, SHAPE(4, 4, 1, 1));
    values_of(net.graph->values[w].declared)[3] *= factor;
    x = PLAIN_NODE(&net, "relu", "Relu", INPUTS(PLAIN_NODE(&net, "conv", "Conv", INPUTS(x, w))));
    int least = PLAIN_NODE(&net, "least", "ReduceMin", INPUTS(x));
    w = network_weights(&net, "v", DTYPE_FLOAT32, SHAPE(4, 4, 1, 1));
    int shifted =
        PLAIN_NODE(&net, "sub", "Sub", INPUTS(least, PLAIN_NODE(&net, "tanh", "Tanh", INPUTS(x))));
    network_output(&net, PLAIN_NODE(&net, "last", "Conv", INPUTS(shifted, w)));
    return net;
}

static void a_single_value_clears_nothing(void **state) {
    Network model = dynamic_network(*state, 1), other = dynamic_network(*state, 2);
    trace_against(&model, &other, "Tanh");
    CaseResult result = judge_quickly(&model);
    assert_stretches(*state, &result, "conv relu tanh");
}

// The Relu after the first conv gives only zeros in its first channel, whatever `bias` is.
static Network dead_network(Scope *scope, double bias) {
    int x;
    Network net = start(scope, DTYPE_FLOAT32, SHAPE(1, 4, 4, 4), &x);
    int w = network_weights(&net, "w", DTYPE_FLOAT32, SHAPE(8, 4, 1, 1));
    int b = network_weights(&net, "b", DTYPE_FLOAT32, SHAPE(8));
    values_of(net.graph->values[b].declared)[0] = bias;
    x = PLAIN_NODE(&net, "relu", "Relu", INPUTS(PLAIN_NODE(&net, "conv", "Conv", INPUTS(x, w, b))));
    w = network_weights(&net, "v", DTYPE_FLOAT32, SHAPE(4, 8, 1, 1));
    network_output(&net, PLAIN_NODE(&net, "last", "Conv", INPUTS(x, w)));
    return net;
}

static void a_fault_that_goes_no_further_is_found(void **state) {
    Network model = dead_network(*state, -10), other = dead_network(*state, -12);
    trace_against(&model, &other, "Conv");
    CaseResult result = judge_quickly(&model);
    assert_stretches(*state, &result, "conv");
}

// Four convs in a row, with a skip from the first to the end. The first and the last get `factor`.
static Network skipping_network(Scope *scope, double factor) {
    int x;
    Network net = start(scope, DTYPE_FLOAT32, SHAPE(1, 4, 6, 5), &x);
    int skip = ABSENT;
    for (int i = 0; i < 4; i++) {
        int w =
            network_weights(&net, text_format(scope, "w%d", i), DTYPE_FLOAT32, SHAPE(4, 4, 1, 1));
        values_of(net.graph->values[w].declared)[3] *= i % 3 ? 1 : factor;
        x = PLAIN_NODE(&net, text_format(scope, "conv%d", i), "Conv", INPUTS(x, w));
        skip = i ? skip : x;
    }
    network_output(&net, PLAIN_NODE(&net, "add", "Add", INPUTS(x, skip)));
    return net;
}

static void a_fault_that_another_may_hide_is_mentioned(void **state) {
    Network model = skipping_network(*state, 1), other = skipping_network(*state, 2);
    Trace *trace = trace_against(&model, &other, "Conv");
    trace->items++; // only the two in the middle
    trace->count = 2;
    CaseResult result = judge_quickly(&model);
    assert_stretches(*state, &result, "conv0 conv1");
    assert_contains(result.message, "It could hide another fault in conv3.");
}

// The other side moves a scale from conv1 to conv2, behind a fault in conv0.
static void a_detour_behind_a_fault_is_no_divergence(void **state) {
    Network model = skipping_network(*state, 1), other = skipping_network(*state, 1);
    for (size_t i = 0; i < 3; i++) {
        Tensor weights = other.graph->values[other.graph->nodes[i].inputs[1]].declared;
        for (size_t j = 0; j < (i ? 16 : 4); j++)
            values_of(weights)[j] *= i == 0 ? -1 : i == 1 ? 1.25 : 0.8;
    }
    Trace *trace = trace_against(&model, &other, NULL);
    for (size_t i = 0; i < trace->count; i++) {
        const Node *node = &model.graph->nodes[trace->count - 1 - i];
        trace->items[i].name = model.graph->values[node->outputs[0]].name;
    }
    CaseResult result = judge_quickly(&model);
    assert_stretches(*state, &result, "conv0");
}

typedef enum { RIGHT, NUDGED, SOME_LOST, ONE_WRONG, SCRAMBLED } Damage;

enum { STAGES = 4 };

// Adds a conv with a bias, and damages its weights.
static int damaged_conv(Network *net, int index, int x, int64_t maps, int64_t channels,
                        Damage damage) {
    Scope *scope = net->scope;
    int w = network_weights(net, text_format(scope, "w%d", index), DTYPE_FLOAT32,
                            SHAPE(maps, channels, 1, 1));
    int b = network_weights(net, text_format(scope, "b%d", index), DTYPE_FLOAT32, SHAPE(maps, 1));
    net->graph->values[b].declared.shape = SHAPE(maps);
    double *weights = values_of(net->graph->values[w].declared);
    Random random = {(uint64_t)index + 1};
    for (int64_t j = 0; j < maps; j++)
        values_of(net->graph->values[b].declared)[j] /= 16;
    for (int64_t j = 0; j < maps * channels; j++)
        weights[j] = damage == NUDGED      ? weights[j] * (1 + 2e-3 * random_normal(&random))
                     : damage == SOME_LOST ? weights[j] * (j % 7 != 0)
                     : damage == ONE_WRONG ? weights[j] + 2 * (j == 0)
                     : damage == SCRAMBLED ? random_normal(&random) / 3
                                           : weights[j];
    return PLAIN_NODE(net, text_format(scope, "conv%d", index), "Conv", INPUTS(x, w, b));
}

// Stages of convN and reluN. With `widens`, each has another number of channels.
static Network staged_network(Scope *scope, const Damage damages[STAGES], bool widens) {
    int x;
    Network net = start(scope, DTYPE_FLOAT32, SHAPE(1, 16, 6, 5), &x);
    for (int i = 0; i < STAGES; i++) {
        x = damaged_conv(&net, i, x, 16 + (i + 1) * widens, 16 + i * widens,
                         damages ? damages[i] : RIGHT);
        x = PLAIN_NODE(&net, text_format(scope, "relu%d", i), "Relu", INPUTS(x));
    }
    network_output(&net, x);
    return net;
}

static void faults_in_neighbouring_layers_are_told_apart(void **state) {
    static const struct {
        Damage damages[STAGES];
        const char *op;
        bool widens;
        const char *stretches;
    } ROWS[] = {
        // Nearly equal to the model's tensor, or leading to one that is.
        {{NUDGED, SCRAMBLED}, "Conv", false, "conv0 | relu0 conv1"},
        {{SCRAMBLED, NUDGED}, "Conv", false, "conv0 | relu0 conv1"},
        {{SCRAMBLED, ONE_WRONG}, "Conv", false, "conv0 | relu0 conv1"},
        // Only similar: a Relu's output has a counterpart, but a conv's may have none.
        {{SOME_LOST, SCRAMBLED}, "Relu", false, "conv0 relu0 | conv1 relu1"},
        {{SCRAMBLED, SOME_LOST}, "Relu", false, "conv0 relu0 | conv1 relu1"},
        {{SOME_LOST, SCRAMBLED}, "Conv", false, "conv0 relu0 conv1"},
        // Like nothing: a pair around a Relu must have only one place.
        {{SCRAMBLED, SCRAMBLED, SCRAMBLED}, NULL, true, "conv0 | conv1 | conv2"},
        {{SCRAMBLED, SCRAMBLED, SCRAMBLED}, NULL, false, "conv0 relu0 conv1 relu1 conv2"},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        Network model = staged_network(*state, NULL, ROWS[i].widens),
                other = staged_network(*state, ROWS[i].damages, ROWS[i].widens);
        trace_against(&model, &other, ROWS[i].op);
        CaseResult result = judge_quickly(&model);
        assert_stretches(*state, &result, ROWS[i].stretches);
    }
}

// The faulty conv's output is there only as it was before a BatchNorm.
static void a_stray_behind_a_fault_invents_no_second_one(void **state) {
    for (Damage damage = NUDGED; damage <= SCRAMBLED; damage++) {
        Network model = staged_network(*state, NULL, true),
                other = staged_network(*state, (Damage[STAGES]){damage}, true);
        Tensor first = trace_against(&model, &other, "Conv")->items[STAGES - 1].tensor;
        for (size_t j = 0; j < tensor_count(&first); j++)
            values_of(first)[j] *= j / 30 % 2 ? 0.8 : 1.2;
        CaseResult result = judge_quickly(&model);
        assert_stretches(*state, &result, "conv0 relu0 conv1");
    }
}

// So many right convs of another width come before two with those damages, and a last one.
static Network witnessed_network(Scope *scope, int witnesses, Damage first, Damage second) {
    int x;
    Network net = start(scope, DTYPE_FLOAT32, SHAPE(1, 20, 6, 5), &x);
    for (int i = 0; i < witnesses; i++)
        x = damaged_conv(&net, 3 + i, x, 20, 20, RIGHT);
    x = damaged_conv(&net, 1, damaged_conv(&net, 0, x, 16, 20, first), 16, 16, second);
    network_output(&net, damaged_conv(&net, 2, x, 16, 16, RIGHT));
    return net;
}

static void a_trace_without_strays_has_none_between_faults(void **state) {
    static const struct {
        int witnesses;
        bool stray;
        const char *stretches;
    } ROWS[] = {{8, false, "conv0 | conv1"}, {7, false, "conv0 conv1"}, {8, true, "conv0 conv1"}};
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        Network model = witnessed_network(*state, ROWS[i].witnesses, RIGHT, RIGHT),
                other = witnessed_network(*state, ROWS[i].witnesses, SOME_LOST, SCRAMBLED);
        Trace *trace = trace_against(&model, &other, NULL);
        if (ROWS[i].stray)
            add_item(*state, trace,
                     random_tensor(*state, &other.random, DTYPE_FLOAT32, SHAPE(1, 20, 6, 5)));
        CaseResult result = judge_quickly(&model);
        assert_stretches(*state, &result, ROWS[i].stretches);
    }
}

// Scales the weights and the bias of the conv that was added last.
static void scale_last_conv(Network *net, double weights, double bias) {
    const Node *conv = &net->graph->nodes[net->graph->node_count - 1];
    for (size_t i = 1; i < conv->input_count; i++) {
        Tensor operand = net->graph->values[conv->inputs[i]].declared;
        for (size_t j = 0; j < tensor_count(&operand); j++)
            values_of(operand)[j] *= i == 1 ? weights : bias;
    }
}

// Conv1 is multiplied by the gain. The tensors are 6x6x6, so that their shape shows no layout.
static Network silenced_network(Scope *scope, double gain) {
    int x;
    Network net = start(scope, DTYPE_FLOAT32, SHAPE(1, 6, 6, 6), &x);
    x = damaged_conv(&net, 1, damaged_conv(&net, 0, x, 6, 6, RIGHT), 6, 6, RIGHT);
    scale_last_conv(&net, gain, gain);
    x = NODE(&net, "leaky", "LeakyRelu", INPUTS(x), WITH_FLOAT("alpha", 0.25));
    int loose = damaged_conv(&net, 2, x, 6, 6, RIGHT);
    scale_last_conv(&net, 1, 32); // which hides a small input
    x = damaged_conv(&net, 3, damaged_conv(&net, 4, x, 6, 6, RIGHT), 6, 6, RIGHT);
    network_output(&net, PLAIN_NODE(&net, "tanh", "Tanh",
                                    INPUTS(PLAIN_NODE(&net, "flatten", "Flatten", INPUTS(x)))));
    network_output(&net, loose);
    return net;
}

// The dump is channels-last and in float16, and lacks each tensor after conv0's in turn.
static void a_silenced_tensor_invents_no_second_fault(void **state) {
    for (size_t gone = 0; gone < 7; gone++) {
        Network model = silenced_network(*state, 1), other = silenced_network(*state, 1.6e-3);
        Trace *trace = trace_against(&model, &other, NULL);
        trace->items[gone] = trace->items[--trace->count];
        for (TraceItem *item = trace->items; item < trace->items + trace->count; item++) {
            Tensor *tensor = &item->tensor;
            require(tensor->shape.rank == 4
                        ? tensor_transpose(*state, tensor, (int[]){0, 2, 3, 1}, tensor)
                        : tensor_detach(*state, tensor) != NULL);
            tensor->type = DTYPE_FLOAT16;
            for (size_t j = 0; j < tensor_count(tensor); j++)
                values_of(*tensor)[j] = dtype_round(tensor->type, values_of(*tensor)[j]);
        }
        CaseResult result = judge_quickly(&model);
        require(result.trace.divergence_count == 1);
        assert_string_equal(result.trace.divergences->node, "conv1");
    }
}

// With a `gain` of 0, the branch is its shift alone. The sum, put in conv1's place, then gives
// twice itself, and the Sign hides that from conv2.
static Network scale_blind_network(Scope *scope, double gain) {
    int x;
    Network net = start(scope, DTYPE_FLOAT32, SHAPE(1, 16, 6, 5), &x);
    int y = damaged_conv(&net, 1, x, 16, 16, RIGHT);
    scale_last_conv(&net, 3 * gain, gain);
    int shift = network_weights(&net, "shift", DTYPE_FLOAT32, SHAPE(16, 1, 1));
    y = PLAIN_NODE(&net, "shifted", "Add", INPUTS(y, shift));
    y = PLAIN_NODE(&net, "sum", "Add", INPUTS(y, x));
    int z = damaged_conv(&net, 2, PLAIN_NODE(&net, "sign", "Sign", INPUTS(y)), 16, 16, RIGHT);
    z = PLAIN_NODE(&net, "end", "Mul", INPUTS(z, y));
    network_output(&net, damaged_conv(&net, 3, z, 4, 16, RIGHT));
    return net;
}

static void a_place_that_fits_but_for_a_factor_invents_nothing(void **state) {
    for (size_t first = 1; first <= 2; first++) {
        Network model = scale_blind_network(*state, 1), other = scale_blind_network(*state, 0);
        Trace *trace = trace_against(&model, &other, "none");
        for (size_t node = first; node < other.graph->node_count; node++)
            if (!node_is(&other.graph->nodes[node], "Sign"))
                add_item(*state, trace,
                         network_compute(&other, other.graph->nodes[node].outputs[0]));
        CaseResult result = judge_quickly(&model);
        require(result.trace.divergence_count == 1);
        assert_string_equal(result.trace.divergences->node, "conv1");
    }
}

// Channel 0 has scores near -10,000, where float16 has steps of 8. Those of the other are small,
// and get that gain.
static Network tying_network(Scope *scope, double gain) {
    static const double WEIGHTS[] = {8, 1}, BIASES[] = {-1e4, 0};
    int x;
    Network net = start(scope, DTYPE_FLOAT32, SHAPE(1, 1, 256, 64), &x);
    int w = network_constant(&net, "w", tensor_wrap(DTYPE_FLOAT32, SHAPE(2, 1, 1, 1), WEIGHTS));
    int b = network_constant(&net, "b", tensor_wrap(DTYPE_FLOAT32, SHAPE(2), BIASES));
    int gains = network_weights(&net, "gains", DTYPE_FLOAT32, SHAPE(2, 1, 1));
    values_of(net.graph->values[gains].declared)[0] = 1;
    values_of(net.graph->values[gains].declared)[1] = gain;
    x = PLAIN_NODE(&net, "conv", "Conv", INPUTS(x, w, b));
    x = PLAIN_NODE(&net, "mul", "Mul", INPUTS(x, gains));
    network_output(&net, NODE(&net, "softmax", "Softmax", INPUTS(x), WITH_INT("axis", 3)));
    return net;
}

// The other side computes in float32, and saves the scores in float16.
static void rounded_scores_may_tie(void **state) {
    for (int faulty = 0; faulty < 2; faulty++) {
        Network model = tying_network(*state, 1), other = tying_network(*state, faulty ? 1.125 : 1);
        Tensor *scores = &trace_against(&model, &other, "Conv")->items->tensor;
        scores->type = DTYPE_FLOAT16;
        for (size_t i = 0; i < tensor_count(scores); i++)
            values_of(*scores)[i] = dtype_round(DTYPE_FLOAT16, values_of(*scores)[i]);
        CaseResult result = judge_quickly(&model);
        assert_stretches(*state, &result, faulty ? "mul softmax" : "");
    }
}

// A norm with that scale, and a Relu.
static Network norm_network(Scope *scope, double scale) {
    int x;
    Network net = start(scope, DTYPE_FLOAT32, SHAPE(1, 4, 6, 5), &x);
    int gain = network_weights(&net, "gain", DTYPE_FLOAT32, SHAPE(4));
    int shift = network_weights(&net, "shift", DTYPE_FLOAT32, SHAPE(4));
    values_of(net.graph->values[gain].declared)[0] = scale;
    x = PLAIN_NODE(&net, "norm", "InstanceNormalization",
                   INPUTS(damaged_conv(&net, 0, x, 4, 4, RIGHT), gain, shift));
    network_output(&net, PLAIN_NODE(&net, "relu", "Relu", INPUTS(x)));
    return net;
}

static void a_node_with_weights_is_named_before_one_without(void **state) {
    Network model = norm_network(*state, 1), other = norm_network(*state, 2);
    trace_against(&model, &other, "Conv");
    CaseResult result = judge_quickly(&model);
    assert_stretches(*state, &result, "norm relu");
    assert_string_equal(result.trace.divergences->node, "norm");
}

// Channels-last, so that only the Relu tells its output from its input.
static void an_activations_output_is_not_placed_before_it(void **state) {
    Network model = staged_network(*state, NULL, true),
            other = staged_network(*state, (Damage[STAGES]){SCRAMBLED}, true);
    Trace *trace = trace_against(&model, &other, "Relu");
    for (TraceItem *item = trace->items; item < trace->items + trace->count; item++)
        assert_ok(*state,
                  tensor_transpose(*state, &item->tensor, (int[]){0, 2, 3, 1}, &item->tensor));
    CaseResult result = judge_quickly(&model);
    assert_stretches(*state, &result, "conv0 relu0");
}

// A long row of blocks, each of which adds a little of a conv of its input's Tanh or, with
// `shifts`, of its input plus a constant that they all share.
static Network drifting_network(Scope *scope, Damage damage, bool shifts) {
    static const double LITTLE = 0.02;
    int x;
    Network net = start(scope, DTYPE_FLOAT32, SHAPE(1, 16, 6, 5), &x);
    int share = network_constant(&net, "share", tensor_wrap(DTYPE_FLOAT32, SHAPE(1), &LITTLE));
    int shift = network_weights(&net, "shift", DTYPE_FLOAT32, SHAPE(6, 5));
    x = damaged_conv(&net, 0, x, 16, 16, damage);
    for (int i = 1; i < 50; i++) {
        int y = PLAIN_NODE(&net, text_format(scope, "first%d", i), shifts ? "Add" : "Tanh",
                           shifts ? INPUTS(x, shift) : INPUTS(x));
        y = damaged_conv(&net, i, y, 16, 16, RIGHT);
        y = PLAIN_NODE(&net, text_format(scope, "mul%d", i), "Mul", INPUTS(y, share));
        x = PLAIN_NODE(&net, text_format(scope, "add%d", i), "Add", INPUTS(x, y));
    }
    network_output(&net, x);
    return net;
}

// The trace has the first two tensors, and much later another pair around a block's first node.
static void a_tensor_is_not_placed_long_before_its_own_place(void **state) {
    static const size_t NODES[] = {0, 2, 160, 161};
    for (int shifts = 0; shifts < 2; shifts++) {
        Network model = drifting_network(*state, RIGHT, shifts),
                other = drifting_network(*state, SCRAMBLED, shifts);
        Trace *trace = trace_against(&model, &other, "none");
        for (size_t i = 0; i < COUNT_OF(NODES); i++)
            add_item(*state, trace,
                     network_compute(&other, other.graph->nodes[NODES[i]].outputs[0]));
        CaseResult result = judge_quickly(&model);
        assert_stretches(*state, &result, "conv0");
    }
}

// Two convs read one Relu, which the trace lacks.
static Network forked_network(Scope *scope, Damage first, Damage second) {
    int x;
    Network net = start(scope, DTYPE_FLOAT32, SHAPE(1, 16, 6, 5), &x);
    x = PLAIN_NODE(&net, "relu", "Relu", INPUTS(x));
    int left = damaged_conv(&net, 0, x, 16, 16, first);
    int right = damaged_conv(&net, 1, x, 16, 16, second);
    network_output(&net, PLAIN_NODE(&net, "add", "Add", INPUTS(left, right)));
    return net;
}

static void a_divergence_behind_an_unconfirmed_tensor_says_so(void **state) {
    for (int second = 2; second <= 3; second++) {
        Damage damages[STAGES] = {[1] = NUDGED};
        damages[second] = NUDGED;
        Network model = staged_network(*state, NULL, false),
                other = staged_network(*state, damages, false);
        trace_against(&model, &other, "Conv");
        CaseResult result = judge_quickly(&model);
        assert_int_equal(result.trace.divergence_count, 2);
        require(!strstr(result.trace.divergences[1].message, "nothing confirms") == (second == 3));
    }
}

static void an_error_in_one_channel_began_in_its_conv(void **state) {
    for (int confined = 0; confined < 2; confined++) {
        Network model = forked_network(*state, RIGHT, RIGHT),
                other = forked_network(*state, confined ? ONE_WRONG : NUDGED, NUDGED);
        trace_against(&model, &other, "Conv");
        CaseResult result = judge_quickly(&model);
        assert_stretches(*state, &result, confined ? "relu conv0 | relu conv1" : "relu conv0");
    }
    Network model = staged_network(*state, NULL, false),
            other = staged_network(*state, (Damage[STAGES]){[2] = ONE_WRONG}, false);
    trace_against(&model, &other, "Conv")->count = 2; // the last two
    CaseResult result = judge_quickly(&model);
    assert_stretches(*state, &result, "conv0 relu0 conv1 relu1 conv2");
    assert_string_equal(result.trace.divergences->node, "conv2");
}

// The first conv gives most of the output, so that part agrees once it has its tensor.
static Network headed_network(Scope *scope, Damage first, Damage second) {
    int x;
    Network net = start(scope, DTYPE_FLOAT32, SHAPE(1, 16, 6, 5), &x);
    int large = damaged_conv(&net, 0, x, 28, 16, first);
    int small = damaged_conv(&net, 1, x, 4, 16, second);
    network_output(&net, NODE(&net, "concat", "Concat", INPUTS(large, small), WITH_INT("axis", 1)));
    return net;
}

static void faults_in_parallel_heads_are_told_apart(void **state) {
    Network model = headed_network(*state, RIGHT, RIGHT),
            other = headed_network(*state, SOME_LOST, SCRAMBLED);
    trace_against(&model, &other, "Conv");
    CaseResult result = judge_quickly(&model);
    assert_stretches(*state, &result, "conv0 | conv1");
}

static CaseResult diff(Network *first, Network *second) {
    JudgeOptions options = judge_defaults();
    CaseResult result;
    options.search_seconds = 0;
    assert_ok(first->scope,
              diff_models(first->scope, &first->test_case, second->graph, 0, &options, &result));
    return result;
}

static void diff_says_what_changed(void **state) {
    Network first = residual_network(*state, NULL);
    Network second = residual_network(
        *state, (Fault[BLOCKS]){0, FAULT_PADS, FAULT_NUDGED, FAULT_NO_RELU, FAULT_NO_BIAS});
    CaseResult result = diff(&first, &second);
    assert_stretches(*state, &result, "conv1 | conv2 | conv3 | conv4");
    const Divergence *found = result.trace.divergences;
    assert_string_equal(found[0].message,
                        "The attribute pads of conv1 is [0,0,2,2]; expected [1,1,1,1].");
    assert_contains(found[1].message, "The constant w2 of conv2 differs in 14");
    assert_string_equal(found[2].message, "The Relu relu3 is gone.");
    assert_contains(found[3].message, "conv4 lacks a constant input [4]");
    result = diff(&first, &first);
    assert_stretches(*state, &result, "");
}

static int scalar(Network *net, DType type, double value) {
    double *held = scope_copy(net->scope, &value, 1, sizeof value);
    return network_constant(net, text_format(net->scope, "c%zu", net->graph->value_count),
                            tensor_wrap(type, (Shape){0}, held));
}

// Three convs. The middle one's output has an rms of about 2. It is multiplied by `gain`
// and divided by it again and, unless `step` is 0, rounded to 8 bits.
static Network narrow_network(Scope *scope, DType type, double gain, double step) {
    int x;
    Network net = start(scope, type, SHAPE(1, 8, 8, 8), &x);
    for (int i = 0; i < 3; i++) {
        int w = network_weights(&net, text_format(scope, "w%d", i), type, SHAPE(8, 8, 1, 1));
        x = PLAIN_NODE(&net, text_format(scope, "conv%d", i), "Conv", INPUTS(x, w));
        if (i == 1 && gain != 1) {
            x = PLAIN_NODE(&net, "mul", "Mul", INPUTS(x, scalar(&net, type, gain)));
            x = PLAIN_NODE(&net, "div", "Div", INPUTS(x, scalar(&net, type, gain)));
        }
        if (i == 1 && step) {
            int scale = scalar(&net, type, step), zero = scalar(&net, DTYPE_INT8, 0);
            x = PLAIN_NODE(&net, "q", "QuantizeLinear", INPUTS(x, scale, zero));
            x = PLAIN_NODE(&net, "dq", "DequantizeLinear", INPUTS(x, scale, zero));
        }
    }
    network_output(&net, x);
    return net;
}

static void diff_tells_rounding_from_loss(void **state) {
    static const struct {
        DType type;
        double gain, step;
        const char *stretches, *said;
    } ROWS[] = {
        {DTYPE_FLOAT16, 1024, 0, "", "is off by 0.000"},
        {DTYPE_FLOAT16, 24576, 0, "mul", "This Mul overflows"},    // 65504 is 1.3 rms
        {DTYPE_FLOAT32, 1, 1.0 / 16, "", "Most is lost in conv1"}, // the levels reach 4 rms
        {DTYPE_FLOAT32, 1, 1.0 / 21, "",
         "Most is lost in conv1"}, // 3 rms: a few values are clipped
        {DTYPE_FLOAT32, 1, 1.0 / 80, "conv1 q", "range is clipped"},
        {DTYPE_FLOAT32, 1, 1, "", "Most is lost in conv1"},
        {DTYPE_FLOAT32, 1, 40, "conv1 q", "erases the tensor"},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        Network first = narrow_network(*state, DTYPE_FLOAT32, ROWS[i].gain, 0);
        Network second = narrow_network(*state, ROWS[i].type, ROWS[i].gain, ROWS[i].step);
        CaseResult result = diff(&first, &second);
        assert_stretches(*state, &result, ROWS[i].stretches);
        assert_contains(*ROWS[i].stretches ? result.message : result.trace.summary, ROWS[i].said);
    }
}

static Network clamping_network(Scope *scope, DType type, double constant) {
    int x;
    Network net = start(scope, type, SHAPE(1, 4, 6, 5), &x);
    x = PLAIN_NODE(&net, "conv", "Conv",
                   INPUTS(x, network_weights(&net, "w", type, SHAPE(4, 4, 1, 1))));
    network_output(&net, PLAIN_NODE(&net, "div", "Div", INPUTS(x, scalar(&net, type, constant))));
    return net;
}

static void diff_finds_a_constant_clamped_at_the_end_of_the_range(void **state) {
    Network first = clamping_network(*state, DTYPE_FLOAT32, 1e6);
    Network second = clamping_network(*state, DTYPE_FLOAT16, 65504);
    CaseResult result = diff(&first, &second);
    assert_stretches(*state, &result, "div");
    assert_contains(result.message, "clamped at 65504");
    first = clamping_network(*state, DTYPE_FLOAT32, 3);
    second = clamping_network(*state, DTYPE_FLOAT32, 2);
    assert_contains(diff(&first, &second).message, "differs in 1 of 1 values");
}

enum { DEEP = 120 };

// Each block adds an eighth of a conv to the trunk.
static Network deep_network(Scope *scope, int faulty) {
    int x;
    Network net = start(scope, DTYPE_FLOAT32, SHAPE(1, 4, 6, 5), &x);
    for (int i = 0; i < DEEP; i++) {
        int w =
            network_weights(&net, text_format(scope, "w%d", i), DTYPE_FLOAT32, SHAPE(4, 4, 1, 1));
        for (size_t j = 0; j < 16; j++)
            values_of(net.graph->values[w].declared)[j] *= i == faulty && !j ? 0.25 : 0.125;
        int y = PLAIN_NODE(&net, text_format(scope, "conv%d", i), "Conv", INPUTS(x, w));
        x = PLAIN_NODE(&net, text_format(scope, "add%d", i), "Add", INPUTS(x, y));
    }
    network_output(&net, x);
    return net;
}

static bool count_load(void *loads, Scope *scope, size_t index, Tensor *tensor) {
    (void)scope;
    (void)index;
    (void)tensor;
    ++*(size_t *)loads;
    return true;
}

// Going back to the first block for each would read DEEP² / 2 = 60·DEEP of them.
static void branches_alone_are_read_a_few_times_each(void **state) {
    Network model = deep_network(*state, ABSENT), other = deep_network(*state, ABSENT);
    Trace *trace = trace_against(&model, &other, "Conv");
    size_t loads = 0;
    trace->load = count_load;
    trace->state = &loads;
    CaseResult result = judge_quickly(&model);
    assert_stretches(*state, &result, "");
    require(result.trace.layer_count == DEEP && result.coverage.vouched == DEEP);
    assert_in_range(loads, DEEP, 8 * DEEP);
    other = deep_network(*state, 90);
    trace_against(&model, &other, "Conv");
    result = judge_quickly(&model);
    require(result.trace.divergence_count == 1);
    assert_string_equal(result.trace.divergences->node, "conv90");
}

// Only two tensors have the size of conv0's, which has that gain. The later ones all have one size
// and magnitude, and never forget an error.
static Network funnel_network(Scope *scope, double gain) {
    int x;
    Network net = start(scope, DTYPE_FLOAT32, SHAPE(1, 16, 6, 5), &x);
    x = damaged_conv(&net, 0, x, 24, 16, gain == 1 ? RIGHT : SCRAMBLED);
    scale_last_conv(&net, gain, 1);
    x = damaged_conv(&net, 1, x, 24, 24, RIGHT);
    for (int i = 2; i < 40; i++) {
        x = PLAIN_NODE(&net, text_format(scope, "sin%d", i), "Sin", INPUTS(x));
        x = damaged_conv(&net, i, x, 16, i == 2 ? 24 : 16, RIGHT);
        scale_last_conv(&net, 4, 1);
    }
    network_output(&net, x);
    return net;
}

// Hundreds of pairs of an entry and a place are nearer in magnitude than the right one. Each of the
// 40 entries is read three times anyway, and once more for each trial.
static void a_place_with_few_candidates_is_tried_first(void **state) {
    Network model = funnel_network(*state, 1), other = funnel_network(*state, 100);
    Trace *trace = trace_against(&model, &other, "Conv");
    size_t loads = 0;
    trace->same_inputs = true;
    trace->load = count_load;
    trace->state = &loads;
    CaseResult result = judge_quickly(&model);
    assert_stretches(*state, &result, "conv0");
    assert_in_range(loads, 40, 3 * 40 + 10);
}

// The Sign hides all of that channel, whose weights get the gain.
static Network wide_network(Scope *scope, size_t channel, double gain) {
    int x;
    Network net = start(scope, DTYPE_FLOAT32, SHAPE(1, 4, 6, 5), &x);
    x = damaged_conv(&net, 0, x, 1024, 4, RIGHT);
    const int *operands = net.graph->nodes->inputs;
    values_of(net.graph->values[operands[1]].declared)[4 * channel] *= gain;
    values_of(net.graph->values[operands[2]].declared)[channel] = -100;
    network_output(&net, PLAIN_NODE(&net, "sign", "Sign", INPUTS(x)));
    return net;
}

// A sketch has 128 samples, so it misses most of 1024 channels.
static void one_wrong_channel_is_found_though_it_goes_no_further(void **state) {
    for (size_t channel = 0; channel < 4; channel++) {
        Network model = wide_network(*state, channel, 1), other = wide_network(*state, channel, 3);
        trace_against(&model, &other, NULL);
        CaseResult result = judge_quickly(&model);
        assert_stretches(*state, &result, "conv0");
    }
}

// Half of one value in 30,720 is less than the rms that float16 is allowed.
static void so_is_one_wrong_element(void **state) {
    Network model = wide_network(*state, 0, 1), other = wide_network(*state, 0, 1);
    Trace *trace = trace_against(&model, &other, "Conv");
    Tensor *conv = &trace->items->tensor;
    trace->same_inputs = true;
    conv->type = DTYPE_FLOAT16;
    for (size_t i = 0; i < tensor_count(conv); i++)
        values_of(*conv)[i] = dtype_round(conv->type, values_of(*conv)[i] * (i == 99 ? 1.5 : 1));
    CaseResult result = judge_quickly(&model);
    assert_stretches(*state, &result, "conv0");
}

// Twenty nodes lie between conv0 and conv1, and ten convs follow. The last has another size.
static Network barren_network(Scope *scope, Damage damage) {
    int x;
    Network net = start(scope, DTYPE_FLOAT32, SHAPE(1, 4, 6, 5), &x);
    x = damaged_conv(&net, 0, x, 4, 4, damage);
    for (int i = 0; i < 20; i++)
        x = PLAIN_NODE(&net, text_format(scope, "neg%d", i), "Neg", INPUTS(x));
    for (int i = 1; i < 12; i++)
        x = damaged_conv(&net, i, x, i < 11 ? 4 : 5, 4, RIGHT);
    network_output(&net, x);
    return net;
}

// So many tensors belong nowhere that the first 16 places take all that one attempt may cost.
static void a_second_attempt_tries_other_places(void **state) {
    Network model = barren_network(*state, RIGHT), other = barren_network(*state, SCRAMBLED);
    Trace *trace = trace_against(&model, &other, "none");
    for (int i = 0; i < 300; i++) {
        Tensor stray = random_tensor(*state, &other.random, DTYPE_FLOAT32, SHAPE(1, 4, 6, 5));
        for (size_t j = 0; j < 120; j++)
            values_of(stray)[j] *= 1000;
        add_item(*state, trace, stray);
    }
    add_item(*state, trace, network_compute(&other, other.graph->nodes[21].outputs[0]));
    CaseResult result = judge_quickly(&model);
    require(result.trace.divergence_count == 1);
    assert_int_equal(result.trace.divergences->nodes.count, 22); // from conv0 to conv1
}

// With a negative `bias` nothing passes the Relu, and the sum is its shift alone.
static Network dying_network(Scope *scope, double bias) {
    int x;
    Network net = start(scope, DTYPE_FLOAT32, SHAPE(1, 16, 6, 5), &x);
    x = damaged_conv(&net, 0, x, 8, 16, RIGHT);
    for (size_t i = 0; i < 8; i++)
        values_of(net.graph->values[net.graph->nodes->inputs[2]].declared)[i] = bias;
    int lift = network_weights(&net, "lift", DTYPE_FLOAT32, SHAPE(8, 1, 1));
    x = PLAIN_NODE(&net, "lifted", "Add", INPUTS(x, lift));
    x = damaged_conv(&net, 1, PLAIN_NODE(&net, "relu", "Relu", INPUTS(x)), 16, 8, RIGHT);
    scale_last_conv(&net, 8, 0);
    int shift = network_weights(&net, "shift", DTYPE_FLOAT32, SHAPE(16, 1, 1));
    x = PLAIN_NODE(&net, "sign", "Sign", INPUTS(PLAIN_NODE(&net, "sum", "Add", INPUTS(x, shift))));
    network_output(&net, damaged_conv(&net, 2, x, 4, 16, RIGHT));
    return net;
}

// The sum fits conv1's place too, as far as the output can tell.
static void a_tensor_that_agrees_further_on_belongs_there(void **state) {
    Network model = dying_network(*state, 0), other = dying_network(*state, -100);
    Trace *trace = trace_against(&model, &other, "Add");
    add_item(*state, trace, network_compute(&other, other.graph->nodes->outputs[0]));
    for (int i = 0; i < 32; i++) // so that conv0's place is tried last
        add_item(*state, trace,
                 random_tensor(*state, &other.random, DTYPE_FLOAT32, SHAPE(1, 8, 6, 5)));
    CaseResult result = judge_quickly(&model);
    assert_stretches(*state, &result, "conv0");
}

// The dump ends before a last node. A Flatten only repeats its input.
static void a_pass_says_if_the_trace_lacks_the_output(void **state) {
    for (int repeats = 0; repeats < 2; repeats++) {
        Network model = residual_network(*state, NULL), other = residual_network(*state, NULL);
        trace_against(&model, &other, NULL);
        model.test_case.stored.count = 0;
        model.graph->outputs[0] = PLAIN_NODE(&model, "last", repeats ? "Flatten" : "Tanh",
                                             INPUTS(model.graph->outputs[0]));
        CaseResult result = judge_quickly(&model);
        assert_verdict(result, VERDICT_PASS);
        require((strstr(result.trace.summary, "None is the output last") == NULL) == repeats);
    }
}

// The dump has only the conv's output. Negating it is exact, so all the drift is the other run's.
static void a_float16_output_may_come_from_another_run(void **state) {
    for (int far = 0; far < 2; far++) {
        int x;
        Network model = start(*state, DTYPE_FLOAT16, SHAPE(1, 4, 6, 5), &x);
        int w = network_weights(&model, "w", DTYPE_FLOAT16, SHAPE(4, 4, 3, 3));
        x = PLAIN_NODE(&model, "neg", "Neg",
                       INPUTS(PLAIN_NODE(&model, "conv", "Conv", INPUTS(x, w))));
        network_output(&model,
                       NODE(&model, "cast", "Cast", INPUTS(x), WITH_INT("to", DTYPE_FLOAT32)));
        trace_against(&model, &model, "Conv");
        Tensor output = model.test_case.stored.items->tensor;
        for (size_t j = 0; j < tensor_count(&output); j++)
            values_of(output)[j] += j % 8 ? 0 : far ? 1e-2 : 3e-3; // an rms of 3.5e-3 or 1.1e-3
        CaseResult result = judge_quickly(&model);
        require(result.trace.divergence_count == (size_t)far);
    }
}

// Either fits the conv's place, one as it is and one as channels-last.
static void a_tensor_and_its_transpose_keep_their_places(void **state) {
    for (int64_t side = 8; side < 16; side++) {
        int x;
        Network model = start(*state, DTYPE_FLOAT32, SHAPE(1, 4, side, 9), &x);
        int w = network_weights(&model, "w", DTYPE_FLOAT32, SHAPE(4, 4, 3, 3));
        x = NODE(&model, "turn", "Transpose",
                 INPUTS(PLAIN_NODE(&model, "conv", "Conv", INPUTS(x, w))),
                 WITH_INTS("perm", 0, 2, 3, 1));
        network_output(&model, PLAIN_NODE(&model, "tanh", "Tanh", INPUTS(x)));
        trace_against(&model, &model, NULL);
        CaseResult result = judge_quickly(&model);
        assert_string_equal(result.trace.layers->node, "conv");
        assert_string_equal(result.trace.layers->tensor, "blob3");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(a_tensor_and_its_transpose_keep_their_places),
        SCOPED_TEST(a_float16_output_may_come_from_another_run),
        SCOPED_TEST(a_pass_says_if_the_trace_lacks_the_output),
        SCOPED_TEST(every_fault_is_found_in_its_own_stretch),
        SCOPED_TEST(each_divergence_has_its_own_cause_and_errors),
        SCOPED_TEST(a_slight_fault_costs_work_in_proportion_to_the_nodes),
        SCOPED_TEST(searches_that_share_a_budget_do_less),
        SCOPED_TEST(layouts_and_narrow_types_are_seen_through),
        SCOPED_TEST(strays_repeats_and_constants_invent_nothing),
        SCOPED_TEST(outputs_may_come_from_another_run),
        SCOPED_TEST(a_short_value_may_have_been_rounded),
        SCOPED_TEST(a_twin_that_fits_better_invents_nothing),
        SCOPED_TEST(a_trace_of_something_else_is_an_error),
        SCOPED_TEST(a_trace_alone_passes_only_if_nothing_is_left_over),
        SCOPED_TEST(blind_outputs_cannot_tell_other_inputs_from_a_fault),
        SCOPED_TEST(a_trace_vouches_for_what_the_outputs_cannot),
        SCOPED_TEST(a_long_trace_alone_leaves_nothing_over),
        SCOPED_TEST(a_transpose_is_not_taken_for_a_layout),
        SCOPED_TEST(a_single_value_clears_nothing),
        SCOPED_TEST(diff_finds_a_constant_clamped_at_the_end_of_the_range),
        SCOPED_TEST(a_fault_that_goes_no_further_is_found),
        SCOPED_TEST(a_fault_that_another_may_hide_is_mentioned),
        SCOPED_TEST(a_detour_behind_a_fault_is_no_divergence),
        SCOPED_TEST(faults_in_neighbouring_layers_are_told_apart),
        SCOPED_TEST(a_stray_behind_a_fault_invents_no_second_one),
        SCOPED_TEST(a_silenced_tensor_invents_no_second_fault),
        SCOPED_TEST(a_trace_without_strays_has_none_between_faults),
        SCOPED_TEST(a_place_that_fits_but_for_a_factor_invents_nothing),
        SCOPED_TEST(a_place_with_few_candidates_is_tried_first),
        SCOPED_TEST(one_wrong_channel_is_found_though_it_goes_no_further),
        SCOPED_TEST(so_is_one_wrong_element),
        SCOPED_TEST(a_second_attempt_tries_other_places),
        SCOPED_TEST(a_tensor_that_agrees_further_on_belongs_there),
        SCOPED_TEST(rounded_scores_may_tie),
        SCOPED_TEST(a_node_with_weights_is_named_before_one_without),
        SCOPED_TEST(an_activations_output_is_not_placed_before_it),
        SCOPED_TEST(a_tensor_is_not_placed_long_before_its_own_place),
        SCOPED_TEST(a_divergence_behind_an_unconfirmed_tensor_says_so),
        SCOPED_TEST(an_error_in_one_channel_began_in_its_conv),
        SCOPED_TEST(faults_in_parallel_heads_are_told_apart),
        SCOPED_TEST(diff_says_what_changed),
        SCOPED_TEST(diff_tells_rounding_from_loss),
        SCOPED_TEST(branches_alone_are_read_a_few_times_each),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
