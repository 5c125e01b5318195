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
    line.dy = box->from_atom[1] + (real)y;
    line.dz = box->from_atom[2] + (real)z;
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

/* ---- Round atoms. Their Gaussians share the widest one's box, and each voxel's load and distance. They need only the
 * trace of the second moments. Lengths are Cartesian. ---- */

enum { ROUND_SLOPES = BY_U + 1 };

typedef struct {
    real xx, xy, xz, yy, yz, zz;
} ToCartesian;

GP_SHARED ToCartesian to_cartesian(const double f[3][3]) {
    const ToCartesian inverse = {(real)(1 / f[0][0]),
                                 (real)(-f[0][1] / (f[0][0] * f[1][1])),
                                 (real)((f[0][1] * f[1][2] - f[0][2] * f[1][1]) / (f[0][0] * f[1][1] * f[2][2])),
                                 (real)(1 / f[1][1]),
                                 (real)(-f[1][2] / (f[1][1] * f[2][2])),
                                 (real)(1 / f[2][2])};
    return inverse;
}

/* height 2^(rate r^2). Its variance is 1 / stiffness. */
typedef struct {
    real height, rate, stiffness;
} RoundTerm;

/* Returns the box that they share. */
GP_SHARED Box round_terms(const SplatArgs *splat, const Blob *blob, RoundTerm terms[TERMS]) {
    Gaussian widest = blob->terms[0];
    for (int k = 0; k < TERMS; k++) {
        const Gaussian term = blob->terms[k];
        terms[k].height = term.height;
        terms[k].rate = term.exponent[0] * (real)(splat->to_voxels[0][0] * splat->to_voxels[0][0]);
        terms[k].stiffness = terms[k].rate * (real)(-2 / LOG2_E);
        widest = term.reach[0] > widest.reach[0] ? term : widest;
    }
    return term_box(splat, blob, &widest);
}

typedef struct {
    real rx, ry, rz; /* from the atom to its first voxel */
    int32_t place;   /* within a plane of constant x */
} RoundLine;

GP_SHARED RoundLine round_line(const SplatArgs *splat, const ToCartesian *o, const Box *box, int32_t y, int32_t z) {
    const real dy = box->from_atom[1] + (real)y;
    const real dz = box->from_atom[2] + (real)z;
    const RoundLine line = {o->xx * box->from_atom[0] + o->xy * dy + o->xz * dz, o->yy * dy + o->yz * dz, o->zz * dz,
                            wrapped_near(box->start[1] + y, splat->grid[1]) * splat->grid[2] +
                                wrapped_near(box->start[2] + z, splat->grid[2])};
    return line;
}

#endif
