/* The definitions are those of torch-harmonics 0.9, so that its weights keep their meaning. */
#include "sphere/basis.h"

#include <stdlib.h>

const char *const BASIS_NAMES[] = {"piecewise_linear", "morlet", "harmonic", "zernike", "fourier_bessel", NULL};

/* ---- Hats on rings, cut into b sectors; an odd `a` puts one more on the centre ---- */

static double hat(double z) {
    return fabs(z) <= 1 ? 1 - fabs(z) : NAN;
}

static double sector_hat(const Basis *basis, int k, double radius, double bearing) {
    const int odd = basis->a % 2, ring = (k - odd) / basis->b, sector = (k - odd) % basis->b;
    const double spacing = 2.0 / (basis->a + 1), width = 2 * M_PI / basis->b;
    if (k < odd)
        return hat(radius / spacing);
    const double radial = hat((radius - (ring + (odd ? 1 : 0.5)) * spacing) / spacing);
    return basis->b == 1 ? radial : radial * hat(remainder(bearing - (sector * width - M_PI), 2 * M_PI) / width);
}

static double piecewise_linear(const Basis *basis, int k, double radius, double bearing) {
    const double near = sector_hat(basis, k, radius, bearing);
    const double across = basis->a % 2 || basis->b == 1 ? NAN : sector_hat(basis, k, -radius, bearing - M_PI);
    return isnan(near) ? across : isnan(across) ? near : near + across;
}

/* ---- Plane waves under a Hann window ---- */

static double wave(int n, double z) {
    const int cycles = (n + 1) / 2;
    return (n % 2 ? sin : cos)(cycles * M_PI * z);
}

static void evaluate_waves(const Basis *basis, double radius, double bearing, double *values, int64_t stride) {
    const double window = pow(cos(M_PI * radius / 2), 2), x = radius * sin(bearing), y = radius * cos(bearing);
    double across[LARGEST_BASIS_SIDE];
    for (int j = 0; j < basis->b; j++)
        across[j] = wave(j, x);
    for (int i = 0, k = 0; i < basis->a; i++) {
        const double along = window * wave(i, y);
        for (int j = 0; j < basis->b; j++, k++)
            values[k * stride] = basis->functions[k].gain * along * across[j];
    }
}

/* To unit norm, under a fixed quadrature. */
static void normalise_waves(gp_graph *graph, const Basis *basis) {
    enum { RADII = 50, BEARINGS = 200 };
    double *values = gp_allocate(graph, 2 * (size_t)basis->count * sizeof *values), *squares = values + basis->count;
    for (int p = 0; p < RADII; p++) {
        for (int q = 0; q < BEARINGS; q++) {
            const double radius = (p + 0.5) / RADII;
            evaluate_waves(basis, radius, 2 * M_PI * q / BEARINGS, values, 1);
            for (int k = 0; k < basis->count; k++)
                squares[k] += values[k] * values[k] * radius * 2 * M_PI / (RADII * BEARINGS);
        }
    }
    for (int k = 0; k < basis->count; k++)
        basis->functions[k].gain = 1 / sqrt(squares[k]);
}

/* ---- A radial function times a harmonic of the bearing ---- */

static double angular_norm(int order) {
    return order == 0 ? 2 * M_PI : M_PI;
}

static void list_zernike(TableBuilder *functions, int degrees) {
    for (int n = 0; n < degrees; n++)
        for (int m = -n; m <= n; m += 2)
            APPEND(functions, BasisFunction, {m == 0, n, m, .gain = sqrt((2 * n + 2) / angular_norm(m))});
}

/* By the recurrence of Shakibaei and Paramesran (2013), which has no cancellation at high degrees. */
static void evaluate_zernike(const Basis *basis, double radius, double bearing, double *values, int64_t stride) {
    double radial[LARGEST_BASIS_SIDE + 1] = {1}; /* by order, of the latest degree of that parity */
    for (int n = 0, k = 0; n < basis->a; n++) {
        for (int m = n % 2; n > 0 && m <= n; m += 2)
            radial[m] = radius * (radial[abs(m - 1)] + radial[m + 1]) - radial[m];
        for (int m = -n; m <= n; m += 2, k++)
            values[k * stride] = basis->functions[k].gain * radial[abs(m)] * (m < 0 ? sin : cos)(m * bearing);
    }
}

/* The first zero of J_order beyond `after`. Zeros lie more than 2 apart. */
static double next_bessel_zero(int order, double after) {
    double low = after + 1;
    while ((jn(order, low) < 0) == (jn(order, low + 1) < 0))
        low += 1;
    for (int halvings = 1; halvings <= 52; halvings++)
        if ((jn(order, low) < 0) == (jn(order, low + ldexp(1, -halvings)) < 0))
            low += ldexp(1, -halvings);
    return low;
}

static int compare_zeros(const void *first, const void *second) {
    const BasisFunction *a = first, *b = second;
    return a->zero != b->zero ? (a->zero > b->zero) - (a->zero < b->zero) : b->order - a->order;
}

static void list_fourier_bessel(TableBuilder *functions, int radial_zeros, int highest_order) {
    double last = 0;
    for (int i = 0; i < radial_zeros; i++)
        last = next_bessel_zero(0, last);
    for (int m = 0; m <= highest_order; m++) {
        double zero = m;
        while ((zero = next_bessel_zero(m, zero)) <= last) {
            const double gain = 1 / (fabs(jn(m + 1, zero)) * sqrt(angular_norm(m) / 2));
            APPEND(functions, BasisFunction, {m == 0, 0, m, zero, gain});
            if (m > 0)
                APPEND(functions, BasisFunction, {false, 0, -m, zero, gain});
        }
    }
    if (functions->data)
        qsort(functions->data, functions->used / sizeof(BasisFunction), sizeof(BasisFunction), compare_zeros);
}

static void evaluate_fourier_bessel(const Basis *basis, double radius, double bearing, double *values, int64_t stride) {
    double radial = 0; /* a sine follows its cosine */
    for (int k = 0; k < basis->count; k++) {
        const BasisFunction *f = &basis->functions[k];
        radial = f->order < 0 ? radial : f->gain * jn(f->order, f->zero * radius);
        values[k * stride] = radial * (f->order < 0 ? sin : cos)(abs(f->order) * bearing);
    }
}

Basis basis_make(gp_graph *graph, BasisKind kind, const int64_t *shape, int numbers) {
    if (numbers < 1 || numbers > 2)
        gp_fail(graph, "'kernel_shape' must be one number or two, not %d", numbers);
    Basis basis = {kind, (int)shape[0], numbers == 1 && kind == PIECEWISE_LINEAR ? 1 : (int)shape[numbers - 1]};
    if (basis.a < 1 || (basis.b < 1 && kind != FOURIER_BESSEL && kind != ZERNIKE))
        gp_fail(graph, "'kernel_shape' must be at least 1");
    TableBuilder functions = {graph};
    for (int k = 0; kind == PIECEWISE_LINEAR && k < basis.a / 2 * basis.b + basis.a % 2; k++)
        APPEND(&functions, BasisFunction, {basis.b == 1 || k < basis.a % 2});
    for (int k = 0; (kind == MORLET || kind == HARMONIC) && k < basis.a * basis.b; k++)
        APPEND(&functions, BasisFunction, {k == 0, .gain = 1});
    if (kind == ZERNIKE)
        list_zernike(&functions, basis.a);
    if (kind == FOURIER_BESSEL)
        list_fourier_bessel(&functions, basis.a, basis.b);
    basis.functions = functions.data;
    basis.count = (int)(functions.used / sizeof(BasisFunction));
    if (kind == HARMONIC)
        normalise_waves(graph, &basis);
    return basis;
}

void basis_evaluate(const Basis *basis, double radius, double bearing, double *values, int64_t stride) {
    switch (basis->kind) {
    case MORLET:
    case HARMONIC:
        evaluate_waves(basis, radius, bearing, values, stride);
        break;
    case ZERNIKE:
        evaluate_zernike(basis, radius, bearing, values, stride);
        break;
    case FOURIER_BESSEL:
        evaluate_fourier_bessel(basis, radius, bearing, values, stride);
        break;
    case PIECEWISE_LINEAR:
        for (int k = 0; k < basis->count; k++)
            values[k * stride] = piecewise_linear(basis, k, radius, bearing);
    }
}
