/* What a kernel gets from the engine: its stream, an error record, FFTs, matrix products, and a compiler.
 * This header is valid C11 and CUDA C++, and includes nothing else of gradpipe. */
#ifndef GRADPIPE_KERNEL_H
#define GRADPIPE_KERNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define GP_SHARED static __host__ __device__ __forceinline__
#else
#define GP_SHARED static inline __attribute__((always_inline))
#endif

/* Compiles a CPU function for each vector level, chosen at start-up. Contraction is off, so all agree. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define GP_VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define GP_VECTORISED
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* In order of promotion. */
typedef enum { GP_BOOL, GP_INT32, GP_INT64, GP_FLOAT32, GP_FLOAT64, GP_COMPLEX64, GP_COMPLEX128 } gp_dtype;

typedef enum { GP_CPU, GP_CUDA } gp_backend;

GP_SHARED int64_t gp_dtype_size(gp_dtype dtype) {
    const int64_t sizes[] = {1, 4, 8, 4, 8, 8, 16};
    return sizes[dtype];
}

GP_SHARED bool gp_is_complex(gp_dtype dtype) {
    return dtype >= GP_COMPLEX64;
}

GP_SHARED bool gp_is_inexact(gp_dtype dtype) {
    return dtype >= GP_FLOAT32;
}

GP_SHARED gp_dtype gp_real_dtype(gp_dtype dtype) {
    return gp_is_complex(dtype) ? (gp_dtype)(dtype - 2) : dtype;
}

GP_SHARED gp_dtype gp_complex_dtype(gp_dtype dtype) {
    return gp_real_dtype(dtype) == GP_FLOAT64 ? GP_COMPLEX128 : GP_COMPLEX64;
}

/* The error record, in device memory. The first report wins. */
typedef struct {
    int32_t site; /* 0: nothing reported */
    int64_t element;
} gp_fault;

/* Passed by value to GPU kernels that may meet a bad element. */
typedef struct {
    gp_fault *record;
    int32_t site;
} gp_reporter;

/* Fails the run at its next synchronisation. The op's `fault` text says what `element` is. */
GP_SHARED void gp_report(gp_reporter reporter, int64_t element) {
#ifdef __CUDA_ARCH__
    if (atomicCAS(&reporter.record->site, 0, reporter.site) == 0)
#else
    if (__sync_bool_compare_and_swap(&reporter.record->site, 0, reporter.site))
#endif
        reporter.record->element = element;
}

/* Where work is queued. A kernel must not allocate or wait on it: it may be recording a CUDA graph. */
typedef struct {
    gp_backend backend;
    void *cuda; /* a cudaStream_t */
    gp_reporter reporter;
    struct gp_device *device;
    struct gp_meter *meter;
    bool unordered; /* the user has given up repeatable bits, so floats may be added atomically */
} gp_stream;

/* Fails the run. A plugin has a CUDA runtime of its own, so it must pass on what cudaGetLastError tells it. */
void gp_launch_failed(const gp_stream *stream, const char *why);

/* Shows a long op's progress: what it has queued so far is `done` of `total` `units` ("rotations"). This waits for
 * the GPU, unless a graph is being recorded, so call it no more than some ten times a second. */
void gp_advance(const gp_stream *stream, int64_t done, int64_t total, const char *units);

/* For an op that has `parts`. Its `forward` gives the outputs of just the parts [first, end) of the `count`. */
typedef struct {
    int64_t first, end;
} gp_span;

gp_span gp_parts_wanted(const gp_stream *stream, int64_t count);
/* Says that the parts before `reached` are queued. If it returns true, finish with just those. */
bool gp_parts_pause(const gp_stream *stream, int64_t reached);

typedef enum {
    GP_FFT_FORWARD,
    GP_FFT_INVERSE,
    GP_FFT_FROM_REAL, /* the last axis of the output holds n / 2 + 1 frequencies */
    GP_FFT_TO_REAL    /* the input must be Hermitian, and is overwritten */
} gp_fft_kind;

/* Unnormalised out-of-place transforms over the last `rank` axes of a dense [batch, shape...] array. */
typedef struct {
    gp_fft_kind kind;
    gp_dtype precision; /* GP_FLOAT32 or GP_FLOAT64 */
    int64_t rank;       /* 1 to 3 */
    int64_t batch;
    int64_t shape[3]; /* in real space; unused entries are 0 */
} gp_fft;

/* Plans the transform, and returns the bytes of workspace that it needs. Call it before gp_fft_run. */
int64_t gp_fft_workspace(const gp_stream *stream, const gp_fft *fft);
void gp_fft_run(const gp_stream *stream, const gp_fft *fft, void *in, void *out, void *workspace);

/* c[batch, m, n] = a[batch, m, k] b[batch, k, n], row-major. */
typedef struct {
    gp_dtype dtype;
    int64_t batch, m, n, k;
    bool transpose_a, transpose_b; /* the operand is stored with its last two axes swapped */
    int64_t stride_a, stride_b;    /* elements between matrices; 0 shares one over the batch */
} gp_gemm;

/* Loads the BLAS, and returns the bytes of workspace that it needs. Call it before gp_gemm_run. */
int64_t gp_gemm_workspace(const gp_stream *stream, const gp_gemm *gemm);
void gp_gemm_run(const gp_stream *stream, const gp_gemm *gemm, const void *a, const void *b, void *c, void *workspace);

/* CUDA C++ that is compiled for the sizes at hand, by NVRTC, and kept on disk. It has no standard headers, but may
 * include any kernels/FAMILY/NAME.rtc.EXTENSION as "FAMILY/NAME.rtc.EXTENSION". Its kernels are extern "C". */
typedef struct gp_module gp_module;

typedef struct {
    const char *kernel;
    unsigned blocks[3], threads; /* unused entries of `blocks` may be 0 */
    unsigned shared_bytes;       /* dynamic; at most gp_shared_memory_limit */
    /* It may start before the kernel queued before it ends, on GPUs that can. It must then run the PTX instruction
     * griddepcontrol.wait before it touches memory that the other uses. */
    bool starts_early;
} gp_launch;

/* Call it first from `workspace`; later calls with the same text only look it up. */
gp_module *gp_compile(const gp_stream *stream, const char *source);
/* `argument` points to the kernel's one parameter, usually a struct. */
void gp_launch_run(const gp_stream *stream, gp_module *module, const gp_launch *launch, const void *argument);
/* A second queue, for kernels but not for FFTs or matrix products. Its work follows all that was queued before the
 * fork, and precedes all that is queued after the join. Two chains of short kernels fill each other's gaps. */
gp_stream gp_fork(const gp_stream *stream);
void gp_join(const gp_stream *stream);
int64_t gp_shared_memory_limit(const gp_stream *stream); /* bytes, for one block of this GPU */

#ifdef __cplusplus
}
#endif
#endif
