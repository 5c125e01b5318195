/* 2^x for x <= 0, as the innermost loops need it: one instruction on the GPU, and vectorisable on the CPU. */
#ifndef KERNELS_EXP2_H
#define KERNELS_EXP2_H

#include "common/kernel.h"

#include <math.h>

#define LOG2_E 1.44269504088896340736

/* In float32, good to 2e-7; what is below 2^-60 may come out as anything up to that. */
GP_SHARED real decay2(real x) {
#if REAL_BITS == 64
    return exp2(x);
#elif defined(__CUDA_ARCH__)
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    return power;
#else
    const float rounder = 0x1.8p23F; /* adding it leaves the nearest integer in the low bits */
    union {
        float value;
        uint32_t bits;
    } whole, power;
    x = x > -60 ? x : -60; /* which keeps products clear of the slow subnormal numbers */
    whole.value = x + rounder;
    float f = x - (whole.value - rounder);
    power.value =
        1 + f * (0.693147004F + f * (0.240222424F + f * (0.0555073358F + f * (0.00967151299F + f * 0.00132647273F))));
    power.bits += whole.bits << 23;
    return power.value;
#endif
}

#endif
