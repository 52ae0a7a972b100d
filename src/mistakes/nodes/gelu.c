// GELU is x times the normal distribution's integral, for which there are three formulas.
#include "graph/ops/strided.h"
#include "graph/ops/vector.h"
#include "mistakes/nodes/node.h"

typedef enum { BY_ERF, BY_TANH, BY_SIGMOID, FORMULAS } Formula;

static const double CUBIC = 0.044715, TANH_SLOPE = M_2_SQRTPI * M_SQRT1_2, SIGMOID_SLOPE = 1.702;

static bool is_near(double value, double wanted) {
    static const double FLOAT16_STEP = 1e-3;
    return fabs(value - wanted) <= FLOAT16_STEP * wanted;
}

// Whether the node's output goes on to have a constant added. That may not be computed yet.
static bool gets_constant_added(const Evaluation *at, const Node *node) {
    const Node *sum = next_reader(at, node->outputs[0], NULL);
    int other =
        sum && node_is(sum, "Add") ? node_input(sum, sum->inputs[0] == node->outputs[0]) : ABSENT;
    return other != ABSENT && !at->schedule->values[other].from_data;
}

// Whether the node is the Erf, Tanh or Sigmoid at the heart of a GELU that is spelled out.
static bool is_spelled_out(const Node *node) {
    return node_is(node, "Erf") || node_is(node, "Tanh") || node_is(node, "Sigmoid");
}

// FORMULAS if the node is no part of a GELU.
static Formula formula_of(const Target *target) {
    const Evaluation *at = target->at;
    const Node *node = target->call->node;
    if (!computes_data(target))
        return FORMULAS;
    if (node_is(node, "Erf") || node_is(node, "Tanh")) {
        if (!gets_constant_added(at, node))
            return FORMULAS;
        return node_is(node, "Erf") ? BY_ERF : BY_TANH;
    }
    if (node_is(node, "Sigmoid")) {
        int product = graph_made_by(at->graph, node->inputs[0], "Mul");
        double slope = 0;
        if (product != ABSENT)
            constant_operand(at, &at->graph->nodes[product], &slope);
        return is_near(slope, SIGMOID_SLOPE) ? BY_SIGMOID : FORMULAS;
    }
    if (text_equal(node->op, "QuickGelu"))
        return is_near(node_real(node, "alpha", SIGMOID_SLOPE), SIGMOID_SLOPE) ? BY_SIGMOID
                                                                               : FORMULAS;
    if (text_equal(node->op, "Gelu") || text_equal(node->op, "BiasGelu"))
        return text_equal(node_string(node, "approximate", ""), "tanh") ? BY_TANH : BY_ERF;
    return text_equal(node->op, "FastGelu") ? BY_TANH : FORMULAS;
}

// The x behind the argument of a formula's function. The cubic has one real root.
static double argument_to_x(Formula formula, double argument) {
    if (formula != BY_TANH)
        return formula == BY_ERF ? argument * M_SQRT2 : argument / SIGMOID_SLOPE;
    double radius = 2 / sqrt(3 * CUBIC);
    return radius * sinh(asinh(3 * argument / TANH_SLOPE / radius) / 3);
}

static double integral(Formula formula, double x) {
    if (formula == BY_ERF)
        return 0.5 * (1 + vector_erf(M_SQRT1_2 * x));
    return vector_sigmoid(formula == BY_TANH ? 2 * TANH_SLOPE * (x + CUBIC * x * x * x)
                                             : SIGMOID_SLOPE * x);
}

typedef struct {
    Formula before, after;
    bool spelled_out;
} Swap;

// The second operand is a bias.
static void swap_run(const void *settings, const Run *in, double *y, size_t count) {
    const Swap *swap = settings;
    for (size_t i = 0; i < count; i++) {
        double x = in[0].at[(int64_t)i * in[0].step] + in[1].at[(int64_t)i * in[1].step];
        double share =
            integral(swap->after, swap->spelled_out ? argument_to_x(swap->before, x) : x);
        y[i] = !swap->spelled_out ? x * share : swap->before == BY_SIGMOID ? share : 2 * share - 1;
    }
}

static int gelu_variants(const Target *target) {
    return formula_of(target) == FORMULAS ? 0 : FORMULAS;
}

static bool choose_formula(Edit *edit) {
    static const char *const NAMES[] = {"erf", "the tanh approximation", "x * sigmoid(1.702 x)"};
    Formula before = formula_of(edit->target), after = (Formula)edit->variant->number;
    if (before == after || before >= FORMULAS)
        return decline(edit);
    tell(edit, "GELU computed by %s (the model has %s)", NAMES[after], NAMES[before]);
    return !node_is(edit->call->node, "Gelu") || after == BY_SIGMOID ||
           set_string(edit, "approximate", after == BY_TANH ? "tanh" : "none");
}

// Where an attribute has said it, nothing is left to do.
static bool compute_formula(Edit *edit) {
    OpCall *call = edit->call;
    Swap swap = {formula_of(edit->target), (Formula)edit->variant->number,
                 is_spelled_out(call->node)};
    if (swap.before == swap.after)
        return true;
    Tensor none = tensor_wrap(DTYPE_FLOAT32, SHAPE(1), &(double){0});
    none.shape.rank = 0;
    Walk walk = walk_over(&call->out->shape);
    for (size_t i = 0; i < 2; i++) {
        const Tensor *operand = op_input(call, i) ? call->in[i] : &none;
        const double *values = tensor_values(edit->scope, operand);
        if (!values)
            return false;
        walk_add(&walk, values, &operand->shape);
    }
    double *y = tensor_alloc(edit->scope, call->out);
    if (y && tensor_count(call->out))
        walk_apply(edit->scope, &walk, swap_run, &swap, y);
    return y != NULL;
}

static const Cause ROWS[] = {
    {.id = "gelu-approximation",
     .rules[AT_NODE] = &(
         const Rule){.variants = gelu_variants, .apply = choose_formula, .finish = compute_formula},
     .summary = "GELU is computed by another of erf, tanh and sigmoid, also where the graph spells "
                "it out",
     .usually = "PyTorch and ONNX default to erf and JAX to tanh, and optimisers put in the faster "
                "forms.",
     .example = "GELU(2) is 1.95450 by erf, 1.95460 by tanh and 1.93566 by sigmoid."},
};

const CauseFamily GELU_CAUSES = {ROWS, COUNT_OF(ROWS)};
