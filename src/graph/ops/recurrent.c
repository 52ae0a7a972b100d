// The operators RNN, GRU and LSTM.
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/recurrent_cells.h"
#include "graph/ops/vector.h"
#include "graph/steps/steps.h"

static bool infer_recurrent(OpCall *call) {
    Recurrent net;
    if (!recurrent_read(call, &net)) {
        return false;
    }
    Shape state = net.batch_first ? SHAPE(net.batch, net.directions, net.hidden)
                                  : SHAPE(net.directions, net.batch, net.hidden);
    call->out->shape = net.batch_first ? SHAPE(net.batch, net.steps, net.directions, net.hidden)
                                       : SHAPE(net.steps, net.directions, net.batch, net.hidden);
    for (int i = 1; i < call->op->max_outputs; i++) {
        call->out[i].shape = state;
    }
    const Cell *cell = call->op->detail;
    call->terms = (double)cell->gate_count * (double)max_i64(size_sum(net.inputs, net.hidden), 1);
    return input_check_shape(call, IN_W, SHAPE(net.directions, net.width, net.inputs)) &&
           input_check_shape(call, IN_R, SHAPE(net.directions, net.width, net.hidden)) &&
           input_check_shape(call, IN_BIAS, SHAPE(net.directions, size_product(2, net.width))) &&
           input_check_shape(call, IN_LENGTHS, SHAPE(net.batch)) &&
           input_check_shape(call, IN_HIDDEN, state) && input_check_shape(call, IN_CELL, state) &&
           input_check_shape(call, IN_PEEPHOLES,
                             SHAPE(net.directions, size_product(3, net.hidden)));
}

static bool compute_recurrent(OpCall *call) {
    Recurrent net;
    if (!recurrent_read(call, &net)) {
        return false;
    }
    for (int i = 0; i < call->op->max_outputs; i++) {
        values_fill(call->y[i], tensor_count(&call->out[i]), 0);
    }
    Direction run;
    return recurrent_run(call, &net, 0, NULL, &run) &&
           (net.directions == 1 || recurrent_run(call, &net, 1, NULL, &run));
}

#define RECURRENT(op_name, outputs, cell)                                               \
    .name = (op_name), .required = 3, .max_outputs = (outputs),                         \
    .flags = OP_ACCUMULATES | OP_APPROXIMATED | OP_MULTIPLIES,                          \
    .stored_inputs = INPUT(IN_X) | INPUT(IN_W) | INPUT(IN_R), .infer = infer_recurrent, \
    .compute = compute_recurrent, .backward = &BACKWARD_RECURRENT, .detail = &(cell)

const Operator RECURRENT_OPERATORS[] = {
    {RECURRENT("RNN", 2, RNN_CELL)},
    {RECURRENT("GRU", 2, GRU_CELL)},
    {RECURRENT("LSTM", 3, LSTM_CELL)},
    {0},
};
