#include "graph/ops/families.h"
#include "graph/ops/normalize.h"

// Searched in order, so the families that fill most graphs come first.
static const Operator *const FAMILIES[] = {
    CONV_OPERATORS,      CONSTANT_OPERATORS,    BINARY_OPERATORS,         UNARY_OPERATORS,
    RESHAPE_OPERATORS,   SLICE_OPERATORS,       MOVE_OPERATORS,           GATHER_OPERATORS,
    QUANTIZE_OPERATORS,  BATCH_NORM_OPERATORS,  NORMALIZE_OPERATORS,      POOLING_OPERATORS,
    MATRIX_OPERATORS,    REDUCE_OPERATORS,      AXIS_OPERATORS,           PAD_OPERATORS,
    RESIZE_OPERATORS,    QLINEAR_OPERATORS,     RECURRENT_OPERATORS,      GRID_OPERATORS,
    ATTENTION_OPERATORS, SUPPRESSION_OPERATORS, ROI_ALIGN_OPERATORS,      EINSUM_OPERATORS,
    FOURIER_OPERATORS,   FUSED_OPERATORS,       RANDOM_OPERATORS,         SELECT_OPERATORS,
    SEQUENCE_OPERATORS,  SPREAD_OPERATORS,      LOCAL_RESPONSE_OPERATORS, TOP_K_OPERATORS,
};

const Operator *operator_find(const Node *node) {
    if (batch_norm_is_training(node)) {
        return &TRAINING_BATCH_NORM;
    }
    for (size_t family = 0; family < COUNT_OF(FAMILIES); family++) {
        for (const Operator *op = FAMILIES[family]; op->name; op++) {
            if (op->name[0] == node->op[0] && text_equal(op->name, node->op) &&
                text_equal(op->domain ? op->domain : "", node->domain)) {
                return op;
            }
        }
    }
    return NULL;
}
