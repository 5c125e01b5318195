/* A block of the tuned projector takes a fan of views of similar slope, and a beam of adjacent rays in each. The beams
 * stay close as they cross a slice line by line, so the block stages one window of each line for them all. */
#ifndef KERNELS_PROJECT_FANS_CUH
#define KERNELS_PROJECT_FANS_CUH

#include "common/launch.cuh"
#include "tomo/joseph.h"

#include <cuda_pipeline.h>

namespace bundles {

constexpr int QUADS = BUNDLE_LANES / 4, VOXEL_BYTES = QUADS * sizeof(float4); /* a quad is four slices */
constexpr int MOST_VOXELS = BUNDLE_BORDER + 1;                                /* that a bundle touches on a line */
constexpr int MOST_VIEWS = 16;                                                /* of a fan; each has a warp */
constexpr int CREW = 4 * WARP;                                                /* threads that copy a window */
constexpr int CHUNK = 512; /* lines whose windows are found at once */

/* Steep views come first. They are in order of slope, and so are the others. */
static __device__ __forceinline__ float sort_key(const View &view) {
    const float down = float(view.per_row), across = float(view.per_column);
    return is_steep(&view) ? down / across : 4 + across / down;
}

/* One block a view: its rank is the number of views before it. After the order comes the number of steep views. */
static __global__ void order_views(Pass pass) {
    const int a = blockIdx.x;
    const float key = sort_key(pass.views[a]);
    int before = 0, steep = 0;
    for (int b = threadIdx.x; b < pass.p.views; b += WARP) {
        const float other = sort_key(pass.views[b]);
        before += other < key || (other == key && b < a);
        steep += is_steep(&pass.views[b]);
    }
    before = lanes_sum<WARP>(before);
    steep = lanes_sum<WARP>(steep);
    if (threadIdx.x == 0)
        pass.order[before] = a;
    if (threadIdx.x == 0 && a == 0)
        pass.order[pass.p.views] = steep;
}

struct Range {
    int first, count;
};

/* The steep views and the others are each divided evenly. That may leave the last fan empty. */
static __device__ __forceinline__ Range fan_at(const Pass &pass, int index) {
    const int steep = pass.order[pass.p.views], steep_fans = (steep + MOST_VIEWS - 1) / MOST_VIEWS;
    const bool later = index >= steep_fans;
    const int views = later ? int(pass.p.views) - steep : steep, fans = (views + MOST_VIEWS - 1) / MOST_VIEWS;
    index -= later ? steep_fans : 0;
    if (index >= fans)
        return {};
    return {(later ? steep : 0) + index * (views / fans) + min(index, views % fans),
            views / fans + (index < views % fans)};
}

/* Positions along a line are in voxels, with 32 fractional bits. */
struct Beam {
    int64_t first, last; /* of a warp's first and last bundles, on line 0 */
    int64_t slope;
};

/* The voxels of a line that are staged. */
struct alignas(8) Window {
    int first, count;
};

/* The packed slices of a block, as its views cross them. Strides are in quads. */
struct Lines {
    const float4 *quads; /* voxel 0 of line 0 */
    int length, line_stride, voxel_stride;
};

struct alignas(VOXEL_BYTES) Shared {
    Window windows[CHUNK];
    int origins[CHUNK]; /* where in the stages each line would have its voxel 0 */
    Beam beams[MOST_VIEWS];
    Lines lines;
};

extern __shared__ __align__(VOXEL_BYTES) float4 stages[]; /* [2, capacity, QUADS] */

/* The voxels that some of the beams touch, on each line of a chunk. False if a stage cannot hold such a window. */
static __device__ __forceinline__ bool find_windows(Shared &shared, Range beams, Range chunk, int capacity) {
    const int length = shared.lines.length;
    bool fits = true;
    for (int i = threadIdx.x; i < chunk.count; i += blockDim.x) {
        int first = length, end = 0;
        for (int b = beams.first; b < beams.first + beams.count; b++) {
            const Beam beam = shared.beams[b];
            const int64_t moved = (chunk.first + i) * beam.slope;
            const int low = int((beam.first + moved) >> 32), high = int((beam.last + moved) >> 32) + MOST_VOXELS;
            if (low < length && high > 0) {
                first = min(first, max(low, -BUNDLE_BORDER));
                end = max(end, min(high, length + BUNDLE_BORDER));
            }
        }
        shared.windows[i] = {first, max(end - first, 0)};
        fits &= end - first <= capacity;
    }
    return __syncthreads_and(fits);
}

/* Starts to copy as many windows as a stage holds, from `line` of the chunk on. Returns the line after the last. Each
 * window is left to one crew, as finding its place takes longer than a thread's share of copying it. */
static __device__ __forceinline__ int stage_lines(Shared &shared, Range chunk, int line, int stage, int capacity) {
    constexpr int AT_ONCE = CREW / QUADS;
    const int lane = threadIdx.x % WARP, voxel = threadIdx.x % CREW / QUADS;
    const Window window = line + lane < chunk.count ? shared.windows[line + lane] : Window{0, capacity + 1};
    int end = window.count;
    for (int offset = 1; offset < WARP; offset *= 2) {
        const int earlier = __shfl_up_sync(~0U, end, offset);
        end += lane >= offset ? earlier : 0;
    }
    const int taken = __popc(__ballot_sync(~0U, end <= capacity)), place = stage + end - window.count;
    if (threadIdx.x < taken)
        shared.origins[line + lane] = place - window.first;
    const Lines lines = shared.lines;
    for (int i = threadIdx.x / CREW; i < taken; i += blockDim.x / CREW) {
        const int first = __shfl_sync(~0U, window.first, i), count = __shfl_sync(~0U, window.count, i);
        const float4 *from = lines.quads + int64_t(chunk.first + line + i) * lines.line_stride +
                             ((first + voxel) * lines.voxel_stride + lane % QUADS);
        float4 *to = stages + __shfl_sync(~0U, place, i) * QUADS + threadIdx.x % CREW;
#pragma unroll 1
        for (int left = count - voxel; left > 0; left -= 4 * AT_ONCE, to += 4 * CREW) {
#pragma unroll
            for (int n = 0; n < 4; n++, from += AT_ONCE * lines.voxel_stride)
                if (n * AT_ONCE < left)
                    __pipeline_memcpy_async(to + n * CREW, from, sizeof(float4));
        }
    }
    __pipeline_commit();
    return line + taken;
}

} // namespace bundles

#endif
