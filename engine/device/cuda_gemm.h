/* Matrix products on cuBLAS, with no atomics, so they repeat bit for bit. Only the pedantic types of computation keep
 * NVIDIA_TF32_OVERRIDE=1 from rounding the factors to 10 bits. */
#ifndef DEVICE_CUDA_GEMM_H
#define DEVICE_CUDA_GEMM_H

#include "device/device.h"

int64_t cuda_gemm_workspace(Device *device, const gp_gemm *gemm);
void cuda_gemm(Device *device, const gp_gemm *gemm, const void *a, const void *b, void *c, void *workspace);

#endif
