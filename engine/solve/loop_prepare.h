/* Makes a stage ready for its first step: loads any script, lowers and differentiates, and makes the plans. */
#ifndef SOLVE_LOOP_PREPARE_H
#define SOLVE_LOOP_PREPARE_H

#include "solve/loop.h"

Outcome loop_prepare(Loop *loop);

#endif
