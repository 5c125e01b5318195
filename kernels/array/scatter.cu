#include "array/scatter.h"
#include "common/launch.cuh"

/* One block an element. */
static __global__ void sum_by_blocks(ScatterArgs args) {
    double sum = block_sum(scatter_share(&args, blockIdx.x, threadIdx.x, blockDim.x));
    if (threadIdx.x == 0)
        static_cast<real *>(args.sums)[blockIdx.x] = real(sum);
}

CUDA_KERNEL(scatter_add, ScatterArgs) {
    ScatterArgs scatter = *args;
    int64_t elements = args->outer * args->places * args->inner, crowd = args->count / args->places;
    if (crowd >= WARP && elements < 1 << 16)
        sum_by_blocks<<<unsigned(elements), crowd >= 4 * BLOCK ? BLOCK : WARP, 0, cuda_stream(stream)>>>(scatter);
    else
        for_each(stream, elements, [=] __device__(int64_t element) {
            static_cast<real *>(scatter.sums)[element] = real(scatter_share(&scatter, element, 0, 1));
        });
}
