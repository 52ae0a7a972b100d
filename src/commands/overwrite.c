#include "commands/overwrite.h"

#include "base/file.h"

#include <string.h>

// Both the name and the file may hold '='.
bool words_name_file(const Strings *words, const char *path) {
    for (size_t i = 0; i < words->count; i++)
        for (const char *rest = words->items[i]; rest;) {
            if (file_same(rest, path))
                return true;
            rest = strchr(rest, '=');
            rest = rest ? rest + 1 : NULL;
        }
    return false;
}

static bool refuse(Scope *scope, const char *target) {
    return fail(scope, ERROR_INPUT, "%s: is an input of this run, so it is not replaced", target);
}

bool spare_file(Scope *scope, const char *target, const char *input) {
    return !file_same(target, input) || refuse(scope, target);
}

bool spare_data(Scope *scope, const char *target, const DataOptions *data) {
    return !(words_name_file(&data->inputs, target) || words_name_file(&data->expects, target)) ||
           refuse(scope, target);
}
