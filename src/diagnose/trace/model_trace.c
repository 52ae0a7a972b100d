#include "diagnose/trace/model_trace.h"

#include "diagnose/trace/locate.h"
#include "diagnose/trace/sketch.h"
#include "graph/evaluate.h"
#include "graph/excerpt.h"

// Tensors are asked for again soon, so those that no node needs any more are kept up to so many
// bytes, and as many more as an evaluation holds.
static const double SPARE_BYTES = 32 << 20;
enum { SHORT_EXCERPT = 8 }; // nodes

typedef struct {
    Trace trace;
    Scope *scope;
    Schedule schedule;
    Cutter cutter;
    int *items; // for each value, its place in the trace plus 1
    const Bindings *inputs;
    Usage usage;
    Tensor *kept; // for each value; has data if it is at hand
    int *queue;   // a ring of the computed values that are, oldest first
    size_t head, length;
    double room;
} Model;

static bool is_kept(const void *model, int value) {
    return ((const Model *)model)->kept[value].data != NULL;
}

static void enqueue(Model *model, int value) {
    model->queue[(model->head + model->length++) % model->trace.model->value_count] = value;
}

static double bytes_of(const Tensor *tensor) {
    return (double)tensor_count(tensor) * sizeof(double);
}

// Frees the oldest values, but none that is made before the node `front` and read after it.
static void make_room(Model *model, size_t front) {
    const Graph *graph = model->trace.model;
    for (size_t left = model->length; left && model->room < 0; left--) {
        int value = model->queue[model->head];
        model->head = (model->head + 1) % graph->value_count;
        model->length--;
        if ((size_t)graph->values[value].producer <= front &&
            model->schedule.values[value].last_use > front) {
            enqueue(model, value);
            continue;
        }
        model->room += bytes_of(&model->kept[value]);
        scope_free(model->kept[value].data);
        model->kept[value].data = NULL;
    }
}

static bool keep(Model *model, int value, const Tensor *tensor) {
    Tensor copy = *tensor;
    if (!tensor->data || is_kept(model, value) || !model->schedule.values[value].from_data)
        return true;
    if (!tensor_detach(model->scope, &copy))
        return false;
    model->kept[value] = copy;
    model->room -= bytes_of(&copy);
    enqueue(model, value);
    return true;
}

static bool compute(Scope *scope, Scope *scratch, Model *model, int value, Tensor *tensor) {
    Excerpt excerpt;
    Schedule schedule;
    Evaluation at = {0};
    if (!excerpt_cut(scratch, &model->cutter, &(Indices){1, &value}, &excerpt))
        return false;
    // A long excerpt must free what it keeps on its way, so it works on copies.
    bool is_long = excerpt.nodes.count > SHORT_EXCERPT, ok = true;
    for (size_t i = 0; ok && i < excerpt.given.count; i++) {
        Binding *given = &excerpt.given.items[i];
        given->tensor = model->kept[excerpt.values.items[given->value]];
        ok = !is_long || tensor_detach(scratch, &given->tensor);
    }
    ok = ok &&
         schedule_make(scratch, &excerpt.graph, &excerpt.given, &excerpt.ends, false, &schedule) &&
         evaluation_start(&at, scratch->context, &schedule, &excerpt.given, (EvaluationOptions){0});
    while (ok && at.next < excerpt.nodes.count) {
        const Node *node = &excerpt.graph.nodes[at.next];
        if (is_long)
            make_room(model, (size_t)excerpt.nodes.items[at.next]);
        ok = evaluation_advance(&at, at.next + 1);
        for (size_t i = 0; ok && i < node->output_count; i++)
            ok = node->outputs[i] == ABSENT || !runs_once(node) ||
                 keep(model, excerpt.values.items[node->outputs[i]],
                      &at.slots[node->outputs[i]].tensor);
    }
    if (ok) {
        bool owned = at.slots[excerpt.ends.items->value].owned;
        *tensor = evaluation_take(&at, excerpt.ends.items->value, scope);
        ok = !tensor->data || (owned && tensor_doubles(tensor)) || tensor_detach(scope, tensor);
    }
    evaluation_close(&at);
    return ok;
}

static bool load(void *state, Scope *scope, size_t index, Tensor *tensor) {
    Model *model = state;
    int value = model->trace.items[index].value;
    Scope scratch = scope_open(scope->context);
    *tensor = model->kept[value];
    bool computes = !tensor->data;
    bool ok = computes ? compute(scope, &scratch, model, value, tensor)
                       : tensor_detach(scope, tensor) != NULL;
    scope_close(&scratch);
    tensor->data = tensor->type == DTYPE_SEQUENCE ? NULL : tensor->data;
    if (computes)
        make_room(model, (size_t)model->trace.model->values[value].producer);
    return ok;
}

const Trace *trace_of_model(Scope *scope, const Graph *graph, const Survey *survey,
                            const Bindings *inputs) {
    Model *model = scope_alloc(scope, 1, sizeof *model);
    if (!model)
        return NULL;
    *model = (Model){{graph->file, .load = load, .state = model, .model = graph, survey->tensors},
                     scope,
                     .cutter = {graph, survey->tensors, is_kept, .state = model},
                     .items = scope_alloc(scope, graph->value_count, sizeof(int)),
                     .inputs = inputs,
                     .kept = scope_alloc(scope, graph->value_count, sizeof(Tensor)),
                     .queue = scope_alloc(scope, graph->value_count, sizeof(int)),
                     .room = SPARE_BYTES + survey->peak_bytes};
    if (!model->items || !model->kept || !model->queue || !cutter_prepare(scope, &model->cutter) ||
        !schedule_make(scope, graph, inputs, &(Bindings){0}, false, &model->schedule))
        return NULL;
    for (size_t i = 0; i < inputs->count; i++)
        model->kept[inputs->items[i].value] = inputs->items[i].tensor;
    for (size_t index = 0; index < graph->node_count; index++) {
        const Node *node = &graph->nodes[index];
        for (size_t i = 0; runs_once(node) && i < node->output_count; i++) {
            int value = node->outputs[i];
            if (value == ABSENT || !model->schedule.values[value].from_data)
                continue;
            TraceItem *item = APPEND(scope, model->trace.items, model->trace.count);
            if (!item)
                return NULL;
            *item = (TraceItem){graph->values[value].name, survey->tensors[value], .value = value};
            model->items[value] = (int)model->trace.count;
        }
    }
    return &model->trace;
}

const Bindings *model_trace_inputs(const Trace *trace) {
    return ((const Model *)trace->state)->inputs;
}

const Usage *model_trace_usage(const Trace *trace) {
    return &((const Model *)trace->state)->usage;
}

int model_trace_item(const Trace *trace, int value) {
    return ((const Model *)trace->state)->items[value] - 1;
}

static bool sketch_outputs(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    Model *model = state;
    (void)at;
    for (size_t i = 0; moment == MOMENT_COMPUTED && i < call->output_count; i++) {
        int value = call->node->outputs[i];
        int index = value == ABSENT ? ABSENT : model_trace_item(&model->trace, value);
        Tensor tensor = computed_output(call, i);
        if (index == ABSENT || !tensor.data || !tensor_count(&tensor))
            continue;
        Sketch *sketch = scope_alloc(model->scope, 1, sizeof *sketch);
        if (!sketch || !sketch_make(model->scope, &tensor, 1, 1, 0, sketch))
            return false;
        model->trace.items[index].tensor = tensor_declare(call->out[i].type, tensor.shape);
        model->trace.items[index].sketch = sketch;
    }
    return true;
}

bool model_trace_evaluate(Scope *scope, const Trace *trace, Bindings *wanted) {
    Model *model = trace->state;
    EvaluationOptions options = {.activity = "evaluating",
                                 .hooks = {{sketch_outputs, model}, usage_hook(&model->usage)}};
    bool ok = usage_start(model->scope, trace->model, &model->usage) &&
              graph_evaluate_some(scope, trace->model, model->inputs, options, wanted);
    for (size_t i = 0; ok && i < wanted->count; i++)
        if (!wanted->items[i].tensor.data) // this says why
            return graph_evaluate(scope, trace->model, model->inputs, wanted);
    return ok;
}
