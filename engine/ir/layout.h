/* Nodes that move or combine elements: views, reshapes, gathers and reductions. */
#ifndef IR_LAYOUT_H
#define IR_LAYOUT_H

#include "ir/graph.h"

gp_value *graph_view(gp_value *x, int rank, const int64_t *shape, const AxisMap *map);

#endif
