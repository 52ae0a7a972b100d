#include "diagnose/likeness.h"

#include "diagnose/least_squares.h"

// A sketch of n rows adds 1/√n to what chance reaches, and the faintest signature has a cosine of
// about 0.05. Clearing leaves too little of fewer than MANY_ROWS.
enum { MOST_ROWS = 65536, MANY_ROWS = 24, LEAST_DECOYS = 4, MOST_MOVES = 25 };

// Of a move's square. It keeps a fit with more moves than directions even among them.
static const double RIDGE = 1e-3;

bool errors_sketch(Scope *scope, View *view, Errors *errors) {
    size_t rows = (size_t)min_i64(max_i64((int64_t)view_value_count(view), 1), MOST_ROWS);
    *errors = (Errors){scope, view, rows, .errors = scope_alloc(scope, rows, sizeof(double))};
    if (errors->errors)
        view_sketch(view, NULL, rows, errors->errors);
    return errors->errors != NULL;
}

bool has_many_rows(const Errors *errors) {
    return errors->rows >= MANY_ROWS;
}

double *move_of(const Errors *errors, Rounding rounding) {
    View *view = errors->view;
    Scope scratch = scope_open(errors->scope->context);
    ViewReplay replay = {&view->base, .hook = rounding_hook(&rounding)};
    Outputs outputs;
    double *move = scope_alloc(errors->scope, errors->rows, sizeof *move);
    bool ok = move && view_replay(&scratch, view, &replay, &outputs);
    if (ok) {
        view_sketch(view, &outputs, errors->rows, move);
        clear_move(errors, move);
    }
    *view->spent += rounding.parts ? replay.work : 0; // for the rounding
    scope_close(&scratch);
    return ok ? move : NULL;
}

Likeness likeness_of(const Errors *errors, const double *move) {
    double own = dot(errors->errors, errors->errors, errors->rows);
    double shared = dot(errors->errors, move, errors->rows), moved = dot(move, move, errors->rows);
    return (Likeness){cosine(errors->errors, move, errors->rows), shared / moved, sqrt(own / moved),
                      sqrt(fmax(own - 2 * shared + moved, 0) / own)};
}

void clear_move(const Errors *cleared, double *move) {
    for (size_t i = 0; i < cleared->cleared; i++)
        remove_direction(move, cleared->directions[i], cleared->rows);
}

bool errors_clear(const Errors *errors, Rounding rounding, Errors *cleared) {
    size_t rows = errors->rows;
    double squares = 0;
    *cleared = *errors;
    for (rounding.decoy = 1; rounding.decoy <= CLEARING_DECOYS; rounding.decoy++) {
        double *move = move_of(errors, rounding);
        if (!move)
            return false;
        squares += dot(move, move, rows) / CLEARING_DECOYS;
        clear_move(cleared, move);
        if (has_many_rows(errors))
            cleared->directions[cleared->cleared++] = move;
    }
    cleared->excess = sqrt(dot(errors->errors, errors->errors, rows) / squares);
    if (!(cleared->errors = scope_copy(errors->scope, errors->errors, rows, sizeof(double))))
        return false;
    clear_move(cleared, cleared->errors);
    return true;
}

// The products of some moves with each other, and with the errors.
typedef struct {
    size_t count;
    const double *moves[MOST_MOVES];
    double gram[MOST_MOVES][MOST_MOVES], shared[MOST_MOVES];
} Moves;

static void add_move(const Errors *errors, const double *move, Moves *moves) {
    size_t last = moves->count++;
    moves->moves[last] = move;
    moves->shared[last] = dot(errors->errors, move, errors->rows);
    for (size_t i = 0; i <= last; i++)
        moves->gram[i][last] = moves->gram[last][i] = dot(moves->moves[i], move, errors->rows);
}

// Fits the errors with all the moves. Gives the first's coefficient, up to `most`, over the rms of
// the others'.
static bool fit_ratio(Context *context, const Moves *moves, double most, double *ratio) {
    size_t count = moves->count;
    double matrix[MOST_MOVES * MOST_MOVES], x[MOST_MOVES], ridge = 0, left = 0;
    for (size_t i = 0; i < count; i++)
        ridge += RIDGE * moves->gram[i][i] / (double)count;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count; j++)
            matrix[i * count + j] = moves->gram[i][j] + (i == j ? ridge : 0);
    if (!least_squares(context, matrix, count, count, moves->shared, x, &left))
        return false;
    *ratio = fmin(x[0], most) / sqrt(dot(x + 1, x + 1, count - 1) / (double)(count - 1));
    return true;
}

// Unless the other side did this rounding, its move is one more decoy's, and the ratio has
// Student's distribution. This is the normal deviate that is as rare.
static double sigmas_of(double ratio, double decoys) {
    return copysign(sqrt((decoys - 0.5) * log1p(ratio * ratio / decoys)), ratio);
}

bool is_beyond_chance(const Errors *cleared, Rounding rounding, const double *move, double sigmas,
                      bool *beyond) {
    // The errors hold one value's rounding once, so whatever is more of it is chance.
    double most = rounding.parts ? INFINITY : 1;
    Moves moves = {0};
    add_move(cleared, move, &moves);
    *beyond = false;
    for (int decoys = 1; !*beyond && decoys < MOST_MOVES; decoys++) {
        rounding.decoy = CLEARING_DECOYS + decoys;
        double *decoy = move_of(cleared, rounding), ratio = 0;
        if (!decoy)
            return false;
        add_move(cleared, decoy, &moves);
        if (decoys < LEAST_DECOYS)
            continue;
        if (!fit_ratio(cleared->scope->context, &moves, most, &ratio))
            return false;
        *beyond = sigmas_of(ratio, decoys) > sigmas;
        if (!(ratio > sqrt(decoys))) // too low to hope for more
            break;
    }
    return true;
}
