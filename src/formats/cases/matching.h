// Which stored tensor belongs to which of a model's values, and whether it fits there.
#ifndef CONVCHECK_FORMATS_CASES_MATCHING_H
#define CONVCHECK_FORMATS_CASES_MATCHING_H

#include "base/name_map.h"
#include "formats/numpy/npy.h"
#include "formats/onnx/onnx.h"

// A model, with its values at hand by name.
typedef struct {
    Graph graph;
    NameMap values;
    unsigned char *roles; // of each value
} IndexedModel;

// `bytes` is as for onnx_read_model_with_defaults.
bool model_index_read(Scope *scope, const char *path, const FileBytes *bytes, IndexedModel *model);

typedef enum { SIDE_INPUTS, SIDE_OUTPUTS } Side;

// The values that positions count.
typedef struct {
    const char *noun;
    size_t count;
    const int *values;
} Ends;

Ends ends_of(const Graph *graph, Side side);

// The value that a name in a file stands for on that side, or ABSENT.
int model_lookup(const IndexedModel *model, Side side, const char *name);

// As model_lookup, for a name that the user typed: fails, naming the nearest, if there is none.
bool model_require(Scope *scope, const IndexedModel *model, Side side, const char *name,
                   int *value);

typedef enum {
    OFFER_FILE,     // the one tensor of a .pb or .npy file
    OFFER_ARCHIVED, // one of an .npz file's, among which extra ones are passed over
    OFFER_MIXED,    // from an .npz file with inputs and outputs, so only its name can place it
    OFFER_NAMED,    // by the user, so the name must fit
} OfferKind;

typedef struct {
    OfferKind kind;
    const char *file, *name;
    Tensor tensor;
    const ArchivedArray *array; // optional: holds the data, which is read only if it finds a place
    bool placed;
} Offer;

typedef struct {
    const char *place; // for messages: the data set, or else the model
    bool complete;     // each of the model's inputs, or outputs, must be there
    size_t count;
    Offer *items;
} Offers;

// By name where names fit, else by position. Sets `placed` for each offer that is used.
bool match_offers(Scope *scope, const IndexedModel *model, Side side, const Offers *offers,
                  Bindings *bindings);

// Gives the tensor the input's type where nothing is lost by that. Errors name the likely reason.
bool fit_input(Scope *scope, const Graph *graph, int value, Tensor *tensor);

// Keeps a stored output's own type and shape: comparing them is the judge's job.
bool fit_output(Scope *scope, const Graph *graph, int value, Tensor *tensor);

// Reads 1x3x224x224.
bool shape_parse(Scope *scope, const char *text, Shape *shape);

// Applies one NAME=1x3x224x224.
bool fix_shape(Scope *scope, const IndexedModel *model, const char *option, Bindings *inputs);

#endif
