// Saying which files near a model were not used.
#include "formats/cases/loose.h"

#include "formats/cases/name_list.h"

// A shape that fits is a sign of an output only beside something that could be its input.
static bool may_be_output(const LooseTensor *tensor, size_t input_count) {
    bool is_input = tensor->role.weight && tensor->role.side == SIDE_INPUTS;
    return tensor->like_output && (tensor->role.sure || input_count > is_input);
}

static void add_ends(Text *text, const Graph *graph, Side side) {
    Ends ends = ends_of(graph, side);
    NameList list = {0};
    for (size_t i = 0; i < ends.count; i++) {
        const Value *value = &graph->values[ends.values[i]];
        name_list_add(
            &list,
            snippet_format("%s %s", value->name, shape_text(&value->declared.shape).text).text);
    }
    text_add(text, "%s", ends.count ? name_list_text(&list).text : "nothing");
}

static const char *describe_outputs(Scope *scope, const Loose *loose, const NameList *outputs) {
    Text text = {.scope = scope};
    text_add(&text,
             "these may be outputs, but do not plainly go with this model and with an input: %s. "
             "The model takes ",
             name_list_text(outputs).text);
    add_ends(&text, &loose->model->graph, SIDE_INPUTS);
    text_add(&text, " and gives ");
    add_ends(&text, &loose->model->graph, SIDE_OUTPUTS);
    text_add(&text, ". Call the files %s, give them with --input and --expect, or --exclude them",
             loose->source->nearby->models.count > 1 ? "after their model"
                                                     : "input_0.npy and output_0.npy");
    return text_finish(&text);
}

bool loose_name_unused(Scope *scope, const Loose *loose, UnusedFiles *unused) {
    const Nearby *nearby = loose->source->nearby;
    const LooseTensor *tensor = loose->items;
    size_t input_count = 0, next = 0;
    NameList outputs = {0}, others = {0};
    for (size_t i = 0; i < loose->count; i++)
        input_count += tensor[i].role.weight && tensor[i].role.side == SIDE_INPUTS;
    for (const NearbyFile *file = nearby->files; file < nearby->files + nearby->count; file++) {
        const LooseTensor *output = NULL;
        for (; next < loose->count && tensor[next].file == file; next++)
            output = may_be_output(&tensor[next], input_count) ? &tensor[next] : output;
        if (file->standard || *loose_use(loose, file) != FILE_UNUSED)
            continue;
        unused->orphan |= output && output->role.sure &&
                          loose_fits(&loose->model->graph, SIDE_OUTPUTS, &output->declared);
        if (output)
            name_list_add(
                &outputs,
                snippet_format("%s %s", file->name, shape_text(&output->declared.shape).text).text);
        else
            name_list_add(&others, file->name);
    }
    return (!outputs.count || (unused->outputs = describe_outputs(scope, loose, &outputs))) &&
           (!others.count || (unused->others = text_copy(scope, name_list_text(&others).text)));
}
