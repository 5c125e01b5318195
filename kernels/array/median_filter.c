#include "array/median_filter.h"

enum { LANES = 16 }; /* lines that slide together */

GP_VECTORISED static void filter_run(const MedianFilterArgs *args, int64_t first_line, int64_t start) {
    const int size = args->size, half = size / 2;
    const int64_t length = args->length, end = lesser(start + MEDIAN_RUN, length);
    const int lanes = (int)lesser(LANES, args->lines - first_line);
    const real *values = (const real *)args->values + first_line * length;
    real *medians = (real *)args->medians + first_line * length;
    MedianKey window[WIDEST_MEDIAN + 1][LANES];
    MedianKey queue[WIDEST_MEDIAN][LANES]; /* the same keys, in the order in which they came */
    for (int i = 0; i <= size; i++)
        FOR_LANES (l, LANES)
            window[i][l] = queue[i % size][l] = LAST_KEY;

    int oldest = 0;
    for (int64_t middle = start - 2 * (int64_t)half; middle < end; middle++) {
        MedianKey entering[LANES] = {0}, below[LANES];
        for (int l = 0; l < lanes; l++)
            entering[l] = median_key(values + l * length, length, middle + half);
        FOR_LANES (l, LANES)
            below[l] = ~LAST_KEY;
        for (int i = 0; i < size; i++)
            FOR_LANES (l, LANES)
                window[i][l] = median_slide(window[i][l], window[i + 1][l], queue[oldest][l], entering[l], &below[l]);
        memcpy(queue[oldest], entering, sizeof entering);
        oldest = oldest + 1 == size ? 0 : oldest + 1;
        for (int l = 0; l < lanes && middle >= start; l++)
            medians[l * length + middle] = median_value(window[half][l]);
    }
}

CPU_KERNEL(median_filter, MedianFilterArgs) {
    const int64_t runs = divide_up(args->length, MEDIAN_RUN), tasks = divide_up(args->lines, LANES) * runs;
#pragma omp parallel for if (tasks > 4)
    for (int64_t task = 0; task < tasks; task++)
        filter_run(args, task / runs * LANES, task % runs * MEDIAN_RUN);
}
