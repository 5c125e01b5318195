/* Arithmetic on a detector's counts must not wrap round. A file's narrow integers have a known range, which is followed
 * through the graph; a result that could outgrow int32 is made int64, and one that could outgrow that, float64. */
#ifndef IR_COUNTS_H
#define IR_COUNTS_H

#include "gradpipe_op.h"

float counts_bound(const gp_value *value); /* from its node's inputs */
gp_dtype counts_dtype(gp_function function, gp_value *const *operands, int count, gp_dtype dtype); /* wide enough */

#endif
