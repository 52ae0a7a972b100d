#include "cli/installed.h"

#include "base/text.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

char *installed_path(Scope *scope, const char *name) {
    static const char *const FOLDERS[] = {DATA_IN_BUILD_TREE, DATA_FROM_PROGRAM};
    char program[PATH_MAX], found[PATH_MAX];
    if (!realpath("/proc/self/exe", program)) {
        error_set(scope, ERROR_INPUT, "cannot tell where convcheck lies: %s", strerror(errno));
        return NULL;
    }
    const char *home = dirname(program);
    for (size_t i = 0; i < COUNT_OF(FOLDERS); i++) {
        const char *path = text_format(scope, "%s/%s/%s", home, FOLDERS[i], name);
        if (!path)
            return NULL;
        if (realpath(path, found))
            return text_copy(scope, found);
    }
    error_set(scope, ERROR_INPUT, "%s/%s/%s is missing; install convcheck again", home,
              DATA_FROM_PROGRAM, name);
    return NULL;
}
