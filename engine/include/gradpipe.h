/* Running recipes from C. The library never prints and never exits: all it says goes to a listener.
 * docs/embedding.md has an example. The jobs of one process take turns. */
#ifndef GRADPIPE_H
#define GRADPIPE_H

#include "gradpipe_kernel.h"

#include <signal.h>

#ifdef __cplusplus
extern "C" {
#endif

/* These are also the command line's exit statuses. */
typedef enum {
    GP_DONE = 0,
    GP_FAILED = 1,  /* while running */
    GP_MISTAKE = 2, /* in the job, the recipe, a script or the data */
    GP_STOPPED = 75 /* at a checkpoint, from which it can be resumed */
} gp_status;

typedef enum { GP_NOTE, GP_WARNING, GP_ERROR } gp_severity;

typedef struct {
    const char *stage;
    int64_t step, steps; /* `step` of `steps` are done */
    double loss, seconds;
    bool finished;
    const char *units; /* NULL for a stage. For a long op, which `stage` then names, what it counts; it has no loss */
    int64_t first;     /* what was done before these seconds, by a run that this one resumed */
} gp_progress;

/* Dense and row-major. A bool is one byte, and a complex number its real and then its imaginary part. */
typedef struct {
    const char *name;
    gp_dtype dtype;
    int rank;
    const int64_t *shape;
    const void *data;
} gp_array;

/* Any callback may be NULL. Texts end with a newline. What a callback is given lasts only until it returns. */
typedef struct {
    void *context;
    void (*print)(void *context, const char *text); /* what the command was asked for */
    void (*message)(void *context, gp_severity severity, const char *text);
    void (*progress)(void *context, const gp_progress *progress);
    /* An output that is one number, as the shortest text that reads back. Without this it goes to `print`. */
    void (*scalar)(void *context, const char *name, const char *number);
    void (*output)(void *context, const gp_array *output); /* each output of a job that is `in_memory` */
} gp_listener;

/* The ops and file formats that recipes may use. Every list ends with NULL. */
typedef struct {
    const struct gp_op *const *const *families;
    const struct gp_format *const *formats;
} gp_catalog;

const gp_catalog *gp_shipped_catalog(void);

typedef enum {
    GP_RUN,
    GP_RERUN,
    GP_SWEEP,
    GP_LIST_POINTS, /* checks a run or a sweep; prints its directory, then a line for each point */
    GP_CHECK,
    GP_GRADCHECK,
    GP_GRAPH_AS_TEXT,
    GP_GRAPH_AS_DOT,
    GP_DESCRIBE_OPS,
    GP_DESCRIBE_RECIPES,
    GP_DESCRIBE_BUILD,
    GP_DESCRIBE_FILE,
    GP_DESCRIBE_SCHEMA,
    GP_DESCRIBE_FUNCTIONS /* as JSON: the blocks of the recipe `subject`, or else all that is shipped */
} gp_command;

/* Zero is every field's default. Texts are spelt as on the command line. */
typedef struct {
    gp_command command;
    const char *subject;            /* a recipe's path or shipped name, or the op or file to describe */
    const char *directory;          /* for the results; the file for a copy of a described recipe */
    const char *const *assignments; /* "name=value", ending with NULL */
    const char *const *sweeps;      /* "name=a,b,c", likewise */
    const char *const *plugins;     /* their paths, likewise */
    const char *params_file;
    const char *device, *precision, *seed, *threads;
    const char *checkpoint_every;
    const char *point; /* of a sweep, counted from 0: run only this one */
    bool force, resume, profile, unordered;
    /* Works with the other processes that mpirun or srun started, and starts and ends MPI for that. If one of them
     * fails, MPI ends them all. */
    bool joins_ranks;
    const volatile sig_atomic_t *stop; /* once this is not 0, a run makes a checkpoint and ends with GP_STOPPED */

    const char *recipe_text; /* stands for the content of the file `subject`, which need not exist */
    /* They stand for the recipe's inputs of these names, or as "name.field" for an input's fields. The last has no
     * name. They are read where they are, so they must not change during the job. */
    const gp_array *inputs;
    bool in_memory; /* a run writes no file, and so cannot be resumed */
} gp_job;

gp_status gp_execute(const gp_catalog *catalog, const gp_job *job, const gp_listener *listener);

/* A run that has ended well. A job may have several. */
typedef struct {
    const char *name;        /* NULL if it is the only one */
    const char *directory;   /* that holds its results; NULL if it is `in_memory`, and then the next two are given */
    const char *report;      /* HTML */
    const gp_array *history; /* named "stage/series", as in result.h5. The last has no name */
} gp_finished_run;

/* gp_execute, which also shows each run to `finished`, with the listener's context. Given that, it refuses
 * an array that the recipe never uses, and a param that only names a file which is neither read nor written. */
gp_status gp_execute_runs(const gp_catalog *catalog, const gp_job *job, const gp_listener *listener,
                          void (*finished)(void *context, const gp_finished_run *run));

const char *gp_version(void);

#ifdef __cplusplus
}
#endif
#endif
