/* Sums over a grid, or over the spherical harmonics: an FFT of each ring, and matrix products for each order. The two
 * are each other's adjoints, and share their table of Legendre functions. */
#ifndef OPS_SPHERE_HARMONICS_H
#define OPS_SPHERE_HARMONICS_H

#include "sphere/grid.h"

/* c[..., l, m] = the sum of x conj(Y_lm) times each point's area. */
gp_value *harmonic_analysis(const Grid *grid, gp_value *x, int64_t lmax, int64_t mmax);

/* x = Re of the sum of c[..., l, m] Y_lm, in which an order counts twice if the grid tells it from its opposite. */
gp_value *harmonic_synthesis(const Grid *grid, gp_value *coefficients);

#endif
