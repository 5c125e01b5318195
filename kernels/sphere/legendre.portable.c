#include "sphere/legendre.h"

#include "common/portable.h"

/* Near a pole P_mm is too small for a double, yet grows to matter at higher degrees. So it has an exponent apart. */
typedef struct {
    double lower, value; /* at two degrees in a row */
    int exponent;
} Recurrence;

enum { RESCALING = 200 }; /* bits */

GP_SHARED Recurrence sectoral(int64_t order, double sine) {
    Recurrence p = {0, sqrt(1 / (4 * PI)), 0};
    for (int64_t m = 1; m <= order; m++) {
        p.value *= -sine * sqrt((double)(2 * m + 1) / (double)(2 * m));
        if (fabs(p.value) < ldexp(1.0, -RESCALING)) {
            p.value = ldexp(p.value, RESCALING);
            p.exponent -= RESCALING;
        }
    }
    return p;
}

/* cos(colatitude) P_(l-1) = coupling(l) P_l + coupling(l - 1) P_(l-2) */
GP_SHARED double coupling(int64_t degree, int64_t order) {
    return sqrt((double)(degree * degree - order * order) / (double)(4 * degree * degree - 1));
}

GP_SHARED void raise_degree(Recurrence *p, double cosine, double below, double above) {
    const double next = (cosine * p->value - below * p->lower) / above;
    p->lower = p->value;
    p->value = next;
    if (fabs(next) > ldexp(1.0, RESCALING)) {
        p->lower = ldexp(p->lower, -RESCALING);
        p->value = ldexp(p->value, -RESCALING);
        p->exponent += RESCALING;
    }
}

/* What no sum would notice becomes 0, since subnormal products are slow on a CPU. */
GP_SHARED real rounded(const Recurrence *p) {
    const double value = p->exponent ? ldexp(p->value, p->exponent) : p->value;
    return fabs(value) < 1e-20 ? 0 : (real)value;
}

/* An item is an order at one row. */
GP_SHARED void tabulate_legendre_item(const LegendreArgs *args, int64_t item) {
    const Triangle t = args->triangle;
    const int64_t pitch = padded_rows(t);
    const int64_t order = item / pitch;
    const int64_t row = item % pitch;
    const int64_t pairs = kept_pairs(t, order);
    const bool is_padding = row >= northern_rows(t);
    const double colatitude = is_padding ? 0 : args->colatitudes[row];
    const double cosine = cos(colatitude);
    real *column = (real *)args->table + 2 * pairs_before(t, order) * pitch + row;
    Recurrence p = sectoral(order, sin(colatitude));
    double below = 0;
    for (int64_t place = 0; place < 2 * pairs; place++) {
        const int64_t degree = 2 * first_pair(order) + place;
        if (degree > order) {
            const double above = coupling(degree, order);
            raise_degree(&p, cosine, below, above);
            below = above;
        }
        const bool is_zero = is_padding || degree < order || degree >= t.degrees;
        column[(place % 2 * pairs + place / 2) * pitch] = is_zero ? 0 : rounded(&p);
    }
}

ITEM_KERNEL(tabulate_legendre, LegendreArgs, args->triangle.orders *padded_rows(args->triangle))
