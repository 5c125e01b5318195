/* One run of an optimise stage, and its parts. */
#ifndef SOLVE_OPTIMISE_H
#define SOLVE_OPTIMISE_H

#include "exec/feed.h"
#include "lower/lowering.h"
#include "script/script.h"

/* What a stage minimises, and over what. */
typedef struct {
    gp_value *loss;
    Variables variables;
    VECTOR(const Trained *) listings; /* by variable; NULL where the stage lists none */
    Values gradients;                 /* by variable */
} Objective;

Objective objective_lower(Run *run, Arena *arena, const Stage *stage); /* inside graph_try */

/* The history of the steps that the host has not yet fetched. It collects on the device, so the loop never waits. */
enum { LOG_ROWS = 1024 };

typedef struct {
    int series;    /* in the stage's history */
    double *cells; /* [LOG_ROWS], on the device */
    double numbers[LOG_ROWS];
    enum { UNLOGGED, ON_DEVICE, ON_HOST } where[LOG_ROWS];
} LogColumn;

typedef struct {
    Arena *arena;
    Run *run;
    History *history;
    VECTOR(LogColumn *) columns; /* the loss first */
    int rows;                    /* complete ones; the next is being filled */
    int64_t first_step, every;
    double last_loss;
} Logbook;

Logbook logbook_open(Arena *arena, Run *run, const char *stage, int64_t every);
int logbook_column(Logbook *book, const char *name);
/* Where this step's value goes on the device; or with `number` given, takes that. */
void *logbook_cell(Logbook *book, int column, const double *number);
void logbook_fetch(Logbook *book); /* waits for the device */

/* What an evaluation computes, for one kind of batch. */
typedef struct {
    VECTOR(Target) targets; /* the scalars (loss, logs, until), whether any is not finite, then the gradients */
    gp_value *loss_is_bad;
    Plan *full, *forward;
} Workload;

typedef struct Shards Shards;

/* The loss, its gradients and the logged scalars, computed only when they are stale. */
typedef struct {
    Arena *arena;
    Run *run;
    Logbook *book;
    const Batches *batches;
    Feed *feed;                             /* NULL without batches */
    Shards *shards;                         /* NULL without those */
    Workload workloads[BATCH_KINDS], *work; /* that of this step */
    VECTOR(void *) outputs;                 /* by target */
    VECTOR(gp_type) merged;                 /* their types */
    int scalars, logged;
    Plan *record, *guard;
    gp_value *step_number;
    Target halt;
    int64_t count;
    void **record_outputs;
    bool uses_step, has_loss, has_gradients, recorded, guarded;
} Evaluation;

/* Inside graph_try. `scalars` starts with the loss, and its first `logged` go into the logbook's first columns.
 * The full batch comes first. */
void evaluation_build(Evaluation *evaluation, BatchKind kind, const Values *scalars, int logged,
                      const Values *gradients);
bool evaluation_run(Evaluation *evaluation, bool with_gradients);
bool workload_run(Evaluation *evaluation, bool with_gradients, void *const *outputs); /* the present one */
void shards_build(Evaluation *evaluation);                                            /* inside graph_try */
bool shards_run(Evaluation *evaluation, bool with_gradients);
bool evaluation_begin_step(Evaluation *evaluation);
Stored evaluation_scalar(const Evaluation *evaluation, int index);
void *evaluation_gradient(const Evaluation *evaluation, int variable);
/* Names the node where a value that is not finite arose, at the variables' present values. Returns whether those are
 * finite themselves, as far as the loss uses them. */
bool evaluation_explain(const Evaluation *evaluation, const Stage *stage, int64_t step);

/* The values of a stage's options. Those that depend on the step are computed on the host. */
typedef struct {
    VECTOR(OptionValue) values; /* those that change come first */
    int changing;
    Plan *plan;
    void **outputs;
} Options;

void options_lower(Options *options, Run *run, Arena *arena, const Stage *stage, const Script *script,
                   const Objective *objective);
bool options_update(Options *options);

const Source *optimiser_source(Run *run, const Stage *stage); /* inside graph_try */
const Source *optimiser_module(Run *run, const Source *script, const Stage *stage, const char *name, Location asked_at);

#endif
