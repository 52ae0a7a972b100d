// Running the built program, or any other, from a test.
#ifndef CONVCHECK_TESTS_COMMAND_H
#define CONVCHECK_TESTS_COMMAND_H

#include "support/testing.h"

#include <jansson.h>

// Everything lasts until the scope closes.
typedef struct {
    int status; // 128 plus the number, if a signal ended it
    const char *output, *errors;
    json_t *json; // the output, or NULL if it is not JSON
} Finished;

// `arguments` ends with NULL, and its first is looked up in PATH. `folder` may be NULL.
Finished run_program(Scope *scope, const char *folder, const char *const *arguments);

// CONVCHECK(scope, "check", path, "--format", "json")
#define CONVCHECK(scope, ...) CONVCHECK_IN(scope, NULL, __VA_ARGS__)
#define CONVCHECK_IN(scope, folder, ...) \
    run_program(scope, folder, (const char *const[]){CONVCHECK_PROGRAM, __VA_ARGS__, NULL})

// Runs a bash script in which `convcheck` is the built program. A pipe fails if any part does.
Finished run_shell(Scope *scope, const char *folder, const char *script);

// Shows what the program printed if its status is another.
#define assert_status(finished, expected) check_status(finished, expected, __FILE__, __LINE__)
void check_status(Finished finished, int expected, const char *file, int line);

// The value at a path such as "cases.0.verdict". The test ends if there is none.
json_t *json_at(const json_t *root, const char *path);
const char *json_text_at(const json_t *root, const char *path);
double json_number_at(const json_t *root, const char *path);

// The whole file as a string.
const char *read_text_file(Scope *scope, const char *path);

#endif
