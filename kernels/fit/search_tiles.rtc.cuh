/* The search's FFTs in shared memory, fused with the spectrum product and the score.
 *
 * A correlation crosses device memory once. `multiply` forms the product and transforms it along z; `score` finishes
 * one plane in shared memory. Where a plane is too large for that, `multiply` also does the first stage along y, of
 * radix SPLIT, which leaves SPLIT independent sheets: sheet c holds the rows c, c + SPLIT, ...
 * Where even the columns of all the sheets are too many for a block, `split_planes` does that stage in a second
 * crossing.
 *
 * search_tiles.c defines the members of its Tiling. */
#include "fit/search_middle.rtc.cuh"

constexpr int ROWS = NY / SPLIT, SHEET = ROWS * NX, SHEET_PITCH = (SHEET + 15) / 16 * 16;

/* ---- The product, and its transform along z: NZ = Z1 Z2 Z3 ---- */

constexpr int WIDTH = PLANE / FUSED; /* how many columns there are to take */
constexpr int Z_REST = Z2 * Z3, LAYER = FUSED * COLUMNS;
constexpr int LAST_ITEMS = Z1 * Z2 * COLUMNS;

/* A thread's place in the first stage, where it holds the frequencies kz = m Z_REST + j. */
struct Frequency {
    int kx, ky, j;
};

DFT_INLINE void load_template(float2 (&v)[Z1], const float2 *spectrum, Frequency at, int flips) {
    int kx = flips & 1 && at.kx ? NX - at.kx : at.kx, ky = flips & 2 && at.ky ? NY - at.ky : at.ky;
    int kz = flips & 4 ? NZ - at.j : at.j, step = (flips & 4 ? -Z_REST : Z_REST) * PLANE;
    const float2 *column = spectrum + (ky * NX + kx);
    v[0] = __ldg(column + (kz == NZ ? 0 : kz * PLANE));
#pragma unroll
    for (int m = 1; m < Z1; m++)
        v[m] = __ldg(column + (kz * PLANE + m * step));
}

DFT_INLINE void add_poles(float2 (&v)[Z1], const float2 *poles, Frequency at, int flips) {
    float2 across = pole_term(poles, flips, 0, at.kx) + pole_term(poles, flips, 1, at.ky);
    float2 along = pole_term(poles, flips, 2, at.j);
#pragma unroll
    for (int m = 0; m < Z1; m++)
        v[m] = v[m] + (m * Z_REST % 2 ? across - along : across + along);
}

/* The last stage along z and the first along y. Bit k of `live` says whether to keep plane z + k Z1 Z2. */
DFT_INLINE void finish_columns(const float2 *held, float2 *out, int row, unsigned long long live) {
    float2 v[FUSED][Z3];
#pragma unroll
    for (int d = 0; d < FUSED; d++) {
        gather(v[d], held + d * COLUMNS, LAYER);
        dft<Z3, SIGN>(v[d]);
    }
#pragma unroll
    for (int k = 0; k < Z3; k++) {
        float2 sheets[FUSED];
        gather(sheets, &v[0][k], Z3);
        dft_stage<FUSED, ROWS, SIGN>(sheets, row);
        if (live >> k & 1)
            scatter(sheets, out + k * (Z1 * Z2 * SPLIT * FIELDS * SHEET_PITCH), FIELDS * SHEET_PITCH);
    }
}

DFT_INLINE int first_plane_of(unsigned group) {
    return group / Z2 + group % Z2 * Z1;
}

/* A block takes COLUMNS columns of each sheet through several tasks of one field, with the target in registers.
 * Blocks count [strips, frame, tasks, field, NEIGHBOURS], and the strips alternate between the two ends of a sheet. So
 * all that read a part of a spectrum, flipped or not, find it in the cache.
 * The tile is [Z1 Z2][GROUP_PITCH], and a group is [Z3][FUSED][COLUMNS].
 * Products are [task, NZ, SPLIT, FIELDS, SHEET_PITCH]. */
extern "C" __global__ void __launch_bounds__(COLUMN_THREADS, COLUMN_BLOCKS)
    multiply(const __grid_constant__ SearchBatch batch) {
    const unsigned side = blockIdx.x % NEIGHBOURS, level = blockIdx.z, rest = blockIdx.x / NEIGHBOURS;
    const unsigned strip = (level % 2 ? gridDim.z - 1 - level / 2 : level / 2) * NEIGHBOURS + side,
                   field = rest % FIELDS;
    const CorrelateArgs &args = batch.frames[blockIdx.y];
    const int first = rest / FIELDS * TASKS_PER_BLOCK, end = min(args.task_count, first + TASKS_PER_BLOCK);
    if (first >= end || strip * COLUMNS >= WIDTH)
        return;
    const unsigned column = min(strip * COLUMNS + threadIdx.x % COLUMNS, WIDTH - 1U);
    const bool loads = threadIdx.x < Z_REST * LAYER;
    const Frequency at = {int(column % NX), int(threadIdx.x / COLUMNS % FUSED * ROWS + column / NX),
                          int(loads ? threadIdx.x / LAYER : 0)};
    const bool has_poles = reaches_poles(*args.reach);
    const float2 *targets = (const float2 *)args.targets + (field == FIELD_MASK_SQUARED) * VOXELS;
    targets += at.j * PLANE + at.ky * NX + at.kx;

    float2 target[Z1];
    gather(target, targets, Z_REST * PLANE);
    unsigned long long live[(LAST_ITEMS - 1) / COLUMN_THREADS + 1] = {};
    each_item<LAST_ITEMS, COLUMN_THREADS>([&](unsigned item, int round) {
#pragma unroll
        for (int k = 0; k < Z3; k++)
            live[round] |= (unsigned long long)args.live_planes[first_plane_of(item / COLUMNS) + k * Z1 * Z2] << k;
    });

    const auto spectrum_of = [&](int t) { return (args.tasks[t].pair - args.first_pair) * FIELDS + field; };
    float2 v[Z1];
    const auto load = [&](int t) {
        load_template(v, (const float2 *)args.templates + size_t(spectrum_of(t)) * VOXELS, at, args.tasks[t].flips);
    };
    if (COLUMNS_AHEAD)
        load(first);
#pragma unroll 1
    for (int t = first; t < end; t++) {
        if (!COLUMNS_AHEAD)
            load(t);
        if (has_poles)
            add_poles(v, (const float2 *)args.poles + 3 * spectrum_of(t), at, args.tasks[t].flips);
#pragma unroll
        for (int m = 0; m < Z1; m++)
            v[m] = times_conj(v[m], target[m]);
        dft_stage<Z1, Z_REST, SIGN>(v, at.j);
        __syncthreads();
        if (loads)
            scatter(v, tile + at.j / Z3 * GROUP_PITCH + threadIdx.x % (Z3 * LAYER), Z2 * GROUP_PITCH);
        if (COLUMNS_AHEAD && t + 1 < end)
            load(t + 1);
        __syncthreads();
        if (Z2 > 1) {
            each_item<Z1 * Z3 * LAYER, COLUMN_THREADS>([&](unsigned item, int) {
                unsigned k = item / (Z3 * LAYER), place = item % (Z3 * LAYER);
                stage_in_place<Z2, Z3>(tile + k * Z2 * GROUP_PITCH + place, GROUP_PITCH, place / LAYER);
            });
            __syncthreads();
        }
        float2 *out = (float2 *)args.products + (size_t(t) * NZ * SPLIT * FIELDS + field) * SHEET_PITCH +
                      (column / SHEET * (FIELDS * SHEET_PITCH) + column % SHEET);
        each_item<LAST_ITEMS, COLUMN_THREADS>([&](unsigned item, int round) {
            if (WIDTH % COLUMNS == 0 || strip * COLUMNS + item % COLUMNS < WIDTH)
                finish_columns(tile + item / COLUMNS * GROUP_PITCH + item % COLUMNS,
                               out + first_plane_of(item / COLUMNS) * (SPLIT * FIELDS * SHEET_PITCH), column / NX,
                               live[round]);
        });
    }
}

/* The first stage along y, where it is not FUSED with those along z. Blocks count [frame, z, task, field, points of a
 * sheet]. */
extern "C" __global__ void __launch_bounds__(SPLIT_THREADS) split_planes(const __grid_constant__ SearchBatch batch) {
    constexpr int PIECES = (SHEET - 1) / SPLIT_THREADS + 1;
    const CorrelateArgs &args = batch.frames[blockIdx.z];
    const unsigned point = blockIdx.x % PIECES * SPLIT_THREADS + threadIdx.x;
    const unsigned field = blockIdx.x / PIECES % FIELDS, task = blockIdx.x / PIECES / FIELDS;
    if (FUSED < SPLIT && task < args.task_count && point < SHEET && args.live_planes[blockIdx.y])
        stage_in_place<SPLIT, ROWS>(
            (float2 *)args.products + (size_t(task * NZ + blockIdx.y) * (SPLIT * FIELDS) + field) * SHEET_PITCH + point,
            FIELDS * SHEET_PITCH, point / NX);
}

/* ---- A sheet's transform, and its scores: ROWS = Y1 Y2, NX = X1 X2 ---- */

constexpr int FIRST_ROUNDS = (Y2 * NX - 1) / SHEET_THREADS + 1;

DFT_INLINE void load_sheet(float2 (&v)[FIRST_ROUNDS][Y1], const float2 *sheet) {
    each_item<Y2 * NX, SHEET_THREADS>([&](unsigned item, int round) {
#pragma unroll
        for (int m = 0; m < Y1; m++)
            v[round][m] = __ldcs(sheet + item + m * Y2 * NX);
    });
}

DFT_INLINE void first_stage(float2 (&v)[FIRST_ROUNDS][Y1]) {
    each_item<Y2 * NX, SHEET_THREADS>([&](unsigned, int round) { dft<Y1, SIGN>(v[round]); });
    __syncthreads();
    each_item<Y2 * NX, SHEET_THREADS>(
        [&](unsigned item, int round) { scatter(v[round], tile + item / NX * Y1 * ROW_PITCH + item % NX, ROW_PITCH); });
}

DFT_INLINE void prefetch_sheet(const float2 *sheet) {
#ifdef __CUDA_ARCH__
    each_item<SHEET_PITCH / 16, SHEET_THREADS>(
        [&](unsigned item, int) { asm volatile("prefetch.global.L2 [%0];" ::"l"(sheet + 16 * item)); });
#endif
}

/* A block takes one sheet of a few tasks through the three fields. Best is [NZ, SPLIT, NX, ROWS]. */
extern "C" __global__ void __launch_bounds__(SHEET_THREADS, SHEET_BLOCKS)
    score(const __grid_constant__ SearchBatch batch) {
    const CorrelateArgs &args = batch.frames[blockIdx.z];
    const int first = blockIdx.x * SHEET_TASKS * FIELDS,
              end = min(args.task_count * FIELDS, first + SHEET_TASKS * FIELDS);
    if (first >= end || !args.live_planes[blockIdx.y / SPLIT])
        return;
    const auto sheet_of = [&](unsigned turn) {
        return (const float2 *)args.products +
               ((turn / FIELDS * NZ * SPLIT + blockIdx.y) * FIELDS + turn % FIELDS) * size_t(SHEET_PITCH);
    };
    unsigned long long *best = (unsigned long long *)args.best + blockIdx.y * SHEET;
    float2 loaded[FIRST_ROUNDS][Y1], factors[(X1 * ROWS - 1) / SHEET_THREADS + 1][X2];
    if (SHEET_AHEAD)
        load_sheet(loaded, sheet_of(first));
#pragma unroll 1
    for (int turn = first; turn < end; turn++) {
        const int field = unsigned(turn) % FIELDS;
        if (!SHEET_AHEAD)
            load_sheet(loaded, sheet_of(turn));
        if (!SHEET_AHEAD && turn + 1 < end)
            prefetch_sheet(sheet_of(turn + 1));
        first_stage(loaded);
        if (SHEET_AHEAD && turn + 1 < end)
            load_sheet(loaded, sheet_of(turn + 1));
        __syncthreads();
        middle_stages<Y1, Y2, X1, X2, ROW_PITCH, SHEET_THREADS>(tile);
        __syncthreads();
        each_item<X1 * ROWS, SHEET_THREADS>([&](unsigned item, int round) {
            float2 v[X2], (&kept)[X2] = factors[round];
            gather(v, tile + item % ROWS * ROW_PITCH + item / ROWS * X2, 1);
            dft<X2, SIGN>(v);
            if (field == FIELD_MASK) {
#pragma unroll
                for (int k = 0; k < X2; k++)
                    kept[k] = v[k];
            } else if (field == FIELD_MASK_SQUARED) {
                const Normaliser normaliser(args, args.tasks[turn / FIELDS]);
#pragma unroll
                for (int k = 0; k < X2; k++)
                    kept[k] = normaliser.factors(kept[k], v[k]);
            } else {
                const SearchTask task = args.tasks[turn / FIELDS];
#pragma unroll
                for (int k = 0; k < X2; k++) {
                    v[k] = scores_of(v[k], kept[k]);
                    kept[k].x = __ldcg((const float *)(best + item + k * X1 * ROWS) + 1); /* what is held */
                }
#pragma unroll
                for (int k = 0; k < X2; k++)
                    offer(best + item + k * X1 * ROWS, kept[k].x, v[k], task);
            }
        });
    }
}
