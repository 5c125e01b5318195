/* What a view that is not upright gives to a stack of voxels. Each has its own columns. */
#ifndef KERNELS_TOMO_CONE_LEANING_H
#define KERNELS_TOMO_CONE_LEANING_H

#include "common/unrolled.h"
#include "tomo/cone_gather.h"

/* ---- One voxel, ray by ray, rounded as the projection is. It serves any rays, and the derivatives. ---- */

/* The columns or the rows whose rays pass within `sway` of a place, along each axis. */
GP_SHARED PixelRange near_pixels(const ConeView *view, int which, real length, const real *place, const real *sway) {
    const real depth = toward(view, TO_DEPTH, place);
    const real own = toward(view, which, place) * quick_inverse(depth);
    real least_depth = depth;
    real moved = 0;
    for (int k = 0; k < 3; k++) {
        least_depth -= sway[k] * fabs(view->to_detector[TO_DEPTH][k]);
        moved += sway[k] * fabs(view->to_detector[which][k] - own * view->to_detector[TO_DEPTH][k]);
    }
    return pixels_within(own, moved * quick_inverse(least_depth) + (real)0.01, length);
}

/* Of a voxel in a ray's sample, along one axis, as the projection rounds it. */
GP_SHARED real share_of(real crossing, real voxel, bool differentiated) {
    const real past = crossing - voxel;
    if (differentiated)
        return past >= 0 ? -(real)(past < 1) : (real)(past >= -1);
    return within_unit(1 - fabs(past));
}

/* A sample moves only across its ray's main axis. This leaves that axis out where all near rays have the same. */
GP_SHARED void find_sway(const ConeView *view, const real *place, real *sway) {
    const real depth = toward(view, TO_DEPTH, place);
    real direction[3];
    at_pixel(view->direction, toward(view, TO_COLUMN, place) / depth, toward(view, TO_ROW, place) / depth, direction);
    const real *normal = view->to_detector[TO_DEPTH];
    const real doubt = (real)0.001 + 3 * (fabs(normal[0]) + fabs(normal[1]) + fabs(normal[2])) / depth;
    for (int k = 0; k < 3; k++)
        sway[k] = (real)(fabs(direction[k]) < fmax(fabs(direction[(k + 1) % 3]), fabs(direction[(k + 2) % 3])) + doubt);
}

GP_SHARED real transposed_at(const PackedView *v, const real *place) {
    const ConeArgs *args = v->args;
    real sway[3];
    find_sway(v->view, place, sway);
    const PixelRange columns = near_pixels(v->view, TO_COLUMN, v->detector->columns, place, sway);
    const PixelRange rows = near_pixels(v->view, TO_ROW, v->detector->rows, place, sway);
    real sum = 0;
    for (int column = columns.first; column <= columns.last; column++) {
        for (int row = rows.first; row <= rows.last; row++) {
            const ConeRay ray =
                cone_ray(v->view, (real)column - middle_of(args->columns), (real)row - middle_of(args->rows));
            const real lever = ALONG(place, ray.axes[0]);
            real weight = lever_power(lever, args->power);
            for (int k = 0; k < 2; k++) {
                const int axis = ray.axes[k + 1];
                const real voxel = ALONG(place, axis) + (middle_of(ALONG(args->sides, axis)) + CONE_VOLUME_BORDER);
                weight *= share_of(times_plus(lever, ray.slope[k], crossing_index(args, &ray, k)), voxel,
                                   args->derivative >> k & 1);
            }
            sum += weight * v->pixels[(int64_t)column * v->height + row + CONE_ROW_BORDER];
        }
    }
    return sum;
}

/* ---- Voxels whose near rays all have one main axis ---- */

enum { MIXED_AXES = -1 };

/* From the source to a place, over the source's distance. */
GP_SHARED void from_source(const ConeView *view, const real *place, real *vector) {
    for (int k = 0; k < 3; k++)
        vector[k] = view->to_middle[k] + place[k] * view->per_distance;
}

/* The derivatives count as mixed: they jump at a voxel's edge, so they need the projection's own rounding. */
GP_SHARED int main_axis_near(const PackedView *v, const real *place) {
    const ConeView *view = v->view;
    real vector[3];
    from_source(view, place, vector);
    const real doubt = (real)0.001 * toward(view, TO_DEPTH, place) + 3 * view->per_distance;
    int axis = MIXED_AXES;
    for (int k = 0; k < 3; k++)
        axis = fabs(vector[k]) > fmax(fabs(vector[(k + 1) % 3]), fabs(vector[(k + 2) % 3])) + doubt ? k : axis;
    return v->args->derivative || v->args->power ? MIXED_AXES : axis;
}

/* Then steep rays at both ends of a stack have level ones between them. */
GP_SHARED bool passes_source(const ConeView *view, int axis, const real *low, const real *high) {
    const real source = -view->to_middle[CONE_SLICES];
    return axis == CONE_SLICES && low[CONE_SLICES] * view->per_distance < source &&
           source < high[CONE_SLICES] * view->per_distance;
}

/* How far from a voxel's own column or row its rays may be, anywhere between two places. */
GP_SHARED real reach_between(const ConeView *view, int which, int axis, const real *low, const real *high) {
    const real *to_pixel = view->to_detector[which];
    const real *to_depth = view->to_detector[TO_DEPTH];
    const real depths[] = {toward(view, TO_DEPTH, low), toward(view, TO_DEPTH, high)};
    const real ends[] = {toward(view, which, low) * quick_inverse(depths[0]),
                         toward(view, which, high) * quick_inverse(depths[1])};
    real least_depth = fmin(depths[0], depths[1]);
    real moved[] = {0, 0};
    for (int k = 0; k < 3; k++) {
        const real sway = (real)(k != axis);
        least_depth -= sway * fabs(to_depth[k]);
        for (int end = 0; end < 2; end++)
            moved[end] += sway * fabs(to_pixel[k] - ends[end] * to_depth[k]);
    }
    return fmax(moved[0], moved[1]) * quick_inverse(least_depth) + (real)0.002;
}

/* The pixels that a voxel tries, along the columns or the rows. Those that miss it get no weight. */
typedef struct {
    real reach, middle, last_start;
    int count;
} Window;

GP_SHARED Window window_of(real reach, real length) {
    const real count = fmin(floor(2 * reach) + 1, length);
    const Window window = {reach, (length - 1) / 2, length - count, (int)count};
    return window;
}

/* Returns its first pixel, and gives how far that is past the voxel's `own`, which counts from the middle. */
GP_SHARED int window_start(const Window *window, real own, real *past) {
    const real start = fmin(fmax(own + (window->middle + 1 - window->reach), (real)0), window->last_start);
    real fraction;
    const int first = (int)split_product(start, 1, &fraction);
    *past = start - fraction - window->middle - own;
    return first;
}

/* A ray misses a voxel, on each of its other axes, by a ratio of two linear functions of its pixel: `misses` times the
 * columns and rows by which that is past the voxel's own, over the ray's direction along its main axis. */
typedef struct {
    real misses[2][2], misses_per_slice[2][2];
    real onward[3]; /* as `direction` */
    Window columns, rows;
} Footprint;

GP_SHARED Footprint footprint_between(const PackedView *v, int axis, const real *low, const real *high) {
    const ConeView *view = v->view;
    Footprint f;
    real vector[3];
    from_source(view, low, vector);
    for (int k = 0; k < 2; k++) {
        const int other =
            k == 0 ? (axis == CONE_DOWN ? CONE_ACROSS : CONE_DOWN) : (axis == CONE_SLICES ? CONE_ACROSS : CONE_SLICES);
        for (int by = 0; by < 2; by++) {
            const real sideways = view->point[PER_COLUMN + by][other];
            const real onward = view->point[PER_COLUMN + by][axis];
            f.misses[k][by] = sideways * ALONG(vector, axis) - onward * ALONG(vector, other);
            f.misses_per_slice[k][by] = view->per_distance * (axis == CONE_SLICES    ? sideways
                                                              : other == CONE_SLICES ? -onward
                                                                                     : 0);
        }
    }
    for (int i = 0; i < 3; i++)
        f.onward[i] = view->direction[i][axis];
    f.columns = window_of(reach_between(view, TO_COLUMN, axis, low, high), v->detector->columns);
    f.rows = window_of(reach_between(view, TO_ROW, axis, low, high), v->detector->rows);
    return f;
}

/* Where a voxel lands, from the detector's middle. */
typedef struct {
    real column, row, per_depth;
} Landing;

GP_SHARED Landing landing_of(const ConeView *view, const real *lowest, real higher) {
    real sums[3];
    for (int which = 0; which < 3; which++)
        sums[which] = toward(view, which, lowest) + higher * view->to_detector[which][CONE_SLICES];
    const real per_depth = quick_inverse(sums[TO_DEPTH]);
    const Landing landing = {sums[TO_COLUMN] * per_depth, sums[TO_ROW] * per_depth, per_depth};
    return landing;
}

GP_SHARED real footprint_sum(const PackedView *v, const Footprint *f, const real *lowest, real higher, int columns,
                             int rows) {
    const Landing own = landing_of(v->view, lowest, higher);
    real past[2];
    const int column = window_start(&f->columns, own.column, &past[0]);
    const int row = window_start(&f->rows, own.row, &past[1]);
    real steps[2][2];
    real misses[2];
    for (int k = 0; k < 2; k++) {
        for (int by = 0; by < 2; by++)
            steps[k][by] = f->misses[k][by] + higher * f->misses_per_slice[k][by];
        misses[k] = steps[k][0] * past[0] + steps[k][1] * past[1];
    }
    real onward = f->onward[AT_MIDDLE] + (own.column + past[0]) * f->onward[PER_COLUMN] +
                  (own.row + past[1]) * f->onward[PER_ROW];
    real sum = 0;
    for (int i = 0; i < columns; i++) {
        const real *pixels = v->pixels + ((column + i) * v->height + row + CONE_ROW_BORDER);
        real ray[] = {misses[0], misses[1], onward};
        for (int j = 0; j < rows; j++) {
            const real per_main = fabs(quick_inverse(ray[2]));
            sum += within_unit(1 - fabs(ray[0]) * per_main) * within_unit(1 - fabs(ray[1]) * per_main) * pixels[j];
            ray[0] += steps[0][1];
            ray[1] += steps[1][1];
            ray[2] += f->onward[PER_ROW];
        }
        misses[0] += steps[0][0];
        misses[1] += steps[1][0];
        onward += f->onward[PER_COLUMN];
    }
    return sum;
}

GP_SHARED void add_windows(const PackedView *v, const Footprint *f, const Stack *stack, int voxels, int columns,
                           int rows, real *sums) {
    FOR_UNROLLED (k, voxels)
        sums[k] += footprint_sum(v, f, stack->place, (real)k * stack->spacing, columns, rows);
}

/* The usual windows have loops of constant length. */
GP_SHARED void add_footprints(const PackedView *v, const Footprint *f, const Stack *stack, int voxels, real *sums) {
    const int columns = f->columns.count;
    const int rows = f->rows.count;
    if (columns == 2 && rows == 2)
        add_windows(v, f, stack, voxels, 2, 2, sums);
    else if (columns == 2 && rows == 3)
        add_windows(v, f, stack, voxels, 2, 3, sums);
    else if (columns == 3 && rows == 3)
        add_windows(v, f, stack, voxels, 3, 3, sums);
    else
        add_windows(v, f, stack, voxels, columns, rows, sums);
}

GP_SHARED real transposed_alone(const PackedView *v, const real *place) {
    const int axis = main_axis_near(v, place);
    if (axis == MIXED_AXES)
        return transposed_at(v, place);
    const Footprint f = footprint_between(v, axis, place, place);
    return footprint_sum(v, &f, place, 0, f.columns.count, f.rows.count);
}

/* `inside` of the voxels are within the volume. */
GP_SHARED void add_leaning_transposed(const PackedView *v, const Stack *stack, int voxels, int inside, real *sums) {
    real place[] = {stack->place[0] + (real)(inside - 1) * stack->spacing, stack->place[1], stack->place[2]};
    const int axis = main_axis_near(v, stack->place);
    const bool repays_stack = 2 * inside >= voxels;
    if (repays_stack && axis != MIXED_AXES && axis == main_axis_near(v, place) &&
        !passes_source(v->view, axis, stack->place, place)) {
        const Footprint f = footprint_between(v, axis, stack->place, place);
        add_footprints(v, &f, stack, voxels, sums);
        return;
    }
    for (int own = 0; own < inside; own++) {
        place[CONE_SLICES] = stack->place[CONE_SLICES] + (real)own * stack->spacing;
        const real sum = transposed_alone(v, place);
        FOR_LANES (k, voxels) /* with no index that varies, so that the sums stay in registers */
            sums[k] += k == own ? sum : 0;
    }
}

/* ---- FDK ---- */

GP_SHARED void add_leaning_interpolated(const PackedView *v, const Stack *stack, int voxels, real *sums) {
    const real columns = v->detector->columns;
    const real squared = v->view->magnification * v->view->magnification;
    FOR_UNROLLED (k, voxels) {
        const Landing own = landing_of(v->view, stack->place, (real)k * stack->spacing);
        /* Beyond the detector a voxel reads the border of zeros. */
        const real bordered = own.column + (columns + 1) / 2;
        const real column = bordered > 0 && bordered < columns + 1 ? bordered : 0;
        real across;
        real up;
        const int next = (int)split_product(column, 1, &across);
        const int row =
            (int)split_product(within_unit(own.row * v->detector->per_top + (real)0.5), v->detector->top, &up);
        const real *left = v->pixels + ((next - 1) * v->height + row + CONE_ROW_BORDER);
        const real *right = left + v->height;
        const real low = left[0] + across * (right[0] - left[0]);
        const real high = left[1] + across * (right[1] - left[1]);
        sums[k] += (squared * own.per_depth) * (own.per_depth * (low + up * (high - low)));
    }
}

#endif
