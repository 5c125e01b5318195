#include "tomo/outliers.h"

typedef struct {
    const real *above, *level, *below;
    real threshold, spreads;
} Rows;

GP_SHARED real cleaned_at(Rows rows, int64_t left, int64_t column, int64_t right) {
    return without_outlier(rows.level[column], sorted_three(rows.above[left], rows.above[column], rows.above[right]),
                           sorted_three(rows.level[left], rows.level[column], rows.level[right]),
                           sorted_three(rows.below[left], rows.below[column], rows.below[right]), rows.threshold,
                           rows.spreads);
}

GP_VECTORISED static void clean_row(const OutliersArgs *args, int64_t line) {
    const int64_t row = line % args->rows, last = args->columns - 1;
    const real *level = (const real *)args->values + line * args->columns;
    const Rows rows = {row > 0 ? level - args->columns : level, level,
                       row < args->rows - 1 ? level + args->columns : level, (real)args->threshold,
                       (real)args->spreads};
    real *cleaned = (real *)args->cleaned + line * args->columns;
    cleaned[0] = cleaned_at(rows, 0, 0, lesser(1, last));
#pragma omp simd
    for (int64_t column = 1; column < last; column++)
        cleaned[column] = cleaned_at(rows, column - 1, column, column + 1);
    cleaned[last] = cleaned_at(rows, greater(last - 1, 0), last, last);
}

CPU_KERNEL(remove_outliers, OutliersArgs) {
#pragma omp parallel for
    for (int64_t line = 0; line < args->images * args->rows; line++)
        clean_row(args, line);
}
