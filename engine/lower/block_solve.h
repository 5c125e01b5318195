/* The form solve(block, b, start, steps, tolerance). */
#ifndef LOWER_BLOCK_SOLVE_H
#define LOWER_BLOCK_SOLVE_H

#include "lower/scope.h"
#include "recipe/expression.h"

Term evaluate_block_solve(Frame *frame, const Expr *call);

#endif
