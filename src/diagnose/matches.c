// Choosing among the mistakes that match.
#include "base/random.h"
#include "diagnose/candidate.h"
#include "diagnose/least_squares.h"

#include <float.h>
#include <string.h>

// A guess is an inverse variant.
typedef enum { ONE_RULE, ONE_GUESS, TWO_RULES, ONE_FIT, RULE_AND_FIT, KINDS } Kind;

static Kind kind_of(const Match *match) {
    const Mistake *mistake = &match->mistake;
    bool fitted = false;
    for (int i = 0; i < mistake->count; i++)
        fitted |= variant_is_fitted(&mistake->variants[i]);
    if (mistake->count > 1)
        return fitted ? RULE_AND_FIT : TWO_RULES;
    return fitted                                                    ? ONE_FIT
           : mistake->count && variant_is_inverse(mistake->variants) ? ONE_GUESS
                                                                     : ONE_RULE;
}

static bool is_simpler(const Match *a, const Match *b) {
    const Variant *first = a->mistake.variants, *second = b->mistake.variants;
    if (kind_of(a) != kind_of(b))
        return kind_of(a) < kind_of(b);
    if (a->mistake.count != 1 || b->mistake.count != 1)
        return false;
    if (first->cause == second->cause) // one node is simpler than an input, or than every node
        return first->place.kind < second->place.kind;
    return cause_position(first->cause) < cause_position(second->cause);
}

// A wide tolerance admits variants that are only nearly right; the nearest ones are right. A fit
// can always come a little nearer, so it displaces only other fits.
static bool is_displaced(const Search *search, const Match *match) {
    const Found *found = search->found;
    static const double SLACK = 1.5;
    for (const Match *other = found->matches; other < found->matches + found->count; other++) {
        if (!match->precision != !other->precision) {
            if (match->precision)
                return true;
        } else if ((kind_of(match) >= ONE_FIT || kind_of(other) < ONE_FIT) &&
                   match->distance >
                       SLACK * other->distance + NEGLIGIBLE * search->whole.distance) {
            return true;
        }
    }
    return false;
}

static void drop_worse_matches(Search *search) {
    Found *found = search->found;
    for (size_t i = found->count; i-- > 0;)
        if (is_displaced(search, &found->matches[i]))
            memmove(&found->matches[i], &found->matches[i + 1],
                    (--found->count - i) * sizeof(Match));
}

static void sort_matches(Found *found) {
    Match *matches = found->matches;
    for (size_t i = 1; i < found->count; i++)
        for (size_t j = i; j > 0 && is_simpler(&matches[j], &matches[j - 1]); j--) {
            Match moved = matches[j];
            matches[j] = matches[j - 1];
            matches[j - 1] = moved;
        }
}

// A cause at an input, or in every node, says what the same cause in one node does.
static bool has_alike(const Mistake *mistake, const Variant *variant) {
    for (int i = 0; i < mistake->count; i++) {
        const Variant *own = &mistake->variants[i];
        if (own->cause == variant->cause &&
            (own->place.kind != AT_NODE || variant->place.kind != AT_NODE ||
             own->place.index == variant->place.index))
            return true;
    }
    return false;
}

static bool says_the_same(const Match *a, const Match *b) {
    bool same = a->mistake.count == b->mistake.count && a->precision == b->precision;
    for (int i = 0; same && i < a->mistake.count; i++)
        same = has_alike(&b->mistake, &a->mistake.variants[i]) &&
               has_alike(&a->mistake, &b->mistake.variants[i]);
    return same;
}

static void keep_simplest(Found *found) {
    enum { MOST_LISTED = 6, PAIRS_BEFORE_A_FIT = 2 };
    size_t of_kind[KINDS] = {0}, kept = 0, kept_of[KINDS] = {0};
    for (size_t i = 0; i < found->count; i++)
        of_kind[kind_of(&found->matches[i])]++;
    // A rule leaves no room for anything else, and a simpler fit none for a freer one.
    bool single = of_kind[ONE_RULE] || of_kind[ONE_GUESS];
    const size_t room[KINDS] = {[ONE_RULE] = SIZE_MAX,
                                [ONE_GUESS] = of_kind[ONE_RULE] ? 0 : MOST_LISTED,
                                [TWO_RULES] = single             ? 0
                                              : of_kind[ONE_FIT] ? PAIRS_BEFORE_A_FIT
                                                                 : MOST_LISTED,
                                [ONE_FIT] = single ? 0 : MOST_LISTED,
                                [RULE_AND_FIT] =
                                    of_kind[RULE_AND_FIT] == found->count ? MOST_LISTED : 0};
    for (size_t i = 0; i < found->count; i++) {
        Match match = found->matches[i];
        bool repeated = false;
        for (size_t j = 0; j < kept; j++)
            repeated |=
                says_the_same(&found->matches[j], &match) ||
                (kind_of(&match) == ONE_FIT && kind_of(&found->matches[j]) == ONE_FIT &&
                 match.mistake.variants->cause != found->matches[j].mistake.variants->cause);
        if (!repeated && kept_of[kind_of(&match)]++ < room[kind_of(&match)])
            found->matches[kept++] = match;
    }
    found->count = kept;
}

static double squares_apart(const Outputs *a, const Outputs *b) {
    double sum = 0;
    for (size_t i = 0; i < a->count; i++)
        sum += squares_between(&a->items[i].computed.tensor, &b->items[i].computed.tensor);
    return sum;
}

// Whether random values in the float inputs would tell the first match from another.
static bool differ_on_random_values(Scope *scope, const Search *search, bool *differ) {
    const Found *found = search->found;
    Setup setup = *search->whole.setup;
    setup.given.items = scope_copy(scope, setup.given.items, setup.given.count, sizeof(Binding));
    for (size_t i = 0; setup.given.items && i < setup.given.count; i++) {
        Tensor *tensor = &setup.given.items[i].tensor;
        if (!tensor->data || !dtype_is_float(tensor->type) || tensor->shape.rank < 2)
            continue;
        Random random = {i};
        double *values = tensor_alloc(scope, tensor);
        if (!values)
            return false;
        for (size_t j = 0, count = tensor_count(tensor); j < count; j++)
            values[j] = random_normal(&random);
    }
    Outputs first, other;
    if (!setup.given.items || !outputs_compute(scope, &setup, NULL, NULL, &other) ||
        !outputs_compute(scope, &setup, NULL, &found->matches[0].mistake, &first))
        return false;
    static const double APART =
        1e-2; // of the mistake's own effect, which no fit's rounding reaches
    double effect = squares_apart(&first, &other),
           least = isinf(effect) ? 0 : APART * APART * effect;
    for (size_t i = 1; !*differ && i < found->count; i++) {
        if (!outputs_compute(scope, &setup, NULL, &found->matches[i].mistake, &other))
            return false;
        *differ = squares_apart(&first, &other) > least + FLT_EPSILON * FLT_EPSILON;
    }
    return true;
}

bool rank_matches(Search *search) {
    Found *found = search->found;
    drop_worse_matches(search);
    sort_matches(found);
    keep_simplest(found);
    if (found->count)
        found->doubt = DOUBT_NONE;
    if (found->count < 2 || !found->matches[0].mistake.count)
        return true;
    Scope scratch = scope_open(search->scope->context);
    bool differ = false, ok = differ_on_random_values(&scratch, search, &differ);
    found->doubt = differ ? DOUBT_THESE_VALUES : DOUBT_THESE_SHAPES;
    // Where a network's few values fit several mistakes, they fit others that no table has.
    if (differ && search->thin && search->found->products > 1) {
        found->doubt = DOUBT_THIN_DATA;
        found->rejected = found->matches[0].mistake;
        found->count = 0;
    }
    return end_attempt(search, &scratch, ok);
}
