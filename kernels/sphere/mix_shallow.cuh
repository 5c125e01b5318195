/* mix_planes on tensor cores, from a few planes to many. A warp keeps its columns of the few in registers, and runs
 * down the matrix. The product is transposed, so that the operand which changes is the smaller one. */
#ifndef KERNELS_MIX_SHALLOW_CUH
#define KERNELS_MIX_SHALLOW_CUH

#include "sphere/mix.h"
#include "sphere/split_mma.cuh"

namespace {

constexpr int SHALLOW_WARPS = 4, SHALLOW_DEPTH = 48;

/* Of every eight terms a lane takes 2t and 2t + 1, and of its warp's 16 columns 2g and 2g + 1. Blocks count [batch,
 * groups, columns]. */
template <int EIGHTS>
__global__ void __launch_bounds__(SHALLOW_WARPS *WARP) mix_shallow(MixArgs mix, unsigned across) {
    const int g = threadIdx.x % WARP / 4, t = threadIdx.x % 4, depth = int(mix.right.count), rows = int(mix.left.count);
    const unsigned planes = blockIdx.x / across, member = planes / unsigned(mix.groups);
    const int64_t group = planes % unsigned(mix.groups);
    const int64_t column = (int64_t(blockIdx.x % across) * SHALLOW_WARPS + threadIdx.x / WARP) * 16 + 2 * g;
    const bool inside = column < mix.length;
    const float *few = plane_at(&mix, mix.right, member, group, 2 * t) + column;
    Left columns[EIGHTS];
#pragma unroll
    for (int n = 0; n < EIGHTS; n++) {
        float2 x[2] = {};
        for (int i = 0; i < 2; i++)
            if (8 * n + 2 * t + i < depth && inside)
                x[i] = __ldg(reinterpret_cast<const float2 *>(few + (8 * n + i) * mix.right.pitch));
        columns[n] = Left(x[0].x, x[0].y, x[1].x, x[1].y);
    }

    const float *matrix = matrix_row(&mix, 0, group, 0) + 2 * t;
    float *many = plane_at(&mix, mix.left, member, group, 2 * t) + column;
#pragma unroll 2
    for (int row = 0; row < rows; row += 8, many += 8 * mix.left.pitch) {
        const float *weights = matrix + min(row + g, rows - 1) * matrix_pitch(depth);
        float high[4] = {}, cross[4] = {};
#pragma unroll
        for (int n = 0; n < EIGHTS; n++) {
            const int terms = n < EIGHTS - 1 ? 2 : depth - 8 * n - 2 * t;
            const float2 pair = terms > 0 ? __ldg(reinterpret_cast<const float2 *>(weights + 8 * n)) : float2{};
            const Right right(pair.x, terms > 1 ? pair.y : 0);
            add_high_terms(high, columns[n], right);
            add_cross_terms(cross, columns[n], right);
        }
        for (int i = 0; i < 2; i++)
            if (row + 2 * t + i < rows && inside)
                *reinterpret_cast<float2 *>(many + i * mix.left.pitch) = {high[i] + cross[i],
                                                                          high[2 + i] + cross[2 + i]};
    }
}

/* What suits tensor cores has at least three eights of terms. */
bool launch_shallow(const gp_stream *stream, const MixArgs &mix) {
    void (*const kernels[])(MixArgs, unsigned) = {mix_shallow<3>, mix_shallow<4>, mix_shallow<5>, mix_shallow<6>};
    const auto kernel = kernels[divide_up(mix.right.count, 8) - 3];
    if (!has_tensor_cores(kernel))
        return false;
    const unsigned across = unsigned(divide_up(mix.length, SHALLOW_WARPS * 16));
    kernel<<<unsigned(mix.batch * mix.groups * across), SHALLOW_WARPS * WARP, 0, cuda_stream(stream)>>>(mix, across);
    return true;
}

} // namespace

#endif
