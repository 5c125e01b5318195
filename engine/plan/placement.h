/* Lays a plan's temporary buffers out in one block. A buffer takes the tightest gap when its first step begins,
 * and gives it back when its last step ends. */
#ifndef PLAN_PLACEMENT_H
#define PLAN_PLACEMENT_H

#include "plan/planner.h"

void planner_place_buffers(Planner *planner);

#endif
