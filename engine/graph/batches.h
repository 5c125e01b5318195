/* Which items make up each batch. Everything here is a pure function of the step, so a run can resume at any step,
 * and a reader can work ahead of it. */
#ifndef GRAPH_BATCHES_H
#define GRAPH_BATCHES_H

#include "graph/graph.h"

/* It has no padding, as it is interned. */
typedef struct {
    gp_value *items; /* a constant int64 vector */
    int64_t size;    /* of a full batch: at least 1, and at most the number of items if there are any */
    int64_t shuffled;
    uint64_t key; /* of the shuffle */
    /* If not 0, runs of `block` items are shuffled whole, and then each `span` items of that order among themselves. */
    int64_t block, span;
} Batches;

/* Shapes are fixed in a graph, so a short last batch has a graph of its own. */
typedef enum { FULL_BATCH, SHORT_BATCH, BATCH_KINDS } BatchKind;

static inline int64_t batches_item_count(const Batches *batches) {
    return batches->items->type.shape[0];
}

static inline int64_t batches_per_epoch(const Batches *batches) {
    return (batches_item_count(batches) + batches->size - 1) / batches->size;
}

/* 0 if there is no such batch. */
static inline int64_t batches_size(const Batches *batches, BatchKind kind) {
    return kind == FULL_BATCH ? batches->size : batches_item_count(batches) % batches->size;
}

static inline int batches_kinds(const Batches *batches) {
    return batches_size(batches, SHORT_BATCH) ? BATCH_KINDS : 1;
}

static inline BatchKind batches_kind_at(const Batches *batches, int64_t step) {
    return (step % batches_per_epoch(batches) + 1) * batches->size > batches_item_count(batches) ? SHORT_BATCH
                                                                                                 : FULL_BATCH;
}

/* The slot that `item` names. */
gp_value *batches_item(const Batches *batches, BatchKind kind);

/* The places among the items of a step's batch. */
void batches_places(const Batches *batches, int64_t step, int64_t *places);

#endif
