/* One run of an optimise stage, as optimise.c and loop_state.c share it. */
#ifndef SOLVE_LOOP_H
#define SOLVE_LOOP_H

#include "exec/partial_results.h"
#include "solve/optimise.h"

/* What problem:value computes. */
typedef struct {
    Plan *plan;
    Stored result;
} Probe;

/* What is lowered for each kind of batch. */
typedef struct {
    Objective objective;
    Values scalars; /* the loss, the logs, and `until` */
    Assignments assignments;
    Plan *assign;
    Table probes;
} BatchGraph;

typedef struct {
    Arena *arena;
    Run *run;
    const Stage *stage;
    const char *evaluating, *updating; /* phases */
    int64_t steps, first_step;         /* a resumed stage starts late */
    Batches batches;
    Table substitutions;
    BatchGraph batch_graphs[BATCH_KINDS];
    BatchKind kind; /* of this step */
    const Variables *trained;
    Logbook book;
    Evaluation evaluation;
    VECTOR(void *) assigned;

    const Source *source;
    ScriptHost host;
    Script *script;
    Options options;
    struct Preview *preview; /* or NULL */

    Variables watched;  /* those that must stay finite: the trained ones, and the assigned ones that began so */
    Plan *finite_check; /* of the variables, before a checkpoint */
    void *finite_flag;

    const char *stopped; /* why */
    bool waited;         /* in this step */
    double began;
    double asked_to_stop;   /* by clock_seconds, when this step first saw that request; else 0 */
    int64_t calls_since;    /* that the script has made since */
    VECTOR(Event *) events; /* at the start of each step, for a profile */
} Loop;

/* After a step whose history has been fetched. False if the run must end. */
bool loop_save(Loop *loop, CheckpointAction action);
bool loop_restore(Loop *loop); /* if the run is resuming here; false after reporting an error */

/* verdict.c. These are called inside graph_try: the first before the variables are live, the second after the last
 * step. That one fails the run if a variable is not finite, or the stage has diverged. */
void loop_choose_watched(Loop *loop);
void loop_judge(void *loop);

#endif
