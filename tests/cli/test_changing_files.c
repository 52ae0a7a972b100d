// A model that shrinks while it is mapped.
#include "base/file.h"
#include "support/command.h"
#include "support/files.h"

#include <unistd.h>

// Weights of 512 KiB, so that they are mapped.
static const char WIDE[] = MODEL("input " DECLARED(
    "x", 1,
    DIM(1) DIM(1)
        DIM(1)) "output {name: 'y'} "
                "initializer {name: 'w' dims: [131072, 1, 1] data_type: 1 data_location: EXTERNAL "
                "external_data {key: 'location' value: 'w.bin'}} "
                "node {op_type: 'Conv' input: ['x', 'w'] output: 'y'}");

// The data sets' long names fill the pipe, so the run waits between two of them for its reader.
static void it_is_that_cases_error(void **state) {
    static const char SCRIPT[] = "head -c 524288 /dev/zero >m/w.bin; rm -f out; mkfifo out\n"
                                 "convcheck m z.cases.yaml --search-time 0 --threads %d >out &\n"
                                 "{ read -r; : >m/w.bin; cat; } <out | tail -n 12; wait $!";
    Scope *scope = *state;
    const char *folder = temporary_folder(scope);
    write_onnx(scope, folder, "m/model.onnx", "ModelProto", WIDE);
    write_npy(scope, folder, "m/.set/input_0.npy", "<f4", "(1, 1, 1)", &(float){1}, 4);
    write_npy(scope, folder, "m/.set/output_0.npy", "<f4", "(1, 1, 1)", &(float){1}, 4);
    write_text(scope, folder, "z.cases.yaml",
               "cases: [{op: Conv, x: {shape: [1,1,1], data: [2]}, w: {shape: [1,1,1], data: [3]}, "
               "y: {shape: [1,1,1], data: [6]}}]");
    assert_status(
        run_shell(scope, folder,
                  "for i in {100..499}; do echo test_data_set_$i$(printf %0230d 0); done |"
                  "xargs -I{} ln -s .set m/{}"),
        0);
    // A doc_string of 1 MiB makes the model large, so that all threads work on each case.
    assert_status(
        run_shell(scope, folder, "printf '\\x32\\x80\\x80\\x40%01048576d' 0 >>m/model.onnx"), 0);
    for (int threads = 1; threads <= 2; threads++) {
        Finished run = run_shell(scope, folder, text_format(scope, SCRIPT, threads));
        assert_status(run, 2);
        assert_contains(run.output, "w.bin: the file changed while it was being read");
        assert_contains(run.output, "401 cases: 1 pass");
    }
}

static void a_copy_outlasts_its_file(void **state) {
    enum { SIZE = 1 << 20 };
    Scope *scope = *state;
    uint8_t *written = scope_alloc(scope, SIZE, 1);
    require(written);
    written[SIZE - 1] = 7;
    const char *path = write_file(scope, temporary_folder(scope), "a", written, SIZE);
    FileBytes bytes;
    scope->context->copy_files = true;
    assert_ok(scope, file_read(scope, path, &bytes));
    require(truncate(path, 0) == 0 && bytes.data[SIZE - 1] == 7);
}

// The other commands are cancelled, and must not keep what they computed from zeros.
static void a_cancelled_run_commits_no_file(void **state) {
    Scope *scope = *state;
    const char *path = path_join(scope, temporary_folder(scope), "a");
    NewFile *file = file_create(scope, path);
    assert_ok(scope, file);
    atomic_bool cancelled = true;
    scope->context->cancel = &cancelled;
    assert_fails(scope, file_commit(scope, file), ERROR_CANCELLED, "interrupted");
    scope->context->cancel = NULL;
    require(access(path, F_OK) != 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {SCOPED_TEST(it_is_that_cases_error),
                                       SCOPED_TEST(a_copy_outlasts_its_file),
                                       SCOPED_TEST(a_cancelled_run_commits_no_file)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
