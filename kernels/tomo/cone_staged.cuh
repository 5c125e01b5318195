/* Back-projection of upright views on a GPU. Read straight from the device's memory, a view's first touch of each line
 * leaves the warps waiting. So a block copies its shadow on the next view to shared memory while it works on this. */
#ifndef KERNELS_TOMO_CONE_STAGED_CUH
#define KERNELS_TOMO_CONE_STAGED_CUH

#include "tomo/cone_stacks.h"

#include <cuda_pipeline.h>

enum { STAGED_PIXELS = 5120, STAGED_COLUMNS = 24, STAGED_ROWS = 640 };
enum { QUAD = 4, COPIERS = 16 /* of a column */ };

/* Of a block on a packed view. */
struct __align__(16) Shadow {
    int column;  /* from -1, the border */
    int columns; /* 0 if the view leans, and -1 if they would not fit */
    int row, rows;
};

struct __align__(16) Staging {
    real pixels[STAGED_PIXELS];
    ConeColumn columns[STAGED_COLUMNS];
    ConeView view;
};

/* `corner` is the index of the block's first voxel. Rays reach a voxel from one voxel away, and four rows. */
static __device__ Shadow shadow_of(const Gathering &g, const ConeView *view, const int64_t *corner) {
    const ConeArgs &args = g.args;
    const int lengths[] = {g.stacks.voxels * g.stacks.lanes, g.stacks.down, g.stacks.across};
    real low[] = {INFINITY, INFINITY};
    real high[] = {-INFINITY, -INFINITY};
    for (int bits = 0; bits < 8; bits++) {
        real place[3];
        for (int k = 0; k < 3; k++) {
            const int64_t end =
                k == CONE_SLICES ? corner[k] + lengths[k] : lesser(corner[k] + lengths[k], args.sides[k]);
            place[k] = real(bits >> k & 1 ? end : corner[k] - 1) - middle_of(args.sides[k]);
        }
        for (int which = TO_COLUMN; which <= TO_ROW; which++) {
            const real lands = toward(view, which, place) / toward(view, TO_DEPTH, place);
            low[which] = fmin(low[which], lands);
            high[which] = fmax(high[which], lands);
        }
    }
    const auto within = [](real x, int least, int64_t most) { return int(fmin(fmax(x, real(least)), real(most))); };
    const real middle_row = middle_of(args.rows) + CONE_ROW_BORDER;
    const int first_column = within(floor(low[TO_COLUMN] + middle_of(args.columns) - 0.01F), -1, args.columns);
    const int last_column = within(ceil(high[TO_COLUMN] + middle_of(args.columns) + 0.01F), -1, args.columns);
    const int first_row = within(low[TO_ROW] + middle_row - 3, 0, args.rows + CONE_ROW_BORDER - 1) / QUAD * QUAD;
    const int last_row = within(high[TO_ROW] + middle_row + 4, CONE_ROW_BORDER + 1, g.height - 1);
    const int columns = last_column - first_column + 1;
    /* An odd number of half warps, as a warp may read two neighbouring columns, which should not share banks. */
    const int rows = (max(last_row - first_row, 0) + WARP / 2) / WARP * WARP + WARP / 2;
    const bool fits = columns <= STAGED_COLUMNS && rows <= STAGED_ROWS && columns * rows <= STAGED_PIXELS;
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
        const real *from = v.pixels + (column * v.height + shadow.row + copier * QUAD);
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

template <bool is_fdk, int voxels>
static __global__ void __launch_bounds__(BLOCK_ITEMS, 4) gather_staged(const __grid_constant__ Gathering g) {
    __shared__ Staging stagings[2];
    __shared__ Shadow shadows[BLOCK_ITEMS];
    int64_t index[3];
    Stack stack;
    const bool is_inside = find_stack(&g.args, &g.stacks, thread_index(), index, &stack);
    real sums[voxels] = {};
    PackedView v = first_view(&g);
    for (int first = 0; first < g.count; first += BLOCK_ITEMS) {
        const int count = min(int(g.count) - first, BLOCK_ITEMS);
        int64_t corner[3];
        Stack unused;
        find_stack(&g.args, &g.stacks, int64_t(blockIdx.x) * BLOCK_ITEMS, corner, &unused);
        __syncthreads();
        if (threadIdx.x < count)
            shadows[threadIdx.x] =
                v.view[threadIdx.x].is_upright ? shadow_of(g, v.view + threadIdx.x, corner) : Shadow{};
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
            if (is_inside && shadow.columns > 0)
                add_view(&staged, &stack, is_fdk, voxels, sums);
            else if (is_inside && shadow.columns < 0)
                add_view(&whole, &stack, is_fdk, voxels, sums);
        }
    }
    if (find_stack(&g.args, &g.stacks, thread_index(), index, &stack))
        store_stack(&g, index, voxels, sums);
}

#endif
