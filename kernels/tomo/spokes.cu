/* Both directions gather, so no two threads add to one number. */
#include "common/launch.cuh"
#include "tomo/spokes.h"

namespace {

/* A warp's patch of cells is small, so that few spokes cross it. */
constexpr int PATCH_COLUMNS = 8, PATCH_ROWS = WARP / PATCH_COLUMNS, PATCHES = 4;
constexpr int HUB = 32, HUB_WARPS = 16; /* its reach in cells */
constexpr int SAMPLE_LANES = 4, SAMPLE_THREADS = GROUP_LANES / SAMPLE_LANES;

struct alignas(2 * sizeof(real)) Pair {
    real re, im;
};

__device__ __forceinline__ int64_t first_slice() {
    return int64_t(blockIdx.x) * GROUP;
}

__device__ __forceinline__ void gather_spoke(const Gridding &g, int a, int x, int y, Pair *sums) {
    const Frequencies near = frequencies_near(&g, a, Cells{x, x, y, y});
    const double step_x = g.spokes[a].step_x, step_y = g.spokes[a].step_y;
    const real first_x = real(near.first * step_x - x), first_y = real(near.first * step_y - y);
    const Pair *spectra = (const Pair *)spectrum_at(&g, g.from, first_slice(), a);
    const int64_t pitch = g.p.views * (g.period / 2 + 1);
#pragma unroll 2
    for (int k = near.first; k <= near.last; k++) {
        const real steps = real(k - near.first);
        const real weight = window_at(first_x + steps * real(step_x)) * window_at(first_y + steps * real(step_y));
        const real conjugating = k < 0 ? -weight : weight;
#pragma unroll
        for (int slice = 0; slice < GROUP; slice++) { /* the workspace has room for a whole group */
            const Pair value = spectra[slice * pitch + abs(k)];
            sums[slice].re += weight * value.re;
            sums[slice].im += conjugating * value.im;
        }
    }
}

/* Takes every `stride`th lot of WARP views. The lanes first test a view each against the whole patch. */
__device__ __forceinline__ void gather_patch(const Gridding &g, int left, int top, int first_lot, int stride,
                                             Pair *sums) {
    const Cells own = {left, left + PATCH_COLUMNS - 1, top, top + PATCH_ROWS - 1};
    const int lane = int(threadIdx.x) % WARP, views = int(g.p.views);
#pragma unroll 1
    for (int alias = 0; alias < ALIASES; alias++) {
        const Cells cells = alias_of(&g, own, alias);
        if (!is_within_band(&g, cells))
            continue;
        for (int first = first_lot * WARP; first < views; first += stride * WARP) {
            const Frequencies near = frequencies_near(&g, min(first + lane, views - 1), cells);
            unsigned crossing = __ballot_sync(~0U, first + lane < views && near.first <= near.last);
            for (; crossing; crossing &= crossing - 1)
                gather_spoke(g, first + __ffs(int(crossing)) - 1, cells.left + lane % PATCH_COLUMNS,
                             cells.top + lane / PATCH_COLUMNS, sums);
        }
    }
}

__device__ __forceinline__ void store_cell(const Gridding &g, int left, int top, int slice, Pair sum) {
    const int lane = int(threadIdx.x) % WARP, x = left + lane % PATCH_COLUMNS;
    if (first_slice() + slice < g.count && x <= g.columns / 2)
        *(Pair *)cell_at(&g, g.to, first_slice() + slice, top + lane / PATCH_COLUMNS, x) = sum;
}

/* Rows start from 0, where the spokes are densest. */
__device__ __forceinline__ int block_top() {
    const int band = int(blockIdx.z);
    return (band % 2 ? -(band + 1) / 2 : band / 2) * PATCH_ROWS;
}

/* A warp takes a patch. */
__global__ void __launch_bounds__(PATCHES *WARP) spread_kernel(const __grid_constant__ Gridding g) {
    const int left = int(blockIdx.y * PATCHES + threadIdx.x / WARP) * PATCH_COLUMNS, top = block_top();
    if (left > g.columns / 2 || (left < HUB && top >= -HUB && top < HUB))
        return;
    Pair sums[GROUP] = {};
    gather_patch(g, left, top, 0, 1, sums);
#pragma unroll
    for (int slice = 0; slice < GROUP; slice++)
        store_cell(g, left, top, slice, sums[slice]);
}

/* Where the spokes meet, one warp would outlast all the others, so a block shares a patch's views. */
__global__ void __launch_bounds__(HUB_WARPS *WARP) spread_hub_kernel(const __grid_constant__ Gridding g) {
    __shared__ Pair of_warp[HUB_WARPS][WARP];
    const int left = int(blockIdx.y) * PATCH_COLUMNS, top = block_top();
    const int warp = int(threadIdx.x) / WARP, lane = int(threadIdx.x) % WARP;
    Pair sums[GROUP] = {};
    gather_patch(g, left, top, warp, HUB_WARPS, sums);
#pragma unroll
    for (int slice = 0; slice < GROUP; slice++) {
        of_warp[warp][lane] = sums[slice];
        __syncthreads();
        if (warp == 0) {
            Pair sum = {};
            for (int other = 0; other < HUB_WARPS; other++) {
                sum.re += of_warp[other][lane].re;
                sum.im += of_warp[other][lane].im;
            }
            store_cell(g, left, top, slice, sum);
        }
        __syncthreads();
    }
}

__global__ void __launch_bounds__(BLOCK) sample_kernel(const __grid_constant__ Gridding g) {
    const unsigned views = unsigned(g.p.views);
    const int k = int(blockIdx.y * BLOCK + threadIdx.x) / SAMPLE_THREADS;
    if (k < g.period / 2)
        sample_spoke(&g, blockIdx.x / views, blockIdx.x % views, k, int(threadIdx.x) % SAMPLE_THREADS * SAMPLE_LANES,
                     SAMPLE_LANES);
}

} // namespace

CUDA_KERNEL(spread_spokes, Gridding) {
    const dim3 blocks(unsigned(divide_up(args->count, GROUP)),
                      unsigned(divide_up(args->columns / 2 + 1, PATCHES * PATCH_COLUMNS)),
                      unsigned(args->rows / PATCH_ROWS));
    const dim3 hub(blocks.x, HUB / PATCH_COLUMNS, min(blocks.z, 2U * HUB / PATCH_ROWS));
    spread_hub_kernel<<<hub, HUB_WARPS * WARP, 0, cuda_stream(stream)>>>(*args);
    spread_kernel<<<blocks, PATCHES * WARP, 0, cuda_stream(stream)>>>(*args);
}

CUDA_KERNEL(sample_spokes, Gridding) {
    const dim3 blocks(unsigned(divide_up(args->count, GROUP) * args->p.views),
                      unsigned(divide_up(args->period / 2 * SAMPLE_THREADS, BLOCK)));
    sample_kernel<<<blocks, BLOCK, 0, cuda_stream(stream)>>>(*args);
}
