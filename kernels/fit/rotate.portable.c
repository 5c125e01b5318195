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

GP_SHARED void rotation_slopes_item(const RotateArgs *args, int64_t row) {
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
            const double slope =
                ((const real *)args->rotated)[item] * interpolate((const real *)args->volume, &differences);
            for (int i = 0; i < 3; i++)
                sums[3 * i + axis] += slope * u.at[i];
        }
    }
    for (int i = 0; i < 9; i++)
        ((real *)args->row_slopes)[9 * row + i] = (real)sums[i];
}

ITEM_KERNEL(rotate, RotateArgs, grid_voxels(args->grid) * args->count)
ITEM_KERNEL(rotation_slopes, RotateArgs, args->grid.side[2] * args->count * args->grid.side[1])
DEFINE_PASS(spread, RotateArgs)
DEFINE_PASS(unscale, RotateArgs)

PORTABLE_KERNEL(rotate_back, RotateArgs) {
    fill_bytes(stream, args->sums, 0, grid_voxels(args->grid) * (int64_t)sizeof *args->sums);
    spread_pass(stream, args, grid_voxels(args->grid) * args->count);
    unscale_pass(stream, args, grid_voxels(args->grid));
}
