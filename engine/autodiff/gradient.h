/* Reverse-mode differentiation. Gradients are appended to the graph, only along paths from a wanted value to y. */
#ifndef AUTODIFF_GRADIENT_H
#define AUTODIFF_GRADIENT_H

#include "gradpipe_op.h"

/* Fills `gradients` with those of the real scalar y. Where y does not depend on an x, its entry is NULL. */
void graph_gradients(gp_value *y, gp_value *const *xs, int count, gp_value **gradients);

#endif
