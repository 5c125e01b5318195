/* What the parts of the CUDA back end share. */
#ifndef DEVICE_CUDA_H
#define DEVICE_CUDA_H

#include "device/device.h"

/* NVIDIA advises 32 MiB on an H100, and 4 on older GPUs. A small product has no use for the larger. */
static inline int64_t cublas_workspace_bytes(const gp_gemm *gemm) {
    const int64_t least = 4 << 20;
    const int64_t most = 32 << 20;
    const double m = (double)gemm->m;
    const double n = (double)gemm->n;
    const double k = (double)gemm->k;
    const double numbers = (double)gemm->batch * (m * k + k * n + m * n);
    return numbers * (double)gp_dtype_size(gemm->dtype) <= (double)least ? least : most;
}

typedef struct {
    int ordinal;
    int architecture; /* 90 for sm_90 */
    void *transfers;  /* a stream for copies */
    void *meeting;    /* the event that orders the two queues */
    struct Contexts *contexts;
    struct Compiler *compiler;
    struct Cufft *cufft;
    struct Cublas *cublas;
} Cuda;

bool cuda_check(Device *device, int status, const char *what); /* of the runtime */
/* Also after setting up a library: they fill their tables in the default stream, for which ours do not wait. */
void cuda_finish_all(Device *device);

#endif
