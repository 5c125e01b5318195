/* The processes that mpirun or srun started together. MPI is loaded only if there are several.
 *
 * Every rank goes through the whole recipe, and so meets the others in the same calls in the same order. With one
 * rank these calls do nothing. An MPI error ends all ranks. */
#ifndef COMM_RANKS_H
#define COMM_RANKS_H

#include "core/text.h"

typedef struct {
    int rank, count;
    int local_rank, local_count; /* among those on this host */
    struct Communicator *communicator;
} Ranks;

#define ONE_RANK ((Ranks){0, 1, 0, 1})

/* One rank. Among a launcher's tasks it still has its place on the host, so that they spread over the GPUs. */
Ranks ranks_alone(void);
const char *ranks_start(Arena *arena, Ranks *world); /* NULL, or why they cannot work together */
void ranks_finish(const Ranks *world);
void ranks_abort(const Ranks *world, int status); /* does not return if there are several */
const char *ranks_library(void);                  /* that this build is for, or NULL */

Ranks ranks_split(Arena *arena, const Ranks *world, int group); /* those that name the same group */

void ranks_broadcast(const Ranks *ranks, void *data, int64_t bytes, int from);
void ranks_gather(const Ranks *ranks, void *all, int64_t bytes); /* [count, bytes], of which each has filled its own */
void ranks_send(const Ranks *ranks, const void *data, int64_t bytes, int to);
void ranks_receive(const Ranks *ranks, void *data, int64_t bytes, int from);
int64_t ranks_max(const Ranks *ranks, int64_t own);
int64_t ranks_sum(const Ranks *ranks, int64_t own);

/* Where a rank's even share of `total` things starts; the next rank's start is its end. */
static inline int64_t ranks_share_start(const Ranks *ranks, int rank, int64_t total) {
    return (total * rank + ranks->count - 1) / ranks->count;
}

#endif
