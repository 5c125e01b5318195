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

/* With r the ratio, r' = 1 - r / x - r^2, and I0 - I2 = 2 I1 / x. So r'' = (r^2 - I2 / I0) / x - 2 r r'. */
GP_SHARED double power_series_curvature(double x) {
    double term = 1, zeroth = 1, first = 0.5, second = 0.125; /* I0; I1 / x; I2 / x^2 */
    for (int k = 1; term > 1e-17 * zeroth; k++) {
        term *= x * x / (4 * k * k);
        zeroth += term;
        first += term / (2 * k + 2);
        second += term / ((2 * k + 2) * (2 * k + 4));
    }
    const double over_x = first / zeroth, ratio = x * over_x;
    return x * (over_x * over_x - second / zeroth) - 2 * ratio * (1 - over_x - ratio * ratio);
}

/* There that formula cancels. But 1 - r is a sum of c_k / x^k, whose c_k follow from the same equation for r'. */
GP_SHARED double asymptotic_curvature(double x) {
    enum { COUNT = 24 };
    double c[COUNT] = {0, 0.5}, power = 1 / (x * x * x), sum = -power;
    for (int k = 2; k < COUNT; k++) {
        c[k] = (k - 2) * c[k - 1] / 2;
        for (int j = 1; j < k; j++)
            c[k] += c[j] * c[k - j] / 2;
        power /= x;
        sum -= k * (k + 1) * c[k] * power;
    }
    return sum;
}

GP_SHARED void bessel_ratio_curvature_item(const BesselArgs *args, int64_t i) {
    const double x = ((const real *)args->x)[i];
    ((real *)args->value)[i] =
        (real)(fabs(x) < 20 ? power_series_curvature(x) : copysign(asymptotic_curvature(fabs(x)), -x));
}

ITEM_KERNEL(bessel_ratio_curvature, BesselArgs, args->count)
DEFINE_PASS(evaluate, BesselArgs)

PORTABLE_KERNEL(bessel, BesselArgs) {
    evaluate_pass(stream, args, args->count);
}
