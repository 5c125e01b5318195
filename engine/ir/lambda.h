/* A function of one tensor, kept as the nodes that lead from a placeholder to its result. Applying it copies them, with
 * their gradient rules, so it needs no recipe and can be done in a reverse pass. */
#ifndef IR_LAMBDA_H
#define IR_LAMBDA_H

#include "ir/graph.h"

typedef struct {
    gp_value *argument, *result;
    Values body;     /* what depends on the argument, each after its inputs */
    Values captured; /* the other values that those read */
} Lambda;

gp_value *lambda_placeholder(Graph *graph, const gp_type *type);
Lambda lambda_of(gp_value *placeholder, gp_value *result); /* in the graph's scratch memory */
/* `captured` has an equal value in place of each of the lambda's. */
gp_value *lambda_apply(const Lambda *lambda, gp_value *argument, gp_value *const *captured);

#endif
