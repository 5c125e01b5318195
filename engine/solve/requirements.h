/* What must hold at every step: the notices, such as `require`, that end a run. A launch keeps only its last run's
 * counts, and the host sees few of those, so a loop has to test them within each step. */
#ifndef SOLVE_REQUIREMENTS_H
#define SOLVE_REQUIREMENTS_H

#include "exec/session.h"

/* Those that the present loop's plan of these values computes. Inside graph_try. */
Values requirements_of(Session *session, const Values *values);

static inline gp_value *requirement_failures(const gp_value *requirement) {
    return requirement->node->inputs[1];
}

#endif
