/* Checks the derivatives that a recipe's stages use. Those that take steps are checked where they would start, on their
 * first batch, and are not run. */
#ifndef SOLVE_GRADCHECK_H
#define SOLVE_GRADCHECK_H

#include "solve/solver.h"

bool gradcheck(Solver *solver); /* false after reporting an error */

#endif
