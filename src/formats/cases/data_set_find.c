// Which data sets a model has.
#include "formats/cases/loose.h"
#include "formats/cases/trace_file.h"

#include <stdlib.h>
#include <string.h>

static bool add_set(Scope *scope, DataSets *sets, DataKind kind, const char *name,
                    const char *path) {
    return PUSH(scope, sets->items, sets->count, (DataSet){kind, name, .path = path});
}

// Alone beside a model, an archive with something like an input is meant as its data, even
// under the wrong names.
static bool resembles_input(const IndexedModel *model, const ArchivedArray *array) {
    const Graph *graph = &model->graph;
    const Shape *first = graph->input_count ? &graph->values[*graph->inputs].declared.shape : NULL;
    return model_lookup(model, SIDE_INPUTS, array->name) != ABSENT ||
           (first && first->rank != UNKNOWN && array->declared.type &&
            shape_compatible(first, &array->declared.shape));
}

// One that cannot be read may be the model's too, and loading it will say what is wrong.
static bool archive_belongs(Scope *scope, const IndexedModel *model, const char *path, bool alone,
                            bool *belongs) {
    Scope scratch = scope_open(scope->context);
    ArchivedArrays arrays = {0};
    bool read = npz_list(&scratch, path, &arrays);
    *belongs = !read;
    for (size_t i = 0; read && i < arrays.count; i++)
        *belongs |= model_lookup(model, SIDE_OUTPUTS, arrays.items[i].name) != ABSENT ||
                    (alone && resembles_input(model, &arrays.items[i]));
    scope_close(&scratch);
    return read || error_blames_file(scope);
}

static int compare_name(const void *name, const void *file) {
    return strverscmp(name, ((const NearbyFile *)file)->name);
}

// For a file beside the model; NULL if it is not among the nearby ones.
static FileUse *use_of(const Loose *loose, const char *name) {
    const Nearby *nearby = loose->source->nearby;
    const NearbyFile *file =
        nearby ? bsearch(name, nearby->files, nearby->count, sizeof *file, compare_name) : NULL;
    return file ? loose_use(loose, file) : NULL;
}

static bool is_taken(const Loose *loose, const char *name) {
    const FileUse *use = use_of(loose, name);
    return use && *use != FILE_UNUSED;
}

static bool add_archive(Scope *scope, const Loose *loose, const char *path, DataSets *sets) {
    FileUse *use = use_of(loose, path_name(path));
    if (use)
        *use = FILE_USED;
    return add_set(scope, sets, DATA_IN_ARCHIVE, path_name(path), path);
}

// Alone beside a model, trace.npz is a data set like any other.
static bool is_trace(const Loose *loose, const Entry *entry, const DataSets *sets) {
    const Nearby *nearby = loose->source->nearby;
    return is_a_traces_file(entry->path, entry->name, loose->trace) &&
           (loose->trace || sets->count || (nearby && nearby->count));
}

static bool add_archives(Scope *scope, const Loose *loose, const Folder *folder, bool alone,
                         DataSets *sets) {
    const Source *source = loose->source;
    for (size_t i = 0; i < folder->count; i++) {
        const Entry *entry = &folder->entries[i];
        const Entry *owner = entry->kind == ENTRY_ARCHIVE ? folder_owner_of(folder, entry) : NULL;
        bool belongs = false;
        if (entry->kind != ENTRY_ARCHIVE || is_taken(loose, entry->name) ||
            is_trace(loose, entry, sets) ||
            (owner && !text_equal(owner->name, path_name(source->file))))
            continue;
        if (!archive_belongs(scope, loose->model, entry->path, alone, &belongs))
            return false;
        if (belongs && source->contested)
            return fail(
                scope, ERROR_INPUT,
                "%s: no model claims this data set: there are several .onnx files, and none "
                "is model.onnx or has its name",
                entry->path);
        if (belongs && !add_archive(scope, loose, entry->path, sets))
            return false;
    }
    return true;
}

// input_0.npy alone is no data set if it has found its outputs under another name.
static bool has_own_tensors(const Loose *loose, const Folder *folder) {
    if (!folder->counts[ENTRY_MODEL] || // the user has named a data set
        (folder->counts[ENTRY_INPUTS] && folder->counts[ENTRY_OUTPUTS]))
        return true;
    for (size_t i = 0; i < folder->count; i++) {
        const Entry *entry = &folder->entries[i];
        if ((entry->kind == ENTRY_INPUTS || entry->kind == ENTRY_OUTPUTS) &&
            !is_taken(loose, entry->name))
            return true;
    }
    return false;
}

static bool add_data_folders(Scope *scope, const Loose *loose, const Folder *folder,
                             DataSets *sets) {
    const char *path = loose->source->folder;
    bool beside_model =
        folder->counts[ENTRY_MODEL] && folder_find(folder, ENTRY_OUTPUTS, "outputs.npz");
    bool ok =
        !has_own_tensors(loose, folder) ||
        add_set(scope, sets, DATA_IN_FOLDER, beside_model ? "outputs.npz" : path_name(path), path);
    for (size_t i = 0; ok && i < folder->count; i++)
        if (folder->entries[i].kind == ENTRY_DATA_SET)
            ok = add_set(scope, sets, DATA_IN_FOLDER, folder->entries[i].name,
                         folder->entries[i].path);
    return ok;
}

static bool add_standard_sets(Scope *scope, const Loose *loose, bool may_guess, DataSets *sets) {
    const Source *source = loose->source;
    if (source->archive)
        return is_taken(loose, path_name(source->archive)) ||
               add_archive(scope, loose, source->archive, sets);
    Folder folder = source->entries ? *source->entries : (Folder){0};
    return (source->entries || folder_list(scope, source->folder, &folder)) &&
           (source->contested || add_data_folders(scope, loose, &folder, sets)) &&
           add_archives(scope, loose, &folder, false, sets) &&
           (sets->count || !may_guess || add_archives(scope, loose, &folder, true, sets));
}

static bool leave_out_traces(Scope *scope, const char *given, Source *source) {
    Nearby *nearby = source->nearby ? scope_copy(scope, source->nearby, 1, sizeof *nearby) : NULL;
    if (!nearby)
        return !source->nearby;
    nearby->files = scope_alloc(scope, nearby->count, sizeof *nearby->files);
    nearby->count = 0;
    for (size_t i = 0; nearby->files && i < source->nearby->count; i++) {
        const NearbyFile *file = &source->nearby->files[i];
        if (!is_a_traces_file(file->path, file->name, given))
            nearby->files[nearby->count++] = *file;
    }
    source->nearby = nearby->count ? nearby : NULL;
    return nearby->files != NULL;
}

// The standard layouts come first, but take only the files that the others have left.
static bool add_stored_sets(Scope *scope, const Source *source, const IndexedModel *model,
                            const DataOptions *options, DataSets *sets) {
    Loose loose = {source, .model = model};
    DataSets others = {0};
    if (source->nearby &&
        !(loose_describe(scope, source, model, &loose) &&
          loose_add_sets(scope, &loose, options->inputs_only && !options->no_guesses, &others)))
        return false;
    loose.trace = options->trace;
    if (source->folder &&
        !add_standard_sets(scope, &loose, !others.count && !options->no_guesses, sets))
        return false;
    for (size_t i = 0; i < others.count; i++) {
        if (!PUSH(scope, sets->items, sets->count, others.items[i]))
            return false;
    }
    return !source->nearby || loose_name_unused(scope, &loose, &sets->unused);
}

bool data_sets_find(Scope *scope, const Source *source, const IndexedModel *model,
                    const DataOptions *options, DataSets *sets) {
    Source without_traces = *source;
    *sets = (DataSets){0};
    if (!options->inputs.count && !options->expects.count &&
        !(leave_out_traces(scope, options->trace, &without_traces) &&
          add_stored_sets(scope, &without_traces, model, options, sets)))
        return false;
    return sets->count || add_set(scope, sets, DATA_IN_OPTIONS, "", source->file);
}
