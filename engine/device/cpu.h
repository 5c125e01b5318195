/* What the parts of the CPU back end share. Work is cut by shapes alone, so the thread count never changes a result. */
#ifndef DEVICE_CPU_H
#define DEVICE_CPU_H

#include "device/cpu_loops.h"
#include "device/device.h"

typedef struct {
    int threads;         /* the most that may run */
    char *thread_memory; /* thread_bytes for each thread */
    int64_t thread_bytes;
    struct Blas *blas;
    CpuLoops loops;
} Cpu;

/* For the constants that shapes and settings are made of. It takes its functions from the C library, as the graph does
 * for single numbers, so that a list gives what its items give. */
Device *cpu_open_for_host(Arena *arena);

/* Makes cpu_thread_memory at least this large. Not for use while a kernel runs. */
void cpu_reserve_thread_memory(Device *device, int64_t bytes);
char *cpu_thread_memory(const Device *device); /* the calling thread's; aligned to 64 */

#endif
