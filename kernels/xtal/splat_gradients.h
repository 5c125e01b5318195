/* The backward pass of splat. A Gaussian's gradients follow from the moments, up to the second, of the cotangent
 * weighted by it. They are summed over its box, in lines along x: one line a lane. */
#ifndef KERNELS_SPLAT_GRADIENTS_H
#define KERNELS_SPLAT_GRADIENTS_H

#include "xtal/splat.h"

enum { ZEROTH, FIRST, SECOND = FIRST + 3, MOMENTS = SECOND + 6 };

typedef struct {
    int32_t start[3], size[3]; /* `start` is within the grid */
    real from_atom[3];         /* to that voxel */
} Box;

GP_SHARED Box term_box(const SplatArgs *splat, const Blob *blob, const Gaussian *term) {
    Box box;
    for (int i = 0; i < 3; i++) {
        const int32_t low = (int32_t)ceil(blob->offset[i] - term->reach[i]);
        box.size[i] = term->height == 0 ? 0 : (int32_t)floor(blob->offset[i] + term->reach[i]) - low + 1;
        box.start[i] = wrapped_near(blob->voxel[i] + low, splat->grid[i]);
        box.from_atom[i] = (real)low - blob->offset[i];
    }
    return box;
}

/* The exponent along it is constant + dx (slope + dx e[0]). */
typedef struct {
    real dy, dz, constant, slope;
    int32_t place; /* within a plane of constant x */
} Line;

GP_SHARED Line box_line(const SplatArgs *splat, const Box *box, const real e[6], int32_t y, int32_t z) {
    Line line;
    line.dy = box->from_atom[1] + (real)y, line.dz = box->from_atom[2] + (real)z;
    line.constant = line.dy * (e[1] * line.dy + 2 * e[5] * line.dz) + e[2] * line.dz * line.dz;
    line.slope = 2 * (e[3] * line.dy + e[4] * line.dz);
    line.place = wrapped_near(box->start[1] + y, splat->grid[1]) * splat->grid[2] +
                 wrapped_near(box->start[2] + z, splat->grid[2]);
    return line;
}

/* Adds a line, whose own moments along x are s0, s1 and s2. `moments` has `stride` between its elements. */
GP_SHARED void add_line(real *moments, int64_t stride, real dy, real dz, real s0, real s1, real s2) {
    const real parts[MOMENTS] = {s0,           s1,           s0 * dy, s0 * dz, s2,
                                 s0 * dy * dy, s0 * dz * dz, s1 * dy, s1 * dz, s0 * dy * dz};
    for (int m = 0; m < MOMENTS; m++)
        moments[m * stride] += parts[m];
}

/* With F from Cartesian coordinates to voxels, K the inverse covariance in voxels and W = F^T K, the position's
 * gradient is W m1 and the covariance's is (W m2 W^T - m0 W F) / 2. */
GP_SHARED void term_slopes(const SplatArgs *splat, const Gaussian *term, const real moments[MOMENTS],
                           real slopes[SLOPES]) {
    real f[3][3], w[3][3];
    for (int i = 0; i < 9; i++)
        f[i / 3][i % 3] = (real)splat->to_voxels[i / 3][i % 3];
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++) {
            w[i][j] = 0;
            for (int k = 0; k <= i; k++)
                w[i][j] += f[k][i] * term->exponent[symmetric_place(k, j)] * (real)(-2 / LOG2_E);
        }
    }
    slopes[BY_OCC] = term->height * moments[ZEROTH];
    for (int i = 0; i < 3; i++) {
        slopes[BY_XYZ + i] =
            term->height * (w[i][0] * moments[FIRST] + w[i][1] * moments[FIRST + 1] + w[i][2] * moments[FIRST + 2]);
        for (int j = i; j < 3; j++) {
            real sum = 0;
            for (int k = 0; k < 3; k++) {
                real spread = -moments[ZEROTH] * f[k][j];
                for (int l = 0; l < 3; l++)
                    spread += moments[SECOND + symmetric_place(k, l)] * w[j][l];
                sum += w[i][k] * spread;
            }
            slopes[BY_U + symmetric_place(i, j)] = term->height * sum / 2;
        }
    }
}

GP_SHARED const real *member_cotangent(const SplatArgs *splat, int64_t atom) {
    return (const real *)splat->density + atoms_member(&splat->atoms, atom) * splat_voxels(splat);
}

#endif
