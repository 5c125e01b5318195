/* The backward pass of splat. A Gaussian's gradients follow from the moments, up to the second, of the cotangent
 * weighted by it. They are summed over its box, in lines along x: one line a lane.
 *
 * Along a direction, it also needs those moments weighted by the Gaussian's growth. They are stored after the others.
 */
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

/* Adds a line to the moments that are weighted by the growth. Its own plain moments along x are s0 to s4. */
GP_SHARED void add_grown_line(real *moments, int64_t stride, const Quadratic *growth, real dy, real dz, real s0,
                              real s1, real s2, real s3, real s4) {
    const real *l = growth->linear, *q = growth->square;
    const real constant = growth->constant + dy * (l[1] + q[1] * dy + 2 * q[5] * dz) + dz * (l[2] + q[2] * dz);
    const real slope = l[0] + 2 * (q[3] * dy + q[4] * dz);
    add_line(moments + MOMENTS * stride, stride, dy, dz, constant * s0 + slope * s1 + q[0] * s2,
             constant * s1 + slope * s2 + q[0] * s3, constant * s2 + slope * s3 + q[0] * s4);
}

/* The derivatives of term k's gradients along the direction. They are the gradients of the Gaussian times its growth q.
 * A shift acts on that as -grad, and a covariance as grad grad^T / 2. So beside the slopes of the grown moments, there
 * are the sums of -grad q for the position, and of grad grad^T q / 2 - sym(K d grad^T q) for the covariance. */
GP_SHARED void term_curvature(const SplatArgs *splat, const Blob *blob, const Motion *motion, int k,
                              const real moments[2 * MOMENTS], real slopes[SLOPES]) {
    const Gaussian *term = &blob->terms[k];
    const real *l = motion->growth[k].linear, *q = motion->growth[k].square;
    real mixed[MOMENTS];
    for (int m = 0; m < MOMENTS; m++)
        mixed[m] = motion->occ * moments[m] + blob->occ * moments[MOMENTS + m];
    term_slopes(splat, term, mixed, slopes);
    slopes[BY_OCC] = term->height * moments[MOMENTS + ZEROTH];

    real pull[3], lever[3][3], bend[3][3]; /* in voxels: of grad q; of d grad^T q; the covariance's part */
    for (int j = 0; j < 3; j++) {
        pull[j] = l[j] * moments[ZEROTH];
        for (int i = 0; i < 3; i++) {
            pull[j] += 2 * q[symmetric_place(j, i)] * moments[FIRST + i];
            lever[i][j] = l[j] * moments[FIRST + i];
            for (int n = 0; n < 3; n++)
                lever[i][j] += 2 * q[symmetric_place(j, n)] * moments[SECOND + symmetric_place(i, n)];
        }
    }
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++) {
            bend[i][j] = q[symmetric_place(i, j)] * moments[ZEROTH];
            for (int n = 0; n < 3; n++)
                bend[i][j] += (real)(1 / LOG2_E) * (term->exponent[symmetric_place(i, n)] * lever[n][j] +
                                                    term->exponent[symmetric_place(j, n)] * lever[n][i]);
        }
    }
    for (int i = 0; i < 3; i++) {
        for (int n = 0; n <= i; n++) {
            const real factor = blob->occ * term->height * (real)splat->to_voxels[n][i];
            slopes[BY_XYZ + i] -= factor * pull[n];
            for (int j = i; j < 3; j++)
                for (int m = 0; m <= j; m++)
                    slopes[BY_U + symmetric_place(i, j)] += factor * bend[n][m] * (real)splat->to_voxels[m][j];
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

/* The rates of a round atom. */
typedef struct {
    real occ, occ_rate, shift[3], half_widening;
} RoundMotion;

GP_SHARED RoundMotion round_motion(const SplatArgs *splat, int64_t atom) {
    const Motion *motion = (const Motion *)splat->motions + atom;
    const RoundMotion rates = {((const Blob *)splat->blobs)[atom].occ,
                               motion->occ,
                               {motion->xyz[0], motion->xyz[1], motion->xyz[2]},
                               motion->variance / 2};
    return rates;
}

/* Adds one voxel, whose cotangent is `value`, to the derivatives of the slopes; that of U is doubled. With D_n the sum
 * of the Gaussians times stiffness^n, the slopes are those of D_0, D_1 r and D_2 r^2 - 3 D_1. D_n changes at the rate
 * (r . shift - (3 + 2 n) half_widening) D_(n+1) + half_widening r^2 D_(n+2). */
GP_SHARED void add_round_curvature(real *slopes, int64_t stride, const RoundTerm terms[TERMS],
                                   const RoundMotion *motion, real value, real rx, real ry, real rz) {
    const real square = rx * rx + (ry * ry + rz * rz), widening = motion->half_widening;
    const real ahead = rx * motion->shift[0] + (ry * motion->shift[1] + rz * motion->shift[2]);
    real d1 = 0, d2 = 0, d3 = 0, d4 = 0;
#ifndef __CUDACC__
#pragma GCC unroll 5
#endif
    for (int k = 0; k < TERMS; k++) {
        const real shape = decay2(terms[k].rate * square), stiffness = terms[k].stiffness;
        const real first = terms[k].height * stiffness, third = first * stiffness * stiffness;
        d1 += shape * first;
        d2 += shape * (first * stiffness);
        d3 += shape * third;
        d4 += shape * (third * stiffness);
    }
    const real swell = widening * square, mass = value * motion->occ, gain = value * motion->occ_rate;
    const real pull = gain * d1 + mass * ((ahead - 5 * widening) * d2 + swell * d3);
    const real spread = gain * d2 + mass * ((ahead - 7 * widening) * d3 + swell * d4);
    slopes[BY_OCC * stride] += value * ((ahead - 3 * widening) * d1 + swell * d2);
    slopes[BY_XYZ * stride] += pull * rx - mass * d1 * motion->shift[0];
    slopes[(BY_XYZ + 1) * stride] += pull * ry - mass * d1 * motion->shift[1];
    slopes[(BY_XYZ + 2) * stride] += pull * rz - mass * d1 * motion->shift[2];
    slopes[BY_U * stride] += spread * square - 2 * mass * ahead * d2 - 3 * pull;
}

#endif
