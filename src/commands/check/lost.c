#include "commands/check/lost.h"

#include "base/name_map.h"
#include "formats/cases/patterns.h"
#include "formats/cases/surroundings.h"
#include "formats/data_file.h"

#include <string.h>

typedef struct {
    Scope scratch;
    const CheckTask *task;
    const Sources *sources;
    NameMap source_at; // by plain path
    NameMap met;       // by key_of. Without a name, it stands for all of a path's cases
    Strings roots;     // the task's paths, plain
} Attendance;

static const char *key_of(Attendance *attendance, const char *path, const char *name) {
    const char *plain = path ? path_plain(&attendance->scratch, path) : NULL;
    return plain ? text_format(&attendance->scratch, "%zu %s%s", strlen(plain), plain, name) : NULL;
}

static bool note_met(Attendance *attendance, const char *path, const char *name) {
    const char *key = key_of(attendance, path, name);
    return key && name_map_put(&attendance->scratch, &attendance->met, key, 0);
}

// A model that cannot be read, or has lost all its data, has one case without a name, which says
// so.
static bool note_result(Attendance *attendance, const CaseResult *result) {
    bool whole = !*result->name && result->verdict != VERDICT_VALID && !result->known &&
                 has_extension(result->path, ".onnx");
    return note_met(attendance, result->path, result->name) &&
           (!result->file || note_met(attendance, result->file, result->name)) &&
           (!whole || note_met(attendance, path_folder(&attendance->scratch, result->path), ""));
}

static bool note_run(Attendance *attendance, const RunResult *run) {
    Scope *scratch = &attendance->scratch;
    Strings *roots = &attendance->roots;
    bool ok = (roots->items = scope_alloc(scratch, attendance->task->paths.count, sizeof(char *)));
    for (; ok && roots->count < attendance->task->paths.count; roots->count++)
        ok = (roots->items[roots->count] =
                  path_plain(scratch, attendance->task->paths.items[roots->count]));
    for (size_t i = 0; ok && i < attendance->sources->count; i++) {
        const char *path = path_plain(scratch, attendance->sources->items[i].path);
        const char *file = path_plain(scratch, attendance->sources->items[i].file);
        ok = path && file && name_map_put(scratch, &attendance->source_at, path, (int)i) &&
             name_map_put(scratch, &attendance->source_at, file, (int)i);
    }
    for (size_t i = 0; ok && i < run->case_count; i++)
        ok = note_result(attendance, &run->cases[i]);
    return ok;
}

static bool lies_under_a_root(const Attendance *attendance, const char *path) {
    for (size_t i = 0; i < attendance->roots.count; i++) {
        const char *root = attendance->roots.items[i];
        size_t length = strlen(root);
        if (length ? strncmp(path, root, length) == 0 && (!path[length] || path[length] == '/')
                   : *path != '/' && strncmp(path, "../", 3) != 0)
            return true;
    }
    return false;
}

static bool is_in_shard(const Attendance *attendance, const CaseName *awaited) {
    int at = name_map_get(&attendance->source_at, awaited->path);
    const Source *source = at == ABSENT ? NULL : &attendance->sources->items[at];
    return shard_holds(attendance->task->shard, source ? source->path : awaited->path,
                       source && source->kind == SOURCE_CASE_FILE ? awaited->name : "");
}

// A pattern may match the case's data, or the model in its folder.
static bool is_excluded(Attendance *attendance, const CaseName *awaited) {
    const Strings *patterns = &attendance->task->excluded;
    const char *path = awaited->path;
    int folder_length =
        (int)(has_extension(path, ".onnx") ? path_name(path) - path : (ptrdiff_t)strlen(path));
    Snippet data =
        snippet_format("%.*s%s%s", folder_length, path,
                       folder_length && path[folder_length - 1] != '/' ? "/" : "", awaited->name);
    Folder folder;
    const Entry *model =
        patterns->count && folder_list(&attendance->scratch, *path ? path : ".", &folder)
            ? main_model(&folder)
            : NULL;
    return path_is_within_excluded(patterns, path) ||
           path_is_within_excluded(patterns, data.text) ||
           (model && path_is_excluded(patterns, model->path));
}

static bool collect_if_lost(Attendance *attendance, const CaseName *awaited, Collector *collector) {
    const char *own = key_of(attendance, awaited->path, awaited->name);
    const char *all = key_of(attendance, awaited->path, "");
    if (!own || !all)
        return false;
    if (name_map_get(&attendance->met, own) != ABSENT ||
        name_map_get(&attendance->met, all) != ABSENT ||
        !lies_under_a_root(attendance, awaited->path) || !is_in_shard(attendance, awaited) ||
        is_excluded(attendance, awaited))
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
    Attendance attendance = {scope_open(collector->scope->context), task, .sources = sources};
    bool ok = note_run(&attendance, collector->run);
    for (size_t i = 0; ok && i < task->awaited.count; i++)
        ok = collect_if_lost(&attendance, &task->awaited.items[i], collector);
    scope_close(&attendance.scratch);
    return ok;
}
