/* Traversals. None recurses, so a chain of a million nodes is as safe as a short one. */
#ifndef IR_WALK_H
#define IR_WALK_H

#include "ir/graph.h"

/* Everything reachable from the roots, each after what it leads to. `follow` pushes a value's neighbours. */
typedef void (*Follow)(void *context, gp_value *value, Arena *arena, Values *next);
Values graph_walk(Arena *arena, gp_value *const *roots, int count, Follow follow, void *context);
void follow_actual_inputs(void *context, gp_value *value, Arena *arena, Values *next);

bool graph_leads_to(gp_value *y, const gp_value *x); /* y is x or was made from it, with or without a gradient */
/* What a derivative of y by x is taken by. A block's argument stands for what was passed, unless y was made from it. */
gp_value *graph_argument_or_passed(gp_value *y, gp_value *x);

/* x with each variable replaced by its SLOT_START, and the step by 0. `item` stays as it is. */
gp_value *graph_at_start(gp_value *x);

#endif
