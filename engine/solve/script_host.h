/* What an optimiser's script may ask of its stage. Each function takes the Loop as its context. */
#ifndef SOLVE_SCRIPT_HOST_H
#define SOLVE_SCRIPT_HOST_H

#include "script/script.h"

void loop_load_script(void *context); /* inside graph_try */

/* The loop uses these too; see ScriptHost. */
Outcome host_evaluate(void *context, bool with_gradient, Stored *loss);
Outcome host_carry_on(void *context);
void host_changed(void *context, bool variables);

#endif
