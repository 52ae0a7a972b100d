// The operator tables, one per file. Each ends with an empty row.
#ifndef CONVCHECK_GRAPH_OPS_FAMILIES_H
#define CONVCHECK_GRAPH_OPS_FAMILIES_H

#include "graph/operator.h"

#define MICROSOFT "com.microsoft"

extern const Operator ATTENTION_OPERATORS[];
extern const Operator AXIS_OPERATORS[];
extern const Operator BATCH_NORM_OPERATORS[];
extern const Operator BINARY_OPERATORS[];
extern const Operator CONSTANT_OPERATORS[];
extern const Operator EINSUM_OPERATORS[];
extern const Operator FOURIER_OPERATORS[];
extern const Operator FUSED_OPERATORS[];
extern const Operator GATHER_OPERATORS[];
extern const Operator GRID_OPERATORS[];
extern const Operator LOCAL_RESPONSE_OPERATORS[];
extern const Operator MATRIX_OPERATORS[];
extern const Operator MOVE_OPERATORS[];
extern const Operator NORMALIZE_OPERATORS[];
extern const Operator PAD_OPERATORS[];
extern const Operator POOLING_OPERATORS[];
extern const Operator QLINEAR_OPERATORS[];
extern const Operator QUANTIZE_OPERATORS[];
extern const Operator RANDOM_OPERATORS[];
extern const Operator RECURRENT_OPERATORS[];
extern const Operator REDUCE_OPERATORS[];
extern const Operator RESHAPE_OPERATORS[];
extern const Operator RESIZE_OPERATORS[];
extern const Operator ROI_ALIGN_OPERATORS[];
extern const Operator SELECT_OPERATORS[];
extern const Operator SEQUENCE_OPERATORS[];
extern const Operator SLICE_OPERATORS[];
extern const Operator SPREAD_OPERATORS[];
extern const Operator SUPPRESSION_OPERATORS[];
extern const Operator TOP_K_OPERATORS[];
extern const Operator UNARY_OPERATORS[];

#endif
