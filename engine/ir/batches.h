/* Which items make up each batch. Everything here is a pure function of the step, so a run can resume at any step,
 * and a reader can work ahead of it. */
#ifndef IR_BATCHES_H
#define IR_BATCHES_H

#include "ir/graph.h"

/* How the items are cut into batches. It has no padding, as it is interned. */
typedef struct {
    gp_value *items; /* a constant int64 vector */
    int64_t size;    /* of a full batch: at least 1, and at most the number of items if there are any */
    int64_t shuffled;
    uint64_t key; /* of the shuffle */
    /* If not 0, runs of `block` items are shuffled whole, and then each `span` items of that order among themselves. */
    int64_t block, span;
    /* If `shards` is not 0, a batch is cut into so many: of `shard_size` items, or if that is 0 as evenly as can be. */
    int64_t shards, shard_size;
} Batches;

/* Shapes are fixed in a graph, so each size that `item` takes has a graph of its own. Without shards these are the
 * full batch and a short last one; even shards of those come in up to two sizes each. */
typedef int BatchKind;
enum { FULL_BATCH, SHORT_BATCH, BATCH_KINDS = 4 };

/* A part of a step's batch, or all of it. */
typedef struct {
    int64_t first, size; /* it may be empty */
    BatchKind kind;
} Shard;

static inline int64_t batches_item_count(const Batches *batches) {
    return batches->items->type.shape[0];
}

static inline int64_t batches_per_epoch(const Batches *batches) {
    return (batches_item_count(batches) + batches->size - 1) / batches->size;
}

static inline int64_t batches_shard_count(const Batches *batches) {
    return batches->shards ? batches->shards : 1;
}

int64_t batches_size_at(const Batches *batches, int64_t step); /* of the whole batch */
int64_t batches_size(const Batches *batches, BatchKind kind);  /* 0 if there is no such kind */
int batches_kinds(const Batches *batches);
Shard batches_shard(const Batches *batches, int64_t step, int64_t shard);
Batches batches_in_rounds(const Batches *batches, int64_t count); /* whose shards are `count` of these batches */

/* The slot that `item` names. */
gp_value *batches_item(const Batches *batches, BatchKind kind);

/* The places among the items of a step's batch. */
void batches_places(const Batches *batches, int64_t step, int64_t *places);

#endif
