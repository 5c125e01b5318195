#define _GNU_SOURCE /* NOLINT: for locks that belong to an open file, not to a process */
#include "store/lock.h"

#include "core/path.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static const char LOCK_NAME[] = ".gradpipe.lock";

struct Lock {
    const char *path;
    int file;
    bool is_real;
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
        lock->is_real = fcntl(lock->file, waits ? F_OFD_SETLKW : F_OFD_SETLK, &(struct flock){F_WRLCK}) == 0;
        const bool is_taken = !lock->is_real && (errno == EAGAIN || errno == EACCES);
        if (!is_taken && (!lock->is_real || is_still_there(lock))) {
            arena_defer(arena, release, lock);
            return lock;
        }
        close(lock->file);
        errno = EAGAIN;
        if (is_taken)
            break;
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

bool lock_is_real(const Lock *lock) {
    return lock->is_real;
}
