#include "api/request.h"

#include "api/arrays.h"
#include "commands/case_choice.h"
#include "formats/cases/matching.h"
#include "formats/cases/trace_file.h"

bool request_is_path(const convcheck_request *request) {
    return request->model.path && !request->model.bytes && !request->model.conv &&
           !request->inputs.count && !request->outputs.count;
}

bool request_has_model(const convcheck_request *request) {
    return request->model.path || request->model.bytes || request->model.conv;
}

static IndexedModel *read_model(Scope *scope, const convcheck_model *model) {
    if (!model->bytes && !model->path) {
        error_set(scope, ERROR_INPUT, "the model has neither a path nor bytes");
        return NULL;
    }
    IndexedModel *indexed = scope_alloc(scope, 1, sizeof *indexed);
    FileBytes bytes = {.data = model->bytes, .size = model->size};
    return indexed && model_index_read(scope, model->path ? model->path : "model",
                                       model->bytes ? &bytes : NULL, indexed)
               ? indexed
               : NULL;
}

const Graph *model_load(Scope *scope, const convcheck_model *model) {
    const IndexedModel *indexed = read_model(scope, model);
    return indexed ? &indexed->graph : NULL;
}

// Tensors that go by position must all be there, or one could be forgotten unseen.
static bool bind_arrays(Scope *scope, const IndexedModel *model, Side side,
                        const convcheck_arrays *arrays, bool complete, Bindings *bindings) {
    const char *list = side == SIDE_INPUTS ? "inputs" : "outputs";
    Offers offers = {model->graph.file, complete, arrays->count,
                     .items = scope_alloc(scope, arrays->count, sizeof(Offer))};
    for (size_t i = 0; offers.items && i < arrays->count; i++) {
        const char *name = arrays->items[i].name;
        Offer *offer = &offers.items[i];
        *offer = (Offer){name && !arrays->loose_names ? OFFER_NAMED : OFFER_FILE,
                         array_place(scope, list, arrays, i), .name = name ? name : ""};
        offers.complete |= offer->kind == OFFER_FILE;
        if (!offer->file || !array_import(scope, offer->file, &arrays->items[i], &offer->tensor))
            return false;
    }
    return offers.items && match_offers(scope, model, side, &offers, bindings);
}

static bool load_model(Scope *scope, const convcheck_request *request, const Settings *settings,
                       Case *test_case) {
    const IndexedModel *model = read_model(scope, &request->model);
    if (!model)
        return false;
    *test_case = (Case){model->graph.file, "", .graph = &model->graph};
    const Strings *shapes = &settings->check.data.shapes;
    bool compares = request->outputs.count || request->trace.count || settings->check.data.trace;
    bool ok =
        bind_arrays(scope, model, SIDE_INPUTS, &request->inputs, compares, &test_case->inputs) &&
        bind_arrays(scope, model, SIDE_OUTPUTS, &request->outputs, false, &test_case->stored);
    for (size_t i = 0; ok && i < shapes->count; i++)
        ok = fix_shape(scope, model, shapes->items[i], &test_case->inputs);
    return ok;
}

static bool import_attributes(Scope *scope, const convcheck_conv *conv, int rank,
                              Attribute **attributes, size_t *count) {
    size_t axes = rank > 2 ? (size_t)rank - 2 : 0;
    const Attribute ALL[] = {
        {"auto_pad", ATTRIBUTE_STRING, 1, .strings = conv->auto_pad ? &conv->auto_pad : NULL},
        {"group", ATTRIBUTE_INT, 1, .ints = conv->group ? &conv->group : NULL},
        {"strides", ATTRIBUTE_INTS, axes, .ints = conv->strides},
        {"dilations", ATTRIBUTE_INTS, axes, .ints = conv->dilations},
        {"pads", ATTRIBUTE_INTS, 2 * axes, .ints = conv->pads},
        {"output_padding", ATTRIBUTE_INTS, axes, .ints = conv->output_padding},
        {"output_shape", ATTRIBUTE_INTS, axes, .ints = conv->output_shape}};
    *attributes = scope_alloc(scope, COUNT_OF(ALL), sizeof ALL[0]);
    for (size_t i = 0; *attributes && i < COUNT_OF(ALL); i++)
        if (ALL[i].ints || ALL[i].strings)
            (*attributes)[(*count)++] = ALL[i];
    return *attributes != NULL;
}

static bool import_floats(Scope *scope, const char *name, const convcheck_array *array,
                          Tensor *tensor) {
    return array_import(scope, name, array, tensor) &&
           (dtype_is_float(tensor->type) ||
            fail(scope, ERROR_INPUT, "%s: the type is %s, but a node takes floats; give a model",
                 name, dtype_name(tensor->type)));
}

static bool load_conv(Scope *scope, const convcheck_request *request, Case *test_case) {
    const convcheck_conv *conv = request->model.conv;
    const convcheck_array own[] = {{.tensor = conv->x}, {.tensor = conv->w}, {.tensor = conv->b}};
    convcheck_arrays inputs = {conv->b.data || conv->b.rank ? 3 : 2, .items = own};
    if (request->inputs.count)
        inputs = request->inputs;
    if (inputs.count < 2 || inputs.count > 3 || request->outputs.count > 1)
        return fail(scope, ERROR_INPUT, "a node has the inputs x, w and maybe b, and one output");
    bool has_bias = inputs.count == 3, has_output = request->outputs.count;
    const char *op = conv->transposed ? "ConvTranspose" : "Conv";
    Tensor x, w, b, y;
    Attribute *attributes = NULL;
    size_t count = 0;
    bool ok = import_floats(scope, "x", &inputs.items[0], &x) &&
              import_floats(scope, "w", &inputs.items[1], &w) &&
              (!has_bias || import_floats(scope, "b", &inputs.items[2], &b)) &&
              (!has_output || import_floats(scope, "y", request->outputs.items, &y)) &&
              import_attributes(scope, conv, x.shape.rank, &attributes, &count) &&
              case_of_node(scope, op, attributes, count, &x, &w, has_bias ? &b : NULL,
                           has_output ? &y : NULL, test_case);
    test_case->path = op;
    test_case->name = "";
    return ok;
}

static const Trace *import_trace(Scope *scope, const convcheck_request *request) {
    const convcheck_arrays *arrays = &request->trace;
    Trace trace = {"the trace", arrays->count,
                   .items = scope_alloc(scope, arrays->count, sizeof(TraceItem)),
                   .same_inputs = request->origins != NULL};
    for (size_t i = 0; trace.items && i < arrays->count; i++) {
        const char *place = array_place(scope, "trace", arrays, i), *name = arrays->items[i].name;
        trace.items[i] = (TraceItem){name ? name : place, .value = ABSENT};
        if (!place || !array_import(scope, place, &arrays->items[i], &trace.items[i].tensor))
            return NULL;
    }
    return trace.items ? scope_copy(scope, &trace, 1, sizeof trace) : NULL;
}

bool request_load(Scope *scope, const convcheck_request *request, const Settings *settings,
                  Case *test_case) {
    DataOptions data = settings->check.data;
    if (!arrays_check(scope, "inputs", &request->inputs) ||
        !arrays_check(scope, "outputs", &request->outputs) ||
        !arrays_check(scope, "trace", &request->trace))
        return false;
    if (data.inputs_only && (request->outputs.count || request->trace.count))
        return fail(scope, ERROR_INPUT, "only a check takes outputs or a trace");
    data.with_trace &= !request->trace.count;
    bool ok = request->model.conv ? load_conv(scope, request, test_case)
              : !request_is_path(request)
                  ? load_model(scope, request, settings, test_case)
                  : (settings->random ? case_choose_without_folder : case_choose)(
                        scope, request->model.path, settings->case_name, &data, test_case);
    if (ok && request->trace.count)
        return (test_case->trace = import_trace(scope, request)) != NULL;
    return ok && (test_case->trace || !data.trace ||
                  (test_case->trace = trace_open(scope, data.trace)) != NULL);
}
