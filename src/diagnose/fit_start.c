// Where a fit starts. A deep network is far from linear in its input's scale, but
// unknown constants usually lie near known ones.
#include "diagnose/fitting.h"

// Starts are alike within this factor of scale, and this many deviations of offset.
static const double ALIKE_SCALE = 1.5, ALIKE_OFFSET = 0.5;
enum { MOST_STARTS = 20, RAREST_START = 1 };

// Any other input may come a little nearer by chance, so a start must leave less than this.
static const double CLEARLY_NEARER = 0.7;

// For each channel, the means and then the deviations.
static double *measure_channels(Scope *scope, const Tensor *tensor, const FitShape *shape) {
    size_t channels = shape->channels, count = tensor_count(tensor);
    size_t run = (size_t)shape_product(&tensor->shape, shape->axis + 1, tensor->shape.rank);
    const double *values = tensor_values(scope, tensor);
    double *means = values ? scope_alloc(scope, 2 * channels, sizeof *means) : NULL;
    double share = (double)channels / (double)count;
    for (size_t i = 0; means && i < count; i++)
        means[i / run % channels] += share * values[i];
    for (size_t i = 0; means && i < count; i++)
        means[channels + i / run % channels] +=
            share * pow(values[i] - means[i / run % channels], 2);
    for (size_t i = channels; means && i < 2 * channels; i++)
        means[i] = sqrt(means[i]);
    return means;
}

static bool are_alike(const double *a, const double *b, size_t channels) {
    return fabs(a[0] - b[0]) <= ALIKE_OFFSET * a[channels] &&
           fmax(a[channels] / b[channels], b[channels] / a[channels]) <= ALIKE_SCALE;
}

// The unknowns that give the channels those moments.
static bool replay_start(const Fitter *fitter, const Fitting *fitting, const double *own,
                         const double *moments, FitPoint *start) {
    size_t channels = fitting->shape.channels;
    double *unknowns = scope_alloc(fitter->scope, 2 * channels + fitting->rows, sizeof *unknowns);
    double distance = INFINITY;
    if (!unknowns)
        return false;
    for (size_t i = 0; i < channels; i++) {
        double scale = own[channels + i] > 0 ? moments[channels + i] / own[channels + i] : 1;
        unknowns[i] = moments[i] - scale * own[i];
        unknowns[channels + i] = scale - 1;
    }
    double *move = unknowns + 2 * channels;
    if (!fit_replay(fitter, fitting, unknowns, (ViewReplay){.rough = true}, move, &distance))
        return false;
    *start = (FitPoint){unknowns, move, distance};
    return true;
}

static bool measure_variant(const Fitter *fitter, const Fitting *fitting, const Target *target,
                            const Variant *variant, const double **moments) {
    Scope scratch = scope_open(fitter->scope->context);
    Change change;
    const double *measured = NULL;
    bool ok = target_change(&scratch, target, &(Mistake){1, {*variant}}, true, &change) &&
              (!change.possible ||
               ((measured = measure_channels(&scratch, &change.tensor, &fitting->shape)) &&
                (measured = scope_copy(fitter->scope, measured, 2 * fitting->shape.channels,
                                       sizeof *measured))));
    *moments = measured;
    scope_close(&scratch);
    return ok;
}

// A line goes through any two values, so a flat or binary channel would fit any change of pixels.
static bool has_three_values(const Tensor *tensor, const FitShape *shape) {
    size_t run = (size_t)shape_product(&tensor->shape, shape->axis + 1, tensor->shape.rank);
    for (size_t channel = 0, count = tensor_count(tensor); channel < shape->channels; channel++) {
        double first = tensor_at(tensor, channel * run), second = first;
        for (size_t plane = channel * run; plane < count; plane += shape->channels * run)
            for (size_t i = plane; i < plane + run; i++) {
                double value = tensor_at(tensor, i);
                if (second != first && value != first && value != second)
                    return true;
                second = value != first ? value : second;
            }
    }
    return false;
}

// The model's own input is the first.
static bool list_starts(const Fitter *fitter, const Fitting *fitting, FitPoint *starts,
                        size_t *count) {
    const double *moments[MOST_STARTS + 1] = {fitting->moments};
    // Small errors come from constants near the model's own.
    for (VariantCursor cursor = {RAREST_START, .only = fitting->variant.cause};
         !fitter->view->linear && *count <= MOST_STARTS && search_goes_on(fitter->search);) {
        const Target *target = view_target(fitter->view, fitting->variant.place);
        if (!target || !next_variant(target, &cursor))
            return target != NULL;
        if (!measure_variant(fitter, fitting, target, &cursor.variant, &moments[*count]))
            return false;
        bool is_new = moments[*count] != NULL;
        for (size_t i = 0; is_new && i < *count; i++)
            is_new = !are_alike(moments[i], moments[*count], fitting->shape.channels);
        if (is_new && !replay_start(fitter, fitting, moments[0], moments[*count], &starts[*count]))
            return false;
        *count += is_new;
    }
    return true;
}

bool fit_choose_start(const Fitter *fitter, Fitting *fitting) {
    const Target *target = view_target(fitter->view, fitting->variant.place);
    FitPoint starts[MOST_STARTS + 1] = {fitting->start};
    size_t count = target && has_three_values(target->tensor, &fitting->shape);
    if (!target || (count && (!(fitting->moments = measure_channels(fitter->scope, target->tensor,
                                                                    &fitting->shape)) ||
                              !list_starts(fitter, fitting, starts, &count))))
        return false;
    // The wide inputs have had no first attempt.
    size_t rank = fitting->unknowns > MOST_INPUT_UNKNOWNS ? 0 : fitter->attempt;
    if (rank >= count)
        fitting->jacobian = NULL;
    for (size_t taken = 0; fitting->jacobian && taken <= rank; taken++) {
        size_t nearest = 0;
        for (size_t i = 1; i < count; i++)
            if (starts[i].distance < starts[nearest].distance * (nearest ? 1 : CLEARLY_NEARER))
                nearest = i;
        fitting->start = starts[nearest];
        starts[nearest].distance = INFINITY;
    }
    return true;
}

bool fit_measure_conv(const Fitter *fitter, Fitting *fitting) {
    if (fitting->moments || !fitter->view->tape)
        return true;
    const Tensor *y = &fitter->view->evaluation.slots[fitting->value].tensor;
    return (fitting->moments = measure_channels(fitter->scope, y, &fitting->shape)) != NULL;
}

bool fit_start_normalised(const Fitter *fitter, Fitting *fitting, bool *nearer) {
    size_t channels = fitting->shape.channels;
    const double *own = fit_measure_conv(fitter, fitting) ? fitting->moments : NULL;
    double *wanted = own ? scope_alloc(fitter->scope, 2 * channels, sizeof *wanted) : NULL;
    FitPoint start;
    for (size_t i = channels; wanted && i < 2 * channels; i++)
        wanted[i] = fitting->shape.with_scale ? 1 : own[i];
    if (!wanted || !replay_start(fitter, fitting, own, wanted, &start))
        return false;
    *nearer = start.distance < CLEARLY_NEARER * fitter->view->distance;
    fitting->start = *nearer ? start : fitting->start;
    return true;
}
