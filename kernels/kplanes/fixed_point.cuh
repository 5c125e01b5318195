/* Sums of scaled 64-bit integers, whose order does not matter. */
#ifndef KERNELS_KPLANES_FIXED_POINT_CUH
#define KERNELS_KPLANES_FIXED_POINT_CUH

#include "common/launch.cuh"
#include "kplanes/cell.h"
#include "kplanes/kplanes.h"

#include <cfloat>

typedef unsigned long long Fixed;

enum { LARGEST_COTANGENT, LARGEST_WEIGHT, LARGEST_OF_PLANE };

struct Sums {
    Fixed *planes; /* or NULL. For a walk, [3 T, H W, V, lanes], so that a group adds to consecutive words */
    Fixed *weights;
    const double *largest;
};

/* As integers, magnitudes keep their order, and NaN comes last. */
static __device__ __forceinline__ unsigned magnitude_bits(float x) {
    return __float_as_uint(fabsf(x));
}

static __device__ __forceinline__ Fixed magnitude_bits(double x) {
    return Fixed(__double_as_longlong(fabs(x)));
}

/* The power of two that keeps a sum of at most `bound` below 2^62. It is NaN if that sum is not known to be finite. */
static __device__ inline real scale_for_sum(double bound) {
    if (!(bound <= (sizeof(real) == 4 ? FLT_MAX : DBL_MAX)))
        return real(NAN);
    int exponent = 61 - (__double2hiint(bound) / (1 << 20) - 1023);
    return real(__hiloint2double((min(exponent, sizeof(real) == 4 ? 126 : 1022) + 1023) << 20, 0));
}

/* That of a sum over all points: of what plane p of a rotation receives, or with p = PLANES what its weights do. */
static __device__ inline real fixed_scale(const KplanesArgs &k, const double *largest, int rotation, int p) {
    double bound =
        double(k.count) * largest[LARGEST_COTANGENT] * (k.weights && p < PLANES ? largest[LARGEST_WEIGHT] : 1);
    for (int other = 0; other < PLANES; other++)
        bound *= other == p ? 1 : largest[LARGEST_OF_PLANE + PLANES * rotation + other];
    return scale_for_sum(bound);
}

static __device__ __forceinline__ Fixed to_fixed(real scaled) {
    return sizeof(real) == 4 ? __float2ll_rn(float(scaled)) : __double2ll_rn(scaled);
}

#endif
