/* Every vector level of the interpreter's loops gives the same bits. A run uses only the best, so recipes cannot show
 * it. The transcendental functions are also held to their errors, over every magnitude. */
#include "device/cpu_loops.h"

#include "core/type.h"
#include "ir/scalar_helpers.h"

#include <float.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* An odd count leaves every level a remainder. */
enum { COUNT = 60001, MOST_LEVELS = 3 };

static const double SPECIAL[] = {NAN,
                                 INFINITY,
                                 0,
                                 1,
                                 2,
                                 3,
                                 0.5,
                                 DBL_TRUE_MIN,
                                 DBL_MIN,
                                 DBL_MAX,
                                 1e308,
                                 1e200,
                                 FLT_MIN,
                                 FLT_MAX,
                                 FLT_TRUE_MIN,
                                 88.7,
                                 89.4,
                                 103.9,
                                 709.7827125,
                                 710.4,
                                 745.1,
                                 M_PI,
                                 M_PI_2,
                                 1 + DBL_EPSILON,
                                 1 - FLT_EPSILON,
                                 1024};
enum { SIGNED_SPECIALS = 2 * sizeof SPECIAL / sizeof *SPECIAL };

static Scalar first[COUNT], second[COUNT], wanted[COUNT], got[COUNT], other[COUNT];

static int levels_here(const CpuLoops **levels) {
    int count = 0;
    levels[count++] = &CPU_LOOPS_PLAIN;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        levels[count++] = &CPU_LOOPS_AVX2;
    if (cpu_has_avx512())
        levels[count++] = &CPU_LOOPS_AVX512;
#endif
    return count;
}

/* All pairs of special values; then ordinary, large and any magnitudes in turn, so that each vector mixes them. */
static double operand(gp_dtype dtype, int side, int i) {
    const int special = side ? i / SIGNED_SPECIALS : i % SIGNED_SPECIALS;
    if (i < SIGNED_SPECIALS * SIGNED_SPECIALS)
        return special % 2 ? -SPECIAL[special / 2] : SPECIAL[special / 2];
    const double scales[] = {1, 5, 100, 750,
                             exp2((dtype == GP_FLOAT32 ? 280 : 2100) * (random_fraction(side + 2, i) - 0.512))};
    return (2 * random_fraction(side, i) - 1) * scales[(side ? i / 5 : i) % 5];
}

static void draw_operands(gp_dtype dtype) {
    for (int i = 0; i < COUNT; i++) {
        for (int side = 0; side < 2; side++) {
            const double value = dtype == GP_BOOL ? random_fraction(side, i) < 0.5 : operand(dtype, side, i);
            scalar_cast(GP_FLOAT64, dtype, &value, (char *)(side ? second : first) + i * gp_dtype_size(dtype));
        }
    }
}

/* A NaN's sign and payload depend on the order of the operands, which a compiler may choose. */
static void assert_same_bits(gp_dtype dtype, int count, const void *a, const void *b, const char *what) {
    const int64_t size = gp_dtype_size(dtype);
    for (int i = 0; i < count; i++)
        if (memcmp((const char *)a + i * size, (const char *)b + i * size, (size_t)size) != 0 &&
            !(isnan(element_as_real(dtype, a, i)) && isnan(element_as_real(dtype, b, i))))
            fail_msg("%s, dtype %d, element %d: %a and %a", what, dtype, i, element_as_real(dtype, a, i),
                     element_as_real(dtype, b, i));
}

static void typed_loops_give_what_single_numbers_give(void **state) {
    const CpuLoops *levels[MOST_LEVELS];
    const int level_count = levels_here(levels);
    const int count = 5001;
    for (gp_dtype dtype = 0; dtype <= GP_FLOAT64; dtype++) {
        const int64_t size = gp_dtype_size(dtype);
        draw_operands(dtype);
        for (gp_function function = 0; function < GP_FUNCTION_COUNT; function++) {
            const gp_dtype result = scalar_result_dtype(function, dtype);
            for (int i = 0; function != GP_POISSON && i < count; i++)
                scalar_apply(function, dtype, (char *)first + i * size, (char *)second + i * size,
                             (char *)wanted + i * gp_dtype_size(result));
            for (int level = 0; function != GP_POISSON && level < level_count; level++) {
                levels[level]->typed[dtype].function[function](count, first, second, got);
                assert_same_bits(result, count, wanted, got, SCALAR_FUNCTION[function].name);
            }
        }
        for (gp_dtype to = 0; to <= GP_FLOAT64; to++) {
            for (int i = 0; i < count; i++)
                scalar_cast(dtype, to, (char *)first + i * size, (char *)wanted + i * gp_dtype_size(to));
            for (int level = 0; level < level_count; level++) {
                levels[level]->typed[dtype].cast_to[to](count, first, first, got);
                assert_same_bits(to, count, wanted, got, "a cast");
            }
        }
    }
}

static void assert_chain_like_loop(const CpuLoops *level, gp_dtype dtype, gp_function function, int variant) {
    const int count = 4096;
    const ChainStep steps[] = {{CHAIN_READ, 0}, {(int)chain_code(function) + variant, 1}, {CHAIN_WRITE, 2}};
    const TypedLoops *plain = &CPU_LOOPS_PLAIN.typed[dtype];
    if (variant & CHAIN_UNIFORM)
        plain->move(count, (char *)second + (COUNT - 1) * gp_dtype_size(dtype), 0, other, 1);
    else
        plain->move(count, second, 1, other, 1);
    const bool reversed = variant & CHAIN_REVERSED;
    plain->function[function](count, reversed ? other : first, reversed ? first : other, wanted);
    for (int64_t offset = 0; offset < count * gp_dtype_size(dtype); offset += level->chains->tile_bytes)
        level->chains->run[dtype](steps, 3, (const void *[]){first, other, got}, offset);
    assert_same_bits(dtype, count, wanted, got, SCALAR_FUNCTION[function].name);
}

static void chains_give_what_loops_give(void **state) {
    const CpuLoops *levels[MOST_LEVELS];
    const int level_count = levels_here(levels);
    if (!CPU_LOOPS_PLAIN.chains)
        skip();
    for (gp_dtype dtype = GP_FLOAT32; dtype <= GP_FLOAT64; dtype++) {
        draw_operands(dtype);
        for (gp_function function = 0; function < GP_FUNCTION_COUNT; function++) {
            const int variants = chain_code(function) >= CHAIN_ADD ? CHAIN_VARIANTS : chain_code(function) != 0;
            for (int variant = 0; variant < variants; variant++)
                for (int level = 0; level < level_count; level++)
                    assert_chain_like_loop(levels[level], dtype, function, variant);
        }
    }
}

/* Starting one element on changes every element's lane and neighbours. */
static void transcendental_functions_ignore_the_level_and_the_lane(void **state) {
    const CpuLoops *levels[MOST_LEVELS];
    const int level_count = levels_here(levels);
    if (!CPU_LOOPS_PLAIN.maths)
        skip();
    for (gp_dtype dtype = GP_FLOAT32; dtype <= GP_FLOAT64; dtype++) {
        const MathsLoops *plain = &CPU_LOOPS_PLAIN.maths[dtype];
        const int64_t size = gp_dtype_size(dtype);
        draw_operands(dtype);
        for (int level = 0; level < level_count; level++) {
            const MathsLoops *maths = &levels[level]->maths[dtype];
            for (gp_function function = 0; function < GP_FUNCTION_COUNT; function++) {
                if (!plain->function[function])
                    continue;
                plain->function[function](COUNT, first, second, wanted);
                maths->function[function](COUNT - 1, (char *)first + size, (char *)second + size, got);
                assert_same_bits(dtype, COUNT - 1, (char *)wanted + size, got, SCALAR_FUNCTION[function].name);
            }
            maths->sine_and_cosine(COUNT, first, got, other);
            plain->function[GP_SIN](COUNT, first, first, wanted);
            assert_same_bits(dtype, COUNT, wanted, got, "a sine with its cosine");
            plain->function[GP_COS](COUNT, first, first, wanted);
            assert_same_bits(dtype, COUNT, wanted, other, "a cosine with its sine");
        }
    }
}

static long double exactly(gp_function function, long double a, long double b) {
#define EXACT(function, name, class, for_floats, for_integers)                                                         \
    case function:                                                                                                     \
        return (long double)(for_floats);
    switch (function) {
        SCALAR_FUNCTIONS(EXACT) /* NOLINT(bugprone-branch-clone): several have no value for floats */
    default:
        return 0;
    }
}

/* In units in the last place. A wrong NaN, infinity or sign of zero is infinitely wrong. */
static double error_of(gp_dtype dtype, double value, long double exact) {
    const double rounded = dtype == GP_FLOAT32 ? (float)exact : (double)exact;
    if (isnan(rounded))
        return isnan(value) ? 0 : INFINITY;
    if (isinf(rounded) || exact == 0 || !signbit(value) != !signbit(rounded) || isnan(value))
        return value == rounded && !signbit(value) == !signbit(rounded) ? 0 : INFINITY;
    const long double unit = dtype == GP_FLOAT32 ? fmaxl(ldexpl(FLT_EPSILON, ilogbl(exact)), FLT_TRUE_MIN)
                                                 : fmaxl(ldexpl(DBL_EPSILON, ilogbl(exact)), DBL_TRUE_MIN);
    return (double)(fabsl(value - exact) / unit);
}

/* Half a unit for floats, and one for doubles. A long double, the reference, is itself only good to a thousandth. */
static void transcendental_functions_keep_to_their_errors(void **state) {
    if (!CPU_LOOPS_PLAIN.maths)
        skip();
    for (gp_dtype dtype = GP_FLOAT32; dtype <= GP_FLOAT64; dtype++) {
        draw_operands(dtype);
        for (gp_function function = 0; function < GP_FUNCTION_COUNT; function++) {
            BlockLoop *loop = CPU_LOOPS_PLAIN.maths[dtype].function[function];
            if (!loop)
                continue;
            loop(COUNT, first, second, got);
            for (int i = 0; i < COUNT; i++) {
                const double a = element_as_real(dtype, first, i);
                const double b = element_as_real(dtype, second, i);
                const double error = error_of(dtype, element_as_real(dtype, got, i), exactly(function, a, b));
                if (error > (dtype == GP_FLOAT32 ? 0.5 : 1) + 0.001)
                    fail_msg("%s(%a, %a), dtype %d: %g units", SCALAR_FUNCTION[function].name, a, b, dtype, error);
            }
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(typed_loops_give_what_single_numbers_give),
                                       cmocka_unit_test(chains_give_what_loops_give),
                                       cmocka_unit_test(transcendental_functions_ignore_the_level_and_the_lane),
                                       cmocka_unit_test(transcendental_functions_keep_to_their_errors)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
