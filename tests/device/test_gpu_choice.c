/* Which of several GPUs a rank gets. */
#include "device/gpu_choice.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>

#include <cmocka.h>

/* -1 if there is none. */
static int chosen(const int *architectures, int count, int local_rank, int ordinal) {
    jmp_buf exhausted;
    Arena *arena = arena_create_root(&exhausted);
    const bool found = !gpu_choose(arena, architectures, count, local_rank, &ordinal);
    arena_destroy(arena);
    return found ? ordinal : -1;
}

static void old_gpus_are_passed_over(void **state) {
    const int architectures[] = {61, 90, 70, 75};
    assert_int_equal(chosen(architectures, 4, 0, -1), 1);
    assert_int_equal(chosen(architectures, 4, 1, -1), 3);
    assert_int_equal(chosen(architectures, 4, 2, -1), 1);
    assert_int_equal(chosen(architectures, 1, 0, -1), -1);
}

static void a_named_gpu_is_taken_or_refused(void **state) {
    const int architectures[] = {61, 90};
    assert_int_equal(chosen(architectures, 2, 0, 1), 1);
    assert_int_equal(chosen(architectures, 2, 0, 0), -1);
    assert_int_equal(chosen(architectures, 2, 0, 2), -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(old_gpus_are_passed_over),
                                       cmocka_unit_test(a_named_gpu_is_taken_or_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
