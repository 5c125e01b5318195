/* The search on small grids, where a thread transforms a whole line in its registers.
 *
 * A correlation crosses device memory once, and only on the lines along z that have an active voxel. `multiply`
 * finishes the transform of one plane of a template, keeps it in shared memory, and takes its products with the
 * targets back along y and x. `score` finishes those along z. search_planes.c defines the threads and blocks. */
#include "fit/search.rtc.cuh"

constexpr int PITCH = NX | 1, TILE = NY * PITCH;   /* odd, so that neither rows nor columns share banks */
constexpr int LINE_PITCH = (PLANE + 15) / 16 * 16; /* products are [task, FIELDS, NZ, LINE_PITCH] */

/* Of a frame, whose best scores are [NZ, NX, NY]. For each x, the lines from the first live one to the last are kept.
 */
struct Lines {
    unsigned long long kept[NY]; /* a bit for each x */
    int start[NX];               /* line (x, y) has the place start[x] + y - NY */
    int count;
    short line_at[PLANE]; /* x NY + y */
};

extern "C" __global__ void __launch_bounds__(LIST_THREADS) list_lines(CorrelateArgs frame) {
    __shared__ int first[NX], end[NX];
    Lines &lines = *(Lines *)frame.lines;
    const int own = threadIdx.x;
    if (own < NX)
        first[own] = NY, end[own] = 0;
    __syncthreads();
    for (int voxel = own; voxel < VOXELS; voxel += LIST_THREADS)
        if (((const float2 *)frame.best)[voxel].y == 0) /* an inactive one is infinite */
            atomicMin(first + voxel / NY % NX, voxel % NY), atomicMax(end + voxel / NY % NX, voxel % NY + 1);
    __syncthreads();
    unsigned long long kept = 0;
    int count = 0;
    for (int x = 0; x < NX && own < NY; count += max(end[x] - first[x], 0), x++) {
        lines.start[x] = count - first[x] + NY;
        if (own >= first[x] && own < end[x])
            kept |= 1ULL << x, lines.line_at[count + own - first[x]] = x * NY + own;
    }
    if (own < NY)
        lines.kept[own] = kept, lines.count = count;
}

/* The first pass over the templates. Lines beyond the reach are neither read nor written. */
extern "C" __global__ void __launch_bounds__(SCORE_THREADS) transform_templates(TransformArgs args) {
    const int line = blockIdx.x * SCORE_THREADS + threadIdx.x;
    const int room = *args.reach - square_distance(line / NX, NY) - square_distance(line % NX, NX);
    float2 *points = (float2 *)args.volumes + size_t(blockIdx.y) * VOXELS + line, v[NZ];
    if (line >= PLANE || room < 0)
        return;
#pragma unroll
    for (int z = 0; z < NZ; z++)
        v[z] = square_distance(z, NZ) <= room ? points[z * PLANE] : float2{0, 0};
    dft<NZ, SIGN>(v);
    scatter(v, points, PLANE);
}

/* ---- Products. A block has TEAMS teams that take a pair's tasks in turn, and one more that meanwhile transforms
 * the next template. Its shared memory is two templates' planes, and then a plane for each of those teams. ---- */

/* A batch's tasks by pair. Their order within one does not matter. */
struct Agenda {
    short jobs[MOST_TASKS]; /* (task MOST_FRAMES + frame) 8 + flips */
    int first[MOST_TASKS + 1];
    int start[MOST_FRAMES][NX];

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
            start[i / NX][i % NX] = ((const Lines *)batch.frames[i / NX].lines)->start[i % NX];
        __syncthreads();
        each_task(batch, [&](int pair, int) { atomicAdd(first + pair, 1); });
        for (int pair = 0; pair < batch.pairs && threadIdx.x == 0; pair++)
            first[pair + 1] += first[pair];
        __syncthreads();
        each_task(batch, [&](int pair, int job) { jobs[atomicSub(first + pair, 1) - 1] = job; });
    }
};

/* A plane of one field of one pair. Those that are worked on together read the same planes of the targets. */
struct Unit {
    int pair, field, kz;

    Unit(unsigned number, unsigned pairs)
        : pair(number % pairs), field(number / pairs % FIELDS), kz(number / pairs / FIELDS) {}
};

/* A task that flips z makes the plane -kz of its product. */
struct Job {
    int frame, task, flips, kz;

    Job(int code, const Unit &unit)
        : frame(code / 8 % MOST_FRAMES), task(code / 8 / MOST_FRAMES), flips(code % 8),
          kz(code & 4 && unit.kz ? NZ - unit.kz : unit.kz) {}
};

DFT_INLINE void load_template(const CorrelateArgs &args, const Unit &unit, int reach, int x, float2 (&v)[NY]) {
    const float2 *column =
        (const float2 *)args.templates + (size_t(unit.pair * FIELDS + unit.field) * NZ + unit.kz) * PLANE + x;
    const int room = reach - square_distance(x, NX);
#pragma unroll
    for (int y = 0; y < NY; y++)
        v[y] = square_distance(y, NY) <= room ? __ldcs(column + y * NX) : float2{0, 0};
}

DFT_INLINE void load_product(const CorrelateArgs &frame, const Unit &unit, const Job &job, const float2 *spectrum,
                             bool has_poles, int kx, float2 (&v)[NY]) {
    const float2 *target =
        (const float2 *)frame.targets + ((unit.field == FIELD_MASK_SQUARED) * NZ + job.kz) * PLANE + kx;
    const float2 *first = spectrum + (job.flips & 1 && kx ? NX - kx : kx), *next = first + (job.flips & 2 ? TILE : 0);
    const int step = job.flips & 2 ? -PITCH : PITCH;
#pragma unroll
    for (int ky = 0; ky < NY; ky++)
        v[ky] = __ldg(target + ky * NX);
    if (has_poles) {
        const float2 *poles = (const float2 *)frame.poles + 3 * (unit.pair * FIELDS + unit.field);
        const float2 across = pole_term(poles, job.flips, 0, kx) + pole_term(poles, job.flips, 2, job.kz);
        const float2 along = pole_term(poles, job.flips, 1, 0), terms[] = {across + along, across - along};
#pragma unroll
        for (int ky = 0; ky < NY; ky++)
            v[ky] = times_conj(*(ky ? next += step : first) + terms[ky % 2], v[ky]);
    } else {
#pragma unroll
        for (int ky = 0; ky < NY; ky++)
            v[ky] = times_conj(*(ky ? next += step : first), v[ky]);
    }
}

DFT_INLINE void store_product(const CorrelateArgs &frame, const Unit &unit, const Job &job, const int *start,
                              unsigned long long kept, int y, const float2 (&v)[NX]) {
    float2 *out =
        (float2 *)frame.products + ((job.task * FIELDS + unit.field) * NZ + job.kz) * size_t(LINE_PITCH) + y - NY;
    asm("" : "+l"(out)); /* so that each address is one multiply-add */
#pragma unroll
    for (int x = 0; x < NX; x++)
        if (kept >> x & 1)
            __stcs(out + unsigned(start[x]), v[x]);
}

/* Teams of whole warps do not wait for each other. */
DFT_INLINE void wait_for_team(int team) {
    if (TEAM % 32 == 0)
        asm volatile("bar.sync %0, %1;" ::"r"(team + 1), "n"(TEAM) : "memory");
    else
        __syncthreads();
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) multiply(const __grid_constant__ SearchBatch batch) {
    __shared__ Agenda agenda;
    agenda.fill(batch);
    const int team = threadIdx.x / TEAM, member = threadIdx.x % TEAM, reach = *batch.frames[0].reach;
    const int units = batch.pairs * FIELDS * NZ;
    const bool prepares = team == TEAMS;
#pragma unroll 1
    for (int number = int(blockIdx.x) - int(gridDim.x), current = 0; number < units;
         number += gridDim.x, current ^= 1) {
        const Unit unit(prepares ? number + gridDim.x : max(number, 0), batch.pairs);
        const int pair = unsigned(max(number, 0)) % batch.pairs, first = agenda.first[pair];
        const int count = number < 0 ? 0 : agenda.first[pair + 1] - first;
        float2 *own = tile + (prepares ? current ^ 1 : 2 + team) * TILE;
#pragma unroll 1
        for (int done = 0; done == 0 || done < count; done += TEAMS) {
            const bool works = prepares ? done == 0 && unit.kz < NZ : team < TEAMS && done + team < count;
            const Job job(works && !prepares ? agenda.jobs[first + done + team] : 0, unit);
            const CorrelateArgs &frame = batch.frames[job.frame];
            const unsigned long long kept = ((const Lines *)frame.lines)->kept[min(member, NY - 1)];
            if (done > 0)
                wait_for_team(team);
            if (works && member < NX) {
                float2 v[NY];
                if (prepares)
                    load_template(frame, unit, reach, member, v);
                else
                    load_product(frame, unit, job, tile + current * TILE, reaches_poles(reach), member, v);
                dft<NY, SIGN>(v);
                scatter(v, own + member, PITCH);
            }
            wait_for_team(team);
            if (works && member < NY) {
                float2 v[NX];
                gather(v, own + member * PITCH, 1);
                dft<NX, SIGN>(v);
                if (prepares)
                    scatter(v, own + member * PITCH, 1);
                else
                    store_product(frame, unit, job, agenda.start[job.frame], kept, member, v);
            }
        }
        __syncthreads();
    }
}

/* ---- Scores ---- */

/* A thread takes one line of one task through the three fields. Blocks count [frame, task, lines]. */
extern "C" __global__ void __launch_bounds__(SCORE_THREADS) score(const __grid_constant__ SearchBatch batch) {
    const CorrelateArgs &frame = batch.frames[blockIdx.z];
    const Lines &lines = *(const Lines *)frame.lines;
    const int place = blockIdx.x * SCORE_THREADS + threadIdx.x;
    if (blockIdx.y >= frame.task_count || place >= lines.count)
        return;
    const float2 *line = (const float2 *)frame.products + size_t(blockIdx.y) * (FIELDS * NZ * LINE_PITCH) + place;
    unsigned long long *best = (unsigned long long *)frame.best + lines.line_at[place];
    const SearchTask task = frame.tasks[blockIdx.y];
    const Normaliser normaliser(frame, task);
    float2 v[NZ], *kept = tile + threadIdx.x;
#pragma unroll 1
    for (int field = 0;; field++, line += NZ * LINE_PITCH) {
#pragma unroll
        for (int z = 0; z < NZ; z++)
            v[z] = __ldcs(line + z * LINE_PITCH);
        dft<NZ, SIGN>(v);
        if (field == FIELD_TEMPLATE)
            break;
#pragma unroll
        for (int z = 0; z < NZ && field == FIELD_MASK_SQUARED; z++)
            v[z] = normaliser.factors(kept[z * SCORE_THREADS], v[z]);
        scatter(v, kept, SCORE_THREADS);
    }
    /* The scores come first, which frees the registers for loading all that is held at once. */
    float held[NZ];
#pragma unroll
    for (int z = 0; z < NZ; z++)
        v[z] = scores_of(v[z], kept[z * SCORE_THREADS]), kept[z * SCORE_THREADS] = v[z];
#pragma unroll
    for (int z = 0; z < NZ; z++)
        held[z] = __ldcg((const float *)(best + z * PLANE) + 1), v[z].x = fmaxf(v[z].x, v[z].y);
#pragma unroll
    for (int z = 0; z < NZ; z++)
        if (v[z].x >= held[z])
            offer(best + z * PLANE, held[z], kept[z * SCORE_THREADS], task);
}
