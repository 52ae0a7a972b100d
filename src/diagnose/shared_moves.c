// Decoys show the directions in which a network's outputs move most easily.
#include "base/random.h"
#include "diagnose/candidate.h"
#include "diagnose/least_squares.h"
#include "diagnose/ranking.h"
#include "diagnose/rounding.h"

// Gross errors in products from the first to the last, at half an evaluation each.
enum { MOST_DEEP = 8, PRODUCTS_PER_DEEP = 2 };
static const double DEEP_SIZE = 1.5;

// A trained classifier's last layer has some hundred strong directions of its own. Errors in its
// input show them, and all of those together may cost one evaluation. Fewer would not help.
enum { MOST_LAST = 96, FEWEST_LAST = 16 };

// Each direction that goes takes some of the evidence with it.
enum { ROWS_PER_MOVE = 8 };

typedef struct {
    View *view;
    size_t rows, count;
    double *moves; // orthogonal ones
} Moves;

static bool add_move(Moves *moves, size_t node, Hook hook) {
    View *view = moves->view;
    Scope scratch = scope_open(view->scope.context);
    Outputs outputs;
    double *move = moves->moves + moves->count * moves->rows;
    bool ok = view_replay(&scratch, view, &(ViewReplay){&view->base, node, hook, .rough = true},
                          &outputs);
    if (ok)
        view_sketch(view, &outputs, moves->rows, move);
    for (size_t i = 0; ok && i < moves->count; i++)
        remove_direction(move, moves->moves + i * moves->rows, moves->rows);
    moves->count++;
    scope_close(&scratch);
    return ok;
}

typedef struct {
    size_t node;
    Random random;
} Shaking;

static bool shake_operand(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    Shaking *shaking = state;
    if (moment != MOMENT_READ || at->next != shaking->node || !call->in[0]->data ||
        !dtype_is_float(call->in[0]->type))
        return true;
    Tensor *operand = operator_own_inputs(call);
    double *values = operand ? tensor_detach(call->scope, operand) : NULL;
    for (size_t i = 0; values && i < tensor_count(operand); i++)
        values[i] *= 0.5 + random_unit(&shaking->random);
    return values != NULL;
}

static size_t affordable_at_last(const Moves *moves, size_t node) {
    const View *view = moves->view;
    double work = (MOST_LAST + 2 * WORK_OF_ELEMENT) * (double)moves->rows;
    for (; node < view->setup->graph->node_count; node++)
        work += WORK_OF_NODE + view->node_work[node];
    double count = fmin(view->work / work, MOST_LAST);
    return count < FEWEST_LAST ? 0 : (size_t)count;
}

static bool add_moves(Moves *moves, size_t products, size_t room) {
    const Schedule *schedule = &moves->view->setup->schedule;
    size_t deep =
        (size_t)min_i64(min_i64(MOST_DEEP, (int64_t)products / PRODUCTS_PER_DEEP), (int64_t)room);
    Shaking last = {0};
    bool ok = true;
    for (size_t node = 0, seen = 0; ok && node < schedule->graph->node_count; node++) {
        if (!is_product(schedule, node))
            continue;
        last.node = node;
        if (moves->count < deep && seen++ >= (2 * moves->count + 1) * products / (2 * deep))
            ok = add_move(moves, node, decoy_hook(&(Decoy){node, .size = DEEP_SIZE}));
    }
    for (size_t left = affordable_at_last(moves, last.node); ok && left && moves->count < room;
         left--)
        ok = add_move(moves, last.node, (Hook){shake_operand, &last});
    return ok;
}

bool remove_shared_moves(View *view, size_t products, size_t rows, double *sketches, size_t count) {
    Scope scratch = scope_open(view->scope.context);
    size_t room = (size_t)min_i64(MOST_DEEP + MOST_LAST, (int64_t)rows / ROWS_PER_MOVE);
    // Pages that no move reaches are never touched, but would count against the limit.
    room = (size_t)fmin((double)room, MOST_DEEP + view->work / WORK_OF_ELEMENT / (double)rows);
    Moves moves = {view, rows, .moves = scope_alloc_raw(&scratch, room * rows, sizeof(double))};
    bool ok = moves.moves && add_moves(&moves, products, room);
    for (size_t i = 0; ok && i < moves.count; i++)
        for (size_t j = 0; j < count; j++)
            remove_direction(sketches + j * rows, moves.moves + i * rows, rows);
    scope_close(&scratch);
    return ok;
}

bool beats_directions(View *view, size_t node, double leaves, double bits, bool *beats) {
    enum { MOST_DIRECTIONS = 48, MOST_ROWS = 512 };
    static const double SIZE = 0.25; // well beyond a quantizer's steps
    Scope scratch = scope_open(view->scope.context);
    size_t rows = (size_t)min_i64((int64_t)view_value_count(view), MOST_ROWS);
    double *errors = scope_alloc(&scratch, (1 + MOST_DIRECTIONS) * rows, sizeof *errors);
    bool ok = errors != NULL;
    if (ok)
        view_sketch(view, NULL, rows, errors);
    double left = ok ? leaves * sqrt(dot(errors, errors, rows)) : 0;
    for (Moves moves = {view, rows, .moves = ok ? errors + rows : NULL};
         ok && moves.count < MOST_DIRECTIONS;) {
        double gain = log2(sqrt(dot(errors, errors, rows)) / left);
        if (!(gain > 0) || (bits -= gain) <= 0)
            break;
        ok = add_move(&moves, node, decoy_hook(&(Decoy){node, SIZE, moves.count}));
        remove_direction(errors, moves.moves + (moves.count - 1) * rows, rows);
    }
    *beats = bits <= 0;
    scope_close(&scratch);
    return ok;
}
