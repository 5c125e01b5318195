#include "comm/ranks.h"

#include "comm/mpi_ranks.h"
#include "comm/one_rank.h"

#include <stdlib.h>

#ifdef MPI_LIBRARY
const char *const RANKS_LIBRARY = MPI_LIBRARY;
#else
const char *const RANKS_LIBRARY = NULL;
#endif

/* How many processes the launcher says it started. Those that it gave no way to meet are each on their own. */
static int launched_count(void) {
    if (!getenv("OMPI_COMM_WORLD_SIZE") && !getenv("PMIX_RANK") && !getenv("PMI_RANK"))
        return 1;
    static const char *const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    for (int i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value)
            return (int)strtol(value, NULL, 10);
    }
    return 1;
}

Ranks ranks_alone(void) {
    static const char *const variables[] = {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"};
    Ranks alone = ONE_RANK;
    for (int i = COUNT_OF(variables) - 1; i >= 0; i--) {
        const char *place = getenv(variables[i]);
        if (place)
            alone.local_rank = (int)(strtoul(place, NULL, 10) % INT16_MAX);
    }
    return alone;
}

const char *ranks_start(Arena *arena, Ranks *world) {
    const int launched = launched_count();
#ifdef MPI_LIBRARY
    return launched > 1 ? mpi_start(arena, world, launched) : NULL;
#else
    return launched > 1 ? "this build has no MPI; install it and build again" : NULL;
#endif
}
