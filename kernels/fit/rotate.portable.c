#include "fit/rotate.h"
#include "common/portable.h"

/* Where element `item` of the rotated volumes comes from. False outside the ball. */
GP_SHARED bool source_of(const RotateArgs *args, int64_t item, Voxel *u, Point *from) {
    const int voxels = grid_voxels(args->grid);
    *u = grid_offset(args->grid, (unsigned)(item % voxels), args->radius);
    *from = turned_back((const real *)args->rotations + 9 * (item / voxels), *u);
    return square_length(*u) <= (int64_t)args->radius * args->radius;
}

GP_SHARED void rotate_item(const RotateArgs *args, int64_t item) {
    const real *volume = (const real *)args->volume;
    Voxel u;
    Point from;
    real value = 0;
    if (source_of(args, item, &u, &from)) {
        const Corners corners = corners_around(args->grid, from);
        value = args->nearest ? volume[nearest_index(args->grid, from)] : interpolate(volume, &corners);
    }
    ((real *)args->rotated)[item] = value;
    for (int i = 0; i < 9 && square_length(u) == 0; i++)
        if (!(fabs(((const real *)args->rotations)[item / grid_voxels(args->grid) * 9 + i]) < 1e3))
            gp_report(args->reporter, item / grid_voxels(args->grid));
}

GP_SHARED void spread(const RotateArgs *args, int64_t item) {
    const double value = ((const real *)args->rotated)[item] * fixed_scale(*(const real *)args->bound);
    Voxel u;
    Point from;
    if (value == 0 || !source_of(args, item, &u, &from))
        return;
    const Corners corners = corners_around(args->grid, from);
    if (args->nearest)
        add_fixed(&args->sums[nearest_index(args->grid, from)], value);
    for (int corner = 0; corner < 8 && !args->nearest; corner++)
        add_fixed(&args->sums[corner_index(&corners, corner)], value * corner_share(&corners, corner));
}

GP_SHARED void unscale(const RotateArgs *args, int64_t voxel) {
    ((real *)args->volume)[voxel] = (real)((double)args->sums[voxel] / fixed_scale(*(const real *)args->bound));
}

/* The derivative of the interpolation along all the turns, and along `axis` unless that is negative, as the weight of
 * each corner. Interpolation is linear along each axis, so it is a sum over the ways to give each turn an axis of its
 * own. */
GP_SHARED void turning_weights(const RotateArgs *args, int64_t item, Voxel u, Point from, int axis, double weights[8]) {
    const Corners corners = corners_around(args->grid, from);
    double by_axes[8] = {0}; /* bit a of the index: axis a is differentiated */
    by_axes[axis < 0 ? 0 : 1 << axis] = 1;
    for (int t = 0; t < args->turn_count; t++) {
        const real *turn = (const real *)args->turns[t] + 9 * (item / grid_voxels(args->grid));
        double speed[3];
        for (int a = 0; a < 3; a++)
            speed[a] = (double)turn[a] * u.at[0] + (double)turn[3 + a] * u.at[1] + (double)turn[6 + a] * u.at[2];
        for (int axes = 7; axes >= 0; axes--) {
            by_axes[axes] = 0;
            for (int a = 0; a < 3; a++)
                by_axes[axes] += axes >> a & 1 ? speed[a] * by_axes[axes ^ 1 << a] : 0;
        }
    }
    /* One axis at a time, its bit comes to mean a corner's side. */
    for (int a = 0; a < 3; a++) {
        for (int low = 0; low < 8; low++) {
            if (low >> a & 1)
                continue;
            const double plain = by_axes[low], sloped = by_axes[low | 1 << a];
            by_axes[low] = plain * corners.share[a][0] - sloped;
            by_axes[low | 1 << a] = plain * corners.share[a][1] + sloped;
        }
    }
    memcpy(weights, by_axes, sizeof by_axes);
}

GP_SHARED double turning_value(const RotateArgs *args, int64_t item, Voxel u, Point from, int axis) {
    const Corners corners = corners_around(args->grid, from);
    double weights[8], sum = 0;
    turning_weights(args, item, u, from, axis, weights);
    for (int corner = 0; corner < 8; corner++)
        sum += weights[corner] * ((const real *)args->volume)[corner_index(&corners, corner)];
    return sum;
}

GP_SHARED void rotate_along_item(const RotateArgs *args, int64_t item) {
    Voxel u;
    Point from;
    ((real *)args->rotated)[item] =
        (real)(source_of(args, item, &u, &from) ? turning_value(args, item, u, from, -1) : 0);
}

GP_SHARED void spread_along(const RotateArgs *args, int64_t item) {
    const double value = ((const real *)args->rotated)[item];
    Voxel u;
    Point from;
    if (value == 0 || !source_of(args, item, &u, &from))
        return;
    const Corners corners = corners_around(args->grid, from);
    double weights[8];
    turning_weights(args, item, u, from, -1, weights);
    for (int corner = 0; corner < 8; corner++)
        add_fixed(&args->sums[corner_index(&corners, corner)],
                  value * weights[corner] * fixed_scale(*(const double *)args->bound));
}

GP_SHARED void unscale_along(const RotateArgs *args, int64_t voxel) {
    ((real *)args->volume)[voxel] = (real)((double)args->sums[voxel] / fixed_scale(*(const double *)args->bound));
}

GP_SHARED void add_up_row(const RotateArgs *args, int64_t row, bool turning) {
    double sums[9] = {0};
    for (int64_t item = row * args->grid.side[0]; item < (row + 1) * args->grid.side[0]; item++) {
        Voxel u;
        Point from;
        if (!source_of(args, item, &u, &from))
            continue;
        for (int axis = 0; axis < 3; axis++) {
            Corners differences = corners_around(args->grid, from);
            differences.share[axis][0] = -1;
            differences.share[axis][1] = 1;
            const real cotangent = ((const real *)args->rotated)[item];
            const double slope = turning ? cotangent * turning_value(args, item, u, from, axis)
                                         : cotangent * interpolate((const real *)args->volume, &differences);
            for (int i = 0; i < 3; i++)
                sums[3 * i + axis] += slope * u.at[i];
        }
    }
    for (int i = 0; i < 9; i++)
        ((real *)args->row_slopes)[9 * row + i] = (real)sums[i];
}

GP_SHARED void rotation_slopes_item(const RotateArgs *args, int64_t row) {
    add_up_row(args, row, false);
}

GP_SHARED void rotation_slopes_along_item(const RotateArgs *args, int64_t row) {
    add_up_row(args, row, true);
}

ITEM_KERNEL(rotate_along, RotateArgs, grid_voxels(args->grid) * args->count)
ITEM_KERNEL(rotation_slopes_along, RotateArgs, args->grid.side[2] * args->count * args->grid.side[1])
ITEM_KERNEL(rotate, RotateArgs, grid_voxels(args->grid) * args->count)
ITEM_KERNEL(rotation_slopes, RotateArgs, args->grid.side[2] * args->count * args->grid.side[1])
DEFINE_PASS(spread, RotateArgs)
DEFINE_PASS(unscale, RotateArgs)
DEFINE_PASS(spread_along, RotateArgs)
DEFINE_PASS(unscale_along, RotateArgs)

PORTABLE_KERNEL(rotate_back, RotateArgs) {
    fill_bytes(stream, args->sums, 0, grid_voxels(args->grid) * (int64_t)sizeof *args->sums);
    spread_pass(stream, args, grid_voxels(args->grid) * args->count);
    unscale_pass(stream, args, grid_voxels(args->grid));
}

PORTABLE_KERNEL(rotate_back_along, RotateArgs) {
    fill_bytes(stream, args->sums, 0, grid_voxels(args->grid) * (int64_t)sizeof *args->sums);
    spread_along_pass(stream, args, grid_voxels(args->grid) * args->count);
    unscale_along_pass(stream, args, grid_voxels(args->grid));
}
