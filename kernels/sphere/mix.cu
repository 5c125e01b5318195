/* Groups of a few channels are bound by memory, so plain arithmetic does for them. It also serves float64. */
#include "common/launch.cuh"
#include "sphere/mix.h"

#if REAL_BITS == 32
#include "sphere/mix_tiles.cuh"
#else
static bool run_on_tensor_cores(const gp_stream *, const MixArgs &, bool) {
    return false;
}
#endif

namespace {

constexpr int THREADS = 128;

/* A thread makes ROWS planes at LANES places. Blocks count [batch, groups, places, rows]. */
template <int ROWS, int LANES>
__global__ void __launch_bounds__(THREADS) mix_narrow(MixArgs mix, unsigned down, unsigned across) {
    unsigned planes = blockIdx.x / down / across, member = planes / unsigned(mix.groups);
    int64_t group = planes % unsigned(mix.groups), first_row = blockIdx.x % down * ROWS;
    int64_t first = int64_t(blockIdx.x / down % across) * THREADS * LANES + threadIdx.x;
    int rows = int(lesser(ROWS, mix.left.count - first_row)), pitch = int(matrix_pitch(mix.right.count));
    int room = int(lesser(THREADS * LANES, mix.length - first));
    const real *__restrict__ weights = matrix_row(&mix, 0, group, first_row);
    const real *__restrict__ right = plane_at(&mix, mix.right, member, group, 0) + first;

    real sums[ROWS][LANES] = {};
#pragma unroll(16 / LANES)
    for (int j = 0; j < int(mix.right.count); j++, right += mix.right.pitch) {
        real x[LANES];
        for (int l = 0; l < LANES; l++)
            x[l] = l * THREADS < room ? right[l * THREADS] : 0;
        for (int r = 0; r < ROWS; r++) {
            real weight = weights[min(r, rows - 1) * pitch + j];
            for (int l = 0; l < LANES; l++)
                sums[r][l] += weight * x[l];
        }
    }
    real *left = plane_at(&mix, mix.left, member, group, first_row) + first;
#pragma unroll
    for (int r = 0; r < ROWS; r++)
#pragma unroll
        for (int l = 0; l < LANES; l++)
            if (r < rows && l * THREADS < room)
                left[r * mix.left.pitch + l * THREADS] = sums[r][l];
}

template <int ROWS, int LANES>
void launch_narrow(const gp_stream *stream, const MixArgs &mix) {
    unsigned down = unsigned(divide_up(mix.left.count, ROWS)),
             across = unsigned(divide_up(mix.length, THREADS * LANES));
    unsigned blocks = unsigned(mix.batch * mix.groups * down * across);
    mix_narrow<ROWS, LANES><<<blocks, THREADS, 0, cuda_stream(stream)>>>(mix, down, across);
}

/* Warps count [splits, groups, columns, rows]. Planes past the last repeat it, and are not stored. */
__global__ void __launch_bounds__(THREADS) correlate_narrow(MixArgs mix, unsigned down, unsigned across) {
    constexpr int ROWS = WARP_TILE_ROWS, COLUMNS = WARP_TILE_COLUMNS, LANES = 8 / sizeof(real), STEP = LANES * WARP;
    unsigned warp = unsigned(thread_index() / WARP), lane = threadIdx.x % WARP, matrix = warp / down / across;
    int64_t split = matrix / unsigned(mix.groups), group = matrix % unsigned(mix.groups);
    int64_t first_row = warp % down * ROWS, first_column = warp / down % across * COLUMNS;
    int rows = int(lesser(ROWS, mix.left.count - first_row));
    int columns = int(lesser(COLUMNS, mix.right.count - first_column));
    if (split >= mix.splits)
        return;

    real sums[ROWS][COLUMNS] = {};
    Steps steps = steps_of_split(&mix, split, STEP);
    int64_t member = steps.first / steps.per_member, first = steps.first % steps.per_member * STEP;
    for (int64_t step = steps.first; step < steps.end; step++) {
        const real *left = plane_at(&mix, mix.left, member, group, first_row) + first + lane;
        const real *right = plane_at(&mix, mix.right, member, group, first_column) + first + lane;
        real a[LANES][ROWS], b[LANES][COLUMNS];
        for (int l = 0; l < LANES; l++) {
            bool inside = first + lane + l * WARP < mix.length;
            for (int r = 0; r < ROWS; r++)
                a[l][r] = inside ? left[min(r, rows - 1) * mix.left.pitch + l * WARP] : 0;
            for (int c = 0; c < COLUMNS; c++)
                b[l][c] = inside ? right[min(c, columns - 1) * mix.right.pitch + l * WARP] : 0;
        }
        for (int l = 0; l < LANES; l++)
            for (int r = 0; r < ROWS; r++)
                for (int c = 0; c < COLUMNS; c++)
                    sums[r][c] += a[l][r] * b[l][c];
        if ((first += STEP) >= mix.length) {
            member++;
            first = 0;
        }
    }

#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        real mine = 0;
#pragma unroll
        for (int c = 0; c < COLUMNS; c++) {
            const real sum = lanes_sum<WARP>(sums[r][c]);
            mine = lane == c ? sum : mine;
        }
        real *to = matrix_row(&mix, split, group, first_row + r) + first_column + lane;
        if (r < rows && lane < columns)
            *to = mix.first ? mine : *to + mine;
    }
}

/* Eight lanes share an element. */
__global__ void collect_splits(WeightArgs w) {
    constexpr int SHARERS = 8;
    int64_t element = lesser(thread_index() / SHARERS, weight_size(&w) - 1), size = matrix_size(&w);
    const real *part = static_cast<const real *>(w.matrix) + matrix_place(&w, element);
    double sum = 0;
#pragma unroll 8
    for (int64_t split = threadIdx.x % SHARERS; split < w.splits; split += SHARERS)
        sum += part[split * size];
    sum = lanes_sum<SHARERS>(sum);
    if (thread_index() == element * SHARERS)
        static_cast<real *>(w.weight)[element] = real(sum * w.factor);
}

} // namespace

CUDA_KERNEL(mix_planes, MixArgs) {
    if (run_on_tensor_cores(stream, *args, false))
        return;
    bool small = args->batch * args->groups * args->length < (1 << 17);
    if (small || args->left.count <= 4)
        launch_narrow<4, 1>(stream, *args);
    else
        launch_narrow<12, 16 / sizeof(real)>(stream, *args);
}

CUDA_KERNEL(mix_correlate, MixArgs) {
    if (run_on_tensor_cores(stream, *args, true))
        return;
    unsigned down = unsigned(divide_up(args->left.count, WARP_TILE_ROWS));
    unsigned across = unsigned(divide_up(args->right.count, WARP_TILE_COLUMNS));
    unsigned blocks = unsigned(divide_up(args->splits * args->groups * down * across, THREADS / WARP));
    correlate_narrow<<<blocks, THREADS, 0, cuda_stream(stream)>>>(*args, down, across);
}

CUDA_KERNEL(arrange_weight, WeightArgs) {
    WeightArgs w = *args;
    for_each(stream, weight_size(&w), [=] __device__(int64_t element) { arrange_element(&w, element); });
}

CUDA_KERNEL(collect_weight, WeightArgs) {
    collect_splits<<<unsigned(divide_up(8 * weight_size(args), BLOCK)), BLOCK, 0, cuda_stream(stream)>>>(*args);
}
