// From a path to the models and case files that it holds.
#include "formats/cases/source.h"

#include "base/name_map.h"
#include "base/pool.h"
#include "formats/cases/data_file.h"
#include "formats/cases/folder.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    Scope *scope;
    Scope scratch;
    const Strings *excluded;
    Sources *sources;
    NameMap visited; // folders, by device and inode: links may lead to one twice, or in a circle
} Search;

static const char *without_dot_slash(const char *path) {
    while (path[0] == '.' && path[1] == '/')
        path += 2;
    return path;
}

bool path_matches(const char *pattern, const char *path) {
    Snippet folder = snippet_format("%s", without_dot_slash(pattern));
    size_t length = strlen(folder.text);
    bool trim = length > 1 && text_ends_with(pattern, "/") && length + 1 < sizeof folder.text;
    if (trim)
        folder.text[length - 1] = '\0';
    pattern = trim ? folder.text : without_dot_slash(pattern);
    return fnmatch(pattern, without_dot_slash(path), FNM_LEADING_DIR) == 0 ||
           fnmatch(pattern, path_name(path), 0) == 0;
}

static bool is_excluded(const Search *search, const char *path) {
    for (size_t i = 0; search->excluded && i < search->excluded->count; i++)
        if (path_matches(search->excluded->items[i], path))
            return true;
    return false;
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
    if (is_excluded(search, source.path) || is_excluded(search, source.file))
        return true;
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

// The one that the folder's data belongs to, or NULL.
static const Entry *main_model(const Folder *folder) {
    return folder_find(folder, ENTRY_MODEL, folder->counts[ENTRY_MODEL] == 1 ? NULL : "model.onnx");
}

static bool has_data_sets(const Folder *folder) {
    return folder->counts[ENTRY_DATA_SET] || folder_has_tensors(folder);
}

static bool has_shared_archive(const Folder *folder) {
    for (size_t i = 0; folder->counts[ENTRY_ARCHIVE] && i < folder->count; i++)
        if (folder->entries[i].kind == ENTRY_ARCHIVE &&
            !folder_owner_of(folder, &folder->entries[i]))
            return true;
    return false;
}

// What the entries of one folder have in common.
typedef struct Surroundings {
    const char *path;
    Folder folder;
    bool shared_archive;
    const Entry *claimer; // the model that makes this a case folder, or NULL
} Surroundings;

static bool look_around(Scope *scope, const char *path, Surroundings *around) {
    const Folder *folder = &around->folder;
    *around = (Surroundings){.path = path};
    if (!folder_list(scope, path, &around->folder))
        return false;
    around->shared_archive = has_shared_archive(folder);
    around->claimer = has_data_sets(folder) || around->shared_archive ? main_model(folder) : NULL;
    return true;
}

// With the archive of its own name, unless the whole folder is the model's.
static Source model_in(const Surroundings *around, const char *file) {
    bool claims = around->claimer && text_equal(around->claimer->name, path_name(file));
    const Entry *own = claims ? NULL : folder_archive_of(&around->folder, file);
    return (Source){.kind = SOURCE_MODEL,
                    .path = file,
                    .file = file,
                    .folder = own ? around->path : NULL,
                    .archive = own ? own->path : NULL};
}

// The other models in a case folder are taken for variants of its own, and left alone.
static bool add_other_model(Search *search, const Surroundings *around, const Entry *model) {
    Source source = model_in(around, model->path);
    if (around->claimer && !source.archive)
        return true;
    source.contested = around->shared_archive && !source.archive;
    source.folder = source.contested ? around->path : source.folder;
    return add(search, source);
}

// One folder, read on any thread.
typedef struct {
    const char *path; // NULL if there is nothing to read
    Context context;
    Scope scope;
    bool read;
    struct stat status;
    Surroundings around;
} Listing;

static void listing_start(const Search *search, const char *path, Listing *listing) {
    listing->path = path && !is_excluded(search, path) ? path : NULL;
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
                    look_around(&listing->scope, path, &listing->around);
}

static bool add_listing(Search *search, Listing *listing);

static bool add_entry(Search *search, const Surroundings *around, const Entry *entry) {
    switch (entry->kind) {
    case ENTRY_CASE_FILE: return add_case_file(search, entry->path);
    case ENTRY_DATA_SET:
        return around->claimer || add_unclaimed(search, entry->path, &around->folder);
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
static bool add_case_folder(Search *search, Listing *listing) {
    const Surroundings *around = &listing->around;
    const Folder *kept = scope_copy(search->scope, &around->folder, 1, sizeof *kept);
    scope_merge(search->scope, &listing->scope);
    return kept && add(search, (Source){.kind = SOURCE_MODEL,
                                        .path = around->path,
                                        .file = around->claimer->path,
                                        .folder = around->path,
                                        .entries = kept});
}

static bool add_contents(Search *search, Listing *listing) {
    const Surroundings *around = &listing->around;
    const Folder *folder = &around->folder;
    // Loose tensor files with no model near are what `run` leaves behind.
    bool orphaned = folder->counts[ENTRY_MODEL]
                        ? folder_has_tensors(folder)
                        : folder_find(folder, ENTRY_OUTPUTS, "outputs.npz") ||
                              folder_find(folder, ENTRY_INPUTS, "inputs.npz");
    return (around->claimer ? add_case_folder(search, listing)
                            : !orphaned || add_unclaimed(search, around->path, folder)) &&
           add_entries(search, around);
}

static bool add_listing(Search *search, Listing *listing) {
    if (!listing->path)
        return true;
    if (!listing->read) {
        search->scope->context->error = listing->context.error;
        return add_error(search, listing->path);
    }
    const char *identity =
        text_format(&search->scratch, "%jx:%jx", (uintmax_t)listing->status.st_dev,
                    (uintmax_t)listing->status.st_ino);
    return identity && (name_map_get(&search->visited, identity) != ABSENT ||
                        (name_map_put(&search->scratch, &search->visited, identity, 0) &&
                         add_contents(search, listing)));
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
    return folder_has_tensors(&folder) && !holds_more ? add_data_set(search, path)
                                                      : search_folder(search, path);
}

static const Surroundings *surroundings_of(Search *search, const char *file) {
    const Surroundings *last = search->sources->last_folder;
    const char *path = path_folder(search->scope, file);
    if (path && last && text_equal(last->path, path))
        return last;
    Surroundings *around = path ? scope_alloc(search->scope, 1, sizeof *around) : NULL;
    if (!around || !look_around(search->scope, path, around))
        return NULL;
    search->sources->last_folder = around;
    return around;
}

static bool add_named_file(Search *search, const char *path) {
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
    if (has_data_sets(&around->folder) || around->shared_archive)
        source.folder = around->path;
    return add(search, source);
}

bool sources_find(Scope *scope, const char *path, const Strings *excluded, Sources *sources) {
    Search search = {scope, scope_open(scope->context), excluded, sources, {0}};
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
