/* Reverse-mode differentiation. Gradients are appended to the graph, only along paths from a wanted value to y.
 * They are values like any other, so they can be differentiated in turn. */
#ifndef AUTODIFF_GRADIENT_H
#define AUTODIFF_GRADIENT_H

#include "gradpipe_op.h"

/* In these lists NULL stands for 0: in a result, where nothing depends on that value, and in an argument for a value
 * that is left out. Cotangents and directions have the shapes of their values. */

/* The sum over the ys of each one's adjoint Jacobian times its cotangent, for each x. */
void graph_vjp(gp_value *const *ys, gp_value *const *cotangents, int y_count, gp_value *const *xs, int x_count,
               gp_value **gradients);
/* The derivative of each y as the xs move along their directions. */
void graph_jvp(gp_value *const *ys, int y_count, gp_value *const *xs, gp_value *const *directions, int x_count,
               gp_value **tangents);
/* Of the real scalar y. */
void graph_gradients(gp_value *y, gp_value *const *xs, int count, gp_value **gradients);

#endif
