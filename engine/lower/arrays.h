/* Inputs in the memory of a program that embeds the engine. */
#ifndef LOWER_ARRAYS_H
#define LOWER_ARRAYS_H

#include "lower/lowering.h"

bool arrays_open(Model *model); /* false after reporting one that is wrong */
/* Inside graph_try. False if no array stands for the input. */
bool arrays_replace(Lowering *lowering, const Definition *input, Term *term);

const Definition *array_input(const Model *model, const char *name); /* that it is, or is a field of; or NULL */

const char *array_type_flaw(const gp_array *array);        /* "has ...", or NULL */
gp_dtype array_dtype_in(const Graph *graph, gp_dtype own); /* floats take the graph's precision */

#endif
