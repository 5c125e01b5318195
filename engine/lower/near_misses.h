/* A misspelt name that was meant to replace an included one, or that a bare word now stands in for, is no error by the
 * rules: it is only never used. The run would ignore what it says, so such names are refused. */
#ifndef LOWER_NEAR_MISSES_H
#define LOWER_NEAR_MISSES_H

#include "lower/model.h"

void near_misses_refuse(Model *model); /* after names_check */

#endif
