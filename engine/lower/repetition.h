/* What it means for an expression to be computed again and again: counters, random draws and constants. */
#ifndef LOWER_REPETITION_H
#define LOWER_REPETITION_H

#include "ir/bind.h"
#include "lower/lowering.h"

/* These are called inside graph_try. */
gp_value *repetition_counter(Lowering *lowering, const char *name);
/* Of a call of a random op: refuses it if it might be meant to give new numbers each time, and would not. */
void repetition_check_draw(Lowering *lowering, const gp_op *op, const Argument *arguments, int count);
/* After a node is lowered. A draw in it is a constant, but is seldom meant so beside a variable. */
void repetition_check_node(Lowering *lowering, const Term *term, const char *name);
/* Of a value that is computed outside any stage's steps, where `step` would not count. */
void repetition_refuse_step(Lowering *lowering, const gp_value *value, const char *what);
/* Within a repeat, computes the constants that the values take, and keeps them for the later rounds. */
void repetition_keep_constants(Lowering *lowering, gp_value *const *values, int count);

#endif
