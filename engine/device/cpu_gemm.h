/* Matrix products on OpenBLAS. It runs single-threaded on fixed tiles of the result, because its own way of
 * dividing the work, and so its rounding, changes with the thread count. */
#ifndef DEVICE_CPU_GEMM_H
#define DEVICE_CPU_GEMM_H

#include "device/device.h"

int64_t cpu_gemm_workspace(Device *device, const gp_gemm *gemm);
void cpu_gemm(Device *device, const gp_gemm *gemm, const void *a, const void *b, void *c, void *workspace);

#endif
