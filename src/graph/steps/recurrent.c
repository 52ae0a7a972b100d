// The step of a recurrent layer: it is computed again with each step recorded, and then followed
// back through time. Only the usual cells have one, and their weights get no gradient.
#include "graph/ops/recurrent_cells.h"

#include "conv/compute.h"
#include "graph/ops/vector.h"
#include "graph/steps/steps.h"

// One sequence at one step. The gradients are at the states, and at each gate before its function.
typedef struct {
    const Direction *run;
    const double *gates, *feedback, *hidden_before, *cell_before, *cell;
    double *d_hidden, *d_cell, *d_gates;
    double *passed, *spare; // [hidden]
} Instant;

// result[rows, columns] = d[rows, count] times that many rows of the weights, from `first` on.
static bool through_weights(const Direction *run, size_t input, const double *d, int64_t rows,
                            int64_t first, int64_t count, double *result) {
    const Tensor *weights = run->call->in[input];
    int64_t columns = weights->shape.dim[2];
    Tensor left = tensor_wrap(DTYPE_FLOAT64, SHAPE(rows, count), d);
    Matrix right = {weights, (size_t)((run->direction * run->net->width + first) * columns), false};
    Scope scratch = scope_open(run->call->scope->context);
    bool ok =
        matrix_multiply(&scratch, rows, count, columns, (Matrix){.tensor = &left}, right, result);
    scope_close(&scratch);
    return ok;
}

static double sigmoid_slope(double y) {
    return y * (1 - y);
}

static double tanh_slope(double y) {
    return 1 - y * y;
}

static bool back_through_rnn(const Instant *at, int64_t n) {
    for (int64_t i = 0; i < n; i++)
        at->d_gates[i] = at->d_hidden[i] * tanh_slope(at->gates[i]);
    return through_weights(at->run, IN_R, at->d_gates, 1, 0, n, at->d_hidden);
}

static bool back_through_lstm(const Instant *at, int64_t n) {
    for (int64_t i = 0; i < n; i++) {
        double input = at->gates[INPUT_GATE * n + i], output = at->gates[OUTPUT_GATE * n + i];
        double forget = at->gates[FORGET_GATE * n + i], candidate = at->gates[CANDIDATE * n + i];
        double shown = vector_tanh(at->cell[i]);
        double d_cell = at->d_cell[i] + at->d_hidden[i] * output * tanh_slope(shown);
        at->d_gates[INPUT_GATE * n + i] = d_cell * candidate * sigmoid_slope(input);
        at->d_gates[OUTPUT_GATE * n + i] = at->d_hidden[i] * shown * sigmoid_slope(output);
        at->d_gates[FORGET_GATE * n + i] = d_cell * at->cell_before[i] * sigmoid_slope(forget);
        at->d_gates[CANDIDATE * n + i] = d_cell * input * tanh_slope(candidate);
        at->d_cell[i] = d_cell * forget;
    }
    return through_weights(at->run, IN_R, at->d_gates, 1, 0, 4 * n, at->d_hidden);
}

// The reset gate multiplies the candidate's product, or else the state that goes into that.
static bool back_through_gru(const Instant *at, int64_t n) {
    bool product_first = at->run->net->linear_before_reset;
    const double *update = at->gates, *reset = update + n, *candidate = reset + n;
    double *d_update = at->d_gates, *d_reset = d_update + n, *d_candidate = d_reset + n;
    for (int64_t i = 0; i < n; i++) {
        double d = at->d_hidden[i];
        d_update[i] = d * (at->hidden_before[i] - candidate[i]) * sigmoid_slope(update[i]);
        d_candidate[i] = d * (1 - update[i]) * tanh_slope(candidate[i]);
        at->spare[i] = d_candidate[i] * (product_first ? reset[i] : 1);
    }
    if (!through_weights(at->run, IN_R, at->spare, 1, 2 * n, n, at->passed))
        return false;
    for (int64_t i = 0; i < n; i++) {
        d_reset[i] =
            sigmoid_slope(reset[i]) * (product_first ? d_candidate[i] * at->feedback[i]
                                                     : at->passed[i] * at->hidden_before[i]);
        at->d_hidden[i] =
            at->d_hidden[i] * update[i] + at->passed[i] * (product_first ? 1 : reset[i]);
    }
    if (!through_weights(at->run, IN_R, d_update, 1, 0, 2 * n, at->passed))
        return false;
    add_values(at->run->call->scope, at->d_hidden, at->passed, (size_t)n);
    return true;
}

static void read_record(const double *record, int64_t b, int64_t step, Instant *at) {
    const Direction *run = at->run;
    const Recurrent *net = run->net;
    const double *before = record + (size_t)step * recurrent_state_size(net);
    const double *after = before + recurrent_state_size(net);
    at->gates = after + b * net->width;
    at->feedback = after + (run->feedback - run->gates) + b * net->hidden;
    at->hidden_before = before + (run->hidden - run->gates) + b * net->hidden;
    at->cell_before = before + (run->cell - run->gates) + b * net->hidden;
    at->cell = after + (run->cell - run->gates) + b * net->hidden;
}

// `d_gates` has a row for each of X's, and starts as zeros.
static bool back_through_time(BackCall *back, Instant at, const double *record, int64_t b,
                              double *d_gates) {
    const Direction *run = at.run;
    const OpCall *call = &back->call;
    int64_t n = run->net->hidden, state = recurrent_state_offset(run, b);
    double *const states[] = {at.d_hidden, at.d_cell};
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        values_fill(states[i], (size_t)n, 0);
        if (1 + i < call->output_count && back->dy[1 + i] && recurrent_time(run, b, 0) != ABSENT)
            add_values(call->scope, states[i], back->dy[1 + i] + state, (size_t)n);
    }
    bool (*cell)(const Instant *, int64_t) = node_is(call->node, "LSTM")  ? back_through_lstm
                                             : node_is(call->node, "GRU") ? back_through_gru
                                                                          : back_through_rnn;
    for (int64_t step = run->net->steps; step-- > 0;) {
        int64_t time = recurrent_time(run, b, step);
        if (time == ABSENT)
            continue;
        read_record(record, b, step, &at);
        at.d_gates = d_gates + recurrent_input_row(run, b, time) * run->net->width;
        add_values(call->scope, at.d_hidden, back->dy[0] + recurrent_output_offset(run, b, time),
                   (size_t)n);
        if (!cell(&at, n))
            return false;
    }
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (IN_HIDDEN + i < call->input_count && back->dx[IN_HIDDEN + i])
            memcpy(back->dx[IN_HIDDEN + i] + state, states[i], (size_t)n * sizeof(double));
    return true;
}

static bool step_direction(BackCall *back, const Recurrent *net, int64_t direction) {
    Scope *scope = back->call.scope;
    size_t rows = (size_t)(net->steps * net->batch), n = (size_t)net->hidden;
    double *record =
        scope_alloc_raw(scope, (size_t)net->steps + 1, recurrent_state_size(net) * sizeof *record);
    double *d_gates = scope_alloc(scope, rows, (size_t)net->width * sizeof *d_gates);
    double *room = scope_alloc_raw(scope, n, 4 * sizeof *room);
    Direction run;
    if (!record || !d_gates || !room || !recurrent_run(&back->call, net, direction, record, &run))
        return false;
    Instant at = {&run, .d_hidden = room, .d_cell = room + n, .passed = room + 2 * n,
                  .spare = room + 3 * n};
    for (int64_t b = 0; b < net->batch; b++)
        if (!back_through_time(back, at, record, b, d_gates))
            return false;
    if (!back->dx[IN_X])
        return true;
    size_t count = tensor_count(back->call.in[IN_X]);
    double *dx = scope_alloc_raw(scope, count, sizeof *dx);
    if (!dx || !through_weights(&run, IN_W, d_gates, (int64_t)rows, 0, net->width, dx))
        return false;
    add_values(scope, back->dx[IN_X], dx, count);
    return true;
}

static bool step_recurrent(BackCall *back) {
    static const size_t FOLLOWED[] = {IN_X, IN_HIDDEN, IN_CELL};
    OpCall *call = &back->call;
    Recurrent net;
    if (!recurrent_read(call, &net) || !net.usual || !operator_prepare(call))
        return false;
    for (size_t i = 0; i < COUNT_OF(FOLLOWED); i++) {
        const Tensor *input = op_input(call, FOLLOWED[i]);
        if (input && back->wanted[FOLLOWED[i]] &&
            !(back->dx[FOLLOWED[i]] =
                  scope_alloc(call->scope, tensor_count(input), sizeof(double))))
            return false;
    }
    return step_direction(back, &net, 0) && (net.directions == 1 || step_direction(back, &net, 1));
}

const Backward BACKWARD_RECURRENT = {
    {ALL_INPUTS, ALL_INPUTS}, .every_output = true, .step = step_recurrent};
