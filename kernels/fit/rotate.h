/* Rotated copies of a periodic volume about voxel 0, within a ball. */
#ifndef KERNELS_FIT_ROTATE_H
#define KERNELS_FIT_ROTATE_H

#include "fit/grid.rtc.h"

enum { MOST_TURNS = 3 }; /* trilinear interpolation is a cubic, so no higher derivative is left */

typedef struct {
    Grid grid;
    int64_t count;
    int radius;
    bool nearest;
    void *volume;          /* [Z, Y, X]; for rotate_back, its gradient */
    const void *rotations; /* [count, 3, 3] */
    void *rotated;         /* [count, Z, Y, X]; going backward, its cotangent */
    const void *bound;     /* of any sum of that cotangent */
    int64_t *sums;         /* [Z, Y, X]: rotate_back's workspace */
    void *row_slopes;      /* [count, Z Y, 3, 3]: each row's share of the rotations' gradient */
    gp_reporter reporter;
    int turn_count;
    const void *turns[MOST_TURNS]; /* [count, 3, 3]: directions in which the rotations change */
} RotateArgs;

DECLARE_KERNEL(rotate, RotateArgs)
DECLARE_KERNEL(rotate_back, RotateArgs)
DECLARE_KERNEL(rotation_slopes, RotateArgs)
/* The derivatives of those three along all the turns, in one mixed derivative. Here `bound` is a double. */
DECLARE_KERNEL(rotate_along, RotateArgs)
DECLARE_KERNEL(rotate_back_along, RotateArgs)
DECLARE_KERNEL(rotation_slopes_along, RotateArgs)

#endif
