/* Compares each variable's gradient with central differences of the loss, along the gradient itself and along a
 * few random directions. Optimise stages are checked where they would start, on their first batch, and are not run. */
#ifndef SOLVE_GRADCHECK_H
#define SOLVE_GRADCHECK_H

#include "solve/solver.h"

bool gradcheck(Solver *solver); /* false after reporting an error */

#endif
