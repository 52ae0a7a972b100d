// The public API, through the shared library.
#include "convcheck.h"
#include "support/testing.h"

static const float X[] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, W[] = {1, 2, 3, 4}, B[] = {2};
static const convcheck_conv CONV = {.x = {CONVCHECK_FLOAT32, 4, {1, 1, 3, 3}, X},
                                    .w = {CONVCHECK_FLOAT32, 4, {1, 1, 2, 2}, W},
                                    .b = {CONVCHECK_FLOAT32, 1, {1}, B}};

static void release(void *result) {
    convcheck_result_free(result);
}

static const convcheck_result *kept(Scope *scope, convcheck_result *result) {
    assert_ok(scope, scope_defer(scope, release, result));
    return result;
}

static void the_reference_takes_attributes(void **state) {
    convcheck_conv conv = {.transposed = true,
                           .x = {CONVCHECK_FLOAT32, 3, {1, 1, 2}, X},
                           .w = {CONVCHECK_FLOAT32, 3, {1, 1, 3}, W},
                           .strides = (const int64_t[]){2},
                           .pads = (const int64_t[]){1, 0},
                           .output_padding = (const int64_t[]){1}};
    const convcheck_tensor *y = convcheck_result_output(kept(*state, convcheck_reference(&conv)));
    require(y && y->type == CONVCHECK_FLOAT64 && y->rank == 3 && y->shape[2] == 5);
    // 1*[1,2,3] at 0 plus 2*[1,2,3] at 2 is [1,2,5,4,6]; one is cropped, and a 0 is added.
    const double expected[] = {2, 5, 4, 6, 0};
    assert_memory_equal(y->data, expected, sizeof expected);
}

static void a_wrong_output_is_diagnosed(void **state) {
    // 1*1 + 2*2 + 4*3 + 5*4 + 2 = 39; flipped, 1*4 + 2*3 + 4*2 + 5*1 + 2 = 25.
    convcheck_tensor y = {CONVCHECK_FLOAT32, 4, {1, 1, 2, 2}, (const float[]){39, 49, 69, 79}};
    const convcheck_result *result = kept(*state, convcheck_diagnose(&CONV, &y));
    assert_int_equal(convcheck_result_status(result), CONVCHECK_OK);
    assert_null(convcheck_result_cause(result));

    y.data = (const float[]){25, 35, 55, 65};
    result = kept(*state, convcheck_diagnose(&CONV, &y));
    assert_int_equal(convcheck_result_status(result), CONVCHECK_FAILED);
    assert_string_equal(convcheck_result_cause(result), "kernel-flipped");
    assert_contains(convcheck_result_text(result), "4 of 4 values differ");
    assert_contains(convcheck_result_json(result), "\"verdict\": \"fail\"");
}

static void assert_refused(Scope *scope, convcheck_conv conv, convcheck_status status,
                           const char *part) {
    const convcheck_result *result = kept(scope, convcheck_reference(&conv));
    assert_int_equal(convcheck_result_status(result), status);
    assert_contains(convcheck_result_text(result), part);
    assert_null(convcheck_result_output(result));
}

static void bad_arguments_are_named(void **state) {
    convcheck_conv bad[] = {CONV, CONV, CONV, CONV, CONV};
    bad[0].strides = (const int64_t[]){1, 0};
    bad[1].w.data = NULL;
    bad[2].x.rank = CONVCHECK_MAX_RANK + 1;
    bad[3].x.shape[1] = -1;
    bad[4].b.type = 0;
    assert_refused(*state, bad[0], CONVCHECK_FAILED, "strides[1]");
    assert_refused(*state, bad[1], CONVCHECK_ERROR, "w: data is NULL");
    assert_refused(*state, bad[2], CONVCHECK_ERROR, "x: the rank is 13");
    assert_refused(*state, bad[3], CONVCHECK_ERROR, "x: shape[1]");
    assert_refused(*state, bad[4], CONVCHECK_ERROR, "b: the type");
    assert_int_equal(convcheck_result_status(kept(*state, convcheck_diagnose(&CONV, NULL))),
                     CONVCHECK_ERROR);
    assert_int_equal(convcheck_result_status(NULL), CONVCHECK_ERROR);
}

static void a_path_is_checked(void **state) {
    const convcheck_result *result = kept(*state, convcheck_check_path(SOURCE_DIR "/testcases"));
    assert_int_equal(convcheck_result_status(result), CONVCHECK_OK);
    result = kept(*state, convcheck_check_path("no such folder"));
    assert_int_equal(convcheck_result_status(result), CONVCHECK_ERROR);
    assert_contains(convcheck_result_text(result), "no such folder");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(the_reference_takes_attributes),
        SCOPED_TEST(a_wrong_output_is_diagnosed),
        SCOPED_TEST(bad_arguments_are_named),
        SCOPED_TEST(a_path_is_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
