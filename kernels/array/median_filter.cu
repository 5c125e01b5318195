#include "array/median_filter.h"
#include "common/launch.cuh"

constexpr int THREADS = 128;
constexpr int BURST = 8; /* steps whose loads and stores a warp makes together, a sector for each of its runs */

/* Each thread slides a window of SLOTS registers along one run. Those beyond `size` hold the least and the greatest
 * key in equal numbers, which leaves the median in the middle. */
template <int SLOTS>
static __global__ void __launch_bounds__(THREADS) filter_runs(const __grid_constant__ MedianFilterArgs args) {
    __shared__ int64_t line_starts[THREADS], run_starts[THREADS];
    __shared__ MedianKey entering[THREADS][BURST + 1], leaving[THREADS][BURST + 1];
    const int64_t runs = divide_up(args.length, MEDIAN_RUN), run = lesser(thread_index(), args.lines * runs - 1);
    line_starts[threadIdx.x] = run / runs * args.length;
    run_starts[threadIdx.x] = run % runs * MEDIAN_RUN;
    const int half = args.size / 2;
    const int own_step = threadIdx.x % BURST, first_peer = threadIdx.x - own_step;

    MedianKey window[SLOTS];
#pragma unroll
    for (int i = 0; i < SLOTS; i++)
        window[i] = i < SLOTS / 2 - half ? ~LAST_KEY : LAST_KEY;
    const int first = -int(round_up(2 * half, BURST)), end = int(lesser(MEDIAN_RUN, args.length));
    for (int burst = first; burst < end; burst += BURST) {
        const int middle = burst + own_step;
        __syncwarp();
#pragma unroll
        for (int peer = first_peer; peer < first_peer + BURST; peer++) {
            const real *line = static_cast<const real *>(args.values) + line_starts[peer];
            const int64_t place = run_starts[peer] + middle;
            entering[peer][own_step] = middle < -2 * half ? LAST_KEY : median_key(line, args.length, place + half);
            leaving[peer][own_step] = middle <= 0 ? LAST_KEY : median_key(line, args.length, place - half - 1);
        }
        __syncwarp();
#pragma unroll 1
        for (int step = 0; step < BURST; step++) {
            const MedianKey in = entering[threadIdx.x][step], out = leaving[threadIdx.x][step];
            MedianKey below = ~LAST_KEY;
#pragma unroll
            for (int i = 0; i < SLOTS; i++)
                window[i] = median_slide(window[i], i + 1 < SLOTS ? window[i + 1] : LAST_KEY, out, in, &below);
            entering[threadIdx.x][step] = window[SLOTS / 2];
        }
        __syncwarp();
#pragma unroll
        for (int peer = first_peer; peer < first_peer + BURST; peer++) {
            const int64_t place = run_starts[peer] + middle;
            if (middle >= 0 && place < args.length)
                static_cast<real *>(args.medians)[line_starts[peer] + place] = median_value(entering[peer][own_step]);
        }
    }
}

CUDA_KERNEL(median_filter, MedianFilterArgs) {
    const int64_t runs = args->lines * divide_up(args->length, MEDIAN_RUN);
    const auto kernel = args->size <= 9    ? filter_runs<9>
                        : args->size <= 21 ? filter_runs<21>
                        : args->size <= 61 ? filter_runs<61>
                                           : filter_runs<WIDEST_MEDIAN>;
    if (runs > 0)
        kernel<<<unsigned(divide_up(runs, THREADS)), THREADS, 0, cuda_stream(stream)>>>(*args);
}
