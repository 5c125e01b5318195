/* Fusion and scheduling. Items of one level and shape that share a value or a tensor in memory become one
 * kernel. Every edge that leaves a kernel goes to a higher level, or to a later piece of one that was too long,
 * so there can be no cycle. */
#ifndef PLAN_FUSION_H
#define PLAN_FUSION_H

#include "plan/planner.h"

void planner_fuse(Planner *planner);

#endif
