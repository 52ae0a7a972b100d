#include "base/file.h"
#include "base/pool.h"
#include "support/testing.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void refuses_past_the_limit_and_counts_frees(void **state) {
    Scope *scope = *state;
    scope->context->max_memory = 1 << 20;
    void *half = scope_alloc(scope, 1, 600 << 10);
    assert_ok(scope, half);
    assert_fails(scope, scope_alloc(scope, 1, 600 << 10), ERROR_LIMIT, "limit is 1.0 MiB");
    scope_free(half);
    assert_ok(scope, scope_alloc(scope, 1, 600 << 10));
    assert_fails(scope, scope_alloc(scope, SIZE_MAX / 2 + 2, 2), ERROR_LIMIT, "--max-memory");
}

static void append_digit(void *text) {
    snippet_add(text, "1");
}

static void append_letter(void *text) {
    snippet_add(text, "a");
}

static void releases_newest_first_also_after_a_merge(void **state) {
    Scope *scope = *state, inner = scope_open(scope->context), outer = inner;
    Snippet order = {""};
    size_t before = scope->context->used_memory;
    assert_ok(scope, scope_defer(&inner, append_digit, &order));
    assert_ok(scope, scope_defer(&inner, append_letter, &order));
    scope_merge(&outer, &inner);
    scope_close(&inner);
    assert_string_equal(order.text, "");
    scope_close(&outer);
    assert_string_equal(order.text, "a1");
    assert_int_equal(scope->context->used_memory, before);
}

static void arrays_and_texts_keep_their_contents_as_they_grow(void **state) {
    Scope *scope = *state;
    Text text = {.scope = scope};
    int *items = NULL;
    size_t count = 0;
    for (int i = 0; i < 1000; i++) {
        int *added = APPEND(scope, items, count);
        require(added && *added == 0);
        *added = i;
        text_add(&text, "%d", i % 10);
    }
    const char *digits = text_finish(&text);
    require(digits && items && strlen(digits) == 1000);
    for (int i = 0; i < 1000; i++)
        require(items[i] == i && digits[i] == '0' + i % 10);
}

static void count_visits(void *visits, size_t begin, size_t end) {
    for (; begin < end; begin++)
        ((int *)visits)[begin]++;
}

static void threads_visit_each_index_once(void **state) {
    enum { COUNT = 1001, ROUNDS = 200 };
    Scope *scope = *state;
    int visits[COUNT] = {0};
    assert_ok(scope, pool_start(scope, 4));
    for (size_t round = 0; round < ROUNDS; round++)
        parallel_ranges(scope, COUNT, 1 + round * 7, count_visits, visits);
    for (size_t i = 0; i < COUNT; i++)
        assert_int_equal(visits[i], ROUNDS);
}

static double add_indices(const void *job, size_t begin, size_t end) {
    return *(const double *)job * (double)(begin + end - 1) * (double)(end - begin) / 2;
}

static double last_index(const void *job, size_t begin, size_t end) {
    return *(const double *)job * (double)(end - 1) + (begin % 7 ? 1e9 : 0);
}

// From no piece to more than the measures have room for; each begins at a multiple of the grain.
static void measures_take_in_each_index_once(void **state) {
    assert_ok(*state, pool_start(*state, 3));
    for (size_t count = 1; count < 9000; count += count / 2 + 1) {
        assert_true(parallel_sum(*state, count, 7, add_indices, &(double){2}) ==
                    (double)(count * (count - 1)));
        assert_true(parallel_largest(*state, count, 7, last_index, &(double){1}) ==
                    (double)count - 1);
    }
    assert_true(parallel_sum(*state, 0, 7, add_indices, &(double){2}) == 0);
    assert_true(parallel_largest(*state, 14, 7, last_index, &(double){-1}) == -6);
}

static void an_uncommitted_file_leaves_the_old_one_alone(void **state) {
    Scope *scope = *state, writing = scope_open(scope->context);
    const char *folder = temporary_folder(scope), *path = write_file(scope, folder, "a", "old", 3);
    NewFile *file = file_create(&writing, path);
    assert_ok(scope, file);
    fputs("half of the new", file->stream);
    scope_close(&writing);
    FileBytes bytes;
    assert_ok(scope, file_read(scope, path, &bytes));
    require(bytes.size == 3 && memcmp(bytes.data, "old", 3) == 0);
    assert_fails(scope, folder_prepare(scope, folder, false), ERROR_INPUT, "not empty");
    require(unlink(path) == 0);
    assert_ok(scope, folder_prepare(scope, folder, false)); // no temporary file is left
}

static void a_fifo_is_refused_without_waiting(void **state) {
    Scope *scope = *state;
    const char *path = path_join(scope, temporary_folder(scope), "pipe");
    FileBytes bytes;
    require(path && mkfifo(path, 0600) == 0);
    assert_fails(scope, file_read(scope, path, &bytes), ERROR_INPUT, "not a regular file");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(refuses_past_the_limit_and_counts_frees),
        SCOPED_TEST(releases_newest_first_also_after_a_merge),
        SCOPED_TEST(arrays_and_texts_keep_their_contents_as_they_grow),
        SCOPED_TEST(threads_visit_each_index_once),
        SCOPED_TEST(measures_take_in_each_index_once),
        SCOPED_TEST(an_uncommitted_file_leaves_the_old_one_alone),
        SCOPED_TEST(a_fifo_is_refused_without_waiting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
