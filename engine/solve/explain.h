/* Finds where a loss or gradient stopped being finite: every value is computed again and tested, and the trail is
 * followed back from the result. */
#ifndef SOLVE_EXPLAIN_H
#define SOLVE_EXPLAIN_H

#include "solve/evaluation.h"

/* Names the node where a value that is not finite arose, at the variables' present values. Returns whether those are
 * finite themselves, as far as the loss uses them. */
bool evaluation_explain(const Evaluation *evaluation, const Stage *stage, int64_t step);

#endif
