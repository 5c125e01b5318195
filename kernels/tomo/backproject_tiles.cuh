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
constexpr int GROUPS = 4;                            /* of four slices */
constexpr int WINDOW = 48;                           /* columns: more than (SIDE - 1) sqrt(2) + 4 */
constexpr int STAGE = BLOCK / WARP, TEAM = WARP / 2; /* views, one for each warp to copy */
constexpr int CHUNK = BLOCK;                         /* views whose landings are found at once */

static __device__ __forceinline__ void add_scaled(float4 &sum, float weight, const float4 &x) {
    sum.x = fmaf(weight, x.x, sum.x);
    sum.y = fmaf(weight, x.y, sum.y);
    sum.z = fmaf(weight, x.z, sum.z);
    sum.w = fmaf(weight, x.w, sum.w);
}

static __device__ __forceinline__ float lane_of(float4 x, int lane) {
    return lane == 0 ? x.x : lane == 1 ? x.y : lane == 2 ? x.z : x.w;
}

/* Where a tile lands in one view's window, which runs against the detector if that makes `across` positive. */
struct alignas(16) Landing {
    float lowest;       /* of the voxels of the tile's first patch */
    float down, across; /* columns per voxel */
    float inverse_reach;
};

/* The detector's columns that are staged. */
struct Window {
    int first, step; /* in the packed row */
};

struct Staged {
    float4 columns[2][STAGE][GROUPS][WINDOW];
    Landing landings[CHUNK + 1]; /* each is read a view ahead */
    Window windows[CHUNK];
};

static __device__ __forceinline__ void find_landing(const View &view, int top, int left, Staged &staged, int slot) {
    const int step = view.per_column < 0 ? -1 : 1;
    const double corner = step * (view.origin + top * view.per_row + left * view.per_column);
    const double down = step * view.per_row, fall = fmin(down, 0.0);
    const int start = int(floor(corner + (SIDE - 1) * fall - 0.01)); /* the margin absorbs float32 rounding */
    staged.landings[slot] = {float(corner + fall - start), float(down), fabsf(float(view.per_column)),
                             1 / float(view.reach)};
    staged.windows[slot] = {step * start + 1, step};
}

/* A warp copies a view, and each half of it two groups. `rows` has those groups' rows of the chunk's first view. */
static __device__ __forceinline__ void stage_views(Staged &staged, const float4 *const (&rows)[2], unsigned length,
                                                   int first, int count) {
    const int lane = threadIdx.x % TEAM, slot = threadIdx.x / WARP;
    if (first + slot < count) {
        const Window window = staged.windows[first + slot];
        float4 *columns = staged.columns[first / STAGE % 2][slot][threadIdx.x % WARP / TEAM * 2] + lane;
#pragma unroll
        for (int i = 0; i < WINDOW; i += TEAM) {
            /* Columns off the detector read its border of zeros. */
            const unsigned u = min(unsigned(window.first + window.step * (lane + i)), length - 1);
            for (int g = 0; g < 2; g++)
                __pipeline_memcpy_async(columns + g * WINDOW + i, rows[g] + ((first + slot) * length + u),
                                        sizeof(float4));
        }
    }
    __pipeline_commit();
}

/* Voxels are numbered 2 row + column. The one that lands lowest can touch only columns 0 and 1, its two
 * neighbours 0 to 2, and the one opposite 1 to 3. */
template <int LOWEST>
static __device__ __forceinline__ void add_view(float4 (&sums)[4][GROUPS], const float4 *columns, float before,
                                                Landing landing) {
    const float down = fabsf(landing.down), outer = 1 - landing.inverse_reach;
    /* Where each lands, from the second of its columns. */
    const float at[] = {before, before + landing.across, before + down, before + landing.across + (down - 1)};
    float4 column[GROUPS];
#pragma unroll
    for (int u = 0; u < 4; u++) {
#pragma unroll
        for (int g = 0; g < GROUPS; g++) {
            if (u < 3 || fmaf(at[3], landing.inverse_reach, outer) > 0) /* the last is seldom reached */
                column[g] = columns[g * WINDOW + u];
#pragma unroll
            for (int v = 0; v < 4; v++) {
                const int tap = u - v / 3;
                const float weight = tap == 1 ? fmaf(-fabsf(at[v]), landing.inverse_reach, 1)
                                              : fmaf(tap ? at[v] : -at[v], landing.inverse_reach, outer);
                if (tap >= 0 && tap <= (v ? 2 : 1))
                    add_scaled(sums[v ^ LOWEST][g], __saturatef(weight), column[g]);
            }
        }
    }
}

/* If PAIRED, the two voxels of a row are one aligned word. Otherwise the second may be the first again. */
template <bool PAIRED>
static __device__ __forceinline__ void store_square(const ProjectArgs &p, const float4 (&sums)[4][GROUPS],
                                                    int64_t first_slice, int top, int left) {
    const int width = int(p.width), rows = left < width ? int(p.height) - top : 0, second = left + 1 < width;
    const int slices = int(lesser(p.slices - first_slice, 4 * GROUPS));
    const int64_t area = p.height * width;
    float *first = static_cast<float *>(p.volume) + (first_slice * p.height + top) * width + left;
#pragma unroll
    for (int g = 0; g < GROUPS; g++, first += 4 * area) {
        float2 earlier[4][2] = {};
#pragma unroll
        for (int i = 0; i < 8; i++) { /* all the loads of an accumulation before its first store */
            const float *voxel = first + i / 2 * area + i % 2 * width;
            if (p.accumulate && i % 2 < rows && 4 * g + i / 2 < slices)
                earlier[i / 2][i % 2] =
                    PAIRED ? *reinterpret_cast<const float2 *>(voxel) : float2{voxel[0], voxel[second]};
        }
#pragma unroll
        for (int i = 0; i < 8; i++) {
            const int l = i / 2, row = i % 2;
            float *voxel = first + l * area + row * width;
            const float2 pair = {earlier[l][row].x + lane_of(sums[2 * row][g], l),
                                 earlier[l][row].y + lane_of(sums[2 * row + 1][g], l)};
            if (row >= rows || 4 * g + l >= slices)
                continue;
            if (PAIRED)
                *reinterpret_cast<float2 *>(voxel) = pair;
            else {
                voxel[second] = pair.y;
                voxel[0] = pair.x;
            }
        }
    }
}

static __global__ void __launch_bounds__(BLOCK, 2) backproject(Pass pass, int across, int down) {
    extern __shared__ float4 memory[];
    Staged &staged = *reinterpret_cast<Staged *>(memory);
    const int left = blockIdx.x % across * SIDE, top = blockIdx.x / across % down * SIDE;
    const int64_t first_group = int64_t(blockIdx.x / across / down) * GROUPS;
    /* Eight lanes share a shared-memory transaction. As 4 x 2 squares they span under eight columns: no conflicts. */
    const int lane = threadIdx.x % WARP, views = int(pass.p.views);
    const int j = 2 * (lane / 8 * 4 + lane % 4), i = 2 * (threadIdx.x / WARP * 2 + lane / 4 % 2);
    const unsigned length = unsigned(pass.p.detector + 2);

    float4 sums[4][GROUPS] = {};
    for (int chunk = 0; chunk < views; chunk += CHUNK) {
        const int count = min(CHUNK, views - chunk);
        const float4 *rows[2];
        for (int g = 0; g < 2; g++) { /* groups past the last are never stored */
            const int64_t group = lesser(first_group + lane / TEAM * 2 + g, pass.layout.groups - 1);
            rows[g] = reinterpret_cast<const float4 *>(sinogram_row(&pass, NARROW_LANES, group, chunk));
            asm volatile("" : "+l"(rows[g])); /* not to be worked out again for each stage */
        }
        __syncthreads();
        if (threadIdx.x < count)
            find_landing(pass.views[chunk + threadIdx.x], top, left, staged, threadIdx.x);
        __syncthreads();
        stage_views(staged, rows, length, 0, count);
        for (int first = 0; first < count; first += STAGE) {
            __pipeline_wait_prior(0);
            __syncthreads();
            Landing next = staged.landings[first];
            stage_views(staged, rows, length, first + STAGE, count);
#pragma unroll 2
            for (int slot = 0; slot < STAGE; slot++) {
                if (first + slot >= count)
                    break;
                const Landing landing = next;
                next = staged.landings[first + slot + 1];
                const float lowest = fmaf(float(i), landing.down, fmaf(float(j), landing.across, landing.lowest));
                const float rounded = __fadd_rd(lowest, 0x1p23F); /* floor, without the slow conversion unit */
                const float before = lowest - (rounded - (0x1p23F - 1));
                const float4 *columns =
                    &staged.columns[first / STAGE % 2][slot][0][__float_as_int(rounded) - __float_as_int(0x1p23F)];
                if (landing.down < 0)
                    add_view<2>(sums, columns, before, landing);
                else
                    add_view<0>(sums, columns, before, landing);
            }
        }
    }
    if (pass.p.width % 2 == 0 && uintptr_t(pass.p.volume) % sizeof(float2) == 0)
        store_square<true>(pass.p, sums, first_group * 4, top + i, left + j);
    else
        store_square<false>(pass.p, sums, first_group * 4, top + i, left + j);
}

} // namespace tiles

static void backproject_tiles(const gp_stream *stream, const Pass &pass) {
    int across = int(divide_up(pass.p.width, tiles::SIDE)), down = int(divide_up(pass.p.height, tiles::SIDE));
    int64_t blocks = divide_up(pass.layout.groups, tiles::GROUPS) * across * down;
    cudaFuncSetAttribute(tiles::backproject, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(tiles::Staged));
    tiles::backproject<<<unsigned(blocks), BLOCK, sizeof(tiles::Staged), cuda_stream(stream)>>>(pass, across, down);
}

#endif
