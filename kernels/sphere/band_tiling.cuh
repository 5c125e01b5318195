/* A thread owns one frequency of several planes. A warp's lanes are neighbouring frequencies, and a block's warps
 * are different planes, which share the filters in shared memory. Sources are loaded ahead of their use. */
#ifndef KERNELS_BAND_TILING_CUH
#define KERNELS_BAND_TILING_CUH

#include "common/launch.cuh"
#include "sphere/band.h"

namespace {

struct alignas(2 * sizeof(real)) Complex {
    real re, im;
};

constexpr int PLANES = 16 / sizeof(real); /* for each thread */

__device__ __forceinline__ void add_product(Complex &sum, Complex a, Complex b) {
    sum.re = fma(-a.im, b.im, fma(a.re, b.re, sum.re));
    sum.im = fma(a.im, b.re, fma(a.re, b.im, sum.im));
}

__device__ __forceinline__ int warp_max(int x) {
    for (int offset = WARP / 2; offset > 0; offset /= 2)
        x = max(x, __shfl_xor_sync(~0U, x, offset));
    return x;
}

/* Blocks count the planes fastest, so that the filters come from memory once. Each warp takes `rounds` groups. */
struct Tiling {
    int warps, rounds;
    unsigned across, blocks;

    Tiling(int64_t planes, int64_t positions, int most_warps, int most_rounds) {
        const int64_t groups = divide_up(planes, PLANES), turns = divide_up(groups, most_warps);
        warps = int(divide_up(groups, turns));
        rounds = int(divide_up(turns, divide_up(turns, most_rounds)));
        across = unsigned(divide_up(turns, rounds));
        blocks = unsigned(across * divide_up(positions, WARP));
    }

    __device__ int64_t first_plane(int round) const {
        return ((int64_t(blockIdx.x % across) * rounds + round) * warps + threadIdx.y) * PLANES;
    }

    __device__ unsigned position() const {
        return blockIdx.x / across * WARP + threadIdx.x;
    }
};

} // namespace

#endif
