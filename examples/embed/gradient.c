/* Plans a projection and its transpose once, and runs them on this program's own memory. */
#include <gradpipe_program.h>

#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 8, VIEWS = 3 };

static void show(void *context, gp_severity severity, const char *text) {
    fputs(text, stderr);
}

static const gp_listener LISTENER = {.message = show};

static bool run(const gp_program *program, const void *const *inputs, void *output) {
    void *workspace = malloc((size_t)gp_program_interface(program)->workspace_bytes);
    const gp_status status = gp_program_run(program, inputs, &output, workspace, NULL, &LISTENER);
    free(workspace);
    return status == GP_DONE;
}

int main(void) {
    const gp_array arrays[] = {{"volume", GP_FLOAT32, 3, (int64_t[]){1, SIDE, SIDE}},
                               {"angles", GP_FLOAT32, 1, (int64_t[]){VIEWS}, (float[]){0, 1, 2}}, /* a constant */
                               {0}};
    const gp_signature signature = {.expression = "project(volume, angles)", .arrays = arrays};
    gp_program *project;
    gp_program *transpose;
    if (gp_program_create(gp_shipped_catalog(), &signature, &LISTENER, &project) != GP_DONE)
        return EXIT_FAILURE;

    const float volume[SIDE * SIDE] = {[3 * SIDE + 3] = 1};
    float views[VIEWS * SIDE];
    float gradient[SIDE * SIDE]; /* of half the sum of the views' squares */
    const bool ok = gp_program_vjp(project, (bool[]){true}, (bool[]){true}, &LISTENER, &transpose) == GP_DONE &&
                    run(project, (const void *[]){volume}, views) &&
                    run(transpose, (const void *[]){volume, views}, gradient);
    if (ok)
        printf("gradient at the bright voxel: %g\n", gradient[3 * SIDE + 3]);
    gp_program_destroy(project);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
