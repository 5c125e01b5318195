/* Back-projection by stacks on a GPU. Read straight from the device's memory, a view's first touch of each line leaves
 * the warps waiting. So a block copies its shadow on the next view to shared memory while it works on this. */
#ifndef KERNELS_TOMO_CONE_STAGED_CUH
#define KERNELS_TOMO_CONE_STAGED_CUH

#include "tomo/cone_leaning.h"
#include "tomo/cone_outline.cuh"

#include <cuda_pipeline.h>

enum { STAGED_PIXELS = 5120, STAGED_COLUMNS = 24, STAGED_ROWS = 640 };
enum { QUAD = 4, COPIERS = 16 /* of a column */ };

struct __align__(16) Staging {
    real pixels[STAGED_PIXELS];
    ConeColumn columns[STAGED_COLUMNS];
    ConeView view;
};

/* `corner` is the index of the block's first voxel. Rays reach a voxel from one voxel away, and four rows.
 * The shadow may have columns of the border, and one more for a view that leans. It has -1 if they would not fit. */
static __device__ Shadow shadow_of(const Gathering &g, const ConeView *view, const int64_t *corner) {
    const ConeArgs &args = g.args;
    const int lengths[] = {g.stacks.voxels * g.stacks.lanes, g.stacks.down, g.stacks.across};
    int first[3];
    int last[3];
    for (int k = 0; k < 3; k++) {
        first[k] = int(corner[k]) - 1;
        last[k] = int(k == CONE_SLICES && view->is_upright ? corner[k] + lengths[k]
                                                           : lesser(corner[k] + lengths[k], args.sides[k]));
    }
    const auto [low, high] = outline_of(args, view, first, last);
    const auto within = [](real x, int least, int64_t most) { return int(fmin(fmax(x, real(least)), real(most))); };
    const int first_column = within(floor(low[TO_COLUMN] - 0.01F), -1, args.columns);
    const int last_column =
        within(ceil(high[TO_COLUMN] + 0.01F), view->is_upright ? -1 : 0, args.columns + !view->is_upright);
    const int first_row = within(low[TO_ROW] + CONE_ROW_BORDER - 3, 0, args.rows + CONE_ROW_BORDER - 1) / QUAD * QUAD;
    const int last_row = within(high[TO_ROW] + CONE_ROW_BORDER + 4, CONE_ROW_BORDER + 1, g.height - 1);
    const int columns = last_column - first_column + 1;
    /* Columns that a warp reads should not share banks. It reads two of an upright view, and many of one that leans. */
    const int pitch = view->is_upright ? WARP / 2 : QUAD;
    const int rows = (max(last_row - first_row, 0) + WARP - pitch) / WARP * WARP + pitch;
    const bool fits = (g.is_fdk || columns <= STAGED_COLUMNS) && rows <= STAGED_ROWS && columns * rows <= STAGED_PIXELS;
    return {first_column, fits ? columns : -1, first_row, rows};
}

static __device__ void copy_quad(void *to, const void *from, int quad) {
    __pipeline_memcpy_async(static_cast<float4 *>(to) + quad, static_cast<const float4 *>(from) + quad, sizeof(float4));
}

/* A column's copy may run on into the next, or into the workspace's spare end. */
template <bool is_fdk>
static __device__ void begin_copy(const PackedView &v, const Shadow shadow, Staging &staging) {
    const int copier = int(threadIdx.x % COPIERS);
    if (threadIdx.x < sizeof(ConeView) / sizeof(float4))
        copy_quad(&staging.view, v.view, int(threadIdx.x));
#pragma unroll 1
    for (int i = int(threadIdx.x / COPIERS); i < shadow.columns; i += BLOCK_ITEMS / COPIERS) {
        const int column = shadow.column + i;
        real *to = staging.pixels + i * shadow.rows + copier * QUAD;
        const real *from = v.pixels + (min(column, int(v.args->columns)) * v.height + shadow.row + copier * QUAD);
        const int left = shadow.rows - copier * QUAD;
#pragma unroll
        for (int quad = 0; quad < STAGED_ROWS / QUAD; quad += COPIERS)
            if (quad * QUAD < left)
                copy_quad(to, from, quad);
        if (!is_fdk && copier < sizeof(ConeColumn) / sizeof(float4) && unsigned(column) < unsigned(v.args->columns))
            copy_quad(staging.columns + i, v.columns + column, copier);
    }
    __pipeline_commit();
}

static __device__ PackedView staged_view(const PackedView &v, const Shadow &shadow, const Staging &staging) {
    return {v.args,
            v.detector,
            &staging.view,
            staging.columns,
            staging.pixels - shadow.row,
            shadow.rows,
            shadow.column,
            shadow.column + shadow.columns - 1,
            true};
}

/* As add_leaning_interpolated. Voxels above the volume may land anywhere, so they take the place of its highest. */
template <int voxels>
static __device__ __forceinline__ void add_staged_leaning(const PackedView &v, const Stack &stack, int inside,
                                                          real *sums) {
    const ConeView *view = v.view;
    const real width = v.detector->columns + 1;
    const real scales[] = {1, v.detector->per_top, 1};
    real lowest[3];
    real steps[3];
    FOR_UNROLLED (which, 3) {
        lowest[which] = toward(view, which, stack.place) * scales[which];
        steps[which] = view->to_detector[which][CONE_SLICES] * stack.spacing * scales[which];
    }
    const real squared = view->magnification * view->magnification;
    const uint32_t stride = 4 * v.height;
    uint32_t origin = uint32_t(__cvta_generic_to_shared(v.pixels + CONE_ROW_BORDER)) - (v.first_column + 1) * stride -
                      BITS_OF_2_TO_23 * (stride + 4);
    asm("" : "+r"(origin));
    FOR_UNROLLED (k, voxels) {
        const real higher = fmin(real(k), real(inside - 1));
        const real per_depth = quick_inverse(lowest[TO_DEPTH] + higher * steps[TO_DEPTH]);
        const real bordered = (lowest[TO_COLUMN] + higher * steps[TO_COLUMN]) * per_depth + width / 2;
        const real share = within_unit((lowest[TO_ROW] + higher * steps[TO_ROW]) * per_depth + 0.5F);
        real across;
        real up;
        const uint32_t column = split_product(fmin(fmax(bordered, 0.0F), width), 1, &across) + BITS_OF_2_TO_23;
        const uint32_t row = split_product(share, v.detector->top, &up) + BITS_OF_2_TO_23;
        const uint32_t at = origin + column * stride + 4 * row;
        const real *left = static_cast<const real *>(__cvta_shared_to_generic(at));
        const real *right = static_cast<const real *>(__cvta_shared_to_generic(at + stride));
        const real low = left[0] + across * (right[0] - left[0]);
        const real high = left[1] + across * (right[1] - left[1]);
        sums[k] += (squared * per_depth) * (per_depth * (low + up * (high - low)));
    }
}

/* Takes either the upright views or, for FDK, those that lean. */
template <bool is_fdk, bool leans, int voxels>
static __global__ void __launch_bounds__(BLOCK_ITEMS, 4) gather_staged(const __grid_constant__ Gathering g) {
    __shared__ Staging stagings[2];
    __shared__ Shadow shadows[BLOCK_ITEMS];
    if (leans && !g.census->leaning)
        return;
    int64_t index[3];
    Stack stack;
    const bool is_inside = find_stack(&g.args, &g.stacks, thread_index(), index, &stack);
    const int inside = int(divide_up(g.args.sides[CONE_SLICES] - index[CONE_SLICES], g.stacks.lanes));
    real sums[voxels] = {};
    PackedView v = first_view(&g);
    /* The transpose has no register to spare for this test. */
    const bool is_idle = is_fdk && !leans && !g.census->upright;
    for (int first = is_idle ? int(g.count) : 0; first < g.count; first += BLOCK_ITEMS) {
        const int count = min(int(g.count) - first, BLOCK_ITEMS);
        int64_t corner[3];
        Stack unused;
        find_stack(&g.args, &g.stacks, int64_t(blockIdx.x) * BLOCK_ITEMS, corner, &unused);
        __syncthreads();
        if (threadIdx.x < count) {
            const ConeView *view = v.view + threadIdx.x;
            const bool is_taken = leans ? view->is_valid && !view->is_upright : view->is_upright;
            shadows[threadIdx.x] = is_taken ? shadow_of(g, view, corner) : Shadow{};
        }
        __syncthreads();
        begin_copy<is_fdk>(v, shadows[0], stagings[0]);
        for (int i = 0; i < count; i++) {
            const PackedView whole = v;
            const Staging &staging = stagings[i % 2];
            next_view(&v);
            __pipeline_wait_prior(0);
            __syncthreads();
            if (i + 1 < count)
                begin_copy<is_fdk>(v, shadows[i + 1], stagings[(i + 1) % 2]);
            const Shadow shadow = shadows[i];
            const PackedView staged = staged_view(whole, shadow, staging);
            if (leans) {
                if (is_inside && shadow.columns > 0)
                    add_staged_leaning<voxels>(staged, stack, inside, sums);
                else if (is_inside && shadow.columns < 0)
                    add_leaning_interpolated(&whole, &stack, voxels, sums);
            } else if (is_inside && shadow.columns > 0)
                add_view(&staged, &stack, is_fdk, voxels, sums);
            else if (is_inside && shadow.columns < 0)
                add_view(&whole, &stack, is_fdk, voxels, sums);
        }
    }
    if (find_stack(&g.args, &g.stacks, thread_index(), index, &stack))
        store_stack(&g, index, voxels, g.first == 0 && !leans, sums);
}

template <bool is_fdk, bool leans>
static void gather_staged_pass(const gp_stream *stream, const Gathering *g, int64_t items) {
    gather_staged<is_fdk, leans, TALLEST_STACK>
        <<<unsigned(items / BLOCK_ITEMS), BLOCK_ITEMS, 0, cuda_stream(stream)>>>(*g);
}

#endif
