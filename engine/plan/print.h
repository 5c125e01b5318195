/* Plans for people: what each step computes, and from what. */
#ifndef PLAN_PRINT_H
#define PLAN_PRINT_H

#include "plan/plan.h"

const char *step_label(Arena *arena, const Step *step); /* "misfit, loss: fused(subtract multiply sum)" */
void plan_print_text(const Plan *plan, Text *text);
void plan_print_dot(const Plan *plan, const char *title, Text *text); /* as one cluster */

#endif
