/* Matches arguments to an op's parameters, checks and converts them, and builds the call's node. */
#ifndef IR_BIND_H
#define IR_BIND_H

#include "ir/term.h"

typedef struct {
    const char *name; /* NULL if it is given by position */
    Term term;
    Location name_at, value_at; /* NOWHERE falls back to the call's */
} Argument;

/* Its place, or -1. `*number` is set to the N of a numbered port's name_N. */
int op_find_parameter(const gp_op *op, const char *name, int *number);
_Noreturn void op_refuse_name(Graph *graph, const gp_op *op, const char *name);
/* Checks and converts the arguments. The call lives in the graph's scratch memory. */
gp_call call_bind(Graph *graph, const gp_op *op, const Argument *arguments, int count, gp_value *random_key);
Node *call_op(Graph *graph, const gp_op *op, const Argument *arguments, int count, gp_value *random_key);
Node *call_with_inputs(const gp_call *like, gp_value **inputs); /* which have the types of its own */

#endif
