/* What the blocks of all conv's CUDA kernels have in common. */
#ifndef KERNELS_CONV_BLOCK_CUH
#define KERNELS_CONV_BLOCK_CUH

#include "common/early.h"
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

__device__ __forceinline__ void await_copies() {
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
}

} // namespace

#endif
