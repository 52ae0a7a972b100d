#include "diagnose/ranking.h"

#include "diagnose/least_squares.h"
#include "graph/ops/vector.h"
#include "graph/steps/slopes.h"

#include <float.h>

// A random gradient gives one sample of a move's length. Its sums over the channels give many,
// which are nearly independent; a tensor of few channels is cut into this many runs.
enum { LEAST_RUNS = 12, PIECE = 512 };

// The next figures come from replaying some 900 mistakes in ResNets and a MobileNet, trained and
// not.

// Odds rise e-fold with each such step of the cosine, and are even at CHANCE. But so many gross
// mistakes point anywhere that no direction rules one out.
static const double COSINE_STEP = 0.07, CHANCE = 0.12, POINTING_ANYWHERE = 0.25;

// The first order overrates a gross mistake, often by several times, and seldom underrates it by
// half. Beyond those lengths, the odds fall with the square.
static const double SHORTEST = 0.5, LONGEST = 3;

// A change of shape moves the outputs by at least this share of their length.
static const double LEAST_RESHAPING = 0.01;

// The blur grows with the errors, up to where it would upset the balance of a trained network.
// Below the least it makes no difference, and an exact tape serves the fits too.
static const double BLUR_PER_ERROR = 20, MOST_BLUR = 0.7, LEAST_BLUR = 0.1;

typedef struct {
    View *view;
    float **gradients;
} Keeper;

static bool keep_gradient(void *state, const Gradient *gradient) {
    const Keeper *keeper = state;
    if (!gradient->values)
        return true;
    size_t count = (size_t)shape_count(gradient->shape);
    float *kept = scope_alloc_raw(&keeper->view->scope, count, sizeof *kept);
    if (kept)
        narrow_values(gradient->values, count, kept);
    keeper->gradients[gradient->value] = kept;
    return kept != NULL;
}

static double weighted_squares(const View *view) {
    double sum = 0;
    for (size_t i = 0; i < view->outputs.count; i++) {
        const Output *output = &view->outputs.items[i];
        for (size_t j = 0, count = tensor_count(output->stored); j < count; j++) {
            double value = tensor_at(&output->computed.tensor, j) * view->weights[i][j];
            sum += isfinite(value) ? value * value : 0;
        }
    }
    return sum;
}

static bool sweep_along(Scope *scope, View *view, const double *direction, size_t rows,
                        float **gradients) {
    Bindings seeds;
    return view_seed(scope, view, direction, rows, &seeds) &&
           view_sweep(view, &seeds, keep_gradient, &(Keeper){view, gradients});
}

double blur_for(double share) {
    double blur = fmin(BLUR_PER_ERROR * share, MOST_BLUR);
    return blur < LEAST_BLUR ? 0 : blur;
}

static bool sweep_both(Scope *scope, View *view, size_t products, Ranking *ranking) {
    size_t rows = (size_t)max_i64((int64_t)view_value_count(view), 1);
    double *errors = scope_alloc(scope, 2 * rows, sizeof *errors);
    if (!errors)
        return false;
    double *random = errors + rows;
    view_sketch(view, NULL, rows, errors);
    values_fill(random, rows, 1); // the sketch has the random signs
    ranking->reach = fmax(sqrt(weighted_squares(view) / dot(errors, errors, rows)), 1);
    view->linear = blur_for(1 / ranking->reach) == 0;
    if (!view_keep(view, blur_for(1 / ranking->reach)) ||
        !remove_shared_moves(view, products, rows, errors, 2))
        return false;
    ranking->errors = dot(errors, errors, rows);
    return sweep_along(scope, view, errors, rows, ranking->along) &&
           sweep_along(scope, view, random, rows, ranking->random);
}

bool ranking_make(View *view, size_t products, Ranking *ranking) {
    size_t values = view->setup->graph->value_count;
    Scope scratch = scope_open(view->scope.context);
    *ranking = (Ranking){.along = scope_alloc(&view->scope, values, sizeof(float *)),
                         scope_alloc(&view->scope, values, sizeof(float *))};
    bool ok = ranking->along && ranking->random && sweep_both(&scratch, view, products, ranking);
    scope_close(&scratch);
    return ok;
}

bool ranking_covers(const Ranking *ranking, const View *view, int value, const Shape *shape) {
    if (!ranking->along || value == ABSENT || !ranking->along[value] || !ranking->random[value])
        return false;
    const Tensor *own = &view->evaluation.slots[value].tensor;
    return own->data && shape_equal(&own->shape, shape);
}

static const double *read_piece(const Tensor *tensor, size_t first, size_t count, double *room) {
    const double *values = tensor_doubles(tensor);
    if (values)
        return values + first;
    tensor_read(tensor, first, count, room);
    return room;
}

// Adds the products of the change with both gradients to `sums`.
static void add_piece(const double *own, const double *changed, const float *along,
                      const float *random, size_t count, double sums[2]) {
    double change[PIECE], first[PIECE], second[PIECE];
    for (size_t i = 0; i < count; i++) {
        change[i] = changed[i] - own[i];
        first[i] = along[i];
        second[i] = random[i];
    }
    sums[0] += dot(change, first, count);
    sums[1] += dot(change, second, count);
}

Effect ranking_effect(const Ranking *ranking, const View *view, int value, const Tensor *changed) {
    const Tensor *own = &view->evaluation.slots[value].tensor;
    const Shape *shape = &own->shape;
    size_t count = tensor_count(own);
    int64_t channel = shape_product(shape, (int)min_i64(shape->rank, 2), shape->rank);
    size_t run = (size_t)max_i64(min_i64(channel, (int64_t)count / LEAST_RUNS), 1);
    Effect effect = {0};
    for (size_t begin = 0; begin < count; begin += run) {
        size_t end = (size_t)min_i64((int64_t)(begin + run), (int64_t)count);
        double sums[2] = {0}, before[PIECE], after[PIECE];
        for (size_t first = begin; first < end; first += PIECE) {
            size_t length = (size_t)min_i64(PIECE, (int64_t)(end - first));
            add_piece(read_piece(own, first, length, before),
                      read_piece(changed, first, length, after), ranking->along[value] + first,
                      ranking->random[value] + first, length, sums);
        }
        effect.along += sums[0] / ranking->errors;
        effect.squares += sums[1] * sums[1] / ranking->errors;
    }
    *view->spent += WORK_OF_ELEMENT / 2 * (double)count;
    return effect;
}

// A move is at least as long as its part along the errors.
static double length_of(Effect effect) {
    return fmax(sqrt(effect.squares), fabs(effect.along));
}

double effect_cosine(Effect effect) {
    double cosine = effect.along / length_of(effect);
    return isfinite(cosine) ? cosine : 0;
}

double cosine_odds(double cosine) {
    return log(POINTING_ANYWHERE + (1 - POINTING_ANYWHERE) * exp((cosine - CHANCE) / COSINE_STEP));
}

// No mistake moves the outputs much farther than their own length, whatever its first order says.
double effect_odds(const Ranking *ranking, Effect effect) {
    double length = fmax(fmin(length_of(effect), 2 * ranking->reach), FLT_EPSILON);
    double misfit = fmax(fmax(length / LONGEST, SHORTEST / length), 1);
    return cosine_odds(effect_cosine(effect)) - 2 * log(misfit);
}

// What follows the value takes that much more work too.
double reshaping_odds(const Ranking *ranking, double growth) {
    double misfit = fmax(LEAST_RESHAPING * ranking->reach / LONGEST, 1);
    return cosine_odds(0) - 2 * log(misfit) - log(fmax(growth, 1));
}
