/* Large blocks of the host's memory: how much is to be had, and copying them. */
#ifndef CORE_HOST_MEMORY_H
#define CORE_HOST_MEMORY_H

#include "core/arena.h"

#include <stdint.h>

/* The bytes that this process could take without swapping, and within the limits of its control groups, by which Slurm
 * and containers bound a job. It is 0 if that is unknown. `root` is "" for the system's own /proc and /sys. */
int64_t host_memory_available(Arena *arena, const char *root);
void host_memory_copy(void *to, const void *from, int64_t bytes); /* on all threads */

#endif
