// Reading and validating what a node gives its operator: attributes, lists, axes and sizes.
#ifndef CONVCHECK_GRAPH_OPS_ARGUMENTS_H
#define CONVCHECK_GRAPH_OPS_ARGUMENTS_H

#include "graph/operator.h"

// Integers from an attribute or an input. Absent, it is zeroed.
typedef struct {
    bool given;
    bool pending;  // the input has no data, so there are no values
    int64_t count; // may be UNKNOWN while pending
    const int64_t *values;
} IntList;

// Where one attribute goes, if the node has it. With no destination, it is accepted and ignored.
typedef struct {
    const char *name;
    bool required;
    int64_t *integer;
    bool *flag;
    DType *dtype;
    double *real;
    IntList *list;
    int *choice;                 // receives the string's position in `choices`
    const char *const *choices;  // ends with NULL
    const Attribute **attribute; // of `type`
    AttributeType type;
} Option;

// Reads all of a node's attributes. One that is not listed might change the operator's meaning, so
// it is unsupported.
#define READ_OPTIONS(call, ...) \
    options_read(call, (const Option[]){__VA_ARGS__}, COUNT_OF(((const Option[]){__VA_ARGS__})))
bool options_read(OpCall *call, const Option *options, size_t count);

static inline bool no_options(OpCall *call) {
    return options_read(call, NULL, 0);
}

// Replaces the list with that input, if it is present: newer opsets moved many lists there.
bool list_from_input(OpCall *call, size_t position, IntList *list);

// Fails if the list is given with another length.
bool list_check_length(OpCall *call, const IntList *list, const char *name, int64_t length);

// Copies an empty list, or one of that length whose values run from `lowest` to INT32_MAX.
bool list_read_bounded(OpCall *call, const IntList *list, const char *name, int length,
                       int64_t lowest, int64_t *values);

// Makes a negative axis count from the end.
bool axis_resolve(OpCall *call, int64_t *axis, int rank);

// Resolves a list of distinct axes into at most `rank` entries.
bool axes_resolve(OpCall *call, const IntList *list, int rank, int *axes);

// A bit for each listed axis. One may be listed twice, as runtimes allow.
bool axes_mask(OpCall *call, const IntList *list, int rank, unsigned *mask);

// Gives the output `rank` unknown sizes, if a shape can have that many.
bool output_rank(OpCall *call, int64_t rank);

// Gives the output the listed sizes.
bool output_from_list(OpCall *call, const IntList *sizes);

// For a size that infer took from the operands' values, which a hook may since have changed.
bool output_check_settled(OpCall *call, int64_t size, int64_t inferred);

// These accept an absent input.
bool input_check_rank(OpCall *call, size_t position, int lowest, int highest);
bool input_check_shape(OpCall *call, size_t position, Shape shape);
bool input_check_scalar(OpCall *call, size_t position);

// For operators with any number of inputs.
bool inputs_check_present(OpCall *call);

// The value of a scalar input that has data, or the fallback if the input is absent.
double input_scalar(const OpCall *call, size_t position, double fallback);

// Replaces the value with that of a scalar input, if it is present and has data.
bool input_read_integer(OpCall *call, size_t position, int64_t *value);

// Whether the node names that output.
bool output_wanted(const OpCall *call, size_t position);

// Arithmetic on sizes. UNKNOWN spreads, and a result stops just past MAX_ELEMENTS.
int64_t size_sum(int64_t a, int64_t b);
int64_t size_product(int64_t a, int64_t b);

// A size from a non-negative real number, rounded down.
int64_t size_from_real(double value);

// Whether two sizes can be equal; if so, `size` becomes the better known.
bool size_merge(int64_t *size, int64_t other);

#endif
