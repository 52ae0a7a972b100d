// Applying one operator to literal tensors:
//   APPLY(scope, "Concat", {a, b}, .attributes = {WITH_INT("axis", 0)})[0]
#ifndef CONVCHECK_TESTS_APPLICATION_H
#define CONVCHECK_TESTS_APPLICATION_H

#include "graph/graph.h"
#include "support/testing.h"

#include <math.h>

enum { MOST_INPUTS = 9, MOST_ATTRIBUTES = 6 };

typedef struct {
    const char *op;
    Tensor in[MOST_INPUTS]; // a zeroed one is absent
    Attribute attributes[MOST_ATTRIBUTES];
    int opset;          // 0 for a current one
    size_t outputs;     // 0 means 1
    const char *domain; // NULL for ONNX's own
} Application;

// The outputs, by the evaluator. NULL on failure.
const Tensor *application_run(Scope *scope, const Application *application);

// The same, but a failure ends the test.
const Tensor *application_outputs(Scope *scope, const Application *application, const char *file,
                                  int line);

// The first output, straight from the operator, with the settings that only hooks use.
Tensor application_vary(Scope *scope, const Application *application, bool other_reading,
                        double slip);

// What the operator says of its first output's shape without computing, as "[1,?]".
const char *application_shape(Scope *scope, const Application *application);

#define APPLY(scope, ...) \
    application_outputs(scope, &(Application){.op = __VA_ARGS__}, __FILE__, __LINE__)

#define assert_gives(scope, expected, ...) \
    assert_tensor(APPLY(scope, __VA_ARGS__)[0], expected, 1e-7)

#define assert_infers(scope, expected, ...) \
    assert_string_equal(application_shape(scope, &(Application){.op = __VA_ARGS__}), expected)

#define assert_refuses(scope, kind, part, ...) \
    assert_fails(scope, application_run(scope, &(Application){.op = __VA_ARGS__}), kind, part)

#define TYPED(type, shape, ...) tensor_wrap(type, shape, (const double[]){__VA_ARGS__})
#define LIST(type, ...) TYPED(type, SHAPE(COUNT_OF(((double[]){__VA_ARGS__}))), __VA_ARGS__)
#define VECTOR(...) LIST(DTYPE_FLOAT32, __VA_ARGS__)
#define INDICES(...) LIST(DTYPE_INT64, __VA_ARGS__)
#define SCALAR(type, value) TYPED(type, (Shape){0}, value)
#define WITHOUT_DATA(...) tensor_declare(DTYPE_FLOAT32, SHAPE(__VA_ARGS__))
#define NO_INPUT ((Tensor){0})

// 0, 1, 2 and so on, as float32.
Tensor counting_tensor(Scope *scope, Shape shape);

// clang-format off
#define WITH_INT(name, value) {name, ATTRIBUTE_INT, 1, .ints = (const int64_t[]){value}}
#define WITH_FLOAT(name, value) {name, ATTRIBUTE_FLOAT, 1, .floats = (const double[]){value}}
#define WITH_STRING(name, value) {name, ATTRIBUTE_STRING, 1, .strings = (const char *[]){value}}
#define WITH_INTS(name, ...) {name, ATTRIBUTE_INTS, COUNT_OF(((int64_t[]){__VA_ARGS__})), \
                              .ints = (const int64_t[]){__VA_ARGS__}}
// clang-format on

#endif
