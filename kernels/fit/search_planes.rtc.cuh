/* The search on small grids, where a thread transforms a whole line in its registers.
 *
 * A correlation crosses device memory once, and only on the lines along z that have an active voxel. `multiply`
 * finishes the transform of one plane of a template, keeps it in shared memory, and takes its products with the
 * targets back along y and x. `score` finishes those along z. search_planes.c defines the threads and blocks. */
#include "fit/search_products.rtc.cuh"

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
    unsigned better[(NZ + 31) / 32] = {};
#pragma unroll
    for (int z = 0; z < NZ; z++) {
        v[z] = scores_of(v[z], kept[z * SCORE_THREADS]);
        kept[z * SCORE_THREADS] = v[z];
    }
#pragma unroll
    for (int z = 0; z < NZ; z++) {
        held[z] = __ldcg((const float *)(best + z * PLANE) + 1);
        v[z].x = fmaxf(v[z].x, v[z].y);
    }
#pragma unroll
    for (int z = 0; z < NZ; z++)
        better[z / 32] |= v[z].x >= held[z] && v[z].x > 0 ? 1U << z % 32 : 0;
#pragma unroll
    for (int first = 0; first < NZ; first += 32) {
        for (unsigned left = better[first / 32]; left; left &= left - 1) {
            const int z = first + __ffs(left) - 1;
            offer(best + z * PLANE, 0, kept[z * SCORE_THREADS], task);
        }
    }
}
