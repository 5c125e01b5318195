/* The sets of addresses that a program has lately been run on. A caller's loop tends to come back to the same few, and
 * a recording for one of them is a single launch, with independent kernels side by side. */
#ifndef API_PLACEMENTS_H
#define API_PLACEMENTS_H

#include "device/device.h"

enum { MOST_PLACEMENTS = 32 };

typedef struct {
    const void **addresses;
    int64_t runs, last_run;
    Arena *owner; /* of the recording */
    Recording *recording;
} Placement;

typedef struct {
    Arena *arena;
    int address_count;
    int64_t runs;
    int64_t wasted; /* recordings that were dropped before they had paid for themselves */
    Placement items[MOST_PLACEMENTS];
} Placements;

/* Counts a run on these addresses. Returns their placement if it has a recording or deserves one, or else NULL. */
Placement *placements_note(Placements *placements, const void *const *addresses);

#endif
