/* Jobs on arrays in memory. */
#include "gradpipe.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

typedef struct {
    char said[1024];
    float values[8];
    int outputs;
} Heard;

static void hear_message(void *context, gp_severity severity, const char *text) {
    snprintf(((Heard *)context)->said, sizeof((Heard *)context)->said, "%s", text);
}

static void hear_output(void *context, const gp_array *output) {
    Heard *heard = context;
    heard->outputs++;
    if (strcmp(output->name, "y") == 0 && output->dtype == GP_FLOAT32 && output->rank == 1 && output->shape[0] <= 8)
        memcpy(heard->values, output->data, (size_t)output->shape[0] * sizeof(float));
}

static gp_status run(const char *recipe, const gp_array *inputs, const volatile sig_atomic_t *stop, Heard *heard) {
    const gp_job job = {GP_RUN,           "in_memory",      .device = "cpu", .stop = stop, .recipe_text = recipe,
                        .inputs = inputs, .in_memory = true};
    *heard = (Heard){0};
    return gp_execute(gp_shipped_catalog(), &job,
                      &(gp_listener){heard, .message = hear_message, .output = hear_output});
}

static const char FIELDS[] = "gradpipe: 1\n"
                             "params: {path: {type: path}}\n"
                             "inputs: {scan: {file: '${path}'}}\n"
                             "outputs: {y: {value: 'scan.gain * scan.data[::-1, 1] + scan.offset', file: y.h5}}\n";

static void arrays_stand_for_an_inputs_fields(void **state) {
    const gp_array inputs[] = {{"scan.data", GP_FLOAT64, 2, (int64_t[]){3, 2}, (double[]){1, 2, 3, 4, 5, 6}},
                               {"scan.gain", GP_FLOAT32, 0, NULL, &(float){10}},
                               {"scan.offset", GP_BOOL, 1, (int64_t[]){3}, (uint8_t[]){1, 0, 1}},
                               {0}};
    Heard heard;
    assert_int_equal(run(FIELDS, inputs, NULL, &heard), GP_DONE);
    assert_memory_equal(heard.values, ((float[]){61, 40, 21}), 3 * sizeof(float));
    assert_int_not_equal(access("runs/in_memory", F_OK), 0);
}

static void a_flawed_array_is_a_mistake(void **state) {
    const struct {
        gp_array array;
        const char *cause;
    } cases[] = {{{"path", GP_INT32, 0, NULL, &(int){0}}, "names no input"},
                 {{"scan", GP_INT32, 17}, "no valid dtype, rank and shape"},
                 {{"scan", GP_INT32, 1, (int64_t[]){-1}}, "beyond the limits"},
                 {{"scan", GP_INT32, 1, (int64_t[]){1}}, "has no data"},
                 {{"scan.gain", GP_INT32, 0, NULL, &(int){0}}, "'data'"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        Heard heard;
        assert_int_equal(run(FIELDS, (gp_array[]){cases[i].array, {0}}, NULL, &heard), GP_MISTAKE);
        assert_non_null(strstr(heard.said, cases[i].cause));
    }
}

static void a_run_in_memory_can_stop_or_fail(void **state) {
    const char *recipe = "gradpipe: 1\nvariables: {x: {init: 1}}\noutputs: {x: x}\n"
                         "stages: [{minimize: sqrt(x), optimizer: sgd, options: {lr: 4}, steps: 9}]\n";
    Heard heard;
    assert_int_equal(run(recipe, NULL, &(sig_atomic_t){1}, &heard), GP_STOPPED);
    assert_int_equal(run(recipe, NULL, NULL, &heard), GP_FAILED);
    assert_non_null(strstr(heard.said, "not finite"));
    assert_int_equal(heard.outputs, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(arrays_stand_for_an_inputs_fields),
                                       cmocka_unit_test(a_flawed_array_is_a_mistake),
                                       cmocka_unit_test(a_run_in_memory_can_stop_or_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
