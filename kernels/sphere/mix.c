#include "sphere/mix.h"

#include "sphere/vector.h"

enum { LANES = VECTOR_LANES, MIX_ROWS = 6, MIX_LANES = 2 * LANES };
enum { MIX_BLOCK = 64 };        /* planes summed at a time: bounds both the rounding error and the cache's load */
enum { CORRELATE_STEP = 1024 }; /* reals summed before a sum is widened to double */

typedef struct {
    int64_t member, group, first, length;
} Strip;

/* The hardware cannot follow so many planes at once. */
GP_SHARED void prefetch_next_strip(const real *strip) {
    __builtin_prefetch(strip + 2 * MIX_LANES - 1, 0, 2);
}

/* Rows past the last repeat it, and are not stored. */
GP_SHARED void mix_tile(const MixArgs *mix, Strip strip, const real (*right)[MIX_LANES], int64_t first_plane,
                        int64_t first_row) {
    int64_t rows = lesser(MIX_ROWS, mix->left.count - first_row);
    const real *weights[MIX_ROWS];
    for (int r = 0; r < MIX_ROWS; r++)
        weights[r] = matrix_row(mix, 0, strip.group, first_row + lesser(r, rows - 1)) + first_plane;
    Vector sums[MIX_ROWS][2] = {0};
    for (int64_t j = 0; j < lesser(MIX_BLOCK, mix->right.count - first_plane); j++) {
        const Vector *x = (const Vector *)right[j];
        UNROLL for (int r = 0; r < MIX_ROWS; r++) {
            sums[r][0] += weights[r][j] * x[0];
            sums[r][1] += weights[r][j] * x[1];
        }
    }
    UNROLL for (int r = 0; r < MIX_ROWS; r++) {
        if (r >= rows)
            break;
        real *left = plane_at(mix, mix->left, strip.member, strip.group, first_row + r) + strip.first;
        Vector *whole = (Vector *)left;
        prefetch_next_strip(left);
        if (strip.length < MIX_LANES) {
            const Vector made[] = {sums[r][0], sums[r][1]};
            for (int l = 0; l < strip.length; l++)
                left[l] = (first_plane ? left[l] : 0) + made[l / LANES][l % LANES];
        } else if (first_plane == 0) {
            whole[0] = sums[r][0];
            whole[1] = sums[r][1];
        } else {
            whole[0] += sums[r][0];
            whole[1] += sums[r][1];
        }
    }
}

GP_VECTORISED static void mix_strip(const MixArgs *mix, Strip strip) {
    _Alignas(64) real right[MIX_BLOCK][MIX_LANES];
    for (int64_t first = 0; first < mix->right.count; first += MIX_BLOCK) {
        for (int64_t j = 0; j < lesser(MIX_BLOCK, mix->right.count - first); j++) {
            const real *plane = plane_at(mix, mix->right, strip.member, strip.group, first + j) + strip.first;
            prefetch_next_strip(plane);
            if (strip.length == MIX_LANES)
                FOR_LANES (l, MIX_LANES)
                    right[j][l] = plane[l];
            else
                for (int l = 0; l < MIX_LANES; l++)
                    right[j][l] = l < strip.length ? plane[l] : 0;
        }
        for (int64_t row = 0; row < mix->left.count; row += MIX_ROWS)
            mix_tile(mix, strip, right, first, row);
    }
}

CPU_KERNEL(mix_planes, MixArgs) {
    int64_t across = divide_up(args->length, MIX_LANES);
#pragma omp parallel for schedule(dynamic, 32)
    for (int64_t task = 0; task < args->batch * args->groups * across; task++) {
        int64_t first = task % across * MIX_LANES, planes = task / across;
        mix_strip(args, (Strip){planes / args->groups, planes % args->groups, first,
                                lesser(MIX_LANES, args->length - first)});
    }
}

typedef struct {
    double sums[CPU_TILE_ROWS][CPU_TILE_COLUMNS][LANES];
} Tile;

GP_SHARED void correlate_strip(const MixArgs *mix, Strip strip, int64_t first_row, int64_t first_column, Tile *tile) {
    const real *left[CPU_TILE_ROWS], *right[CPU_TILE_COLUMNS];
    for (int r = 0; r < CPU_TILE_ROWS; r++)
        left[r] = plane_at(mix, mix->left, strip.member, strip.group, lesser(first_row + r, mix->left.count - 1));
    for (int c = 0; c < CPU_TILE_COLUMNS; c++)
        right[c] = plane_at(mix, mix->right, strip.member, strip.group, lesser(first_column + c, mix->right.count - 1));
    Vector sums[CPU_TILE_ROWS][CPU_TILE_COLUMNS] = {0};
    int64_t i = strip.first, end = strip.first + strip.length;
    for (; i + LANES <= end; i += LANES) {
        UNROLL for (int r = 0; r < CPU_TILE_ROWS; r++) {
            UNROLL for (int c = 0; c < CPU_TILE_COLUMNS; c++) sums[r][c] +=
                *(const Vector *)(left[r] + i) * *(const Vector *)(right[c] + i);
        }
    }
    UNROLL for (int r = 0; r < CPU_TILE_ROWS; r++) {
        UNROLL for (int c = 0; c < CPU_TILE_COLUMNS; c++) {
            const Vector made = sums[r][c];
            FOR_LANES (l, LANES)
                tile->sums[r][c][l] += made[l];
            for (int64_t rest = i; rest < end; rest++)
                tile->sums[r][c][0] += left[r][rest] * right[c][rest];
        }
    }
}

GP_VECTORISED static void correlate_tile(const MixArgs *mix, int64_t split, int64_t group, int64_t first_row,
                                         int64_t first_column) {
    Tile tile = {0};
    Steps steps = steps_of_split(mix, split, CORRELATE_STEP);
    for (int64_t step = steps.first; step < steps.end; step++) {
        int64_t first = step % steps.per_member * CORRELATE_STEP;
        Strip strip = {step / steps.per_member, group, first, lesser(CORRELATE_STEP, mix->length - first)};
        correlate_strip(mix, strip, first_row, first_column, &tile);
    }
    for (int64_t r = 0; r < lesser(CPU_TILE_ROWS, mix->left.count - first_row); r++) {
        real *row = matrix_row(mix, split, group, first_row + r) + first_column;
        for (int64_t c = 0; c < lesser(CPU_TILE_COLUMNS, mix->right.count - first_column); c++) {
            double sum = mix->first ? 0 : row[c];
            for (int l = 0; l < LANES; l++)
                sum += tile.sums[r][c][l];
            row[c] = (real)sum;
        }
    }
}

CPU_KERNEL(mix_correlate, MixArgs) {
    int64_t down = divide_up(args->left.count, CPU_TILE_ROWS), across = divide_up(args->right.count, CPU_TILE_COLUMNS);
#pragma omp parallel for schedule(dynamic, down)
    for (int64_t task = 0; task < args->splits * args->groups * across * down; task++) {
        int64_t matrix = task / down / across;
        correlate_tile(args, matrix / args->groups, matrix % args->groups, task % down * CPU_TILE_ROWS,
                       task / down % across * CPU_TILE_COLUMNS);
    }
}

CPU_KERNEL(arrange_weight, WeightArgs) {
#pragma omp parallel for if (weight_size(args) > 4096)
    for (int64_t element = 0; element < weight_size(args); element++)
        arrange_element(args, element);
}

CPU_KERNEL(collect_weight, WeightArgs) {
#pragma omp parallel for if (weight_size(args) > 4096)
    for (int64_t element = 0; element < weight_size(args); element++) {
        const real *part = (const real *)args->matrix + matrix_place(args, element);
        double sum = 0;
        for (int64_t split = 0; split < args->splits; split++)
            sum += part[split * matrix_size(args)];
        ((real *)args->weight)[element] = (real)(sum * args->factor);
    }
}
