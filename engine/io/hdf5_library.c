#define _GNU_SOURCE /* NOLINT: for the recursive mutex */
#include "io/hdf5_library.h"

#include "io/chunk_filters.h"

#include <pthread.h>
#include <stdlib.h>

/* What prints errors. In a thread-safe build, each thread has its own. */
typedef struct {
    H5E_auto2_t print;
    void *data;
} ErrorPrinter;

static pthread_mutex_t job_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; /* a listener may start another job */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;
static ErrorPrinter lockers_printer;
static bool clean_up_is_safe = true;

static ErrorPrinter silence(void) {
    ErrorPrinter printer = {0};
    H5Eget_auto2(H5E_DEFAULT, &printer.print, &printer.data);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    return printer;
}

static void restore(const ErrorPrinter *printer) {
    H5Eclear2(H5E_DEFAULT);
    H5Eset_auto2(H5E_DEFAULT, printer->print, printer->data);
}

/* It flushes the files that the host has left open. */
static void clean_up(void) {
    if (clean_up_is_safe && pthread_mutex_trylock(&job_lock) == 0)
        H5close();
}

static void give_back(void *printer) {
    filters_withdraw();
    restore(printer);
    pthread_mutex_unlock(&job_lock);
}

void hdf5_borrow(Arena *job) {
    ErrorPrinter *printer = NEW(job, ErrorPrinter);
    pthread_mutex_lock(&job_lock);
    if (H5dont_atexit() >= 0) /* it fails once the library has started */
        atexit(clean_up);
    *printer = silence();
    arena_defer(job, give_back, printer);
}

void hdf5_forgo_clean_up(void) {
    clean_up_is_safe = false;
}

void hdf5_lock(void) {
    pthread_mutex_lock(&library_lock);
    lockers_printer = silence();
}

void hdf5_unlock(void) {
    restore(&lockers_printer);
    pthread_mutex_unlock(&library_lock);
}
