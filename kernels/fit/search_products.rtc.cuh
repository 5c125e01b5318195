/* The products of search_planes.rtc.cuh. A block has TEAMS teams that take a pair's tasks in turn, and one more that
 * meanwhile transforms the next template. Its shared memory is two templates' planes, and then a plane for each of
 * those teams. */
#ifndef KERNELS_SEARCH_PRODUCTS_RTC_CUH
#define KERNELS_SEARCH_PRODUCTS_RTC_CUH

#include "fit/search_lines.rtc.cuh"
#include "fit/search_templates.rtc.cuh"

constexpr int PITCH = NX | 1, TILE = NY * PITCH; /* odd, so that neither rows nor columns share banks */

/* A batch's tasks by pair. Their order within one does not matter. */
struct Agenda {
    short jobs[MOST_TASKS]; /* (task MOST_FRAMES + frame) 8 + flips */
    int first[MOST_TASKS + 1];
    alignas(16) int start[MOST_FRAMES][(NX + 3) / 4 * 4];
    unsigned long long kept[MOST_FRAMES][NY];

    template <class Body>
    static void each_task(const SearchBatch &batch, Body body) {
        for (int frame = 0; frame < batch.count; frame++)
            for (int t = threadIdx.x; t < batch.frames[frame].task_count; t += THREADS)
                body(batch.frames[frame].tasks[t].pair - batch.frames[0].first_pair,
                     (t * MOST_FRAMES + frame) * 8 + batch.frames[frame].tasks[t].flips);
        __syncthreads();
    }

    void fill(const SearchBatch &batch) {
        for (int pair = threadIdx.x; pair <= batch.pairs; pair += THREADS)
            first[pair] = 0;
        for (int i = threadIdx.x; i < batch.count * NX; i += THREADS)
            start[i / NX][i % NX] = ((const Lines *)batch.frames[i / NX].lines)->start[0][i % NX];
        for (int i = threadIdx.x; i < batch.count * NY; i += THREADS)
            kept[i / NY][i % NY] = ((const Lines *)batch.frames[i / NY].lines)->kept[0][i % NY];
        __syncthreads();
        each_task(batch, [&](int pair, int) { atomicAdd(first + pair, 1); });
        for (int pair = 0; pair < batch.pairs && threadIdx.x == 0; pair++)
            first[pair + 1] += first[pair];
        __syncthreads();
        each_task(batch, [&](int pair, int job) { jobs[atomicSub(first + pair, 1) - 1] = job; });
    }
};

/* A plane of one field of one pair. They are numbered [PLANES, pairs], so that those that are worked on together read
 * the same planes of the targets. */
struct Unit {
    int pair, plane; /* field NZ + kz */

    static Unit numbered(unsigned number, unsigned pairs) {
        return {int(number % pairs), int(number / pairs)};
    }

    /* Adds their numbers, without dividing. */
    Unit after(Unit step, int pairs) const {
        const Unit sum = {pair + step.pair, plane + step.plane};
        return sum.pair < pairs ? sum : Unit{sum.pair - pairs, sum.plane + 1};
    }

    bool exists() const {
        return plane < PLANES;
    }
};

/* What a team does in one round. At each turn the teams take a unit's tasks in rounds, and in the first of those the
 * following unit is prepared. */
struct ProductTask {
    static constexpr int PREPARES = -1, RESTS = -2;
    Unit unit, following;
    int turn;
    int first, end; /* in the agenda: what this round begins with, and what the turn ends with */
    int code;       /* from the agenda, or one of the above */

    bool multiplies() const {
        return code >= 0;
    }
    int frame() const {
        return unsigned(code) / 8 % MOST_FRAMES;
    }
    int task() const {
        return unsigned(code) / 8 / MOST_FRAMES;
    }
    int flips() const {
        return code & 7;
    }
    int field() const {
        return unsigned(unit.plane) / NZ;
    }

    /* A task that flips z makes the plane -kz of its product. */
    int kz() const {
        const int kz = unsigned(unit.plane) % NZ;
        return code & 4 && kz ? NZ - kz : kz;
    }

    ProductTask next(const Agenda &agenda, Unit step, int pairs) const {
        const int team = threadIdx.x / TEAM;
        ProductTask job = {unit, following, turn, first + TEAMS, end, RESTS};
        if (job.first >= end) {
            job = {following, following.after(step, pairs), turn + 1, 0, 0, RESTS};
            if (job.unit.exists()) {
                job.first = agenda.first[job.unit.pair];
                job.end = agenda.first[job.unit.pair + 1];
            }
            if (team == TEAMS && job.following.exists())
                job.code = PREPARES;
        }
        if (team < TEAMS && job.first + team < job.end)
            job.code = agenda.jobs[job.first + team];
        return job;
    }
};

DFT_INLINE const float2 *target_column(const SearchBatch &batch, const ProductTask &job, int kx) {
    const float2 *targets = (const float2 *)batch.frames[job.frame()].targets;
    return targets + ((job.field() == FIELD_MASK_SQUARED) * NZ + job.kz()) * PLANE + kx;
}

DFT_INLINE const float2 *template_column(const SearchBatch &batch, Unit unit, int x) {
    const float2 *templates = (const float2 *)batch.frames[0].templates;
    return templates + size_t(unit.pair * PLANES + unit.plane) * (NY * ROW) + LEFT + (x > RADIUS ? x - NX : x);
}

/* A warp may hold parts of two teams. It then reads for both by the same instructions, and so waits only once. */
DFT_INLINE void load_column(const SearchBatch &batch, const ProductTask &job, int reach, int x, float2 (&v)[NY]) {
    if (__all_sync(~0U, job.multiplies())) {
        const float2 *column = target_column(batch, job, x);
#pragma unroll
        for (int y = 0; y < NY; y++)
            v[y] = __ldg(column + y * NX);
        return;
    }
    const bool of_target = TEAM % 32 != 0 && job.multiplies();
    const float2 *column = of_target ? target_column(batch, job, x) : template_column(batch, job.following, x);
    const int room = of_target ? NY * NY : job.code == ProductTask::RESTS ? -1 : reach - square_distance(x, NX);
#pragma unroll
    for (int y = 0; y < NY; y++)
        v[y] = square_distance(y, NY) <= room ? __ldg(column + y * (of_target ? NX : ROW)) : float2{0, 0};
}

DFT_INLINE void multiply_column(const CorrelateArgs &frame, const ProductTask &job, const float2 *spectrum,
                                bool has_poles, int kx, float2 (&v)[NY]) {
    const int flips = job.flips(), step = flips & 2 ? -PITCH : PITCH;
    const float2 *first = spectrum + (flips & 1 && kx ? NX - kx : kx), *next = first + (flips & 2 ? TILE : 0);
    if (has_poles) {
        const float2 *poles = (const float2 *)frame.poles + 3 * (job.unit.pair * FIELDS + job.field());
        const float2 across = pole_term(poles, flips, 0, kx) + pole_term(poles, flips, 2, job.kz());
        const float2 along = pole_term(poles, flips, 1, 0), terms[] = {across + along, across - along};
#pragma unroll
        for (int ky = 0; ky < NY; ky++)
            v[ky] = times_conj(*(ky ? next += step : first) + terms[ky % 2], v[ky]);
    } else {
#pragma unroll
        for (int ky = 0; ky < NY; ky++)
            v[ky] = times_conj(*(ky ? next += step : first), v[ky]);
    }
}

DFT_INLINE float2 *product_plane(const CorrelateArgs &frame, const ProductTask &job) {
    return (float2 *)frame.products + ((job.task() * FIELDS + job.field()) * NZ + job.kz()) * size_t(LINE_PITCH);
}

/* Teams of whole warps do not wait for each other. */
DFT_INLINE void wait_for_team(int team) {
    if (TEAM % 32 == 0)
        asm volatile("bar.sync %0, %1;" ::"r"(team + 1), "n"(TEAM) : "memory");
    else
        __syncthreads();
}

/* With AHEAD, there are registers to load the next round's columns during this one's rows. */
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) multiply(const __grid_constant__ SearchBatch batch) {
    __shared__ Agenda agenda;
    const int team = threadIdx.x / TEAM, member = threadIdx.x % TEAM, reach = *batch.frames[0].reach;
    const Unit first = Unit::numbered(blockIdx.x, batch.pairs), step = Unit::numbered(gridDim.x, batch.pairs);
    agenda.fill(batch);
    ProductTask job = {first, first, -1,
                       0,     0,     team == TEAMS && first.exists() ? ProductTask::PREPARES : ProductTask::RESTS};
    float2 column[NY];
    if (AHEAD)
        load_column(batch, job, reach, min(member, NX - 1), column);
#pragma unroll 1
    while (job.unit.exists()) {
        float2 *own = tile + (team == TEAMS ? ~job.turn & 1 : 2 + team) * TILE;
        if (!AHEAD)
            load_column(batch, job, reach, min(member, NX - 1), column);
        if (job.code != ProductTask::RESTS && member < NX) {
            if (job.multiplies())
                multiply_column(batch.frames[job.frame()], job, tile + (job.turn & 1) * TILE, reaches_poles(reach),
                                member, column);
            dft<NY, SIGN>(column);
            scatter(column, own + member, PITCH);
        }
        ProductTask next = AHEAD ? job.next(agenda, step, batch.pairs) : job;
        wait_for_team(team);
        if (AHEAD)
            load_column(batch, next, reach, min(member, NX - 1), column);
        if (job.code != ProductTask::RESTS && member < NY) {
            float2 v[NX];
            gather(v, own + member * PITCH, 1);
            dft<NX, SIGN>(v);
            if (job.multiplies())
                store_kept(product_plane(batch.frames[job.frame()], job), agenda.start[job.frame()],
                           agenda.kept[job.frame()][member], member, v);
            else
                scatter(v, own + member * PITCH, 1);
        }
        if (!AHEAD)
            next = job.next(agenda, step, batch.pairs);
        if (next.turn == job.turn)
            wait_for_team(team);
        else
            __syncthreads();
        job = next;
    }
}

#endif
