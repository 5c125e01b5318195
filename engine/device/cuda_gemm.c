#include "device/cuda_gemm.h"

#include "core/library.h"
#include "device/cuda.h"

#include <cublas_v2.h>

#define CUBLAS_FUNCTIONS(X)                                                                                            \
    X(cublasCreate)                                                                                                    \
    X(cublasDestroy) X(cublasSetStream) X(cublasSetWorkspace) X(cublasGetStatusString) X(cublasGemmStridedBatchedEx_64)

struct Cublas {
    CUBLAS_FUNCTIONS(LIBRARY_POINTER)
    cublasHandle_t handle;
};

static bool check(Device *device, cublasStatus_t status) {
    if (status != CUBLAS_STATUS_SUCCESS)
        device_fail(device, "cuBLAS failed: %s", ((Cuda *)device->state)->cublas->cublasGetStatusString(status));
    return status == CUBLAS_STATUS_SUCCESS;
}

static void destroy(void *resource) {
    struct Cublas *cublas = resource;
    cublas->cublasDestroy(cublas->handle);
}

int64_t cuda_gemm_workspace(Device *device, const gp_gemm *gemm) {
    static const char *const names[] = {CUBLAS_FUNCTIONS(LIBRARY_NAME) NULL};
    Cuda *cuda = device->state;
    if (cuda->cublas)
        return cublas_workspace_bytes(gemm);
    struct Cublas *cublas = cuda->cublas = NEW(device->arena, struct Cublas);
    const char *file = text_format(device->arena, "libcublas.so.%d", CUBLAS_VER_MAJOR);
    const char *why = library_load(device->arena, file, CUDA_LIBRARY_DIRECTORY, names, cublas);
    if (why) {
        device_fail(device, "matrix products on the GPU need cuBLAS: %s", why);
    } else if (check(device, cublas->cublasCreate(&cublas->handle))) {
        arena_defer(device->arena, destroy, cublas);
        cuda_finish_all(device);
    }
    return cublas_workspace_bytes(gemm);
}

/* cuBLAS is column-major, so it is asked for the transposed product, b' a'. */
void cuda_gemm(Device *device, const gp_gemm *gemm, const void *a, const void *b, void *c, void *workspace) {
    static const cudaDataType types[] = {[GP_FLOAT32] = CUDA_R_32F,
                                         [GP_FLOAT64] = CUDA_R_64F,
                                         [GP_COMPLEX64] = CUDA_C_32F,
                                         [GP_COMPLEX128] = CUDA_C_64F};
    static const _Alignas(16) float float_one[2] = {1, 0};
    static const _Alignas(16) double double_one[2] = {1, 0};
    static const _Alignas(16) double zero[2] = {0, 0};
    const struct Cublas *cublas = ((Cuda *)device->state)->cublas;
    cudaDataType type = types[gemm->dtype];
    bool is_double = gp_real_dtype(gemm->dtype) == GP_FLOAT64;
    if (!check(device, cublas->cublasSetStream(cublas->handle, device->stream.cuda)) ||
        !check(device, cublas->cublasSetWorkspace(cublas->handle, workspace, cublas_workspace_bytes(gemm))))
        return;
    check(device, cublas->cublasGemmStridedBatchedEx_64(
                      cublas->handle, gemm->transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N,
                      gemm->transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N, gemm->n, gemm->m, gemm->k,
                      is_double ? (const void *)double_one : float_one, b, type, gemm->transpose_b ? gemm->k : gemm->n,
                      gemm->stride_b, a, type, gemm->transpose_a ? gemm->m : gemm->k, gemm->stride_a, zero, c, type,
                      gemm->n, gemm->m * gemm->n, gemm->batch,
                      is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F_PEDANTIC, CUBLAS_GEMM_DEFAULT));
}
