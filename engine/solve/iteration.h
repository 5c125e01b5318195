/* A stage whose step is an assignment alone. One replayed plan computes the logs and `until`, overwrites the variables,
 * checks them and counts the step.
 *
 * The host runs ahead of it. Once `until` holds, the plan leaves the variables and the step as they are, so the steps
 * that are already queued change nothing. The first failure is kept on the device in the same way. */
#ifndef SOLVE_ITERATION_H
#define SOLVE_ITERATION_H

#include "solve/loop.h"

void iteration_plan(Loop *loop, int batch_kinds); /* inside graph_try, once the variables are live */

/* These return false after reporting an error. */
bool iteration_step(Loop *loop);
bool iteration_wait(Loop *loop); /* if `until` has held, it takes the loop back to that step, and stops it */
bool iteration_report_notices(const Loop *loop);

#endif
