#include "formats/cases/data_set.h"

#include "formats/cases/folder.h"
#include "formats/cases/name_list.h"
#include "formats/cases/nearby.h"
#include "formats/cases/trace_file.h"
#include "formats/cases/words.h"

#include <stdlib.h>
#include <string.h>

static bool add_offer(Scope *scope, Offers *offers, Offer offer) {
    return PUSH(scope, offers->items, offers->count, offer);
}

// The file of a sequence or an optional is another message, which could be misread as a tensor.
static bool is_not_a_tensor(const Graph *graph, Side side, size_t position) {
    size_t count = side == SIDE_INPUTS ? graph->input_count : graph->output_count;
    const int *values = side == SIDE_INPUTS ? graph->inputs : graph->outputs;
    return position < count && graph->values[values[position]].declared.type == DTYPE_NOT_A_TENSOR;
}

static bool offer_all(Scope *scope, const char *file, OfferKind kind, Offers *offers) {
    NamedTensor read;
    ArchivedArrays arrays;
    if (!has_extension(file, ".npz"))
        return tensor_file_read(scope, file, &read) &&
               add_offer(scope, offers, (Offer){kind, file, read.name, .tensor = read.tensor});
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

static bool offer_folder(Scope *scope, const Graph *graph, Side side, const Folder *folder,
                         Offers *offers);

// A data set's folder, or else one of files that are named after the graph's tensors.
static bool offer_given_folder(Scope *scope, const Graph *graph, Side side, const char *path,
                               Offers *offers) {
    Folder folder;
    if (!folder_list(scope, path, &folder))
        return false;
    if (folder.counts[side == SIDE_INPUTS ? ENTRY_INPUTS : ENTRY_OUTPUTS])
        return offer_folder(scope, graph, side, &folder, offers);
    const Trace *files = trace_open(scope, path);
    bool ok = files != NULL;
    for (size_t i = 0; ok && i < files->count; i++) {
        Offer offer = {OFFER_MIXED, path, .name = files->items[i].name};
        ok = trace_load(scope, files, i, &offer.tensor) && add_offer(scope, offers, offer);
    }
    return ok;
}

static bool offer_options(Scope *scope, const Graph *graph, Side side, const Strings *options,
                          Offers *offers) {
    bool ok = true;
    for (size_t i = 0; ok && i < options->count; i++) {
        const char *option = options->items[i], *end = name_end(option);
        const char *name = end ? text_format(scope, "%.*s", (int)(end - option), option) : NULL;
        ok = end ? name && offer_named(scope, name, end + 1, offers)
                 : (path_is_folder(option) ? offer_given_folder : offer_file)(scope, graph, side,
                                                                              option, offers);
    }
    return ok;
}

// inputs.npz stands for every position.
static bool same_position(const Entry *a, const Entry *b) {
    const char *first = strchr(a->name, '_'), *second = strchr(b->name, '_');
    return !first || !second || strtoull(first + 1, NULL, 10) == strtoull(second + 1, NULL, 10);
}

// In a data set that numbers no file of a side, the only one whose name says that side, or NULL.
static const Entry *unnumbered_file(const Folder *folder, Side side) {
    if (folder->counts[ENTRY_MODEL] ||
        folder->counts[side == SIDE_INPUTS ? ENTRY_INPUTS : ENTRY_OUTPUTS])
        return NULL;
    const Entry *found = NULL;
    for (const Entry *entry = folder->entries; entry < folder->entries + folder->count; entry++) {
        Role role = {0};
        role_read(&role, words_of_path(entry->name).text);
        if (!entry_holds_tensors(entry) || !role.sure || role.doubtful || role.side != side ||
            is_a_convs_tensor(entry->name))
            continue;
        if (found)
            return NULL;
        found = entry;
    }
    return found;
}

static bool offer_folder(Scope *scope, const Graph *graph, Side side, const Folder *folder,
                         Offers *offers) {
    const Entry *only = unnumbered_file(folder, side);
    if (only)
        return offer_file(scope, graph, side, only->path, offers);
    const Entry *previous = NULL;
    for (size_t i = 0; i < folder->count; i++) {
        const Entry *entry = &folder->entries[i];
        if (entry->kind == ENTRY_MISNAMED && side == SIDE_OUTPUTS && !folder->counts[ENTRY_MODEL])
            return fail(scope, ERROR_INPUT, "%s: an expected output must be named like output_0.pb",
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

// Outputs that are known by name or shape need not all be there.
static bool offer_pieces(Scope *scope, const Graph *graph, Side side, const DataSet *set,
                         Offers *offers) {
    offers->complete = side == SIDE_INPUTS;
    for (const Piece *piece = set->pieces; piece < set->pieces + set->piece_count; piece++) {
        if (piece->side != side)
            continue;
        if (!(piece->array ? offer_named(scope, piece->array, piece->file, offers)
                           : offer_all(scope, piece->file, OFFER_FILE, offers)) ||
            !offers->items)
            return false;
        Offer *offer = &offers->items[offers->count - 1];
        offers->complete |= piece->value == ABSENT;
        offer->kind = piece->value == ABSENT ? OFFER_FILE : OFFER_NAMED;
        offer->name = piece->value == ABSENT ? "" : graph->values[piece->value].name;
    }
    return true;
}

// Those beside a model are looked at with the other files near it.
static void list_other_files(const Folder *folder, const char *trace, NameList *unused) {
    const Entry *input = unnumbered_file(folder, SIDE_INPUTS);
    const Entry *output = unnumbered_file(folder, SIDE_OUTPUTS);
    for (size_t i = 0; !folder->counts[ENTRY_MODEL] && i < folder->count; i++) {
        const Entry *entry = &folder->entries[i];
        bool is_folder = entry->kind == ENTRY_FOLDER || entry->kind == ENTRY_DATA_SET;
        bool is_other = entry->kind == ENTRY_ARCHIVE || entry->kind == ENTRY_TENSOR ||
                        (entry->kind == ENTRY_MISNAMED && output);
        if (!(is_folder || is_other) || entry == input || entry == output)
            continue;
        Snippet name = snippet_format("%s%s", entry->name, is_folder ? "/" : "");
        if (!is_a_convs_tensor(entry->name) && !is_a_traces_file(entry->path, entry->name, trace) &&
            !text_equal(name.text, "trace/"))
            name_list_add(unused, name.text);
    }
}

static void list_other_arrays(const IndexedModel *model, const Offers *outputs, NameList *unused) {
    for (size_t i = 0; i < outputs->count; i++) {
        const Offer *offer = &outputs->items[i];
        if (!offer->placed && model_lookup(model, SIDE_INPUTS, offer->name) == ABSENT)
            name_list_add(unused,
                          snippet_format("'%s' in %s", offer->name, path_name(offer->file)).text);
    }
}

static bool collect(Scope *scope, const DataSet *set, const Graph *graph,
                    const DataOptions *options, Offers *inputs, Offers *outputs, NameList *unused) {
    Folder folder;
    switch (set->kind) {
    case DATA_IN_OPTIONS:
        inputs->complete = options->expects.count && !options->inputs_only;
        outputs->complete = false;
        return offer_options(scope, graph, SIDE_INPUTS, &options->inputs, inputs) &&
               (options->inputs_only ||
                offer_options(scope, graph, SIDE_OUTPUTS, &options->expects, outputs));
    case DATA_IN_FOLDER:
        if (!folder_list(scope, set->path, &folder))
            return false;
        list_other_files(&folder, options->trace, unused);
        return offer_folder(scope, graph, SIDE_INPUTS, &folder, inputs) &&
               (options->inputs_only || offer_folder(scope, graph, SIDE_OUTPUTS, &folder, outputs));
    case DATA_IN_PIECES:
        return offer_pieces(scope, graph, SIDE_INPUTS, set, inputs) &&
               (options->inputs_only || offer_pieces(scope, graph, SIDE_OUTPUTS, set, outputs));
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
    NameList unused = {0};
    bool ok =
        collect(scope, set, &model->graph, options, &inputs, &outputs, &unused) &&
        match_offers(scope, model, SIDE_INPUTS, &inputs, &out->inputs) &&
        (options->inputs_only || match_offers(scope, model, SIDE_OUTPUTS, &outputs, &out->stored));
    for (size_t i = 0; ok && i < options->shapes.count; i++)
        ok = fix_shape(scope, model, options->shapes.items[i], &out->inputs);
    list_other_arrays(model, &outputs, &unused);
    return ok && (!unused.count || (out->unused = text_copy(scope, name_list_text(&unused).text)));
}
