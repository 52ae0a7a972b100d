#include "support/testing.h"

#include "base/file.h"
#include "suite/temporary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Scope scope;
    Context context;
} Fixture;

int test_scope_open(void **state) {
    Fixture *fixture = malloc(sizeof *fixture);
    if (!fixture)
        return 1;
    fixture->context = context_default();
    fixture->scope = scope_open(&fixture->context);
    *state = fixture;
    return 0;
}

int test_scope_close(void **state) {
    Fixture *fixture = *state;
    scope_close(&fixture->scope);
    free(fixture);
    return 0;
}

void test_failed(const char *file, int line, const char *message) {
    print_error("%s\n", message);
    _fail(file, line);
    abort();
}

void check_contains(const char *text, const char *part, const char *file, int line) {
    if (text && strstr(text, part))
        return;
    print_error("\"%s\" is not in:\n", part);
    test_failed(file, line, text ? text : "(null)");
}

void check_tensor(Tensor actual, Tensor expected, double tolerance, const char *file, int line) {
    if (!actual.data || !shape_equal(&actual.shape, &expected.shape))
        test_failed(file, line,
                    snippet_format("got %s%s, expected %s", shape_text(&actual.shape).text,
                                   actual.data ? "" : " without data",
                                   shape_text(&expected.shape).text)
                        .text);
    for (size_t i = 0; i < tensor_count(&actual); i++) {
        double got = tensor_at(&actual, i), wanted = tensor_at(&expected, i);
        if (got != wanted && !(isnan(got) && isnan(wanted)) && !(fabs(got - wanted) <= tolerance))
            test_failed(
                file, line,
                snippet_format("element %zu is %.17g, expected %.17g", i, got, wanted).text);
    }
}

Tensor random_tensor(Scope *scope, Random *random, DType type, Shape shape) {
    Tensor tensor = tensor_declare(type, shape);
    double *values = tensor_alloc(scope, &tensor);
    assert_ok(scope, values);
    for (size_t i = 0; i < tensor_count(&tensor); i++)
        values[i] = dtype_round(type, random_normal(random));
    return tensor;
}

const char *temporary_folder(Scope *scope) {
    const char *path = folder_temporary(scope);
    assert_ok(scope, path);
    return path;
}

const char *write_file(Scope *scope, const char *folder, const char *name, const void *bytes,
                       size_t size) {
    const char *path = path_join(scope, folder, name);
    NewFile *file = path ? file_create(scope, path) : NULL;
    assert_ok(scope, file);
    require(fwrite(bytes, 1, size, file->stream) == size);
    assert_ok(scope, file_commit(scope, file));
    return path;
}
