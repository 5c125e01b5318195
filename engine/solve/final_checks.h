/* What a stage must not pass on: variables that are no longer finite, or that it has made far worse. */
#ifndef SOLVE_FINAL_CHECKS_H
#define SOLVE_FINAL_CHECKS_H

#include "solve/loop.h"

/* These are called inside graph_try. */
void loop_choose_watched(Loop *loop); /* before the variables are live */
/* After the last step: fails if a variable is not finite, or the loss diverged. */
void loop_check_result(void *context);

#endif
