/* The parts of the CUDA back end. */
#ifndef DEVICE_CUDA_H
#define DEVICE_CUDA_H

#include "device/device.h"

/* NVIDIA advises 32 MiB on an H100, and 4 on older GPUs. A small product has no use for the larger. */
static inline int64_t cublas_workspace_bytes(const gp_gemm *gemm) {
    const int64_t least = 4 << 20, most = 32 << 20;
    const double m = (double)gemm->m, n = (double)gemm->n, k = (double)gemm->k;
    const double numbers = (double)gemm->batch * (m * k + k * n + m * n);
    return numbers * (double)gp_dtype_size(gemm->dtype) <= (double)least ? least : most;
}

typedef struct {
    int architecture; /* 90 for sm_90 */
    void *transfers;  /* a stream for copies */
    void *meeting;    /* the event that orders the two queues */
    struct Compiler *compiler;
    struct Cufft *cufft;
    struct Cublas *cublas;
} Cuda;

/* The source of a fused kernel: `run`, and `join` if its reductions have several parts. */
typedef struct {
    const char *source;
    int64_t run_blocks, join_blocks;
} CudaSource;

CudaSource cuda_generate(Arena *arena, const Kernel *kernel);

/* Compiles the kernels for an architecture without running them, which needs NVRTC but no GPU. */
void cuda_compile_only(Device *device, int architecture, Kernel *const *kernels, int count);
void cuda_compile_source_only(Device *device, int architecture, const char *source);

bool cuda_check(Device *device, int status, const char *what); /* of the runtime */
/* Libraries fill their tables in the default stream, for which ours do not wait. On a busy GPU ours can be first. */
void cuda_finish_setting_up(Device *device);

void cuda_begin_recording(Device *device);
CaptureDependencies *cuda_capture_dependencies(Device *device, Arena *owner);
void cuda_record_after(Device *device, CaptureDependencies *const *dependencies, int count);
Recording *cuda_end_recording(Device *device, Arena *owner);
void cuda_replay(Device *device, Recording *recording);
gp_module *cuda_compile_source(Device *device, const char *source);
void cuda_launch_source(const gp_stream *stream, gp_module *module, const gp_launch *launch, const void *argument);
void cuda_compile(Device *device, Kernel *const *kernels, int count);
void cuda_launch(Device *device, const Kernel *kernel, const Scalar *arguments, void *workspace);
bool cuda_worth_interpreting(const Kernel *kernel, int64_t launches);
void cuda_interpret(Device *device, const Kernel *kernel, const Scalar *arguments, void *workspace);
void cuda_unpack(Device *device, const Unpacking *unpacking);
int64_t cuda_fft_workspace(Device *device, const gp_fft *fft);
void cuda_fft(Device *device, const gp_fft *fft, void *in, void *out, void *workspace);
int64_t cuda_gemm_workspace(Device *device, const gp_gemm *gemm);
void cuda_gemm(Device *device, const gp_gemm *gemm, const void *a, const void *b, void *c, void *workspace);

#endif
