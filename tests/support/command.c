#include "support/command.h"

#include "base/file.h"
#include "report/json_value.h"

#include <ctype.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

const char *read_text_file(Scope *scope, const char *path) {
    FileBytes bytes;
    assert_ok(scope, file_read(scope, path, &bytes));
    const char *text = text_format(scope, "%.*s", (int)bytes.size, (const char *)bytes.data);
    assert_ok(scope, text);
    return text;
}

Finished run_program(Scope *scope, const char *folder, const char *const *arguments) {
    const char *logs = temporary_folder(scope);
    const char *output = write_file(scope, logs, "output", "", 0);
    const char *errors = write_file(scope, logs, "errors", "", 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output, O_WRONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, errors, O_WRONLY, 0);
    if (folder)
        posix_spawn_file_actions_addchdir_np(&actions, folder);
    pid_t child = 0;
    int error = posix_spawnp(&child, arguments[0], &actions, NULL, (char **)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        test_failed(__FILE__, __LINE__,
                    snippet_format("%s: %s", arguments[0], strerror(error)).text);
    int status = 0;
    require(waitpid(child, &status, 0) == child);

    Finished finished = {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                         read_text_file(scope, output), read_text_file(scope, errors), NULL};
    // A sanitizer's exit status is also that of a failed case.
    if (strstr(finished.errors, "Sanitizer") || strstr(finished.errors, ": runtime error: "))
        test_failed(__FILE__, __LINE__, finished.errors);
    finished.json = json_loads(finished.output, 0, NULL);
    assert_ok(scope, !finished.json || json_keep(scope, finished.json));
    return finished;
}

Finished run_shell(Scope *scope, const char *folder, const char *script) {
    const char *whole = text_format(scope, "PATH=${0%%/*}:$PATH; set -o pipefail\n%s", script);
    assert_ok(scope, whole);
    return run_program(scope, folder,
                       (const char *[]){"bash", "-c", whole, CONVCHECK_PROGRAM, NULL});
}

void check_status(Finished finished, int expected, const char *file, int line) {
    if (finished.status == expected)
        return;
    fprintf(stderr, "%.4000s%s", finished.output, finished.errors);
    test_failed(file, line,
                snippet_format("the status is %d, not %d", finished.status, expected).text);
}

json_t *json_at(const json_t *root, const char *path) {
    json_t *value = (json_t *)root;
    for (const char *rest = path; value && *rest; rest += *rest == '.') {
        Snippet key = snippet_format("%.*s", (int)strcspn(rest, "."), rest);
        value = isdigit((unsigned char)*rest) ? json_array_get(value, strtoul(rest, NULL, 10))
                                              : json_object_get(value, key.text);
        rest += strlen(key.text);
    }
    if (!value)
        test_failed(__FILE__, __LINE__, snippet_format("the JSON has no %s", path).text);
    return value;
}

const char *json_text_at(const json_t *root, const char *path) {
    const char *text = json_string_value(json_at(root, path));
    require(text);
    return text;
}

double json_number_at(const json_t *root, const char *path) {
    require(json_is_number(json_at(root, path)));
    return json_number_value(json_at(root, path));
}
