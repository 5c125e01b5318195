/* Runs a list of stages. A dry pass carries on past a mistake, to find the next. */
#ifndef SOLVE_STAGES_H
#define SOLVE_STAGES_H

#include "solve/solver.h"

/* What is done with each stage that takes steps: stage_optimise, or a check in its place. */
typedef bool (*StageAction)(Solver *solver, const Stage *stage);

bool stages_run(Solver *solver, const Stages *stages, StageAction optimise); /* false if the run must end */

#endif
