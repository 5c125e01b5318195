/* Which of the recipe's names an expression mentions, found without lowering it. */
#ifndef LOWER_USES_H
#define LOWER_USES_H

#include "lower/model.h"

/* Adds the definitions that `expr` names, itself or through blocks, unless they are in `seen`. */
void uses_find(const Recipe *recipe, const Expr *expr, Table *seen, Definitions *found);
/* All that a variable's first value comes from, through nodes and other variables. */
Definitions uses_of_first_value(Arena *arena, const Recipe *recipe, const VariableSpec *variable);
bool uses_is_derivative(const Expr *expr); /* a call of grad, vjp or jvp */
/* Whether a block calls grad, vjp or jvp, itself or through others. */
bool uses_derivative(Model *model, const Block *block);

#endif
