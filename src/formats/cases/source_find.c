// From a path to the models and case files that it holds.
#include "formats/cases/source.h"

#include "base/name_map.h"
#include "base/pool.h"
#include "formats/cases/patterns.h"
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
} Finder;

static bool is_excluded(const Finder *finder, const char *path) {
    return finder->within_excluded || path_is_excluded(finder->excluded, path);
}

static bool copy_optional(Scope *scope, const char **text) {
    if (!*text)
        return true;
    *text = text_copy(scope, *text);
    return *text != NULL;
}

static bool add(Finder *finder, Source source) {
    Scope *scope = finder->scope;
    struct stat status;
    if (is_excluded(finder, source.path) || is_excluded(finder, source.file)) {
        int64_t sets = source.entries ? (int64_t)source.entries->counts[ENTRY_DATA_SET] : 0;
        finder->sources->left_out.excluded +=
            source.kind == SOURCE_BROKEN ? 0 : (size_t)max_i64(sets, 1);
        return true;
    }
    if (source.kind != SOURCE_BROKEN && stat(source.file, &status) == 0)
        source.size = (uint64_t)status.st_size;
    if (!copy_optional(scope, &source.path) || !copy_optional(scope, &source.file) ||
        !copy_optional(scope, &source.folder) || !copy_optional(scope, &source.archive) ||
        !copy_optional(scope, &source.problem))
        return false;
    return PUSH(scope, finder->sources->items, finder->sources->count, source);
}

static bool add_model(Finder *finder, const char *path, const char *file, const char *folder) {
    return add(finder,
               (Source){.kind = SOURCE_MODEL, .path = path, .file = file, .folder = folder});
}

static bool add_case_file(Finder *finder, const char *path) {
    return add(finder, (Source){.kind = SOURCE_CASE_FILE, .path = path, .file = path});
}

// Turns the recorded error into a source, unless it is lack of memory.
static bool add_error(Finder *finder, const char *path) {
    const char *problem = scope_error(finder->scope)->message;
    return error_blames_file(finder->scope) &&
           add(finder, (Source){SOURCE_BROKEN, path, path, .problem = problem});
}

static bool add_problem(Finder *finder, const char *path, const char *problem) {
    error_set(finder->scope, ERROR_INPUT, "%s: %s", path, problem);
    return add_error(finder, path);
}

static bool add_unclaimed(Finder *finder, const char *path, const Folder *models) {
    return add_problem(finder, path,
                       models->counts[ENTRY_MODEL]
                           ? "no model claims this data set: there are several .onnx files, and "
                             "none is model.onnx"
                           : "no model claims this data set: there is no .onnx file beside it");
}

// The other models in a case folder are taken for variants of its own, and left alone.
static bool add_other_model(Finder *finder, const Surroundings *around, const Entry *model) {
    Source source = model_in(around, model->path);
    if (model == around->claimer)
        return true;
    if (around->claimer && !source.archive && !nearby_has_files_of(around->nearby, model->path)) {
        LeftOut *left_out = &finder->sources->left_out;
        ++*(is_excluded(finder, model->path) ? &left_out->excluded : &left_out->variants);
        return true;
    }
    source.contested = around->shared_archive && !source.archive && !around->claimer;
    source.folder = source.contested ? around->path : source.folder;
    return add(finder, source);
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

static void listing_start(const Finder *finder, const char *path, Listing *listing) {
    listing->path = path;
    listing->excluded = finder->excluded;
    listing->context = context_for_worker(finder->scope->context);
    listing->scope = scope_open(&listing->context);
}

static void listing_read(void *listings, size_t index, int worker) {
    (void)worker;
    Listing *listing = (Listing *)listings + index;
    const char *path = listing->path;
    listing->read = path &&
                    (stat(path, &listing->status) == 0 || fail_with_errno(&listing->scope, path)) &&
                    look_around(&listing->scope, path, listing->excluded, &listing->around);
}

static bool add_listing(Finder *finder, Listing *listing);

static bool add_entry(Finder *finder, const Surroundings *around, const Entry *entry) {
    LeftOut *left_out = &finder->sources->left_out;
    bool beside_model = around->folder.counts[ENTRY_MODEL];
    switch (entry->kind) {
    case ENTRY_BROKEN_LINK:
        left_out->broken_links += !is_excluded(finder, entry->path);
        return true;
    case ENTRY_CASE_FILE: return add_case_file(finder, entry->path);
    case ENTRY_DATA_SET:
        return around->claimer || (!beside_model && finder->levels_claimed) ||
               add_unclaimed(finder, entry->path, &around->folder);
    case ENTRY_MODEL: return add_other_model(finder, around, entry);
    default: return true;
    }
}

// Reading thousands of small folders takes as long as checking them, so threads share it.
static bool add_entries(Finder *finder, const Surroundings *around) {
    enum { READ_TOGETHER = 64 };
    const Folder *folder = &around->folder;
    size_t window =
        folder->counts[ENTRY_FOLDER] ? (size_t)min_i64((int64_t)folder->count, READ_TOGETHER) : 0;
    Listing *listings = scope_alloc_raw(&finder->scratch, window, sizeof *listings);
    bool ok = listings != NULL;
    for (size_t first = 0, count = 0; ok && first < folder->count; first += count) {
        const Entry *entries = &folder->entries[first];
        count = (size_t)min_i64((int64_t)(folder->count - first), READ_TOGETHER);
        for (size_t i = 0; window && i < count; i++)
            listing_start(finder, entries[i].kind == ENTRY_FOLDER ? entries[i].path : NULL,
                          &listings[i]);
        parallel_for(finder->scope, window ? count : 0, listing_read, listings);
        for (size_t i = 0; i < count; i++) {
            ok = ok && (entries[i].kind == ENTRY_FOLDER ? add_listing(finder, &listings[i])
                                                        : add_entry(finder, around, &entries[i]));
            if (window)
                scope_close(&listings[i].scope);
        }
    }
    scope_free(listings);
    return ok;
}

// The source keeps the folder's entries, so that opening it need not read them again.
static bool add_case_folder(Finder *finder, const Surroundings *around) {
    const Folder *kept = scope_copy(finder->scope, &around->folder, 1, sizeof *kept);
    return kept && add(finder, (Source){.kind = SOURCE_MODEL,
                                        .path = around->path,
                                        .file = around->claimer->path,
                                        .folder = around->path,
                                        .entries = kept,
                                        .nearby = around->nearby});
}

// Other tensor files with no model near may be what `run` left behind, so they are only counted.
static bool add_orphans(Finder *finder, const Surroundings *around) {
    const Folder *folder = &around->folder;
    if (folder->counts[ENTRY_MODEL])
        return !folder_has_tensors(folder) || add_unclaimed(finder, around->path, folder);
    if (finder->levels_claimed)
        return true;
    if (folder_find(folder, ENTRY_OUTPUTS, "outputs.npz") ||
        folder_find(folder, ENTRY_INPUTS, "inputs.npz"))
        return add_unclaimed(finder, around->path, folder);
    for (size_t i = 0; i < folder->count; i++)
        finder->sources->left_out.stray_tensors += entry_holds_tensors(&folder->entries[i]) &&
                                                   !is_excluded(finder, folder->entries[i].path);
    return true;
}

static bool add_contents(Finder *finder, Listing *listing) {
    const Surroundings *around = &listing->around;
    int levels = finder->levels_claimed;
    if (around->claimer || around->nearby)
        scope_merge(finder->scope, &listing->scope);
    if (!(around->claimer ? add_case_folder : add_orphans)(finder, around))
        return false;
    finder->levels_claimed =
        around->folder.counts[ENTRY_MODEL] ? NEARBY_DEPTH : levels - (levels > 0);
    bool ok = add_entries(finder, around);
    finder->levels_claimed = levels;
    return ok;
}

// A folder that was only counted may still be reached by a path that is not excluded.
static bool add_listing(Finder *finder, Listing *listing) {
    if (!listing->read) {
        finder->scope->context->error = listing->context.error;
        return add_error(finder, listing->path);
    }
    bool above = finder->within_excluded;
    finder->within_excluded = is_excluded(finder, listing->path);
    const char *identity =
        text_format(&finder->scratch, "%d:%jx:%jx", finder->within_excluded,
                    (uintmax_t)listing->status.st_dev, (uintmax_t)listing->status.st_ino);
    bool ok = identity && (name_map_get(&finder->visited, identity) != ABSENT ||
                           (name_map_put(&finder->scratch, &finder->visited, identity, 0) &&
                            add_contents(finder, listing)));
    finder->within_excluded = above;
    return ok;
}

static bool search_folder(Finder *finder, const char *path) {
    Listing listing;
    listing_start(finder, path, &listing);
    listing_read(&listing, 0, 0);
    bool ok = add_listing(finder, &listing);
    scope_close(&listing.scope);
    return ok;
}

// A data set that is named itself takes the model of the folder above.
static bool add_data_set(Finder *finder, const char *path) {
    const char *name = path_name(path);
    bool dots = text_equal(name, ".") || text_equal(name, "..");
    const char *above =
        dots ? path_join(&finder->scratch, path, "..") : path_folder(&finder->scratch, path);
    Folder folder;
    if (!above || !folder_list(&finder->scratch, above, &folder))
        return add_error(finder, path);
    const Entry *model = main_model(&folder);
    return model ? add_model(finder, path, model->path, path)
                 : add_unclaimed(finder, path, &folder);
}

static bool add_named_folder(Finder *finder, const char *path) {
    Folder folder;
    if (!folder_list(&finder->scratch, path, &folder))
        return add_error(finder, path);
    bool holds_more = folder.counts[ENTRY_MODEL] || folder.counts[ENTRY_CASE_FILE] ||
                      folder.counts[ENTRY_FOLDER] || folder.counts[ENTRY_DATA_SET];
    bool by_name = is_data_set_name(path_name(path)) && !folder.counts[ENTRY_MODEL];
    return by_name || (folder_has_tensors(&folder) && !holds_more) ? add_data_set(finder, path)
                                                                   : search_folder(finder, path);
}

static const Surroundings *surroundings_of(Finder *finder, const char *file) {
    const Surroundings *last = finder->sources->last_folder;
    const char *path = path_folder(finder->scope, file);
    if (path && last && text_equal(last->path, path))
        return last;
    Surroundings *around = path ? scope_alloc(finder->scope, 1, sizeof *around) : NULL;
    if (!around || !look_around(finder->scope, path, finder->excluded, around))
        return NULL;
    finder->sources->last_folder = around;
    return around;
}

static bool add_named_file(Finder *finder, const char *path) {
    // As a search from the working directory would find, so that a hook agrees with it.
    finder->within_excluded = *path != '/' && path_is_within_excluded(finder->excluded, path);
    if (has_extension(path, ".yaml") || has_extension(path, ".yml"))
        return add_case_file(finder, path);
    if (has_extension(path, ".pb") || has_extension(path, ".npy") || has_extension(path, ".npz"))
        return add_problem(finder, path,
                           "this is a tensor file; name the model, and give tensors with --input "
                           "and --expect");
    const Surroundings *around = surroundings_of(finder, path);
    if (!around) // a folder that cannot be listed may still let its files be read
        return error_blames_file(finder->scope) && add_model(finder, path, path, NULL);
    Source source = model_in(around, path);
    source.named = true;
    if (around->has_data)
        source.folder = around->path;
    return add(finder, source);
}

bool sources_find(Scope *scope, const char *path, const Strings *excluded, Sources *sources) {
    Finder finder = {scope, scope_open(scope->context), excluded, .sources = sources};
    char *trimmed = text_copy(&finder.scratch, path);
    if (!trimmed)
        return false;
    for (size_t length = strlen(trimmed); length > 1 && trimmed[length - 1] == '/';)
        trimmed[--length] = '\0';
    struct stat status;
    bool ok = stat(trimmed, &status) != 0 ? add_problem(&finder, trimmed, strerror(errno))
              : S_ISDIR(status.st_mode)   ? add_named_folder(&finder, trimmed)
                                          : add_named_file(&finder, trimmed);
    scope_close(&finder.scratch);
    return ok;
}
