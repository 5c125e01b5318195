/* The Legendre step of a spherical harmonic transform, laid out for batched matrix products.
 *
 * P_lm is 0 for l < m, and is even about the equator if l - m is even, and odd otherwise. So each order has two
 * matrices, for its even and its odd degrees, over the northern rows alone. A band of orders shares the size of its
 * matrices, which start at the degree that equals the band's first order.
 *
 *   table    for each band, [orders, 2, pairs of degrees, northern rows]
 *   rings    [orders, 2, planes, 2, northern rows]: the sum of a row and its mirror image, or their difference
 *   degrees  for each band, [orders, 2, planes, 2, pairs of degrees]
 *
 * The first 2 is the parity of the degree, and the second the real and imaginary parts. Rows and pairs are padded
 * with zeros. */
#ifndef KERNELS_LEGENDRE_H
#define KERNELS_LEGENDRE_H

#include "common/kernel.h"

enum { BAND_ORDERS = 32, LEGENDRE_PADDING = 8 };

typedef struct {
    int64_t rows;    /* of the grid */
    int64_t degrees; /* all below this */
    int64_t orders;  /* likewise; no more than the degrees */
} Triangle;

GP_SHARED int64_t northern_rows(Triangle t) {
    return (t.rows + 1) / 2;
}

GP_SHARED int64_t padded_rows(Triangle t) {
    return round_up(northern_rows(t), LEGENDRE_PADDING);
}

/* Pair i holds the degrees 2 i and 2 i + 1. This is the first that an order's band keeps. */
GP_SHARED int64_t first_pair(int64_t order) {
    return order / BAND_ORDERS * (BAND_ORDERS / 2);
}

GP_SHARED int64_t kept_pairs(Triangle t, int64_t order) {
    return round_up((t.degrees + 1) / 2, LEGENDRE_PADDING) - first_pair(order);
}

/* The sum of kept_pairs over the lower orders. */
GP_SHARED int64_t pairs_before(Triangle t, int64_t order) {
    const int64_t band = order / BAND_ORDERS;
    return order * kept_pairs(t, order) + band * (band + 1) / 2 * BAND_ORDERS * (BAND_ORDERS / 2);
}

typedef struct {
    Triangle triangle;
    const double *colatitudes; /* [northern rows] */
    void *table;               /* of orthonormal functions, with Condon and Shortley's phase */
} LegendreArgs;

DECLARE_KERNEL(tabulate_legendre, LegendreArgs)

#endif
