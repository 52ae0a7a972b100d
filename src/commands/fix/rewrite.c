// A node's attributes, and the nodes that say what attributes cannot.
#include "commands/fix/rewrite.h"

#include "graph/ops/conv.h"

#include <stdarg.h>
#include <string.h>

bool rewriter_start(Scope *scope, const Case *test_case, Rewriter *rewriter) {
    const Graph *graph = test_case->graph;
    size_t *uses = scope_alloc(scope, graph->value_count, sizeof *uses);
    *rewriter = (Rewriter){.scope = scope, .graph = graph, .uses = uses};
    if (!uses)
        return false;
    for (size_t i = 0; i < graph->output_count; i++)
        uses[graph->outputs[i]]++;
    for (size_t node = 0; node < graph->node_count; node++)
        for (size_t i = 0; i < graph->nodes[node].input_count; i++)
            if (graph->nodes[node].inputs[i] != ABSENT)
                uses[graph->nodes[node].inputs[i]]++;
    return schedule_make(scope, graph, &test_case->inputs, &(Bindings){0}, false,
                         &rewriter->schedule);
}

Rewrite rewrite_start(Rewriter *rewriter, int index, const ConvSite *site) {
    const Node *node = &rewriter->graph->nodes[index];
    return (Rewrite){rewriter,
                     site,
                     node,
                     {index, node->name, .rewritten = true},
                     {.origin = node->origin, .bypassed = ABSENT},
                     .said = {.scope = rewriter->scope}};
}

size_t rewrite_instances(const Rewrite *rewrite) {
    const Graph *graph = rewrite->rewriter->graph;
    size_t count = 0;
    for (size_t i = 0; i < graph->node_count; i++)
        count += graph->nodes[i].origin == rewrite->node->origin;
    return count;
}

bool rewrite_refuse(Rewrite *rewrite, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    rewrite->change.message =
        text_copy(rewrite->rewriter->scope, snippet_of_list(format, arguments).text);
    va_end(arguments);
    rewrite->change.rewritten = !rewrite->change.message;
    return false;
}

void rewrite_say(Rewrite *rewrite, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_separate(&rewrite->said, "; ");
    text_add(&rewrite->said, "%s", snippet_of_list(format, arguments).text);
    va_end(arguments);
}

bool rewrite_linker(Rewrite *rewrite, Chain *chain, Linker *linker) {
    *linker = (Linker){rewrite->rewriter->scope, rewrite->node->opset, chain};
    return !*rewrite->node->domain ||
           rewrite_refuse(rewrite, "attributes alone cannot say it for a %s", rewrite->node->op);
}

static bool is_all(const int64_t *values, int count, int64_t usual) {
    for (int i = 0; i < count; i++)
        if (values[i] != usual)
            return false;
    return true;
}

// An attribute that already says it stays. `needed` is false if leaving it out says it too.
static bool set_list(Rewrite *rewrite, const char *name, const int64_t *values, int count,
                     bool needed) {
    const Attribute *old = node_attribute(rewrite->node, name);
    NodeEdit *edit = &rewrite->edit;
    size_t size = (size_t)count * sizeof *values;
    if (old && count && old->count == (size_t)count && memcmp(old->ints, values, size) == 0)
        return true;
    edit->dropped[edit->dropped_count++] = name;
    if (!needed)
        return true;
    const int64_t *kept = scope_copy(rewrite->rewriter->scope, values, size, 1);
    edit->attributes[edit->attribute_count++] =
        (Attribute){name, ATTRIBUTE_INTS, (size_t)count, .ints = kept};
    return kept != NULL;
}

static bool set_auto_pad(Rewrite *rewrite, AutoPad auto_pad) {
    const Attribute *old = node_attribute(rewrite->node, "auto_pad");
    const char *name = auto_pad_name(auto_pad);
    NodeEdit *edit = &rewrite->edit;
    if (old && text_equal(old->strings[0], name))
        return true;
    edit->dropped[edit->dropped_count++] = "auto_pad";
    if (auto_pad == AUTO_PAD_NOTSET)
        return true;
    const char **kept = scope_copy(rewrite->rewriter->scope, &name, 1, sizeof name);
    edit->attributes[edit->attribute_count++] =
        (Attribute){"auto_pad", ATTRIBUTE_STRING, 1, .strings = kept};
    return kept != NULL;
}

static Snippet margins_text(const int64_t *begin, const int64_t *end, int rank, int64_t *list) {
    for (int i = 0; i < rank; i++) {
        list[i] = begin[i];
        list[rank + i] = end[i];
    }
    return ints_text(list, 2 * (size_t)rank);
}

static bool set_attributes(Rewrite *rewrite, const ConvSpec *spec, const Shape *w) {
    int rank = spec->rank;
    int64_t pads[2 * MAX_SPATIAL] = {0};
    bool has_pads = spec->auto_pad == AUTO_PAD_NOTSET && !spec->has_output_shape;
    Snippet listed = margins_text(spec->pads_begin, spec->pads_end, rank, pads);
    Snippet text = conv_spec_text(spec);
    if (has_pads && is_all(pads, 2 * rank, 0))
        snippet_add(&text, "%spads=%s", *text.text ? " " : "", listed.text);
    rewrite_say(rewrite, "%s", text.text);
    return set_auto_pad(rewrite, spec->auto_pad) &&
           set_list(rewrite, "kernel_shape", w->dim + 2, rank,
                    node_attribute(rewrite->node, "kernel_shape") != NULL) &&
           set_list(rewrite, "strides", spec->strides, rank, !is_all(spec->strides, rank, 1)) &&
           set_list(rewrite, "dilations", spec->dilations, rank,
                    !is_all(spec->dilations, rank, 1)) &&
           set_list(rewrite, "pads", pads, has_pads ? 2 * rank : 0, has_pads) &&
           set_list(rewrite, "output_padding", spec->output_padding, rank,
                    !is_all(spec->output_padding, rank, 0)) &&
           set_list(rewrite, "output_shape", spec->output_shape, spec->has_output_shape ? rank : 0,
                    spec->has_output_shape);
}

static void say_margins(Rewrite *rewrite, const char *what, const Margins *margins, int rank) {
    int64_t list[2 * MAX_SPATIAL] = {0};
    rewrite_say(rewrite, "%s %s %s it", what,
                margins_text(margins->begin, margins->end, rank, list).text,
                rewrite->site->problem.spec.transposed ? "after" : "before");
}

// The margins of a ConvTranspose hold its bias, so that is added after them.
static bool hand_on_bias(Rewrite *rewrite, Linker linker, int rank) {
    InputEdit *bias = &rewrite->edit.inputs[EDIT_B];
    bias->position = conv_inputs(operator_find(rewrite->node)).b;
    bias->fate = INPUT_HANDED_ON;
    rewrite_say(rewrite, "the bias in an Add after that");
    return link_bias(linker, rank, &bias->chain);
}

bool rewrite_geometry(Rewrite *rewrite, const ConvSpec *spec, const ConvProblem *read) {
    static const char *const PADS[] = {[BORDER_CONSTANT] = "a Pad of",
                                       [BORDER_REFLECT] = "a reflecting Pad of",
                                       [BORDER_EDGE] = "a repeating Pad of",
                                       [BORDER_WRAP] = "a wrapping Pad of"};
    Geometry geometry = geometry_spell_out(spec, read);
    NodeEdit *edit = &rewrite->edit;
    DType type = rewrite->site->problem.x.type;
    Linker linker;
    if (!set_attributes(rewrite, &geometry.spec, &read->w.shape))
        return false;
    if (!geometry.added.any && !geometry.cut.any)
        return true;
    if (!rewrite_linker(rewrite, spec->transposed ? &edit->after : &edit->inputs[EDIT_X].chain,
                        &linker))
        return false;
    if (read->border_value != 0 && !dtype_is_float(type))
        return rewrite_refuse(rewrite, "a %s pads with its zero point", rewrite->node->op);
    if (geometry.added.any && read->border == BORDER_WRAP && linker.opset < PAD_WRAPS)
        return rewrite_refuse(
            rewrite, "a wrapped border needs the Pad of opset %d, and the model has opset %d",
            PAD_WRAPS, linker.opset);
    if (geometry.added.any)
        say_margins(rewrite, PADS[read->border], &geometry.added, spec->rank);
    if (geometry.cut.any)
        say_margins(rewrite, "a Slice that cuts", &geometry.cut, spec->rank);
    return (!geometry.added.any || link_pad(linker, spec->rank, &geometry.added, read->border,
                                            read->border_value, type)) &&
           (!geometry.cut.any || link_slice(linker, spec->rank, &geometry.cut)) &&
           (!spec->transposed || !read->has_bias || hand_on_bias(rewrite, linker, spec->rank));
}

void rewrite_without_outer_pad(Rewrite *rewrite) {
    const Rewriter *rewriter = rewrite->rewriter;
    rewrite->edit.bypassed = rewriter->graph->nodes[rewrite->site->outer_pad.node].origin;
    rewrite->edit.remove_bypassed = rewriter->uses[rewrite->site->x] == 1;
    rewrite_say(rewrite, "the old Pad before it %s",
                rewrite->edit.remove_bypassed ? "removed" : "bypassed");
}
