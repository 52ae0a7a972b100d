#include "commands/explain/show.h"
#include "commands/subject_show.h"

static json_t *put_moved_tap(json_t *object, const Term *term, size_t rank) {
    json_t *position = json_of_ints(term->read.x_index, 2);
    for (size_t i = 2; i < rank; i++)
        position = json_push(position, json_of_number(term->moved.position[i - 2]));
    return json_put(json_put(object, "position", position), "mask",
                    json_of_number(term->moved.mask));
}

static json_t *json_of_terms(const Derivation *derivation, size_t rank) {
    json_t *terms = json_array();
    for (size_t i = 0; i < derivation->term_count; i++) {
        const Term *term = &derivation->terms[i];
        bool moved = derivation->problem.deformation.present;
        json_t *entry =
            json_pack("{so so so so so so}", "x_index",
                      term->in_padding || moved ? json_null() : json_of_ints(term->x_index, rank),
                      "w_index", json_of_ints(term->w_index, rank), "x", json_of_number(term->x),
                      "w", json_of_number(term->w), "product", json_of_number(term->product), "sum",
                      json_of_number(term->sum));
        terms = json_push(terms, moved ? put_moved_tap(entry, term, rank) : entry);
    }
    return terms;
}

static json_t *put_derivation(json_t *object, const Derivation *derivation) {
    const ConvPlan *plan = &derivation->problem.plan;
    int64_t pads[2 * MAX_SPATIAL];
    for (int i = 0; i < plan->rank; i++) {
        pads[i] = plan->axis[i].pad_begin;
        pads[plan->rank + i] = plan->axis[i].pad_end;
    }
    object = json_put(object, "shape", json_of_shape(&derivation->shape));
    object = json_put(object, "pads", json_of_ints(pads, 2 * (size_t)plan->rank));
    object = json_put(object, "terms", json_of_terms(derivation, (size_t)plan->rank + 2));
    object = json_put(object, "bias", json_of_number(derivation->bias));
    return json_put(object, "value",
                    derivation->has_value ? json_of_number(derivation->value) : json_null());
}

json_t *json_of_explained(const Explained *explained) {
    const Mistake *mistake = &explained->mistake;
    json_t *document = json_of_subject(&explained->surveyed, &explained->subject);
    document =
        json_put(document, "at", json_of_ints(explained->at.values, (size_t)explained->at.count));
    document = json_put(put_derivation(document, &explained->right), "stored",
                        explained->has_stored ? json_of_number(explained->stored) : json_null());
    if (!mistake->count)
        return document;
    const char *causes[MAX_VARIANTS];
    for (int i = 0; i < mistake->count; i++)
        causes[i] = mistake->variants[i].cause->id;
    json_t *other =
        json_pack("{so so sb}", "causes", json_of_texts(causes, (size_t)mistake->count), "message",
                  json_of_text(explained->said), "matches_stored", explained->diagnosed);
    return json_put(document, "as", put_derivation(other, &explained->wrong));
}
