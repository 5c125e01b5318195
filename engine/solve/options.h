/* Finding a stage's optimiser, and giving values to its options. */
#ifndef SOLVE_OPTIONS_H
#define SOLVE_OPTIONS_H

#include "exec/launch.h"
#include "script/script.h"
#include "solve/objective.h"

/* The values of a stage's options. Those that depend on the step are computed on the host. */
typedef struct {
    VECTOR(OptionValue) values; /* those that change come first */
    int changing;
    Launch *launch;
    void **outputs;
} Options;

void options_lower(Options *options, Lowering *lowering, Arena *arena, const Stage *stage, const Script *script,
                   const Objective *objective);
bool options_update(Options *options); /* for the present step */
/* Checks the names in the options of a stage that a dry pass skips, and of the stages within it. */
void options_check_unrun(Lowering *lowering, const Stage *stage);

const Source *optimiser_source(Lowering *lowering, const Stage *stage); /* inside graph_try */
const Source *optimiser_module(Lowering *lowering, const Source *script, const Stage *stage, const char *name,
                               Location asked_at);

#endif
