/* The tuned float32 back-projector. It is bound by shared-memory bandwidth, so a thread owns 2 x 2 voxels of 16
 * slices: between them they touch four detector columns, which is one load for each voxel and view, not two.
 * A block owns 32 x 32 voxels, and stages the columns that they touch while it works on the views before. */
#ifndef KERNELS_BACKPROJECT_TILES_CUH
#define KERNELS_BACKPROJECT_TILES_CUH

#include "common/launch.cuh"
#include "tomo/joseph.h"

#include <cuda_pipeline.h>

namespace tiles {

constexpr int SIDE = 32;
constexpr int GROUPS = 4;  /* of four slices */
constexpr int WINDOW = 48; /* columns: more than (SIDE - 2) sqrt(2) + 5 */
constexpr int STAGE = 7;   /* views, one for each warp that stages; two stages fill 42 of the 48 KiB */

struct StagedViews {
    float4 columns[STAGE][GROUPS][WINDOW];
    /* x: where the lowest voxel of the tile's first square lands in the window; y, z: columns per voxel down
     * and across; w: 1 / reach */
    float4 geometry[STAGE];
};

static __device__ __forceinline__ void stage_view(const Pass &pass, StagedViews &stage, int first_view, int top,
                                                  int left, int64_t first_group) {
    const int slot = threadIdx.x / WARP, lane = threadIdx.x % WARP, a = first_view + slot;
    if (slot < STAGE && a < pass.p.views) {
        const View &view = pass.views[a];
        const double corner = view.origin + top * view.per_row + left * view.per_column;
        const double fall = fmin(view.per_row, 0.0) + fmin(view.per_column, 0.0);
        const int start = int(floor(corner + (SIDE - 1) * fall - 0.01)); /* the margin absorbs float32 rounding */
        if (lane == 0)
            stage.geometry[slot] = make_float4(float(corner + fall - start), float(view.per_row),
                                               float(view.per_column), 1 / float(view.reach));
#pragma unroll
        for (int i = lane; i < GROUPS * WINDOW; i += WARP) {
            /* Columns off the detector read its border of zeros. Groups past the last are never stored. */
            const int64_t group = lesser(first_group + i / WINDOW, pass.layout.groups - 1);
            const int u = min(max(start + i % WINDOW, -1), int(pass.p.detector));
            __pipeline_memcpy_async(&stage.columns[slot][0][0] + i,
                                    sinogram_row(&pass, NARROW_LANES, group, a) + (u + 1) * NARROW_LANES,
                                    sizeof(float4));
        }
    }
    __pipeline_commit();
}

static __device__ __forceinline__ void add_scaled(float4 &sum, float weight, const float4 &x) {
    sum.x = fmaf(weight, x.x, sum.x);
    sum.y = fmaf(weight, x.y, sum.y);
    sum.z = fmaf(weight, x.z, sum.z);
    sum.w = fmaf(weight, x.w, sum.w);
}

/* Voxels are numbered 2 row + column. The one that lands lowest can touch only columns 0 and 1, its two
 * neighbours 0 to 2, and the one opposite 1 to 3. */
template <int LOWEST>
static __device__ __forceinline__ void add_view(float4 (&sums)[4][GROUPS], const float4 *columns, float fraction,
                                                float4 geometry) {
    const float down = fabsf(geometry.y), across = fabsf(geometry.z);
    const float position[4] = {fraction, fraction + across, fraction + down, fraction + across + down};
    constexpr int first[4] = {0, 0, 0, 1}, last[4] = {1, 2, 2, 3};
#pragma unroll
    for (int u = 0; u < 4; u++) {
#pragma unroll
        for (int g = 0; g < GROUPS; g++) {
            const float4 column = columns[g * WINDOW + u];
#pragma unroll
            for (int v = 0; v < 4; v++)
                if (u >= first[v] && u <= last[v])
                    add_scaled(sums[v ^ LOWEST][g], __saturatef(fmaf(-fabsf(position[v] - u), geometry.w, 1)), column);
        }
    }
}

static __device__ __forceinline__ void store_square(const ProjectArgs &p, const float4 (&sums)[4][GROUPS],
                                                    int64_t first_slice, int top, int left) {
    float *volume = static_cast<float *>(p.volume) + (first_slice * p.height + top) * p.width + left;
#pragma unroll
    for (int g = 0; g < GROUPS; g++) {
        float values[4][4];
#pragma unroll
        for (int pass = 0; pass < 2; pass++) { /* all the loads of an accumulation before its first store */
#pragma unroll
            for (int i = 0; i < 16; i++) {
                const int v = i % 4, l = i / 4, z = 4 * g + l;
                if (top + v / 2 >= p.height || left + v % 2 >= p.width || first_slice + z >= p.slices)
                    continue;
                float *voxel = volume + (z * p.height + v / 2) * p.width + v % 2;
                const float lanes[4] = {sums[v][g].x, sums[v][g].y, sums[v][g].z, sums[v][g].w};
                if (pass == 0)
                    values[v][l] = p.accumulate ? *voxel + lanes[l] : lanes[l];
                else
                    *voxel = values[v][l];
            }
        }
    }
}

static __global__ void __launch_bounds__(BLOCK, 2) backproject(Pass pass, int across, int down) {
    __shared__ StagedViews stages[2];
    const int left = blockIdx.x % across * SIDE, top = blockIdx.x / across % down * SIDE;
    const int64_t first_group = int64_t(blockIdx.x / across / down) * GROUPS;
    /* Eight lanes share a shared-memory transaction. As 4 x 2 squares they span under eight columns: no conflicts. */
    const int lane = threadIdx.x % WARP, views = int(pass.p.views);
    const int j = 2 * (lane / 8 * 4 + lane % 4), i = 2 * (threadIdx.x / WARP * 2 + lane / 4 % 2);

    float4 sums[4][GROUPS] = {};
    stage_view(pass, stages[0], 0, top, left, first_group);
    for (int first = 0, current = 0; first < views; first += STAGE, current ^= 1) {
        __pipeline_wait_prior(0);
        __syncthreads();
        stage_view(pass, stages[current ^ 1], first + STAGE, top, left, first_group);
        for (int slot = 0; slot < min(STAGE, views - first); slot++) {
            const float4 geometry = stages[current].geometry[slot];
            const float lowest = fmaf(float(i), geometry.y, fmaf(float(j), geometry.z, geometry.x));
            const float rounded = __fadd_rd(lowest, 0x1p23F); /* floor, without the slow conversion unit */
            const float fraction = lowest - (rounded - 0x1p23F);
            const float4 *columns = &stages[current].columns[slot][0][__float_as_int(rounded) & 63];
            switch (2 * (geometry.y < 0) + (geometry.z < 0)) {
            case 0:
                add_view<0>(sums, columns, fraction, geometry);
                break;
            case 1:
                add_view<1>(sums, columns, fraction, geometry);
                break;
            case 2:
                add_view<2>(sums, columns, fraction, geometry);
                break;
            default:
                add_view<3>(sums, columns, fraction, geometry);
                break;
            }
        }
    }
    store_square(pass.p, sums, first_group * 4, top + i, left + j);
}

} // namespace tiles

static void backproject_tiles(const gp_stream *stream, const Pass &pass) {
    int across = int(divide_up(pass.p.width, tiles::SIDE)), down = int(divide_up(pass.p.height, tiles::SIDE));
    int64_t blocks = divide_up(pass.layout.groups, tiles::GROUPS) * across * down;
    tiles::backproject<<<unsigned(blocks), BLOCK, 0, cuda_stream(stream)>>>(pass, across, down);
}

#endif
