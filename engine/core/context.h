/* What lasts for one call of gp_execute, whatever the command and the recipe. */
#ifndef CORE_CONTEXT_H
#define CORE_CONTEXT_H

#include "core/debug.h"
#include "core/diagnostics.h"

typedef struct {
    Arena *arena;
    Diagnostics *diagnostics;
    Debug debug;
    struct RankGroup *rank_group;
    const char *plugins;    /* their names and hashes, or NULL */
    const char *cpu_plugin; /* the path of one whose kernels cannot run on a GPU, or NULL */
    Text warnings;          /* those that belong to no one run */
    double phase_began;     /* by clock_seconds: the time up to here is among some run's phase times */
} Context;

#endif
