/* Puts params into the texts of a recipe, such as an input's file. */
#ifndef LOWER_SUBSTITUTION_H
#define LOWER_SUBSTITUTION_H

#include "lower/lowering.h"

/* Inside graph_try. The scalar's text with each ${name} replaced; NULL if it is null or holds a null param. Sets
 * `*directory` to what the text is relative to, as a path. */
const char *params_substitute(Lowering *lowering, const Doc *scalar, const char **directory);

#endif
