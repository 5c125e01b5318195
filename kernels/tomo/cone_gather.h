/* What one upright view gives to a stack of voxels above each other. */
#ifndef KERNELS_TOMO_CONE_GATHER_H
#define KERNELS_TOMO_CONE_GATHER_H

#include "tomo/cone_rays.h"

/* The rays of one column of an upright view. Those of row 0 of the packed view, and each next row, lie at the height
 * `base[0] + lever * base[1]`, and higher by `rise[0] + lever * rise[1]`. */
typedef struct __attribute__((aligned(16))) {
    real crossing, slope;
    real runs_down; /* 1 if that is their main axis, or 0 */
    real unused;
    real base[2], rise[2];
} ConeColumn;

static_assert(sizeof(ConeColumn) == CONE_COLUMN_NUMBERS * sizeof(real), "the workspace has room for a column");

/* Its sizes as floats, which a GPU is slow to make for each view. */
typedef struct {
    real columns, rows;
    real top, per_top; /* the highest row at which a voxel's reads may start, and its inverse */
    uint64_t row_bias; /* BITS_OF_2_TO_23; see Line */
} Detector;

/* One view, as the workspace has it. */
typedef struct {
    const ConeArgs *args;
    const Detector *detector;
    const ConeView *view;
    const ConeColumn *columns; /* from the first column on */
    const real *pixels;        /* of the first column, from the start of its border */
    int height;
    int first_column, last_column;
    bool is_staged; /* in a GPU's shared memory */
} PackedView;

typedef struct {
    real place[3]; /* of the lowest */
    real spacing;  /* in slices */
} Stack;

GP_SHARED ConeColumn cone_column(const ConeArgs *args, const ConeView *view, int64_t column) {
    const real centred = (real)column - middle_of(args->columns);
    const ConeRay ray = cone_ray(view, centred, 0);
    real point[3];
    real direction[3];
    at_pixel(view->point, centred, 0, point);
    at_pixel(view->direction, centred, 0, direction);
    const real rows_below = middle_of(args->rows) + CONE_ROW_BORDER;
    ConeColumn c;
    c.crossing = ray.crossing[0];
    c.slope = ray.slope[0];
    c.runs_down = (real)(ray.axes[0] == CONE_DOWN);
    c.unused = 0;
    c.rise[1] = view->direction[PER_ROW][CONE_SLICES] / ALONG(direction, ray.axes[0]);
    c.rise[0] = view->point[PER_ROW][CONE_SLICES] - c.rise[1] * ALONG(point, ray.axes[0]);
    c.base[0] = ray.crossing[1] - rows_below * c.rise[0];
    c.base[1] = ray.slope[1] - rows_below * c.rise[1];
    return c;
}

GP_SHARED real toward(const ConeView *view, int which, const real *place) {
#if defined(__CUDA_ARCH__) && REAL_BITS == 32
    const float4 quad = *(const float4 *)view->to_detector[which];
    const real row[] = {quad.x, quad.y, quad.z, quad.w};
#else
    const real *row = view->to_detector[which];
#endif
    return row[0] * place[0] + row[1] * place[1] + row[2] * place[2] + row[3];
}

#if defined(__CUDA_ARCH__) && REAL_BITS == 32
/* A column of pixels, from which one instruction finds any row: the address is short by the bits of the float 2^23,
 * which split_product leaves in the row. Were that a constant, the compiler would add it for each pixel. */
typedef struct {
    uintptr_t global;
    uint32_t shared;
    bool is_staged;
} Line;

GP_SHARED Line line_of(const PackedView *v, int column) {
    const real *pixels = v->pixels + (column - v->first_column) * v->height;
    const uint64_t bias = v->detector->row_bias * sizeof(real);
    Line line = {(uintptr_t)pixels - bias, 0, v->is_staged};
    if (v->is_staged)
        line.shared = (uint32_t)__cvta_generic_to_shared(pixels) - (uint32_t)bias;
    asm("" : "+l"(line.global));
    asm("" : "+r"(line.shared));
    return line;
}

GP_SHARED real line_pixel(Line line, uint32_t row, int higher) {
    const uint32_t biased = row + BITS_OF_2_TO_23;
    if (!line.is_staged)
        return __ldg((const real *)line.global + biased + higher);
    real pixel;
    asm volatile("ld.shared.f32 %0, [%1];" : "=f"(pixel) : "r"(line.shared + 4 * biased + 4 * higher));
    return pixel;
}
#else
typedef const real *Line;

GP_SHARED Line line_of(const PackedView *v, int column) {
    return v->pixels + (int64_t)column * v->height;
}

GP_SHARED real line_pixel(Line line, uint32_t row, int higher) {
    return line[(int32_t)row + higher];
}
#endif

GP_SHARED real quick_inverse(real x) {
#if defined(__CUDA_ARCH__) && REAL_BITS == 32
    real inverse;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(x));
    return inverse;
#else
    return 1 / x;
#endif
}

typedef struct {
    int first, last;
} PixelRange;

/* `centred` counts from the detector's middle. */
GP_SHARED PixelRange pixels_within(real centred, real reach, real length) {
    const real index = centred + (length - 1) / 2;
    const PixelRange range = {(int)ceil(fmin(fmax(index - reach, (real)0), length)),
                              (int)floor(fmax(fmin(index + reach, length - 1), (real)-1))};
    return range;
}

/* ---- The transpose of Joseph's method ---- */

/* Of a voxel in one of the rays of a column, which are `gap` apart. Of three or more the first is below it, and the
 * last is always above. */
GP_SHARED real row_share(int row, int rows, real gap, real fraction) {
    if (row == 0 && rows > 2)
        return gap - fraction * gap;
    if (row == rows - 1)
        return within_unit((2 - (real)rows * gap) + fraction * gap);
    return within_unit(1 - fabs(((real)(row + 1) * gap - 1) - fraction * gap));
}

/* Each voxel meets at most `rows` rays of a column. `start` and `step` place the first, as shares of `top`. */
GP_SHARED void add_column(Line pixels, real weight, real gap, real start, real step, real top, int rows, int voxels,
                          real *sums) {
    FOR_LANES (k, voxels) {
        real fraction;
        const uint32_t first = split_product(within_unit(start + (real)k * step), top, &fraction);
        real sum = 0;
        for (int row = 0; row < rows; row++)
            sum += line_pixel(pixels, first, row) * row_share(row, rows, gap, fraction);
        sums[k] += weight * sum;
    }
}

/* Of an upright view, whose rays reach a voxel along one of the two level axes. */
GP_SHARED PixelRange near_columns(const PackedView *v, const real *place) {
    const real *to_column = v->view->to_detector[TO_COLUMN];
    const real *to_depth = v->view->to_detector[TO_DEPTH];
    const real depth = toward(v->view, TO_DEPTH, place);
    const real own = toward(v->view, TO_COLUMN, place) * quick_inverse(depth);
    const real moved = fmax(fabs(to_column[CONE_DOWN] - own * to_depth[CONE_DOWN]),
                            fabs(to_column[CONE_ACROSS] - own * to_depth[CONE_ACROSS]));
    const real reach =
        moved * quick_inverse(depth - fabs(to_depth[CONE_DOWN]) - fabs(to_depth[CONE_ACROSS])) + (real)0.01;
    const PixelRange range = pixels_within(own, reach, v->detector->columns);
    const PixelRange held = {range.first > v->first_column ? range.first : v->first_column,
                             range.last < v->last_column ? range.last : v->last_column};
    return held;
}

GP_SHARED void add_transposed(const PackedView *v, const Stack *stack, int voxels, real *sums) {
    const real *place = stack->place;
    const PixelRange columns = near_columns(v, place);
    const real top = v->detector->top;
    const real per_top = v->detector->per_top;
    for (int column = columns.first; column <= columns.last; column++) {
        const ConeColumn c = v->columns[column - v->first_column];
        const real lever = c.runs_down != 0 ? place[CONE_DOWN] : place[CONE_ACROSS];
        const real own = c.runs_down != 0 ? place[CONE_ACROSS] : place[CONE_DOWN];
        const real weight = 1 - fabs(c.crossing + lever * c.slope - own);
        if (weight <= 0)
            continue;
        const real rise = c.rise[0] + lever * c.rise[1];
        const real gap = fabs(rise);
        const real per_rise = quick_inverse(rise);
        const real row = (place[CONE_SLICES] - (c.base[0] + lever * c.base[1])) * per_rise;
        const real start = (row - fabs(per_rise) + 1) * per_top;
        const real step = stack->spacing * per_rise * per_top;
        const Line pixels = line_of(v, column);
        if (gap >= 1)
            add_column(pixels, weight, gap, start, step, top, 2, voxels, sums);
        else if (3 * gap >= 2)
            add_column(pixels, weight, gap, start, step, top, 3, voxels, sums);
        else
            add_column(pixels, weight, gap, start, step, top, 4, voxels, sums);
    }
}

/* ---- FDK: the view's value where the voxel lands, times the square of the magnification there ---- */

GP_SHARED real between_rows(Line line, uint32_t row, real up) {
    const real low = line_pixel(line, row, CONE_ROW_BORDER);
    return low + up * (line_pixel(line, row, CONE_ROW_BORDER + 1) - low);
}

/* The first and the last row go on for ever. */
GP_SHARED void add_interpolated(const PackedView *v, const Stack *stack, int voxels, real *sums) {
    const ConeView *view = v->view;
    const real per_depth = quick_inverse(toward(view, TO_DEPTH, stack->place));
    const real column = toward(view, TO_COLUMN, stack->place) * per_depth + (v->detector->columns + 1) / 2;
    if (!(column > 0 && column < v->detector->columns + 1))
        return;
    real across;
    const int next = (int)split_product(column, 1, &across);
    const Line left = line_of(v, next - 1);
    const Line right = line_of(v, next);
    const real weight = view->magnification * per_depth * view->magnification * per_depth;
    const real right_weight = weight * across;
    const real left_weight = weight - right_weight;
    const real top = v->detector->top;
    const real per_top = per_depth * v->detector->per_top;
    const real start = toward(view, TO_ROW, stack->place) * per_top + (real)0.5;
    const real step = stack->spacing * view->to_detector[TO_ROW][CONE_SLICES] * per_top;
    FOR_LANES (k, voxels) {
        real up;
        const uint32_t row = split_product(within_unit(start + (real)k * step), top, &up);
        sums[k] += left_weight * between_rows(left, row, up);
        sums[k] += right_weight * between_rows(right, row, up);
    }
}

#endif
