/* The search's FFTs in shared memory, fused with the spectrum product and the score.
 *
 * A correlation crosses device memory once. `multiply` forms the product and transforms it along z; `score` finishes
 * one plane in shared memory. Where a plane is too large for that, `multiply` also does the first stage along y, of
 * radix SPLIT, which leaves SPLIT independent sheets: sheet c holds the rows c, c + SPLIT, ...
 * Every stage works in place, so results come out with their digits reversed, and stay so.
 *
 * search_tiles.c defines the members of its Tiling. */
#include "fit/search.rtc.cuh"

constexpr int ROWS = NY / SPLIT, SHEET = ROWS * NX, SHEET_PITCH = (SHEET + 15) / 16 * 16;

template <int A, int B>
DFT_INLINE void stage_in_place(float2 *at, int stride, int j) {
    float2 v[A];
    gather(v, at, stride);
    dft_stage<A, B, SIGN>(v, j);
    scatter(v, at, stride);
}

/* ---- The product, and its transform along z: NZ = Z1 Z2 Z3 ---- */

constexpr int Z_REST = Z2 * Z3, LAYER = SPLIT * COLUMNS;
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
    float2 v[SPLIT][Z3];
#pragma unroll
    for (int d = 0; d < SPLIT; d++) {
        gather(v[d], held + d * COLUMNS, LAYER);
        dft<Z3, SIGN>(v[d]);
    }
#pragma unroll
    for (int k = 0; k < Z3; k++) {
        float2 sheets[SPLIT];
        gather(sheets, &v[0][k], Z3);
        dft_stage<SPLIT, ROWS, SIGN>(sheets, row);
        if (live >> k & 1)
            scatter(sheets, out + k * (Z1 * Z2 * SPLIT * FIELDS * SHEET_PITCH), FIELDS * SHEET_PITCH);
    }
}

DFT_INLINE int first_plane_of(unsigned group) {
    return group / Z2 + group % Z2 * Z1;
}

/* A block takes COLUMNS columns of each sheet through several tasks of one field, with the target in registers.
 * Blocks alternate between the two ends of a sheet, so that flipped reads of the template find it in the cache.
 * The tile is [Z1 Z2][GROUP_PITCH], and a group is [Z3][SPLIT][COLUMNS].
 * Products are [task, NZ, SPLIT, FIELDS, SHEET_PITCH]. */
extern "C" __global__ void __launch_bounds__(COLUMN_THREADS, COLUMN_BLOCKS) multiply(CorrelateArgs args) {
    const unsigned strip = blockIdx.x % 2 ? gridDim.x - 1 - blockIdx.x / 2 : blockIdx.x / 2, field = blockIdx.y;
    const unsigned column = min(strip * COLUMNS + threadIdx.x % COLUMNS, SHEET - 1U);
    const bool loads = threadIdx.x < Z_REST * LAYER;
    const Frequency at = {int(column % NX), int(threadIdx.x / COLUMNS % SPLIT * ROWS + column / NX),
                          int(loads ? threadIdx.x / LAYER : 0)};
    const bool has_poles = reaches_poles(*args.reach);
    const float2 *targets = (const float2 *)args.targets + (field == FIELD_MASK_SQUARED) * VOXELS;
    targets += at.j * PLANE + at.ky * NX + at.kx;

    float2 target[Z1];
    if (HOLDS_TARGET)
        gather(target, targets, Z_REST * PLANE);
    unsigned long long live[(LAST_ITEMS - 1) / COLUMN_THREADS + 1] = {};
    each_item<LAST_ITEMS, COLUMN_THREADS>([&](unsigned item, int round) {
#pragma unroll
        for (int k = 0; k < Z3; k++)
            live[round] |= (unsigned long long)args.live_planes[first_plane_of(item / COLUMNS) + k * Z1 * Z2] << k;
    });

    const int end = min(args.task_count, int(blockIdx.z + 1) * TASKS_PER_BLOCK);
#pragma unroll 1
    for (int t = blockIdx.z * TASKS_PER_BLOCK; t < end; t++) {
        const int flips = args.tasks[t].flips, spectrum = (args.tasks[t].pair - args.first_pair) * FIELDS + field;
        float2 v[Z1];
        load_template(v, (const float2 *)args.templates + size_t(spectrum) * VOXELS, at, flips);
        if (!HOLDS_TARGET)
            gather(target, targets, Z_REST * PLANE);
        if (has_poles)
            add_poles(v, (const float2 *)args.poles + 3 * spectrum, at, flips);
#pragma unroll
        for (int m = 0; m < Z1; m++)
            v[m] = times_conj(v[m], target[m]);
        dft_stage<Z1, Z_REST, SIGN>(v, at.j);
        __syncthreads();
        if (loads)
            scatter(v, tile + at.j / Z3 * GROUP_PITCH + threadIdx.x % (Z3 * LAYER), Z2 * GROUP_PITCH);
        __syncthreads();
        if (Z2 > 1) {
            each_item<Z1 * Z3 * LAYER, COLUMN_THREADS>([&](unsigned item, int) {
                unsigned k = item / (Z3 * LAYER), place = item % (Z3 * LAYER);
                stage_in_place<Z2, Z3>(tile + k * Z2 * GROUP_PITCH + place, GROUP_PITCH, place / LAYER);
            });
            __syncthreads();
        }
        float2 *out = (float2 *)args.products + (size_t(t) * NZ * SPLIT * FIELDS + field) * SHEET_PITCH +
                      (strip * COLUMNS + threadIdx.x % COLUMNS);
        each_item<LAST_ITEMS, COLUMN_THREADS>([&](unsigned item, int round) {
            if (SHEET_PITCH % COLUMNS == 0 || strip * COLUMNS + item % COLUMNS < SHEET_PITCH)
                finish_columns(tile + item / COLUMNS * GROUP_PITCH + item % COLUMNS,
                               out + first_plane_of(item / COLUMNS) * (SPLIT * FIELDS * SHEET_PITCH), column / NX,
                               live[round]);
        });
    }
}

/* ---- A sheet's transform, and its scores: ROWS = Y1 Y2, NX = X1 X2 ---- */

constexpr int ROW_PITCH = NX | 1; /* odd, so that neither rows nor columns share banks */

/* Leaves all but the last stage along x done, in the tile. */
DFT_INLINE void transform_sheet(const float2 *sheet) {
    each_item<Y2 * NX, SHEET_THREADS>([&](unsigned item, int) {
        float2 v[Y1];
#pragma unroll
        for (int m = 0; m < Y1; m++)
            v[m] = __ldcs(sheet + item + m * Y2 * NX);
        dft_stage<Y1, Y2, SIGN>(v, item / NX);
        scatter(v, tile + item / NX * ROW_PITCH + item % NX, Y2 * ROW_PITCH);
    });
    __syncthreads();
    if (Y2 > 1) {
        each_item<Y1 * NX, SHEET_THREADS>([&](unsigned item, int) {
            stage_in_place<Y2, 1>(tile + item / NX * Y2 * ROW_PITCH + item % NX, ROW_PITCH, 0);
        });
        __syncthreads();
    }
    if (X1 > 1) {
        each_item<X2 * ROWS, SHEET_THREADS>([&](unsigned item, int) {
            stage_in_place<X1, X2>(tile + item % ROWS * ROW_PITCH + item / ROWS, X2, item / ROWS);
        });
        __syncthreads();
    }
}

DFT_INLINE void prefetch_sheet(const float2 *sheet) {
#ifdef __CUDA_ARCH__
    each_item<SHEET_PITCH / 16, SHEET_THREADS>(
        [&](unsigned item, int) { asm volatile("prefetch.global.L2 [%0];" ::"l"(sheet + 16 * item)); });
#endif
}

/* A block takes one sheet of one task through the three fields. Best is [NZ, SPLIT, NX, ROWS]. */
extern "C" __global__ void __launch_bounds__(SHEET_THREADS, SHEET_BLOCKS) score(CorrelateArgs args) {
    if (!args.live_planes[blockIdx.y / SPLIT])
        return;
    const float2 *sheet =
        (const float2 *)args.products + (size_t(blockIdx.x) * NZ * SPLIT + blockIdx.y) * FIELDS * SHEET_PITCH;
    unsigned long long *best = (unsigned long long *)args.best + blockIdx.y * SHEET;
    const Normaliser normaliser(args, args.tasks[blockIdx.x]);
    float2 factors[(X1 * ROWS - 1) / SHEET_THREADS + 1][X2];
#pragma unroll 1
    for (int field = 0; field < FIELDS; field++, sheet += SHEET_PITCH) {
        if (field + 1 < FIELDS)
            prefetch_sheet(sheet + SHEET_PITCH);
        transform_sheet(sheet);
        each_item<X1 * ROWS, SHEET_THREADS>([&](unsigned item, int round) {
            float2 v[X2], (&kept)[X2] = factors[round];
            gather(v, tile + item % ROWS * ROW_PITCH + item / ROWS * X2, 1);
            dft<X2, SIGN>(v);
            if (field == FIELD_MASK) {
#pragma unroll
                for (int k = 0; k < X2; k++)
                    kept[k] = v[k];
            } else if (field == FIELD_MASK_SQUARED) {
#pragma unroll
                for (int k = 0; k < X2; k++)
                    kept[k] = normaliser.factors(kept[k], v[k]);
            } else {
                const SearchTask task = args.tasks[blockIdx.x];
                float held[X2];
#pragma unroll
                for (int k = 0; k < X2; k++)
                    held[k] = __ldcg((const float *)(best + item + k * X1 * ROWS) + 1);
#pragma unroll
                for (int k = 0; k < X2; k++)
                    offer(best + item + k * X1 * ROWS, held[k], scores_of(v[k], kept[k]), task);
            }
        });
        __syncthreads();
    }
}
