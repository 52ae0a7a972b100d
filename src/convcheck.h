/* convcheck: a float64 reference for ONNX Conv and ConvTranspose, and a diagnosis of outputs that
 * differ from it. Each call works on the calling thread alone; calls may run side by side. */
#ifndef CONVCHECK_H
#define CONVCHECK_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define CONVCHECK_MAX_RANK 12

/* Numbered as in ONNX. */
typedef enum {
    CONVCHECK_FLOAT32 = 1,
    CONVCHECK_FLOAT16 = 10,
    CONVCHECK_FLOAT64 = 11,
    CONVCHECK_BFLOAT16 = 16
} convcheck_type;

/* Dense and row-major, in ONNX's layout. */
typedef struct {
    convcheck_type type;
    int rank;
    int64_t shape[CONVCHECK_MAX_RANK];
    const void *data;
} convcheck_tensor;

/* One node. Zero or NULL leaves an attribute at its default, and a `b` of all zeros is no bias.
 * Each list has one value per spatial axis, but `pads` has all begins, then all ends. */
typedef struct {
    bool transposed;
    convcheck_tensor x, w, b;
    const char *auto_pad;
    int64_t group;
    const int64_t *strides, *dilations, *pads, *output_padding, *output_shape;
} convcheck_conv;

/* The command's exit statuses. */
typedef enum {
    CONVCHECK_OK = 0,
    CONVCHECK_FAILED = 1,   /* an output differs, or a node is invalid */
    CONVCHECK_ERROR = 2,    /* bad input, a limit, or no memory */
    CONVCHECK_UNCHECKED = 3 /* could not be judged, or nothing to check */
} convcheck_status;

/* Owns all that is read from it, and refers to none of the caller's memory. It is NULL only when
 * memory ran out, and every function below accepts that. */
typedef struct convcheck_result convcheck_result;

/* As `convcheck check PATH`, without a configuration file. */
convcheck_result *convcheck_check_path(const char *path);

/* Judges `y` as the node's output, with a derived tolerance, and looks for a mismatch's cause. */
convcheck_result *convcheck_diagnose(const convcheck_conv *conv, const convcheck_tensor *y);

/* Computes the node; convcheck_result_output has the values. */
convcheck_result *convcheck_reference(const convcheck_conv *conv);

convcheck_status convcheck_result_status(const convcheck_result *result);

/* The text report, or the error. Never NULL. */
const char *convcheck_result_text(const convcheck_result *result);

/* The JSON report; NULL after convcheck_reference, or a call that judged nothing. */
const char *convcheck_result_json(const convcheck_result *result);

/* The id of the first cause found, such as "kernel-flipped", or NULL. */
const char *convcheck_result_cause(const convcheck_result *result);

/* Unrounded float64 values after a successful convcheck_reference, else NULL. */
const convcheck_tensor *convcheck_result_output(const convcheck_result *result);

void convcheck_result_free(convcheck_result *result);

const char *convcheck_version(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
