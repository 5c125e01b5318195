/* What the blocks of all conv's CUDA kernels have in common. */
#ifndef KERNELS_CONV_BLOCK_CUH
#define KERNELS_CONV_BLOCK_CUH

#include "common/launch.cuh"
#include "common/unrolled.h"
#include "conv/tiling.h"

#include <cuda_pipeline.h>

namespace {

constexpr int WARPS = 4, THREADS = WARPS * WARP;

/* Read from shared memory in the widest pieces. */
template <int COUNT>
struct alignas(COUNT * sizeof(real) < 16 ? COUNT * sizeof(real) : 16) Numbers {
    real at[COUNT];
};

constexpr int LONGEST_SUM = 8192; /* of the products that a thread adds in a row, in a weight's gradient */

extern __shared__ Numbers<4> shared_memory[];

/* Lets a kernel start up while the last one still runs, where its code can wait for that one. It must call
 * await_last_kernel before it touches global memory. */
template <auto KERNEL, class... Arguments>
void launch_early(const gp_stream *stream, dim3 blocks, unsigned threads, size_t bytes, const Arguments &...arguments) {
    static const bool can_wait = [] {
        cudaFuncAttributes attributes;
        return cudaFuncGetAttributes(&attributes, KERNEL) == cudaSuccess && attributes.ptxVersion >= 90;
    }();
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config = {blocks, threads, bytes, cuda_stream(stream), &early, can_wait};
    cudaLaunchKernelEx(&config, KERNEL, arguments...);
}

__device__ __forceinline__ void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

__device__ __forceinline__ void await_last_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

__device__ __forceinline__ void await_copies() {
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
}

} // namespace

#endif
