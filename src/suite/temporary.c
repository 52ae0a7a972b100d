#include "suite/temporary.h"

#include "formats/data_file.h"

#include <ftw.h>
#include <stdlib.h>
#include <string.h>

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind;
    if (place->level > 0)
        remove(path);
    return 0;
}

void folder_empty(const char *path) {
    enum { OPEN_FOLDERS = 16 };
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static void remove_tree(void *path) {
    folder_empty(path);
    remove(path);
}

const char *folder_temporary(Scope *scope) {
    const char *chosen = getenv("TMPDIR");
    const char *parent = path_resolve(scope, chosen && *chosen ? chosen : P_tmpdir);
    char *path = parent ? path_join(scope, parent, "convcheck-XXXXXX") : NULL;
    if (path && mkdtemp(path))
        return scope_defer(scope, remove_tree, path) ? path : NULL;
    if (path)
        error_from_errno(scope, parent);
    error_locate(scope, "cannot make a temporary folder (see TMPDIR)");
    return NULL;
}
