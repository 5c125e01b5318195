/* A script's calls of the recipe's own blocks. The script's variables may be ahead of those in memory, so what a
 * block reads of the recipe is lowered again, from the script's values. */
#ifndef SOLVE_SCRIPT_BLOCKS_H
#define SOLVE_SCRIPT_BLOCKS_H

#include "solve/loop.h"

/* As ScriptHost's call_own_block, with the Loop as its context. */
Term loop_call_own_block(void *context, const char *name, const Argument *arguments, int count,
                         gp_value *const *variables);

#endif
