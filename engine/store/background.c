#include "store/background.h"

#include "comm/rank_group.h"
#include "core/clock.h"
#include "core/host_memory.h"

#include <math.h>

enum { SMALLEST_SNAPSHOT = 16 << 20 }; /* less is written about as soon as a GPU's copy of it is arranged */

static const double LONGEST_LEAD_SECONDS = 15;
static const double SECONDS_BETWEEN_LOOKS = 0.05; /* at a snapshot whose pages are not all touched yet */

/* How long before a checkpoint its snapshot's pages are touched. */
static double lead_seconds(const Checkpoints *c) {
    const double asked = c->run_dir->command->checkpoint_seconds;
    return asked >= 0 ? fmin(asked / 2, LONGEST_LEAD_SECONDS) : LONGEST_LEAD_SECONDS;
}

/* Half of what the host will have to spare at the run's peak, shared with the other runs of a sweep. */
static int64_t allowed_bytes(const Checkpoints *c) {
    const RunDirectory *run_dir = c->run_dir;
    const Context *context = run_dir->command->context;
    const Ranks *world = &context->rank_group->world;
    const Device *device = run_dir->session->device;
    const int64_t growth = device->stream.backend == GP_CPU ? MAX(run_dir->planned_bytes - device->bytes, 0) : 0;
    const int runs = (world->count + run_dir->rank_count - 1) / run_dir->rank_count;
    const int64_t spare = context->debug.uncached ? 0 : host_memory_available(c->arena, "");
    return (spare - growth * world->local_count) / 2 / MIN(runs, world->local_count);
}

static bool is_in_state(const Checkpoints *c, SnapshotState state) {
    return c->snapshot && snapshot_state(c->snapshot) == state;
}

bool background_is_busy(const Checkpoints *c) {
    return is_in_state(c, SNAPSHOT_WRITING);
}

const char *background_wait(Checkpoints *c) {
    const char *why = NULL;
    if (c->snapshot && !is_in_state(c, SNAPSHOT_OPEN))
        why = snapshot_wait(c->snapshot, &LAST(c->costs).background_seconds);
    arena_destroy(c->snapshot_owner);
    c->snapshot_owner = NULL;
    c->snapshot = NULL;
    return why;
}

const char *background_discard(Checkpoints *c) {
    if (c->snapshot)
        snapshot_discard(c->snapshot);
    return background_wait(c);
}

bool background_make_ready(Checkpoints *c) {
    const int64_t bytes = checkpoint_tensor_bytes(c);
    if (c->snapshot && snapshot_room(c->snapshot) >= bytes)
        return true;
    background_discard(c);
    if (bytes < (c->run_dir->command->context->debug.stream ? 1 : SMALLEST_SNAPSHOT) || bytes > allowed_bytes(c))
        return false;
    c->snapshot_owner = arena_create(c->arena);
    c->snapshot = snapshot_create(c->snapshot_owner, c->run_dir->session->device, bytes);
    return c->snapshot != NULL;
}

void background_look_ahead(void *checkpoints) {
    Checkpoints *c = checkpoints;
    if (!c->run_dir->lock || c->file)
        return;
    const double now = clock_seconds();
    if (background_is_busy(c)) {
        c->partials.due = fmax(c->partials.due, now + lead_seconds(c));
    } else if (is_in_state(c, SNAPSHOT_FAILED)) {
        c->partials.due = now; /* saving reports it */
    } else if (is_in_state(c, SNAPSHOT_ENDED)) {
        background_wait(c);
    } else if (c->snapshot && !snapshot_is_touched(c->snapshot)) {
        c->partials.due = fmax(c->partials.due, now + SECONDS_BETWEEN_LOOKS);
    } else if (!c->has_looked_ahead && now < c->partials.due && now >= c->partials.due - lead_seconds(c)) {
        c->has_looked_ahead = true;
        background_make_ready(c);
    }
}
