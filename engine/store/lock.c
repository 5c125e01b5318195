#define _GNU_SOURCE /* NOLINT: for locks that belong to an open file, not to a process */
#include "store/lock.h"

#include "core/path.h"
#include "store/lease.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static const char LOCK_NAME[] = ".gradpipe.lock", LEASE_NAME[] = ".gradpipe.lease";

struct Lock {
    const char *path;
    int file;
};

static void release(void *resource) {
    const Lock *lock = resource;
    unlink(lock->path);
    close(lock->file);
}

/* Its last holder may have removed it since it was opened. */
static bool is_still_there(const Lock *lock) {
    struct stat opened, named;
    return fstat(lock->file, &opened) == 0 && stat(lock->path, &named) == 0 && opened.st_ino == named.st_ino;
}

Lock *lock_take(Arena *arena, const char *directory, bool waits) {
    Lock *lock = NEW_WITH(arena, Lock, path_join(arena, directory, LOCK_NAME));
    while ((lock->file = open(lock->path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666)) >= 0) {
        const bool is_locked = fcntl(lock->file, waits ? F_OFD_SETLKW : F_OFD_SETLK, &(struct flock){F_WRLCK}) == 0;
        const int cause = is_locked ? 0 : errno;
        if (is_locked && is_still_there(lock)) {
            arena_defer(arena, release, lock);
            return lock;
        }
        close(lock->file);
        if (is_locked || cause == EINTR)
            continue;
        errno = EAGAIN;
        if (cause == EAGAIN || cause == EACCES)
            break;
        unlink(lock->path); /* this file system has no locks */
        return lease_take(arena, path_join(arena, directory, LEASE_NAME), waits) ? lock : NULL;
    }
    return NULL;
}

bool lock_is_held(Arena *arena, const char *directory) {
    struct flock holder = {F_WRLCK};
    const int file = open(path_join(arena, directory, LOCK_NAME), O_RDONLY | O_CLOEXEC);
    const bool held = file >= 0 && fcntl(file, F_OFD_GETLK, &holder) == 0 && holder.l_type != F_UNLCK;
    if (file >= 0)
        close(file);
    return held;
}
