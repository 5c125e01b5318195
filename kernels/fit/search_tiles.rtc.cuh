/* The search's FFTs in shared memory, fused with the spectrum product and the score.
 *
 * A correlation crosses device memory once. `multiply` forms the product and transforms it along z; `score` finishes
 * one plane in shared memory. Where a plane is too large for that, `multiply` also does the first stage along y, of
 * radix SPLIT, which leaves SPLIT independent sheets: sheet c holds the rows c, c + SPLIT, ...
 * Where even the columns of all the sheets are too many for a block, `split_planes` does that stage in a second
 * crossing.
 *
 * search_tiles.c defines the members of its Tiling. */
#include "fit/search_copies.rtc.cuh"
#include "fit/search_middle.rtc.cuh"

constexpr int ROWS = NY / SPLIT, SHEET = ROWS * NX, SHEET_PITCH = (SHEET + 15) / 16 * 16;

/* A task, by its number in the batch. Their products follow each other in that order. */
struct TaskPlace {
    int frame, task;
};

DFT_INLINE TaskPlace find_task(const SearchBatch &batch, int number) {
    TaskPlace place = {0, number};
    while (place.task >= batch.frames[place.frame].task_count)
        place.task -= batch.frames[place.frame++].task_count;
    return place;
}

struct LivePlanes {
    bool at[MOST_FRAMES][NZ];

    void fill(const SearchBatch &batch) {
        for (unsigned i = threadIdx.x; i < batch.count * NZ; i += blockDim.x)
            at[i / NZ][i % NZ] = batch.frames[i / NZ].live_planes[i % NZ];
    }
};

/* ---- The product, and its transform along z: NZ = Z1 Z2 Z3 ---- */

constexpr int WIDTH = PLANE / FUSED; /* how many columns there are to take */
constexpr int Z_REST = Z2 * Z3, LAYER = FUSED * COLUMNS;
constexpr int LAST_ITEMS = Z1 * Z2 * COLUMNS, LEVELS = (WIDTH - 1) / (NEIGHBOURS * COLUMNS) + 1;

/* A thread's place in the first stage, where it holds the frequencies kz = m Z_REST + j. */
struct Frequency {
    int kx, ky, j;
};

DFT_INLINE void load_template(float2 (&v)[Z1], const float2 *spectrum, Frequency at, int flips) {
    int kx = mirrored(at.kx, NX, flips & 1), ky = mirrored(at.ky, NY, flips & 2);
    int kz = flips & 4 ? NZ - at.j : at.j, step = (flips & 4 ? -Z_REST : Z_REST) * PLANE;
    const float2 *column = spectrum + (ky * NX + kx);
    v[0] = __ldg(column + (kz == NZ ? 0 : kz * PLANE));
#pragma unroll
    for (int m = 1; m < Z1; m++)
        v[m] = __ldg(column + (kz * PLANE + m * step));
}

/* Beyond NZ / 2, a target's spectrum is the conjugate of that at the opposite frequency. */
DFT_INLINE bool is_opposite(int m, Frequency at) {
    return m * Z_REST > NZ / 2 || (m * Z_REST + Z_REST - 1 > NZ / 2 && m * Z_REST + at.j > NZ / 2);
}

DFT_INLINE void load_target(float2 (&v)[Z1], const float2 *spectrum, Frequency at) {
    const float2 *same = spectrum + (at.j * PLANE + at.ky * NX + at.kx);
    const float2 *opposite =
        spectrum + ((NZ - at.j) * PLANE + mirrored(at.ky, NY, true) * NX + mirrored(at.kx, NX, true));
#pragma unroll
    for (int m = 0; m < Z1; m++)
        v[m] = __ldg(is_opposite(m, at) ? opposite - m * Z_REST * PLANE : same + m * Z_REST * PLANE);
}

DFT_INLINE void add_poles(float2 (&v)[Z1], const float2 *poles, Frequency at, int flips) {
    float2 across = pole_term(poles, flips, 0, at.kx) + pole_term(poles, flips, 1, at.ky);
    float2 along = pole_term(poles, flips, 2, at.j);
#pragma unroll
    for (int m = 0; m < Z1; m++)
        v[m] = v[m] + (m * Z_REST % 2 ? across - along : across + along);
}

/* The last stage along z and the first along y. `live` begins at the first of their planes. */
DFT_INLINE void finish_columns(const float2 *held, float2 *out, int row, const bool *live) {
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
        stage<FUSED, ROWS>(sheets, row);
        const bool is_live = live[k * Z1 * Z2];
#pragma unroll
        for (int d = 0; d < FUSED; d++) {
            float2 *to = out + (k * Z1 * Z2 * SPLIT + d) * (FIELDS * SHEET_PITCH);
            if (is_live)
                __stcs(to, sheets[d]);
        }
    }
}

DFT_INLINE int first_plane_of(unsigned group) {
    return group / Z2 + group % Z2 * Z1;
}

/* A task, as `multiply` sees it. */
struct ColumnTask {
    const float2 *spectrum, *poles; /* `poles` is NULL unless the template reaches them */
    const float2 *target;           /* NULL if it is that of the task before */
    float2 *product;
    int frame, flips;
};

DFT_INLINE ColumnTask column_task(const SearchBatch &batch, int number, int field, bool is_first) {
    const TaskPlace place = find_task(batch, number);
    const CorrelateArgs &frame = batch.frames[place.frame];
    const SearchTask task = frame.tasks[place.task];
    const size_t spectrum = (task.pair - frame.first_pair) * FIELDS + field;
    const float2 *target = (const float2 *)frame.targets + (field == FIELD_MASK_SQUARED) * TARGET_PLANES * PLANE;
    return {(const float2 *)frame.templates + spectrum * VOXELS,
            reaches_poles(*frame.reach) ? (const float2 *)frame.poles + 3 * spectrum : nullptr,
            is_first || place.task == 0 ? target : nullptr,
            (float2 *)frame.products + (size_t(place.task) * NZ * SPLIT * FIELDS + field) * SHEET_PITCH,
            place.frame,
            task.flips};
}

/* A block takes COLUMNS columns of each sheet through several tasks of one field, with the frame's target in registers.
 * A level is NEIGHBOURS strips, which make about a row. Blocks count [level, tasks, field, side, NEIGHBOURS], where the
 * second side is the level's mirror image, and the fields that share a target are next to each other. So all that read
 * a part of a spectrum, flipped or not, find it in the cache.
 * The tile is [Z1 Z2][GROUP_PITCH], and a group is [Z3][FUSED][COLUMNS].
 * Products are [task, NZ, SPLIT, FIELDS, SHEET_PITCH]. */
extern "C" __global__ void __launch_bounds__(COLUMN_THREADS, COLUMN_BLOCKS)
    multiply(const __grid_constant__ SearchBatch batch) {
    __shared__ ColumnTask agenda[TASKS_PER_BLOCK];
    __shared__ LivePlanes live;
    const unsigned side = blockIdx.x / NEIGHBOURS % 2, within = blockIdx.x % NEIGHBOURS;
    const unsigned level = !side ? blockIdx.z : blockIdx.z ? LEVELS - blockIdx.z : LEVELS % 2 ? LEVELS : LEVELS / 2;
    const unsigned strip = level * NEIGHBOURS + within, field = (blockIdx.x / NEIGHBOURS / 2 + FIELD_TEMPLATE) % FIELDS;
    const int first = batch.tasks * blockIdx.y / gridDim.y, count = batch.tasks * (blockIdx.y + 1) / gridDim.y - first;
    if (strip * COLUMNS >= WIDTH)
        return;
    const unsigned column = min(strip * COLUMNS + threadIdx.x % COLUMNS, WIDTH - 1U);
    const bool loads = Z_REST * LAYER == COLUMN_THREADS || threadIdx.x < Z_REST * LAYER;
    const Frequency at = {int(column % NX), int(threadIdx.x / COLUMNS % FUSED * ROWS + column / NX),
                          int(loads ? threadIdx.x / LAYER : 0)};
    if (threadIdx.x < count)
        agenda[threadIdx.x] = column_task(batch, first + threadIdx.x, field, threadIdx.x == 0);
    live.fill(batch);
    copy_twiddles<Z1, Z_REST, COLUMN_THREADS>();
    copy_twiddles<Z2, Z3, COLUMN_THREADS>();
    copy_twiddles<FUSED, ROWS, COLUMN_THREADS>();
    __syncthreads();

    float2 v[Z1], target[Z1];
    const auto load = [&](int t) {
        load_template(v, agenda[t].spectrum, at, agenda[t].flips);
        if (agenda[t].target)
            load_target(target, agenda[t].target, at);
    };
    if (COLUMNS_AHEAD)
        load(0);
#pragma unroll 1
    for (int t = 0; t < count; t++) {
        if (!COLUMNS_AHEAD)
            load(t);
        if (agenda[t].poles)
            add_poles(v, agenda[t].poles, at, agenda[t].flips);
#pragma unroll
        for (int m = 0; m < Z1; m++)
            v[m] = times_conj(v[m], {target[m].x, is_opposite(m, at) ? -target[m].y : target[m].y});
        stage<Z1, Z_REST>(v, at.j);
        __syncthreads();
        if (loads)
            scatter(v, tile + at.j / Z3 * GROUP_PITCH + threadIdx.x % (Z3 * LAYER), Z2 * GROUP_PITCH);
        if (COLUMNS_AHEAD && t + 1 < count)
            load(t + 1);
        __syncthreads();
        if (Z2 > 1) {
            each_item<Z1 * Z3 * LAYER, COLUMN_THREADS>([&](unsigned item, int) {
                unsigned k = item / (Z3 * LAYER), place = item % (Z3 * LAYER);
                stage_in_place<Z2, Z3>(tile + k * Z2 * GROUP_PITCH + place, GROUP_PITCH, place / LAYER);
            });
            __syncthreads();
        }
        float2 *out = agenda[t].product + (column / SHEET * (FIELDS * SHEET_PITCH) + column % SHEET);
        each_item<LAST_ITEMS, COLUMN_THREADS>([&](unsigned item, int) {
            if (WIDTH % COLUMNS == 0 || strip * COLUMNS + item % COLUMNS < WIDTH)
                finish_columns(tile + item / COLUMNS * GROUP_PITCH + item % COLUMNS,
                               out + first_plane_of(item / COLUMNS) * (SPLIT * FIELDS * SHEET_PITCH), column / NX,
                               live.at[agenda[t].frame] + first_plane_of(item / COLUMNS));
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
    if (FUSED == SPLIT || task >= args.task_count || point >= SHEET || !args.live_planes[blockIdx.y])
        return;
    float2 v[SPLIT], *first = (float2 *)args.products + point;
    first += (size_t(task * NZ + blockIdx.y) * (SPLIT * FIELDS) + field) * SHEET_PITCH;
    gather(v, first, FIELDS * SHEET_PITCH);
    dft_stage<SPLIT, ROWS, SIGN>(v, point / NX);
    scatter(v, first, FIELDS * SHEET_PITCH);
}

/* ---- A sheet's transform, and its scores: ROWS = Y1 Y2, NX = X1 X2 ---- */

constexpr bool STAGED = SHEET_STAGED && HAS_BULK_COPIES;
constexpr int SHEETS = NZ * SPLIT, SHEET_BYTES = SHEET_PITCH * sizeof(float2);
constexpr int FIRST_ROUNDS = (Y2 * NX - 1) / SHEET_THREADS + 1;

DFT_INLINE void load_sheet(float2 (&v)[FIRST_ROUNDS][Y1], const float2 *sheet) {
    each_item<Y2 * NX, SHEET_THREADS>([&](unsigned item, int round) {
#pragma unroll
        for (int m = 0; m < Y1; m++)
            v[round][m] = STAGED ? sheet[item + m * Y2 * NX] : __ldcs(sheet + item + m * Y2 * NX);
    });
}

DFT_INLINE void prefetch_sheet(const float2 *sheet) {
#ifdef __CUDA_ARCH__
    each_item<SHEET_PITCH / 16, SHEET_THREADS>(
        [&](unsigned item, int) { asm volatile("prefetch.global.L2 [%0];" ::"l"(sheet + 16 * item)); });
#endif
}

/* Items are the sheets of the batch's tasks, [SHEETS, task]. The blocks take them in turn. */
struct Item {
    unsigned number;
    const float2 *fields; /* NULL after the last */
    TaskPlace place;
    int sheet;
};

/* The block's first item, from `number` on, whose plane is live. */
DFT_INLINE Item find_item(const SearchBatch &batch, const LivePlanes &live, unsigned number) {
    for (; number < SHEETS * batch.tasks; number += gridDim.x) {
        const unsigned sheet = number / batch.tasks, task = number % batch.tasks;
        const TaskPlace place = find_task(batch, task);
        const float2 *products = (const float2 *)batch.frames[0].products;
        if (live.at[place.frame][sheet / SPLIT])
            return {number, products + size_t(task * SHEETS + sheet) * (FIELDS * SHEET_PITCH), place, int(sheet)};
    }
    return {};
}

/* Best is [NZ, SPLIT, NX, ROWS]. */
DFT_INLINE unsigned long long *best_of(const SearchBatch &batch, const Item &item) {
    return (unsigned long long *)batch.frames[item.place.frame].best + item.sheet * SHEET;
}

/* The last stage. `kept` goes from the first field to the last. */
DFT_INLINE void finish_row(const SearchBatch &batch, const Item &item, int field, unsigned row, float2 (&kept)[X2]) {
    const CorrelateArgs &frame = batch.frames[item.place.frame];
    float2 v[X2];
    gather(v, tile + row % ROWS * ROW_PITCH + row / ROWS * X2, 1);
    dft<X2, SIGN>(v);
    if (field == FIELD_MASK) {
#pragma unroll
        for (int k = 0; k < X2; k++)
            kept[k] = v[k];
    } else if (field == FIELD_MASK_SQUARED) {
        const Normaliser normaliser(frame, frame.tasks[item.place.task]);
#pragma unroll
        for (int k = 0; k < X2; k++)
            kept[k] = normaliser.factors(kept[k], v[k]);
    } else {
        const SearchTask task = frame.tasks[item.place.task];
        unsigned long long *best = best_of(batch, item) + row;
#pragma unroll
        for (int k = 0; k < X2; k++) {
            v[k] = scores_of(v[k], kept[k]);
            kept[k].x = __ldcg((const float *)(best + k * X1 * ROWS) + 1); /* what is held */
        }
#pragma unroll
        for (int k = 0; k < X2; k++)
            offer(best + k * X1 * ROWS, kept[k].x, v[k], task);
    }
}

/* A block takes each of its items through the three fields. The next field meanwhile arrives in shared memory, after
 * the tile, if it is STAGED; in registers, with SHEET_AHEAD; or else in the L2 cache. */
extern "C" __global__ void __launch_bounds__(SHEET_THREADS, SHEET_BLOCKS)
    score(const __grid_constant__ SearchBatch batch) {
    __shared__ LivePlanes live;
    __shared__ Item items[2];
    __shared__ BulkCopy copy;
    float2 *landing = tile + (ROWS * ROW_PITCH + 15) / 16 * 16;
    live.fill(batch);
    copy_middle_twiddles<Y1, Y2, X1, X2, SHEET_THREADS>();
    __syncthreads();
    if (threadIdx.x == 0) {
        items[0] = find_item(batch, live, blockIdx.x);
        if (STAGED && items[0].fields) {
            copy.open();
            copy.start(landing, items[0].fields, SHEET_BYTES);
        }
    }
    __syncthreads();
    float2 loaded[FIRST_ROUNDS][Y1], factors[(X1 * ROWS - 1) / SHEET_THREADS + 1][X2];
    if (!STAGED && SHEET_AHEAD && items[0].fields)
        load_sheet(loaded, items[0].fields);
#pragma unroll 1
    for (unsigned round = 0; items[round % 2].fields; round++) {
        const Item &item = items[round % 2];
        Item &next = items[~round % 2];
        const auto sheet_at = [&](int field) {
            return field < FIELDS ? item.fields + field * SHEET_PITCH
                   : next.fields  ? next.fields + (field - FIELDS) * SHEET_PITCH
                                  : nullptr;
        };
        /* Unrolling saves registers, but blocks that are out of step would crowd the instruction cache. */
#pragma unroll(SHEET_BLOCKS == 1 ? FIELDS : 1)
        for (int field = 0; field < FIELDS; field++) {
            if (STAGED)
                copy.wait(round * FIELDS + field);
            if (STAGED || !SHEET_AHEAD)
                load_sheet(loaded, STAGED ? landing : sheet_at(field));
            if (!STAGED && !SHEET_AHEAD && sheet_at(field + 1))
                prefetch_sheet(sheet_at(field + 1));
            each_item<Y2 * NX, SHEET_THREADS>([&](unsigned, int part) { dft<Y1, SIGN>(loaded[part]); });
            __syncthreads();
            if (STAGED && threadIdx.x == 0 && sheet_at(field + 1))
                copy.start(landing, sheet_at(field + 1), SHEET_BYTES);
            each_item<Y2 * NX, SHEET_THREADS>([&](unsigned column, int part) {
                scatter(loaded[part], tile + column / NX * Y1 * ROW_PITCH + column % NX, ROW_PITCH);
            });
            if (!STAGED && SHEET_AHEAD && sheet_at(field + 1))
                load_sheet(loaded, sheet_at(field + 1));
            __syncthreads();
            middle_stages<Y1, Y2, X1, X2, ROW_PITCH, SHEET_THREADS>(tile);
            if (threadIdx.x == SHEET_THREADS - 1) {
                if (field == 0)
                    next = find_item(batch, live, item.number + gridDim.x);
                if (field == 1 && SHEET % 2 == 0)
                    prefetch_bulk(best_of(batch, item), SHEET * sizeof(long long));
            }
            __syncthreads();
            each_item<X1 * ROWS, SHEET_THREADS>(
                [&](unsigned row, int part) { finish_row(batch, item, field, row, factors[part]); });
        }
    }
}
