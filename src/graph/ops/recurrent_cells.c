#include "graph/ops/recurrent_cells.h"

#include "conv/compute.h"
#include "graph/ops/activation.h"
#include "graph/ops/arguments.h"
#include "graph/ops/vector.h"

#include <inttypes.h>

enum { FORWARD, REVERSE, BIDIRECTIONAL };
enum { MAX_STEPS = 10000000 };

static bool activate(const Direction *run, size_t which, double *values, int64_t count) {
    const Activation *activation = &run->activations[which];
    return activation_apply(run->call->scope, activation->name, activation->parameters,
                            activation->parameter_count, values, (size_t)count);
}

// A runtime's gate errs alike at each step of a steady input, and a cell with a long memory adds
// those errors up. A slip is of float32's size.
static void slip_gates(const Direction *run, double *values, int64_t count) {
    const OpCall *call = run->call;
    double slip =
        call->slip * fmin(dtype_roundoff(call->out->type) / dtype_roundoff(DTYPE_FLOAT32), 1);
    uint64_t first =
        hash_bytes(0, &call->slip_seed, sizeof call->slip_seed) + (uint64_t)(values - run->gates);
    for (int64_t i = 0; i < count; i++)
        values[i] += slip * scattered_sign(first + (uint64_t)i);
}

static bool activate_gate(const Direction *run, size_t which, double *values, int64_t count) {
    double clip = run->net->clip;
    for (int64_t i = 0; clip < INFINITY && i < count; i++) {
        values[i] = smaller(larger(values[i], -clip), clip);
    }
    bool ok = activate(run, which, values, count);
    if (which == 0 && run->call->slip != 0)
        slip_gates(run, values, count);
    return ok;
}

// feedback[batch, count * hidden] = state * R + bias, for `count` gates from `first` on.
static bool feed_back(const Direction *run, const double *state, int64_t first, int64_t count) {
    const Recurrent *net = run->net;
    int64_t columns = count * net->hidden;
    Tensor left = tensor_wrap(DTYPE_FLOAT64, SHAPE(net->batch, net->hidden), state);
    int64_t row = run->direction * net->width + first * net->hidden;
    Scope scratch = scope_open(run->call->scope->context);
    bool ok = matrix_multiply(&scratch, net->batch, net->hidden, columns, (Matrix){.tensor = &left},
                              (Matrix){run->call->in[IN_R], (size_t)(row * net->hidden), true},
                              run->feedback);
    scope_close(&scratch);
    for (int64_t b = 0; ok && b < net->batch; b++) {
        for (int64_t i = 0; i < columns; i++) {
            run->feedback[b * columns + i] += run->recurrent_bias[first * net->hidden + i];
        }
    }
    return ok;
}

static bool add_feedback(const Direction *run, const double *state, int64_t first, int64_t count) {
    const Recurrent *net = run->net;
    int64_t columns = count * net->hidden;
    bool ok = feed_back(run, state, first, count);
    for (int64_t b = 0; ok && b < net->batch; b++) {
        for (int64_t i = 0; i < columns; i++) {
            run->gates[b * net->width + first * net->hidden + i] += run->feedback[b * columns + i];
        }
    }
    return ok;
}

static bool step_rnn(const Direction *run) {
    int64_t count = run->net->batch * run->net->hidden;
    bool ok = add_feedback(run, run->hidden, 0, 1) && activate_gate(run, 0, run->gates, count);
    memcpy(run->hidden, run->gates, (size_t)count * sizeof(double));
    return ok;
}

// The gates are update, reset and candidate.
static bool step_gru(const Direction *run) {
    const Recurrent *net = run->net;
    int64_t n = net->hidden;
    bool ok = add_feedback(run, run->hidden, 0, 2);
    for (int64_t b = 0; ok && b < net->batch; b++) {
        ok = activate_gate(run, 0, run->gates + b * net->width, 2 * n);
        for (int64_t i = 0; i < n; i++) {
            run->scratch[b * n + i] = run->gates[b * net->width + n + i] * run->hidden[b * n + i];
        }
    }
    ok = ok && feed_back(run, net->linear_before_reset ? run->hidden : run->scratch, 2, 1);
    for (int64_t b = 0; ok && b < net->batch; b++) {
        double *update = run->gates + b * net->width;
        double *candidate = update + 2 * n;
        for (int64_t i = 0; i < n; i++) {
            candidate[i] +=
                run->feedback[b * n + i] * (net->linear_before_reset ? update[n + i] : 1);
        }
        ok = activate_gate(run, 1, candidate, n);
        for (int64_t i = 0; i < n; i++) {
            double *hidden = &run->hidden[b * n + i];
            *hidden = (1 - update[i]) * candidate[i] + update[i] * *hidden;
        }
    }
    return ok;
}

static bool peep(const Direction *run, double *gates, int64_t gate, const double *cell) {
    int64_t n = run->net->hidden;
    for (int64_t i = 0; run->peepholes && i < n; i++) {
        gates[gate * n + i] += run->peepholes[gate * n + i] * cell[i];
    }
    return activate_gate(run, 0, gates + gate * n, n);
}

static bool step_lstm(const Direction *run) {
    const Recurrent *net = run->net;
    int64_t n = net->hidden;
    bool ok = add_feedback(run, run->hidden, 0, 4);
    for (int64_t b = 0; ok && b < net->batch; b++) {
        double *gates = run->gates + b * net->width;
        double *cell = run->cell + b * n;
        double *hidden = run->hidden + b * n;
        ok = peep(run, gates, INPUT_GATE, cell) && peep(run, gates, FORGET_GATE, cell) &&
             activate_gate(run, 1, gates + CANDIDATE * n, n);
        for (int64_t i = 0; i < n; i++) {
            double kept = net->input_forget ? 1 - gates[i] : gates[FORGET_GATE * n + i];
            cell[i] = kept * cell[i] + gates[i] * gates[CANDIDATE * n + i];
            hidden[i] = cell[i];
        }
        ok = ok && peep(run, gates, OUTPUT_GATE, cell) && activate(run, 2, hidden, n);
        for (int64_t i = 0; i < n; i++) {
            hidden[i] *= gates[OUTPUT_GATE * n + i];
        }
    }
    return ok;
}

// Each function takes the next alpha and beta only if it has such a parameter.
static bool read_activations(OpCall *call, Recurrent *net, const Attribute *names,
                             const Attribute *const *parameters) {
    const Cell *cell = call->op->detail;
    size_t count = cell->activation_count * (size_t)net->directions;
    if (names && names->count < count) {
        return fail(call->scope, ERROR_INVALID, "activations has %zu names, but must have %zu",
                    names->count, count);
    }
    size_t used[2] = {0};
    net->usual = net->clip == INFINITY && !net->input_forget && !op_input(call, IN_PEEPHOLES);
    for (size_t i = 0; i < count; i++) {
        Activation *activation = &net->activations[i];
        const char *usual = cell->activations[i % cell->activation_count];
        activation->name = names ? names->strings[i] : usual;
        net->usual &= text_equal(activation->name, usual);
        if (!activation_apply(call->scope, activation->name, NULL, 0, NULL, 0)) {
            return false;
        }
        size_t wanted = activation_parameter_count(activation->name);
        for (size_t p = 0; p < wanted && p < 2 && parameters[p] && used[p] < parameters[p]->count;
             p++) {
            activation->parameters[activation->parameter_count++] =
                parameters[p]->floats[used[p]++];
        }
    }
    return true;
}

bool recurrent_read(OpCall *call, Recurrent *net) {
    static const char *const DIRECTIONS[] = {"forward", "reverse", "bidirectional", NULL};
    const Attribute *names = NULL;
    const Attribute *parameters[2] = {NULL, NULL};
    *net = (Recurrent){.clip = INFINITY, .hidden = call->in[IN_R]->shape.dim[2]};
    if (!input_check_rank(call, IN_X, 3, 3) || !input_check_rank(call, IN_R, 3, 3) ||
        !READ_OPTIONS(call, {"hidden_size", .integer = &net->hidden},
                      {"direction", .choice = &net->direction, .choices = DIRECTIONS},
                      {"layout", .flag = &net->batch_first}, {"clip", .real = &net->clip},
                      {"input_forget", .flag = &net->input_forget},
                      {"linear_before_reset", .flag = &net->linear_before_reset},
                      {"activations", .attribute = &names, .type = ATTRIBUTE_STRINGS},
                      {"activation_alpha", .attribute = &parameters[0], .type = ATTRIBUTE_FLOATS},
                      {"activation_beta", .attribute = &parameters[1], .type = ATTRIBUTE_FLOATS},
                      {.name = "output_sequence"})) {
        return false;
    }
    if (net->hidden < 1 && node_attribute(call->node, "hidden_size")) {
        return fail(call->scope, ERROR_INVALID,
                    "hidden_size is %" PRId64 ", but must be at least 1", net->hidden);
    }
    const int64_t *x = call->in[IN_X]->shape.dim;
    net->steps = x[net->batch_first];
    net->batch = x[!net->batch_first];
    net->inputs = x[2];
    net->directions = net->direction == BIDIRECTIONAL ? 2 : 1;
    net->width = size_product(((const Cell *)call->op->detail)->gate_count, net->hidden);
    if (net->steps > MAX_STEPS) {
        return fail(call->scope, ERROR_LIMIT, "the sequence has %" PRId64 " steps; the limit is %d",
                    net->steps, MAX_STEPS);
    }
    return read_activations(call, net, names, parameters);
}

static int64_t sequence_length(const Direction *run, int64_t b) {
    return op_input(run->call, IN_LENGTHS) ? to_int64(run->call->x[IN_LENGTHS][b])
                                           : run->net->steps;
}

int64_t recurrent_time(const Direction *run, int64_t b, int64_t step) {
    int64_t length = sequence_length(run, b);
    if (step >= length) {
        return ABSENT;
    }
    return run->direction == 1 || run->net->direction == REVERSE ? length - 1 - step : step;
}

int64_t recurrent_state_offset(const Direction *run, int64_t b) {
    const Recurrent *net = run->net;
    int64_t row =
        net->batch_first ? b * net->directions + run->direction : run->direction * net->batch + b;
    return row * net->hidden;
}

int64_t recurrent_input_row(const Direction *run, int64_t b, int64_t time) {
    const Recurrent *net = run->net;
    return net->batch_first ? b * net->steps + time : time * net->batch + b;
}

int64_t recurrent_output_offset(const Direction *run, int64_t b, int64_t time) {
    const Recurrent *net = run->net;
    int64_t row = net->batch_first ? (b * net->steps + time) * net->directions + run->direction
                                   : (time * net->directions + run->direction) * net->batch + b;
    return row * net->hidden;
}

// A sequence that has ended keeps running, but nothing more of it is stored.
static void store_step(const Direction *run, int64_t b, int64_t time) {
    const Recurrent *net = run->net;
    size_t size = (size_t)net->hidden * sizeof(double);
    memcpy(run->call->y[0] + recurrent_output_offset(run, b, time), run->hidden + b * net->hidden,
           size);
    for (int i = 1; i < run->call->op->max_outputs; i++) {
        memcpy(run->call->y[i] + recurrent_state_offset(run, b),
               (i == 1 ? run->hidden : run->cell) + b * net->hidden, size);
    }
}

static bool run_steps(const Direction *run, const double *projected, const double *bias,
                      double *record) {
    const Recurrent *net = run->net;
    size_t size = recurrent_state_size(net);
    if (record)
        memcpy(record, run->gates, size * sizeof *record);
    for (int64_t step = 0; step < net->steps; step++) {
        for (int64_t b = 0; b < net->batch; b++) {
            int64_t row = recurrent_input_row(run, b, max_i64(recurrent_time(run, b, step), 0));
            for (int64_t i = 0; i < net->width; i++) {
                run->gates[b * net->width + i] = projected[row * net->width + i] + bias[i];
            }
        }
        if (!((const Cell *)run->call->op->detail)->step(run)) {
            return false;
        }
        if (record)
            memcpy(record + (size_t)(step + 1) * size, run->gates, size * sizeof *record);
        for (int64_t b = 0; b < net->batch; b++) {
            int64_t time = recurrent_time(run, b, step);
            if (time != ABSENT) {
                store_step(run, b, time);
            }
        }
    }
    return true;
}

static bool start_sequences(const Direction *run) {
    const Recurrent *net = run->net;
    for (int64_t b = 0; b < net->batch; b++) {
        int64_t length = sequence_length(run, b);
        if (length < 0 || length > net->steps) {
            return fail(run->call->scope, ERROR_INVALID,
                        "sequence_lens holds %" PRId64 ", but there are %" PRId64 " steps", length,
                        net->steps);
        }
        for (size_t input = IN_HIDDEN; input <= IN_CELL; input++) {
            if (op_input(run->call, input)) {
                memcpy((input == IN_HIDDEN ? run->hidden : run->cell) + b * net->hidden,
                       run->call->x[input] + recurrent_state_offset(run, b),
                       (size_t)net->hidden * sizeof(double));
            }
        }
    }
    return true;
}

// All of x is multiplied by W at once; only R has to wait for each step.
bool recurrent_run(OpCall *call, const Recurrent *net, int64_t direction, double *record,
                   Direction *run) {
    size_t gates = (size_t)(net->batch * net->width);
    size_t state = (size_t)(net->batch * net->hidden);
    double *room = scope_alloc(call->scope, 2 * (gates + net->width) + 3 * state, sizeof *room);
    double *projected = scope_alloc(call->scope, (size_t)net->steps, gates * sizeof *projected);
    if (!room || !projected) {
        return false;
    }
    double *states = room + 2 * gates;
    const double *bias = op_input(call, IN_BIAS) ? call->x[IN_BIAS] + direction * 2 * net->width
                                                 : states + 3 * state;
    const Cell *cell = call->op->detail;
    *run = (Direction){call,
                       net,
                       direction,
                       net->activations + direction * cell->activation_count,
                       .recurrent_bias = bias + net->width,
                       .gates = room,
                       .feedback = room + gates,
                       .hidden = states,
                       .cell = states + state,
                       .scratch = states + 2 * state};
    if (op_input(call, IN_PEEPHOLES)) {
        run->peepholes = call->x[IN_PEEPHOLES] + direction * 3 * net->hidden;
    }
    Matrix w = {call->in[IN_W], (size_t)(direction * net->width * net->inputs), true};
    return start_sequences(run) &&
           (tensor_count(call->in[IN_X]) == 0 ||
            matrix_multiply(call->scope, net->steps * net->batch, net->inputs, net->width,
                            (Matrix){.tensor = call->in[IN_X]}, w, projected)) &&
           run_steps(run, projected, bias, record);
}

const Cell RNN_CELL = {1, step_rnn, 1, {"Tanh"}};
const Cell GRU_CELL = {3, step_gru, 2, {"Sigmoid", "Tanh"}};
const Cell LSTM_CELL = {4, step_lstm, 3, {"Sigmoid", "Tanh", "Tanh"}};
