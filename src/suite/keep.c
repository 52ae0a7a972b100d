#include "suite/keep.h"

#include "formats/data_file.h"
#include "suite/case_folder.h"
#include "suite/evidence.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// An earlier run's reproducer may be what this run is reading, so none is replaced.
static char *unused_folder(Scope *scope, const char *keep, const char *name) {
    const char *stem = path_join(scope, keep, name);
    char *folder = stem ? text_copy(scope, stem) : NULL;
    for (int number = 2; folder && path_exists(folder); number++)
        folder = text_format(scope, "%s-%d", stem, number);
    return folder;
}

static bool write_bytes(Scope *scope, const char *folder, const char *name, const void *bytes,
                        size_t size) {
    const char *path = path_join(scope, folder, name);
    NewFile *file = path ? file_create(scope, path) : NULL;
    if (file)
        fwrite(bytes, 1, size, file->stream);
    return file && file_commit(scope, file);
}

static bool copy_into(Scope *scope, const char *folder, const char *path) {
    FileBytes bytes;
    return file_read(scope, path, &bytes) &&
           write_bytes(scope, folder, path_name(path), bytes.data, bytes.size);
}

// The script has one tolerance for all values: midway to the worst error, if that is finite.
static double script_tolerance(const Observation *seen) {
    static const double LOOSE = 1e-3;
    const OutputResult *output = differing_output(&seen->result);
    if (!output || !output->has_worst)
        return LOOSE;
    double error = fabs(output->worst.stored - output->worst.reference);
    return isfinite(error) ? fmax(output->worst.allowed, error / 2) : LOOSE;
}

// It also allows each value a few roundings in its type, which is less than any allowance here.
static double script_relative(const Observation *seen) {
    enum { ROUNDINGS = 4 };
    return seen->outputs.count ? ROUNDINGS * dtype_roundoff(seen->outputs.items[0].tensor.type) : 0;
}

// A shipped adapter is copied, and runs in the script's own interpreter. Any other runs as it did.
static bool write_settings(Scope *scope, const Keep *keep, const char *folder,
                           const Observation *seen) {
    const AdapterOptions *adapter = keep->adapter;
    bool shipped = adapter->scripts.count > 0;
    const char *from = shipped ? "." : path_resolve(scope, ".");
    if (!from)
        return false;
    json_t *command = json_array();
    bool ok = true;
    for (size_t i = shipped; ok && adapter->command[i]; i++) {
        const char *word = shipped && i == 1 ? path_name(adapter->command[i]) : adapter->command[i];
        ok = json_array_append_new(command, json_string(word)) == 0;
    }
    json_t *settings =
        json_pack("{ss? sb so ss sf sf sf}", "runtime", keep->runtime, "python", shipped, "command",
                  command, "folder", from, "timeout", adapter->timeout, "tolerance",
                  script_tolerance(seen), "relative", script_relative(seen));
    char *text = ok ? json_dumps(settings, JSON_INDENT(2)) : NULL;
    ok = text ? write_bytes(scope, folder, "reproduce.json", text, strlen(text))
              : fail(scope, ERROR_INPUT, "--keep needs the adapter's command and folder in UTF-8");
    free(text);
    json_decref(settings);
    return ok;
}

static bool write_script(Scope *scope, const Keep *keep, const char *folder,
                         const Observation *seen) {
    if (keep->adapter->function) // no script can start it
        return true;
    bool ok = copy_into(scope, folder, keep->script) && write_settings(scope, keep, folder, seen);
    for (size_t i = 0; ok && i < keep->adapter->scripts.count; i++)
        ok = copy_into(scope, folder, keep->adapter->scripts.items[i]);
    return ok;
}

// The runtime's answer is a case of its own, and hidden so that `check` and `test` on the
// reproducer pass it over.
static bool write_answer(Scope *scope, const Keep *keep, const char *folder, Case asked,
                         const Observation *seen) {
    const char *actual = path_join(scope, folder, ".actual");
    asked.stored = seen->outputs;
    return actual && (!asked.stored.count || cases_write_folder(scope, &asked, 1, actual)) &&
           write_script(scope, keep, folder, seen);
}

const char *keep_part(Scope *scope, const Keep *keep, const Case *part, const Observation *seen) {
    Scope scratch = scope_open(scope->context);
    const char *folder = unused_folder(scope, keep->folder, "part");
    bool ok = folder && cases_write_folder(&scratch, part, 1, folder) &&
              write_answer(&scratch, keep, folder, *part, seen);
    scope_close(&scratch);
    return ok ? folder : NULL;
}

const char *keep_reproducer(Scope *scope, const Keep *keep, const char *name,
                            const Shrunk *shrunk) {
    Scope scratch = scope_open(scope->context);
    const char *folder = unused_folder(scope, keep->folder, name);
    Requests requests;
    bool ok =
        folder && recipe_write_folder(&scratch, &shrunk->recipe, shrunk->seed, folder) &&
        recipe_requests(&scratch, &shrunk->recipe, shrunk->seed, &requests) &&
        write_answer(&scratch, keep, folder, requests.items[shrunk->seen.request], &shrunk->seen);
    scope_close(&scratch);
    return ok ? folder : NULL;
}
