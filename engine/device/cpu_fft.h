/* FFTs on FFTW, one axis at a time. Threads copy a few lines at a time into their own memory and all run the
 * same estimated plan on it, so the bits depend on neither alignment, timing nor the thread count.
 * Lengths with a large prime factor go to cpu_prime_fft.h instead. */
#ifndef DEVICE_CPU_FFT_H
#define DEVICE_CPU_FFT_H

#include "device/device.h"

int64_t cpu_fft_workspace(Device *device, const gp_fft *fft);
void cpu_fft(Device *device, const gp_fft *fft, void *in, void *out, void *workspace);

#endif
