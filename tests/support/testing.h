// cmocka, and a scope for each test.
#ifndef CONVCHECK_TESTS_TESTING_H
#define CONVCHECK_TESTS_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail // the library has its own

#include "base/random.h"
#include "tensor/tensor.h"

// A test whose `*state` is an open Scope.
#define SCOPED_TEST(test) cmocka_unit_test_setup_teardown(test, test_scope_open, test_scope_close)
int test_scope_open(void **state);
int test_scope_close(void **state);

// Ends the test. Unlike cmocka's own, static analysis knows that it does not return.
_Noreturn void test_failed(const char *file, int line, const char *message);

#define require(condition) ((condition) ? (void)0 : test_failed(__FILE__, __LINE__, #condition))

// Shows the recorded error if the call fails.
#define assert_ok(scope, call) \
    ((call) ? (void)0 : test_failed(__FILE__, __LINE__, scope_error(scope)->message))

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, const char *file, int line);

// The call must fail with that kind of error and a message that holds `part`.
#define assert_fails(scope, call, expected_kind, part)                     \
    (require(!(call)), assert_contains(scope_error(scope)->message, part), \
     require(scope_error(scope)->kind == (expected_kind)))

// A float32 tensor over a literal: FLOATS(SHAPE(1, 1, 2), 3, 4).
#define FLOATS(shape, ...) tensor_wrap(DTYPE_FLOAT32, shape, (const double[]){__VA_ARGS__})

// Same shape, and values within `tolerance`; NaN matches NaN.
#define assert_tensor(actual, expected, tolerance) \
    check_tensor(actual, expected, tolerance, __FILE__, __LINE__)
void check_tensor(Tensor actual, Tensor expected, double tolerance, const char *file, int line);

// Normal values, rounded to the type.
Tensor random_tensor(Scope *scope, Random *random, DType type, Shape shape);

// A new folder that is removed, with its contents, when the scope closes.
const char *temporary_folder(Scope *scope);

// Writes a file and returns its path.
const char *write_file(Scope *scope, const char *folder, const char *name, const void *bytes,
                       size_t size);

#endif
