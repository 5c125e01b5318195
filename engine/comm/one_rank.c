#include "comm/one_rank.h"

#include <assert.h>
#include <string.h>

static void broadcast(const Ranks *ranks, void *data, int64_t bytes, int from) {
    assert(from == 0);
}

static void gather(const Ranks *ranks, void *all, int64_t bytes) {}

static void all_to_all(const Ranks *ranks, const void *outgoing, void *incoming, int64_t bytes) {
    memcpy(incoming, outgoing, (size_t)bytes);
}

static int64_t reduce(const Ranks *ranks, int64_t own, gp_reduction reduction) {
    return own;
}

static Ranks split(Arena *arena, const Ranks *world, int group) {
    return *world;
}

static void end(const Ranks *world, int status) {}

static const Collectives ALONE = {broadcast, gather, all_to_all, reduce, split, end};

const Ranks ONE_RANK = {&ALONE, .count = 1, .local_count = 1};
