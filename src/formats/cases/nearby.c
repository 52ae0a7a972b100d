#include "formats/cases/nearby.h"

#include "formats/cases/patterns.h"
#include "formats/cases/words.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Scope *scope;
    const Strings *excluded;
    size_t prefix; // the length of the models' folder in a path
    Nearby nearby;
    bool only_standard;
} Gathering;

static bool add_files(Gathering *gathering, const Folder *folder, int depth);

// One that cannot be listed is reported by a search that meets it.
static bool add_folder(Gathering *gathering, const char *path, int depth) {
    Scope scratch = scope_open(gathering->scope->context);
    Folder folder;
    bool ok = folder_list(&scratch, path, &folder)
                  ? folder.counts[ENTRY_MODEL] || add_files(gathering, &folder, depth)
                  : error_blames_file(&scratch);
    scope_close(&scratch);
    return ok;
}

bool is_a_convs_tensor(const char *name) {
    int end = 0;
    (void)sscanf(name, "conv_%*[0-9]_%*[inout]%*[p]ut.%n", &end);
    return end > 0;
}

static bool add_files(Gathering *gathering, const Folder *folder, int depth) {
    Nearby *nearby = &gathering->nearby;
    for (size_t i = 0, position = 0; i < folder->count; i++) {
        const Entry *entry = &folder->entries[i];
        bool is_folder = entry->kind == ENTRY_FOLDER || (entry->kind == ENTRY_DATA_SET && depth);
        if (path_is_excluded(gathering->excluded, entry->path))
            continue;
        if (is_folder && depth < NEARBY_DEPTH && !add_folder(gathering, entry->path, depth + 1))
            return false;
        if (!entry_holds_tensors(entry) || is_a_convs_tensor(entry->name))
            continue;
        const char *path = text_copy(gathering->scope, entry->path);
        NearbyFile *file = path ? APPEND(gathering->scope, nearby->files, nearby->count) : NULL;
        if (!file)
            return false;
        bool standard = !depth && (entry->kind == ENTRY_INPUTS || entry->kind == ENTRY_OUTPUTS);
        *file = (NearbyFile){path, path + gathering->prefix, NULL, position++, standard};
        gathering->only_standard &= standard;
    }
    return true;
}

// The longest run of the file's words that is a model's name, so that net_int8 beats net.
static int find_owner(const NameMap *models, const NearbyFile *file) {
    Snippet words = words_of_path(file->name);
    int owner = ABSENT, longest = 0;
    for (const char *first = words.text; first; first = strchr(first + 1, ' '))
        for (const char *last = first; (last = strchr(last + 1, ' '));) {
            int length = (int)(last - first) + 1;
            int model = name_map_get(models, snippet_format("%.*s", length, first).text);
            if (model != ABSENT && length > longest) {
                owner = model;
                longest = length;
            }
        }
    return owner;
}

static bool find_owners(Scope *scope, Nearby *nearby) {
    Scope scratch = scope_open(scope->context);
    NameMap models = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < nearby->models.count; i++) {
        const char *words =
            text_copy(&scratch, words_of_path(path_name(nearby->models.items[i])).text);
        ok = words && name_map_put(&scratch, &models, words, (int)i);
    }
    for (size_t i = 0; ok && i < nearby->count; i++) {
        int owner = nearby->files[i].standard ? ABSENT : find_owner(&models, &nearby->files[i]);
        nearby->files[i].owner = owner == ABSENT ? NULL : path_name(nearby->models.items[owner]);
    }
    scope_close(&scratch);
    return ok;
}

static int compare_files(const void *a, const void *b) {
    return strverscmp(((const NearbyFile *)a)->name, ((const NearbyFile *)b)->name);
}

bool nearby_gather(Scope *scope, const Folder *folder, const Strings *excluded,
                   const Nearby **nearby) {
    const Entry *model = folder_find(folder, ENTRY_MODEL, NULL);
    *nearby = NULL;
    if (!model)
        return true;
    Gathering gathering = {scope, excluded, (size_t)(model->name - model->path),
                           .only_standard = true};
    Nearby *found = &gathering.nearby;
    if (!add_files(&gathering, folder, 0))
        return false;
    if (gathering.only_standard)
        return true;
    qsort(found->files, found->count, sizeof *found->files, compare_files);
    found->models.items = scope_alloc(scope, folder->counts[ENTRY_MODEL], sizeof(char *));
    for (size_t i = 0; found->models.items && i < folder->count; i++)
        if (folder->entries[i].kind == ENTRY_MODEL)
            found->models.items[found->models.count++] = folder->entries[i].path;
    return found->models.items && (found->models.count == 1 || find_owners(scope, found)) &&
           (*nearby = scope_copy(scope, found, 1, sizeof *found));
}

bool nearby_has_files_of(const Nearby *nearby, const char *model) {
    for (size_t i = 0; nearby && i < nearby->count; i++)
        if (nearby->files[i].owner && text_equal(nearby->files[i].owner, path_name(model)))
            return true;
    return false;
}
