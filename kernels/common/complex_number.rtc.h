/* Complex numbers of the kernel's precision, laid out as in a complex tensor, for C and CUDA alike. */
#ifndef KERNELS_COMPLEX_NUMBER_RTC_H
#define KERNELS_COMPLEX_NUMBER_RTC_H

#ifdef __CUDACC_RTC__
#include "common/integers.rtc.h"
#else
#include "common/kernel.h"
#endif

typedef struct __attribute__((aligned(2 * sizeof(real)))) {
    real re, im;
} Complex;

GP_SHARED Complex complex_of(real re, real im) {
    Complex z = {re, im};
    return z;
}

GP_SHARED Complex complex_add(Complex a, Complex b) {
    return complex_of(a.re + b.re, a.im + b.im);
}

GP_SHARED Complex complex_scale(Complex a, real factor) {
    return complex_of(a.re * factor, a.im * factor);
}

GP_SHARED Complex complex_multiply(Complex a, Complex b) {
    return complex_of(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

/* a conj(b) */
GP_SHARED Complex complex_multiply_conj(Complex a, Complex b) {
    return complex_of(a.re * b.re + a.im * b.im, a.im * b.re - a.re * b.im);
}

GP_SHARED real complex_abs2(Complex a) {
    return a.re * a.re + a.im * a.im;
}

#endif
