/* The views and rays of a cone beam. Places are in voxels from the volume's middle, along its own three axes; columns
 * and rows count from the detector's middle. */
#ifndef KERNELS_TOMO_CONE_RAYS_H
#define KERNELS_TOMO_CONE_RAYS_H

#include "common/portable.h"
#include "tomo/cone.h"

#include <assert.h>

enum { AT_MIDDLE, PER_COLUMN, PER_ROW };
enum { TO_COLUMN, TO_ROW, TO_DEPTH };
enum { BITS_OF_2_TO_23 = 0x4b000000 }; /* as a float */

/* No number here grows with the source's distance, so a far one loses no precision. */
typedef struct __attribute__((aligned(16))) {
    /* From a place and 1 to its column and its row, each times its depth; and to that, which is 1 in the middle. */
    real to_detector[3][4];
    real point[3][3];     /* where a pixel's ray has the depth 1 */
    real direction[3][3]; /* of that ray */
    real magnification;   /* at the depth 1 */
    real per_distance;    /* 1 over the source's distance from that depth */
    real to_middle[3];    /* from the source to the volume's middle, times that */
    int32_t is_valid;
    /* Its rows are stacked along the slices, more than half a voxel apart, and no ray has them as its main axis. Then
     * the rays of a column differ in height alone. */
    int32_t is_upright;
} ConeView;

static_assert(sizeof(ConeView) <= CONE_VIEW_BYTES, "the workspace has room for a view");

typedef struct {
    int axes[3]; /* the main one first */
    real crossing[2], slope[2];
} ConeRay;

/* With the same rounding wherever it is inlined, so that both directions give a ray the same main axis. */
GP_SHARED real times_plus(real a, real b, real c) {
#ifdef __CUDA_ARCH__
    return fma(a, b, c);
#else
    return a * b + c;
#endif
}

GP_SHARED real within_unit(real x) {
#if defined(__CUDA_ARCH__) && REAL_BITS == 32
    return __saturatef(x);
#else
    return x > 0 ? (x < 1 ? x : 1) : 0;
#endif
}

/* Of a * b, from 0 to 2^22: returns the whole part. A GPU converts floats at an eighth of the rate at which it adds. */
GP_SHARED uint32_t split_product(real a, real b, real *fraction) {
#if defined(__CUDA_ARCH__) && REAL_BITS == 32
    const float shifted = __fmaf_rd(a, b, 0x1p23F);
    *fraction = fmaf(a, b, 0x1p23F - shifted);
    return __float_as_uint(shifted) - BITS_OF_2_TO_23;
#else
    const int32_t whole = (int32_t)(a * b);
    *fraction = a * b - (real)whole;
    return (uint32_t)whole;
#endif
}

GP_SHARED real middle_of(int64_t length) {
    return (real)(length - 1) / 2;
}

/* With no index that varies, so that the three stay in registers. */
#define ALONG(triple, axis) ((axis) == 0 ? (triple)[0] : (axis) == 1 ? (triple)[1] : (triple)[2])

GP_SHARED void at_pixel(const real (*of)[3], real column, real row, real *vector) {
    for (int k = 0; k < 3; k++)
        vector[k] = times_plus(row, of[PER_ROW][k], times_plus(column, of[PER_COLUMN][k], of[AT_MIDDLE][k]));
}

GP_SHARED int main_axis_of(const real *direction) {
    const int level = fabs(direction[CONE_DOWN]) >= fabs(direction[CONE_ACROSS]) ? CONE_DOWN : CONE_ACROSS;
    return fabs(direction[CONE_SLICES]) > fabs(ALONG(direction, level)) ? (int)CONE_SLICES : level;
}

/* `per_plane` is 1 over the direction along that main axis. */
GP_SHARED ConeRay ray_along(int axis, const real *point, const real *direction, real per_plane) {
    ConeRay ray;
    ray.axes[0] = axis;
    ray.axes[1] = ray.axes[0] == CONE_DOWN ? CONE_ACROSS : CONE_DOWN;
    ray.axes[2] = ray.axes[0] == CONE_SLICES ? CONE_ACROSS : CONE_SLICES;
    for (int k = 0; k < 2; k++) {
        ray.slope[k] = ALONG(direction, ray.axes[k + 1]) * per_plane;
        ray.crossing[k] = times_plus(-ray.slope[k], ALONG(point, ray.axes[0]), ALONG(point, ray.axes[k + 1]));
    }
    return ray;
}

GP_SHARED ConeRay cone_ray(const ConeView *view, real column, real row) {
    real point[3];
    real direction[3];
    at_pixel(view->point, column, row, point);
    at_pixel(view->direction, column, row, direction);
    const int axis = main_axis_of(direction);
    return ray_along(axis, point, direction, 1 / ALONG(direction, axis));
}

/* From one plane to the next. */
GP_SHARED real step_length(const ConeRay *ray) {
    return sqrt(1 + ray->slope[0] * ray->slope[0] + ray->slope[1] * ray->slope[1]);
}

/* The crossing on the ray's other axis k, as an index of the volume with its border. */
GP_SHARED real crossing_index(const ConeArgs *args, const ConeRay *ray, int k) {
    return ray->crossing[k] + (middle_of(ALONG(args->sides, ray->axes[k + 1])) + CONE_VOLUME_BORDER);
}

GP_SHARED real lever_power(real lever, int power) {
    real product = 1;
    for (int i = 0; i < power; i++)
        product *= lever;
    return product;
}

/* ---- Making the views, in double precision ---- */

GP_SHARED double dot_product(const double *a, const double *b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

GP_SHARED void cross_product(const double *a, const double *b, double *product) {
    for (int k = 0; k < 3; k++)
        product[k] = a[(k + 1) % 3] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[(k + 1) % 3];
}

/* The least depth of the volume with its border. */
GP_SHARED double nearest_depth(const ConeArgs *args, const ConeView *view) {
    double depth = 1;
    for (int k = 0; k < 3; k++)
        depth -= fabs((double)view->to_detector[TO_DEPTH][k]) * (double)(args->sides[k] + 1) / 2;
    return depth;
}

/* A bound on how many columns or rows lie between a voxel's own and a ray that is within a voxel of it on each axis. It
 * holds for rays up to three pixels beyond the detector too. */
GP_SHARED real most_reach(const ConeArgs *args, const ConeView *view, int which) {
    const real furthest = middle_of(which == TO_COLUMN ? args->columns : args->rows) + 3;
    real moved = 0;
    for (int k = 0; k < 3; k++)
        moved += fabs(view->to_detector[which][k]) + furthest * fabs(view->to_detector[TO_DEPTH][k]);
    return moved / (real)nearest_depth(args, view);
}

/* A bound on the sum of a voxel's weights in all rays. One that is a share t of a reach away weighs at most 1 - t. */
GP_SHARED real most_weight(const ConeArgs *args, const ConeView *view) {
    const real columns = most_reach(args, view, TO_COLUMN);
    const real rows = most_reach(args, view, TO_ROW);
    return 4 * columns * rows / 3 + columns + rows + (real)1.01;
}

GP_SHARED bool stands_upright(const ConeArgs *args, const ConeView *view) {
    const real(*direction)[3] = view->direction;
    if (direction[PER_ROW][CONE_DOWN] != 0 || direction[PER_ROW][CONE_ACROSS] != 0)
        return false;
    const double steepest = fabs(direction[AT_MIDDLE][CONE_SLICES]) +
                            fabs(direction[PER_COLUMN][CONE_SLICES]) * middle_of(args->columns) +
                            fabs(direction[PER_ROW][CONE_SLICES]) * middle_of(args->rows);
    const double closest_rows = fabs(view->point[PER_ROW][CONE_SLICES]) * nearest_depth(args, view);
    return steepest < 0.7 && closest_rows > 0.501; /* a direction has 1 along the detector's normal, which is level */
}

GP_SHARED bool is_finite_view(const ConeView *view) {
    bool finite = true;
    for (int i = 0; i < 3; i++)
        for (int k = 0; k < 3; k++)
            finite = finite && fabs(view->point[i][k]) < 1e7 && fabs(view->direction[i][k]) < 1e7 &&
                     fabs(view->to_detector[i][k]) < 1e7;
    return finite;
}

GP_SHARED ConeView cone_view(const ConeArgs *args, int64_t index) {
    const real *given = (const real *)args->geometry + 12 * index;
    const double source[] = {given[2], -given[1], given[0]};
    double steps[3][3]; /* from the source to the detector's middle, and on by a column and by a row */
    for (int i = 0; i < 3; i++) {
        const real *xyz = given + 3 * (int64_t)(i + 1);
        const double vector[] = {xyz[2], -xyz[1], xyz[0]};
        for (int k = 0; k < 3; k++)
            steps[i][k] = vector[k] - (i == AT_MIDDLE ? source[k] : 0);
    }
    double duals[3][3];
    cross_product(steps[PER_ROW], steps[AT_MIDDLE], duals[TO_COLUMN]);
    cross_product(steps[AT_MIDDLE], steps[PER_COLUMN], duals[TO_ROW]);
    cross_product(steps[PER_COLUMN], steps[PER_ROW], duals[TO_DEPTH]);
    const double to_middle = -dot_product(duals[TO_DEPTH], source);
    const double to_detector = dot_product(duals[TO_DEPTH], steps[AT_MIDDLE]);
    const double per_distance = sqrt(dot_product(duals[TO_DEPTH], duals[TO_DEPTH])) / fabs(to_detector);
    ConeView view;
    for (int i = 0; i < 3; i++) {
        for (int k = 0; k < 3; k++) {
            view.to_detector[i][k] = (real)(duals[i][k] / to_middle);
            view.point[i][k] = (real)(steps[i][k] * (to_middle / to_detector) + (i == AT_MIDDLE ? source[k] : 0));
            view.direction[i][k] = (real)(steps[i][k] * per_distance);
        }
        view.to_detector[i][3] = (real)(-dot_product(duals[i], source) / to_middle);
    }
    view.magnification = (real)(to_detector / to_middle);
    const double per_source = per_distance * to_detector / to_middle;
    view.per_distance = (real)per_source;
    for (int k = 0; k < 3; k++)
        view.to_middle[k] = (real)(-source[k] * per_source);
    view.is_valid = is_finite_view(&view) && view.magnification > 0 && nearest_depth(args, &view) > 1e-3;
    view.is_upright = view.is_valid && stands_upright(args, &view);
    return view;
}

/* ---- Copies with the fastest axis changed ---- */

enum { TILE_SIDE = 16 };

/* An item's place in a plane that is cut into squares, so that reads and writes both fill whole sectors. Returns the
 * plane's index. The place may be beyond its end. */
GP_SHARED int64_t place_in_tiles(int64_t item, int64_t slow_length, int64_t fast_length, int64_t *slow, int64_t *fast) {
    const int64_t tile = item / ((int64_t)TILE_SIDE * TILE_SIDE);
    const int64_t across = divide_up(fast_length, TILE_SIDE);
    const int64_t down = divide_up(slow_length, TILE_SIDE);
    *fast = tile % across * TILE_SIDE + item % TILE_SIDE;
    *slow = tile / across % down * TILE_SIDE + item / TILE_SIDE % TILE_SIDE;
    return tile / across / down;
}

static inline int64_t items_in_tiles(int64_t planes, int64_t slow_length, int64_t fast_length) {
    return planes * round_up(slow_length, TILE_SIDE) * round_up(fast_length, TILE_SIDE);
}

#endif
