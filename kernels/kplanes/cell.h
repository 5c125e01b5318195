/* Where a point falls on the three planes of one rotation, and what is read there.
 *
 * Of a cell's two nodes on an axis, one is even and one is odd, and they are kept in that order rather than
 * as lower and upper. A point that moves to the next cell then replaces one of them and leaves the other in
 * its place, so a walk along a ray can hold the corners' values and sums in fixed registers. */
#ifndef KERNELS_KPLANES_CELL_H
#define KERNELS_KPLANES_CELL_H

#include "common/kernel.h"

enum { PLANES = 3, CORNERS = 4 };

typedef struct {
    int even, odd; /* the two nodes */
    real share;    /* of the odd node */
    real slope;    /* of `share` by the coordinate */
} Span;

typedef struct {
    Span column, row;
} Cell;

/* A bilinear read, and its derivatives by the two shares. */
typedef struct {
    real value, by_column, by_row;
} Reading;

/* A coordinate that is NaN gives valid nodes and a NaN share. */
GP_SHARED Span span_at(real coordinate, int nodes) {
    real last = (real)(nodes - 1), half = last / 2, index = (coordinate + 1) * half;
    real slope = ((index > 0) & (index < last)) ? half : 0;
    index = index < 0 ? 0 : index > last ? last : index;
    real top = nodes > 1 ? last - 1 : 0;
    int lower = (int)(index < top ? index : top);
    real upper_share = index - (real)lower;
    bool flipped = lower & 1;
    Span span = {(lower + 1) & ~1, nodes > 1 ? lower | 1 : 0, flipped ? 1 - upper_share : upper_share,
                 flipped ? -slope : slope};
    return span;
}

/* Plane k has coordinate column_axis(k) along its rows, and row_axis(k) down its columns. */
GP_SHARED int column_axis(int plane) {
    return (PLANES - plane) % PLANES;
}

GP_SHARED int row_axis(int plane) {
    return (PLANES + 1 - plane) % PLANES;
}

GP_SHARED real rotated(const real *rotation, int axis, real x, real y, real z) {
    return rotation[3 * axis] * x + rotation[3 * axis + 1] * y + rotation[3 * axis + 2] * z;
}

/* Corners are numbered 2 (row is odd) + (column is odd). */
GP_SHARED int corner_node(Cell cell, int corner, int width) {
    return (corner & 2 ? cell.row.odd : cell.row.even) * width + (corner & 1 ? cell.column.odd : cell.column.even);
}

GP_SHARED real corner_share(real column_share, real row_share, int corner) {
    return (corner & 2 ? row_share : 1 - row_share) * (corner & 1 ? column_share : 1 - column_share);
}

GP_SHARED Reading read_cell(real v0, real v1, real v2, real v3, real column_share, real row_share) {
    real along_even = v1 - v0, along_odd = v3 - v2;
    real even = v0 + column_share * along_even, down = (v2 + column_share * along_odd) - even;
    Reading reading = {even + row_share * down, along_even + row_share * (along_odd - along_even), down};
    return reading;
}

GP_SHARED bool is_finite_point(real x, real y, real z) {
    return (x - x) + (y - y) + (z - z) == 0;
}

#endif
