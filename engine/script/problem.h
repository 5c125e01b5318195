/* The methods of `problem`: what a script may ask its stage to compute, log or do. */
#ifndef SCRIPT_PROBLEM_H
#define SCRIPT_PROBLEM_H

#include "script/internal.h"

void script_push_problem(lua_State *lua); /* a table of the methods */

#endif
