// Running RNN, GRU and LSTM, which differ only in the cell, for the forward and the backward pass.
#ifndef CONVCHECK_GRAPH_OPS_RECURRENT_CELLS_H
#define CONVCHECK_GRAPH_OPS_RECURRENT_CELLS_H

#include "graph/operator.h"

enum { IN_X, IN_W, IN_R, IN_BIAS, IN_LENGTHS, IN_HIDDEN, IN_CELL, IN_PEEPHOLES };
enum { INPUT_GATE, OUTPUT_GATE, FORGET_GATE, CANDIDATE }; // of an LSTM
enum { MAX_ACTIVATIONS = 3 };

typedef struct {
    const char *name;
    double parameters[2];
    size_t parameter_count;
} Activation;

typedef struct {
    int64_t steps, batch, inputs, hidden, directions, width; // width: all gates together
    int direction;
    bool batch_first, input_forget, linear_before_reset;
    double clip;
    bool usual; // the default activations, with no clip, peepholes or coupled gates
    Activation activations[2 * MAX_ACTIVATIONS];
} Recurrent;

// One direction at work. Each row of the arrays belongs to one sequence of the batch.
typedef struct {
    OpCall *call;
    const Recurrent *net;
    int64_t direction;
    const Activation *activations;
    const double *recurrent_bias, *peepholes;
    // These lie one after the other, so that they can be recorded at once.
    double *gates;    // [batch, width]: what x adds at this step, and then their values
    double *feedback; // [batch, width]: scratch for what the hidden state adds
    double *hidden, *cell, *scratch; // [batch, hidden]
} Direction;

// An operator's `detail`.
typedef struct {
    int64_t gate_count;
    bool (*step)(const Direction *run);
    size_t activation_count;
    const char *activations[MAX_ACTIVATIONS];
} Cell;

extern const Cell RNN_CELL, GRU_CELL, LSTM_CELL;

bool recurrent_read(OpCall *call, Recurrent *net);

// How many values a direction's arrays hold, from `gates` to `cell`.
static inline size_t recurrent_state_size(const Recurrent *net) {
    return (size_t)(2 * net->batch * (net->width + net->hidden));
}

// Computes one direction of a call that is set up for computing. `record` is optional, and gets
// the arrays before the first step and after each.
bool recurrent_run(OpCall *call, const Recurrent *net, int64_t direction, double *record,
                   Direction *run);

// The time that a sequence reads at this step, or ABSENT once it has ended.
int64_t recurrent_time(const Direction *run, int64_t b, int64_t step);

// A sequence's row in X, and its offsets in Y and in a first or last state.
int64_t recurrent_input_row(const Direction *run, int64_t b, int64_t time);
int64_t recurrent_output_offset(const Direction *run, int64_t b, int64_t time);
int64_t recurrent_state_offset(const Direction *run, int64_t b);

#endif
