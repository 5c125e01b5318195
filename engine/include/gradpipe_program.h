/* Programs: an expression that is planned once, and then run on the caller's memory and stream, with its derivatives.
 * docs/embedding.md has an example. Every function here may be called from several threads at once, but for
 * gp_program_destroy. Messages go to the listener, which may be NULL. */
#ifndef GRADPIPE_PROGRAM_H
#define GRADPIPE_PROGRAM_H

#include "gradpipe.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gp_program gp_program;

/* Zero is every field's default. The program keeps no pointer into it. */
typedef struct {
    const char *expression; /* as in a recipe: "project(volume, angles, detector=640)" */
    /* The names that it uses; "name.field" makes a record. The last has no name. One with `data` is a constant, whose
     * floats take the `precision`. The others are the program's inputs, in this order. */
    const gp_array *arrays;
    /* Planning may need an input's values, as it does Miller indices. This gives them on the host, or NULL. The program
     * then holds only for those values. */
    const void *(*fetch)(void *context, int input);
    void *context;

    const char *device; /* "cpu", "cuda" or "cuda:N" */
    /* As in a gp_job. The expression may use the blocks, params, inputs and nodes of the recipe, if there is one. */
    const char *recipe, *recipe_text, *precision, *seed;
    const char *const *assignments, *const *plugins;
    bool unordered;
} gp_signature;

/* An input or an output. It is dense and row-major. */
typedef struct {
    const char *name; /* "" for an expression's only result */
    gp_dtype dtype;
    int rank;
    const int64_t *shape;
    bool differentiable;
    bool constant; /* an input whose values were fetched */
    bool saved;    /* an output that the program's vjp and jvp take */
    bool hidden;   /* an output that serves only those */
} gp_operand;

typedef struct {
    const gp_operand *inputs, *outputs;
    int input_count, output_count;
    int64_t workspace_bytes;
    int64_t alignment; /* bytes: of inputs and outputs on a GPU. On the CPU it is 1, and each element's size counts */
} gp_interface;

gp_status gp_program_create(const gp_catalog *catalog, const gp_signature *signature, const gp_listener *listener,
                            gp_program **program);
/* Of a program from gp_program_create. It waits for the GPU, and destroys the programs that were derived from it. */
void gp_program_destroy(gp_program *program);
const gp_interface *gp_program_interface(const gp_program *program);

/* Derived programs, which can be derived from in turn. `wrt` has a flag for each input, and `seeded` for each output;
 * only differentiable ones may be set. */

/* The same program with hidden outputs added, which spare its vjp from running kernels again. */
gp_status gp_program_saving(const gp_program *program, const bool *wrt, const gp_listener *listener,
                            gp_program **saving);
/* Takes the inputs, the saved outputs, and a cotangent for each seeded output. Gives a gradient for each of `wrt`. */
gp_status gp_program_vjp(const gp_program *program, const bool *wrt, const bool *seeded, const gp_listener *listener,
                         gp_program **vjp);
/* Takes the inputs, the saved outputs, and a direction for each of `wrt`. Gives a tangent for each differentiable
 * output. */
gp_status gp_program_jvp(const gp_program *program, const bool *wrt, const gp_listener *listener, gp_program **jvp);

/* All memory is on the program's device, and no output overlaps anything else. `stream` is a cudaStream_t. It takes no
 * device memory and does not wait, so it can be captured in a CUDA graph, unless the expression has a collect or
 * streams a file.
 *
 * Where a GPU finds the data wrong, it fills the outputs with NaN, or -1. The mistake is reported by the next run of
 * this or a related program, or by gp_program_finish. */
gp_status gp_program_run(const gp_program *program, const void *const *inputs, void *const *outputs, void *workspace,
                         void *stream, const gp_listener *listener);
/* Waits for the GPU, and reports what it has found in the runs of this and related programs. */
gp_status gp_program_finish(const gp_program *program, const gp_listener *listener);

#ifdef __cplusplus
}
#endif
#endif
