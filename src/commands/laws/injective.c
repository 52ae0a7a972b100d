// The law `injective`.
#include "commands/laws/checks.h"
#include "commands/laws/geometry.h"
#include "commands/laws/null_space.h"
#include "commands/laws/unseen.h"
#include "tolerance/comparison.h"
#include "tolerance/products.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

enum { MOST_ONES = 256, IMPULSE_ELEMENTS = 1 << 18 };

// Turns the counts into a witness: ones at the first of the unseen positions.
static NullSpace of_unseen(double *sightings, const Shape *shape, const Unseen *unseen) {
    int64_t count = shape_count(shape);
    for (int64_t i = 0, ones = 0; i < count; i++)
        sightings[i] = sightings[i] == 0 && ones++ < MOST_ONES;
    return (NullSpace){
        .injective = HOLDS_NO,
        .witness = tensor_wrap(DTYPE_FLOAT64, *shape, sightings),
        .reason = snippet_format("%" PRId64 " of its %" PRId64 " inputs meet%s no non-zero weight",
                                 unseen->count, count, unseen->count == 1 ? "s" : "")};
}

static bool apply_reference(const Probe *probe, const Tensor *x, Image *image) {
    Probe reference = *probe;
    reference.runtime = NULL;
    return probe_apply(&reference, &probe->whole, x, image);
}

// A witness counts only once T has mapped it to zero. Without one, only counting is a proof.
static bool verify_witness(Probe *probe, NullSpace *found, Law *law) {
    double *values = (double *)found->witness.data;
    Probe reference = *probe;
    reference.runtime = NULL;
    for (size_t i = 0, count = values ? tensor_count(&found->witness) : 0; i < count; i++)
        values[i] *= probe->unit;
    Image image;
    if (values && !apply_reference(probe, &found->witness, &image))
        return false;
    Balance balance = {.holds = false};
    if (values)
        balance = probe_balance(&reference, &(Summand){1, &image}, 1, SUM_TOLERANCE);
    if (balance.holds) {
        law->residual = balance.residual;
        return true;
    }
    found->witness.data = NULL;
    if (found->by_counting)
        snippet_add(&found->reason, "; a witness would take too long to find");
    else
        *found = (NullSpace){.reason = snippet_format("its matrix seems to lack full rank, but no "
                                                      "witness was found to confirm that")};
    return true;
}

// An input that meets only zero weights adds nothing to the usual bound, yet Winograd's transforms
// round it together with its neighbours: so allow as if every input were as large as the witness.
// Rounding the witness to the runtime's type also moves its exact image off zero.
static bool allow_for_witness(Probe *probe, const Tensor *witness, Image *image) {
    ConvProblem filled = probe->whole;
    Image exact;
    double *values = tensor_alloc(probe->scratch, &filled.x);
    for (size_t i = 0, count = tensor_count(&filled.x); values && i < count; i++)
        values[i] = probe->unit;
    double *allowed =
        values ? conv_allowance(probe->scratch, &filled, &image->tensor, false) : NULL;
    if (!allowed || !apply_reference(probe, witness, &exact))
        return false;
    for (size_t i = 0; i < image->count; i++)
        allowed[i] += fabs(exact.values[i]);
    image->allowed = allowed;
    return true;
}

static bool try_witness_on_runtime(Probe *probe, Tensor witness, Law *law) {
    witness.type = probe->whole.x.type;
    Image image;
    if (!tensor_round(probe->scratch, &witness) ||
        !probe_apply(probe, &probe->whole, &witness, &image) ||
        !allow_for_witness(probe, &witness, &image))
        return false;
    Balance balance = probe_balance(probe, &(Summand){1, &image}, 1, SUM_TOLERANCE);
    law->residual = balance.residual;
    return balance.holds ||
           (law_set_witness(probe, law, &witness) &&
            law_break(probe, law, NULL,
                      snippet_format("the witness must give zero, but the output differs %s",
                                     balance.worst.text)
                          .text));
}

// Whether the runtime gave all zeros for an item where rounding cannot explain that.
static bool is_lost(const Image *image, const Image *exact, size_t first, size_t count) {
    bool visible = false;
    for (size_t i = first; i < first + count; i++) {
        if (image->values[i] != 0)
            return false;
        visible |= fabs(exact->values[i]) > image->allowed[i] + FLT_MIN; // may be flushed below
    }
    return visible;
}

// Every input is seen, so no single one may vanish. Tries a batch of them, evenly spread from the
// first to the last.
static bool try_impulses_on_runtime(Probe *probe, Law *law) {
    int64_t inputs = count_inputs(&probe->whole.plan), outputs = count_outputs(&probe->whole.plan);
    int64_t count = min_i64(inputs, max_i64(2, IMPULSE_ELEMENTS / (inputs + outputs)));
    Tensor x = probe->whole.x;
    x.shape.dim[0] = count;
    double *values = scope_alloc(probe->scratch, tensor_count(&x), sizeof *values);
    for (int64_t item = 0; values && item < count; item++)
        values[item * inputs + item * (inputs - 1) / max_i64(count - 1, 1)] = probe->unit;
    x = tensor_wrap(x.type, x.shape, values);
    Image image, exact;
    if (!values || !probe_apply(probe, &probe->whole, &x, &image) ||
        !apply_reference(probe, &x, &exact))
        return false;
    for (int64_t item = 0; item < count; item++)
        if (is_lost(&image, &exact, (size_t)(item * outputs), (size_t)outputs)) {
            Tensor lost = tensor_wrap(x.type, probe->whole.x.shape, values + item * inputs);
            return law_set_witness(probe, law, &lost) &&
                   law_break(probe, law, NULL,
                             "an input that meets a non-zero weight gives an output of all zeros");
        }
    return true;
}

static bool is_pointwise(const ConvProblem *problem) {
    for (int i = 0; i < problem->plan.rank; i++) {
        const ConvAxis *axis = &problem->plan.axis[i];
        if (axis->kernel != 1 || axis->stride != 1 || axis->pad_begin || axis->pad_end)
            return false;
    }
    return !problem->spec.has_output_shape;
}

// What was found for made-up weights or sizes is said only if it is true of any.
static void discount_assumptions(const Probe *probe, const Unseen *unseen, NullSpace *found) {
    const Subject *subject = probe->subject;
    // Seeded weights are never zero, unless a zero point is taken off them.
    bool by_geometry = unseen->count && !subject->problem.quantization.present;
    const char *open = NULL;
    if (subject->seeded_w && !by_geometry && !found->by_counting)
        open = "the weights, which the case does not give; with seeded ones";
    else if (subject->sizes_chosen && !is_pointwise(&probe->whole))
        open = "the size of X (--shape fixes it); at the size taken";
    if (open && found->injective != HOLDS_UNDECIDED)
        *found =
            (NullSpace){.reason = snippet_format("it depends on %s, %s", open, found->reason.text)};
    if (subject->seeded_w && !by_geometry)
        found->witness.data = NULL;
}

static bool decide(Probe *probe, NodeLaws *node, NullSpace *found) {
    const ConvProblem *t = &probe->whole;
    double *sightings = NULL;
    if (!count_inputs(&t->plan)) {
        *found = (NullSpace){HOLDS_YES, .reason = snippet_format("it has no inputs to lose")};
        return true;
    }
    if (!(sightings = count_sightings(probe->scratch, t)) ||
        !describe_unseen(probe->results, sightings, &t->x.shape, &node->unseen))
        return false;
    if (node->unseen.count)
        *found = of_unseen(sightings, &t->x.shape, &node->unseen);
    else if (!find_null_space(probe->scratch, t, found))
        return false;
    return found->injective != HOLDS_NO || verify_witness(probe, found, &node->laws[LAW_INJECTIVE]);
}

bool check_injective(Probe *probe, NodeLaws *node) {
    Law *law = &node->laws[LAW_INJECTIVE];
    NullSpace found;
    if (!decide(probe, node, &found))
        return false;
    bool all_seen = !node->unseen.count && count_inputs(&probe->whole.plan);
    if (probe->runtime && !(found.witness.data ? try_witness_on_runtime(probe, found.witness, law)
                                               : !all_seen || try_impulses_on_runtime(probe, law)))
        return false;
    if (law->broken)
        return true;
    discount_assumptions(probe, &node->unseen, &found);
    if (found.witness.data && !law_set_witness(probe, law, &found.witness))
        return false;
    if (!found.witness.data)
        law->residual = NAN;
    return law_conclude(probe, law, found.injective, found.reason.text);
}
