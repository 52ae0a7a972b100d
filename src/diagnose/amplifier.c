#include "diagnose/amplifier.h"

#include "base/random.h"
#include "tolerance/noise.h"

// So many elements of each value are watched. They catch errors in a few hundredths of a tensor.
enum { WATCHED = 256 };

// An ordinary layer multiplies errors by less than 10.
static const double AMPLIFICATION = 32;

typedef struct {
    double *clean; // the watched elements without noise
    size_t count;  // of the whole tensor
    double share;  // the rms error over the rms variation, at most 1
} Watch;

typedef struct {
    Scope *scope;
    Watch *watches; // one for each value
    bool noisy;
} Watcher;

static size_t read_watched(const Tensor *tensor, double *values) {
    size_t count = tensor_count(tensor);
    Random random = {count};
    for (size_t i = 0; i < WATCHED && i < count; i++)
        values[i] = tensor_at(tensor, count <= WATCHED ? i : random_bits(&random) % count);
    return count < WATCHED ? count : WATCHED;
}

// A tensor that hardly varies is measured by its size.
static double error_share(const double *clean, const double *noisy, size_t count) {
    double errors = 0, mean = 0, spread = 0;
    for (size_t i = 0; i < count; i++)
        mean += isfinite(clean[i]) ? clean[i] / (double)count : 0;
    for (size_t i = 0; i < count; i++) {
        errors += pow(distance(clean[i], noisy[i]), 2);
        spread += isfinite(clean[i]) ? pow(clean[i] - mean, 2) : 0;
    }
    spread = count > 1 && spread > 0 ? spread : mean * mean * (double)count;
    return errors > 0 ? fmin(sqrt(errors / spread), 1) : 0;
}

static bool watch_outputs(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    Watcher *watcher = state;
    (void)at;
    for (size_t i = 0; moment == MOMENT_COMPUTED && i < call->output_count; i++) {
        const Tensor *tensor = has_flag(call->op, OP_VIEW) ? call->in[0] : &call->out[i];
        if (call->node->outputs[i] == ABSENT || !tensor->data)
            continue;
        Watch *watch = &watcher->watches[call->node->outputs[i]];
        double values[WATCHED];
        size_t count = read_watched(tensor, values);
        if (watcher->noisy) {
            bool alike = watch->clean && watch->count == tensor_count(tensor);
            watch->share = alike ? error_share(watch->clean, values, count) : 1;
            continue;
        }
        scope_free(watch->clean); // a loop's last round counts
        *watch = (Watch){scope_copy(watcher->scope, values, count, sizeof *values),
                         .count = tensor_count(tensor)};
        if (!watch->clean)
            return false;
    }
    return true;
}

static bool watch_evaluation(const Setup *setup, Watcher *watcher) {
    Noise noise = {.sample = 1, .gain = 1, .precision = setup->options->precision};
    EvaluationOptions options = replay_options(setup, NULL);
    Evaluation evaluation;
    options.hooks[0] = watcher->noisy ? noise_hook(&noise) : (Hook){0};
    options.hooks[MAX_HOOKS - 1] = (Hook){watch_outputs, watcher};
    bool ok = evaluation_start(&evaluation, watcher->scope->context, &setup->schedule,
                               &setup->given, options) &&
              evaluation_finish(&evaluation);
    evaluation_close(&evaluation);
    return ok;
}

// ABSENT if the node has no input.
static int noisiest_input(const Node *node, const Watch *watches) {
    int noisiest = ABSENT;
    for (const int *input = node->inputs; input < node->inputs + node->input_count; input++)
        if (*input != ABSENT &&
            (noisiest == ABSENT || watches[*input].share > watches[noisiest].share))
            noisiest = *input;
    return noisiest;
}

bool amplifier_find(Scope *scratch, const Setup *setup, int value, Amplifier *amplifier) {
    const Graph *graph = setup->graph;
    Watch *watches = scope_alloc(scratch, graph->value_count, sizeof *watches);
    *amplifier = (Amplifier){.node = ABSENT};
    if (!watches || !watch_evaluation(setup, &(Watcher){scratch, watches, false}) ||
        !watch_evaluation(setup, &(Watcher){scratch, watches, true}))
        return false;
    for (int node = graph->values[value].producer; node != ABSENT;) {
        int input = noisiest_input(&graph->nodes[node], watches);
        if (input == ABSENT)
            break;
        // An If's or a loop's result is not watched, so nothing is known of its errors.
        bool known = watches[input].clean || graph->values[input].producer == ABSENT;
        if (known && watches[value].share > AMPLIFICATION * watches[input].share) {
            bool drowns = watches[value].share > 1 / AMPLIFICATION;
            *amplifier = (Amplifier){drowns ? node : ABSENT, input, watches[input].share,
                                     watches[value].share};
            break;
        }
        value = input;
        node = graph->values[input].producer;
    }
    return true;
}
