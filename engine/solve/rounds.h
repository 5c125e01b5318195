/* What a repeat does beside running its stages: it sets its counter, and after each round logs and tests `until`. */
#ifndef SOLVE_ROUNDS_H
#define SOLVE_ROUNDS_H

#include "solve/solver.h"

typedef struct Rounds Rounds;

/* A resumed run's `first` round may be a later one. NULL after reporting an error. */
Rounds *rounds_begin(Solver *solver, const Stage *repeat, int64_t first, int64_t count);
void rounds_enter(Rounds *rounds, int64_t round);
bool rounds_leave(Rounds *rounds, bool *reached); /* false after reporting an error */
void rounds_end(Rounds *rounds);

#endif
