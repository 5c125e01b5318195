/* The MPI back end. It is built only if MPI is found. */
#ifndef COMM_MPI_RANKS_H
#define COMM_MPI_RANKS_H

#include "comm/ranks.h"

/* `launched` is how many ranks the launcher says it started. NULL, or why they cannot work together. */
const char *mpi_start(Arena *arena, Ranks *world, int launched);

#endif
