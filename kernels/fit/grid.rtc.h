/* Periodic volumes centred on voxel 0, and reading them between voxels. */
#ifndef KERNELS_FIT_GRID_RTC_H
#define KERNELS_FIT_GRID_RTC_H

#ifdef __CUDACC_RTC__
#include "common/integers.rtc.h"
#else
#include "common/kernel.h"

#include <math.h>
#endif

/* Like every triple here, the sides are in the order x, y, z. There are at most 2^30 voxels. */
typedef struct {
    int side[3];
} Grid;

typedef struct {
    int at[3];
} Voxel;

GP_SHARED int grid_voxels(Grid grid) {
    return grid.side[0] * grid.side[1] * grid.side[2];
}

/* Of the largest ball that fits. */
GP_SHARED int grid_radius(Grid grid) {
    return (int)lesser(grid.side[0], lesser(grid.side[1], grid.side[2])) / 2;
}

GP_SHARED Voxel grid_voxel(Grid grid, unsigned index) {
    unsigned row = index / grid.side[0];
    Voxel voxel = {{(int)(index % grid.side[0]), (int)(row % grid.side[1]), (int)(row / grid.side[1])}};
    return voxel;
}

GP_SHARED int grid_index(Grid grid, Voxel voxel) {
    return (voxel.at[2] * grid.side[1] + voxel.at[1]) * grid.side[0] + voxel.at[0];
}

/* Indices beyond the radius stand for negative offsets. */
GP_SHARED Voxel grid_offset(Grid grid, unsigned index, int radius) {
    Voxel u = grid_voxel(grid, index);
    for (int axis = 0; axis < 3; axis++)
        u.at[axis] -= u.at[axis] > radius ? grid.side[axis] : 0;
    return u;
}

GP_SHARED int64_t square_length(Voxel u) {
    return (int64_t)u.at[0] * u.at[0] + (int64_t)u.at[1] * u.at[1] + (int64_t)u.at[2] * u.at[2];
}

#ifdef REAL_BITS
typedef struct {
    double at[3];
} Point;

/* The voxels on either side of a point, and its place between them. */
typedef struct {
    int offset[3][2]; /* their sum over the axes is a voxel's index */
    real share[3][2];
} Corners;

/* R^T u. In double, sums of float products are exact, so symmetric rotations round to symmetric voxels. */
GP_SHARED Point turned_back(const real *rotation, Voxel u) {
    Point point;
    for (int axis = 0; axis < 3; axis++) {
        double sum = (double)rotation[axis] * u.at[0] + (double)rotation[3 + axis] * u.at[1] +
                     (double)rotation[6 + axis] * u.at[2];
        point.at[axis] = fabs(sum) < 1e9 ? sum : 0; /* ops refuse such matrices; this only keeps reads in bounds */
    }
    return point;
}

GP_SHARED int nearest_index(Grid grid, Point point) {
    Voxel voxel;
    for (int axis = 0; axis < 3; axis++)
        voxel.at[axis] = wrapped_near((int)round(point.at[axis]), grid.side[axis]);
    return grid_index(grid, voxel);
}

GP_SHARED Corners corners_around(Grid grid, Point point) {
    Corners cell;
    for (int axis = 0, stride = 1; axis < 3; stride *= grid.side[axis++]) {
        double below = floor(point.at[axis]);
        int first = wrapped_near((int)below, grid.side[axis]);
        cell.offset[axis][0] = first * stride;
        cell.offset[axis][1] = first + 1 < grid.side[axis] ? (first + 1) * stride : 0;
        cell.share[axis][1] = (real)(point.at[axis] - below);
        cell.share[axis][0] = 1 - cell.share[axis][1];
    }
    return cell;
}

/* Bit a of `corner` chooses the side along axis a. */
GP_SHARED int corner_index(const Corners *cell, int corner) {
    return cell->offset[0][corner & 1] + cell->offset[1][corner >> 1 & 1] + cell->offset[2][corner >> 2];
}

GP_SHARED real corner_share(const Corners *cell, int corner) {
    return cell->share[0][corner & 1] * cell->share[1][corner >> 1 & 1] * cell->share[2][corner >> 2];
}

GP_SHARED real interpolate(const real *volume, const Corners *cell) {
    real sum = 0;
    for (int corner = 0; corner < 8; corner++)
        sum += corner_share(cell, corner) * volume[corner_index(cell, corner)];
    return sum;
}
#endif
#endif
