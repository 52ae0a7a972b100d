// Which stored tensor belongs to which of a model's values.
#ifndef CONVCHECK_FORMATS_CASES_MATCHING_H
#define CONVCHECK_FORMATS_CASES_MATCHING_H

#include "formats/cases/fitting.h"
#include "formats/numpy/npy.h"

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

#endif
