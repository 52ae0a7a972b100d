// A runtime's unit test: convcheck judges the output of its convolution.
// With any argument, the convolution flips its kernel, and convcheck says so.
#include <convcheck.h>

#include <stdio.h>

enum { IN = 6, TAPS = 3, STRIDE = 2, OUT = (IN - TAPS) / STRIDE + 1 };

static void my_conv(const float *x, const float *w, float *y, bool flip) {
    for (int o = 0; o < OUT; o++) {
        y[o] = 0;
        for (int j = 0; j < TAPS; j++)
            y[o] += x[o * STRIDE + j] * w[flip ? TAPS - 1 - j : j];
    }
}

int main(int argc, char **argv) {
    (void)argv;
    const float x[IN] = {3, 1, 4, 2, 5, 9}, w[TAPS] = {1, 10, 100};
    float y[OUT];
    my_conv(x, w, y, argc > 1);

    convcheck_conv conv = {.x = {CONVCHECK_FLOAT32, 3, {1, 1, IN}, x},
                           .w = {CONVCHECK_FLOAT32, 3, {1, 1, TAPS}, w},
                           .strides = (const int64_t[]){STRIDE}};
    convcheck_tensor output = {CONVCHECK_FLOAT32, 3, {1, 1, OUT}, y};
    convcheck_result *result = convcheck_diagnose(&conv, &output);
    fputs(convcheck_result_text(result), stdout);
    convcheck_status status = convcheck_result_status(result);
    convcheck_result_free(result);
    return (int)status;
}
