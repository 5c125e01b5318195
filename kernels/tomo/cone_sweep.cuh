/* The transpose for upright views of a tall volume, on a GPU.
 *
 * Where a column's rays cross a plane, they pass between two stacks of voxels, and give both the same profile along the
 * slices. So a warp keeps a line of stacks in its registers, and finds each profile once. The line lies across the
 * rays' main axis, so each of the two level axes has its own launch, which takes only that axis's columns. */
#ifndef KERNELS_TOMO_CONE_SWEEP_CUH
#define KERNELS_TOMO_CONE_SWEEP_CUH

#include "tomo/cone_strips.cuh"

enum { SWEEP_PLANES = BLOCK_ITEMS / WARP, SWEEP_LINE = 8 /* stacks */ };

/* Of a strip's column with a warp's plane. Heights count from the strip's first row, towards its later rows. */
struct __align__(16) Crossing {
    real lowest, per_slice; /* the height of the warp's lowest voxels, and 1 or -1 */
    real gap, per_gap;      /* between rows */
    real weight;            /* of the stack after it */
    real next;              /* that stack, from 0 to SWEEP_LINE */
    uint32_t pixels;        /* their shared address, less what `pixel_at` adds */
    real overlap;           /* 1 - gap */
};

struct SweepMemory {
    Strip strips[2];
    Shadow shadows[BLOCK_ITEMS];
    Crossing crossings[SWEEP_PLANES][SWEEP_LINE + 1];
};

/* A block's voxels. */
struct Sweep {
    int plane, stack, slice; /* the first of each */
    int planes, stacks;      /* those within the volume */
    bool runs_down;          /* the rays' main axis is CONE_DOWN, and not CONE_ACROSS */
};

/* Without the columns at its ends that have the other main axis. Its rows are whole quads of the packed view. */
static __device__ Shadow sweep_shadow(const Gathering &g, const Sweep &s, int slices, int view) {
    const ConeView *own = g.views + g.first + view;
    if (!own->is_upright)
        return {};
    const int planes[] = {s.plane, s.plane + s.planes - 1};
    const int stacks[] = {s.stack - 1, s.stack + s.stacks};
    const int first[] = {s.slice, s.runs_down ? planes[0] : stacks[0], s.runs_down ? stacks[0] : planes[0]};
    const int last[] = {s.slice + slices - 1, s.runs_down ? planes[1] : stacks[1], s.runs_down ? stacks[1] : planes[1]};
    const Outline outline = outline_of(g.args, own, first, last);
    if (outline.high[TO_ROW] < -2 || outline.low[TO_ROW] > g.detector.rows + 1)
        return {};
    PixelRange range = pixels_in(outline, TO_COLUMN, g.detector.columns);
    const ConeColumn *columns = g.columns + view * g.args.columns;
    while (range.first <= range.last && (columns[range.first].runs_down != 0) != s.runs_down)
        range.first++;
    while (range.first <= range.last && (columns[range.last].runs_down != 0) != s.runs_down)
        range.last--;
    const int row = int(floor(outline.low[TO_ROW] + (CONE_ROW_BORDER - 3))) & -4;
    const int end = int(floor(outline.high[TO_ROW] + (CONE_ROW_BORDER + 4))) + 4 & -4;
    return {range.first, max(range.last - range.first + 1, 0), row, end - row};
}

/* Of the strip's column that has this lane's number. `place` is that of the warp's first voxel, as its slice, plane
 * and stack. False if it does not pass the warp's line. */
static __device__ __forceinline__ bool find_crossing(const Sweep &s, const real *place, const Shadow &shadow,
                                                     const Strip &strip, Crossing &crossing) {
    const int lane = int(threadIdx.x % WARP);
    const ConeColumn c = strip.columns[min(lane, shadow.columns - 1)];
    const real along = c.crossing + place[1] * c.slope - (place[2] - 1);
    const real rise = c.rise[0] + place[1] * c.rise[1];
    crossing.per_slice = copysignf(1, rise);
    crossing.gap = fabs(rise);
    crossing.per_gap = quick_inverse(crossing.gap);
    crossing.overlap = 1 - crossing.gap;
    crossing.lowest = crossing.per_slice * (place[0] - (c.base[0] + real(shadow.row) * rise + place[1] * c.base[1]));
    crossing.next = floor(along);
    crossing.weight = along - crossing.next;
    crossing.pixels = uint32_t(__cvta_generic_to_shared(strip.pixels + lane * shadow.rows)) - 4U * BITS_OF_2_TO_23;
    return lane < shadow.columns && (c.runs_down != 0) == s.runs_down && along > 0 && along < real(s.stacks + 1);
}

/* `row` has 2^23 added, so that its low bits are the integer. */
static __device__ __forceinline__ real pixel_at(const Crossing &c, real row, int higher) {
    return static_cast<const real *>(__cvta_shared_to_generic(c.pixels + 4 * __float_as_uint(row)))[higher];
}

/* What a column gives to a voxel at a height, if at most `rows` rays are within a voxel of it. */
template <int rows>
static __device__ __forceinline__ real profile_at(const Crossing &c, real height) {
    const real row = rows == 3 ? fmaf(height, c.per_gap, 0x1p23F) : __fmaf_rd(height, c.per_gap, 0x1p23F);
    const real above = fmaf(row - 0x1p23F, c.gap, -height);
    const real own = pixel_at(c, row, 0);
    real sum = rows != 3 ? own * within_unit(1 - fabs(above)) : fmaf(own, -fabs(above), own);
    sum += pixel_at(c, row, 1) * within_unit(c.overlap - above);
    if (rows > 2)
        sum += pixel_at(c, row, -1) * within_unit(c.overlap + above);
    if (rows > 3)
        sum += pixel_at(c, row, 2) * within_unit(c.overlap - c.gap - above);
    return sum;
}

/* Takes the crossings whose bits are in `slots`. It is unrolled, as sums stay in registers only if no index varies. */
template <int rows, int voxels>
static __device__ __forceinline__ void add_crossings(const Crossing *crossings, uint32_t slots,
                                                     real (&sums)[SWEEP_LINE][voxels]) {
    FOR_UNROLLED (next, SWEEP_LINE + 1) {
        if (!(slots >> next & 1))
            continue;
        const Crossing c = crossings[next];
        const real lowest = fmaf(real(threadIdx.x % WARP), c.per_slice, c.lowest);
        real profile[voxels];
        FOR_UNROLLED (k, voxels)
            profile[k] = profile_at<rows>(c, k == 0 ? lowest : fmaf(real(k * WARP), c.per_slice, lowest));
        FOR_UNROLLED (k, voxels) {
            if (next > 0)
                sums[next - 1][k] += (1 - c.weight) * profile[k];
            if (next < SWEEP_LINE)
                sums[next][k] += c.weight * profile[k];
        }
    }
}

/* Each crossing goes in the slot of its next stack. Those that share one take turns. */
template <int voxels>
static __device__ __forceinline__ void add_strip(const Sweep &s, const real *place, const Shadow &shadow,
                                                 const Strip &strip, Crossing *crossings,
                                                 real (&sums)[SWEEP_LINE][voxels]) {
    const uint32_t lower_lanes = (1U << threadIdx.x % WARP) - 1;
    Crossing own;
    const bool passes = find_crossing(s, place, shadow, strip, own);
    /* Three rows serve gaps from 2/3 to 2, and four serve any. */
    const bool needs_three = __any_sync(~0U, passes && own.gap < 1);
    const bool needs_four = __any_sync(~0U, passes && (own.gap < 2.0F / 3 || own.gap > 2));
    const int slot = passes ? int(own.next) : WARP - 1;
    const int before = __popc(__match_any_sync(~0U, slot) & lower_lanes);
#pragma unroll 1
    for (int turn = passes ? before : -1;; turn--) {
        const uint32_t slots = lanes_union(turn == 0 ? 1U << slot : 0);
        if (slots == 0)
            return;
        __syncwarp();
        if (turn == 0)
            crossings[slot] = own;
        __syncwarp();
        if (!needs_three)
            add_crossings<2>(crossings, slots, sums);
        else if (!needs_four)
            add_crossings<3>(crossings, slots, sums);
        else
            add_crossings<4>(crossings, slots, sums);
    }
}

template <int voxels>
static __device__ __forceinline__ void store_line(const Gathering &g, const Sweep &s,
                                                  const real (&sums)[SWEEP_LINE][voxels]) {
    const int plane = s.plane + int(threadIdx.x / WARP);
    const int64_t index[] = {s.slice + int(threadIdx.x % WARP), s.runs_down ? plane : s.stack,
                             s.runs_down ? s.stack : plane};
    const int64_t stride = s.runs_down ? 1 : g.args.sides[CONE_ACROSS];
    const bool is_first = g.first == 0 && !s.runs_down;
    FOR_UNROLLED (k, voxels) {
        real *voxel = voxel_at(&g.args, index, k * WARP);
        const int stacks = index[CONE_SLICES] + k * WARP < g.args.sides[CONE_SLICES] ? s.stacks : 0;
        real earlier[SWEEP_LINE];
        FOR_UNROLLED (j, SWEEP_LINE)
            earlier[j] = j < stacks && !is_first ? voxel[j * stride] : 0;
        FOR_UNROLLED (j, SWEEP_LINE)
            if (j < stacks)
                voxel[j * stride] = earlier[j] + sums[j][k];
    }
}

/* The first launch writes every voxel, and the others add to them. */
template <int voxels>
static __global__ void __launch_bounds__(BLOCK_ITEMS, voxels > 4 ? 2 : 3)
    sweep_planes(const __grid_constant__ Gathering g, bool runs_down) {
    extern __shared__ float4 sweep_memory[];
    SweepMemory &memory = *reinterpret_cast<SweepMemory *>(sweep_memory);
    const int planes = int(g.args.sides[runs_down ? CONE_DOWN : CONE_ACROSS]);
    const int stacks = int(g.args.sides[runs_down ? CONE_ACROSS : CONE_DOWN]);
    const int warp = int(threadIdx.x / WARP);
    Sweep s = {int(blockIdx.x) * SWEEP_PLANES, int(blockIdx.y) * SWEEP_LINE, int(blockIdx.z) * voxels * WARP};
    s.planes = min(planes - s.plane, SWEEP_PLANES);
    s.stacks = min(stacks - s.stack, SWEEP_LINE);
    s.runs_down = runs_down;
    const real place[] = {real(s.slice) - middle_of(g.args.sides[CONE_SLICES]),
                          real(s.plane + warp) - middle_of(planes), real(s.stack) - middle_of(stacks)};
    if (!g.census->upright && (runs_down || g.first > 0))
        return;
    real sums[SWEEP_LINE][voxels] = {};
    for (int first = 0; first < g.count && g.census->upright; first += BLOCK_ITEMS) {
        StripWalk walk = {memory.shadows, min(int(g.count) - first, BLOCK_ITEMS)};
        __syncthreads();
        if (threadIdx.x < walk.views)
            memory.shadows[threadIdx.x] = sweep_shadow(g, s, voxels * WARP, first + int(threadIdx.x));
        __syncthreads();
        Shadow coming = walk.next();
        begin_strip(g, first + walk.view, coming, memory.strips[0]);
        for (int turn = 0; coming.columns > 0; turn ^= 1) {
            const Shadow shadow = coming;
            coming = walk.next();
            __pipeline_wait_prior(0);
            __syncthreads();
            begin_strip(g, first + walk.view, coming, memory.strips[turn ^ 1]);
            if (warp < s.planes)
                add_strip(s, place, shadow, memory.strips[turn], memory.crossings[warp], sums);
        }
    }
    if (warp < s.planes)
        store_line(g, s, sums);
}

template <int voxels>
static void sweep_with(const gp_stream *stream, const Gathering *g) {
    const int64_t *sides = g->args.sides;
    cudaFuncSetAttribute(sweep_planes<voxels>, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(SweepMemory));
    for (const bool runs_down : {false, true}) {
        const dim3 blocks(unsigned(divide_up(sides[runs_down ? CONE_DOWN : CONE_ACROSS], SWEEP_PLANES)),
                          unsigned(divide_up(sides[runs_down ? CONE_ACROSS : CONE_DOWN], SWEEP_LINE)),
                          unsigned(divide_up(sides[CONE_SLICES], voxels * WARP)));
        sweep_planes<voxels><<<blocks, BLOCK_ITEMS, sizeof(SweepMemory), cuda_stream(stream)>>>(*g, runs_down);
    }
}

/* 0 if the blocks would be mostly empty, or too few. A voxel takes about 6/7 of the time in the taller stacks. */
static int choose_swept_voxels(const ConeArgs *args) {
    const int64_t slices = args->sides[CONE_SLICES];
    const int64_t lines =
        divide_up(args->sides[CONE_DOWN], SWEEP_LINE) * divide_up(args->sides[CONE_ACROSS], SWEEP_LINE);
    if (slices < 2 * WARP || lines * divide_up(slices, 4 * WARP) < MULTIPROCESSORS)
        return 0;
    const bool fills_gpu = lines * divide_up(slices, 8 * WARP) >= MULTIPROCESSORS;
    return fills_gpu && 6 * round_up(slices, 8 * WARP) < 7 * round_up(slices, 4 * WARP) ? 8 : 4;
}

static void sweep(const gp_stream *stream, const Gathering *g) {
    (g->swept_voxels == 8 ? sweep_with<8> : sweep_with<4>)(stream, g);
}

#endif
