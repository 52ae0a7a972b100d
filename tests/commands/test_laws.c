// The laws of single nodes, against a dense matrix that is built and ranked here.
#include "commands/laws/node.h"
#include "support/network.h"

#include <math.h>

static NodeLaws laws_of_case(Scope *scope, const Case *test_case) {
    SurveyedCase surveyed = {.test_case = *test_case};
    NodeLaws node;
    assert_ok(scope, graph_survey(scope, test_case->graph, &test_case->inputs, &surveyed.survey) &&
                         survey_require_valid(scope, test_case->graph, &surveyed.survey));
    PartMaker maker;
    assert_ok(scope, part_maker_start(scope, &surveyed, &maker));
    assert_ok(scope, examine_node(scope, &maker, surveyed.survey.sites, NULL, true, &node));
    return node;
}

static NodeLaws laws_of(Scope *scope, const ConvSpec *spec, Shape x_shape, Tensor w) {
    Tensor x = tensor_declare(w.type, x_shape);
    Attribute *attributes = NULL;
    size_t count = 0;
    Case test_case;
    assert_ok(scope, spec_attributes(scope, spec, &attributes, &count) &&
                         case_of_node(scope, spec->transposed ? "ConvTranspose" : "Conv",
                                      attributes, count, &x, &w, NULL, NULL, &test_case));
    return laws_of_case(scope, &test_case);
}

static void assert_identities_hold(const NodeLaws *node) {
    for (int id = 0; id < LAW_COUNT; id++) {
        require(!node->laws[id].broken);
        require(id == LAW_INJECTIVE ||
                (node->laws[id].holds == HOLDS_YES && node->laws[id].residual < 1e-13));
    }
}

static void assert_null_witness(Scope *scope, const NodeLaws *node, Tensor w) {
    const Law *law = &node->laws[LAW_INJECTIVE];
    Tensor x, y;
    require(law->holds == HOLDS_NO && law->witness.present);
    assert_ok(scope, witness_tensor(scope, &law->witness, &x));
    ConvProblem problem = conv_problem(&node->spec, &x, &w, NULL);
    assert_ok(scope, conv_solve(scope, &problem, &y));
    double largest = 0;
    for (size_t i = 0; i < tensor_count(&x); i++)
        largest = fmax(largest, fabs(tensor_at(&x, i)));
    require(largest == 1);
    for (size_t i = 0; i < tensor_count(&y); i++)
        require(fabs(tensor_at(&y, i)) < 1e-9);
}

// Gram and Schmidt on the images of the impulses. With few small integers, what is left of a
// dependent one is far below what is left of an independent one.
static bool has_independent_columns(Scope *scope, ConvProblem problem) {
    size_t columns = tensor_count(&problem.x);
    double *impulse = scope_alloc(scope, columns, sizeof *impulse);
    double **basis = (double **)scope_alloc(scope, columns, sizeof *basis);
    require(impulse && basis);
    problem.x = tensor_wrap(DTYPE_FLOAT64, problem.x.shape, impulse);
    for (size_t column = 0; column < columns; column++) {
        Tensor y;
        impulse[column] = 1;
        assert_ok(scope, conv_solve(scope, &problem, &y));
        impulse[column] = 0;
        double *left = basis[column] = values_of(y), norm = 0;
        size_t rows = tensor_count(&y);
        for (size_t k = 0; k < 2 * column; k++) {
            double along = 0;
            for (size_t i = 0; i < rows; i++)
                along += left[i] * basis[k % column][i];
            for (size_t i = 0; i < rows; i++)
                left[i] -= along * basis[k % column][i];
        }
        for (size_t i = 0; i < rows; i++)
            norm = hypot(norm, left[i]);
        if (norm < 1e-9)
            return false;
        for (size_t i = 0; i < rows; i++)
            left[i] /= norm;
    }
    return true;
}

static ConvProblem random_small_problem(Scope *scope, Random *random) {
    bool transposed = random_bits(random) % 2;
    ConvSpec spec = conv_spec_default(transposed, (int)random_between(random, 1, 2));
    spec.group = random_between(random, 1, 2);
    int64_t inputs = random_between(random, 1, 2), maps = random_between(random, 1, 4);
    Shape x = {spec.rank + 2, {1, inputs * spec.group}};
    Shape w = {spec.rank + 2,
               {(spec.transposed ? inputs : maps) * spec.group, spec.transposed ? maps : inputs}};
    for (int i = 0; i < spec.rank; i++) {
        x.dim[i + 2] = random_between(random, 1, spec.rank == 1 ? 9 : 4);
        w.dim[i + 2] = random_between(random, 1, 3);
        spec.strides[i] = random_between(random, 1, 3);
        spec.dilations[i] = random_bits(random) % 4 ? 1 : 2;
        spec.pads_begin[i] = random_between(random, 0, 2);
        spec.pads_end[i] = random_between(random, 0, 2);
        spec.output_padding[i] =
            spec.transposed ? random_between(random, 0, spec.strides[i] - 1) : 0;
    }
    Tensor input = tensor_declare(DTYPE_FLOAT32, x), weights = tensor_declare(DTYPE_FLOAT32, w);
    double *values = tensor_alloc(scope, &weights);
    require(values);
    for (size_t i = 0; i < tensor_count(&weights); i++)
        values[i] = (double)random_between(random, -2, 2) / 2;
    return conv_problem(&spec, &input, &weights, NULL);
}

static bool has_output(const ConvPlan *plan) {
    for (int i = 0; i < plan->rank; i++)
        if (plan->axis[i].out < 1)
            return false;
    return true;
}

static void small_nodes_agree_with_their_dense_matrices(void **state) {
    Random random = {7};
    int injective = 0, dependent = 0;
    for (int round = 0; round < 3000; round++) {
        Scope scope = scope_open(((Scope *)*state)->context);
        ConvProblem problem = random_small_problem(&scope, &random);
        if (has_output(&problem.plan)) {
            NodeLaws node = laws_of(&scope, &problem.spec, problem.x.shape, problem.w);
            assert_identities_hold(&node);
            if (has_independent_columns(&scope, problem)) {
                require(node.laws[LAW_INJECTIVE].holds == HOLDS_YES);
                injective++;
            } else {
                assert_null_witness(&scope, &node, problem.w);
                dependent += !node.unseen.count;
            }
            for (size_t i = 0; i < node.shifts.count; i++)
                require(!node.shifts.rows[i].preserved ||
                        node.shifts.rows[i].error[BORDER_CONSTANT] == 0);
        }
        scope_close(&scope);
    }
    require(injective > 100 && dependent > 100);
}

static ConvSpec square_spec(bool transposed, int64_t stride, int64_t pad) {
    ConvSpec spec = conv_spec_default(transposed, 2);
    for (int i = 0; i < 2; i++) {
        spec.strides[i] = stride;
        spec.pads_begin[i] = spec.pads_end[i] = pad;
    }
    return spec;
}

static void large_nodes_are_decided_by_structure(void **state) {
    const struct {
        bool transposed;
        int64_t stride, pad;
        Shape w;
        Holds injective;
        const char *reason;
    } NODES[] = {
        {false, 1, 0, SHAPE(16, 32, 1, 1), HOLDS_NO, "131072 inputs give only 65536 outputs"},
        {false, 1, 0, SHAPE(32, 16, 1, 1), HOLDS_YES, "full rank, 65536"},
        {false, 2, 0, SHAPE(64, 8, 1, 1), HOLDS_NO, "24576 of its 32768 inputs meet no"},
        {false, 2, 1, SHAPE(16, 16, 3, 3), HOLDS_NO, "give only"},
        {false, 1, 0, SHAPE(1, 1, 3, 3), HOLDS_NO, "4096 inputs give only 3844 outputs"},
        {false, 4, 0, SHAPE(48, 3, 4, 4), HOLDS_YES, "full rank"},
        {false, 2, 3, SHAPE(64, 3, 7, 7), HOLDS_YES, "adjacent windows"},
        {false, 1, 2, SHAPE(16, 16, 3, 3), HOLDS_YES, "triangular"},
        {true, 2, 1, SHAPE(16, 16, 4, 4), HOLDS_YES, "triangular"},
        {true, 2, 0, SHAPE(32, 8, 2, 2), HOLDS_YES, "full rank"},
        {false, 1, 1, SHAPE(16, 16, 3, 3), HOLDS_UNDECIDED, "too large"},
    };
    Random random = {1};
    for (size_t i = 0; i < COUNT_OF(NODES); i++) {
        ConvSpec spec = square_spec(NODES[i].transposed, NODES[i].stride, NODES[i].pad);
        Tensor w = random_tensor(*state, &random, DTYPE_FLOAT32, NODES[i].w);
        NodeLaws node = laws_of(*state, &spec, SHAPE(1, w.shape.dim[!spec.transposed], 64, 64), w);
        assert_identities_hold(&node);
        assert_contains(node.laws[LAW_INJECTIVE].message, NODES[i].reason);
        require(node.laws[LAW_INJECTIVE].holds == NODES[i].injective);
        if (NODES[i].injective == HOLDS_NO)
            assert_null_witness(*state, &node, w);
    }
}

static void a_dilated_node_gets_a_witness(void **state) {
    Random random = {4};
    ConvSpec spec = conv_spec_default(false, 1);
    spec.dilations[0] = 27;
    Tensor w = random_tensor(*state, &random, DTYPE_FLOAT32, SHAPE(32, 32, 3));
    NodeLaws node = laws_of(*state, &spec, SHAPE(1, 32, 1000), w);
    assert_null_witness(*state, &node, w);
}

static void equal_channels_are_found_in_a_large_node(void **state) {
    Random random = {2};
    ConvSpec spec = square_spec(false, 1, 1);
    spec.group = 2;
    Tensor w = random_tensor(*state, &random, DTYPE_FLOAT32, SHAPE(32, 8, 3, 3));
    for (size_t map = 16; map < 32; map++) // in the second group, channel 5 is twice channel 0
        for (size_t tap = 0; tap < 9; tap++)
            values_of(w)[(map * 8 + 5) * 9 + tap] = 2 * values_of(w)[map * 8 * 9 + tap];
    NodeLaws node = laws_of(*state, &spec, SHAPE(1, 16, 64, 64), w);
    assert_null_witness(*state, &node, w);
}

// Its determinant is 2^-52: no threshold on a pivot could tell it from a singular matrix.
static void a_nearly_singular_node_is_injective(void **state) {
    ConvSpec spec = conv_spec_default(false, 1);
    Tensor w = tensor_wrap(DTYPE_FLOAT64, SHAPE(2, 2, 1), (const double[]){1, 1, 1, 1 + 0x1p-52});
    require(laws_of(*state, &spec, SHAPE(1, 2, 3), w).laws[LAW_INJECTIVE].holds == HOLDS_YES);
}

static void extreme_weights_break_nothing(void **state) {
    const double SIZES[] = {0, 1e-320, 1e-200, 1e200, 5e307};
    ConvSpec spec = conv_spec_default(false, 1);
    for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
        const double w[] = {SIZES[i], -2 * SIZES[i], 3 * SIZES[i]};
        NodeLaws node =
            laws_of(*state, &spec, SHAPE(1, 1, 9), tensor_wrap(DTYPE_FLOAT64, SHAPE(1, 1, 3), w));
        assert_identities_hold(&node);
        require(node.laws[LAW_INJECTIVE].holds == HOLDS_NO);
    }
}

static void open_sizes_are_not_guessed(void **state) {
    ConvSpec spec = conv_spec_default(false, 1);
    Shape x = SHAPE(UNKNOWN, 1, UNKNOWN);
    NodeLaws node = laws_of(*state, &spec, x, FLOATS(SHAPE(1, 1, 2), 1, 2));
    assert_identities_hold(&node);
    require(node.laws[LAW_INJECTIVE].holds == HOLDS_UNDECIDED);
    assert_contains(node.laws[LAW_INJECTIVE].message, "--shape");
    // A pointwise node is the same at every size.
    require(laws_of(*state, &spec, x, FLOATS(SHAPE(1, 1, 1), 3)).laws[LAW_INJECTIVE].holds ==
            HOLDS_YES);
}

static void unknown_weights_are_not_guessed(void **state) {
    ConvSpec spec = conv_spec_default(false, 1);
    NodeLaws wide =
        laws_of(*state, &spec, SHAPE(1, 2, 4), tensor_declare(DTYPE_FLOAT32, SHAPE(5, 2, 1)));
    assert_identities_hold(&wide);
    require(wide.laws[LAW_INJECTIVE].holds == HOLDS_UNDECIDED);
    NodeLaws narrow =
        laws_of(*state, &spec, SHAPE(1, 2, 4), tensor_declare(DTYPE_FLOAT32, SHAPE(1, 2, 1)));
    require(narrow.laws[LAW_INJECTIVE].holds == HOLDS_NO);
    require(!narrow.laws[LAW_INJECTIVE].witness.present);
}

static void uneven_overlap_is_noted(void **state) {
    Random random = {3};
    ConvSpec spec = square_spec(true, 2, 0);
    Tensor odd = random_tensor(*state, &random, DTYPE_FLOAT32, SHAPE(1, 1, 3, 3));
    Tensor even = random_tensor(*state, &random, DTYPE_FLOAT32, SHAPE(1, 1, 4, 4));
    // On each axis, taps 0 and 2 land on the even outputs and tap 1 on the odd ones.
    assert_contains(laws_of(*state, &spec, SHAPE(1, 1, 4, 4), odd).checkerboard,
                    "from 1 to 4 taps");
    require(!laws_of(*state, &spec, SHAPE(1, 1, 4, 4), even).checkerboard);
    spec.dilations[0] = 2; // no tap lands on an odd row, and 4 * 2 on the others
    assert_contains(laws_of(*state, &spec, SHAPE(1, 1, 4, 4), even).checkerboard, "from 0 to 8");
}

static NodeLaws laws_behind_pad(Scope *scope, const char *mode) {
    Network network = network_start(scope);
    int x = network_input(&network, "x", FLOATS(SHAPE(1, 1, 4), 1, 2, 4, 8));
    int pads = network_constant(
        &network, "pads", tensor_wrap(DTYPE_INT64, SHAPE(6), (const double[]){0, 0, 1, 0, 0, 1}));
    int padded = NODE(&network, "pad", "Pad", INPUTS(x, pads), WITH_STRING("mode", mode));
    int w = network_constant(&network, "w", FLOATS(SHAPE(1, 1, 3), 1, 0, 0));
    network_output(&network, PLAIN_NODE(&network, "conv", "Conv", INPUTS(padded, w)));
    return laws_of_case(scope, &network.test_case);
}

static void a_reflecting_pad_fails_the_shift_as_theory_says(void **state) {
    NodeLaws node = laws_behind_pad(*state, "reflect");
    require(node.laws[LAW_SHIFT].holds == HOLDS_NO && !node.laws[LAW_SHIFT].broken);
    // TX is [b,1,2,4] with the border b: 0, 2 or 1. X shifted by 1 gives [.,0,1,2] in its place.
    const ShiftRow *row = &node.shifts.rows[2];
    require(row->input[0] == 1 && row->error[BORDER_CONSTANT] == 0);
    require(row->error[BORDER_REFLECT] == 2 && row->error[BORDER_EDGE] == 1);
    require(laws_behind_pad(*state, "constant").laws[LAW_SHIFT].holds == HOLDS_YES);
}

// Less their zero point, the weights are 0 and 2.
static void a_quantized_node_is_taken_without_its_zero_points(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", tensor_declare(DTYPE_UINT8, SHAPE(1, 1, 2)));
    int w = network_constant(&network, "w",
                             tensor_wrap(DTYPE_UINT8, SHAPE(1, 1, 2), (const double[]){3, 5}));
    int zero =
        network_constant(&network, "zero", tensor_wrap(DTYPE_UINT8, (Shape){0}, &(double){3}));
    network_output(&network, PLAIN_NODE(&network, "conv", "ConvInteger", INPUTS(x, w, zero, zero)));
    NodeLaws node = laws_of_case(*state, &network.test_case);
    assert_identities_hold(&node);
    require(node.unseen.count == 1 && node.unseen.along[2].items[0] == 0);
    assert_contains(node.notes.items[0], "dequantized");
}

// PyTorch exports weights so under autocast.
static void weights_cast_like_an_activation_are_known(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", tensor_declare(DTYPE_FLOAT32, SHAPE(1, 1, 4)));
    int active = PLAIN_NODE(&network, "relu", "Relu", INPUTS(x));
    int stored = network_constant(&network, "w", FLOATS(SHAPE(1, 1, 1), 3));
    int w = PLAIN_NODE(&network, "cast", "CastLike", INPUTS(stored, active));
    network_output(&network, PLAIN_NODE(&network, "conv", "Conv", INPUTS(active, w)));
    require(laws_of_case(*state, &network.test_case).laws[LAW_INJECTIVE].holds == HOLDS_YES);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(small_nodes_agree_with_their_dense_matrices),
        SCOPED_TEST(large_nodes_are_decided_by_structure),
        SCOPED_TEST(a_dilated_node_gets_a_witness),
        SCOPED_TEST(equal_channels_are_found_in_a_large_node),
        SCOPED_TEST(a_nearly_singular_node_is_injective),
        SCOPED_TEST(extreme_weights_break_nothing),
        SCOPED_TEST(open_sizes_are_not_guessed),
        SCOPED_TEST(unknown_weights_are_not_guessed),
        SCOPED_TEST(uneven_overlap_is_noted),
        SCOPED_TEST(a_reflecting_pad_fails_the_shift_as_theory_says),
        SCOPED_TEST(a_quantized_node_is_taken_without_its_zero_points),
        SCOPED_TEST(weights_cast_like_an_activation_are_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
