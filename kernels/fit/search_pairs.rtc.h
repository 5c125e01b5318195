/* The template and the mask at the two base rotations of a pair, as the parts of complex numbers. */
#ifndef KERNELS_SEARCH_PAIRS_RTC_H
#define KERNELS_SEARCH_PAIRS_RTC_H

#include "fit/grid.rtc.h"
#include "fit/search.rtc.h"

typedef struct {
    Grid grid;
    int pairs;
    bool pruned;
    const void *probe, *mask, *bases;
    const int *reach;
    void *templates, *poles;
} PairArgs;

#ifdef REAL_BITS
#include "common/complex_number.rtc.h"

GP_SHARED void rotated_fields(const PairArgs *args, int pair, Voxel u, Complex fields[FIELDS]) {
    real mask[2], probe[2];
    for (int half = 0; half < 2; half++) {
        Point from = turned_back((const real *)args->bases + 9 * (2 * pair + half), u);
        Corners cell = corners_around(args->grid, from);
        mask[half] = ((const real *)args->mask)[nearest_index(args->grid, from)];
        probe[half] = interpolate((const real *)args->probe, &cell);
    }
    fields[FIELD_MASK] = complex_of(mask[0], mask[1]);
    fields[FIELD_MASK_SQUARED] = complex_of(mask[0] * mask[0], mask[1] * mask[1]);
    fields[FIELD_TEMPLATE] = complex_of(probe[0], probe[1]);
}

/* Where the ball spans an even side n, its pole at n / 2 has no mirror voxel: a flip should bring there the value
 * at -n / 2. That change, times (-1)^k, is added to the flipped spectrum, which makes the symmetry exact. */
GP_SHARED void pole_change(const PairArgs *args, int pair, int axis) {
    int radius = grid_radius(args->grid);
    Voxel pole = {{axis == 0 ? radius : 0, axis == 1 ? radius : 0, axis == 2 ? radius : 0}};
    Voxel opposite = {{-pole.at[0], -pole.at[1], -pole.at[2]}};
    Complex here[FIELDS], there[FIELDS];
    rotated_fields(args, pair, pole, here);
    rotated_fields(args, pair, args->grid.side[axis] == 2 * radius ? opposite : pole, there);
    for (int field = 0; field < FIELDS; field++)
        ((Complex *)args->poles)[(pair * FIELDS + field) * 3 + axis] =
            complex_of(there[field].re - here[field].re, there[field].im - here[field].im);
}
#endif
#endif
