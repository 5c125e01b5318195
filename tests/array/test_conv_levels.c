/* Every vector level of conv's inner loops gives the same bits. A run uses only the best, so recipes cannot show it. */
#define REAL_BITS 32
#include "conv/products.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* No count is a multiple of a level's columns, so that each level has its own remainders. */
enum { TERMS = 23, RUNS = 11, OUTPUTS = 2 * PANEL, PITCH = RUNS * RUN };

typedef struct {
    real pixels[OUTPUTS * PITCH];
    double slopes[OUTPUTS][MOST_TERMS];
} Sums;

static void compute(const Products *level, int panel, Sums *sums) {
    real numbers[2 * PITCH];
    int offsets[TERMS];
    int starts[RUNS];
    for (int i = 0; i < 2 * PITCH; i++)
        numbers[i] = (real)sin((double)i * i);
    for (int term = 0; term < TERMS; term++)
        offsets[term] = 5 * term;
    for (int run = 0; run < RUNS; run++)
        starts[run] = (RUN + 2) * run;
    const Product product = {numbers, offsets, starts, TERMS, RUNS, panel, OUTPUTS, sums->pixels, PITCH};
    level->add_terms(&product, numbers, TERMS, true);
    level->add_terms(&product, numbers + 1, TERMS, false);
    level->add_slopes(&product, sums->slopes);
}

__attribute__((unused)) static void assert_like_plain(const Products *level) {
    for (int panel = 1; panel <= PANEL; panel *= PANEL) {
        Sums plain = {0};
        Sums other = {0};
        compute(&PRODUCTS(PLAIN), panel, &plain);
        compute(level, panel, &other);
        assert_true(plain.slopes[OUTPUTS - 1][TERMS - 1] != 0);
        assert_memory_equal(&plain, &other, sizeof plain);
    }
}

static void all_levels_agree(void **state) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        assert_like_plain(&PRODUCTS(AVX2));
    if (__builtin_cpu_supports("avx512f"))
        assert_like_plain(&PRODUCTS(AVX512));
#else
    skip();
#endif
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(all_levels_agree)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
