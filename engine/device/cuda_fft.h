/* FFTs on cuFFT. Plans allocate no work area of their own: it is part of the memory plan. */
#ifndef DEVICE_CUDA_FFT_H
#define DEVICE_CUDA_FFT_H

#include "device/device.h"

int64_t cuda_fft_workspace(Device *device, const gp_fft *fft);
void cuda_fft(Device *device, const gp_fft *fft, void *in, void *out, void *workspace);

#endif
