/* The processes that mpirun or srun started together, and their collectives. MPI is loaded only if there are several.
 *
 * Every rank goes through the whole recipe, and so meets the others in the same calls in the same order. An MPI error
 * ends all ranks. */
#ifndef COMM_RANKS_H
#define COMM_RANKS_H

#include "core/arena.h"
#include "gradpipe_op.h"

typedef struct Ranks Ranks;

/* A back end: MPI, or that of one rank. The functions below say what each does. */
typedef struct {
    void (*broadcast)(const Ranks *ranks, void *data, int64_t bytes, int from);
    void (*gather)(const Ranks *ranks, void *all, int64_t bytes);
    void (*all_to_all)(const Ranks *ranks, const void *outgoing, void *incoming, int64_t bytes);
    int64_t (*reduce)(const Ranks *ranks, int64_t own, gp_reduction reduction);
    Ranks (*split)(Arena *arena, const Ranks *world, int group);
    void (*end)(const Ranks *world, int status);
} Collectives;

struct Ranks {
    const Collectives *ops;
    int rank, count;
    int local_rank, local_count; /* among those on this host */
    struct Communicator *communicator;
};

extern const char *const RANKS_LIBRARY; /* the MPI that this build is for, or NULL */

/* One rank. Among a launcher's tasks it still has its place on the host, so that they spread over the GPUs. */
Ranks ranks_alone(void);
const char *ranks_start(Arena *arena, Ranks *world); /* NULL, or why they cannot work together */

/* With status 0, waits for the other ranks. Any other status kills them all, this one too. */
static inline void ranks_end(const Ranks *world, int status) {
    world->ops->end(world, status);
}

/* The ranks that name the same group. */
static inline Ranks ranks_split(Arena *arena, const Ranks *world, int group) {
    return world->ops->split(arena, world, group);
}

static inline void ranks_broadcast(const Ranks *ranks, void *data, int64_t bytes, int from) {
    ranks->ops->broadcast(ranks, data, bytes, from);
}

/* `all` is [count, bytes], of which each rank has filled its own row. */
static inline void ranks_gather(const Ranks *ranks, void *all, int64_t bytes) {
    ranks->ops->gather(ranks, all, bytes);
}

/* Both are [count, bytes]. Row r of `outgoing` goes to rank r, and row r of `incoming` comes from it. */
static inline void ranks_all_to_all(const Ranks *ranks, const void *outgoing, void *incoming, int64_t bytes) {
    ranks->ops->all_to_all(ranks, outgoing, incoming, bytes);
}

static inline int64_t ranks_max(const Ranks *ranks, int64_t own) {
    return ranks->ops->reduce(ranks, own, GP_MAX);
}

static inline int64_t ranks_sum(const Ranks *ranks, int64_t own) {
    return ranks->ops->reduce(ranks, own, GP_SUM);
}

/* Where a rank's even share of `total` things starts; the next rank's start is its end. */
static inline int64_t ranks_share_start(const Ranks *ranks, int rank, int64_t total) {
    return (total * rank + ranks->count - 1) / ranks->count;
}

#endif
