/* A variable is defined when it is first needed. One that starts from another must be defined before any stage
 * changes that other, whether or not a dry pass can tell that it will be needed. One that starts from a split node
 * waits for that stage. */
#ifndef LOWER_FIRST_VALUES_H
#define LOWER_FIRST_VALUES_H

#include "lower/lowering.h"

/* Defines those variables, and the ones that the dry pass marked in `used`, by definition. False after an error. */
bool first_values_define(Lowering *lowering, const bool *used);

#endif
