/* The transpose for leaning views, on a GPU.
 *
 * A voxel would have to try about nine rays to find the three that reach it. So a block instead follows the rays
 * through a brick of voxels in shared memory, as the projection does. It adds integers, whose sum is the same in any
 * order. Each batch of views has its own unit, about 2^-23 of the largest pixel in the brick's shadows. */
#ifndef KERNELS_TOMO_CONE_SCATTER_CUH
#define KERNELS_TOMO_CONE_SCATTER_CUH

#include "tomo/cone_bricks.cuh"

enum { BRICK_THREADS = 1024 };
enum { BATCH_VIEWS = 16, BATCHES = 8 /* whose shadows are found together */ };
/* A warp's rays, which then have much the same length in a brick. */
enum { PATCH_ROWS = 8, PATCH_COLUMNS = WARP / PATCH_ROWS };

/* A power of two, as two factors because it may be beyond a float's range. */
struct Scale {
    real factors[2];

    __device__ explicit Scale(int exponent) {
        factors[0] = __int_as_float((127 + exponent / 2) << 23);
        factors[1] = __int_as_float((127 + exponent - exponent / 2) << 23);
    }
    __device__ real operator()(real x) const {
        return x * factors[0] * factors[1];
    }
};

static __device__ Shadow brick_shadow(const Gathering &g, const Brick &brick, const ConeView *view) {
    if (view->is_upright || !view->is_valid)
        return {};
    int first[3];
    int last[3];
    FOR_UNROLLED (k, 3) {
        first[k] = brick.corner[k] - 1;
        last[k] = brick.corner[k] + brick.sides[k];
    }
    const Outline outline = outline_of(g.args, view, first, last);
    const PixelRange columns = pixels_in(outline, TO_COLUMN, g.detector.columns);
    const PixelRange rows = pixels_in(outline, TO_ROW, g.detector.rows);
    if (columns.last < columns.first || rows.last < rows.first)
        return {};
    return {columns.first, columns.last - columns.first + 1, rows.first, rows.last - rows.first + 1};
}

static __device__ __forceinline__ const real *column_pixels(const Gathering &g, int view, int column) {
    return g.pixels + ((view * (int(g.args.columns) + 2) + column + 1) * g.height + CONE_ROW_BORDER);
}

/* The largest magnitude in a shadow, found by a warp. */
static __device__ __forceinline__ real peak_of(const Gathering &g, int view, const Shadow shadow) {
    real peak = 0;
    for (int row = int(threadIdx.x % WARP); row < shadow.rows; row += WARP) {
        const real *pixels = column_pixels(g, view, shadow.column) + shadow.row + row;
#pragma unroll 8
        for (int column = 0; column < shadow.columns; column++)
            peak = fmax(peak, fabs(__ldg(pixels + column * g.height)));
    }
    for (int offset = WARP / 2; offset > 0; offset /= 2)
        peak = fmax(peak, __shfl_xor_sync(~0U, peak, offset));
    return peak;
}

/* A warp takes a patch's width of a shadow's columns, from `left` on. */
static __device__ __forceinline__ void scatter_band(const Gathering &g, const Brick &brick, int index,
                                                    const Shadow shadow, int left, const Scale &scale, uint32_t sums) {
    const ConeView view = g.views[g.first + index];
    const int column = left + int(threadIdx.x % WARP / PATCH_ROWS);
    const int row = int(threadIdx.x % PATCH_ROWS);
    const real centred_column = real(shadow.column + column) - (g.detector.columns - 1) / 2;
    real centred_row = real(shadow.row + row) - (g.detector.rows - 1) / 2;
    const real *pixel = column_pixels(g, index, shadow.column + column) + shadow.row + row;
    const int spare = column < shadow.columns ? row : shadow.rows; /* it has a pixel while more rows than this remain */
    real coming = shadow.rows > spare ? __ldg(pixel) : 0;
#pragma unroll 1
    for (int rows = shadow.rows; rows > 0; rows -= PATCH_ROWS, centred_row += PATCH_ROWS) {
        const int value = __float2int_rn(scale(coming));
        pixel += PATCH_ROWS;
        coming = rows - PATCH_ROWS > spare ? __ldg(pixel) : 0;
        real point[3];
        real direction[3];
        at_pixel(view.point, centred_column, centred_row, point);
        at_pixel(view.direction, centred_column, centred_row, direction);
        const int own = main_axis_of(direction);
        const int axis = value == 0 ? -1 : own;
        if (axis == CONE_DOWN)
            scatter_ray<CONE_DOWN>(brick, point, direction, value, sums);
        else if (axis == CONE_ACROSS)
            scatter_ray<CONE_ACROSS>(brick, point, direction, value, sums);
        else if (axis == CONE_SLICES)
            scatter_ray<CONE_SLICES>(brick, point, direction, value, sums);
        __syncwarp(); /* or lanes that leave a loop of atomics early may stay apart */
    }
}

/* Adds the sums to the volume, and clears them. The border is never read. */
static __device__ __forceinline__ void empty_brick(const Gathering &g, const Brick &brick, const Scale &unit,
                                                   int *sums) {
    constexpr int AT_ONCE = 16;
    const int across = int(threadIdx.x % WARP);
    const int width = int(g.args.sides[CONE_ACROSS]);
#pragma unroll 1
    for (int line = int(threadIdx.x / WARP) * AT_ONCE; line < brick.sides[CONE_SLICES] * BRICK_SIDE;
         line += int(blockDim.x / WARP) * AT_ONCE) {
        const int slice = line / BRICK_SIDE;
        const int down = line % BRICK_SIDE;
        const int lines = across < brick.sides[CONE_ACROSS] ? brick.sides[CONE_DOWN] - down : 0;
        const int64_t index[] = {brick.corner[0] + slice, brick.corner[1] + down, brick.corner[2] + across};
        real *voxel = voxel_at(&g.args, index, 0);
        int *sum = sums + (slice + 1) * brick_stride(CONE_SLICES) + (down + 1) * brick_stride(CONE_DOWN) + across + 1;
        real earlier[AT_ONCE];
        FOR_UNROLLED (k, AT_ONCE)
            earlier[k] = k < lines ? __ldcg(voxel + k * width) : 0;
        FOR_UNROLLED (k, AT_ONCE)
            earlier[k] += unit(real(atomicExch(sum + k * brick_stride(CONE_DOWN), 0)));
        FOR_UNROLLED (k, AT_ONCE)
            if (k < lines)
                voxel[k * width] = earlier[k];
    }
}

/* What a block knows of the views that share a unit. */
struct Batch {
    Shadow shadows[BATCH_VIEWS];
    real peaks[BATCH_VIEWS], weights[BATCH_VIEWS];
    int bands_taken;
};

/* Warps take bands as they come free. No sum can overflow, whatever the signs. */
static __device__ __forceinline__ void scatter_batch(const Gathering &g, const Brick &brick, int first, Batch &batch,
                                                     int *sums) {
    real peak = 0;
    real weight = 0;
    int widest = 0;
    FOR_UNROLLED (i, BATCH_VIEWS) {
        peak = fmax(peak, batch.peaks[i]);
        weight += batch.weights[i];
        widest = max(widest, batch.shadows[i].columns);
    }
    if (peak == 0)
        return;
    const int exponent = min(PIXEL_BITS, 31 - (ilogbf(weight) + 1)) - (ilogbf(peak) + 1);
    for (;;) {
        const int band = int(lanes_union(threadIdx.x % WARP == 0 ? atomicAdd(&batch.bands_taken, 1) : 0));
        const int view = band % BATCH_VIEWS;
        const int left = band / BATCH_VIEWS * PATCH_COLUMNS;
        if (left >= widest)
            break;
        if (left < batch.shadows[view].columns)
            scatter_band(g, brick, first + view, batch.shadows[view], left, Scale(exponent),
                         uint32_t(__cvta_generic_to_shared(sums)));
    }
    __syncthreads();
    empty_brick(g, brick, Scale(-exponent), sums);
}

static __global__ void __launch_bounds__(BRICK_THREADS, 1) scatter_bricks(const __grid_constant__ Gathering g) {
    extern __shared__ int brick_sums[];
    __shared__ Batch batches[BATCHES];
    if (!g.census->leaning || g.census->unbounded)
        return;
    const int blocks[] = {int(blockIdx.z), int(blockIdx.y), int(blockIdx.x)};
    Brick brick;
    FOR_UNROLLED (k, 3) {
        const int side = k == CONE_SLICES ? g.brick_slices : BRICK_SIDE;
        brick.corner[k] = blocks[k] * side;
        brick.sides[k] = min(side, int(g.args.sides[k]) - brick.corner[k]);
        brick.origin[k] = real(brick.corner[k]) - middle_of(g.args.sides[k]);
        brick.ends[k] = real(brick.sides[k] + 1);
    }
    for (int i = int(threadIdx.x); i < brick_sums_for(g.brick_slices); i += int(blockDim.x))
        brick_sums[i] = 0;
    for (int first = 0; first < g.count; first += BATCHES * BATCH_VIEWS) {
        __syncthreads();
        if (threadIdx.x < BATCHES * BATCH_VIEWS) {
            const int index = first + int(threadIdx.x);
            const Shadow shadow = index < g.count ? brick_shadow(g, brick, g.views + g.first + index) : Shadow{};
            Batch &batch = batches[threadIdx.x / BATCH_VIEWS];
            batch.shadows[threadIdx.x % BATCH_VIEWS] = shadow;
            batch.weights[threadIdx.x % BATCH_VIEWS] =
                shadow.columns > 0 ? most_weight(&g.args, g.views + g.first + index) : 0;
            if (threadIdx.x % BATCH_VIEWS == 0)
                batch.bands_taken = 0;
        }
        __syncthreads();
        for (int i = int(threadIdx.x / WARP); i < BATCHES * BATCH_VIEWS; i += int(blockDim.x / WARP)) {
            Batch &batch = batches[i / BATCH_VIEWS];
            const real peak = peak_of(g, first + i, batch.shadows[i % BATCH_VIEWS]);
            if (threadIdx.x % WARP == 0)
                batch.peaks[i % BATCH_VIEWS] = peak;
        }
#pragma unroll 1
        for (int i = 0; i < BATCHES && first + i * BATCH_VIEWS < g.count; i++) {
            __syncthreads();
            scatter_batch(g, brick, first + i * BATCH_VIEWS, batches[i], brick_sums);
        }
    }
}

static int64_t bricks_along(const ConeArgs *args, int axis, int slices) {
    return divide_up(args->sides[axis], axis == CONE_SLICES ? slices : BRICK_SIDE);
}

/* The tallest bricks that fit and that nearly fill the GPU; or 0. */
static int choose_brick_slices(const gp_stream *stream, const ConeArgs *args) {
    const int64_t room = gp_shared_memory_limit(stream) - int64_t(BATCHES * sizeof(Batch));
    for (int slices = BRICK_SIDE; slices >= 4; slices /= 2) {
        const int64_t bricks = bricks_along(args, CONE_SLICES, slices) * bricks_along(args, CONE_DOWN, slices) *
                               bricks_along(args, CONE_ACROSS, slices);
        if (brick_sums_for(slices) * int64_t(sizeof(int)) <= room && 4 * bricks >= 3 * MULTIPROCESSORS)
            return slices;
    }
    return 0;
}

static void scatter(const gp_stream *stream, const Gathering *g) {
    const int bytes = brick_sums_for(g->brick_slices) * int(sizeof(int));
    const auto along = [&](int axis) { return unsigned(bricks_along(&g->args, axis, g->brick_slices)); };
    const dim3 blocks(along(CONE_ACROSS), along(CONE_DOWN), along(CONE_SLICES));
    cudaFuncSetAttribute(scatter_bricks, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    scatter_bricks<<<blocks, BRICK_THREADS, bytes, cuda_stream(stream)>>>(*g);
}

#endif
