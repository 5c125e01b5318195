/* Rewrite rules, on a toy family whose rule is wrong on purpose: results then show which path ran. */
#define _XOPEN_SOURCE 700 /* NOLINT: for nftw */
#include "gradpipe_op.h"

#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

extern const gp_op *const GRADIENT_OPS[];

#define ONE_PORT ((const gp_parameter[]){{"x", "", .accepts = GP_FLOATS, .differentiable = true}, {0}})

static void build_scaled(gp_call *call) {
    gp_set_result(call, 0, gp_with_integer(GP_MULTIPLY, gp_port(call, 0), gp_op_of(call)->variant));
}

static const gp_op TWICE = {"twice", "", .parameters = ONE_PORT, .variant = 2, .build = build_scaled};
static const gp_op BOTH = {"both", "", .parameters = ONE_PORT, .variant = 7, .build = build_scaled};

static void rewrite_thrice(gp_call *call) {
    const gp_call *twice = gp_producer(call, gp_port(call, 0), &TWICE);
    if (twice)
        gp_set_result(call, 0, GP_APPLY(gp_graph_of(call), &BOTH, gp_port(twice, 0)));
}

static const gp_op THRICE = {
    "thrice", "", .parameters = ONE_PORT, .variant = 3, .build = build_scaled, .rewrite = rewrite_thrice};

static void keep_text(void *context, const char *text) {
    strncat(context, text, 100 - strlen(context));
}

static void show_message(void *context, gp_severity severity, const char *text) {
    if (severity == GP_ERROR)
        fputs(text, stderr);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    return remove(path);
}

/* `x` is 1, `middle` is twice(x) and `y` is thrice(middle). */
static double evaluate(const char *expression, const char *debug) {
    char folder[] = "/tmp/gradpipe-XXXXXX", recipe[64], results[64], printed[101] = "";
    assert_non_null(mkdtemp(folder));
    snprintf(recipe, sizeof recipe, "%s/recipe.yaml", folder);
    snprintf(results, sizeof results, "%s/run", folder);
    FILE *file = fopen(recipe, "w");
    assert_non_null(file);
    fprintf(file,
            "gradpipe: 1\nvariables: {x: {init: 1.0}}\ngraph: {middle: twice(x), y: thrice(middle)}\n"
            "outputs:\n  answer: %s\n",
            expression);
    fclose(file);

    const gp_op *const toys[] = {&TWICE, &THRICE, NULL};
    const gp_op *const *const families[] = {toys, GRADIENT_OPS, NULL};
    const gp_catalog catalog = {families, (const gp_format *const[]){NULL}};
    setenv("GRADPIPE_DEBUG", debug, 1);
    gp_status status = gp_execute(&catalog, &(gp_job){GP_RUN, recipe, results, .device = "cpu"},
                                  &(gp_listener){printed, keep_text, show_message});
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    assert_int_equal(status, GP_DONE);
    return strtod(printed + strlen("answer:"), NULL);
}

static void a_chain_is_replaced(void **state) {
    assert_true(evaluate("y", "") == 7);
    assert_true(evaluate("thrice(twice(x))", "") == 7);
    assert_true(evaluate("grad(y, x)", "") == 7);
}

static void other_calls_are_left(void **state) {
    assert_true(evaluate("thrice(x)", "") == 3);
    assert_true(evaluate("middle", "") == 2);
    assert_true(evaluate("grad(thrice(detach(middle)), x)", "") == 0);
}

static void the_gradient_of_an_intermediate_uses_the_chain(void **state) {
    assert_true(evaluate("grad(y, middle)", "") == 3);
}

static void unfused_turns_rules_off(void **state) {
    assert_true(evaluate("y", "unfused") == 6);
    assert_true(evaluate("grad(y, x)", "unfused") == 6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chain_is_replaced),
        cmocka_unit_test(other_calls_are_left),
        cmocka_unit_test(the_gradient_of_an_intermediate_uses_the_chain),
        cmocka_unit_test(unfused_turns_rules_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
