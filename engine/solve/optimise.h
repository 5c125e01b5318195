/* The steps of an optimise stage, or of an iteration. */
#ifndef SOLVE_OPTIMISE_H
#define SOLVE_OPTIMISE_H

#include "solve/solver.h"

bool stage_optimise(Solver *solver, const Stage *stage); /* false if the run must end */

#endif
