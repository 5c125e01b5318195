/* Defines MATHS_LOOPS of cpu_loops.h, on SLEEF. Its "cinz" functions use no fused multiply-add, and promise the same
 * bits at every vector width; u05, u10 and u35 bound the error by 0.5, 1 and 3.5 units in the last place.
 *
 * The including file defines LANES, the doubles in a vector, and what names its level's functions: SLEEF(name, error)
 * and INTRINSIC(name). */
#ifndef DEVICE_CPU_MATHS_LOOPS_H
#define DEVICE_CPU_MATHS_LOOPS_H

#include "device/cpu_loops.h"

#include <immintrin.h>
#include <math.h>
#include <sleef.h>
#include <string.h>

typedef double Doubles __attribute__((vector_size(8 * LANES)));
typedef int64_t Mask __attribute__((vector_size(8 * LANES)));
typedef float HalfFloats __attribute__((vector_size(4 * LANES)));

/* These move `count` elements, at most a vector's, from `first` on. */
GP_SHARED Doubles load_double(const void *data, int first, int count) {
    Doubles x = {0};
    memcpy(&x, (const double *)data + first, (size_t)count * sizeof(double));
    return x;
}

GP_SHARED void store_double(void *data, int first, int count, Doubles x) {
    memcpy((double *)data + first, &x, (size_t)count * sizeof(double));
}

/* Floats are computed in doubles, so that nearly all are rounded correctly, and nothing overflows early. */
GP_SHARED Doubles load_float(const void *data, int first, int count) {
    HalfFloats x = {0};
    memcpy(&x, (const float *)data + first, (size_t)count * sizeof(float));
#if LANES == 2
    return (Doubles){x[0], x[1]};
#else
    return INTRINSIC(cvtps_pd)(x); /* GCC 12 would convert by halves */
#endif
}

GP_SHARED void store_float(void *data, int first, int count, Doubles x) {
    const HalfFloats narrow = __builtin_convertvector(x, HalfFloats);
    memcpy((float *)data + first, &narrow, (size_t)count * sizeof(float));
}

/* Runs `body` for `n` elements from `i` on. Whole vectors have a copy of it to themselves, in which n is known. */
#define FOR_VECTORS(body)                                                                                              \
    int i = 0;                                                                                                         \
    for (const int n = LANES; i + n <= count; i += n) {                                                                \
        body;                                                                                                          \
    }                                                                                                                  \
    if (i < count) {                                                                                                   \
        const int n = count - i;                                                                                       \
        body;                                                                                                          \
    }

#define DEFINE_UNARY(name, Type, function)                                                                             \
    static void name##_##Type(int count, const void *a, const void *b, void *restrict out) {                           \
        FOR_VECTORS(store_##Type(out, i, n, function(load_##Type(a, i, n))))                                           \
    }
#define DEFINE_BINARY(name, Type, function)                                                                            \
    static void name##_##Type(int count, const void *a, const void *b, void *restrict out) {                           \
        FOR_VECTORS(store_##Type(out, i, n, function(load_##Type(a, i, n), load_##Type(b, i, n))))                     \
    }

/* SLEEF fails at the ends of the doubles' range: it gives infinity for asinh(1e200), and loses the last digit of a
 * subnormal result. Those are done again. */
#define OVERFLOWS(a, result) (fabs(result) == INFINITY)
#define IS_EXTREME(a, result) (OVERFLOWS(a, result) + (fabs(result) < 0x1p-1000) * ((a) != 0))
#define DEFINE_MENDED(name, DEFINE, DOUBTFUL, exact)                                                                   \
    DEFINE(unmended_##name, double, SLEEF(name, u10))                                                                  \
    static void name##_double(int count, const void *first, const void *second, void *restrict out) {                  \
        const double *a = first;                                                                                       \
        __attribute__((unused)) const double *b = second;                                                              \
        double *results = out;                                                                                         \
        unmended_##name##_double(count, first, second, out);                                                           \
        int64_t any = 0;                                                                                               \
        for (int i = 0; i < count; i++)                                                                                \
            any |= DOUBTFUL(a[i], results[i]) ? 1 : 0;                                                                 \
        for (int i = 0; any && i < count; i++)                                                                         \
            if (DOUBTFUL(a[i], results[i]))                                                                            \
                results[i] = (double)exact;                                                                            \
    }

/* A sine's gradient needs the cosine, and `expi` both. The two cost little more than one. */
#define DEFINE_SINE_AND_COSINE(Type, error)                                                                            \
    GP_SHARED void sincos_vector_##Type(const void *angles, int first, int count, void *sines, void *cosines) {        \
        const __auto_type both = SLEEF(sincos, error)(load_##Type(angles, first, count));                              \
        store_##Type(sines, first, count, both.x);                                                                     \
        store_##Type(cosines, first, count, both.y);                                                                   \
    }                                                                                                                  \
    static void sincos_##Type(int count, const void *angles, void *restrict sines, void *restrict cosines) {           \
        FOR_VECTORS(sincos_vector_##Type(angles, i, n, sines, cosines))                                                \
    }                                                                                                                  \
    static void sin_##Type(int count, const void *a, const void *b, void *restrict out) {                              \
        FOR_VECTORS(store_##Type(out, i, n, SLEEF(sincos, error)(load_##Type(a, i, n)).x))                             \
    }                                                                                                                  \
    static void cos_##Type(int count, const void *a, const void *b, void *restrict out) {                              \
        FOR_VECTORS(store_##Type(out, i, n, SLEEF(sincos, error)(load_##Type(a, i, n)).y))                             \
    }

GP_SHARED Doubles choose(Mask condition, Doubles if_true, Doubles if_false) {
    return (Doubles)(((Mask)if_true & condition) | ((Mask)if_false & ~condition));
}

/* Doubles have the digits to spare for exp(b log a). It fails only for a negative base, or where it gives NaN. */
GP_SHARED Doubles power_of_floats(Doubles a, Doubles b) {
    const Doubles quick = SLEEF(exp, u10)(b * SLEEF(log, u35)(a));
    const Mask fails = ((Mask)a < 0) | (quick != quick); /* NOLINT(misc-redundant-expression) */
    int64_t any = 0;
    for (int lane = 0; lane < LANES; lane++)
        any |= fails[lane];
    if (!any)
        return quick;
    return choose(fails, SLEEF(pow, u10)(a, b), quick);
}

/* SLEEF's is slow in doubles, and less exact than the C library's in floats. This interpolates erf(x) / x in
 * t = x² / 8 - 1 at Chebyshev's nodes, to 2e-12. Beyond |x| = 4, floats round to ±1. */
GP_SHARED Doubles erf_of_floats(Doubles x) {
    static const double terms[] = {
        3.535309956440968e-01, -1.765762333015763e-01, 1.316751167273480e-01, -1.077104424770670e-01,
        9.020900079359392e-02, -7.472786781695537e-02, 5.988680112651722e-02, -4.576507810716959e-02,
        3.306145880735883e-02, -2.247382601403556e-02, 1.434577581457832e-02, -8.605027238042405e-03,
        4.864538956305545e-03, -2.581657222146367e-03, 1.272449304740968e-03, -6.066433442439041e-04,
        2.990742164415264e-04, -1.250781113578175e-04, 3.112483219328256e-05, -1.326564233750106e-05,
        1.324539665471424e-05, -4.466199739412828e-06};
    const Mask saturated = x * x > 16;
    const Mask sign = (Mask)x & INT64_MIN;
    const Doubles t = x * x * 0.125 - 1;
    Doubles even = {0};
    Doubles odd = {0};
#pragma GCC unroll 16
    for (int i = sizeof terms / sizeof *terms - 2; i >= 0; i -= 2) {
        even = even * (t * t) + terms[i];
        odd = odd * (t * t) + terms[i + 1];
    }
    return choose(saturated, (Doubles)((Mask)((Doubles){0} + 1) | sign), x * (even + odd * t));
}

/* clang-format off */
DEFINE_SINE_AND_COSINE(float, u35)
DEFINE_UNARY(tan, float, SLEEF(tan, u35))
DEFINE_UNARY(acos, float, SLEEF(acos, u35))
DEFINE_UNARY(exp, float, SLEEF(exp, u10))
DEFINE_UNARY(expm1, float, SLEEF(expm1, u10))
DEFINE_UNARY(log, float, SLEEF(log, u35))
DEFINE_UNARY(log1p, float, SLEEF(log1p, u10))
DEFINE_UNARY(sinh, float, SLEEF(sinh, u35))
DEFINE_UNARY(cosh, float, SLEEF(cosh, u35))
DEFINE_UNARY(tanh, float, SLEEF(tanh, u35))
DEFINE_UNARY(asinh, float, SLEEF(asinh, u10))
DEFINE_UNARY(erf, float, erf_of_floats)
DEFINE_BINARY(pow, float, power_of_floats)
DEFINE_BINARY(atan2, float, SLEEF(atan2, u35))
DEFINE_BINARY(hypot, float, SLEEF(hypot, u35))

DEFINE_SINE_AND_COSINE(double, u10)
DEFINE_MENDED(tan, DEFINE_UNARY, IS_EXTREME, tanl(a[i]))
DEFINE_UNARY(acos, double, SLEEF(acos, u10))
DEFINE_MENDED(exp, DEFINE_UNARY, OVERFLOWS, expl(a[i]))
DEFINE_MENDED(expm1, DEFINE_UNARY, OVERFLOWS, expm1l(a[i]))
DEFINE_UNARY(log, double, SLEEF(log, u10))
DEFINE_MENDED(log1p, DEFINE_UNARY, IS_EXTREME, log1pl(a[i]))
DEFINE_MENDED(sinh, DEFINE_UNARY, OVERFLOWS, sinhl(a[i]))
DEFINE_MENDED(cosh, DEFINE_UNARY, OVERFLOWS, coshl(a[i]))
DEFINE_UNARY(tanh, double, SLEEF(tanh, u10))
DEFINE_MENDED(asinh, DEFINE_UNARY, IS_EXTREME, asinhl(a[i]))
DEFINE_MENDED(erf, DEFINE_UNARY, IS_EXTREME, erfl(a[i]))
DEFINE_MENDED(pow, DEFINE_BINARY, OVERFLOWS, powl(a[i], b[i]))
DEFINE_MENDED(atan2, DEFINE_BINARY, IS_EXTREME, atan2l(a[i], b[i]))
DEFINE_BINARY(hypot, double, SLEEF(hypot, u05))

#define FUNCTIONS_OF(Type) \
    [GP_SIN] = sin_##Type,   [GP_COS] = cos_##Type,     [GP_TAN] = tan_##Type,       [GP_ARCCOS] = acos_##Type, \
    [GP_EXP] = exp_##Type,   [GP_EXPM1] = expm1_##Type, [GP_LOG] = log_##Type,       [GP_LOG1P] = log1p_##Type, \
    [GP_SINH] = sinh_##Type, [GP_COSH] = cosh_##Type,   [GP_TANH] = tanh_##Type,     [GP_ARCSINH] = asinh_##Type, \
    [GP_ERF] = erf_##Type,   [GP_POWER] = pow_##Type,   [GP_ARCTAN2] = atan2_##Type, [GP_HYPOT] = hypot_##Type

static const MathsLoops MATHS_LOOPS[REAL_DTYPE_COUNT] = {[GP_FLOAT32] = {{FUNCTIONS_OF(float)}, sincos_float},
                                                         [GP_FLOAT64] = {{FUNCTIONS_OF(double)}, sincos_double}};
/* clang-format on */

#endif
