#include "formats/cases/matching.h"

#include <string.h>

// One way to hand out the offers.
typedef struct {
    int *values;           // of each offer, or ABSENT
    bool *taken;           // of each value
    bool by_position;      // some offer went by position
    bool against_its_name; // and had a name of its own
    const Offer *surplus;
    int lacking;
    bool misfit;
} Assignment;

typedef struct {
    Scope *scope;
    const IndexedModel *model;
    Side side;
    const Offers *offers;
} Matcher;

static bool is_anonymous(const char *name) {
    return !*name || strncmp(name, "arr_", 4) == 0; // as numpy.savez calls them
}

static bool place_by_name(const Matcher *matcher, bool files_too, Assignment *out) {
    const Offers *offers = matcher->offers;
    for (size_t i = 0; i < offers->count; i++) {
        const Offer *offer = &offers->items[i];
        out->values[i] = ABSENT;
        if (offer->kind != OFFER_NAMED)
            continue;
        if (!model_require(matcher->scope, matcher->model, matcher->side, offer->name,
                           &out->values[i]))
            return false;
        if (out->taken[out->values[i]])
            return fail(matcher->scope, ERROR_INPUT, "%s: '%s' is given twice", offer->file,
                        offer->name);
        out->taken[out->values[i]] = true;
    }
    for (size_t i = 0; i < offers->count; i++) {
        const Offer *offer = &offers->items[i];
        int value = model_lookup(matcher->model, matcher->side, offer->name);
        if ((files_too || offer->kind == OFFER_MIXED) && value != ABSENT && !out->taken[value]) {
            out->values[i] = value;
            out->taken[value] = true;
        }
    }
    return true;
}

// Such as a pickled dictionary of settings, saved beside the tensors.
static bool is_not_numbers(const Offer *offer) {
    return offer->array && !is_anonymous(offer->name) && !offer->tensor.type;
}

// An archive of outputs may hold the inputs as well, under their names.
static bool is_aside(const Matcher *matcher, const Offer *offer, bool names_count) {
    return offer->kind == OFFER_MIXED || is_not_numbers(offer) ||
           (offer->kind == OFFER_ARCHIVED && names_count && matcher->side == SIDE_OUTPUTS &&
            model_lookup(matcher->model, SIDE_INPUTS, offer->name) != ABSENT);
}

static void place_the_rest(const Matcher *matcher, bool names_count, Assignment *out) {
    Ends ends = ends_of(&matcher->model->graph, matcher->side);
    size_t next = 0;
    for (size_t i = 0; i <= matcher->offers->count; i++) {
        while (next < ends.count && out->taken[ends.values[next]])
            next++;
        const Offer *offer = i < matcher->offers->count ? &matcher->offers->items[i] : NULL;
        if (!offer || out->values[i] != ABSENT || is_aside(matcher, offer, names_count))
            continue;
        if (next < ends.count) {
            out->values[i] = ends.values[next++];
            out->by_position = true;
            out->against_its_name |= !is_anonymous(offer->name);
        } else if (!out->surplus && (offer->kind == OFFER_FILE ||
                                     (matcher->side == SIDE_OUTPUTS && out->by_position))) {
            out->surplus = offer;
        }
    }
    if (matcher->offers->complete && next < ends.count)
        out->lacking = ends.values[next];
}

static bool assign(const Matcher *matcher, bool names_count, Assignment *out) {
    const Graph *graph = &matcher->model->graph;
    const Offers *offers = matcher->offers;
    *out = (Assignment){.values = scope_alloc(matcher->scope, offers->count, sizeof(int)),
                        .taken = scope_alloc(matcher->scope, graph->value_count, sizeof(bool)),
                        .lacking = ABSENT};
    if (!out->values || !out->taken || !place_by_name(matcher, names_count, out))
        return false;
    place_the_rest(matcher, names_count, out);
    size_t placed = 0;
    for (size_t i = 0; i < offers->count; i++)
        if (out->values[i] != ABSENT) {
            placed++;
            out->misfit |= !shape_compatible(&offers->items[i].tensor.shape,
                                             &graph->values[out->values[i]].declared.shape);
        }
    if (!placed && !offers->complete && offers->count)
        out->surplus = offers->items;
    return true;
}

static int quality(const Assignment *assignment) {
    return assignment->surplus || assignment->lacking != ABSENT ? 0 : assignment->misfit ? 1 : 2;
}

static const Assignment *choose(Side side, const Assignment *named, const Assignment *counted) {
    // An output of the wrong shape is a finding, not a reason to look for another place for it.
    if (side == SIDE_OUTPUTS && !named->by_position && quality(named))
        return named;
    if (quality(named) != quality(counted))
        return quality(named) > quality(counted) ? named : counted;
    return named->against_its_name ? counted : named;
}

static Snippet offer_place(const Offer *offer) {
    bool archived = offer->kind == OFFER_ARCHIVED || offer->kind == OFFER_MIXED;
    return archived ? snippet_format(": array '%s'", offer->name) : (Snippet){""};
}

// Only names place the arrays of an archive that holds both sides, so those are worth seeing.
static Snippet keys_text(const Offers *offers) {
    enum { SHOWN = 6 };
    Snippet text = {""};
    for (size_t i = 0; i < offers->count && i < SHOWN && offers->items[i].kind == OFFER_MIXED; i++)
        snippet_add(&text, "%s '%.40s'",
                    i ? "," : "; arrays must have the model's names, and these are",
                    offers->items[i].name);
    snippet_add(&text, "%s", *text.text && offers->count > SHOWN ? ", ..." : "");
    return text;
}

static bool read_offer(Scope *scope, const Offer *offer, Tensor *tensor) {
    *tensor = offer->tensor;
    return !offer->array || npz_load(scope, offer->array, tensor) ||
           fail_at(scope, "%s: array '%s'", offer->file, offer->array->name);
}

// A tensor may seem to be missing because it was saved as something else.
static bool explain_lack(Scope *scope, const Offers *offers) {
    Tensor unused;
    for (size_t i = 0; i < offers->count; i++)
        if (offers->items[i].kind == OFFER_ARCHIVED && is_not_numbers(&offers->items[i]) &&
            !read_offer(scope, &offers->items[i], &unused))
            return false;
    return true;
}

static bool bind(const Matcher *matcher, const Assignment *assignment, Bindings *bindings) {
    Scope *scope = matcher->scope;
    const Graph *graph = &matcher->model->graph;
    const char *noun = ends_of(graph, matcher->side).noun;
    if (!quality(assignment) && !explain_lack(scope, matcher->offers))
        return false;
    if (assignment->surplus)
        return fail(scope, ERROR_INPUT, "%s%s: no %s is left for this tensor; %s",
                    assignment->surplus->file, offer_place(assignment->surplus).text, noun,
                    model_ends_text(graph, matcher->side).text);
    if (assignment->lacking != ABSENT)
        return fail(scope, ERROR_INPUT, "%s: the %s '%s' is missing; %s%s", matcher->offers->place,
                    noun, graph->values[assignment->lacking].name,
                    model_ends_text(graph, matcher->side).text, keys_text(matcher->offers).text);
    for (size_t i = 0; i < matcher->offers->count; i++) {
        Offer *offer = &matcher->offers->items[i];
        int value = assignment->values[i];
        Tensor tensor;
        if (value == ABSENT)
            continue;
        offer->placed = true;
        if (!read_offer(scope, offer, &tensor))
            return false;
        if (!(matcher->side == SIDE_INPUTS ? fit_input : fit_output)(scope, graph, value, &tensor))
            return fail_at(scope, "%s%s", offer->file, offer_place(offer).text);
        if (!bindings_add(scope, bindings, value, &tensor))
            return false;
    }
    return true;
}

bool match_offers(Scope *scope, const IndexedModel *model, Side side, const Offers *offers,
                  Bindings *bindings) {
    Matcher matcher = {scope, model, side, offers};
    Assignment named, counted;
    return assign(&matcher, true, &named) && assign(&matcher, false, &counted) &&
           bind(&matcher, choose(side, &named, &counted), bindings);
}
