/* The phase ramps that shift a spectrum's image: exp(-2 pi i shift . frequency), a row's factor times a column's. */
#ifndef KERNELS_RAMP_H
#define KERNELS_RAMP_H

#include "common/kernel.h"

typedef struct {
    int64_t batch, modes, height, width;
    const void *spectrum;                     /* complex [modes, height, width] */
    const void *shifts;                       /* [batch, 2] */
    void *ramped;                             /* complex [batch, modes, height, width]; going back, its gradient */
    void *spectrum_gradient, *shift_gradient; /* NULL if not wanted */
    void *workspace;                          /* ramp_workspace bytes */
} RampArgs;

/* Writes the factors, complex [batch, height + width], at the start of the workspace. */
DECLARE_KERNEL(tabulate_ramps, RampArgs)
/* These two need the factors. */
DECLARE_KERNEL(apply_ramps, RampArgs)
DECLARE_KERNEL(ramp_gradients, RampArgs)

/* On the GPU, each run of this many elements of the spectrum leaves its part of each shift's gradient. */
enum { RAMP_RUN = 32 };

GP_SHARED int64_t ramp_runs(const RampArgs *r) {
    return divide_up(r->modes * r->height * r->width, RAMP_RUN);
}

static inline int64_t ramp_workspace(const RampArgs *r, int64_t real_bytes) {
    return r->batch * (r->height + r->width + ramp_runs(r)) * 2 * real_bytes;
}

#ifdef REAL_BITS
#include "common/complex_number.rtc.h"

#include <math.h>

GP_SHARED int64_t signed_index(int64_t k, int64_t length) {
    return 2 * k < length ? k : k - length;
}

/* In cycles a pixel. */
GP_SHARED double signed_frequency(int64_t k, int64_t length) {
    return (double)signed_index(k, length) / (double)length;
}

GP_SHARED Complex *ramp_factors(const RampArgs *r, int64_t position) {
    return (Complex *)r->workspace + position * (r->height + r->width);
}

GP_SHARED void tabulate_factor(const RampArgs *r, int64_t position, int64_t k) {
    const real *shift = (const real *)r->shifts + 2 * position;
    double turns = k < r->height ? shift[0] * signed_frequency(k, r->height)
                                 : shift[1] * signed_frequency(k - r->height, r->width);
    ramp_factors(r, position)[k] = complex_of((real)cos(2 * M_PI * turns), (real)-sin(2 * M_PI * turns));
}

GP_SHARED Complex ramp_at(const RampArgs *r, int64_t position, int64_t y, int64_t x) {
    return complex_multiply(ramp_factors(r, position)[y], ramp_factors(r, position)[r->height + x]);
}

/* `image` counts positions and modes. */
GP_SHARED void apply_ramp(const RampArgs *r, int64_t image, int64_t y, int64_t x) {
    Complex value = ((const Complex *)r->spectrum)[(image % r->modes * r->height + y) * r->width + x];
    ((Complex *)r->ramped)[(image * r->height + y) * r->width + x] =
        complex_multiply(value, ramp_at(r, image / r->modes, y, x));
}

/* What one position gives to the gradient of the spectrum, at the element that has these indices. */
GP_SHARED Complex unramped_gradient(const RampArgs *r, int64_t position, int64_t element, int64_t y, int64_t x) {
    Complex gradient = ((const Complex *)r->ramped)[position * r->modes * r->height * r->width + element];
    return complex_multiply_conj(gradient, ramp_at(r, position, y, x));
}

/* Times its frequencies, this is what an element gives to the gradient of a shift. */
GP_SHARED real shift_pull(Complex spectrum, Complex unramped) {
    return (real)(2 * M_PI) * complex_multiply_conj(spectrum, unramped).im;
}

#endif
#endif
