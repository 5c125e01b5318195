/* For NAME.portable.c: kernels that are one independent call for each item, written once for both back ends.
 * Such a file must be valid as C and as CUDA C++. */
#ifndef KERNELS_PORTABLE_H
#define KERNELS_PORTABLE_H

#include "common/kernel.h"

#include <math.h>
#include <string.h>

/* DEFINE_PASS(body, Args) defines body_pass(stream, args, count), which calls body(args, i) for i below count. */
#ifdef __CUDACC__
#include "common/launch.cuh"

/* Of each block, so that few items still spread out. */
static inline int threads_for_pass(int64_t count) {
    return count < 64 * BLOCK ? 2 * WARP : BLOCK;
}

#define PORTABLE_KERNEL CUDA_KERNEL
#define DEFINE_PASS(body, Args)                                                                                        \
    static __global__ void body##_kernel(const __grid_constant__ Args args, int64_t count) {                           \
        if (thread_index() < count)                                                                                    \
            body(&args, thread_index());                                                                               \
    }                                                                                                                  \
    static void body##_pass(const gp_stream *stream, const Args *args, int64_t count) {                                \
        const int threads = threads_for_pass(count);                                                                   \
        if (count > 0)                                                                                                 \
            body##_kernel<<<unsigned(divide_up(count, threads)), threads, 0, cuda_stream(stream)>>>(*args, count);     \
    }

/* The same, where each `threads` items in a row read the same memory, and so should share a cache. */
#define DEFINE_TILED_PASS(body, Args, threads)                                                                         \
    static __global__ void __launch_bounds__(threads, 2)                                                               \
        body##_kernel(const __grid_constant__ Args args, int64_t count) {                                              \
        if (thread_index() < count)                                                                                    \
            body(&args, thread_index());                                                                               \
    }                                                                                                                  \
    static void body##_pass(const gp_stream *stream, const Args *args, int64_t count) {                                \
        body##_kernel<<<unsigned(divide_up(count, threads)), threads, 0, cuda_stream(stream)>>>(*args, count);         \
    }

/* For long rows: body(args, row, first, stride) takes those of a row's items that it reaches from `first`. */
#define DEFINE_ROW_PASS(body, Args)                                                                                    \
    static __global__ void body##_kernel(const __grid_constant__ Args args) {                                          \
        body(&args, blockIdx.x, int(threadIdx.x), 4 * WARP);                                                           \
    }                                                                                                                  \
    static void body##_pass(const gp_stream *stream, const Args *args, int64_t rows) {                                 \
        body##_kernel<<<unsigned(rows), 4 * WARP, 0, cuda_stream(stream)>>>(*args);                                    \
    }

static inline void fill_bytes(const gp_stream *stream, void *data, int byte, int64_t bytes) {
    cudaMemsetAsync(data, byte, size_t(bytes), cuda_stream(stream));
}
#else
#define PORTABLE_KERNEL CPU_KERNEL
#define DEFINE_PASS(body, Args)                                                                                        \
    static void body##_pass(const gp_stream *stream, const Args *args, int64_t count) {                                \
        const int64_t chunk = count / 256 + 1;                                                                         \
        _Pragma("omp parallel for schedule(dynamic, chunk)") for (int64_t i = 0; i < count; i++) body(args, i);        \
    }

#define DEFINE_TILED_PASS(body, Args, threads) DEFINE_PASS(body, Args)

#define DEFINE_ROW_PASS(body, Args)                                                                                    \
    GP_VECTORISED static void body##_row(const Args *args, int64_t row) {                                              \
        body(args, row, 0, 1);                                                                                         \
    }                                                                                                                  \
    static void body##_pass(const gp_stream *stream, const Args *args, int64_t rows) {                                 \
        _Pragma("omp parallel for") for (int64_t row = 0; row < rows; row++) body##_row(args, row);                    \
    }

static inline void fill_bytes(const gp_stream *stream, void *data, int byte, int64_t bytes) {
    const int64_t piece = 1 << 20;
#pragma omp parallel for if (bytes > piece)
    for (int64_t start = 0; start < bytes; start += piece)
        memset((char *)data + start, byte, (size_t)lesser(piece, bytes - start));
}
#endif

/* A kernel that is one pass of name##_item, over `count` items: an expression of `args`. */
#define ITEM_KERNEL(name, Args, count)                                                                                 \
    DEFINE_PASS(name##_item, Args)                                                                                     \
    PORTABLE_KERNEL(name, Args) {                                                                                      \
        name##_item_pass(stream, args, count);                                                                         \
    }

/* Integers add up the same in any order, as floats do not. */
GP_SHARED void add_fixed(int64_t *sum, double scaled) {
#ifdef __CUDA_ARCH__
    atomicAdd((unsigned long long *)sum, (unsigned long long)__double2ll_rn(scaled));
#else
    __atomic_fetch_add(sum, fabs(scaled) < 0x1p63 ? llrint(scaled) : 0, __ATOMIC_RELAXED);
#endif
}

/* What terms are multiplied by for add_fixed, if no sum can exceed `bound`. If that is not finite, neither is any
 * sum that is divided by this. */
GP_SHARED double fixed_scale(double bound) {
    return 0x1p61 / (bound < 1e-280 ? 1e-280 : bound);
}

/* Returns what was there. */
GP_SHARED int32_t atomic_exchange(int32_t *place, int32_t value) {
#ifdef __CUDA_ARCH__
    return atomicExch(place, value);
#else
    return __atomic_exchange_n(place, value, __ATOMIC_RELAXED);
#endif
}

GP_SHARED void atomic_raise(int32_t *place, int32_t value) {
#ifdef __CUDA_ARCH__
    if (*(volatile int32_t *)place < value)
        atomicMax(place, value);
#else
    int32_t seen = __atomic_load_n(place, __ATOMIC_RELAXED);
    while (seen < value && !__atomic_compare_exchange_n(place, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        ;
#endif
}

#endif
