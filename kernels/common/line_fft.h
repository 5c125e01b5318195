/* Unnormalised float32 FFTs along one axis, generated for its length. Each crosses device memory once, which cuFFT's
 * real transforms do not, and may keep only the low frequencies. */
#ifndef KERNELS_LINE_FFT_H
#define KERNELS_LINE_FFT_H

#include "common/kernel.h"

/* Real lines are [count, length], with spectra [count, reach + 1].
 * Complex ones are [count, length, inner], with spectra [count, 2 reach + 1, inner]: the negative frequencies last. */
typedef struct {
    int64_t count, length;
    int64_t reach;     /* the highest frequency that is kept, or that is not 0 */
    int64_t inner;     /* 0 for real lines */
    bool starts_early; /* as in gp_launch */
} LineFft;

/* Compiling takes about a second, which a small transform would never repay. */
enum { LEAST_GENERATED_POINTS = 1 << 19 };

bool line_fft_suits(const gp_stream *stream, gp_dtype precision, const LineFft *fft);
void line_fft_prepare(const gp_stream *stream, const LineFft *fft); /* from an op's `workspace` */
void line_fft_run(const gp_stream *stream, const LineFft *fft, bool inverse, const void *in, void *out);

#endif
