/* Mixing channels, in groups: a small matrix times many long planes, and the gradient of that matrix. */
#ifndef KERNELS_MIX_H
#define KERNELS_MIX_H

#include "common/kernel.h"

/* [batch, groups, count] planes that start `pitch` reals apart. */
typedef struct {
    void *data;
    int64_t count, pitch;
} Planes;

typedef struct {
    int64_t batch, groups, length; /* `length` reals of each plane take part */
    Planes left, right;
    void *matrix;   /* [groups, left.count, matrix_pitch(right.count)] */
    int64_t splits; /* mix_correlate makes [splits] of them, whose sum is the answer */
    bool first;     /* mix_correlate overwrites them; otherwise it adds */
} MixArgs;

DECLARE_KERNEL(mix_planes, MixArgs)    /* left = matrix right */
DECLARE_KERNEL(mix_correlate, MixArgs) /* matrix = left right', summed over the batch */

/* How a weight [groups, outputs, inputs, kernels] is laid out as a matrix. */
typedef struct {
    int64_t groups, outputs, inputs, kernels;
    bool transposed;    /* its rows are the inputs */
    bool rows_expanded; /* the kernels go with its rows, not with its columns */
    void *weight, *matrix;
    int64_t splits;
    double factor;
} WeightArgs;

DECLARE_KERNEL(arrange_weight, WeightArgs) /* weight -> matrix */
DECLARE_KERNEL(collect_weight, WeightArgs) /* the sum of `splits` matrices, times `factor` -> weight */

/* At the widths that filter_mix.cu reads through the L1 cache, an odd number of eights puts four rows in different
 * banks. */
GP_SHARED int64_t matrix_pitch(int64_t columns) {
    return columns > 64 && columns <= 288 ? round_up(columns, 8) | 8 : round_up(columns, 4);
}

GP_SHARED int64_t matrix_rows(const WeightArgs *w) {
    return (w->transposed ? w->inputs : w->outputs) * (w->rows_expanded ? w->kernels : 1);
}

GP_SHARED int64_t matrix_columns(const WeightArgs *w) {
    return w->outputs * w->inputs * w->kernels / matrix_rows(w);
}

GP_SHARED int64_t matrix_size(const WeightArgs *w) {
    return w->groups * matrix_rows(w) * matrix_pitch(matrix_columns(w));
}

GP_SHARED int64_t weight_size(const WeightArgs *w) {
    return w->groups * w->outputs * w->inputs * w->kernels;
}

/* Where an element of the weight is in the matrix. */
GP_SHARED int64_t matrix_place(const WeightArgs *w, int64_t element) {
    int64_t k = element % w->kernels, input = element / w->kernels % w->inputs;
    int64_t channel = element / w->kernels / w->inputs, output = channel % w->outputs;
    int64_t row = w->transposed ? input : output, column = w->transposed ? output : input;
    if (w->rows_expanded)
        row = row * w->kernels + k;
    else
        column = column * w->kernels + k;
    return (channel / w->outputs * matrix_rows(w) + row) * matrix_pitch(matrix_columns(w)) + column;
}

/* The part of a matrix that one CPU task, one GPU warp, or one block on tensor cores correlates. */
enum { CPU_TILE_ROWS = 4, CPU_TILE_COLUMNS = 3, WARP_TILE_ROWS = 6, WARP_TILE_COLUMNS = 9 };
enum { SMALL_TILE_ROWS = 64, SMALL_TILE_COLUMNS = 128, LARGE_TILE_ROWS = 128, LARGE_TILE_COLUMNS = 128 };

GP_SHARED bool suits_tensor_cores(const MixArgs *mix) {
    return mix->left.count >= 24 && mix->right.count >= 24;
}

GP_SHARED int64_t matrix_tiles(const MixArgs *mix, int rows, int columns) {
    return mix->groups * divide_up(mix->left.count, rows) * divide_up(mix->right.count, columns);
}

/* The fewest splits of the tiles whose blocks nearly fill one or a few waves. */
static inline int64_t whole_waves(int64_t tiles, int wave) {
    int64_t blocks = wave;
    while (blocks < 4 * (int64_t)wave && 20 * (blocks % tiles) > blocks)
        blocks += wave;
    return blocks / tiles;
}

/* Enough to fill a large GPU, or many cores. It depends on shapes alone, as it decides the order of the sum. */
static inline int64_t correlation_splits(gp_backend backend, gp_dtype dtype, const MixArgs *mix) {
    enum { CPU_TASKS = 64, SHORTEST = 256 };
    enum { CORE_CACHE_BYTES = 512 << 10 }; /* for a split of the left planes, which every column of tiles reads */
    const int64_t left_bytes = mix->left.count * mix->batch * mix->length * gp_dtype_size(dtype);
    int64_t splits = MULTIPROCESSORS * 64 / matrix_tiles(mix, WARP_TILE_ROWS, WARP_TILE_COLUMNS);
    if (backend == GP_CPU)
        splits = greater(CPU_TASKS / matrix_tiles(mix, CPU_TILE_ROWS, CPU_TILE_COLUMNS),
                         divide_up(left_bytes, CORE_CACHE_BYTES));
    else if (dtype == GP_FLOAT32 && suits_tensor_cores(mix) && mix->left.count > SMALL_TILE_ROWS)
        splits = whole_waves(matrix_tiles(mix, LARGE_TILE_ROWS, LARGE_TILE_COLUMNS), MULTIPROCESSORS);
    else if (dtype == GP_FLOAT32 && suits_tensor_cores(mix))
        splits = whole_waves(matrix_tiles(mix, SMALL_TILE_ROWS, SMALL_TILE_COLUMNS), 2 * MULTIPROCESSORS);
    return greater(1, lesser(splits, mix->batch * mix->length / SHORTEST));
}

#ifdef REAL_BITS

GP_SHARED real *plane_at(const MixArgs *mix, Planes planes, int64_t member, int64_t group, int64_t plane) {
    return (real *)planes.data + ((member * mix->groups + group) * planes.count + plane) * planes.pitch;
}

GP_SHARED real *matrix_row(const MixArgs *mix, int64_t split, int64_t group, int64_t row) {
    return (real *)mix->matrix +
           ((split * mix->groups + group) * mix->left.count + row) * matrix_pitch(mix->right.count);
}

/* Each member's planes are cut into steps of `step` reals; a split takes the steps [first, end) of the whole batch. */
typedef struct {
    int64_t per_member, first, end;
} Steps;

GP_SHARED Steps steps_of_split(const MixArgs *mix, int64_t split, int step) {
    int64_t per_member = divide_up(mix->length, step), all = per_member * mix->batch;
    Steps steps = {per_member, all * split / mix->splits, all * (split + 1) / mix->splits};
    return steps;
}

GP_SHARED void arrange_element(const WeightArgs *w, int64_t element) {
    ((real *)w->matrix)[matrix_place(w, element)] = ((const real *)w->weight)[element];
}

#endif
#endif
