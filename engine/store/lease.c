#include "store/lease.h"

#include "core/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/stat.h>
#include <unistd.h>

enum { RENEWAL_SECONDS = 1, EXPIRY_SECONDS = 20, LOOK_MICROSECONDS = 100000 };

typedef enum { RELEASED, RENEWED, EXPIRED } Fate;

typedef struct {
    const char *path;
    int file;
    sem_t ending;
    pthread_t renewer;
} Lease;

/* By opening it, since a network file system may answer stat from its cache. */
static bool look_at(const char *path, struct stat *status) {
    const int file = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return lstat(path, status) == 0;
    const bool ok = fstat(file, status) == 0;
    close(file);
    return ok;
}

/* It waits for a change, and does not judge by the file's age, since the clocks of two nodes may differ. */
static Fate watch(const char *path) {
    struct stat first, now;
    if (!look_at(path, &first))
        return RELEASED;
    for (const double began = clock_seconds(); clock_seconds() - began < EXPIRY_SECONDS;) {
        usleep(LOOK_MICROSECONDS);
        if (!look_at(path, &now))
            return RELEASED;
        if (now.st_ino != first.st_ino || now.st_mtime != first.st_mtime)
            return RENEWED;
    }
    return EXPIRED;
}

static bool is_own(const Lease *lease) {
    struct stat opened, named;
    return fstat(lease->file, &opened) == 0 && look_at(lease->path, &named) && opened.st_ino == named.st_ino;
}

static bool create(Lease *lease, bool waits) {
    for (bool took_over = false;;) {
        lease->file = open(lease->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (lease->file >= 0) {
            if (took_over) /* another process may have seen it expire too, and be about to remove this one */
                sleep(RENEWAL_SECONDS);
            if (is_own(lease))
                return true;
            close(lease->file);
        } else if (errno != EEXIST) {
            return false;
        }
        const Fate fate = watch(lease->path);
        if (fate == RENEWED && !waits) {
            errno = EAGAIN;
            return false;
        }
        took_over = fate == EXPIRED;
        if (took_over && unlink(lease->path) != 0 && errno != ENOENT)
            return false;
    }
}

static void *renew(void *argument) {
    Lease *lease = argument;
    struct timespec next;
    do {
        futimens(lease->file, NULL);
        clock_gettime(CLOCK_REALTIME, &next);
        next.tv_sec += RENEWAL_SECONDS;
    } while (sem_timedwait(&lease->ending, &next) != 0);
    return NULL;
}

static void give_up(Lease *lease) {
    if (is_own(lease))
        unlink(lease->path);
    close(lease->file);
    sem_destroy(&lease->ending);
}

static void release(void *resource) {
    Lease *lease = resource;
    sem_post(&lease->ending);
    pthread_join(lease->renewer, NULL);
    give_up(lease);
}

bool lease_take(Arena *arena, const char *path, bool waits) {
    Lease *lease = NEW_WITH(arena, Lease, path);
    if (!create(lease, waits))
        return false;
    sem_init(&lease->ending, 0, 0);
    if (pthread_create(&lease->renewer, NULL, renew, lease) != 0) {
        give_up(lease);
        errno = ENOMEM; /* its own EAGAIN would tell of another holder */
        return false;
    }
    arena_defer(arena, release, lease);
    return true;
}
