#include "io/file_hasher.h"

#include "core/clock.h"
#include "core/worker.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { BLOCK_BYTES = 256 << 10, STEP_BYTES = 4 << 20, ALWAYS_HASHED_BYTES = 512 << 20 };

static const double FULL_SPEED_SECONDS = 3, LATER_SHARE = 0.03, LONGEST_WAIT_SECONDS = 2;

/* The owner touches the files, and the counts, only while the thread is paused. */
struct FileHasher {
    Arena *arena;
    VECTOR(HashedFile *) files;
    char *block;
    Worker *worker; /* NULL until it is started */
    atomic_bool pausing;
    double busy_seconds;
    int64_t bytes; /* hashed in those seconds */
};

FileHasher *hasher_create(Arena *arena) {
    FileHasher *hasher = NEW(arena, FileHasher);
    hasher->arena = arena;
    hasher->block = arena_alloc(arena, BLOCK_BYTES);
    return hasher;
}

static bool is_as_added(const HashedFile *file) {
    FileStamp now;
    return file_stamp(file->path, &now) && now.bytes == file->stamp.bytes && now.modified == file->stamp.modified &&
           now.inode == file->stamp.inode;
}

static void hash_some(FileHasher *hasher, HashedFile *file) {
    const double began = clock_seconds();
    const int descriptor = open(file->path, O_RDONLY | O_CLOEXEC);
    const int64_t first = file->hashed_bytes;
    bool ok = descriptor >= 0;
    while (ok && file->hashed_bytes < file->stamp.bytes && file->hashed_bytes < first + STEP_BYTES) {
        const ssize_t got = pread(descriptor, hasher->block, BLOCK_BYTES, file->hashed_bytes);
        ok = got > 0;
        fingerprint_add(file->fingerprint, hasher->block, ok ? got : 0);
        file->hashed_bytes += ok ? got : 0;
    }
    if (descriptor >= 0)
        close(descriptor);
    if (!ok || file->hashed_bytes >= file->stamp.bytes)
        file->state = ok && is_as_added(file) ? HASH_DONE : HASH_FAILED;
    hasher->bytes += file->hashed_bytes - first;
    hasher->busy_seconds += clock_seconds() - began;
}

static void rest(const FileHasher *hasher, double seconds) {
    const double until = clock_seconds() + seconds;
    while (!hasher->pausing && clock_seconds() < until)
        usleep(2000);
}

static void hash_all(void *context) {
    FileHasher *hasher = context;
    for (int i = 0; i < hasher->files.count; i++) {
        while (!hasher->pausing && hasher->files.items[i]->state == HASH_PENDING) {
            const double before = hasher->busy_seconds;
            hash_some(hasher, hasher->files.items[i]);
            if (hasher->busy_seconds > FULL_SPEED_SECONDS)
                rest(hasher, (hasher->busy_seconds - before) / LATER_SHARE);
        }
    }
}

static void pause_thread(void *context) {
    FileHasher *hasher = context;
    hasher->pausing = true;
    if (hasher->worker)
        worker_wait(hasher->worker);
    hasher->pausing = false;
}

static int smallest_first(const void *first, const void *second) {
    const HashedFile *a = *(HashedFile *const *)first;
    const HashedFile *b = *(HashedFile *const *)second;
    return a->stamp.bytes != b->stamp.bytes ? (a->stamp.bytes > b->stamp.bytes ? 1 : -1) : strcmp(a->path, b->path);
}

void hasher_start(FileHasher *hasher) {
    if (hasher->files.count == 0)
        return;
    pause_thread(hasher);
    if (!hasher->worker)
        hasher->worker = worker_create(hasher->arena);
    arena_defer(hasher->arena, pause_thread, hasher); /* before any of the files so far is freed */
    qsort(hasher->files.items, (size_t)hasher->files.count, sizeof(HashedFile *), smallest_first);
    worker_start(hasher->worker, hash_all, hasher);
}

HashedFile *hasher_add(FileHasher *hasher, const char *path) {
    FileStamp stamp;
    if (!file_stamp(path, &stamp))
        return NULL;
    pause_thread(hasher);
    HashedFile *file = NEW_WITH(hasher->arena, HashedFile, text_format(hasher->arena, "%s", path), stamp,
                                fingerprint_begin(hasher->arena));
    PUSH(hasher->arena, hasher->files, file);
    return file;
}

static bool is_worth_waiting(const FileHasher *hasher, int64_t bytes_left, double waited) {
    const double seconds_left = hasher->bytes ? (double)bytes_left * hasher->busy_seconds / (double)hasher->bytes : 0;
    return seconds_left < LONGEST_WAIT_SECONDS && waited < 2 * LONGEST_WAIT_SECONDS;
}

void hasher_wait(FileHasher *hasher, HashedFile *const *files, int count) {
    Arena *scratch = arena_create(hasher->arena);
    HashedFile **sorted = arena_copy(scratch, files, (size_t)count * sizeof(HashedFile *));
    qsort(sorted, (size_t)count, sizeof(HashedFile *), smallest_first);
    pause_thread(hasher);
    int64_t bytes_left = 0;
    int64_t bytes_so_far = 0;
    for (int i = 0; i < count; i++)
        bytes_left += sorted[i]->state == HASH_PENDING ? sorted[i]->stamp.bytes - sorted[i]->hashed_bytes : 0;
    const int64_t all_done = hasher->bytes + bytes_left;
    const double began = clock_seconds();
    for (int i = 0; i < count; i++) {
        HashedFile *file = sorted[i];
        bytes_so_far += file->stamp.bytes;
        while (file->state == HASH_PENDING &&
               (bytes_so_far <= ALWAYS_HASHED_BYTES ||
                is_worth_waiting(hasher, all_done - hasher->bytes, clock_seconds() - began)))
            hash_some(hasher, file);
        if (file->state == HASH_DONE && !file->hash)
            file->hash = fingerprint_end(hasher->arena, file->fingerprint);
    }
    arena_destroy(scratch);
    if (hasher->worker)
        hasher_start(hasher);
}
