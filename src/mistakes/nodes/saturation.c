// The same kernels multiply a quantized network's matrices, so those saturate with its convs.
#include "mistakes/conv/edit.h"
#include "mistakes/conv_call.h"
#include "mistakes/nodes/node.h"

// Positions among QGemm's inputs.
enum { B = 3, BIAS = 6 };

static bool takes_integers(const Node *node) {
    return node_is(node, "MatMulInteger") || text_equal(node->op, "QGemm");
}

// The product as a conv with one tap, whose batch is the rows of A. Integer operands stay as they
// are, with no zero points: those do not take part in the saturation.
static bool conv_of_product(const Target *target, ConvProblem *problem) {
    const OpCall *call = target->call;
    const Node *node = call->node;
    if (!takes_integers(node) && !node_is(node, "Gemm") && !node_is(node, "MatMul"))
        return false;
    const Tensor *a = call->in[0], *b = op_input(call, text_equal(node->op, "QGemm") ? B : 1);
    if (!b || b->shape.rank != 2 || a->shape.rank < 2 || !shape_known(&a->shape) ||
        !shape_known(&b->shape) || node_int(node, "transA", 0) || node_real(node, "alpha", 1) != 1)
        return false;
    int across = !node_int(node, "transB", 0);
    Tensor x = *a, w = *b;
    x.shape =
        SHAPE(shape_product(&a->shape, 0, a->shape.rank - 1), a->shape.dim[a->shape.rank - 1], 1);
    w.shape = SHAPE(b->shape.dim[across], b->shape.dim[!across], 1);
    ConvSpec spec = conv_spec_default(false, 1);
    *problem = conv_problem(&spec, &x, &w, NULL);
    if (takes_integers(node))
        problem->quantization = (ConvQuantization){true, a->type, b->type, .x_scale = 1};
    else
        note_dequantizers(target->at, node->inputs[0], node->inputs[1], across, problem);
    return x.shape.dim[1] == w.shape.dim[1];
}

// A product's terms have one order, which is both of a conv's.
static int product_variants(const Target *target) {
    ConvProblem problem;
    return conv_of_product(target, &problem) ? saturated_variants(&problem) : 0;
}

// Adds what saturation takes from each of the product's elements.
static bool add_losses(Edit *edit, double *y) {
    const Node *node = edit->call->node;
    ConvProblem problem;
    if (!conv_of_product(edit->target, &problem))
        return true;
    Tensor w = problem.w;
    w.shape = SHAPE(w.shape.dim[1], w.shape.dim[0], 1);
    return (node_int(node, "transB", 0) ||
            tensor_transpose(edit->scope, &w, (int[]){1, 0, 2}, &problem.w)) &&
           add_saturation(edit->scope, &problem, true, y);
}

// QGemm rounds its output, so the losses go into its bias.
static bool describe_saturation(Edit *edit) {
    ConvProblem problem;
    tell(edit, "each pair of 8-bit products saturated at 16 bits");
    if (!edit->with_data || !text_equal(edit->call->node->op, "QGemm") ||
        !conv_of_product(edit->target, &problem))
        return true;
    const Tensor *own = op_input(edit->call, BIAS);
    Tensor bias = tensor_declare(DTYPE_INT32, SHAPE(problem.plan.batch, problem.plan.out_channels));
    size_t count = tensor_count(&bias), period = own ? tensor_count(own) : 0;
    if (own && period != count && period != (size_t)problem.plan.out_channels)
        return decline(edit);
    double *values = tensor_alloc(edit->scope, &bias);
    for (size_t i = 0; values && i < count; i++)
        values[i] = own ? tensor_at(own, i % period) : 0;
    return values && add_losses(edit, values) && set_operand(edit, BIAS, &bias);
}

static bool saturate_product(Edit *edit) {
    return text_equal(edit->call->node->op, "QGemm") ||
           (operator_compute(edit->call) && add_losses(edit, (double *)edit->call->out->data));
}

const Rule SATURATED_PRODUCT_RULE = {
    .variants = product_variants, .apply = describe_saturation, .finish = saturate_product};
