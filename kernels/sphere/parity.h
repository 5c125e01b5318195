/* Moves complex [planes, rows, orders] arrays to and from the matrices of legendre.h. Two rows go together: a ring
 * and its mirror image, or an even degree and the next. Orders run along one layout and these pairs along the other,
 * so the work goes in tiles. */
#ifndef KERNELS_PARITY_H
#define KERNELS_PARITY_H

#include "sphere/legendre.h"

typedef struct {
    Triangle triangle;
    bool of_rings; /* or of coefficients */
    int64_t planes;
    int64_t width; /* the orders of `plain`; those beyond the triangle's are not read, and are written as 0 */
    void *plain, *packed;

    /* Rings are multiplied by these. */
    const void *row_factors; /* [northern rows] */
    double inner_factor;     /* of each order that is neither 0 nor Nyquist's; those two are real */
    int64_t columns;         /* of the grid */
} ParityArgs;

DECLARE_KERNEL(split_by_parity, ParityArgs) /* from `plain` to `packed` */
DECLARE_KERNEL(join_parities, ParityArgs)

#ifdef REAL_BITS
enum { PARITY_TILE = 32 };

/* A GPU then moves both parts in one instruction. */
#ifdef __CUDACC__
#define WHOLE_NUMBER __align__(REAL_BITS / 4)
#else
#define WHOLE_NUMBER
#endif

typedef struct WHOLE_NUMBER {
    real re, im;
} Amplitude;

typedef struct {
    Amplitude even, odd; /* for the degrees of that parity */
} Parities;

typedef struct {
    int64_t plane, pair, order;
} Place;

GP_SHARED int64_t pair_count(const ParityArgs *a) {
    return a->of_rings ? padded_rows(a->triangle) : kept_pairs(a->triangle, 0);
}

GP_SHARED int64_t order_tiles(const ParityArgs *a, bool joining) {
    return divide_up(joining ? a->width : a->triangle.orders, PARITY_TILE);
}

GP_SHARED int64_t tile_count(const ParityArgs *a, bool joining) {
    return a->planes * divide_up(pair_count(a), PARITY_TILE) * order_tiles(a, joining);
}

/* No memory holds 2^31 tiles, and a GPU divides narrow numbers much faster. */
GP_SHARED Place tile_corner(const ParityArgs *a, bool joining, uint32_t tile) {
    const uint32_t across = (uint32_t)order_tiles(a, joining);
    const uint32_t down = (uint32_t)divide_up(pair_count(a), PARITY_TILE);
    const Place corner = {tile / across / down, (int64_t)(tile / across % down) * PARITY_TILE,
                          (int64_t)(tile % across) * PARITY_TILE};
    return corner;
}

/* ---- The packed side ---- */

/* The real part for even degrees, or NULL if it is not kept. */
GP_SHARED real *packed_at(const ParityArgs *a, Place at, int64_t *pitch) {
    const int64_t first = a->of_rings ? 0 : first_pair(at.order);
    *pitch = pair_count(a) - first;
    if (at.order >= a->triangle.orders || at.pair < first || at.pair >= pair_count(a))
        return NULL;
    const int64_t before = a->of_rings ? at.order * *pitch : pairs_before(a->triangle, at.order);
    return (real *)a->packed + 4 * a->planes * before + 2 * at.plane * *pitch + at.pair - first;
}

GP_SHARED Parities load_packed(const ParityArgs *a, Place at) {
    int64_t pitch = 0;
    const real *even = packed_at(a, at, &pitch);
    Parities p = {{0, 0}, {0, 0}};
    if (even) {
        const real *odd = even + 2 * a->planes * pitch;
        p.even.re = even[0];
        p.even.im = even[pitch];
        p.odd.re = odd[0];
        p.odd.im = odd[pitch];
    }
    return p;
}

GP_SHARED void store_packed(const ParityArgs *a, Place at, Parities p) {
    int64_t pitch = 0;
    real *even = packed_at(a, at, &pitch);
    if (even) {
        real *odd = even + 2 * a->planes * pitch;
        even[0] = p.even.re;
        even[pitch] = p.even.im;
        odd[0] = p.odd.re;
        odd[pitch] = p.odd.im;
    }
}

/* ---- The plain side ---- */

GP_SHARED Amplitude *plain_at(const ParityArgs *a, Place at, int64_t row) {
    const int64_t rows = a->of_rings ? a->triangle.rows : a->triangle.degrees;
    return (Amplitude *)a->plain + (at.plane * rows + row) * a->width + at.order;
}

GP_SHARED bool is_in_triangle(const ParityArgs *a, int64_t degree, int64_t order) {
    return order < a->triangle.orders && order <= degree && degree < a->triangle.degrees;
}

/* x + sign y, times the ring's factors. */
GP_SHARED Amplitude combined(const ParityArgs *a, Place at, Amplitude x, real sign, Amplitude y) {
    const bool is_real = at.order == 0 || 2 * at.order == a->columns;
    const real factor = ((const real *)a->row_factors)[at.pair] * (is_real ? 1 : (real)a->inner_factor);
    const Amplitude sum = {factor * (x.re + sign * y.re), is_real ? 0 : factor * (x.im + sign * y.im)};
    return sum;
}

/* At the mirror image, a function of even degree is multiplied by this, and one of odd degree by its negative. */
GP_SHARED real mirror_sign(int64_t order) {
    return order % 2 ? -1 : 1;
}

GP_SHARED Parities load_plain(const ParityArgs *a, Place at) {
    const Amplitude zero = {0, 0};
    Parities p = {zero, zero};
    if (!a->of_rings) {
        if (is_in_triangle(a, 2 * at.pair, at.order))
            p.even = *plain_at(a, at, 2 * at.pair);
        if (is_in_triangle(a, 2 * at.pair + 1, at.order))
            p.odd = *plain_at(a, at, 2 * at.pair + 1);
    } else if (at.order < a->triangle.orders && at.pair < northern_rows(a->triangle)) {
        const int64_t mirror = a->triangle.rows - 1 - at.pair;
        const Amplitude north = *plain_at(a, at, at.pair);
        Amplitude south = zero; /* the equator counts once */
        if (mirror != at.pair)
            south = *plain_at(a, at, mirror);
        p.even = combined(a, at, north, mirror_sign(at.order), south);
        p.odd = combined(a, at, north, -mirror_sign(at.order), south);
    }
    return p;
}

GP_SHARED void store_degree(const ParityArgs *a, Place at, int64_t degree, Amplitude value) {
    if (degree < at.order) {
        value.re = 0;
        value.im = 0;
    }
    if (degree < a->triangle.degrees)
        *plain_at(a, at, degree) = value;
}

GP_SHARED void store_plain(const ParityArgs *a, Place at, Parities p) {
    if (at.order >= a->width)
        return;
    if (!a->of_rings) {
        store_degree(a, at, 2 * at.pair, p.even);
        store_degree(a, at, 2 * at.pair + 1, p.odd);
    } else if (at.pair < northern_rows(a->triangle)) {
        const int64_t mirror = a->triangle.rows - 1 - at.pair;
        const Amplitude north = combined(a, at, p.even, 1, p.odd);
        Amplitude south = combined(a, at, p.even, -1, p.odd);
        south.re *= mirror_sign(at.order);
        south.im *= mirror_sign(at.order);
        *plain_at(a, at, at.pair) = north;
        if (mirror != at.pair)
            *plain_at(a, at, mirror) = south;
    }
}
#endif

#endif
