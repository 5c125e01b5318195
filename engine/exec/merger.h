/* Merges what ranks have found for a call whose op divides into parts. The outputs pass through the host in pieces,
 * which the device copies while others are merged. Each rank merges its own share of a piece, in the ranks' order.
 * That needs an op that merges elementwise; any other's outputs go whole from each rank to all. */
#ifndef EXEC_MERGER_H
#define EXEC_MERGER_H

#include "comm/ranks.h"
#include "device/device.h"
#include "ir/graph.h"

typedef struct Merger Merger;

/* Where a call's outputs are, or are to go: either place, both, or neither. */
typedef struct {
    bool on_device;       /* the call's own memory */
    void *const *on_host; /* by output; or NULL */
} OutputPlaces;

/* For up to `ranks` ranks. A lack of memory is the device's error. */
Merger *merger_create(Arena *arena, Device *device, const Node *node, gp_call *call, int ranks);
/* Merges all that the ranks have `found`, which is something for at least one. The two places may be the same. */
void merger_run(Merger *merger, const Ranks *ranks, OutputPlaces found, OutputPlaces wanted);

#endif
