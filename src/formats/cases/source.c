#include "formats/cases/source.h"

#include "formats/cases/data_set.h"
#include "formats/cases/trace_file.h"
#include "formats/yaml/case_file.h"

struct SourceContents {
    const CaseFile *case_file; // or else the rest
    IndexedModel model;
    DataOptions options;
    DataSets sets;
};

static bool open_model(Scope *scope, struct SourceContents *contents, OpenSource *open) {
    if (!model_index_read(scope, open->source->file, NULL, &contents->model) ||
        !data_sets_find(scope, open->source, &contents->model, &contents->options, &contents->sets))
        return false;
    if (contents->options.trace && contents->sets.count > 1)
        return fail(scope, ERROR_INPUT,
                    "%s: has %zu data sets, and a trace belongs to one; put it into that one's "
                    "folder as trace.npz or trace/, or give --input and --expect",
                    open->source->path, contents->sets.count);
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
    if (options->inputs.count || options->expects.count || options->trace)
        return fail(
            scope, ERROR_INPUT,
            "%s: a case file holds its own data; --input, --expect and --trace are for a model",
            source->file);
    contents->case_file = case_file_open(scope, source->file, &open->names);
    return contents->case_file != NULL;
}

static bool load_trace(Scope *scope, const struct SourceContents *contents, const DataSet *set,
                       Case *out) {
    if (contents->options.trace)
        return (out->trace = trace_open(scope, contents->options.trace)) != NULL;
    if (set->kind == DATA_IN_FOLDER)
        return trace_open_beside(scope, set->path, &out->trace);
    if (set->kind == DATA_IN_OPTIONS || contents->sets.count > 1)
        return true;
    const char *file = set->kind == DATA_IN_PIECES ? set->pieces->file : set->path;
    const char *folder = path_folder(scope, file);
    return folder && (is_a_traces_file(file, path_name(file), NULL) ||
                      trace_open_beside(scope, folder, &out->trace));
}

bool source_load_case(Scope *scope, const OpenSource *open, size_t index, Case *out) {
    const struct SourceContents *contents = open->contents;
    *out = (Case){.name = open->names.items[index], .graph = open->graph};
    bool ok = contents->case_file ? case_file_load(scope, contents->case_file, index, out)
                                  : data_set_load(scope, &contents->sets.items[index],
                                                  &contents->model, &contents->options, out);
    out->path = open->source->path;
    return ok && (contents->case_file || !contents->options.with_trace ||
                  load_trace(scope, contents, &contents->sets.items[index], out));
}
