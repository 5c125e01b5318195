/* Evaluates an expression's tree to a term. All of it runs inside graph_try. */
#ifndef LOWER_LOWER_H
#define LOWER_LOWER_H

#include "ir/bind.h"
#include "lower/scope.h"

/* In the recipe's own scope. `label` or `key` names the result in errors and plans. */
Term lower(Lowering *lowering, const Expr *expr, const char *label);
Term lower_name(Lowering *lowering, const char *name);
gp_value *lower_tensor(Lowering *lowering, const Expr *expr, const char *label);
gp_value *lower_scalar(Lowering *lowering, const Expr *expr, const char *label);
int64_t lower_integer(Lowering *lowering, const Expr *expr, const char *key, int64_t least);
bool lower_condition(Lowering *lowering, const Expr *expr, const char *key); /* true if there is none */
bool lower_dtype(Lowering *lowering, const Expr *expr, gp_dtype *dtype);     /* false if there is none */
/* These take a choice or a text as a bare word. `spare` more arguments will fit. */
Term lower_setting(Lowering *lowering, const gp_parameter *setting, const Expr *value, const char *label);
Argument *lower_bindings(Lowering *lowering, const gp_op *op, const Bindings *bindings, int spare);

/* Within a frame. */
Term evaluate(Frame *frame, const Expr *expr);
bool evaluate_condition(Frame *frame, const Expr *conditional);

#endif
