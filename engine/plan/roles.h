/* Finds what the targets need, gives each value its role, and decides what must be in memory. */
#ifndef PLAN_ROLES_H
#define PLAN_ROLES_H

#include "plan/planner.h"

void planner_assign_roles(Planner *planner);

#endif
