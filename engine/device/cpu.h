/* The parts of the CPU back end. Work is cut by shapes alone, so the thread count never changes a result. */
#ifndef DEVICE_CPU_H
#define DEVICE_CPU_H

#include "device/device.h"

typedef struct {
    char *thread_memory; /* thread_bytes for each thread */
    int64_t thread_bytes;
    struct Blas *blas;
} Cpu;

/* Makes cpu_thread_memory at least this large. Not for use while a kernel runs. */
void cpu_reserve_thread_memory(Device *device, int64_t bytes);
char *cpu_thread_memory(const Device *device); /* the calling thread's; aligned to 64 */

void cpu_compile(Device *device, Kernel *const *kernels, int count);
void cpu_launch(Device *device, const Kernel *kernel, const Scalar *arguments, void *workspace);
int64_t cpu_fft_workspace(Device *device, const gp_fft *fft);
void cpu_fft(Device *device, const gp_fft *fft, void *in, void *out, void *workspace);
int64_t cpu_gemm_workspace(Device *device, const gp_gemm *gemm);
void cpu_gemm(Device *device, const gp_gemm *gemm, const void *a, const void *b, void *c, void *workspace);

#endif
