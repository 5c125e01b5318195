/* Reading a YAML scalar as the type that its key expects. Each returns whether the whole text is of that type. */
#ifndef RECIPE_SCALAR_H
#define RECIPE_SCALAR_H

#include "recipe/recipe.h"

bool scalar_to_integer(const char *text, int64_t *value); /* 1e3 is one too */
bool scalar_to_real(const char *text, double *value);
bool scalar_to_flag(const char *text, bool *value);
ParamType scalar_apparent_type(const Doc *doc); /* for a param that declares none */

#endif
