/* A copy of a checkpoint's tensors on the host, which a thread writes while the run goes on. HDF5 has by then closed
 * the file, and left a gap for each tensor, so the thread has no need of that library. */
#ifndef STORE_SNAPSHOT_H
#define STORE_SNAPSHOT_H

#include "device/device.h"

typedef struct Snapshot Snapshot;

typedef enum { SNAPSHOT_OPEN, SNAPSHOT_WRITING, SNAPSHOT_ENDED, SNAPSHOT_FAILED } SnapshotState;

/* NULL if the memory is refused. Fresh pages are slow, so the thread touches them until the first tensor comes.
 * Destroying the arena discards a write that is under way. */
Snapshot *snapshot_create(Arena *arena, Device *device, int64_t bytes);
bool snapshot_is_touched(const Snapshot *snapshot);
int64_t snapshot_room(const Snapshot *snapshot); /* the bytes that are left */
/* Copies what belongs at `offset` in the file. */
void snapshot_add(Snapshot *snapshot, int64_t offset, const void *data, int64_t bytes, bool on_device);
/* Begins to fill the gaps of `partial`, and then to publish it as `path`. Both names must last as long as the arena. */
void snapshot_write(Snapshot *snapshot, const char *partial, const char *path);
SnapshotState snapshot_state(const Snapshot *snapshot);
void snapshot_discard(Snapshot *snapshot); /* the file is not published, unless that has begun */
/* NULL, or why the write failed. `seconds` is how long the thread took to publish the file, or 0 if it did not. */
const char *snapshot_wait(Snapshot *snapshot, double *seconds);

#endif
