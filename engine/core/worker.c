#include "core/worker.h"

#include <pthread.h>
#include <stdbool.h>

struct Worker {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
    bool threaded, ending;
    void (*job)(void *context); /* NULL while it is idle */
    void *context;
};

static void *serve(void *argument) {
    Worker *worker = argument;
    pthread_mutex_lock(&worker->lock);
    while (worker->job || !worker->ending) {
        if (!worker->job) {
            pthread_cond_wait(&worker->changed, &worker->lock);
            continue;
        }
        pthread_mutex_unlock(&worker->lock);
        worker->job(worker->context);
        pthread_mutex_lock(&worker->lock);
        worker->job = NULL;
        pthread_cond_broadcast(&worker->changed);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

static void end(void *argument) {
    Worker *worker = argument;
    pthread_mutex_lock(&worker->lock);
    worker->ending = true;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);
}

Worker *worker_create(Arena *arena) {
    Worker *worker = NEW_WITH(arena, Worker, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER);
    worker->threaded = pthread_create(&worker->thread, NULL, serve, worker) == 0;
    if (worker->threaded)
        arena_defer(arena, end, worker);
    return worker;
}

void worker_start(Worker *worker, void (*job)(void *context), void *context) {
    if (!worker->threaded) {
        job(context);
        return;
    }
    worker_wait(worker);
    pthread_mutex_lock(&worker->lock);
    worker->job = job;
    worker->context = context;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
}

void worker_wait(Worker *worker) {
    pthread_mutex_lock(&worker->lock);
    while (worker->job)
        pthread_cond_wait(&worker->changed, &worker->lock);
    pthread_mutex_unlock(&worker->lock);
}
