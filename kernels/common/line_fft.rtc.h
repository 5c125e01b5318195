/* The argument of the kernels of line_fft.rtc.cuh. */
#ifndef KERNELS_LINE_FFT_RTC_H
#define KERNELS_LINE_FFT_RTC_H

typedef struct {
    const void *in;
    void *out;
    long long lines;
} LineArgs;

#endif
