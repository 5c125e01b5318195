/* Marks: what an op says of its result, for the ops that take it later. See gp_mark and gp_trace. */
#ifndef IR_MARKS_H
#define IR_MARKS_H

#include "ir/graph.h"

bool value_has_marked_source(gp_value *x);
/* Equals `copy`, which was made from what x really computes and so has lost its marks. gp_trace goes on to x. */
gp_value *value_traced_to(gp_value *copy, gp_value *x);

#endif
