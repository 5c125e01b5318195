/* An evaluation is one replayed plan. After the first of a step, one more small kernel logs its scalars, and raises
 * the device's halt flag if it was not finite: no later update then runs, so the variables keep their last good
 * values however far the host has run ahead. */
#ifndef SOLVE_EVALUATION_H
#define SOLVE_EVALUATION_H

#include "exec/feed.h"
#include "exec/launch.h"
#include "script/script.h"
#include "solve/logbook.h"

/* What an evaluation computes, for one kind of batch. */
typedef struct {
    VECTOR(Target) targets; /* the scalars (loss, logs, until), whether any is not finite, then the gradients */
    gp_value *loss_is_bad;
    Values requirements; /* of the scalars. One that fails halts the run, as a loss that is not finite does */
    Launch *full;
    Launch *forward; /* without the gradients; made at first use */
} Workload;

typedef struct Shards Shards;

/* The loss, its gradients and the logged scalars, computed only when they are stale. */
typedef struct {
    Arena *arena;
    Solver *solver;
    Logbook *book;
    const Batches *batches;
    Feed *feed;                             /* NULL without batches */
    Shards *shards;                         /* NULL unless the stage has shards */
    Workload workloads[BATCH_KINDS], *work; /* that of this step */
    VECTOR(void *) outputs;                 /* by target */
    VECTOR(gp_type) merged;                 /* their types */
    int scalars;                            /* how many of the targets are scalars */
    int logged;                             /* and how many of those go into the history */
    Launch *record;                         /* logs them, and sets the halt flag */
    Launch *guard;                          /* only sets the flag */
    gp_value *step_number;
    Target halt;
    int64_t count; /* of evaluations in this stage */
    void **record_outputs;
    bool uses_step;               /* or `item`, so that no step can reuse the last one's evaluation */
    bool has_loss, has_gradients; /* of the variables as they are now */
    bool recorded, guarded;       /* in this step: the scalars are logged; the gradients have been tested too */
} Evaluation;

/* Inside graph_try. `scalars` starts with the loss, and its first `logged` go into the logbook's first columns.
 * The full batch comes first. */
void evaluation_build(Evaluation *evaluation, BatchKind kind, const Values *scalars, int logged,
                      const Values *gradients);
/* Inside graph_try. One that has only "gradients": the shards' means of these values, by the kind of batch. */
Evaluation *evaluation_of_means(const Evaluation *stage, const Values *values);
bool evaluation_run(Evaluation *evaluation, bool with_gradients);
bool workload_run(Evaluation *evaluation, bool with_gradients, void *const *outputs); /* the present one */
bool evaluation_begin_step(Evaluation *evaluation);
Stored evaluation_scalar(const Evaluation *evaluation, int index);
void *evaluation_gradient(const Evaluation *evaluation, int variable);

#endif
