/* The gradient rules of the primitive nodes. At kinks they follow PyTorch: ties share the gradient, and the
 * modulus and angle of 0 have none. */
#ifndef AUTODIFF_DERIVATIVE_H
#define AUTODIFF_DERIVATIVE_H

#include "ir/graph.h"

gp_value *derivative(const Node *primitive, int input, gp_value *cotangent); /* NULL if it is zero */
bool derivative_is_zero(const Node *primitive);

#endif
