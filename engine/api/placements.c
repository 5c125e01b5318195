#include "api/placements.h"

/* A recording costs about as much as launching its kernels some ten times. */
enum { RUNS_BEFORE_RECORDING = 3, RUNS_TO_PAY = 16 };

static void replace(Placements *placements, Placement *placement, const void *const *addresses, size_t bytes) {
    placements->wasted += placement->recording && placement->runs < RUNS_TO_PAY + placements->wasted;
    arena_destroy(placement->owner);
    *placement = (Placement){placement->addresses ? placement->addresses : arena_alloc(placements->arena, bytes)};
    memcpy(placement->addresses, addresses, bytes);
}

/* Each wasted recording makes the next wait longer. */
Placement *placements_note(Placements *placements, const void *const *addresses) {
    const size_t bytes = (size_t)placements->address_count * sizeof(void *);
    Placement *found = NULL;
    Placement *oldest = placements->items;
    for (Placement *each = placements->items; !found && each < placements->items + MOST_PLACEMENTS; each++) {
        found = each->addresses && memcmp(each->addresses, addresses, bytes) == 0 ? each : NULL;
        oldest = each->last_run < oldest->last_run ? each : oldest;
    }
    if (!found)
        replace(placements, found = oldest, addresses, bytes);
    found->last_run = ++placements->runs;
    found->runs++;
    return found->recording || found->runs > RUNS_BEFORE_RECORDING + placements->wasted ? found : NULL;
}
