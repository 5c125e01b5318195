/* Launching and block-wide sums, for the CUDA kernels. */
#ifndef KERNELS_LAUNCH_CUH
#define KERNELS_LAUNCH_CUH

#include "common/kernel.h"

constexpr int BLOCK = 256;

static inline cudaStream_t cuda_stream(const gp_stream *stream) {
    return static_cast<cudaStream_t>(stream->cuda);
}

static __device__ __forceinline__ int64_t thread_index() {
    return int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
}

template <class Body>
static __global__ void for_each_kernel(int64_t count, Body body) {
    if (thread_index() < count)
        body(thread_index());
}

/* Calls body(i) for i in [0, count), one thread each. */
template <class Body>
static void for_each(const gp_stream *stream, int64_t count, Body body) {
    if (count > 0)
        for_each_kernel<<<unsigned(divide_up(count, BLOCK)), BLOCK, 0, cuda_stream(stream)>>>(count, body);
}

/* Each lane gets the sum over its group of LANES neighbours; or, with a STEP, over every STEP-th of them. The whole
 * warp must call it. */
template <int LANES, int STEP = 1, class T>
static __device__ __forceinline__ T lanes_sum(T x) {
#pragma unroll
    for (int offset = LANES / 2; offset >= STEP; offset /= 2)
        x += __shfl_xor_sync(~0U, x, offset);
    return x;
}

/* Valid in thread 0. Every thread of the block must call it; the order of additions is fixed. */
static __device__ __forceinline__ double block_sum(double x) {
    __shared__ double of_warp[WARP];
    x = lanes_sum<WARP>(x);
    __syncthreads();
    if (threadIdx.x % WARP == 0)
        of_warp[threadIdx.x / WARP] = x;
    __syncthreads();
    return lanes_sum<WARP>(threadIdx.x < blockDim.x / WARP ? of_warp[threadIdx.x] : 0.0);
}

#endif
