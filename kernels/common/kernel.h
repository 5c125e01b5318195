/* One launcher name for four functions. The build compiles every kernel file twice, with `real` as float and
 * as double; NAME.c defines the CPU launchers and NAME.cu the CUDA ones. */
#ifndef KERNELS_KERNEL_H
#define KERNELS_KERNEL_H

#include "common/integers.rtc.h"

#ifdef __cplusplus
#define KERNEL_LINKAGE extern "C"
#else
#define KERNEL_LINKAGE
#endif

#define KERNEL_SIGNATURE(name, Args) KERNEL_LINKAGE void name(const gp_stream *stream, const Args *args)

#ifdef GP_WITH_CUDA
#define KERNEL_FOR(name, precision) (stream->backend == GP_CUDA ? name##_cuda_##precision : name##_cpu_##precision)
#else
#define KERNEL_FOR(name, precision) name##_cpu_##precision
#endif

/* Declares `void name(stream, dtype, args)`, which calls the launcher for that back end and precision. */
#define DECLARE_KERNEL(name, Args)                                                                                     \
    KERNEL_SIGNATURE(name##_cpu_f32, Args);                                                                            \
    KERNEL_SIGNATURE(name##_cpu_f64, Args);                                                                            \
    KERNEL_SIGNATURE(name##_cuda_f32, Args);                                                                           \
    KERNEL_SIGNATURE(name##_cuda_f64, Args);                                                                           \
    static inline void name(const gp_stream *stream, gp_dtype dtype, const Args *args) {                               \
        (gp_real_dtype(dtype) == GP_FLOAT64 ? KERNEL_FOR(name, f64) : KERNEL_FOR(name, f32))(stream, args);            \
    }

/* The same for a kernel that is compiled once, as it does no arithmetic or takes its dtype as an argument. */
#define DECLARE_UNTYPED_KERNEL(name, Args)                                                                             \
    KERNEL_SIGNATURE(name##_cpu_any, Args);                                                                            \
    KERNEL_SIGNATURE(name##_cuda_any, Args);                                                                           \
    static inline void name(const gp_stream *stream, const Args *args) {                                               \
        KERNEL_FOR(name, any)(stream, args);                                                                           \
    }

#ifndef REAL_BITS
#define CPU_KERNEL(name, Args) KERNEL_SIGNATURE(name##_cpu_any, Args)
#define CUDA_KERNEL(name, Args) KERNEL_SIGNATURE(name##_cuda_any, Args)
#elif REAL_BITS == 64
typedef double real;
#define CPU_KERNEL(name, Args) KERNEL_SIGNATURE(name##_cpu_f64, Args)
#define CUDA_KERNEL(name, Args) KERNEL_SIGNATURE(name##_cuda_f64, Args)
#else
typedef float real;
#define CPU_KERNEL(name, Args) KERNEL_SIGNATURE(name##_cpu_f32, Args)
#define CUDA_KERNEL(name, Args) KERNEL_SIGNATURE(name##_cuda_f32, Args)
#endif

#if defined(REAL_BITS) && !defined(__CUDACC__)
#include <tgmath.h>
#endif

/* Of the H100. Work is divided by these whatever the GPU, so that the order of no sum depends on it. */
enum { WARP = 32, MOST_THREADS = 1024, REGISTERS = 1 << 16, MULTIPROCESSORS = 132 };

#define PI 3.14159265358979323846

/* A loop of constant length that becomes one vector instruction on the CPU, and straight code on the GPU. */
#ifdef __CUDACC__
#define FOR_LANES(l, lanes) for (int l = 0; l < (lanes); l++)
#else
#define FOR_LANES(l, lanes) _Pragma("omp simd") for (int l = 0; l < (lanes); l++)
#endif

/* Whether a positive n has no prime factor above `largest`. */
static inline bool is_smooth(int64_t n, int largest) {
    for (int factor = 2; factor <= largest; factor++)
        while (n % factor == 0)
            n /= factor;
    return n == 1;
}

/* The larger of the two most nearly equal factors. */
static inline int larger_factor(int n) {
    int factor = 1;
    while (factor * factor < n || n % factor != 0)
        factor++;
    return factor;
}

/* Takes `bytes` from a workspace of which `*used` are taken; returns their offset. */
static inline int64_t carve(int64_t *used, int64_t bytes) {
    int64_t offset = *used;
    *used += round_up(bytes, 256);
    return offset;
}

/* The same as a pointer into `memory`, which is NULL while only the size is wanted. */
static inline void *carve_from(char *memory, int64_t *used, int64_t bytes) {
    int64_t offset = carve(used, bytes);
    return memory ? memory + offset : NULL;
}

#endif
