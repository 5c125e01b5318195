#include "api/family.h"

#include "core/thread_state.h"
#include "io/hdf5_library.h"

#include <stdlib.h>

Family *family_create(const gp_listener *listener) {
    Family *family = calloc(1, sizeof *family);
    if (!family || !(family->arena = arena_create_root(&family->exhausted))) {
        free(family);
        report_exhaustion(listener);
        return NULL;
    }
    pthread_rwlock_init(&family->lock, NULL);
    family->threads = omp_get_max_threads();
    return family;
}

/* NULL unless it is one that a thread enters. */
static Device *gpu_of(const Family *family) {
    return family->session && family->session->device->ops->enter ? family->session->device : NULL;
}

void family_destroy(Family *family) {
    Device *gpu = gpu_of(family);
    jmp_buf exhausted;
    Arena *files = family->reads_files ? arena_create_root(&exhausted) : NULL;
    if (setjmp(family->exhausted) == 0 && gpu) {
        gpu->ops->enter(gpu);
        gpu->ops->finish_all(gpu);
    }
    if (files && setjmp(exhausted) == 0)
        hdf5_borrow(files);
    arena_destroy(family->arena);
    arena_destroy(files);
    pthread_rwlock_destroy(&family->lock);
    free(family);
}

static gp_status work_alone(Family *family, const gp_listener *listener, void (*work)(void *, Arena *), void *context) {
    Arena *const arena = arena_create_root(&family->exhausted);
    if (!arena || family->broken || setjmp(family->exhausted) != 0) {
        family->broken = true;
        arena_destroy(arena);
        report_exhaustion(listener);
        return GP_FAILED;
    }
    family->diagnostics = *diagnostics_create(arena, listener ? listener : &(gp_listener){0});
    if (gpu_of(family))
        gpu_of(family)->ops->enter(gpu_of(family));
    work(context, arena);
    arena_destroy(arena);
    return family->diagnostics.status;
}

gp_status family_work(Family *family, const gp_listener *listener, void (*work)(void *context, Arena *arena),
                      void *context) {
    const ThreadState callers = thread_state_borrow();
    pthread_rwlock_wrlock(&family->lock);
    omp_set_num_threads(family->threads);
    const gp_status status = work_alone(family, listener, work, context);
    if (family->session) /* as after a lack of memory, the next call may do better */
        family->session->device->error = family->session->peer->device->error = NULL;
    if (gpu_of(family))
        gpu_of(family)->ops->leave(gpu_of(family));
    pthread_rwlock_unlock(&family->lock);
    thread_state_restore(callers);
    return status;
}

void family_borrow_files(const Family *family, Arena *arena) {
    if (family->reads_files)
        hdf5_borrow(arena);
}
