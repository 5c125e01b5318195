/* The unit cell and its symmetry operators. Lengths are in angstroms. */
#ifndef KERNELS_CELL_H
#define KERNELS_CELL_H

#include "common/kernel.h"

#include <math.h>

#define U_PER_B (1 / (8 * PI * PI))

/* An operator is 3 rows of 4 integers: x' = R x + t, with SYMOP_STEPS t in the last column. */
enum { SYMOP_SIZE = 12, SYMOP_STEPS = 24 };

/* Both matrices are upper triangular: a lies along x, and b in the xy plane. */
typedef struct {
    double to_cartesian[3][3], to_fractional[3][3];
    double volume; /* NaN if the angles are impossible */
} Cell;

static inline double cosine_of_degrees(double angle) {
    return angle == 90 ? 0 : cos(angle * PI / 180);
}

static inline Cell cell_make(const double parameters[6]) {
    const double *edge = parameters, cos_alpha = cosine_of_degrees(parameters[3]);
    double cos_beta = cosine_of_degrees(parameters[4]), cos_gamma = cosine_of_degrees(parameters[5]);
    double sin_gamma = sqrt(1 - cos_gamma * cos_gamma), lean = (cos_alpha - cos_beta * cos_gamma) / sin_gamma;
    double xx = edge[0], xy = edge[1] * cos_gamma, xz = edge[2] * cos_beta, yy = edge[1] * sin_gamma;
    double yz = edge[2] * lean, zz = edge[2] * sqrt(1 - cos_beta * cos_beta - lean * lean);
    Cell cell = {
        {{xx, xy, xz}, {0, yy, yz}, {0, 0, zz}},
        {{1 / xx, -xy / (xx * yy), (xy * yz - xz * yy) / (xx * yy * zz)}, {0, 1 / yy, -yz / (yy * zz)}, {0, 0, 1 / zz}},
        xx * yy * zz};
    return cell;
}

GP_SHARED void multiply_upper(const double matrix[3][3], const double v[3], double out[3]) {
    out[0] = matrix[0][0] * v[0] + matrix[0][1] * v[1] + matrix[0][2] * v[2];
    out[1] = matrix[1][1] * v[1] + matrix[1][2] * v[2];
    out[2] = matrix[2][2] * v[2];
}

/* The most that a fractional coordinate changes over one angstrom. */
GP_SHARED double cell_fraction_per_length(const Cell *cell, int axis) {
    const double *row = cell->to_fractional[axis];
    return sqrt(row[0] * row[0] + row[1] * row[1] + row[2] * row[2]);
}

/* The Cartesian scattering vector of reflection h, whose length is 1 / d. */
GP_SHARED void cell_scattering_vector(const Cell *cell, const int64_t h[3], double s[3]) {
    for (int i = 0; i < 3; i++)
        s[i] = cell->to_fractional[0][i] * (double)h[0] + cell->to_fractional[1][i] * (double)h[1] +
               cell->to_fractional[2][i] * (double)h[2];
}

GP_SHARED double cell_inverse_d_squared(const Cell *cell, const int64_t h[3]) {
    double s[3];
    cell_scattering_vector(cell, h, s);
    return s[0] * s[0] + s[1] * s[1] + s[2] * s[2];
}

/* Sets `image` to R^T h, and returns the phase shift h . t in [0, SYMOP_STEPS). */
GP_SHARED int symop_on_reflection(const int64_t *symop, const int64_t h[3], int64_t image[3]) {
    for (int i = 0; i < 3; i++)
        image[i] = symop[i] * h[0] + symop[4 + i] * h[1] + symop[8 + i] * h[2];
    return (int)wrapped(symop[3] * h[0] + symop[7] * h[1] + symop[11] * h[2], SYMOP_STEPS);
}

GP_SHARED void symop_on_position(const int64_t *symop, const double x[3], double image[3]) {
    for (int i = 0; i < 3; i++, symop += 4)
        image[i] = (double)symop[0] * x[0] + (double)symop[1] * x[1] + (double)symop[2] * x[2] +
                   (double)symop[3] / SYMOP_STEPS;
}

#endif
