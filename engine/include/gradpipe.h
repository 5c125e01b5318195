/* Running recipes from C. The library never prints and never exits: all it says goes to a listener. */
#ifndef GRADPIPE_H
#define GRADPIPE_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* These are also the command line's exit statuses. */
typedef enum {
    GP_DONE = 0,
    GP_FAILED = 1, /* while running */
    GP_MISTAKE = 2 /* in the job, the recipe, a script or the data */
} gp_status;

typedef enum { GP_NOTE, GP_WARNING, GP_ERROR } gp_severity;

typedef struct {
    const char *stage;
    int64_t step, steps; /* `step` of `steps` are done */
    double loss, seconds;
    bool finished;
    const char *units; /* NULL for a stage. For a long op, which `stage` then names, what it counts; it has no loss */
} gp_progress;

/* Any callback may be NULL. Texts end with a newline. */
typedef struct {
    void *context;
    void (*print)(void *context, const char *text); /* what the command was asked for */
    void (*message)(void *context, gp_severity severity, const char *text);
    void (*progress)(void *context, const gp_progress *progress);
} gp_listener;

/* The ops and file formats that recipes may use. Every list ends with NULL. */
typedef struct {
    const struct gp_op *const *const *families;
    const struct gp_format *const *formats;
} gp_catalog;

typedef enum {
    GP_RUN,
    GP_RERUN,
    GP_CHECK,
    GP_GRADCHECK,
    GP_GRAPH_AS_TEXT,
    GP_GRAPH_AS_DOT,
    GP_DESCRIBE_OPS,
    GP_DESCRIBE_RECIPES,
    GP_DESCRIBE_BUILD
} gp_command;

/* Zero is every field's default. Texts are spelt as on the command line. */
typedef struct {
    gp_command command;
    const char *subject;            /* a recipe's path or shipped name, or the op to describe */
    const char *directory;          /* for the results */
    const char *const *assignments; /* "name=value", ending with NULL */
    const char *const *sweeps;      /* "name=a,b,c", likewise */
    const char *params_file;
    const char *device, *precision, *seed, *threads;
    bool force, profile, unordered;
} gp_job;

gp_status gp_execute(const gp_catalog *catalog, const gp_job *job, const gp_listener *listener);

const char *gp_version(void);

#ifdef __cplusplus
}
#endif
#endif
