#include "diagnose/precedent.h"

#include "base/random.h"

#include <math.h>

// Photographs differ less than this. Silence, a blank image or raw bytes differ more.
static const double DEVIATION_RATIO = 2;

// They give a deviation to within a few percent.
enum { SAMPLES = 2048 };

typedef struct Likeness {
    int value;
    Shape shape;
    double mean, deviation; // NaN without data
} Likeness;

static size_t tensors_of(const Case *test_case) {
    return test_case->inputs.count + test_case->stored.count;
}

static Likeness likeness_at(const Case *test_case, size_t index) {
    const Bindings *inputs = &test_case->inputs;
    const Binding *binding = index < inputs->count
                                 ? &inputs->items[index]
                                 : &test_case->stored.items[index - inputs->count];
    const Tensor *tensor = &binding->tensor;
    size_t elements = tensor->data ? tensor_count(tensor) : 0;
    size_t count = elements < SAMPLES ? elements : SAMPLES;
    double mean = count ? 0 : NAN, squares = 0;
    Random random = {0};
    for (size_t i = 0; i < count; i++) { // Welford's method
        double value = tensor_at(tensor, count == elements ? i : random_bits(&random) % elements);
        double step = value - mean;
        mean += step / (double)(i + 1);
        squares += step * (value - mean);
    }
    return (Likeness){binding->value, tensor->shape, mean, sqrt(squares / (double)count)};
}

bool precedent_set(Precedent *precedent, const Case *test_case) {
    if (precedent->name)
        return true;
    precedent->count = tensors_of(test_case);
    precedent->tensors = scope_alloc_raw(precedent->scope, precedent->count, sizeof(Likeness));
    for (size_t i = 0; precedent->tensors && i < precedent->count; i++)
        precedent->tensors[i] = likeness_at(test_case, i);
    return precedent->tensors && (precedent->name = text_copy(precedent->scope, test_case->name));
}

static bool are_alike(Likeness a, Likeness b) {
    double least = fmin(a.deviation, b.deviation);
    return a.value == b.value && shape_equal(&a.shape, &b.shape) &&
           fabs(a.mean - b.mean) <= least && a.deviation <= DEVIATION_RATIO * least &&
           b.deviation <= DEVIATION_RATIO * least;
}

bool precedent_covers(const Precedent *precedent, const Case *test_case) {
    bool alike = precedent && precedent->name && precedent->count == tensors_of(test_case);
    for (size_t i = 0; alike && i < precedent->count; i++)
        alike = are_alike(precedent->tensors[i], likeness_at(test_case, i));
    return alike;
}
