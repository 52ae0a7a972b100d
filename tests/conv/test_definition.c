// The plan and the definition against a second implementation that shares nothing with them: it
// pads and scatters whole arrays, as the specification's text does.
#include "conv/definition.h"
#include "support/testing.h"

#include <math.h>

enum { SIDE = 64 };

typedef struct {
    ConvSpec spec;
    Tensor x, w, b;
    int64_t maps;
} Example;

static int64_t span_of(const Example *example, int i) {
    return (example->w.shape.dim[i + 2] - 1) * example->spec.dilations[i] + 1;
}

static void expected_window(const Example *example, int i, int64_t *begin, int64_t *size) {
    const ConvSpec *spec = &example->spec;
    int64_t in = example->x.shape.dim[i + 2], s = spec->strides[i], span = span_of(example, i);
    int64_t natural = s * (in - 1) + spec->output_padding[i] + span, total = 0;
    bool same = spec->auto_pad >= AUTO_PAD_SAME_UPPER;
    if (!same && !spec->has_output_shape) {
        *begin = spec->pads_begin[i];
        total = *begin + spec->pads_end[i];
        *size = spec->transposed ? natural - total : (in + total - span) / s + 1;
        return;
    }
    *size = spec->has_output_shape ? spec->output_shape[i]
            : spec->transposed     ? in * s
                                   : (in + s - 1) / s;
    total = spec->transposed ? natural - *size : (*size - 1) * s + span - in;
    *begin = total <= 0 ? 0 : (total + (spec->auto_pad != AUTO_PAD_SAME_UPPER)) / 2;
}

static double at(const Tensor *tensor, int64_t a, int64_t b, int64_t row, int64_t column) {
    const int64_t *dim = tensor->shape.dim;
    return tensor_at(tensor, (size_t)(((a * dim[1] + b) * dim[2] + row) * dim[3] + column));
}

// What one input channel gives one output channel, added to `y`.
static void add_channel(const Example *example, int64_t n, int64_t c, int64_t m,
                        const int64_t *begin, const int64_t *size, double *y) {
    const int64_t *s = example->spec.strides, *d = example->spec.dilations;
    const int64_t *in = example->x.shape.dim + 2, *w = example->w.shape.dim;
    bool transposed = example->spec.transposed;
    double canvas[SIDE][SIDE] = {{0}};
    for (int64_t p = 0; p < in[0] * in[1]; p++) {
        int64_t row = p / in[1], column = p % in[1];
        double x = at(&example->x, n, c, row, column);
        if (!transposed)
            canvas[begin[0] + row][begin[1] + column] = x;
        for (int64_t j = 0; transposed && j < w[2] * w[3]; j++)
            canvas[row * s[0] + j / w[3] * d[0]][column * s[1] + j % w[3] * d[1]] +=
                x * at(&example->w, c, m % w[1], j / w[3], j % w[3]);
    }
    for (int64_t o = 0; o < size[0] * size[1]; o++) {
        int64_t row = o / size[1], column = o % size[1];
        if (transposed)
            y[o] += canvas[begin[0] + row][begin[1] + column];
        for (int64_t j = 0; !transposed && j < w[2] * w[3]; j++)
            y[o] += canvas[row * s[0] + j / w[3] * d[0]][column * s[1] + j % w[3] * d[1]] *
                    at(&example->w, m, c % w[1], j / w[3], j % w[3]);
    }
}

static Tensor expected_output(Scope *scope, const Example *example) {
    int64_t begin[2], size[2], channels = example->x.shape.dim[1], group = example->spec.group;
    for (int i = 0; i < 2; i++)
        expected_window(example, i, &begin[i], &size[i]);
    Tensor y = tensor_declare(DTYPE_FLOAT64,
                              SHAPE(example->x.shape.dim[0], example->maps, size[0], size[1]));
    double *plane = tensor_alloc(scope, &y);
    assert_ok(scope, plane);
    for (int64_t n = 0; n < y.shape.dim[0]; n++)
        for (int64_t m = 0; m < example->maps; m++, plane += size[0] * size[1]) {
            for (int64_t o = 0; o < size[0] * size[1]; o++)
                plane[o] = tensor_at(&example->b, (size_t)m);
            for (int64_t c = 0; c < channels; c++)
                if (c * group / channels == m * group / example->maps)
                    add_channel(example, n, c, m, begin, size, plane);
        }
    return y;
}

static Example random_example(Scope *scope, Random *random) {
    Example example = {.spec = conv_spec_default(random_between(random, 0, 1), 2)};
    ConvSpec *spec = &example.spec;
    spec->group = random_between(random, 1, 3);
    spec->auto_pad =
        random_between(random, 0, 1) ? AUTO_PAD_NOTSET : (AutoPad)random_between(random, 1, 3);
    spec->has_output_shape = spec->transposed && random_between(random, 0, 3) == 0;
    int64_t inputs = random_between(random, 1, 2), outputs = random_between(random, 1, 2);
    example.maps = outputs * spec->group;
    Shape x = SHAPE(random_between(random, 1, 2), inputs * spec->group, 0, 0);
    Shape w = spec->transposed ? SHAPE(x.dim[1], outputs, 0, 0) : SHAPE(example.maps, inputs, 0, 0);
    for (int i = 0; i < 2; i++) {
        x.dim[i + 2] = random_between(random, 7, 9);
        w.dim[i + 2] = random_between(random, 1, 3);
        spec->strides[i] = random_between(random, 1, 4);
        spec->dilations[i] = random_between(random, 1, 3);
        spec->pads_begin[i] = spec->auto_pad ? 0 : random_between(random, 0, 3);
        spec->pads_end[i] = spec->auto_pad ? 0 : random_between(random, 0, 3);
        spec->output_padding[i] =
            spec->transposed ? random_between(random, 0, spec->strides[i] - 1) : 0;
        spec->output_shape[i] = x.dim[i + 2] * spec->strides[i] + random_between(random, -5, 5);
    }
    example.x = random_tensor(scope, random, DTYPE_FLOAT64, x);
    example.w = random_tensor(scope, random, DTYPE_FLOAT64, w);
    example.b = random_tensor(scope, random, DTYPE_FLOAT64, SHAPE(example.maps));
    return example;
}

static void agrees_with_padding_and_scattering(void **state) {
    Scope *scope = *state;
    Random random = {2};
    for (int trial = 0; trial < 500; trial++) {
        Scope scratch = scope_open(scope->context);
        Example example = random_example(&scratch, &random);
        ConvPlan plan = conv_resolve(&example.spec, &example.x.shape, &example.w.shape);
        Tensor y = tensor_declare(DTYPE_FLOAT64, conv_output_shape(&plan));
        double *values = tensor_alloc(&scratch, &y);
        assert_ok(scope, values);
        assert_ok(scope, conv_definition(scope, &plan, &example.x, &example.w, &example.b, values));
        assert_tensor(y, expected_output(&scratch, &example), 1e-12);
        scope_close(&scratch);
    }
}

static void count_report(void *reports, const char *activity, size_t done, size_t total) {
    require(*activity && done < total);
    ++*(int *)reports;
}

static void a_long_conv_reports_progress_and_can_be_cancelled(void **state) {
    Scope *scope = *state;
    Random random = {4};
    Tensor x = random_tensor(scope, &random, DTYPE_FLOAT64, SHAPE(1, 1, 9000));
    Tensor w = random_tensor(scope, &random, DTYPE_FLOAT64, SHAPE(1, 1, 4000));
    ConvSpec spec = conv_spec_default(false, 1);
    ConvPlan plan = conv_resolve(&spec, &x.shape, &w.shape);
    double y[5001], last = 0;
    int reports = 0;
    atomic_bool cancelled = false;
    scope->context->progress = (Progress){count_report, &reports};
    scope->context->cancel = &cancelled;
    assert_ok(scope, conv_definition(scope, &plan, &x, &w, NULL, y));
    for (size_t j = 0; j < 4000; j++)
        last += tensor_at(&x, 5000 + j) * tensor_at(&w, j);
    require(reports > 0 && fabs(y[5000] - last) < 1e-10);
    cancelled = true;
    assert_fails(scope, conv_definition(scope, &plan, &x, &w, NULL, y), ERROR_CANCELLED,
                 "interrupted");
}

static void counts_the_terms_that_can_meet(void **state) {
    (void)state;
    ConvSpec spec = conv_spec_default(true, 2);
    spec.strides[0] = spec.strides[1] = spec.dilations[1] = 2;
    ConvPlan plan = conv_resolve(&spec, &SHAPE(1, 4, 9, 9), &SHAPE(4, 1, 5, 5));
    // Every other tap on the first axis; all of them on the second, where both steps are even.
    assert_int_equal(conv_terms(&plan), 4 * 3 * 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(agrees_with_padding_and_scattering),
        SCOPED_TEST(a_long_conv_reports_progress_and_can_be_cancelled),
        cmocka_unit_test(counts_the_terms_that_can_meet),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
