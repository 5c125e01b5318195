/* FFTs of lengths with a prime factor above 13, for which FFTW has only scalar code. Factors up to 127 are summed
 * directly, for several lines in each vector. With a larger one, the transform becomes a convolution of a length that
 * FFTW is fast at. The method depends on the length alone, and no line's result on another line. */
#ifndef DEVICE_CPU_PRIME_FFT_H
#define DEVICE_CPU_PRIME_FFT_H

#include "core/arena.h"
#include "gradpipe_kernel.h"

typedef struct PrimeFft PrimeFft;

/* NULL if the length is better left to FFTW. */
const PrimeFft *prime_fft_plan(Arena *arena, gp_fft_kind kind, gp_dtype precision, int64_t length);
int64_t prime_fft_workspace(const PrimeFft *fft); /* bytes, aligned to 64 */
/* The lines are dense, and laid out as for FFTW. */
void prime_fft_run(const PrimeFft *fft, int64_t lines, const void *in, void *out, void *workspace);

#endif
