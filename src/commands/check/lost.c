#include "commands/check/lost.h"

#include "base/name_map.h"
#include "formats/cases/data_file.h"
#include "formats/cases/surroundings.h"

#include <string.h>

typedef struct {
    Scope scratch;
    const CheckTask *task;
    const Sources *sources;
    NameMap source_at; // by plain path
    NameMap met;       // by key_of. Without a name, it stands for all of a path's cases
    Strings roots;     // the task's paths, plain
} Census;

static const char *key_of(Census *census, const char *path, const char *name) {
    const char *plain = path ? path_plain(&census->scratch, path) : NULL;
    return plain ? text_format(&census->scratch, "%zu %s%s", strlen(plain), plain, name) : NULL;
}

static bool note_met(Census *census, const char *path, const char *name) {
    const char *key = key_of(census, path, name);
    return key && name_map_put(&census->scratch, &census->met, key, 0);
}

// A model that cannot be read, or has lost all its data, has one case without a name, which says
// so.
static bool note_result(Census *census, const CaseResult *result) {
    bool whole = !*result->name && result->verdict != VERDICT_VALID && !result->known &&
                 has_extension(result->path, ".onnx");
    return note_met(census, result->path, result->name) &&
           (!result->file || note_met(census, result->file, result->name)) &&
           (!whole || note_met(census, path_folder(&census->scratch, result->path), ""));
}

static bool take_census(Census *census, const RunResult *run) {
    Scope *scratch = &census->scratch;
    Strings *roots = &census->roots;
    bool ok = (roots->items = scope_alloc(scratch, census->task->paths.count, sizeof(char *)));
    for (; ok && roots->count < census->task->paths.count; roots->count++)
        ok = (roots->items[roots->count] =
                  path_plain(scratch, census->task->paths.items[roots->count]));
    for (size_t i = 0; ok && i < census->sources->count; i++) {
        const char *path = path_plain(scratch, census->sources->items[i].path);
        const char *file = path_plain(scratch, census->sources->items[i].file);
        ok = path && file && name_map_put(scratch, &census->source_at, path, (int)i) &&
             name_map_put(scratch, &census->source_at, file, (int)i);
    }
    for (size_t i = 0; ok && i < run->case_count; i++)
        ok = note_result(census, &run->cases[i]);
    return ok;
}

static bool lies_under_a_root(const Census *census, const char *path) {
    for (size_t i = 0; i < census->roots.count; i++) {
        const char *root = census->roots.items[i];
        size_t length = strlen(root);
        if (length ? strncmp(path, root, length) == 0 && (!path[length] || path[length] == '/')
                   : *path != '/' && strncmp(path, "../", 3) != 0)
            return true;
    }
    return false;
}

static bool is_in_shard(const Census *census, const CaseName *awaited) {
    int at = name_map_get(&census->source_at, awaited->path);
    const Source *source = at == ABSENT ? NULL : &census->sources->items[at];
    return shard_holds(census->task->shard, source ? source->path : awaited->path,
                       source && source->kind == SOURCE_CASE_FILE ? awaited->name : "");
}

// A pattern may match the case's data, or the model in its folder.
static bool is_excluded(Census *census, const CaseName *awaited) {
    const Strings *patterns = &census->task->excluded;
    const char *path = awaited->path;
    int folder_length =
        (int)(has_extension(path, ".onnx") ? path_name(path) - path : (ptrdiff_t)strlen(path));
    Snippet data =
        snippet_format("%.*s%s%s", folder_length, path,
                       folder_length && path[folder_length - 1] != '/' ? "/" : "", awaited->name);
    Folder folder;
    const Entry *model =
        patterns->count && folder_list(&census->scratch, *path ? path : ".", &folder)
            ? main_model(&folder)
            : NULL;
    return path_is_within_excluded(patterns, path) ||
           path_is_within_excluded(patterns, data.text) ||
           (model && path_is_excluded(patterns, model->path));
}

static bool collect_if_lost(Census *census, const CaseName *awaited, Collector *collector) {
    const char *own = key_of(census, awaited->path, awaited->name);
    const char *all = key_of(census, awaited->path, "");
    if (!own || !all)
        return false;
    if (name_map_get(&census->met, own) != ABSENT || name_map_get(&census->met, all) != ABSENT ||
        !lies_under_a_root(census, awaited->path) || !is_in_shard(census, awaited) ||
        is_excluded(census, awaited))
        return true;
    Scope holder = scope_open(collector->scope->context);
    return collect(collector, &holder,
                   &(CaseResult){*awaited->path ? awaited->path : ".", awaited->name,
                                 .verdict = VERDICT_UNCHECKED,
                                 .message =
                                     "The baseline has expected outputs for this case, and "
                                     "now it is gone. If that is meant, record a new baseline."});
}

bool collect_lost_cases(const CheckTask *task, const Sources *sources, Collector *collector) {
    if (!task->awaited.count || task->options.data.expects.count)
        return true;
    Census census = {scope_open(collector->scope->context), task, .sources = sources};
    bool ok = take_census(&census, collector->run);
    for (size_t i = 0; ok && i < task->awaited.count; i++)
        ok = collect_if_lost(&census, &task->awaited.items[i], collector);
    scope_close(&census.scratch);
    return ok;
}
