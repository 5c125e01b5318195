/* What a stage minimises, and over what. */
#ifndef SOLVE_OBJECTIVE_H
#define SOLVE_OBJECTIVE_H

#include "lower/lowering.h"

typedef struct {
    gp_value *loss; /* NULL if the stage has no `minimize`; there are then no gradients */
    Variables variables;
    VECTOR(const Trained *) listings; /* by variable; NULL where the stage lists none */
    Values gradients;                 /* by variable */
} Objective;

Objective objective_lower(Lowering *lowering, Arena *arena, const Stage *stage); /* inside graph_try */

#endif
