/* Makes a half spectrum that of a real array, in place. Only its zero and Nyquist planes hold a frequency and
 * its opposite both. NumPy in effect averages the two; cuFFT leaves the outcome undefined. */
#ifndef KERNELS_HERMITIAN_H
#define KERNELS_HERMITIAN_H

#include "common/kernel.h"

typedef struct {
    int64_t batch, depth, height, width; /* in real space */
    void *spectrum;                      /* complex [batch, depth, height, width / 2 + 1] */
} HermitianArgs;

DECLARE_KERNEL(make_hermitian, HermitianArgs)

#ifdef REAL_BITS
GP_SHARED void make_row_hermitian(const HermitianArgs *args, int64_t row) {
    int64_t y = row % args->height, z = row / args->height % args->depth, half = args->width / 2;
    int64_t opposite =
        row + ((args->depth - z) % args->depth - z) * args->height + (args->height - y) % args->height - y;
    for (int plane = 0; row <= opposite && plane <= (args->width % 2 == 0); plane++) {
        real *a = (real *)args->spectrum + 2 * (row * (half + 1) + plane * half);
        real *b = (real *)args->spectrum + 2 * (opposite * (half + 1) + plane * half);
        real mean_real = (a[0] + b[0]) / 2, mean_imag = row == opposite ? 0 : (a[1] - b[1]) / 2;
        a[0] = b[0] = mean_real;
        b[1] = -mean_imag;
        a[1] = mean_imag;
    }
}
#endif
#endif
