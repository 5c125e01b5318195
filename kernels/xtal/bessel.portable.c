/* The series are 9.6.10 and 9.7.1 of Abramowitz and Stegun, Handbook of Mathematical Functions. */
#include "xtal/bessel.h"
#include "common/portable.h"

#define NEGLIGIBLE (REAL_BITS == 64 ? 1e-17 : 1e-9)
#define LARGE_ARGUMENT (REAL_BITS == 64 ? 20 : 11) /* from here the asymptotic series gets that far */

typedef struct {
    double log_scaled, shortfall, ratio_over_x; /* ln I0 - x; 1 - I1 / I0; I1 / (x I0) */
} Parts;

GP_SHARED Parts power_series(double x) {
    double term = 1, zeroth = 1, first = 0.5;
    for (int k = 1; term > NEGLIGIBLE * zeroth; k++) {
        term *= x * x / (4 * k * k);
        zeroth += term;
        first += term / (2 * k + 2);
    }
    const Parts parts = {log(zeroth) - x, 1 - x * first / zeroth, first / zeroth};
    return parts;
}

GP_SHARED Parts asymptotic_series(double x) {
    double term0 = 1, term1 = 1, zeroth = 1, gap = 0;
    for (int k = 1; k < 2 * LARGE_ARGUMENT && term0 > NEGLIGIBLE * gap; k++) {
        const double odd_square = (2 * k - 1) * (2 * k - 1), scale = 1 / (8 * k * x);
        term0 *= odd_square * scale;
        term1 *= (odd_square - 4) * scale;
        zeroth += term0;
        gap += term0 - term1;
    }
    const Parts parts = {log(zeroth / sqrt(2 * PI * x)), gap / zeroth, (1 - gap / zeroth) / x};
    return parts;
}

GP_SHARED void evaluate(const BesselArgs *args, int64_t i) {
    const double x = ((const real *)args->x)[i], sign = (x > 0) - (x < 0);
    const Parts p = fabs(x) < LARGE_ARGUMENT ? power_series(fabs(x)) : asymptotic_series(fabs(x));
    const bool ratio = args->kind == BESSEL_RATIO;
    ((real *)args->value)[i] = (real)(!ratio ? p.log_scaled : isinf(x) ? sign : x * p.ratio_over_x);
    ((real *)args->slope)[i] = (real)(ratio ? p.shortfall * (2 - p.shortfall) - p.ratio_over_x : -sign * p.shortfall);
}

DEFINE_PASS(evaluate, BesselArgs)

PORTABLE_KERNEL(bessel, BesselArgs) {
    evaluate_pass(stream, args, args->count);
}
