#include "commands/compare/port/port.h"

#include "commands/compare/port/module.h"
#include "graph/evaluation.h"

static bool follows_size(const ConvSpec *spec, const ConvPlan *plan) {
    bool sized = spec->has_output_shape;
    for (int i = 0; conv_is_same(spec) && !spec->transposed && i < spec->rank; i++)
        sized |= spec->strides[i] > 1 && conv_span(&plan->axis[i]) > 1;
    return sized;
}

static void describe_axes(Module *module) {
    const ConvSpec *spec = module->spec;
    module->begin.count = module->end.count = module->growth.count = spec->rank;
    module->strides = tuple_text(spec->strides, spec->rank);
    module->dilations = tuple_text(spec->dilations, spec->rank);
    for (int i = 0; i < spec->rank; i++) {
        const ConvAxis *axis = &module->plan->axis[i];
        bool sized = module->sized;
        module->begin.items[i] =
            sized ? snippet_format("begin%d", i) : snippet_format("%" PRId64, axis->pad_begin);
        module->end.items[i] =
            sized ? snippet_format("end%d", i) : snippet_format("%" PRId64, axis->pad_end);
        module->growth.items[i] = sized ? snippet_format("max(-end%d, 0)", i)
                                        : snippet_format("%" PRId64, max_i64(-axis->pad_end, 0));
        module->pads |= sized || axis->pad_begin || axis->pad_end;
        module->grows |= spec->transposed && (sized || axis->pad_end < 0);
        module->strided |= axis->stride > 1;
        module->dilated |= axis->dilation > 1;
    }
}

static void write_pads_function(Module *module) {
    const ConvSpec *spec = module->spec;
    bool upper = spec->auto_pad == AUTO_PAD_SAME_UPPER;
    if (spec->transposed) {
        text_add(&module->code, "def crops(size, stride, span, output_padding, output_size):\n");
        module_line(module,
                    "\"\"\"What output_shape takes off each end. A negative end adds.\"\"\"");
        module_line(module, "full = stride * (size - 1) + span");
        module_line(module, "total = max(full + output_padding - output_size, 0)");
    } else {
        text_add(&module->code, "def same_pads(size, stride, span):\n");
        module_line(module, "\"\"\"The pads that give ceil(size / stride) outputs.\"\"\"");
        module_line(module, "total = max((size - 1) // stride * stride + span - size, 0)");
    }
    module_line(module, "begin = %s  # the odd one goes to the %s",
                upper ? "total // 2" : "total - total // 2", upper ? "end" : "beginning");
    module_line(module, "return begin, %s\n\n",
                spec->transposed ? "full - begin - output_size" : "total - begin");
}

static void write_pads_calls(Module *module, const ConvPlan *actual) {
    const ConvSpec *spec = module->spec;
    for (int i = 0; i < spec->rank; i++) {
        const ConvAxis *axis = &actual->axis[i];
        Snippet more = {""}, here = {""};
        if (spec->transposed)
            more = snippet_format(", %" PRId64 ", %" PRId64, spec->output_padding[i],
                                  spec->output_shape[i]);
        if (axis->in != UNKNOWN)
            here = snippet_format("  # %" PRId64 ", %" PRId64 " at size %" PRId64, axis->pad_begin,
                                  axis->pad_end, axis->in);
        module_line(module, "begin%d, end%d = %s(x.shape[%d], %" PRId64 ", %" PRId64 "%s)%s", i, i,
                    spec->transposed ? "crops" : "same_pads", i + 2, axis->stride, conv_span(axis),
                    more.text, here.text);
    }
}

// The name goes into a comment, as printable ASCII, and below the lines that may name an encoding.
static void write_head(Module *module, const Porter *porter, const Node *node, const Shape *w) {
    Snippet name = snippet_format("%.200s", node->name), attributes = conv_spec_text(module->spec);
    for (char *at = name.text; *at; at++)
        if (*at < ' ' || *at > '~')
            *at = '?';
    text_add(&module->code, "\"\"\"An ONNX %s in %s, written by convcheck.\"\"\"\n\n", node->op,
             porter->name);
    text_add(&module->code, "# Node: %s\n# W %s%s%s\n\n%s\n\n", name.text, shape_text(w).text,
             *attributes.text ? ", " : "", attributes.text, porter->preamble);
}

static bool require_portable(Scope *scope, const Node *node, const ConvProblem *problem,
                             const Porter *porter) {
    if (!node_is(node, "Conv") && !node_is(node, "ConvTranspose"))
        return fail(scope, ERROR_UNSUPPORTED, "--to writes code for Conv and ConvTranspose, not %s",
                    node->op);
    if (!shape_known(&problem->w.shape))
        return fail(scope, ERROR_INPUT, "its weights have the shape %s; fix that with --shape",
                    shape_text(&problem->w.shape).text);
    return problem->spec.rank <= porter->highest_rank ||
           fail(scope, ERROR_UNSUPPORTED, "has %d spatial axes, but %s convolves at most %d",
                problem->spec.rank, porter->name, porter->highest_rank);
}

char *port_module(Scope *scope, const Graph *graph, const ConvSite *site, Framework framework) {
    static const Porter *const PORTERS[] = {[TO_PYTORCH] = &PYTORCH_PORTER,
                                            [TO_TENSORFLOW] = &TENSORFLOW_PORTER,
                                            [TO_JAX] = &JAX_PORTER,
                                            [TO_SCIPY] = &SCIPY_PORTER};
    const Porter *porter = PORTERS[framework];
    const ConvProblem *problem = &site->problem;
    const ConvSpec *spec = &problem->spec;
    const Node *node = &graph->nodes[site->node];
    if (!require_portable(scope, node, problem, porter)) {
        fail_at_node(scope, graph, node);
        return NULL;
    }
    // Pads that do not follow the size can be read off at any size.
    Shape input = conv_input_shape(&problem->plan);
    for (int i = 0; i < spec->rank; i++)
        input.dim[i + 2] = conv_span(&problem->plan.axis[i]);
    ConvPlan plan = conv_resolve(spec, &input, &problem->w.shape);
    Module module = {{.scope = scope}, spec, &plan, .sized = follows_size(spec, &plan)};
    describe_axes(&module);
    write_head(&module, porter, node, &problem->w.shape);
    if (module.sized)
        write_pads_function(&module);
    text_add(&module.code, "def conv(x, w, b=None):\n");
    module_line(&module,
                "\"\"\"x is [N, C, ...], w is [%s, ...], b is [M] or None: numpy arrays.\"\"\"",
                spec->transposed ? "C, M/group" : "M, C/group");
    if (module.sized)
        write_pads_calls(&module, &problem->plan);
    (spec->transposed ? porter->write_transposed : porter->write_conv)(&module);
    return text_finish(&module.code);
}
