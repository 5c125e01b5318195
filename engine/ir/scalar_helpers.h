/* The elementwise functions that need more than an expression. The CPU interpreter includes this file, and it is
 * the prelude of every generated CUDA kernel, where no header is available. */
#ifndef IR_SCALAR_HELPERS_H
#define IR_SCALAR_HELPERS_H

#ifdef __CUDACC_RTC__
#define HELPER static __device__ inline
typedef unsigned char uint8_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
#elif defined(__CUDACC__)
#include <stdint.h>
#define HELPER static __device__ inline
#else
#include <stdint.h>
#include <tgmath.h>
#define HELPER static inline
#endif

/* As in NumPy, an integer divided by zero is 0. */
HELPER int64_t integer_floor_divide(int64_t a, int64_t b) {
    if (b == 0 || b == -1)
        return b ? (int64_t)(0 - (uint64_t)a) : 0;
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

HELPER int64_t integer_mod(int64_t a, int64_t b) {
    int64_t rest = b == 0 || b == -1 ? 0 : a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

HELPER int64_t integer_power(int64_t base, int64_t exponent) {
    if (exponent < 0)
        return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
    uint64_t result = 1;
    for (uint64_t square = (uint64_t)base; exponent > 0; exponent /= 2, square *= square)
        if (exponent & 1)
            result *= square;
    return (int64_t)result;
}

/* The remainder has the divisor's sign. */
HELPER double real_mod(double a, double b) {
    double rest = fmod(a, b);
    return rest == 0 ? copysign(0.0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

HELPER double real_floor_divide(double a, double b) {
    double rest = fmod(a, b);
    return b == 0 ? a / b : rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
}

/* Saturates, and takes NaN to 0, so that both back ends agree. */
HELPER int64_t real_to_integer(double x, int64_t largest) {
    return x >= (double)largest ? largest : x <= -(double)largest - 1 ? -largest - 1 : x == x ? (int64_t)x : 0;
}

/* Two rounds of the SplitMix64 finaliser, keyed before each. */
HELPER int64_t random_bits(int64_t key, int64_t counter) {
    uint64_t x = (uint64_t)counter * 0x9e3779b97f4a7c15ULL;
    for (int round = 0; round < 2; round++) {
        x += (uint64_t)key;
        x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
        x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
        x ^= x >> 31;
    }
    return (int64_t)x;
}

/* In (0, 1). */
HELPER double random_fraction(int64_t key, int64_t counter) {
    return ((double)((uint64_t)random_bits(key, counter) >> 12) + 0.5) / 4503599627370496.0;
}

/* Small rates by inversion; the rest by transformed rejection (W. Hoermann, Insurance: Mathematics and
 * Economics 12, 39, 1993, whose constants these are). A rate that is not finite and >= 0 gives 0. */
HELPER double random_poisson(double rate, int64_t key) {
    if (!(rate > 0 && rate < 1e18))
        return 0;
    if (rate < 10) {
        double rest = random_fraction(key, 0);
        double chance = exp(-rate);
        int count = 0;
        for (; rest > chance && count < 200; chance *= rate / ++count)
            rest -= chance;
        return count;
    }
    double b = 0.931 + 2.53 * sqrt(rate);
    double a = -0.059 + 0.02483 * b;
    for (int64_t draw = 0;; draw += 2) {
        double u = random_fraction(key, draw) - 0.5;
        double v = random_fraction(key, draw + 1);
        double margin = 0.5 - fabs(u);
        double count = floor((2 * a / margin + b) * u + rate + 0.43);
        if (margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2))
            return count;
        if (count < 0 || (margin < 0.013 && v > margin))
            continue;
        double envelope = log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b));
        if (envelope <= count * log(rate) - rate - lgamma(count + 1))
            return count;
    }
}

#endif
