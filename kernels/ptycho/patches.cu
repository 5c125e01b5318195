/* A warp owns a tile, with a column for each lane. */
#include "common/launch.cuh"
#include "ptycho/patches.h"

namespace {

constexpr int TILE_ROWS = 8;

struct Tile {
    int64_t image;
    int top, left;
};

__host__ __device__ int64_t tile_count(int64_t images, int64_t height, int64_t width) {
    return images * divide_up(height, TILE_ROWS) * divide_up(width, WARP);
}

__device__ __forceinline__ Tile tile_of_warp(int64_t height, int64_t width) {
    const int64_t tile = thread_index() / WARP, per_image = tile_count(1, height, width);
    const int within = int(tile % per_image), across = int(divide_up(width, WARP));
    return {tile / per_image, within / across * TILE_ROWS, within % across * WARP};
}

__global__ void __launch_bounds__(BLOCK) cut_tiles(PatchesArgs args) {
    const Windows &w = args.windows;
    const Tile tile = tile_of_warp(w.height, w.width);
    const int x = tile.left + threadIdx.x % WARP;
    if (tile.image >= w.batch * w.planes || x >= w.width)
        return;
    const real *window =
        static_cast<real *>(args.object) + window_start(&w, tile.image / w.planes, tile.image % w.planes);
    real *patch = static_cast<real *>(args.patches) + tile.image * w.height * w.width, values[TILE_ROWS];
#pragma unroll
    for (int r = 0; r < TILE_ROWS; r++)
        values[r] = window[lesser(tile.top + r, w.height - 1) * w.columns + x];
#pragma unroll
    for (int r = 0; r < TILE_ROWS; r++)
        if (tile.top + r < w.height)
            patch[(tile.top + r) * w.width + x] = values[r];
}

/* Adds the patch's rows from y, at column x, where it has them. */
template <bool ONES>
__device__ __forceinline__ void add_column(real (&sums)[TILE_ROWS], const real *patch, int y, int x, int height,
                                           int width) {
    real values[TILE_ROWS];
#pragma unroll
    for (int r = 0; r < TILE_ROWS; r++)
        values[r] = unsigned(x) < unsigned(width) && unsigned(y + r) < unsigned(height)
                        ? (ONES ? 1 : __ldg(patch + (y + r) * width + x))
                        : 0;
#pragma unroll
    for (int r = 0; r < TILE_ROWS; r++)
        sums[r] += values[r];
}

/* The lanes test 32 windows at a time against the tile; then all visit those that touch it, in order. */
template <bool ONES>
__global__ void __launch_bounds__(BLOCK) gather_tiles(PatchesArgs args) {
    const Windows &w = args.windows;
    const Tile tile = tile_of_warp(w.rows, w.columns);
    const int lane = threadIdx.x % WARP, height = int(w.height), width = int(w.width);
    if (tile.image >= w.planes)
        return;
    real *out = static_cast<real *>(args.object) + (tile.image * w.rows + tile.top) * w.columns + tile.left + lane;
    const int rows = tile.left + lane < w.columns ? int(w.rows) - tile.top : 0;
    real sums[TILE_ROWS];
#pragma unroll
    for (int r = 0; r < TILE_ROWS; r++)
        sums[r] = args.accumulate && r < rows ? out[r * w.columns] : 0;

    for (int64_t first = 0; first < w.batch; first += WARP) {
        const Corner corner = window_corner(&w, lesser(first + lane, w.batch - 1));
        const int y = tile.top - int(corner.top), x = tile.left - int(corner.left); /* of the tile, in that window */
        unsigned touching =
            __ballot_sync(~0U, first + lane < w.batch && y > -TILE_ROWS && y < height && x > -WARP && x < width);
        for (; touching; touching &= touching - 1) {
            const int which = __ffs(int(touching)) - 1;
            const real *patch =
                static_cast<real *>(args.patches) + ((first + which) * w.planes + tile.image) * (height * width);
            add_column<ONES>(sums, patch, __shfl_sync(~0U, y, which), __shfl_sync(~0U, x, which) + lane, height, width);
        }
    }
#pragma unroll
    for (int r = 0; r < TILE_ROWS; r++)
        if (r < rows)
            out[r * w.columns] = sums[r];
}

void launch_tiles(const gp_stream *stream, void (*kernel)(PatchesArgs), int64_t tiles, const PatchesArgs *args) {
    kernel<<<unsigned(divide_up(tiles, BLOCK / WARP)), BLOCK, 0, cuda_stream(stream)>>>(*args);
}

} // namespace

CUDA_KERNEL(cut_patches, PatchesArgs) {
    const Windows &w = args->windows;
    launch_tiles(stream, cut_tiles, tile_count(w.batch * w.planes, w.height, w.width), args);
}

CUDA_KERNEL(add_patches, PatchesArgs) {
    const Windows &w = args->windows;
    launch_tiles(stream, args->patches ? gather_tiles<false> : gather_tiles<true>,
                 tile_count(w.planes, w.rows, w.columns), args);
}
