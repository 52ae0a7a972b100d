// Fails each allocation of a whole check in turn. The linker sends the library's calls here.
#include "commands/check/check.h"
#include "commands/diff/diff.h"

#include "support/command.h"
#include "support/files.h"

#include <errno.h>
#include <unistd.h>

static size_t calls, failing_call; // counted from 1, so 0 fails none

static bool must_fail(void) {
    if (++calls != failing_call)
        return false;
    errno = ENOMEM;
    return true;
}

void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size), *__wrap_realloc(void *old, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
void *__wrap_aligned_alloc(size_t alignment, size_t size);
int __real_posix_memalign(void **out, size_t alignment, size_t size);
int __wrap_posix_memalign(void **out, size_t alignment, size_t size);

void *__wrap_malloc(size_t size) {
    return must_fail() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size) {
    return must_fail() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *old, size_t size) {
    return must_fail() ? NULL : __real_realloc(old, size);
}

void *__wrap_aligned_alloc(size_t alignment, size_t size) {
    return must_fail() ? NULL : __real_aligned_alloc(alignment, size);
}

int __wrap_posix_memalign(void **out, size_t alignment, size_t size) {
    return must_fail() ? ENOMEM : __real_posix_memalign(out, alignment, size);
}

static int lowest_free_descriptor(void) {
    int descriptor = dup(STDERR_FILENO);
    require(descriptor >= 0 && close(descriptor) == 0);
    return descriptor;
}

static void check_outcome(const CaseResult *result, Verdict expected, size_t failed) {
    if (failed && result->verdict == VERDICT_ERROR)
        assert_contains(result->message, "out of memory");
    else if (failed && result->verdict == VERDICT_UNCHECKED && expected == VERDICT_PASS)
        assert_contains(result->message, "not enough memory");
    else if (result->verdict != expected)
        test_failed(__FILE__, __LINE__,
                    snippet_format("with allocation %zu failing, the verdict is %s: %s", failed,
                                   verdict_name(result->verdict), result->message)
                        .text);
}

// A check, unless it is a diff.
typedef struct {
    const CheckTask *check;
    const DiffTask *diff;
} Task;

// Gives the number of allocations that were asked for.
static size_t check_once(Task task, Verdict expected, size_t failed) {
    Context context = context_default();
    Scope scope = scope_open(&context);
    RunResult run = {0};
    calls = 0;
    failing_call = failed;
    bool finished =
        task.diff ? task_diff(&scope, task.diff, &run) : task_check(&scope, task.check, &run);
    failing_call = 0;
    size_t asked = calls;
    if (finished) {
        require(run.case_count == 1);
        check_outcome(run.cases, expected, failed);
    } else {
        require(failed && context.error.kind == ERROR_LIMIT);
    }
    scope_close(&scope);
    assert_int_equal(context.used_memory, 0);
    return asked;
}

static void fail_each_in(Task task, Verdict expected) {
    int descriptor = lowest_free_descriptor();
    size_t count = check_once(task, expected, 0);
    require(count > 0);
    for (size_t failed = 1; failed <= count; failed++)
        check_once(task, expected, failed);
    assert_int_equal(lowest_free_descriptor(), descriptor);
}

static void fail_each_allocation(const char *path, Verdict expected) {
    CheckTask task = {.paths = {1, &path}, .options.judge = judge_defaults()};
    task.options.judge.pictures = true;
    fail_each_in((Task){.check = &task}, expected);
}

// x = [1,2,4] and w = [1,10] give [21,42]; with the kernel flipped, [12,24].
#define YAML(rest)                                                                      \
    "cases: [{op: Conv, x: {shape: [1,1,3], data: [1,2,4]}, w: {shape: [1,1,2], data: " \
    "[1,10]}, " rest "}]"

static void case_files(void **state) {
    static const struct {
        const char *text;
        Verdict verdict;
    } ROWS[] = {
        {YAML("y: {shape: [1,1,2], data: [21,42]}, catches: [kernel-flipped]"), VERDICT_PASS},
        {YAML("y: {shape: [1,1,2], data: [12,24]}"), VERDICT_FAIL},
        {YAML("attributes: {auto_pad: SAME_UPPER, dilations: &d [2]}"), VERDICT_VALID},
        {YAML("attributes: {strides: [0]}"), VERDICT_INVALID},
    };
    const char *folder = temporary_folder(*state);
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        fail_each_allocation(write_text(*state, folder, "a.cases.yaml", ROWS[i].text),
                             ROWS[i].verdict);
}

// The same conv with external weights, in a function, then a Relu in a branch; out of order.
static const char NETWORK[] = MODEL("input " DECLARED(
    "x", 1, DIM(1) DIM(1) DIM(3)) "output {name: 'y'} "
                                  "initializer {name: 'w' dims: [1, 1, 2] data_type: 1 "
                                  "data_location: EXTERNAL "
                                  "external_data {key: 'location' value: 'w.bin'}} "
                                  "initializer {name: 'yes' data_type: 9 int32_data: 1} "
                                  "node {op_type: 'If' input: 'yes' output: 'y' "
                                  "attribute {name: 'else_branch' g {output {name: 't'}}} "
                                  "attribute {name: 'then_branch' g {output {name: 'r'} "
                                  "node {op_type: 'Relu' input: 't' output: 'r'}}}} "
                                  "node {domain: 'local' op_type: 'F' input: ['x', 'w'] output: "
                                  "'t'}") "functions {domain: 'local' name: 'F' input: ['a', 'b'] "
                                          "output: 'c' "
                                          "node {op_type: 'Conv' input: ['a', 'b'] output: 'c' "
                                          "attribute {name: 'auto_pad' s: 'VALID'}}}";

static const char *network_folder(Scope *scope) {
    const char *folder = temporary_folder(scope);
    write_onnx(scope, folder, "model.onnx", "ModelProto", NETWORK);
    write_file(scope, folder, "w.bin", (float[]){1, 10}, 8);
    return folder;
}

static void a_data_set_of_pb_and_npy(void **state) {
    const char *folder = network_folder(*state);
    write_onnx(*state, folder, "test_data_set_0/input_0.pb", "TensorProto",
               "dims: [1, 1, 3] data_type: 1 float_data: [1, 2, 4]");
    write_npy(*state, folder, "test_data_set_0/output_0.npy", "<f4", "(1, 1, 2)", (float[]){21, 42},
              8);
    fail_each_allocation(folder, VERDICT_PASS);
    write_npy(*state, folder, "test_data_set_0/output_0.npy", "<f4", "(1, 1, 2)", (float[]){12, 24},
              8);
    fail_each_allocation(folder, VERDICT_FAIL);
}

static void an_archive(void **state) {
    const char *folder = network_folder(*state);
    Member members[] = {
        {"x", write_npy(*state, folder, ".x", ">i2", "(1, 1, 3)", "\0\1\0\2\0\4", 6)},
        {"y", write_npy(*state, folder, ".y", "<f4", "(1, 1, 2)", (float[]){21, 42}, 8)},
        {0}};
    write_npz(*state, folder, "data.npz", members);
    fail_each_allocation(folder, VERDICT_PASS);
}

// The fuzzer starts from these too.
static void loops_sequences_and_rarer_operators(void **state) {
    static const char *const GRAPHS[] = {"loops", "selections", "attention", "signals"};
    for (size_t i = 0; i < COUNT_OF(GRAPHS); i++) {
        const char *folder = temporary_folder(*state);
        const char *source =
            text_format(*state, SOURCE_DIR "/tests/data/graphs/%s.textproto", GRAPHS[i]);
        write_onnx(*state, folder, "model.onnx", "ModelProto", read_text_file(*state, source));
        write_npy(*state, folder, "input_0.npy", "<f4", "(1, 1, 3)", (float[]){1, 2, 4}, 12);
        write_npy(*state, folder, "output_0.npy", "<f4", "(1, 1, 2)", (float[]){21, 42}, 8);
        fail_each_allocation(folder, VERDICT_PASS);
    }
}

// Two convs around a Relu. The first has the weights [1,10]; the rest is given.
#define TWO_CONVS(rest)                                                                         \
    MODEL("input " DECLARED(                                                                    \
        "x", 1,                                                                                 \
        DIM(1) DIM(1)                                                                           \
            DIM(5)) "output {name: 'y'} "                                                       \
                    "initializer {name: 'w' dims: [1, 1, 2] data_type: 1 float_data: [1, 10]} " \
                    "node {op_type: 'Conv' input: ['x', 'w'] output: 't'} "                     \
                    "node {op_type: 'Relu' input: 't' output: 'r'} "                            \
                    "node {op_type: 'Conv' input: ['r', 'v'] output: 'y'} " rest)
#define FLOAT_WEIGHTS(values) \
    "initializer {name: 'v' dims: [1, 1, 2] data_type: 1 float_data: " values "} "
#define QUANTIZED_WEIGHTS(levels)                                             \
    "initializer {name: 'q' dims: [1, 1, 2] data_type: 3 int32_data: " levels \
    "} initializer {name: 's' data_type: 1 float_data: 0.03125} "             \
    "node {op_type: 'DequantizeLinear' input: ['q', 's'] output: 'v'} "

static const char *two_convs_folder(Scope *scope) {
    const char *folder = temporary_folder(scope);
    write_onnx(scope, folder, "model.onnx", "ModelProto", TWO_CONVS(FLOAT_WEIGHTS("[1, 2]")));
    write_npy(scope, folder, "test_data_set_0/input_0.npy", "<f4", "(1, 1, 5)",
              (float[]){1, 2, -4, 3, 5}, 20);
    return folder;
}

// The input gives t = [21,-38,26,53] and y = [21,52,132]. With the first kernel flipped,
// t = [12,16,-37,35] and y = [44,16,70].
static void traces(void **state) {
    static const float T[][4] = {{21, -38, 26, 53}, {12, 16, -37, 35}};
    static const float Y[][3] = {{21, 52, 132}, {44, 16, 70}};
    for (int flipped = 0; flipped < 2; flipped++) {
        const char *folder = two_convs_folder(*state);
        write_npy(*state, folder, "test_data_set_0/output_0.npy", "<f4", "(1, 1, 3)", Y[flipped],
                  12);
        const char *t = write_npy(*state, folder, flipped ? ".t" : "test_data_set_0/trace/t.npy",
                                  "<f4", "(4,)", T[flipped], 16);
        if (flipped)
            write_npz(*state, folder, "test_data_set_0/trace.npz", (Member[]){{"blob", t}, {0}});
        CheckTask task = {{1, &folder},
                          .options = {.data.with_trace = true, .judge = judge_defaults()}};
        task.options.judge.pictures = true;
        task.options.judge.search_seconds = 0;
        fail_each_in((Task){.check = &task}, flipped ? VERDICT_FAIL : VERDICT_PASS);
    }
}

static void diffs(void **state) {
    static const struct {
        const char *second;
        Verdict verdict;
    } ROWS[] = {{TWO_CONVS(FLOAT_WEIGHTS("[1, 2]")), VERDICT_PASS},
                {TWO_CONVS(FLOAT_WEIGHTS("[1, 3]")), VERDICT_FAIL},
                {TWO_CONVS(QUANTIZED_WEIGHTS("[32, 64]")), VERDICT_PASS},
                {TWO_CONVS(QUANTIZED_WEIGHTS("[32, 96]")), VERDICT_FAIL}};
    const char *folder = two_convs_folder(*state), *other = temporary_folder(*state);
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        DiffTask task = {folder, write_onnx(*state, other, "b.onnx", "ModelProto", ROWS[i].second),
                         .judge = judge_defaults()};
        task.judge.search_seconds = 0;
        fail_each_in((Task){.diff = &task}, ROWS[i].verdict);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(case_files), SCOPED_TEST(a_data_set_of_pb_and_npy),
        SCOPED_TEST(an_archive), SCOPED_TEST(traces),
        SCOPED_TEST(diffs),      SCOPED_TEST(loops_sequences_and_rarer_operators),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
