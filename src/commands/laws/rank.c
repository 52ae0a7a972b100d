#include "commands/laws/rank.h"

#include "commands/laws/echelon.h"
#include "commands/laws/geometry.h"
#include "conv/definition.h"

#include <math.h>

static const double PRIMES[] = {67108859, 67108837}; // the two largest below 2^26

// Work counts the entries that elimination updates.
static const double WORK_OF_TERM = 64, NULL_VECTOR_WORK = 1e9, MOST_ENTRIES = 1 << 24;

// The estimate is for a square matrix; a tall one may take this many times as long.
static const double OVERRUN = 3;

// Columns go by position and then by channel, so that each row lies within a narrow band.
static int64_t band_of(const ConvPlan *plan) {
    int64_t reach = 0;
    for (int i = 0; i < plan->rank; i++) {
        const ConvAxis *axis = &plan->axis[i];
        int64_t apart = (conv_span(axis) - 1) / output_step(plan, i);
        reach = reach * axis->in + min_i64(apart, axis->in - 1);
    }
    return (reach + 1) * plan->in_channels;
}

static bool is_affordable(const ConvPlan *plan, int64_t columns, double times, double budget) {
    double band = (double)min_i64(band_of(plan), columns), entries = (double)columns * band;
    double terms = (double)columns * (double)conv_terms(plan);
    return entries <= MOST_ENTRIES && times * (entries * band / 3 + terms * WORK_OF_TERM) <= budget;
}

typedef struct {
    Echelon echelon;
    const ConvPlan *plan;
    int64_t plane;
    const double *w;
} Elimination;

static bool start(Scope *scope, Elimination *elimination, const ConvPlan *plan, int64_t columns) {
    *elimination = (Elimination){.plan = plan, .plane = count_inputs(plan) / plan->in_channels};
    return echelon_start(scope, &elimination->echelon, columns, min_i64(band_of(plan), columns));
}

static void enter_term(void *state, const ConvTerm *term) {
    Elimination *elimination = state;
    int64_t channel = term->x_index[1], position = term->x_offset - channel * elimination->plane;
    if (term->x_offset >= 0)
        echelon_set(&elimination->echelon, position * elimination->plan->in_channels + channel,
                    elimination->w[term->w_offset]);
}

// False if the budget ran out first.
static bool eliminate(Elimination *elimination, const double *w, double prime, double budget) {
    const ConvPlan *plan = elimination->plan;
    Echelon *echelon = &elimination->echelon;
    Shape shape = conv_output_shape(plan);
    int64_t at[MAX_RANK] = {0};
    double row_work = WORK_OF_TERM * (double)conv_terms(plan);
    elimination->w = w;
    echelon_clear(echelon, prime);
    for (bool more = shape_count(&shape) > 0; more;
         more = index_next(plan->rank, shape.dim + 2, at + 2))
        for (at[1] = 0; at[1] < plan->out_channels; at[1]++) {
            if (echelon->prime > 0 && echelon->rank == echelon->columns)
                return true;
            if ((echelon->work += row_work) > budget)
                return false;
            conv_visit_terms(plan, at, enter_term, elimination);
            echelon_add_row(echelon);
        }
    return true;
}

static Rank rank_of_group(Elimination *elimination, const double *w, double budget) {
    Rank rank = {RANK_DEFICIENT, 0, 0};
    for (size_t i = 0; i < COUNT_OF(PRIMES); i++) {

        // What has come this far is worth confirming.
        if (!eliminate(elimination, w, PRIMES[i], i ? INFINITY : budget))
            return (Rank){RANK_UNKNOWN, 0, 0};
        rank.column = max_i64(rank.column, echelon_first_free(&elimination->echelon));
        if (rank.column == elimination->echelon.columns)
            return (Rank){RANK_FULL, 0, 0};
    }
    return rank;
}

bool exact_rank(Scope *scope, const ConvPlan *plan, const double *w, int64_t groups, double *budget,
                Rank *rank) {
    Shape weights = conv_weight_shape(plan);
    int64_t columns = count_inputs(plan);
    *rank = (Rank){RANK_UNKNOWN, 0, 0};
    if (!is_affordable(plan, columns, (double)groups, *budget))
        return true;
    Scope scratch = scope_open(scope->context);
    Elimination elimination;
    bool ok = start(&scratch, &elimination, plan, columns);
    for (int64_t group = 0; ok && group < groups && (!group || rank->kind == RANK_FULL); group++) {

        *rank = rank_of_group(&elimination, w + group * shape_count(&weights), OVERRUN * *budget);
        rank->group = group;
    }
    *budget -= elimination.echelon.work;
    scope_close(&scratch);
    return ok;
}

bool null_vector(Scope *scope, const ConvPlan *plan, const double *w, int64_t column, Tensor *x) {
    int64_t columns = count_inputs(plan), channels = plan->in_channels;
    *x = tensor_declare(DTYPE_FLOAT64, SHAPE(columns / channels, channels));
    if (!is_affordable(plan, column + 1, 1, NULL_VECTOR_WORK))
        return true;
    Scope scratch = scope_open(scope->context);
    Elimination elimination;
    double *values = scope_alloc(&scratch, (size_t)columns, sizeof *values);
    bool ok = values && start(&scratch, &elimination, plan, column + 1);
    if (ok && eliminate(&elimination, w, 0, OVERRUN * NULL_VECTOR_WORK)) {
        echelon_null_vector(&elimination.echelon, column, values);
        *x = tensor_wrap(DTYPE_FLOAT64, x->shape, values);
        ok = tensor_transpose(scope, x, (const int[]){1, 0}, x);
        x->shape = conv_input_shape(plan);
    }
    scope_close(&scratch);
    return ok;
}
