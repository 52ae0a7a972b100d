// Mistakes in a normalisation.
#include "graph/ops/normalize.h"
#include "mistakes/nodes/node.h"

const char *const NORMS[] = {"BatchNormalization",
                             "InstanceNormalization",
                             "GroupNormalization",
                             "LayerNormalization",
                             "RMSNormalization",
                             "SimplifiedLayerNormalization",
                             NULL};

// PyTorch's and ONNX's default, Keras's, and those of ViT and BERT come first.
static const float EPSILONS[] = {1e-5F, 1e-3F, 1e-6F, 1e-12F,    1e-4F, 2e-5F, 1e-8F,
                                 1e-2F, 1e-7F, 1e-9F, 1.001e-5F, 1e-1F, 0};
enum { USUAL_EPSILONS = 4 };
static const double LARGEST_EPSILON = 0.11;

// In a norm that is spelled out, the position of the constant that an Add adds under a root.
static int added_epsilon(const Target *target, double *epsilon) {
    static const char *const ROOTS[] = {"Sqrt", "Pow", NULL};
    const Node *node = target->call->node;
    int position = node_is(node, "Add") && node->outputs[0] != ABSENT
                       ? constant_operand(target->at, node, epsilon)
                       : ABSENT;
    if (position == ABSENT || !(*epsilon >= 0 && *epsilon < LARGEST_EPSILON) ||
        !dtype_is_float(target->call->in[position]->type))
        return ABSENT;
    const Node *reader = next_reader(target->at, node->outputs[0], NULL);
    return reader && node_is_any(reader, ROOTS) ? position : ABSENT;
}

static int epsilon_variants(const Target *target) {
    double epsilon = 0;
    return node_attribute(target->call->node, "epsilon") ||
                   node_is_any(target->call->node, NORMS) ||
                   added_epsilon(target, &epsilon) != ABSENT
               ? (int)COUNT_OF(EPSILONS)
               : 0;
}

static int epsilon_rarity(const Target *target, int variant) {
    (void)target;
    return variant >= USUAL_EPSILONS;
}

static bool change_epsilon(Edit *edit) {
    double before = node_real(edit->call->node, "epsilon", EPSILONS[0]);
    double after = EPSILONS[edit->variant->number];
    int position = added_epsilon(edit->target, &before);
    if ((float)before == after)
        return decline(edit);
    tell(edit, "epsilon=%g (the model has %g)", after, before);
    if (position == ABSENT)
        return set_real(edit, "epsilon", after);
    Tensor constant = *edit->call->in[position];
    double *value = tensor_alloc(edit->scope, &constant);
    if (value)
        *value = after;
    return value && set_operand(edit, (size_t)position, &constant);
}

enum { BY_THE_BATCH, BY_STORED_VALUES };
enum { MEAN = 3, VARIANCE = 4 };

static int statistics_variants(const Target *target) {
    const OpCall *call = target->call;
    return node_is(call->node, "BatchNormalization") && call->in[0]->shape.rank > 1 &&
                   shape_equal(&call->in[MEAN]->shape, &SHAPE(call->in[0]->shape.dim[1]))
               ? 2
               : 0;
}

static bool use_stored_values(Edit *edit) {
    Node *node = own_node(edit);
    if (!node)
        return false;
    edit->call->output_count = node->output_count = 1;
    edit->origin = "The model was exported in training mode; call eval() before exporting.";
    if (!drop_attribute(edit, "training_mode"))
        return false;
    edit->call->op = operator_find(edit->call->node);
    return tell(edit, "the stored mean and variance (the model takes the batch's own)");
}

static bool change_statistics(Edit *edit) {
    OpCall *call = edit->call;
    if (batch_norm_is_training(call->node) != (edit->variant->number == BY_STORED_VALUES))
        return decline(edit);
    if (edit->variant->number == BY_STORED_VALUES)
        return use_stored_values(edit);
    tell(edit, "the batch's own mean and variance (the model takes the stored ones)");
    if (!edit->with_data)
        return true;
    Tensor mean = *call->in[MEAN], variance = *call->in[VARIANCE];
    const double *x = tensor_values(edit->scope, call->in[0]);
    double *means = x ? tensor_alloc(edit->scope, &mean) : NULL;
    double *variances = means ? tensor_alloc(edit->scope, &variance) : NULL;
    if (!variances)
        return false;
    batch_statistics(x, &call->in[0]->shape, means, variances);
    return set_operand(edit, MEAN, &mean) && set_operand(edit, VARIANCE, &variance);
}

static const Cause ROWS[] = {
    {.id = "norm-epsilon",
     .rules[AT_NODE] = &(const Rule){.variants = epsilon_variants,
                                     .extra_rarity = epsilon_rarity,
                                     .apply = change_epsilon},
     .summary = "a normalisation has another epsilon, also where the graph spells it out",
     .usually = "The default is 1e-5 in ONNX and PyTorch and 1e-3 in Keras, and many models set "
                "their own.",
     .example = "With mean 0 and variance 0.003, 1 becomes 18.227 at epsilon 1e-5, and 15.811 at "
                "1e-3."},
    {.id = "batch-statistics",
     .rules[AT_NODE] = &(const Rule){.variants = statistics_variants, .apply = change_statistics},
     .summary = "BatchNormalization takes the batch's own mean and variance, as in training, or "
                "the model does",
     .usually = "The framework ran in training mode; call eval() before computing the outputs.",
     .example = "With the stored mean 0 and variance 1, [1,3] stays [1,3]; by its own, it becomes "
                "[-1,1]."},
};

const CauseFamily NORM_CAUSES = {ROWS, COUNT_OF(ROWS)};
