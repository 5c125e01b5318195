/* What a program shares with those that are derived from it: one graph, and one session on one device. */
#ifndef API_FAMILY_H
#define API_FAMILY_H

#include "core/context.h"
#include "exec/session.h"
#include "gradpipe_program.h"

#include <pthread.h>

typedef struct {
    Arena *arena;
    jmp_buf exhausted;       /* of that arena; armed by each family_work */
    pthread_rwlock_t lock;   /* runs on the CPU share it */
    Diagnostics diagnostics; /* made anew by each family_work */
    Session *session;        /* NULL until the device is open */
    int threads;             /* that its kernels were planned for */
    bool eager;              /* for tests: its programs are never recorded */
    bool reads_files;
    bool broken; /* memory ran out, perhaps with the graph half built */
    VECTOR(gp_program *) programs;
} Family;

Family *family_create(const gp_listener *listener); /* NULL after reporting an error */
void family_destroy(Family *family);

/* Does the work alone, on the family's device, and leaves the thread as it was. `arena` lasts until it returns. */
gp_status family_work(Family *family, const gp_listener *listener, void (*work)(void *context, Arena *arena),
                      void *context);
/* Inside such work, before any that may read a file. */
void family_borrow_files(const Family *family, Arena *arena);

#endif
