/* The gradients of x where A(x) = b. With A(u) = g for the cotangent g, that of b is u, and that of whatever A reads is
 * the gradient of -<u, A(x)> with x held. */
#ifndef AUTODIFF_SOLUTION_H
#define AUTODIFF_SOLUTION_H

#include "ir/graph.h"

/* Fills `gradients` for the `active` inputs of a NODE_SOLUTION. */
void solution_gradients(const Node *node, gp_value *cotangent, const bool *active, gp_value **gradients);

#endif
