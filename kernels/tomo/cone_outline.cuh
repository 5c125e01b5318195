/* Where a box of voxels lands on a detector. */
#ifndef KERNELS_TOMO_CONE_OUTLINE_CUH
#define KERNELS_TOMO_CONE_OUTLINE_CUH

#include "tomo/cone_stacks.h"

/* The extreme columns and rows, from the detector's first. */
struct Outline {
    real low[2], high[2];
};

/* Of a block on a packed view. */
struct __align__(16) Shadow {
    int column, columns;
    int row, rows;
};

/* `first` and `last` are indices of voxels, along each axis. */
static __device__ Outline outline_of(const ConeArgs &args, const ConeView *view, const int *first, const int *last) {
    const real middles[] = {middle_of(args.columns), middle_of(args.rows)};
    Outline outline = {{INFINITY, INFINITY}, {-INFINITY, -INFINITY}};
    for (int bits = 0; bits < 8; bits++) {
        real place[3];
        for (int k = 0; k < 3; k++)
            place[k] = real(bits >> k & 1 ? last[k] : first[k]) - middle_of(args.sides[k]);
        const real per_depth = 1 / toward(view, TO_DEPTH, place);
        for (int which = TO_COLUMN; which <= TO_ROW; which++) {
            const real lands = toward(view, which, place) * per_depth + middles[which];
            outline.low[which] = fmin(outline.low[which], lands);
            outline.high[which] = fmax(outline.high[which], lands);
        }
    }
    return outline;
}

/* The detector's columns or rows that are within it. */
static __device__ PixelRange pixels_in(const Outline &outline, int which, real length) {
    return {int(ceil(fmin(fmax(outline.low[which] - 0.01F, 0.0F), length))),
            int(floor(fmax(fmin(outline.high[which] + 0.01F, length - 1), -1.0F)))};
}

/* The whole warp must call it. */
static __device__ __forceinline__ uint32_t lanes_union(uint32_t bits) {
#if __CUDA_ARCH__ >= 800
    return __reduce_or_sync(~0U, bits);
#else
    for (int offset = WARP / 2; offset > 0; offset /= 2)
        bits |= __shfl_xor_sync(~0U, bits, offset);
    return bits;
#endif
}

#endif
