/* The search's FFTs in shared memory, fused with the spectrum product and the score.
 *
 * A correlation crosses device memory once. `multiply` forms the product and transforms it along z; `score` finishes
 * one plane in shared memory. Where a plane is too large for that, `multiply` also does the first stage along y, of
 * radix SPLIT, which leaves SPLIT independent sheets: sheet c holds the rows c, c + SPLIT, ...
 * Every stage works in place, so results come out with their digits reversed, and stay so.
 *
 * search_tiles.c defines the sides NZ, NY and NX and the members of its Tiling. */
#include "common/dft.rtc.cuh"
#include "fit/search_tiles.rtc.h"

constexpr int SIGN = 1;
constexpr int PLANE = NY * NX, VOXELS = NZ * PLANE, RADIUS = (NZ < NY && NZ < NX ? NZ : NY < NX ? NY : NX) / 2;
constexpr int ROWS = NY / SPLIT, SHEET = ROWS * NX, SHEET_PITCH = (SHEET + 15) / 16 * 16;

extern __shared__ float2 tile[];

/* Calls body(item, round) for each item, with the rounds unrolled. */
template <int ITEMS, int THREADS, class Body>
DFT_INLINE void each_item(Body body) {
#pragma unroll
    for (int round = 0; round * THREADS < ITEMS; round++) {
        unsigned item = round * THREADS + threadIdx.x;
        if ((round + 1) * THREADS <= ITEMS || item < ITEMS)
            body(item, round);
    }
}

template <int N>
DFT_INLINE void gather(float2 (&v)[N], const float2 *from, int stride) {
#pragma unroll
    for (int m = 0; m < N; m++)
        v[m] = from[m * stride];
}

template <int N>
DFT_INLINE void scatter(const float2 (&v)[N], float2 *to, int stride) {
#pragma unroll
    for (int m = 0; m < N; m++)
        to[m * stride] = v[m];
}

template <int A, int B>
DFT_INLINE void stage_in_place(float2 *at, int stride, int j) {
    float2 v[A];
    gather(v, at, stride);
    dft_stage<A, B, SIGN>(v, j);
    scatter(v, at, stride);
}

/* ---- Spectra of the templates and targets ---- */

DFT_INLINE int square_distance(int i, int n) {
    return min(i, n - i) * min(i, n - i);
}

/* Transforms the lines along one axis, in place. Points further than `reach` from voxel 0, along this axis and
 * those still to come, are 0: they are not read, and lines of nothing else are not written. */
template <int N, int A, int STRIDE, class Distance>
DFT_INLINE void transform_lines(const TransformArgs &args, Distance distance_of_line) {
    constexpr int B = N / A, L = LINES_PER_BLOCK, PITCH = L + 1;
    float2 *volume = (float2 *)args.volumes + size_t(blockIdx.y) * VOXELS;
    const int reach = args.reach ? *args.reach : 0x7fffffff;
    /* Neighbouring threads take neighbours in memory. */
    auto each_line = [&](auto parts, auto body) {
        constexpr int PARTS = decltype(parts)::value;
        each_item<L * PARTS, LINE_THREADS>([&](unsigned item, int) {
            unsigned local = STRIDE == 1 ? item / PARTS : item % L, line = blockIdx.x * L + local;
            if (line < VOXELS / N && distance_of_line(line) <= reach)
                body(volume + line / STRIDE * (N * STRIDE) + line % STRIDE, tile + local,
                     STRIDE == 1 ? item % PARTS : item / L, reach - distance_of_line(line));
        });
    };
    each_line(Constant<B>{}, [&](const float2 *line, float2 *held, int j, int room) {
        float2 v[A];
#pragma unroll
        for (int m = 0; m < A; m++)
            v[m] = square_distance(m * B + j, N) <= room ? line[(m * B + j) * STRIDE] : float2{0, 0};
        dft_stage<A, B, SIGN>(v, j);
        scatter(v, held + j * PITCH, B * PITCH);
    });
    __syncthreads();
    each_line(Constant<A>{}, [&](float2 *line, const float2 *held, int k, int) {
        float2 v[B];
        gather(v, held + k * B * PITCH, PITCH);
        dft<B, SIGN>(v);
        scatter(v, line + k * STRIDE, A * STRIDE);
    });
}

extern "C" __global__ void __launch_bounds__(LINE_THREADS) transform_x(TransformArgs args) {
    transform_lines<NX, LINE_RADIX_X, 1>(
        args, [](unsigned line) { return square_distance(line / NY, NZ) + square_distance(line % NY, NY); });
}

extern "C" __global__ void __launch_bounds__(LINE_THREADS) transform_y(TransformArgs args) {
    transform_lines<NY, LINE_RADIX_Y, NX>(args, [](unsigned line) { return square_distance(line / NX, NZ); });
}

extern "C" __global__ void __launch_bounds__(LINE_THREADS) transform_z(TransformArgs args) {
    transform_lines<NZ, LINE_RADIX_Z, PLANE>(args, [](unsigned) { return 0; });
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
    auto term = [&](int axis, int k) { return (flips >> axis & 1 ? k % 2 ? -1.0f : 1.0f : 0.0f) * poles[axis]; };
    float2 across = term(0, at.kx) + term(1, at.ky), along = term(2, at.j);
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
    const bool has_poles = (NX == 2 * RADIUS || NY == 2 * RADIUS || NZ == 2 * RADIUS) && *args.reach >= RADIUS * RADIUS;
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
            v[m] = v[m] * float2{target[m].x, -target[m].y};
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

DFT_INLINE float variance_of(float squares, float square_of_sum) {
    const float variance = squares - square_of_sum;
    return variance > ROUND_OFF_EPSILONS * 0x1p-23f * square_of_sum ? variance : 0;
}

/* `best` holds a score's bits above the complement of its index, so the largest key wins in any order of arrival. */
DFT_INLINE void offer(unsigned long long *best, float held, float2 correlation, float2 variance, float least,
                      const SearchTask &task) {
    float first = task.index[0] >= 0 && variance.x > least ? correlation.x * rsqrtf(variance.x) : 0;
    float second = task.index[1] >= 0 && variance.y > least ? correlation.y * rsqrtf(variance.y) : 0;
    float score = fmaxf(first, second);
    if (score >= held && score > 0) {
        unsigned index = min(first == score ? task.index[0] : ~0U, second == score ? task.index[1] : ~0U);
        atomicMax(best, (unsigned long long)__float_as_uint(score) << 32 | ~index);
    }
}

/* A block takes one sheet of one task through the three fields. Best is [NZ, SPLIT, NX, ROWS]. */
extern "C" __global__ void __launch_bounds__(SHEET_THREADS, SHEET_BLOCKS) score(CorrelateArgs args) {
    if (!args.live_planes[blockIdx.y / SPLIT])
        return;
    const float2 *sheet =
        (const float2 *)args.products + (size_t(blockIdx.x) * NZ * SPLIT + blockIdx.y) * FIELDS * SHEET_PITCH;
    unsigned long long *best = (unsigned long long *)args.best + blockIdx.y * SHEET;
    const float count = ((const float *)args.norms)[0], least = ((const float *)args.norms)[1];
    float2 variance[(X1 * ROWS - 1) / SHEET_THREADS + 1][X2];
#pragma unroll 1
    for (int field = 0; field < FIELDS; field++, sheet += SHEET_PITCH) {
        if (field + 1 < FIELDS)
            prefetch_sheet(sheet + SHEET_PITCH);
        transform_sheet(sheet);
        each_item<X1 * ROWS, SHEET_THREADS>([&](unsigned item, int round) {
            float2 v[X2], (&kept)[X2] = variance[round];
            gather(v, tile + item % ROWS * ROW_PITCH + item / ROWS * X2, 1);
            dft<X2, SIGN>(v);
            if (field == FIELD_MASK) {
#pragma unroll
                for (int k = 0; k < X2; k++)
                    kept[k] = {v[k].x * v[k].x, v[k].y * v[k].y};
            } else if (field == FIELD_MASK_SQUARED) {
#pragma unroll
                for (int k = 0; k < X2; k++)
                    kept[k] = {variance_of(count * v[k].x, kept[k].x), variance_of(count * v[k].y, kept[k].y)};
            } else {
                const SearchTask task = args.tasks[blockIdx.x];
                float held[X2];
#pragma unroll
                for (int k = 0; k < X2; k++)
                    held[k] = __ldcg((const float *)(best + item + k * X1 * ROWS) + 1);
#pragma unroll
                for (int k = 0; k < X2; k++)
                    offer(best + item + k * X1 * ROWS, held[k], v[k], kept[k], least, task);
            }
        });
        __syncthreads();
    }
}
