/* The search on grids whose planes fit in shared memory, but whose lines are too long for one thread.
 *
 * As in search_planes.rtc.cuh, `multiply` takes products back along y and x, and `score` finishes along z the lines
 * that have an active voxel. A plane takes three stages, of Y1, Y2 X1 and X2 points, and a line two, of Z1 and Z2.
 * search_stages.c defines those lengths, and the threads and blocks. */
#include "fit/search_lines.rtc.cuh"
#include "fit/search_middle.rtc.cuh"

constexpr int Y2 = NY / Y1, Z2 = NZ / Z1, TILE = NY * PITCH, FLIPS = 8;

/* ---- The products ---- */

/* The threads that take a line: whole halves of warps, which share no banks, if that leaves enough of them. */
constexpr int padded(int points, int lines) {
    return (points + 15) / 16 * 16 * lines <= THREADS ? (points + 15) / 16 * 16 : points;
}

constexpr int ROW_THREADS = padded(NX, Y2), COLUMN_THREADS = padded(NY, X1);

/* A task, as one block sees it. */
struct PlaneTask {
    const float2 *target;
    float2 *product;
    int frame, flips;
    int target_flips; /* along x and y; and along z if it is read at the opposite frequency, and so conjugated */
};

/* What a block does: some of the tasks of one plane of one field of one pair. */
struct Agenda {
    PlaneTask tasks[MOST_FRAMES * FLIPS];
    int task_with[MOST_FRAMES * FLIPS]; /* by frame and flips; -1 for none */
    alignas(16) int start[MOST_FRAMES][X1][(X2 + 3) / 4 * 4];

    /* Returns how many tasks the pair has. */
    int fill(const SearchBatch &batch, int pair, int field, int kz) {
        const int own = threadIdx.x;
        if (own < MOST_FRAMES * FLIPS)
            task_with[own] = -1;
        __syncthreads();
#pragma unroll 1
        for (int i = own; i < batch.count * int(sizeof start[0] / 4); i += THREADS)
            (&start[0][0][0])[i] =
                ((const int *)batch.frames[i / (sizeof start[0] / 4)].lines)[i % (sizeof start[0] / 4)];
#pragma unroll 1
        for (int frame = own % 8; frame < batch.count; frame += 8)
#pragma unroll 1
            for (int t = own / 8; t < batch.frames[frame].task_count; t += THREADS / 8) {
                const SearchTask task = batch.frames[frame].tasks[t];
                if (task.pair - batch.frames[0].first_pair == pair)
                    task_with[frame * FLIPS + task.flips] = t;
            }
        __syncthreads();
        const bool found = own < MOST_FRAMES * FLIPS && task_with[own] >= 0;
        if (found) {
            const CorrelateArgs &frame = batch.frames[own / FLIPS];
            const int plane = mirrored(kz, NZ, own & 4);
            const bool opposite = plane >= TARGET_PLANES;
            int rank = 0;
#pragma unroll 4
            for (int before = 0; before < own; before++)
                rank += task_with[before] >= 0;
            tasks[rank] = {(const float2 *)frame.targets +
                               ((field == FIELD_MASK_SQUARED) * TARGET_PLANES + mirrored(plane, NZ, opposite)) * PLANE,
                           (float2 *)frame.products +
                               ((task_with[own] * FIELDS + field) * NZ + plane) * size_t(LINE_PITCH),
                           own / FLIPS, own % FLIPS, own % 4 ^ (opposite ? FLIPS - 1 : 0)};
        }
        return __syncthreads_count(found);
    }
};

/* In the first stage a thread has the rows j, j + Y2... of column x. */
DFT_INLINE void load_template(float2 (&v)[Y1], const float2 *plane, int reach, int x, int j) {
    const int room = reach - square_distance(x, NX);
#pragma unroll
    for (int m = 0; m < Y1; m++)
        v[m] = square_distance(m * Y2 + j, NY) <= room ? __ldcg(plane + (m * Y2 + j) * NX + x) : float2{0, 0};
}

/* The template stays where it is, so a flip reads the target in a mirror. */
DFT_INLINE void load_target(float2 (&v)[Y1], const PlaneTask &task, int x, int j) {
    const float2 *column = task.target + mirrored(x, NX, task.target_flips & 1);
    v[0] = __ldcg(column + mirrored(j, NY, task.target_flips & 2) * NX);
    if (task.target_flips & 2) {
#pragma unroll
        for (int m = 1; m < Y1; m++)
            v[m] = __ldcg(column - j * NX + (NY - m * Y2) * NX);
    } else {
#pragma unroll
        for (int m = 1; m < Y1; m++)
            v[m] = __ldcg(column + j * NX + m * Y2 * NX);
    }
}

/* `poles` is NULL unless the template reaches them. */
DFT_INLINE void multiply_column(float2 (&v)[Y1], const float2 (&spectrum)[Y1], const float2 *poles, int flips,
                                bool opposite, int x, int j, int kz) {
    if (poles) {
        const float2 across = pole_term(poles, flips, 0, x) + pole_term(poles, flips, 2, kz);
        const float2 along = pole_term(poles, flips, 1, j), terms[] = {across + along, across - along};
#pragma unroll
        for (int m = 0; m < Y1; m++)
            v[m] = times_conj(spectrum[m] + terms[m * Y2 % 2], {v[m].x, opposite ? -v[m].y : v[m].y});
    } else if (opposite) {
#pragma unroll
        for (int m = 0; m < Y1; m++)
            v[m] = spectrum[m] * v[m];
    } else {
#pragma unroll
        for (int m = 0; m < Y1; m++)
            v[m] = times_conj(spectrum[m], v[m]);
    }
}

/* Waits for the middle stages, and gives `use` the points x = k, k + X1... of each row y, where they were in the plane,
 * and which of them are kept. A flip along y is undone here. */
template <class Use>
DFT_INLINE void last_stage(float2 *plane, int flips, const Lines &lines, Use use) {
    unsigned kept[(X1 * COLUMN_THREADS - 1) / THREADS + 1];
    each_item<X1 * COLUMN_THREADS, THREADS>([&](unsigned item, int round) {
        kept[round] = __ldg(&lines.kept[item / COLUMN_THREADS][min(item % COLUMN_THREADS, NY - 1U)]);
    });
    __syncthreads();
    each_item<X1 * COLUMN_THREADS, THREADS>([&](unsigned item, int round) {
        const int y = item % COLUMN_THREADS, k = item / COLUMN_THREADS;
        if (y >= NY)
            return;
        float2 row[X2], *place = plane + mirrored(y, NY, flips & 2) * PITCH + k * X2;
        gather(row, place, 1);
        dft<X2, SIGN>(row);
        use(row, place, k, y, kept[round]);
    });
}

/* A block finishes the transform of one plane of a template, and keeps it in registers for the pair's tasks. Planes
 * are numbered [kz from both ends, field, pair], so that blocks that read the same planes of the targets run together.
 * Those of the last, partial wave are each divided among several blocks. */
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) multiply(const __grid_constant__ SharedBatch args) {
    __shared__ Agenda agenda;
    const SearchBatch &batch = args.batch;
    const int beyond = max(int(blockIdx.x) - args.whole, 0), shares = blockIdx.x < args.whole ? 1 : args.shares;
    const unsigned unit = blockIdx.x - beyond + beyond / shares, level = unit / batch.pairs / FIELDS;
    const int pair = unit % batch.pairs, field = unit / batch.pairs % FIELDS;
    const int kz = level % 2 ? NZ - 1 - level / 2 : level / 2, reach = *batch.frames[0].reach;
    const int x = min(threadIdx.x % ROW_THREADS, NX - 1U), j = min(threadIdx.x / ROW_THREADS, Y2 - 1U);
    const bool loads = threadIdx.x == j * ROW_THREADS + x;
    const float2 *poles = (const float2 *)batch.frames[0].poles + 3 * (pair * FIELDS + field);
    float2 v[Y1], spectrum[Y1];
    load_template(v, (const float2 *)batch.frames[0].templates + ((pair * FIELDS + field) * NZ + kz) * size_t(PLANE),
                  reach, x, j);
    copy_middle_twiddles<Y1, Y2, X1, X2, THREADS>();
    const int count = agenda.fill(batch, pair, field, kz);
    const int first = count * (beyond % shares) / shares, end = count * (beyond % shares + 1) / shares;
#pragma unroll
    for (int m = 0; m < Y1; m++) { /* the first turn transforms the template, as its product with 1 */
        spectrum[m] = v[m];
        v[m] = {1, 0};
    }
    if (first == end)
        return;
#pragma unroll 1
    for (int turn = first - 1; turn < end; turn++) {
        const bool multiplies = turn >= first;
        const PlaneTask &task = agenda.tasks[max(turn, first)], &next = agenda.tasks[min(turn + 1, end - 1)];
        const int flips = multiplies ? task.flips : 0;
        float2 *plane = tile + (turn & 1) * TILE;
        const bool opposite = HALVES_TARGETS && task.target_flips & 4;
        multiply_column(v, spectrum, reaches_poles(reach) ? poles : nullptr, flips, opposite, x, j, kz);
        dft<Y1, SIGN>(v);
        if (loads)
            scatter(v, plane + j * Y1 * PITCH + mirrored(x, NX, flips & 1), PITCH);
        load_target(v, next, x, j);
        __syncthreads();
        middle_stages<Y1, Y2, X1, X2, PITCH, THREADS>(plane);
        last_stage(plane, flips, *(const Lines *)batch.frames[task.frame].lines,
                   [&](float2(&row)[X2], float2 *place, int k, int y, unsigned kept) {
                       if (multiplies)
                           store_kept(task.product, agenda.start[task.frame][k], kept, y, row);
                       else
                           scatter(row, place, 1);
                   });
        if (!multiplies) {
            __syncthreads();
            gather(spectrum, plane + j * PITCH + x % X1 * X2 + x / X1, Y2 * PITCH);
        }
    }
}

/* ---- The scores ---- */

constexpr int SCORE_THREADS = Z1 * LINES;

/* The first stage, of all three fields at once so that many loads are in flight. The tile is [FIELDS, Z1, Z2, LINES].
 */
DFT_INLINE void start_lines(const float2 *line) {
    constexpr int ITEMS = FIELDS * Z2 * LINES;
    float2 v[(ITEMS - 1) / SCORE_THREADS + 1][Z1];
    each_item<ITEMS, SCORE_THREADS>([&](unsigned item, int round) {
        const float2 *from = line + (item / LINES / Z2 * NZ + item / LINES % Z2) * LINE_PITCH;
#pragma unroll
        for (int m = 0; m < Z1; m++)
            v[round][m] = __ldcs(from + m * Z2 * LINE_PITCH);
    });
    each_item<ITEMS, SCORE_THREADS>([&](unsigned item, int round) {
        dft_stage<Z1, Z2, SIGN>(v[round], item / LINES % Z2);
        scatter(v[round], tile + item / (Z2 * LINES) * (NZ * LINES) + item % (Z2 * LINES), Z2 * LINES);
    });
}

DFT_INLINE void finish_line(float2 (&v)[Z2], int field) {
    gather(v, tile + (field * NZ + threadIdx.x / LINES * Z2) * LINES + threadIdx.x % LINES, LINES);
    dft<Z2, SIGN>(v);
}

/* A block takes LINES lines of one task. Blocks count [frame, lines, task]. */
extern "C" __global__ void __launch_bounds__(SCORE_THREADS, SCORE_BLOCKS)
    score(const __grid_constant__ SearchBatch batch) {
    const CorrelateArgs &frame = batch.frames[blockIdx.z];
    const Lines &lines = *(const Lines *)frame.lines;
    if (blockIdx.x >= frame.task_count || blockIdx.y * LINES >= lines.count)
        return;
    /* Spare threads repeat the last line, which changes no maximum. */
    const int place = min(blockIdx.y * LINES + threadIdx.x % LINES, lines.count - 1);
    unsigned long long *best = (unsigned long long *)frame.best + lines.line_at[place] + threadIdx.x / LINES * PLANE;
    start_lines((const float2 *)frame.products + size_t(blockIdx.x) * (FIELDS * NZ * LINE_PITCH) + place);
    float held[Z2];
#pragma unroll
    for (int m = 0; m < Z2; m++)
        held[m] = __ldcg((const float *)(best + m * Z1 * PLANE) + 1);
    const SearchTask task = frame.tasks[blockIdx.x];
    const Normaliser normaliser(frame, task);
    __syncthreads();
    float2 factors[Z2], v[Z2];
    finish_line(factors, FIELD_MASK);
    finish_line(v, FIELD_MASK_SQUARED);
#pragma unroll
    for (int m = 0; m < Z2; m++)
        factors[m] = normaliser.factors(factors[m], v[m]);
    finish_line(v, FIELD_TEMPLATE);
#pragma unroll
    for (int m = 0; m < Z2; m++)
        offer(best + m * Z1 * PLANE, held[m], scores_of(v[m], factors[m]), task);
}
