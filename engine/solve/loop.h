/* One run of a stage that takes steps. loop_prepare.c fills it in, and optimise.c takes the steps: by a script, which
 * script_host.c serves, or by an assignment alone, in iteration.c. */
#ifndef SOLVE_LOOP_H
#define SOLVE_LOOP_H

#include "lower/variables.h"
#include "solve/evaluation.h"
#include "solve/options.h"

#define UNTIL_HOLDS "its 'until' condition holds"

/* What is lowered for each kind of batch. */
typedef struct {
    Objective objective;
    Values scalars; /* an optimiser's loss, the logs, and `until` */
    Assignments assignments;
    Launch *assign;
    Table probes, products[PRODUCT_KINDS]; /* by name; see products.h */
} BatchGraph;

struct Loop {
    Arena *arena;
    Solver *solver;
    const Stage *stage;
    const char *evaluating, *updating; /* the names of its phases, for profiles */
    int64_t steps, first_step;         /* a resumed stage starts late */
    Batches batches;
    Table substitutions;
    BatchGraph batch_graphs[BATCH_KINDS];
    BatchKind kind; /* of this step */
    const Variables *trained;
    Logbook book;
    Feed *feed; /* NULL without batches */
    /* NULL if there is a script; otherwise there is no evaluation, and nothing is trained. */
    struct Iteration *iteration;
    Evaluation evaluation;
    VECTOR(void *) assigned;

    const Source *source;
    ScriptHost host;
    Script *script;
    Table block_calls; /* that the script has made; see script_blocks.h */
    int64_t changes;   /* how often the variables have been written */
    Options options;
    void *preview; /* or NULL */

    Variables watched;    /* those that must stay finite: those trained on a loss, and the others that began so */
    Launch *finite_check; /* of the variables, before a checkpoint */
    void *finite_flag;

    const char *stopped;    /* why the stage ended early, or NULL */
    bool waited;            /* the host has seen this step's halt flag */
    double began;           /* by clock_seconds */
    double asked_to_stop;   /* by clock_seconds, when this step first saw that request; else 0 */
    int64_t calls_since;    /* that the script has made after that */
    VECTOR(Event *) events; /* at the start of each step, for a profile */
};

/* Waits for the device. False after reporting an error, such as a step that was not finite. */
bool loop_wait(Loop *loop);
void loop_refuse_item_in_shards(const Loop *loop, const gp_value *value, const char *name); /* inside graph_try */

#endif
