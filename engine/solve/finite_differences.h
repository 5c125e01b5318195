/* Compares a gradient with central differences, along the gradient itself and along a few random directions. */
#ifndef SOLVE_FINITE_DIFFERENCES_H
#define SOLVE_FINITE_DIFFERENCES_H

#include "solve/objective.h"

#define GRADIENT_TOLERANCE 1e-5

/* Inside graph_try, in float64. The worst relative error, by variable. It leaves the variables as they were. */
const double *finite_difference_errors(Lowering *lowering, Arena *arena, const Objective *objective);
double random_weight(int stream, int64_t place); /* of either sign, and from 0.5 to 1.5 in size */

#endif
