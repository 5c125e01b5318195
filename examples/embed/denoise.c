/* Runs a recipe on an array in memory, and takes its outputs back. No file is read or written. */
#include <gradpipe.h>

#include <stdio.h>
#include <string.h>

enum { LENGTH = 400 };

static const char RECIPE[] = "gradpipe: 1\n"
                             "params: {weight: 1.0}\n"
                             "inputs:\n"
                             "  noisy: {file: noisy.h5, dataset: /signal}\n"
                             "variables:\n"
                             "  x: {init: noisy}\n"
                             "stages:\n"
                             "  - minimize: sum((x - noisy)^2) + weight * sum(abs(x[1:] - x[:-1]))\n"
                             "    optimizer: adam\n"
                             "    options: {lr: '0.05 * cosine_decay(step, steps)'}\n"
                             "    steps: 500\n"
                             "outputs:\n"
                             "  clean: x\n";

static void show_message(void *context, gp_severity severity, const char *text) {
    (void)context;
    (void)severity;
    fputs(text, stderr);
}

static void keep_output(void *clean, const gp_array *output) {
    if (strcmp(output->name, "clean") == 0 && output->dtype == GP_FLOAT32 && output->shape[0] == LENGTH)
        memcpy(clean, output->data, LENGTH * sizeof(float));
}

static float staircase(int i) {
    const int stair = i / 100;
    return (float)stair;
}

static float mean_squared_error(const float *signal) {
    float sum = 0;
    for (int i = 0; i < LENGTH; i++)
        sum += (signal[i] - staircase(i)) * (signal[i] - staircase(i));
    return sum / LENGTH;
}

int main(int argc, char **argv) {
    float noisy[LENGTH], clean[LENGTH] = {0};
    for (int i = 0; i < LENGTH; i++)
        noisy[i] = staircase(i) + (float)(i * 37 % 101 - 50) / 100;

    const gp_job job = {.command = GP_RUN,
                        .subject = "denoise.yaml",
                        .recipe_text = RECIPE,
                        .assignments = (const char *[]){"weight=2", NULL},
                        .device = argc > 1 ? argv[1] : "auto",
                        .inputs = (gp_array[]){{"noisy", GP_FLOAT32, 1, (int64_t[]){LENGTH}, noisy}, {0}},
                        .in_memory = true};
    const gp_listener listener = {.context = clean, .message = show_message, .output = keep_output};
    const gp_status status = gp_execute(gp_shipped_catalog(), &job, &listener);
    if (status == GP_DONE)
        printf("mean squared error: %.5f before, %.5f after\n", mean_squared_error(noisy), mean_squared_error(clean));
    return (int)status;
}
