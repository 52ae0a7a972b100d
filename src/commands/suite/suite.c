#include "commands/suite/suite.h"

#include "base/file.h"
#include "suite/case_folder.h"

bool task_suite(Scope *scope, const SuiteOptions *options, const char *folder, bool force,
                Suite *written) {
    bool ok = folder_prepare(scope, folder, force) && suite_generate(scope, options, written);
    for (size_t i = 0; ok && i < written->count; i++) {
        const SuiteCase *made = &written->cases[i];
        const char *path = path_join(scope, folder, made->name);
        ok = path && scope_progress(scope, "writing", i, written->count) &&
             recipe_write_folder(scope, &made->recipe, options->seed, path);
        scope_free(path);
    }
    return ok;
}
