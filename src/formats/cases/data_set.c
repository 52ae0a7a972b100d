#include "formats/cases/data_set.h"

#include "formats/cases/folder.h"
#include "formats/numpy/npy.h"

#include <stdlib.h>
#include <string.h>

static bool add_set(Scope *scope, DataSets *sets, DataKind kind, const char *name,
                    const char *path) {
    DataSet *set = APPEND(scope, sets->items, sets->count);
    if (set)
        *set = (DataSet){kind, name, path};
    return set != NULL;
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
    return read || scope_error(scope)->kind == ERROR_INPUT;
}

static bool add_archives(Scope *scope, const Source *source, const Folder *folder,
                         const IndexedModel *model, bool alone, DataSets *sets) {
    for (size_t i = 0; i < folder->count; i++) {
        const Entry *entry = &folder->entries[i];
        const Entry *owner = entry->kind == ENTRY_ARCHIVE ? folder_owner_of(folder, entry) : NULL;
        bool belongs = false;
        if (entry->kind != ENTRY_ARCHIVE ||
            (owner && !text_equal(owner->name, path_name(source->file))))
            continue;
        if (!archive_belongs(scope, model, entry->path, alone, &belongs))
            return false;
        if (belongs && source->contested)
            return fail(
                scope, ERROR_INPUT,
                "%s: no model claims this data set: there are several .onnx files, and none "
                "is model.onnx or has its name",
                entry->path);
        if (belongs && !add_set(scope, sets, DATA_IN_ARCHIVE, entry->name, entry->path))
            return false;
    }
    return true;
}

static bool add_data_folders(Scope *scope, const char *path, const Folder *folder, DataSets *sets) {
    bool beside_model =
        folder->counts[ENTRY_MODEL] && folder_find(folder, ENTRY_OUTPUTS, "outputs.npz");
    bool ok =
        !folder_has_tensors(folder) ||
        add_set(scope, sets, DATA_IN_FOLDER, beside_model ? "outputs.npz" : path_name(path), path);
    for (size_t i = 0; ok && i < folder->count; i++)
        if (folder->entries[i].kind == ENTRY_DATA_SET)
            ok = add_set(scope, sets, DATA_IN_FOLDER, folder->entries[i].name,
                         folder->entries[i].path);
    return ok;
}

static bool add_folder_sets(Scope *scope, const Source *source, const IndexedModel *model,
                            DataSets *sets) {
    if (source->archive)
        return add_set(scope, sets, DATA_IN_ARCHIVE, path_name(source->archive), source->archive);
    Folder folder = source->entries ? *source->entries : (Folder){0};
    return (source->entries || folder_list(scope, source->folder, &folder)) &&
           (source->contested || add_data_folders(scope, source->folder, &folder, sets)) &&
           add_archives(scope, source, &folder, model, false, sets) &&
           (sets->count || add_archives(scope, source, &folder, model, true, sets));
}

bool data_sets_find(Scope *scope, const Source *source, const IndexedModel *model,
                    const DataOptions *options, DataSets *sets) {
    *sets = (DataSets){0};
    if (source->folder && !options->inputs.count && !options->expects.count &&
        !add_folder_sets(scope, source, model, sets))
        return false;
    return sets->count || add_set(scope, sets, DATA_IN_OPTIONS, "", source->file);
}

static bool add_offer(Scope *scope, Offers *offers, Offer offer) {
    Offer *added = APPEND(scope, offers->items, offers->count);
    if (added)
        *added = offer;
    return added != NULL;
}

// The file of a sequence or an optional is another message, which could be misread as a tensor.
static bool is_not_a_tensor(const Graph *graph, Side side, size_t position) {
    size_t count = side == SIDE_INPUTS ? graph->input_count : graph->output_count;
    const int *values = side == SIDE_INPUTS ? graph->inputs : graph->outputs;
    return position < count && graph->values[values[position]].declared.type == DTYPE_NOT_A_TENSOR;
}

static bool offer_all(Scope *scope, const char *file, OfferKind kind, Offers *offers) {
    NamedTensors read = {0};
    ArchivedArrays arrays;
    if (!has_extension(file, ".npz"))
        return tensor_file_read(scope, file, &read) &&
               add_offer(scope, offers,
                         (Offer){kind, file, read.items->name, .tensor = read.items->tensor});
    if (!npz_list(scope, file, &arrays))
        return false;
    bool ok = arrays.count || fail(scope, ERROR_INPUT, "%s: the file holds no arrays", file);
    for (const ArchivedArray *array = arrays.items; ok && array < arrays.items + arrays.count;
         array++)
        ok = add_offer(scope, offers,
                       (Offer){kind, file, array->name, array->declared, .array = array});
    return ok;
}

static bool offer_file(Scope *scope, const Graph *graph, Side side, const char *file,
                       Offers *offers) {
    if (has_extension(file, ".npz"))
        return offer_all(scope, file, OFFER_ARCHIVED, offers);
    if (!is_not_a_tensor(graph, side, offers->count))
        return offer_all(scope, file, OFFER_FILE, offers);
    Tensor unread = tensor_declare(DTYPE_NOT_A_TENSOR, shape_unknown(UNKNOWN));
    return add_offer(scope, offers, (Offer){OFFER_FILE, file, "", .tensor = unread});
}

// From an archive of several arrays, the one of that name.
static bool offer_named(Scope *scope, const char *name, const char *file, Offers *offers) {
    Offers all = {0};
    if (!offer_all(scope, file, OFFER_NAMED, &all))
        return false;
    for (size_t i = 0; i < all.count; i++)
        if (all.count == 1 || text_equal(all.items[i].name, name)) {
            all.items[i].name = name;
            return add_offer(scope, offers, all.items[i]);
        }
    return fail(scope, ERROR_INPUT, "%s: holds %zu arrays, and none is called '%s'", file,
                all.count, name);
}

// Both a name and a path may hold '=', so the split is where a file follows.
static const char *name_end(const char *option) {
    if (path_exists(option))
        return NULL;
    for (const char *at = strchr(option, '='); at; at = strchr(at + 1, '='))
        if (path_exists(at + 1))
            return at;
    return strchr(option, '=');
}

static bool offer_options(Scope *scope, const Graph *graph, Side side, const Strings *options,
                          Offers *offers) {
    bool ok = true;
    for (size_t i = 0; ok && i < options->count; i++) {
        const char *option = options->items[i], *end = name_end(option);
        const char *name = end ? text_format(scope, "%.*s", (int)(end - option), option) : NULL;
        ok = end ? name && offer_named(scope, name, end + 1, offers)
                 : offer_file(scope, graph, side, option, offers);
    }
    return ok;
}

// inputs.npz stands for every position.
static bool same_position(const Entry *a, const Entry *b) {
    const char *first = strchr(a->name, '_'), *second = strchr(b->name, '_');
    return !first || !second || strtoull(first + 1, NULL, 10) == strtoull(second + 1, NULL, 10);
}

static bool offer_folder(Scope *scope, const Graph *graph, Side side, const Folder *folder,
                         Offers *offers) {
    const Entry *previous = NULL;
    for (size_t i = 0; i < folder->count; i++) {
        const Entry *entry = &folder->entries[i];
        if (entry->kind == ENTRY_MISNAMED && side == SIDE_OUTPUTS && !folder->counts[ENTRY_MODEL])
            return fail(scope, ERROR_INPUT, "%s: a stored output must be named like output_0.pb",
                        entry->path);
        if (entry->kind != (side == SIDE_INPUTS ? ENTRY_INPUTS : ENTRY_OUTPUTS))
            continue;
        if (previous && same_position(previous, entry))
            return fail(scope, ERROR_INPUT, "%s: %s and %s stand for the same tensor; keep one",
                        offers->place, previous->name, entry->name);
        if (!offer_file(scope, graph, side, entry->path, offers))
            return false;
        previous = entry;
    }
    return true;
}

static bool collect(Scope *scope, const DataSet *set, const Graph *graph,
                    const DataOptions *options, Offers *inputs, Offers *outputs) {
    Folder folder;
    switch (set->kind) {
    case DATA_IN_OPTIONS:
        inputs->complete = options->expects.count && !options->inputs_only;
        outputs->complete = false;
        return offer_options(scope, graph, SIDE_INPUTS, &options->inputs, inputs) &&
               (options->inputs_only ||
                offer_options(scope, graph, SIDE_OUTPUTS, &options->expects, outputs));
    case DATA_IN_FOLDER:
        return folder_list(scope, set->path, &folder) &&
               offer_folder(scope, graph, SIDE_INPUTS, &folder, inputs) &&
               (options->inputs_only || offer_folder(scope, graph, SIDE_OUTPUTS, &folder, outputs));
    default:
        if (!offer_all(scope, set->path, OFFER_MIXED, inputs))
            return false;
        *outputs = *inputs;
        return true;
    }
}

bool data_set_load(Scope *scope, const DataSet *set, const IndexedModel *model,
                   const DataOptions *options, Case *out) {
    Offers inputs = {.place = set->path, .complete = true}, outputs = inputs;
    bool ok =
        collect(scope, set, &model->graph, options, &inputs, &outputs) &&
        match_offers(scope, model, SIDE_INPUTS, &inputs, &out->inputs) &&
        (options->inputs_only || match_offers(scope, model, SIDE_OUTPUTS, &outputs, &out->stored));
    for (size_t i = 0; ok && i < options->shapes.count; i++)
        ok = fix_shape(scope, model, options->shapes.items[i], &out->inputs);
    return ok;
}
