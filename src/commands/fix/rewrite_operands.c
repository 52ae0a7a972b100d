// A node's weights and bias, and the order of its channels.
#include "commands/fix/rewrite.h"

#include "graph/ops/conv.h"
#include "tolerance/comparison.h"

typedef struct {
    const char *name;
    int value; // ABSENT for a bias that the node lacks
    bool seeded;
    const Tensor *stored, *read, *offsets;
    InputEdit *edit;
} Operand;

// Scales go by channel, so quantized weights can move within their kernel.
static bool stays_in_kernels(const Tensor *offsets) {
    const Shape *shape = &offsets->shape;
    size_t taps = shape->rank > 2 ? (size_t)shape_product(shape, 2, shape->rank) : 1;
    for (size_t i = 0; i < tensor_count(offsets); i++)
        if ((size_t)tensor_at(offsets, i) / taps != i / taps)
            return false;
    return true;
}

// Whether rearranging the node's first input rearranges its output alike.
static bool passes_moves_on(const Graph *graph, const Node *node, const Tensor *offsets) {
    if (!node_is(node, "DequantizeLinear"))
        return node_is(node, "Cast") || node_is(node, "Identity");
    const Tensor *scale = &graph->values[node->inputs[1]].declared;
    return (shape_known(&scale->shape) && shape_count(&scale->shape) == 1) ||
           stays_in_kernels(offsets);
}

// The initializer that serves this operand and nothing else, or ABSENT.
static int own_initializer(const Rewriter *rewriter, const Operand *operand) {
    const Graph *graph = rewriter->graph;
    int value = operand->value;
    while (value != ABSENT && rewriter->uses[value] == 1) {
        const Value *found = &graph->values[value];
        if (found->initializer)
            return !found->inlined && found->declared.data ? value : ABSENT;
        if (found->producer == ABSENT || !operand->offsets->data ||
            !passes_moves_on(graph, &graph->nodes[found->producer], operand->offsets))
            break;
        value = graph->nodes[found->producer].inputs[0];
    }
    return ABSENT;
}

static bool replace_initializer(Rewriter *rewriter, const Value *value, const Operand *operand) {
    ModelEdit *edit = &rewriter->edit;
    Tensor tensor = tensor_declare(value->declared.type, value->declared.shape);
    double *values = tensor_alloc(rewriter->scope, &tensor);
    for (size_t i = 0, count = tensor_count(&tensor); values && i < count; i++)
        values[i] = operand->offsets->data
                        ? tensor_at(&value->declared, (size_t)tensor_at(operand->offsets, i))
                        : tensor_at(operand->read, i);
    return values && PUSH(rewriter->scope, edit->initializers, edit->initializer_count,
                          (InitializerEdit){value->name, tensor});
}

static bool rewrite_operand(Rewrite *rewrite, const Operand *operand) {
    Rewriter *rewriter = rewrite->rewriter;
    bool moved = operand->offsets->data != NULL, present = operand->value != ABSENT;
    if (present && !moved && tensor_equal(operand->stored, operand->read))
        return true;
    bool varies =
        operand->seeded || (present && rewriter->schedule.values[operand->value].from_data);
    bool is_float = dtype_is_float(rewrite->site->problem.w.type);
    int own = varies ? ABSENT : own_initializer(rewriter, operand);
    if (own != ABSENT && (moved || is_float) &&
        shape_equal(&operand->stored->shape, &operand->read->shape))
        return replace_initializer(rewriter, &rewriter->graph->values[own], operand);

    if (!varies && is_float && rewrite_instances(rewrite) == 1) {
        rewrite_say(rewrite, "%s in a new tensor", operand->name);
        operand->edit->constant = *operand->read;
        return tensor_detach(rewriter->scope, &operand->edit->constant) != NULL;
    }
    if (!moved)
        return rewrite_refuse(rewrite, "its %s is %s, so cannot take new values", operand->name,
                              is_float ? "no constant of its own" : "quantized");
    Linker linker;
    Tensor offsets = *operand->offsets;
    rewrite_say(rewrite, "%s %s rearranged by a Gather", operand->name,
                shape_text(&offsets.shape).text);
    return rewrite_linker(rewrite, &operand->edit->chain, &linker) &&
           tensor_detach(rewriter->scope, &offsets) && link_rearrangement(linker, &offsets);
}

// Whether each channel of `to` is one of `from`, as `channels` lists them.
static bool takes_channels(const Tensor *to, const Tensor *from, const double *channels) {
    const Shape *shape = &to->shape;
    size_t count = (size_t)shape->dim[1], plane = (size_t)shape_product(shape, 2, shape->rank);
    bool takes = count && plane && shape_equal(shape, &from->shape);
    for (size_t c = 0; takes && c < count; c++)
        takes = channels[c] >= 0 && channels[c] < (double)count;
    for (size_t i = 0; takes && i < tensor_count(to); i++) {
        size_t c = i / plane % count;
        takes = distance(tensor_at(to, i),
                         tensor_at(from, i - c * plane + (size_t)channels[c] * plane)) == 0;
    }
    return takes;
}

// The first element of each of `marked`'s channels, over `unit`, names the channel that it takes.
static bool gather_channels(Rewrite *rewrite, const Tensor *to, const Tensor *from,
                            const Tensor *marked, double unit, Chain *chain) {
    Scope *scope = rewrite->rewriter->scope;
    bool is_input = chain != &rewrite->edit.after;
    Tensor indices = tensor_declare(DTYPE_INT64, SHAPE(to->shape.dim[1]));
    double *channels = tensor_alloc(scope, &indices);
    if (!channels)
        return false;
    size_t plane = (size_t)shape_product(&to->shape, 2, to->shape.rank);
    bool reordered = false;
    for (size_t c = 0; marked->data && c < tensor_count(&indices); c++) {
        channels[c] = floor(tensor_at(marked, c * plane) / unit);
        reordered |= channels[c] != (double)c;
    }
    if (!marked->data || !takes_channels(to, from, channels))
        return rewrite_refuse(
            rewrite,
            "it changes the node's %s itself, so the fault lies in the runtime, or in how "
            "that tensor was stored",
            is_input ? "input" : "output");
    Linker linker;
    if (reordered) {
        rewrite_say(rewrite, "a Gather of its %zu %s channels", tensor_count(&indices),
                    is_input ? "input" : "output");
    }
    return !reordered ||
           (rewrite_linker(rewrite, chain, &linker) && link_gather(linker, 1, &indices));
}

// No other cause changes the offsets.
static bool swap_offsets(Rewrite *rewrite, const ConvProblem *read, size_t position) {
    InputEdit *edit = &rewrite->edit.inputs[EDIT_OFFSETS];
    Tensor indices = tensor_declare(DTYPE_INT64, SHAPE(read->deformation.offsets.shape.dim[1]));
    double *channels = tensor_alloc(rewrite->rewriter->scope, &indices);
    Linker linker;
    for (int64_t c = 0; channels && c < indices.shape.dim[0]; c++)
        channels[c] = (double)deform_reversed_channel(c, read->plan.rank);
    edit->position = position;
    rewrite_say(rewrite, "a Gather that reverses each tap's offsets");
    return channels && rewrite_linker(rewrite, &edit->chain, &linker) &&
           link_gather(linker, 1, &indices);
}

static bool rewrite_in(Scope *scratch, Rewrite *rewrite, const MistakenSubject *mistaken) {
    const Subject *subject = &mistaken->subject;
    const ConvProblem *stored = &subject->problem, *read = &mistaken->conv.problem;
    ConvInputs positions = conv_inputs(operator_find(rewrite->node));
    InputEdit *inputs = rewrite->edit.inputs;
    Provenance from;
    if (!mistake_provenance(scratch, &mistaken->mistake, stored, read, &from))
        return false;
    double plane = (double)shape_product(&read->x.shape, 2, read->x.shape.rank);
    if ((from.x.data || !tensor_equal(&stored->x, &read->x)) &&
        !gather_channels(rewrite, &read->x, &stored->x, &from.x, plane, &inputs[EDIT_X].chain))
        return false;
    if (read->deformation.present &&
        !tensor_equal(&read->deformation.offsets, &stored->deformation.offsets) &&
        !swap_offsets(rewrite, read, positions.offsets))
        return false;
    inputs[EDIT_W].position = positions.w;
    if (!rewrite_operand(rewrite, &(Operand){"W", rewrite->site->w, subject->seeded_w, &stored->w,
                                             &read->w, &from.w, &inputs[EDIT_W]}))
        return false;
    if (!stored->has_bias && !read->has_bias)
        return true;
    inputs[EDIT_B].position = positions.b;
    if (read->has_bias)
        return rewrite_operand(rewrite, &(Operand){"B", rewrite->site->b, subject->seeded_b,
                                                   &stored->b, &read->b, &from.b, &inputs[EDIT_B]});
    inputs[EDIT_B].fate = INPUT_REMOVED;
    rewrite_say(rewrite, "B removed");
    return true;
}

bool rewrite_operands(Rewrite *rewrite, const MistakenSubject *mistaken) {
    Scope scratch = scope_open(rewrite->rewriter->scope->context);
    bool ok = rewrite_in(&scratch, rewrite, mistaken);
    scope_close(&scratch);
    return ok;
}

// With zero weights and each channel's number as its bias, the output tells where channels go.
static bool mark_channels(Scope *scratch, const Mistake *mistake, MistakenConv *marked) {
    ConvProblem *problem = &marked->problem;
    size_t maps = (size_t)problem->plan.out_channels;
    double *zeros = scope_alloc(scratch, tensor_count(&problem->w), sizeof *zeros);
    double *numbers = scope_alloc(scratch, maps, sizeof *numbers);
    if (!zeros || !numbers)
        return false;
    for (size_t i = 0; i < maps; i++)
        numbers[i] = (double)i;
    problem->w = tensor_wrap(problem->w.type, problem->w.shape, zeros);
    problem->b = tensor_wrap(problem->w.type, SHAPE((int64_t)maps), numbers);
    problem->has_bias = true;
    return mistake_finish(scratch, mistake, marked);
}

bool rewrite_output(Rewrite *rewrite, const MistakenSubject *mistaken) {
    if (!mistaken->conv.reworked)
        return true;
    Scope scratch = scope_open(rewrite->rewriter->scope->context);
    const Mistake *mistake = &mistaken->mistake;
    MistakenConv real = mistaken->conv, marked = mistaken->conv;
    Tensor sums;
    bool ok = conv_solve(&scratch, &real.problem, &sums) &&
              mistake_finish(&scratch, mistake, &real) &&
              mark_channels(&scratch, mistake, &marked) &&
              gather_channels(rewrite, &real.y, &sums, &marked.y, 1, &rewrite->edit.after);
    scope_close(&scratch);
    return ok;
}
