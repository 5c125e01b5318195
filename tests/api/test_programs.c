/* Programs from C. Python's tests cover every op; these run under the sanitizers too. */
#include "gradpipe_program.h"

#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { N = 3, THREADS = 4 };

static const int64_t VECTOR[] = {N};
static char said[1024];

static void hear(void *context, gp_severity severity, const char *text) {
    snprintf(said, sizeof said, "%s", text);
}

static const gp_listener LISTENER = {.message = hear};

static gp_program *created(gp_signature signature) {
    gp_program *program;
    signature.precision = "float64";
    assert_int_equal(gp_program_create(gp_shipped_catalog(), &signature, &LISTENER, &program), GP_DONE);
    return program;
}

static gp_status run(const gp_program *program, const void *const *inputs, void *const *outputs) {
    const size_t bytes = (size_t)gp_program_interface(program)->workspace_bytes;
    void *workspace = memset(malloc(bytes), 0xff, bytes);
    const gp_status status = gp_program_run(program, inputs, outputs, workspace, NULL, &LISTENER);
    free(workspace);
    return status;
}

static void derivatives_use_what_was_saved_and_nest(void **state) {
    gp_program *f = created((gp_signature){"sum(x * x)^2", (gp_array[]){{"x", GP_FLOAT64, 1, VECTOR}, {0}}});
    gp_program *forward;
    gp_program *backward;
    gp_program *product;
    assert_int_equal(gp_program_saving(f, (bool[]){true}, NULL, &forward), GP_DONE);
    assert_int_equal(gp_program_vjp(forward, (bool[]){true}, (bool[]){true, false}, NULL, &backward), GP_DONE);
    assert_int_equal(gp_program_jvp(backward, (bool[]){true, false, false}, NULL, &product), GP_DONE);
    assert_true(gp_program_interface(forward)->outputs[1].hidden);

    const double x[N] = {1, 2, 3};
    const double one = 1;
    double y;
    double square;
    double got[N];
    assert_int_equal(run(forward, (const void *[]){x}, (void *[]){&y, &square}), GP_DONE);
    assert_true(y == 196 && square == 14);
    assert_int_equal(run(backward, (const void *[]){x, &(double){10}, &one}, (void *[]){got}), GP_DONE);
    assert_memory_equal(got, ((double[]){40, 80, 120}), sizeof got); /* 4 x times the square that it was given */
    assert_int_equal(run(product, (const void *[]){x, &square, &one, (double[N]){1}}, (void *[]){got}), GP_DONE);
    assert_memory_equal(got, ((double[]){64, 16, 24}), sizeof got);
    assert_int_equal(gp_program_jvp(backward, (bool[]){false, true, false}, &LISTENER, &product), GP_MISTAKE);
    assert_null(product);
    gp_program_destroy(f);
}

static const void *give_mask(void *context, int input) {
    return input == 0 ? context : NULL;
}

static void planning_fetches_only_what_it_reads(void **state) {
    const gp_array arrays[] = {
        {"keep", GP_BOOL, 1, VECTOR}, {"x", GP_FLOAT64, 1, VECTOR}, {"gain", GP_FLOAT32, 0, NULL, &(float){2}}, {0}};
    gp_signature signature = {"gain * compress(keep, x)", arrays};
    gp_program *program;
    assert_int_equal(gp_program_create(gp_shipped_catalog(), &signature, &LISTENER, &program), GP_MISTAKE);
    assert_non_null(strstr(said, "the values of 'keep'"));
    signature.fetch = give_mask;
    signature.context = (uint8_t[]){1, 0, 1};
    program = created(signature);
    const gp_interface *interface = gp_program_interface(program);
    assert_true(interface->input_count == 2 && interface->inputs[0].constant && !interface->inputs[1].constant);
    double got[2];
    assert_int_equal(run(program, (const void *[]){NULL, (double[]){1, 2, 3}}, (void *[]){got}), GP_DONE);
    assert_memory_equal(got, ((double[]){2, 6}), sizeof got);
    assert_int_equal(run(program, (const void *[]){NULL, NULL}, (void *[]){got}), GP_MISTAKE);
    assert_non_null(strstr(said, "'x' is missing"));
    gp_program_destroy(program);
}

static void a_program_keeps_its_own_texts_and_no_fault(void **state) {
    char *recipe = strdup("gradpipe: 1\nparams: {k: 1}\nblocks: {f: {args: [i], result: 'take([4.0, 5.0] * k, i)'}}");
    gp_program *program =
        created((gp_signature){"f(i)", (gp_array[]){{"i", GP_INT64, 1, VECTOR}, {0}}, .recipe = "r.yaml",
                               .recipe_text = recipe, .assignments = (const char *[]){"k=2", NULL}});
    free(recipe);
    double got[N];
    assert_int_equal(run(program, (const void *[]){(int64_t[]){0, 2, 1}}, (void *[]){got}), GP_MISTAKE);
    assert_true(strstr(said, "r.yaml:3") && strstr(said, "index 2 is out of range"));
    assert_int_equal(run(program, (const void *[]){(int64_t[]){0, -1, 1}}, (void *[]){got}), GP_DONE);
    assert_memory_equal(got, ((double[]){8, 10, 10}), sizeof got);
    gp_program_destroy(program);
}

/* Returns NULL if all was right. */
static void *derive_and_run(void *program) {
    gp_program *tangent;
    bool right = gp_program_jvp(program, (bool[]){true}, NULL, &tangent) == GP_DONE;
    for (int i = 0; right && i < 200; i++) {
        const double x[N] = {i, (double)(uintptr_t)&tangent / 1e12, 2};
        double y;
        double slope;
        right = run(program, (const void *[]){x}, (void *[]){&y}) == GP_DONE &&
                run(tangent, (const void *[]){x, x}, (void *[]){&slope}) == GP_DONE &&
                fabs(y / (N * (x[0] * x[0] + x[1] * x[1] + 4)) - 1) < 1e-12 && fabs(slope / y - 2) < 1e-12;
    }
    return right ? NULL : program;
}

static void threads_derive_from_and_run_one_program(void **state) {
    gp_program *program = created((gp_signature){"sum(abs2(fft(x)))", (gp_array[]){{"x", GP_FLOAT64, 1, VECTOR}, {0}}});
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, derive_and_run, program);
    for (int i = 0; i < THREADS; i++) {
        void *wrong;
        pthread_join(threads[i], &wrong);
        assert_null(wrong);
    }
    gp_program_destroy(program);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(derivatives_use_what_was_saved_and_nest),
                                       cmocka_unit_test(planning_fetches_only_what_it_reads),
                                       cmocka_unit_test(a_program_keeps_its_own_texts_and_no_fault),
                                       cmocka_unit_test(threads_derive_from_and_run_one_program)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
