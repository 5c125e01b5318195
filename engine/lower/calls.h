/* Lowers calls of ops and of blocks. All of it runs inside graph_try. */
#ifndef LOWER_CALLS_H
#define LOWER_CALLS_H

#include "ir/bind.h"
#include "lower/scope.h"

Term evaluate_call(Frame *frame, const Expr *call);
Term apply_named(Frame *frame, const char *name, const Argument *arguments, int count); /* an op or a block */
Term evaluate_fold(Frame *frame, const Expr *call);
Term apply_op(Frame *frame, const gp_op *op, const Argument *arguments, int count);
/* For a script's call. Its terms go in `arena`. */
Term lower_shipped_block(Lowering *lowering, Arena *arena, const char *name, const Argument *arguments, int count);
uint64_t hash_term(uint64_t hash, const Term *term);

#endif
