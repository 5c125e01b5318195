/* Writes a group of items as a fused program. */
#ifndef PLAN_EMIT_H
#define PLAN_EMIT_H

#include "plan/planner.h"

void planner_emit_fused(Planner *planner, const FusionGroup *group, Step *step);

#endif
