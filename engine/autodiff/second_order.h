/* Differentiates what an op's `backward` kernel gives. With J the op's Jacobian at x,
 *
 *     <h, backward(x, g)> = <g, J h>,
 *
 * so the gradient by g is the tangent J h, and that by x is the tangent's own gradient: the curvature. Both come from
 * the op's `SecondOrder`. Where they are kernels too, they stand in nodes of NODE_DERIVATIVE, whose transposes follow
 * from the symmetry of <g, H[h, k]> in its two directions. */
#ifndef AUTODIFF_SECOND_ORDER_H
#define AUTODIFF_SECOND_ORDER_H

#include "ir/graph.h"

/* Of a backward or a derivative node: fills `gradients` for the `active` inputs. False if the op has no rule. */
bool second_order_gradients(const Node *node, gp_value *const *cotangents, const bool *active, gp_value **gradients);

#endif
