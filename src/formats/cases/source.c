#include "formats/cases/source.h"

#include "formats/cases/data_set.h"
#include "formats/yaml/case_file.h"

struct SourceContents {
    const CaseFile *case_file; // or else the rest
    IndexedModel model;
    DataOptions options;
    DataSets sets;
};

static bool open_model(Scope *scope, struct SourceContents *contents, OpenSource *open) {
    if (!model_index_read(scope, open->source->file, &contents->model) ||
        !data_sets_find(scope, open->source, &contents->model, &contents->options, &contents->sets))
        return false;
    open->unused = contents->sets.unused;
    open->graph = &contents->model.graph;
    open->names.items = scope_alloc(scope, contents->sets.count, sizeof *open->names.items);
    for (; open->names.items && open->names.count < contents->sets.count; open->names.count++)
        open->names.items[open->names.count] = contents->sets.items[open->names.count].name;
    return open->names.items != NULL;
}

bool source_open(Scope *scope, const Source *source, const DataOptions *options, OpenSource *open) {
    if (source->kind == SOURCE_BROKEN)
        return fail(scope, ERROR_INPUT, "%s", source->problem);
    struct SourceContents *contents = scope_alloc(scope, 1, sizeof *contents);
    if (!contents)
        return false;
    contents->options = *options;
    *open = (OpenSource){.source = source, .contents = contents};
    if (source->kind == SOURCE_MODEL)
        return open_model(scope, contents, open);
    if (options->inputs.count || options->expects.count)
        return fail(scope, ERROR_INPUT,
                    "%s: a case file holds its own data; --input and --expect are for a model",
                    source->file);
    contents->case_file = case_file_open(scope, source->file, &open->names);
    return contents->case_file != NULL;
}

bool source_load_case(Scope *scope, const OpenSource *open, size_t index, Case *out) {
    const struct SourceContents *contents = open->contents;
    *out = (Case){.name = open->names.items[index], .graph = open->graph};
    bool ok = contents->case_file ? case_file_load(scope, contents->case_file, index, out)
                                  : data_set_load(scope, &contents->sets.items[index],
                                                  &contents->model, &contents->options, out);
    out->path = open->source->path;
    return ok;
}
