/* Inputs in the memory of a program that embeds the engine. */
#ifndef LOWER_ARRAYS_H
#define LOWER_ARRAYS_H

#include "lower/lowering.h"

bool arrays_open(Model *model); /* false after reporting one that is wrong */
/* Inside graph_try. False if no array stands for the input. */
bool arrays_replace(Lowering *lowering, const Definition *input, Term *term);

#endif
