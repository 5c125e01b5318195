/* Lowers a recipe's inputs: opens what each names, and has its format's reader make the fields. */
#ifndef LOWER_INPUTS_H
#define LOWER_INPUTS_H

#include "lower/lowering.h"

/* These are called inside graph_try. */
Term lower_input(Lowering *lowering, const Definition *input);
Term lower_input_file(Lowering *lowering, const Definition *input, gp_file *file); /* one of its files, already open */

#endif
