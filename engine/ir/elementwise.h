/* Elementwise nodes: NumPy's promotion, and folding where every operand is one known number. */
#ifndef IR_ELEMENTWISE_H
#define IR_ELEMENTWISE_H

#include "gradpipe_op.h"

gp_value *graph_cast(gp_value *x, gp_dtype dtype, bool weak);

#endif
