/* What a script asks of the recipe besides its loss: the value of a name, and products with a Jacobian or the Hessian.
 *
 * A product is two plans. The first depends on the variables alone, and keeps what the second reads of it; so an
 * iterative solver pays for the forward pass once at each point. */
#ifndef SOLVE_PRODUCTS_H
#define SOLVE_PRODUCTS_H

#include "solve/loop.h"

/* As in ScriptHost, with the Loop as their context. */
Outcome loop_value(void *context, const char *name, Location asked_at, Stored *value, const bool **reads);
Outcome loop_find_product(void *context, ProductKind kind, const char *name, Location asked_at,
                          ScriptProduct **product);
Outcome loop_run_product(void *context, ScriptProduct *memory);

#endif
