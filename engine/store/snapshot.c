#include "store/snapshot.h"

#include "core/clock.h"
#include "core/host_memory.h"
#include "core/path.h"
#include "core/worker.h"
#include "device/staging.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, PIECE_BYTES = 16 << 20 };

/* Bytes that follow each other in the file. */
typedef struct {
    const char *data;
    int64_t offset, bytes;
} Extent;

struct Snapshot {
    Arena *arena;
    Device *device;
    Worker *worker;
    char *memory; /* mapped, as the thread gives it back; NULL from then on */
    int64_t bytes, used;
    Arena *pinned;
    char *staging; /* NULL until a GPU needs it */
    VECTOR(Extent) extents;
    const char *directory, *partial, *path;

    atomic_bool interrupted; /* the thread is to leave what it is doing */
    atomic_bool is_touched;
    _Atomic SnapshotState state;
    int error; /* this and the next are the thread's until the write has ended */
    double seconds;
};

static void touch_pages(void *snapshot) {
    Snapshot *s = snapshot;
    for (int64_t at = 0; at < s->bytes && !s->interrupted; at += PAGE_BYTES)
        s->memory[at] = 0;
    s->is_touched = true;
}

/* In pieces, as the run's own page faults wait for each. */
static void unmap(void *snapshot) {
    Snapshot *s = snapshot;
    for (int64_t at = 0; s->memory && at < s->bytes; at += PIECE_BYTES)
        munmap(s->memory + at, (size_t)MIN(s->bytes - at, PIECE_BYTES));
    s->memory = NULL;
}

static void interrupt(void *snapshot) {
    Snapshot *s = snapshot;
    s->interrupted = true;
    worker_wait(s->worker);
    s->interrupted = false;
}

Snapshot *snapshot_create(Arena *arena, Device *device, int64_t bytes) {
    Snapshot *s = NEW_WITH(arena, Snapshot, arena, device, .bytes = bytes, .pinned = arena_create(arena));
    void *memory = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    s->memory = memory;
    arena_defer(arena, unmap, s);
    madvise(memory, (size_t)bytes, MADV_HUGEPAGE);
    s->worker = worker_create(arena);
    arena_defer(arena, interrupt, s);
    worker_start(s->worker, touch_pages, s);
    return s;
}

bool snapshot_is_touched(const Snapshot *s) {
    return s->is_touched;
}

int64_t snapshot_room(const Snapshot *s) {
    return s->bytes - s->used;
}

void snapshot_add(Snapshot *s, int64_t offset, const void *data, int64_t bytes, bool on_device) {
    assert(s->state == SNAPSHOT_OPEN && bytes <= snapshot_room(s));
    interrupt(s);
    char *copy = s->memory + s->used;
    s->used += bytes;
    PUSH(s->arena, s->extents, (Extent){copy, offset, bytes});
    if (!on_device || s->device->stream.backend == GP_CPU) {
        host_memory_copy(copy, data, bytes);
        return;
    }
    const int64_t piece = MIN(s->bytes, PIECE_BYTES);
    if (!s->staging)
        s->staging = staging_allocate(s->device, s->pinned, 2 * piece);
    if (s->staging)
        staging_download(s->device, s->staging, piece, copy, data, bytes);
}

/* These two return 0, or the cause of their failure. */
static int write_extent(const Snapshot *s, int file, const Extent *extent) {
    for (int64_t done = 0; done < extent->bytes;) {
        if (s->interrupted)
            return ECANCELED;
        const size_t length = (size_t)MIN(extent->bytes - done, PIECE_BYTES);
        const ssize_t written = pwrite(file, extent->data + done, length, extent->offset + done);
        if (written < 0 && errno != EINTR)
            return errno;
        done += MAX(written, 0);
    }
    return 0;
}

static int fill_gaps(const Snapshot *s) {
    const int file = open(s->partial, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0)
        return errno;
    int error = 0;
    for (int i = 0; i < s->extents.count && !error; i++)
        error = write_extent(s, file, &s->extents.items[i]);
    return close(file) == 0 || error ? error : errno;
}

static void write_and_publish(void *snapshot) {
    Snapshot *s = snapshot;
    const double began = clock_seconds();
    int error = fill_gaps(s);
    unmap(s);
    if (!error && !path_publish_in(s->directory, s->partial, s->path))
        error = errno;
    s->seconds = error ? 0 : clock_seconds() - began;
    s->error = error == ECANCELED ? 0 : error;
    s->state = s->error ? SNAPSHOT_FAILED : SNAPSHOT_ENDED;
}

void snapshot_write(Snapshot *s, const char *partial, const char *path) {
    assert(s->state == SNAPSHOT_OPEN);
    interrupt(s);
    arena_destroy(s->pinned);
    s->directory = path_directory(s->arena, path);
    s->partial = partial;
    s->path = path;
    arena_defer(s->arena, interrupt, s); /* before whatever the caller has since put in the arena goes */
    s->state = SNAPSHOT_WRITING;
    worker_start(s->worker, write_and_publish, s);
}

SnapshotState snapshot_state(const Snapshot *s) {
    return s->state;
}

void snapshot_discard(Snapshot *s) {
    interrupt(s);
}

const char *snapshot_wait(Snapshot *s, double *seconds) {
    worker_wait(s->worker);
    *seconds = s->seconds;
    return s->error ? strerror(s->error) : NULL;
}
