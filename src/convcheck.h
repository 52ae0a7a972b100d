/* convcheck: a float64 reference for ONNX Conv and ConvTranspose, and a diagnosis of outputs that
 * differ from it. Calls may run side by side. */
#ifndef CONVCHECK_H
#define CONVCHECK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define CONVCHECK_MAX_RANK 12

/* Numbered as in ONNX. */
typedef enum {
    CONVCHECK_FLOAT32 = 1,
    CONVCHECK_UINT8 = 2,
    CONVCHECK_INT8 = 3,
    CONVCHECK_UINT16 = 4,
    CONVCHECK_INT16 = 5,
    CONVCHECK_INT32 = 6,
    CONVCHECK_INT64 = 7,
    CONVCHECK_BOOL = 9,
    CONVCHECK_FLOAT16 = 10,
    CONVCHECK_FLOAT64 = 11,
    CONVCHECK_UINT32 = 12,
    CONVCHECK_UINT64 = 13,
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

/* ---- Short calls, with default options, on the calling thread alone ---- */

/* As `convcheck check PATH`, without a configuration file. */
convcheck_result *convcheck_check_path(const char *path);

/* Judges `y` as the node's output, with a derived tolerance, and looks for a mismatch's cause. */
convcheck_result *convcheck_diagnose(const convcheck_conv *conv, const convcheck_tensor *y);

/* Computes the node; convcheck_result_output has the values. */
convcheck_result *convcheck_reference(const convcheck_conv *conv);

/* ---- Requests ---- */

/* A path, the bytes of an ONNX file, or one node. Beside bytes, `path` is only their name. A node
 * takes x, w and b from the request's inputs, in that order, if there are any. */
typedef struct {
    const char *path;
    const void *bytes;
    size_t size;
    const convcheck_conv *conv;
} convcheck_model;

typedef struct {
    convcheck_tensor tensor;
    const char *name;       /* NULL: its position tells */
    const int64_t *strides; /* in bytes, of any sign, one for each axis; NULL: dense */
} convcheck_array;

typedef struct {
    size_t count;
    const convcheck_array *items;
    bool loose_names; /* a name that the model lacks is no error: the position tells then */
} convcheck_arrays;

/* Where a framework made one of a trace's tensors. */
typedef struct {
    const char *module; /* the layer or submodule */
    bool multiplies;    /* it is a convolution or a dense layer */
    int64_t reads;      /* the earlier tensor of the trace that is its only input, or -1 */
} convcheck_origin;

/* Starts as zero. */
typedef struct {
    unsigned char state;
} convcheck_switch;

/* Soon ends each call that has this switch. Safe in another thread and in a signal handler. */
void convcheck_cancel(convcheck_switch *cancel);

/* Whatever is not needed stays zero. Nothing in it is changed, or used after the call. */
typedef struct {
    convcheck_model model;
    convcheck_arrays inputs, outputs, trace;
    const convcheck_origin *origins; /* one for each of the trace's tensors */
    const char *const
        *modules; /* the framework's, to place a node by its weights; ends with NULL */
    const char *const *options; /* the command's, as "rtol=1e-3" or "strict"; ends with NULL */
    convcheck_switch *cancel;
    /* Called on the calling thread. */
    void (*progress)(void *user, const char *activity, size_t done, size_t total);
    void *user;
} convcheck_request;

/* As `convcheck check`. A path without tensors may be anything that the command takes. */
convcheck_result *convcheck_check(const convcheck_request *request);

/* As `convcheck diff`: holds `other` against the values of the request's model. */
convcheck_result *convcheck_diff(const convcheck_request *request, const convcheck_model *other);

/* Evaluates the model; convcheck_result_outputs has the values. */
convcheck_result *convcheck_run(const convcheck_request *request);

/* What a runtime answers to one model. Each of these copies its argument. */
typedef struct convcheck_reply convcheck_reply;
void convcheck_reply_output(convcheck_reply *reply, const convcheck_array *next);
void convcheck_reply_refuse(convcheck_reply *reply, const char *why);
void convcheck_reply_fail(convcheck_reply *reply, const char *why);

/* Runs an ONNX model on named, dense inputs, and replies with each output in the graph's order.
 * `user` is the request's. Called on the calling thread. */
typedef void convcheck_runtime(void *user, const void *model, size_t size,
                               const convcheck_arrays *inputs, convcheck_reply *reply);

/* As `convcheck test`: the suite or, if the request has a model, its convs and the whole of it. */
convcheck_result *convcheck_test(const convcheck_request *request, convcheck_runtime *runtime);

/* ---- Results ---- */

convcheck_status convcheck_result_status(const convcheck_result *result);

/* Whether values were compared in every case, and the status is CONVCHECK_OK. */
bool convcheck_result_passed(const convcheck_result *result);

/* The worst case's, such as "pass" or "fail"; NULL if the call gave no report. */
const char *convcheck_result_verdict(const convcheck_result *result);

/* Why the call, or each of its cases, came to nothing; else NULL. */
const char *convcheck_result_error(const convcheck_result *result);

/* The text report, or the error. Never NULL. */
const char *convcheck_result_text(const convcheck_result *result);

/* The JSON report; NULL after convcheck_reference, or a call that judged nothing. */
const char *convcheck_result_json(const convcheck_result *result);

/* The HTML report, if the option "html" asked for it; else NULL. */
const char *convcheck_result_html(const convcheck_result *result);

/* The id of the first cause found, such as "kernel-flipped", or NULL. */
const char *convcheck_result_cause(const convcheck_result *result);

/* The node of that cause, else that of the first divergence, or NULL. */
const char *convcheck_result_node(const convcheck_result *result);

/* The module of that node, or else of the first invalid one, if the request tells; or NULL. */
const char *convcheck_result_module(const convcheck_result *result);

typedef struct {
    const char *output;
    int64_t count, mismatched;
    int rank; /* of the index; -1 if the shapes differ, and then the rest is zero */
    int64_t index[CONVCHECK_MAX_RANK]; /* of the worst element */
    double given, reference, allowed;  /* there */
} convcheck_mismatch;

/* The first output that differs, or NULL. */
const convcheck_mismatch *convcheck_result_mismatch(const convcheck_result *result);

/* After a successful convcheck_run or convcheck_reference, else NULL. Floats are unrounded
 * float64, and the others have their own type. */
const convcheck_arrays *convcheck_result_outputs(const convcheck_result *result);

/* The first of those, or NULL. */
const convcheck_tensor *convcheck_result_output(const convcheck_result *result);

void convcheck_result_free(convcheck_result *result);

const char *convcheck_version(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
