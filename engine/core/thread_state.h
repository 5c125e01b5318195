/* The settings of the calling thread that the library changes while it works. */
#ifndef CORE_THREAD_STATE_H
#define CORE_THREAD_STATE_H

#include <locale.h>
#include <omp.h>

typedef struct {
    locale_t plain, callers;
    int threads;
} ThreadState;

/* The caller's locale may write numbers with a comma. */
static inline ThreadState thread_state_borrow(void) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return (ThreadState){plain, uselocale(plain), omp_get_max_threads()};
}

static inline void thread_state_restore(ThreadState state) {
    uselocale(state.callers);
    if (state.plain)
        freelocale(state.plain);
    omp_set_num_threads(state.threads);
}

#endif
