/* How a sweep copies a block's shadows to shared memory, in strips that fit there. */
#ifndef KERNELS_TOMO_CONE_STRIPS_CUH
#define KERNELS_TOMO_CONE_STRIPS_CUH

#include "common/unrolled.h"
#include "tomo/cone_outline.cuh"

#include <cuda_pipeline.h>

enum { STRIP_PIXELS = 6144, STRIP_COLUMNS = 24 };

/* Some columns of a block's shadow. Rows beyond the detector are zeros, so that no read needs a bound. */
struct __align__(16) Strip {
    real pixels[STRIP_PIXELS];
    ConeColumn columns[STRIP_COLUMNS];
};

/* Goes through the shadows of some views, a strip at a time. */
struct StripWalk {
    const Shadow *shadows;
    int views;
    int view, taken; /* columns of that view's shadow */

    /* It has no columns after the last. */
    __device__ Shadow next() {
        for (; view < views; view++, taken = 0) {
            Shadow strip = shadows[view];
            strip.column += taken;
            strip.columns -= taken;
            if (strip.columns == 0)
                continue;
            if (strip.columns > STRIP_COLUMNS || strip.columns * strip.rows > STRIP_PIXELS)
                strip.columns = min(strip.columns, min(STRIP_COLUMNS, STRIP_PIXELS / strip.rows));
            taken += strip.columns;
            return strip;
        }
        return {};
    }
};

static __device__ __forceinline__ void copy_quad_or_zeros(real *to, const real *from, bool is_there) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(uint32_t(__cvta_generic_to_shared(to))),
                 "l"(from), "r"(is_there ? 16 : 0)
                 : "memory");
#else
    *reinterpret_cast<float4 *>(to) = is_there ? *reinterpret_cast<const float4 *>(from) : float4{};
#endif
}

static __device__ __forceinline__ void begin_strip(const Gathering &g, int view, const Shadow &shadow, Strip &strip) {
    constexpr int COPYING_LANES = 16; /* of a column */
    constexpr int STEP = 4 * COPYING_LANES;
    constexpr int AT_ONCE = 6;
    const int columns = int(g.args.columns);
    const int first = int(threadIdx.x % COPYING_LANES) * 4;
    if (threadIdx.x < 2 * shadow.columns)
        __pipeline_memcpy_async(reinterpret_cast<float4 *>(strip.columns) + threadIdx.x,
                                reinterpret_cast<const float4 *>(g.columns + (view * columns + shadow.column)) +
                                    threadIdx.x,
                                sizeof(float4));
#pragma unroll 1
    for (int i = int(threadIdx.x / COPYING_LANES); i < shadow.columns; i += BLOCK_ITEMS / COPYING_LANES) {
        const real *from = g.pixels + ((view * (columns + 2) + shadow.column + i + 1) * g.height + shadow.row + first);
        real *to = strip.pixels + i * shadow.rows + first;
#pragma unroll 1
        for (int row = first; row < shadow.rows; row += AT_ONCE * STEP, to += AT_ONCE * STEP, from += AT_ONCE * STEP)
            FOR_UNROLLED (k, AT_ONCE)
                if (row + k * STEP < shadow.rows)
                    copy_quad_or_zeros(to + k * STEP, from + k * STEP,
                                       unsigned(shadow.row + row + k * STEP) < unsigned(g.height));
    }
    __pipeline_commit();
}

#endif
