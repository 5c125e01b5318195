/* Kernels that start up while the last one still runs, where their code can wait for that one. This shortens a chain of
 * short kernels. On the CPU, the passes here are the plain ones. */
#ifndef KERNELS_EARLY_H
#define KERNELS_EARLY_H

#include "common/portable.h"

#ifdef __CUDACC__
#include "common/early.rtc.cuh"

/* The kernel must call await_last_kernel before it touches global memory, or returns. */
template <auto KERNEL, class... Arguments>
static void launch_early(const gp_stream *stream, dim3 blocks, unsigned threads, size_t bytes,
                         const Arguments &...arguments) {
    static const bool can_wait = [] {
        cudaFuncAttributes attributes;
        return cudaFuncGetAttributes(&attributes, KERNEL) == cudaSuccess && attributes.ptxVersion >= 90;
    }();
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config = {blocks, threads, bytes, cuda_stream(stream), &early, can_wait};
    cudaLaunchKernelEx(&config, KERNEL, arguments...);
}

#define DEFINE_EARLY_PASS(body, Args)                                                                                  \
    static __global__ void body##_kernel(const __grid_constant__ Args args, int64_t count) {                           \
        await_last_kernel();                                                                                           \
        if (thread_index() < count)                                                                                    \
            body(&args, thread_index());                                                                               \
    }                                                                                                                  \
    static void body##_pass(const gp_stream *stream, const Args *args, int64_t count) {                                \
        const int threads = threads_for_pass(count);                                                                   \
        if (count > 0)                                                                                                 \
            launch_early<body##_kernel>(stream, unsigned(divide_up(count, threads)), threads, 0, *args, count);        \
    }
#else
#define DEFINE_EARLY_PASS DEFINE_PASS
#endif

#endif
