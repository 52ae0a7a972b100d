// From a path to the models and case files that it holds.
#include "formats/cases/source.h"

#include "base/name_map.h"
#include "base/pool.h"
#include "formats/cases/surroundings.h"
#include "formats/data_file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    Scope *scope;
    Scope scratch;
    const Strings *excluded;
    Sources *sources;
    NameMap visited; // folders, by device and inode: links may lead to one twice, or in a circle
    bool within_excluded; // so cases are only counted
    int levels_claimed;   // from the current folder down, those whose tensors are near a model
} Search;

static bool is_excluded(const Search *search, const char *path) {
    return search->within_excluded || path_is_excluded(search->excluded, path);
}

static bool copy_optional(Scope *scope, const char **text) {
    if (!*text)
        return true;
    *text = text_copy(scope, *text);
    return *text != NULL;
}

static bool add(Search *search, Source source) {
    Scope *scope = search->scope;
    struct stat status;
    if (is_excluded(search, source.path) || is_excluded(search, source.file)) {
        int64_t sets = source.entries ? (int64_t)source.entries->counts[ENTRY_DATA_SET] : 0;
        search->sources->left_out.excluded +=
            source.kind == SOURCE_BROKEN ? 0 : (size_t)max_i64(sets, 1);
        return true;
    }
    if (source.kind != SOURCE_BROKEN && stat(source.file, &status) == 0)
        source.size = (uint64_t)status.st_size;
    if (!copy_optional(scope, &source.path) || !copy_optional(scope, &source.file) ||
        !copy_optional(scope, &source.folder) || !copy_optional(scope, &source.archive) ||
        !copy_optional(scope, &source.problem))
        return false;
    Source *added = APPEND(scope, search->sources->items, search->sources->count);
    if (added)
        *added = source;
    return added != NULL;
}

static bool add_model(Search *search, const char *path, const char *file, const char *folder) {
    return add(search,
               (Source){.kind = SOURCE_MODEL, .path = path, .file = file, .folder = folder});
}

static bool add_case_file(Search *search, const char *path) {
    return add(search, (Source){.kind = SOURCE_CASE_FILE, .path = path, .file = path});
}

// Turns the recorded error into a source, unless it is lack of memory.
static bool add_error(Search *search, const char *path) {
    const Error *error = scope_error(search->scope);
    return error->kind == ERROR_INPUT &&
           add(search,
               (Source){
                   .kind = SOURCE_BROKEN, .path = path, .file = path, .problem = error->message});
}

static bool add_problem(Search *search, const char *path, const char *problem) {
    error_set(search->scope, ERROR_INPUT, "%s: %s", path, problem);
    return add_error(search, path);
}

static bool add_unclaimed(Search *search, const char *path, const Folder *models) {
    return add_problem(search, path,
                       models->counts[ENTRY_MODEL]
                           ? "no model claims this data set: there are several .onnx files, and "
                             "none is model.onnx"
                           : "no model claims this data set: there is no .onnx file beside it");
}

// The other models in a case folder are taken for variants of its own, and left alone.
static bool add_other_model(Search *search, const Surroundings *around, const Entry *model) {
    Source source = model_in(around, model->path);
    if (model == around->claimer)
        return true;
    if (around->claimer && !source.archive && !nearby_has_files_of(around->nearby, model->path)) {
        LeftOut *left_out = &search->sources->left_out;
        ++*(is_excluded(search, model->path) ? &left_out->excluded : &left_out->variants);
        return true;
    }
    source.contested = around->shared_archive && !source.archive && !around->claimer;
    source.folder = source.contested ? around->path : source.folder;
    return add(search, source);
}

// One folder, read on any thread.
typedef struct {
    const char *path; // NULL if there is nothing to read
    const Strings *excluded;
    Context context;
    Scope scope;
    bool read;
    struct stat status;
    Surroundings around;
} Listing;

static void listing_start(const Search *search, const char *path, Listing *listing) {
    listing->path = path;
    listing->excluded = search->excluded;
    listing->context = context_for_worker(search->scope->context);
    listing->scope = scope_open(&listing->context);
}

static void listing_read(void *listings, size_t index, int worker) {
    (void)worker;
    Listing *listing = (Listing *)listings + index;
    const char *path = listing->path;
    listing->read = path &&
                    (stat(path, &listing->status) == 0 ||
                     fail(&listing->scope, ERROR_INPUT, "%s: %s", path, strerror(errno))) &&
                    look_around(&listing->scope, path, listing->excluded, &listing->around);
}

static bool add_listing(Search *search, Listing *listing);

static bool add_entry(Search *search, const Surroundings *around, const Entry *entry) {
    LeftOut *left_out = &search->sources->left_out;
    bool beside_model = around->folder.counts[ENTRY_MODEL];
    switch (entry->kind) {
    case ENTRY_BROKEN_LINK:
        left_out->broken_links += !is_excluded(search, entry->path);
        return true;
    case ENTRY_CASE_FILE: return add_case_file(search, entry->path);
    case ENTRY_DATA_SET:
        return around->claimer || (!beside_model && search->levels_claimed) ||
               add_unclaimed(search, entry->path, &around->folder);
    case ENTRY_MODEL: return add_other_model(search, around, entry);
    default: return true;
    }
}

// Reading thousands of small folders takes as long as checking them, so threads share it.
static bool add_entries(Search *search, const Surroundings *around) {
    enum { READ_TOGETHER = 64 };
    const Folder *folder = &around->folder;
    size_t window =
        folder->counts[ENTRY_FOLDER] ? (size_t)min_i64((int64_t)folder->count, READ_TOGETHER) : 0;
    Listing *listings = scope_alloc_raw(&search->scratch, window, sizeof *listings);
    bool ok = listings != NULL;
    for (size_t first = 0, count = 0; ok && first < folder->count; first += count) {
        const Entry *entries = &folder->entries[first];
        count = (size_t)min_i64((int64_t)(folder->count - first), READ_TOGETHER);
        for (size_t i = 0; window && i < count; i++)
            listing_start(search, entries[i].kind == ENTRY_FOLDER ? entries[i].path : NULL,
                          &listings[i]);
        parallel_for(search->scope, window ? count : 0, listing_read, listings);
        for (size_t i = 0; i < count; i++) {
            ok = ok && (entries[i].kind == ENTRY_FOLDER ? add_listing(search, &listings[i])
                                                        : add_entry(search, around, &entries[i]));
            if (window)
                scope_close(&listings[i].scope);
        }
    }
    scope_free(listings);
    return ok;
}

// The source keeps the folder's entries, so that opening it need not read them again.
static bool add_case_folder(Search *search, const Surroundings *around) {
    const Folder *kept = scope_copy(search->scope, &around->folder, 1, sizeof *kept);
    return kept && add(search, (Source){.kind = SOURCE_MODEL,
                                        .path = around->path,
                                        .file = around->claimer->path,
                                        .folder = around->path,
                                        .entries = kept,
                                        .nearby = around->nearby});
}

// Other tensor files with no model near may be what `run` left behind, so they are only counted.
static bool add_orphans(Search *search, const Surroundings *around) {
    const Folder *folder = &around->folder;
    if (folder->counts[ENTRY_MODEL])
        return !folder_has_tensors(folder) || add_unclaimed(search, around->path, folder);
    if (search->levels_claimed)
        return true;
    if (folder_find(folder, ENTRY_OUTPUTS, "outputs.npz") ||
        folder_find(folder, ENTRY_INPUTS, "inputs.npz"))
        return add_unclaimed(search, around->path, folder);
    for (size_t i = 0; i < folder->count; i++)
        search->sources->left_out.stray_tensors += entry_holds_tensors(&folder->entries[i]) &&
                                                   !is_excluded(search, folder->entries[i].path);
    return true;
}

static bool add_contents(Search *search, Listing *listing) {
    const Surroundings *around = &listing->around;
    int levels = search->levels_claimed;
    if (around->claimer || around->nearby)
        scope_merge(search->scope, &listing->scope);
    if (!(around->claimer ? add_case_folder : add_orphans)(search, around))
        return false;
    search->levels_claimed =
        around->folder.counts[ENTRY_MODEL] ? NEARBY_DEPTH : levels - (levels > 0);
    bool ok = add_entries(search, around);
    search->levels_claimed = levels;
    return ok;
}

// A folder that was only counted may still be reached by a path that is not excluded.
static bool add_listing(Search *search, Listing *listing) {
    if (!listing->read) {
        search->scope->context->error = listing->context.error;
        return add_error(search, listing->path);
    }
    bool above = search->within_excluded;
    search->within_excluded = is_excluded(search, listing->path);
    const char *identity =
        text_format(&search->scratch, "%d:%jx:%jx", search->within_excluded,
                    (uintmax_t)listing->status.st_dev, (uintmax_t)listing->status.st_ino);
    bool ok = identity && (name_map_get(&search->visited, identity) != ABSENT ||
                           (name_map_put(&search->scratch, &search->visited, identity, 0) &&
                            add_contents(search, listing)));
    search->within_excluded = above;
    return ok;
}

static bool search_folder(Search *search, const char *path) {
    Listing listing;
    listing_start(search, path, &listing);
    listing_read(&listing, 0, 0);
    bool ok = add_listing(search, &listing);
    scope_close(&listing.scope);
    return ok;
}

// A data set that is named itself takes the model of the folder above.
static bool add_data_set(Search *search, const char *path) {
    const char *name = path_name(path);
    bool dots = text_equal(name, ".") || text_equal(name, "..");
    const char *above =
        dots ? path_join(&search->scratch, path, "..") : path_folder(&search->scratch, path);
    Folder folder;
    if (!above || !folder_list(&search->scratch, above, &folder))
        return add_error(search, path);
    const Entry *model = main_model(&folder);
    return model ? add_model(search, path, model->path, path)
                 : add_unclaimed(search, path, &folder);
}

static bool add_named_folder(Search *search, const char *path) {
    Folder folder;
    if (!folder_list(&search->scratch, path, &folder))
        return add_error(search, path);
    bool holds_more = folder.counts[ENTRY_MODEL] || folder.counts[ENTRY_CASE_FILE] ||
                      folder.counts[ENTRY_FOLDER] || folder.counts[ENTRY_DATA_SET];
    bool by_name = is_data_set_name(path_name(path)) && !folder.counts[ENTRY_MODEL];
    return by_name || (folder_has_tensors(&folder) && !holds_more) ? add_data_set(search, path)
                                                                   : search_folder(search, path);
}

static const Surroundings *surroundings_of(Search *search, const char *file) {
    const Surroundings *last = search->sources->last_folder;
    const char *path = path_folder(search->scope, file);
    if (path && last && text_equal(last->path, path))
        return last;
    Surroundings *around = path ? scope_alloc(search->scope, 1, sizeof *around) : NULL;
    if (!around || !look_around(search->scope, path, search->excluded, around))
        return NULL;
    search->sources->last_folder = around;
    return around;
}

static bool add_named_file(Search *search, const char *path) {
    // As a search from the working directory would find, so that a hook agrees with it.
    search->within_excluded = *path != '/' && path_is_within_excluded(search->excluded, path);
    if (has_extension(path, ".yaml") || has_extension(path, ".yml"))
        return add_case_file(search, path);
    if (has_extension(path, ".pb") || has_extension(path, ".npy") || has_extension(path, ".npz"))
        return add_problem(search, path,
                           "this is a tensor file; name the model, and give tensors with --input "
                           "and --expect");
    const Surroundings *around = surroundings_of(search, path);
    if (!around) // a folder that cannot be listed may still let its files be read
        return scope_error(search->scope)->kind == ERROR_INPUT &&
               add_model(search, path, path, NULL);
    Source source = model_in(around, path);
    source.named = true;
    if (around->has_data)
        source.folder = around->path;
    return add(search, source);
}

bool sources_find(Scope *scope, const char *path, const Strings *excluded, Sources *sources) {
    Search search = {scope, scope_open(scope->context), excluded, .sources = sources};
    char *trimmed = text_copy(&search.scratch, path);
    if (!trimmed)
        return false;
    for (size_t length = strlen(trimmed); length > 1 && trimmed[length - 1] == '/';)
        trimmed[--length] = '\0';
    struct stat status;
    bool ok = stat(trimmed, &status) != 0 ? add_problem(&search, trimmed, strerror(errno))
              : S_ISDIR(status.st_mode)   ? add_named_folder(&search, trimmed)
                                          : add_named_file(&search, trimmed);
    scope_close(&search.scratch);
    return ok;
}
