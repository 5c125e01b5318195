/* A thread that does one job at a time beside its owner. Jobs must not use arenas, which belong to one thread. */
#ifndef CORE_WORKER_H
#define CORE_WORKER_H

#include "core/arena.h"

typedef struct Worker Worker;

/* Destroying the arena waits for the job in hand. Where no thread can be started, jobs run at once. */
Worker *worker_create(Arena *arena);
void worker_start(Worker *worker, void (*job)(void *context), void *context); /* after the one in hand */
void worker_wait(Worker *worker);

#endif
