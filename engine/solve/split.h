/* A stage that splits a vector of indices into parts, runs its stages for each, and joins what they keep.
 *
 * Every part starts from the same state. So the parts can run in any order and on any rank, and a resumed run needs
 * only the checkpoint at the stage's start and the files of the finished parts. */
#ifndef SOLVE_SPLIT_H
#define SOLVE_SPLIT_H

#include "solve/stages.h"

/* These return false if the run must end, or if this rank has no more to do. */
bool split_run(Solver *solver, const Stage *stage, int64_t batch, StageAction optimise);
/* Gives the kept variables their values from the parts' files. */
bool split_join(Solver *solver, JoinedSplit split, bool with_histories);

#endif
