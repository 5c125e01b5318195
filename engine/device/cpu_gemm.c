#include "device/cpu_gemm.h"

#include "core/library.h"
#include "device/cpu.h"

#include <cblas.h>
#include <limits.h>
#include <omp.h>
#include <pthread.h>

#define BLAS_FUNCTIONS(X)                                                                                              \
    X(openblas_get_num_threads) X(openblas_set_num_threads) X(cblas_sgemm) X(cblas_dgemm) X(cblas_cgemm) X(cblas_zgemm)

struct Blas {
    BLAS_FUNCTIONS(LIBRARY_POINTER)
};

enum { TILE = 256 };

int64_t cpu_gemm_workspace(Device *device, const gp_gemm *gemm) {
    static const char *const names[] = {BLAS_FUNCTIONS(LIBRARY_NAME) NULL};
    Cpu *cpu = device->state;
    if (gemm->m > INT_MAX || gemm->n > INT_MAX || gemm->k > INT_MAX)
        device_fail(device, "OpenBLAS cannot multiply matrices with a side longer than 2^31 - 1");
    if (cpu->blas)
        return 0;
    cpu->blas = NEW(device->arena, struct Blas);
    const char *why = library_load(device->arena, "libopenblas.so.0", OPENBLAS_DIRECTORY, names, cpu->blas);
    if (why)
        device_fail(device, "matrix products on the CPU need OpenBLAS: %s", why);
    return 0;
}

/* OpenBLAS has one count of threads for the process. It is 1 while any product runs, and the host's otherwise. */
static void count_products(const struct Blas *blas, int change) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int running;
    static int hosts_threads;
    const int own_threads = omp_get_max_threads(); /* which a build of it for OpenMP sets too */
    pthread_mutex_lock(&lock);
    if (running == 0)
        hosts_threads = blas->openblas_get_num_threads();
    running += change;
    blas->openblas_set_num_threads(running > 0 ? 1 : hosts_threads);
    pthread_mutex_unlock(&lock);
    omp_set_num_threads(own_threads);
}

static void multiply_tile(const struct Blas *blas, const gp_gemm *gemm, int m, int n, const void *a, const void *b,
                          void *c) {
    enum CBLAS_TRANSPOSE op_a = gemm->transpose_a ? CblasTrans : CblasNoTrans;
    enum CBLAS_TRANSPOSE op_b = gemm->transpose_b ? CblasTrans : CblasNoTrans;
    int k = (int)gemm->k;
    int lda = gemm->transpose_a ? (int)gemm->m : k;
    int ldb = gemm->transpose_b ? k : (int)gemm->n;
#define MULTIPLY(function, one, zero)                                                                                  \
    blas->function(CblasRowMajor, op_a, op_b, m, n, k, one, a, lda, b, ldb, zero, c, (int)gemm->n)
    switch (gemm->dtype) {
    case GP_FLOAT32:
        MULTIPLY(cblas_sgemm, 1, 0);
        break;
    case GP_FLOAT64:
        MULTIPLY(cblas_dgemm, 1, 0);
        break;
    case GP_COMPLEX64:
        MULTIPLY(cblas_cgemm, (float[2]){1}, (float[2]){0});
        break;
    default:
        MULTIPLY(cblas_zgemm, (double[2]){1}, (double[2]){0});
        break;
    }
}

void cpu_gemm(Device *device, const gp_gemm *gemm, const void *a, const void *b, void *c, void *workspace) {
    const Cpu *cpu = device->state;
    int64_t down = (gemm->m + TILE - 1) / TILE;
    int64_t across = (gemm->n + TILE - 1) / TILE;
    int64_t size = gp_dtype_size(gemm->dtype);
    bool large = (double)(gemm->batch * gemm->m * gemm->n) * (double)gemm->k > 1e5;
    count_products(cpu->blas, 1);
#pragma omp parallel for if (large)
    for (int64_t tile = 0; tile < gemm->batch * down * across; tile++) {
        int64_t member = tile / (down * across);
        int64_t row = tile / across % down * TILE;
        int64_t column = tile % across * TILE;
        multiply_tile(cpu->blas, gemm, (int)MIN(gemm->m - row, TILE), (int)MIN(gemm->n - column, TILE),
                      (const char *)a + (member * gemm->stride_a + (gemm->transpose_a ? row : row * gemm->k)) * size,
                      (const char *)b +
                          (member * gemm->stride_b + (gemm->transpose_b ? column * gemm->k : column)) * size,
                      (char *)c + ((member * gemm->m + row) * gemm->n + column) * size);
    }
    count_products(cpu->blas, -1);
}
