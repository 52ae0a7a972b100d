#include "report/trace.h"

#include "report/phrases.h"

#include <math.h>

enum { DIVERGENCES_SHOWN = 10, NODES_SHOWN = 8, ALTERNATIVES_SHOWN = 3 };

char *phrase_divergence(Scope *scope, const Divergence *divergence) {
    Text text = {.scope = scope};
    text_add(&text, "%s", divergence->node);
    if (divergence->module)
        text_add(&text, " in the module %s", divergence->module);
    if (isfinite(divergence->error))
        text_add(&text, ", off by %.2g of the tensor's size", divergence->error);
    return text_finish(&text);
}

static void add_list(Text *text, const char *opening, const Strings *names) {
    if (names->count < 2)
        return;
    const char *list = phrase_nodes(text->scope, names, NODES_SHOWN);
    text->failed |= !list;
    text_sentence(text, "%s %s.", opening, list ? list : "");
}

char *phrase_stretch(Scope *scope, const Divergence *divergence) {
    Text text = {.scope = scope};
    text_add(&text, "%s", divergence->message);
    add_list(&text, "The fault lies among", &divergence->nodes);
    add_list(&text, "The model has no tensor between the modules", &divergence->modules);
    return text_finish(&text);
}

static bool write_divergence(Scope *scope, Writer *writer, const CaseResult *result,
                             const Divergence *divergence) {
    const char *title = phrase_divergence(scope, divergence);
    const char *mismatch =
        result_differs(&divergence->output) ? phrase_mismatch(scope, &divergence->output) : "";
    const char *stretch = phrase_stretch(scope, divergence);
    if (!title || !mismatch || !stretch)
        return false;
    writer_add(writer, "  diverges at ");
    writer_styled(writer, STYLE_BOLD, "%s", title);
    writer_end_line(writer);
    if (*mismatch)
        writer_line(writer, "    %s: %s", divergence->tensor, mismatch);
    if (*stretch)
        writer_paragraph(writer, 4, stretch);
    for (size_t i = 0; i < divergence->explanation_count && i < ALTERNATIVES_SHOWN; i++) {
        const Explanation *explanation = &result->explanations[divergence->first_explanation + i];
        const char *cause = phrase_explanation(scope, explanation);
        if (!cause)
            return false;
        writer_add(writer, "    %s: ", i ? "or" : "cause");
        writer_styled(writer, STYLE_BOLD, "%s", cause);
        writer_end_line(writer);
        if (!i)
            writer_paragraph(writer, 6, explanation->message);
    }
    return true;
}

static void write_layers(Writer *writer, const TraceResult *trace) {
    writer_line(writer, "  %9s %9s %9s  node (tensor)", "local", "allowed", "so far");
    for (const LayerResult *layer = trace->layers; layer < trace->layers + trace->layer_count;
         layer++) {
        writer_add(writer, "  %9.2e %9.2e %9.2e  %s (%s)", layer->local_error, layer->allowed,
                   layer->error, layer->node, layer->tensor);
        if (layer->divergence != ABSENT)
            writer_styled(writer, STYLE_BAD, "  diverges");
        writer_end_line(writer);
    }
}

bool text_of_trace(Scope *scope, Writer *writer, const CaseResult *result, bool layers) {
    const TraceResult *trace = &result->trace;
    for (size_t i = 0; i < trace->divergence_count && i < DIVERGENCES_SHOWN; i++)
        if (!write_divergence(scope, writer, result, &trace->divergences[i]))
            return false;
    if (trace->divergence_count > DIVERGENCES_SHOWN)
        writer_line(writer, "  and at %zu more places (--layers marks them)",
                    trace->divergence_count - DIVERGENCES_SHOWN);
    writer_paragraph(writer, 2, trace->summary);
    if (layers)
        write_layers(writer, trace);
    return true;
}

static json_t *json_of_divergence(const Divergence *divergence) {
    json_t *explanations = json_array();
    for (size_t i = 0; i < divergence->explanation_count; i++)
        explanations = json_push(
            explanations, json_integer((json_int_t)divergence->first_explanation + (json_int_t)i));
    json_t *object =
        json_pack("{so so so so so so}", "node", json_of_text(divergence->node), "nodes",
                  json_of_texts(divergence->nodes.items, divergence->nodes.count), "tensor",
                  json_of_text(divergence->tensor), "error", json_of_number(divergence->error),
                  "message", json_of_text(divergence->message), "explanations", explanations);
    if (!divergence->module)
        return object;
    return json_put(json_put(object, "module", json_of_text(divergence->module)), "modules",
                    json_of_texts(divergence->modules.items, divergence->modules.count));
}

static json_t *json_of_layer(const LayerResult *layer) {
    return json_pack("{so so so so so}", "node", json_of_text(layer->node), "tensor",
                     json_of_text(layer->tensor), "local_error", json_of_number(layer->local_error),
                     "error", json_of_number(layer->error), "allowed",
                     json_of_number(layer->allowed));
}

json_t *json_with_trace(json_t *object, const TraceResult *trace) {
    json_t *divergences = json_array(), *layers = json_array();
    for (size_t i = 0; i < trace->divergence_count; i++)
        divergences = json_push(divergences, json_of_divergence(&trace->divergences[i]));
    for (size_t i = 0; i < trace->layer_count; i++)
        layers = json_push(layers, json_of_layer(&trace->layers[i]));
    object = json_put(object, "trace",
                      json_pack("{sI sI so}", "tensors", (json_int_t)trace->tensor_count, "matched",
                                (json_int_t)trace->layer_count, "message",
                                json_of_text(trace->summary)));
    return json_put(json_put(object, "divergences", divergences), "layers", layers);
}
