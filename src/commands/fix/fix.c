// Writes the new files into a folder of their own, and gives them their names once they have
// passed.
#include "commands/fix/fix.h"

#include "commands/fix/repair.h"
#include "formats/cases/nearby.h"
#include "formats/data_file.h"

#include "commands/overwrite.h"
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MODEL, DATA, FILE_COUNT };

typedef struct {
    char *folder;
    const char *staged[FILE_COUNT], *final[FILE_COUNT];
} Staging;

static bool spare_stored_data(Scope *scope, const char *target, const char *path, bool top) {
    Folder folder;
    bool ok = folder_list(scope, path, &folder);
    for (size_t i = 0; ok && i < folder.count; i++) {
        const Entry *entry = &folder.entries[i];
        if (entry->kind == ENTRY_DATA_SET)
            ok = !top || spare_stored_data(scope, target, entry->path, false);
        else if (entry->kind != ENTRY_MODEL && entry->kind != ENTRY_FOLDER)
            ok = spare_file(scope, target, entry->path);
    }
    return ok;
}

static bool may_replace(Scope *scope, const FixTask *task, const Source *source,
                        const char *target) {
    struct stat status;
    if (stat(target, &status) != 0)
        return true;
    if (!S_ISREG(status.st_mode))
        return fail(scope, ERROR_INPUT, "%s: exists and is not a regular file", target);
    for (size_t i = 0; source->nearby && i < source->nearby->count; i++)
        if (!spare_file(scope, target, source->nearby->files[i].path))
            return false;
    return spare_file(scope, target, source->file) &&
           spare_data(scope, target, &task->choice.data) &&
           (!source->folder || spare_stored_data(scope, target, source->folder, true));
}

static bool find_model(Scope *scope, const char *path, Source *source) {
    Sources sources = {0};
    if (!sources_find(scope, path, NULL, &sources))
        return false;
    if (sources.count != 1)
        return fail(scope, ERROR_INPUT,
                    "%s: holds %zu models and case files, but fix takes one model", path,
                    sources.count);
    *source = sources.items[0];
    return source->kind != SOURCE_CASE_FILE ||
           fail(scope, ERROR_INPUT, "%s: is a case file, but fix takes an .onnx model",
                source->file);
}

static void discard(void *resource) {
    const Staging *staging = resource;
    for (int i = 0; i < FILE_COUNT; i++)
        if (staging->staged[i])
            unlink(staging->staged[i]);
    rmdir(staging->folder);
}

static Staging *stage(Scope *scope, const char *output) {
    Staging *staging = scope_alloc(scope, 1, sizeof *staging);
    const char *home = staging ? path_folder(scope, output) : NULL;
    char *folder = home ? path_join(scope, home, ".convcheck-XXXXXX") : NULL;
    if (!folder || (!path_exists(home) && !folder_prepare(scope, home, true)))
        return NULL;
    staging->folder = mkdtemp(folder);
    if (!staging->folder) {
        error_from_errno(scope, output);
        return NULL;
    }
    bool ok = true;
    for (int i = 0; ok && i < FILE_COUNT; i++) {
        staging->final[i] = text_format(scope, "%s%s", output, i == DATA ? ".data" : "");
        staging->staged[i] =
            staging->final[i] ? path_join(scope, folder, path_name(staging->final[i])) : NULL;
        ok = staging->staged[i] != NULL;
    }
    return scope_defer(scope, discard, staging) && ok ? staging : NULL;
}

static bool write_checked(Scope *scope, const FixTask *task, const Source *source,
                          const Repair *repair, Fixed *fixed) {
    const Staging *staging = stage(scope, task->output);
    Strings external = {0};
    if (!staging || !onnx_edit_model(scope, source->file, &repair->rewriter.edit,
                                     staging->staged[MODEL], staging->staged[DATA], &external))
        return false;
    int count = external.count ? FILE_COUNT : 1;
    for (size_t i = 0; i < external.count; i++)
        if (!spare_file(scope, staging->final[MODEL], external.items[i]) ||
            !spare_file(scope, staging->final[DATA], external.items[i]))
            return false;
    if (external.count && !may_replace(scope, task, source, staging->final[DATA]))
        return false;
    if (!repair_verify(scope, repair, staging->staged[MODEL], &fixed->checked))
        return fail_at(scope, "%s was not written", task->output);
    for (int i = count; i-- > 0;)
        if (rename(staging->staged[i], staging->final[i]) != 0)
            return fail_with_errno(scope, staging->final[i]);
    fixed->data_path = external.count ? staging->final[DATA] : NULL;
    return true;
}

bool task_fix(Scope *scope, const FixTask *task, Fixed *fixed) {
    Repair *repair = scope_alloc(scope, 1, sizeof *repair);
    Source source;
    if (!*path_name(task->output))
        return fail(scope, ERROR_INPUT, "-o '%s' names no file", task->output);
    if (!repair || !find_model(scope, task->choice.path, &source) ||
        !may_replace(scope, task, &source, task->output) || !repair_plan(scope, task, repair) ||
        !repair_shapes(scope, repair))
        return false;
    *fixed = (Fixed){.path = task->output,
                     .change_count = repair->rewrite_count,
                     .changes = scope_alloc(scope, repair->rewrite_count, sizeof(NodeChange)),
                     .shape_count = repair->rewriter.edit.shape_count,
                     .shapes = repair->rewriter.edit.shapes};
    for (size_t i = 0; fixed->changes && i < fixed->change_count; i++)
        fixed->changes[i] = repair->rewrites[i].change;
    return fixed->changes && write_checked(scope, task, &source, repair, fixed);
}
