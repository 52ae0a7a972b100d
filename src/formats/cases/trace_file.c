#include "formats/cases/trace_file.h"

#include "formats/numpy/npy.h"

#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <string.h>

typedef struct {
    const char *path;
    const ArchivedArray *array; // optional
} Location;

typedef struct {
    Trace trace;
    size_t count;
    Location *locations; // one for each item
} Files;

static bool load(void *state, Scope *scope, size_t index, Tensor *tensor) {
    const Location *location = &((const Files *)state)->locations[index];
    if (location->array)
        return npz_load(scope, location->array, tensor) ||
               fail_at(scope, "%s: array '%s'", location->path, location->array->name);
    NamedTensor read;
    if (!tensor_file_read(scope, location->path, &read))
        return false;
    bool same = read.tensor.type == tensor->type && shape_equal(&read.tensor.shape, &tensor->shape);
    *tensor = read.tensor;
    return same ||
           fail(scope, ERROR_INPUT, "%s: the file changed while it was read", location->path);
}

static bool add_item(Scope *scope, Files *files, const char *name, const Tensor *tensor,
                     Location location) {
    TraceItem item = {name, tensor_declare(tensor->type, tensor->shape), .value = ABSENT};
    return name && PUSH(scope, files->trace.items, files->trace.count, item) &&
           PUSH(scope, files->locations, files->count, location);
}

// A tensor without a name of its own goes by `name`, without the extension.
static bool add_file(Scope *scope, Files *files, const char *path, const char *name) {
    if (has_extension(path, ".npz")) {
        ArchivedArrays arrays;
        bool ok = npz_list(scope, path, &arrays);
        for (size_t i = 0; ok && i < arrays.count; i++)
            ok = add_item(scope, files, arrays.items[i].name, &arrays.items[i].declared,
                          (Location){path, &arrays.items[i]});
        return ok;
    }
    Scope scratch = scope_open(scope->context);
    NamedTensor read;
    bool ok =
        tensor_file_read(&scratch, path, &read) &&
        add_item(scope, files,
                 *read.name ? text_copy(scope, read.name)
                            : text_format(scope, "%.*s", (int)(strrchr(name, '.') - name), name),
                 &read.tensor, (Location){.path = path});
    scope_close(&scratch);
    return ok;
}

static int compare_names(const FTSENT **a, const FTSENT **b) {
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

// A name with slashes, as exporters give, makes folders when a tensor is saved under it.
static bool add_found(Scope *scope, Files *files, FTS *tree, FTSENT *found) {
    const char *name = found->fts_name;
    if (found->fts_level && *name == '.') {
        fts_set(tree, found, FTS_SKIP);
        return true;
    }
    if ((errno = found->fts_errno))
        return fail_with_errno(scope, found->fts_path);
    bool is_folder =
        found->fts_info == FTS_D || found->fts_info == FTS_DP || found->fts_info == FTS_DC;
    if (is_folder || (found->fts_level && !has_extension(name, ".npy") &&
                      !has_extension(name, ".pb") && !has_extension(name, ".npz")))
        return true;
    const char *path = text_copy(scope, found->fts_path);
    if (!path)
        return false;
    const char *inner = found->fts_level ? path + strlen(files->trace.origin) : path_name(path);
    return add_file(scope, files, path, inner + (*inner == '/'));
}

const Trace *trace_open(Scope *scope, const char *path) {
    Files *files = scope_alloc(scope, 1, sizeof *files);
    char *roots[] = {text_copy(scope, path), NULL};
    if (!files || !roots[0])
        return NULL;
    files->trace = (Trace){roots[0], .load = load, .state = files};
    FTS *tree = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, compare_names);
    bool ok = tree || fail_with_errno(scope, path);
    for (FTSENT *found; ok && (found = fts_read(tree));)
        ok = add_found(scope, files, tree, found);
    if (tree)
        fts_close(tree);
    ok = ok &&
         (files->count ||
          fail(scope, ERROR_INPUT,
               "%s: holds no tensor; give an .npz file, or a folder of .npy or .pb files", path));
    return ok ? &files->trace : NULL;
}

bool trace_open_beside(Scope *scope, const char *folder, const Trace **trace) {
    const char *archive = path_join(scope, folder, "trace.npz");
    const char *files = path_join(scope, folder, "trace");
    if (!archive || !files)
        return false;
    if (path_exists(archive) && path_exists(files))
        return fail(scope, ERROR_INPUT, "%s: has both trace.npz and trace/; keep one", folder);
    const char *path = path_exists(archive) ? archive : files;
    return !path_exists(path) || (*trace = trace_open(scope, path));
}

bool is_a_traces_file(const char *path, const char *name, const char *given) {
    bool found = text_equal(path_name(name), "trace.npz") || strstr(name, "trace/") == name ||
                 strstr(name, "/trace/") || (given && file_same(path, given));
    for (const char *slash = name; given && !found && (slash = strchr(slash, '/')); slash++) {
        char folder[PATH_MAX];
        (void)snprintf(folder, sizeof folder, "%.*s", (int)(strlen(path) - strlen(slash)), path);
        found = file_same(folder, given);
    }
    return found;
}
