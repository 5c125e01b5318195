/* Integer arithmetic for every compiler. Generated kernels, which cannot include kernel.h, also get from here the
 * little of it that the headers they share with other kernels need. */
#ifndef KERNELS_INTEGERS_RTC_H
#define KERNELS_INTEGERS_RTC_H

#ifdef __CUDACC_RTC__
#define GP_SHARED static __device__ __forceinline__
#define REAL_BITS 32
typedef float real;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
#else
#include "gradpipe_kernel.h"
#endif

GP_SHARED int64_t divide_up(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

GP_SHARED int64_t round_up(int64_t a, int64_t multiple) {
    return divide_up(a, multiple) * multiple;
}

GP_SHARED int64_t lesser(int64_t a, int64_t b) {
    return a < b ? a : b;
}

GP_SHARED int64_t greater(int64_t a, int64_t b) {
    return a > b ? a : b;
}

GP_SHARED int clamped(int64_t n, int64_t least, int64_t most) {
    return (int)greater(least, lesser(n, most));
}

GP_SHARED int64_t wrapped(int64_t index, int64_t period) {
    int64_t rest = index % period;
    return rest < 0 ? rest + period : rest;
}

GP_SHARED int32_t wrapped32(int32_t index, int32_t period) {
    int32_t rest = index % period; /* NOLINT(clang-analyzer-core.DivideZero): periods are above 0 */
    return rest < 0 ? rest + period : rest;
}

/* The same, and faster where the index is seldom beyond [-period, period). */
GP_SHARED int32_t wrapped_near(int32_t index, int32_t period) {
    index += index < 0 ? period : 0;
    return (uint32_t)index < (uint32_t)period ? index : wrapped32(index, period);
}

#endif
