/* One pass through a recipe's stages: where it is, what it has logged, and whom it tells. */
#ifndef SOLVE_SOLVER_H
#define SOLVE_SOLVER_H

#include "core/context.h"
#include "exec/partial_results.h"
#include "lower/lowering.h"

typedef struct {
    const char *name;
    VECTOR(double) values; /* by row; NaN where nothing was logged */
} Series;

/* Of one stage, through all the rounds of any repeat. */
typedef struct {
    const char *stage;
    VECTOR(int64_t) steps; /* by row */
    VECTOR(Series) series; /* any loss first */
    int64_t evaluations;
    VECTOR(double) step_seconds; /* only in a profile */
} History;

typedef VECTOR(History *) Histories;

/* The place in one list of stages. The rounds count only if that stage is a repeat, and the run is inside it. */
typedef struct {
    int64_t stage, round, rounds;
} Level;

typedef VECTOR(Level) Levels;

typedef struct {
    const char *name;
    double seconds;
} PhaseTime;

typedef VECTOR(PhaseTime) PhaseTimes;

/* A finished split stage whose parts are in files. */
typedef struct {
    int64_t stage, parts;
} JoinedSplit;

typedef struct Loop Loop;

/* Where `store` takes its checkpoints and previews. Those that return bool return false if the run must end. */
typedef struct {
    void *context;
    bool (*before_stage)(void *context);
    bool (*after_stages)(void *context);
    bool (*restore_loop)(void *context, Loop *loop); /* before its first step, if the run resumes there */
    bool (*save_loop)(void *context, Loop *loop, CheckpointAction action); /* after a step whose history is fetched */
    void (*keep_last_good)(void *context);                                 /* after a step that was not finite */
    void *(*create_preview)(void *context, Arena *arena, const Stage *stage); /* inside graph_try; NULL for none */
    bool (*refresh_preview)(void *preview, bool finished);
    /* The files of a split stage's parts, in a run that is resumable. `kept` follows the stage's `keep`. */
    bool (*has_part)(void *context, const Stage *stage, int64_t part);
    bool (*save_part)(void *context, const Stage *stage, int64_t part, const HostTensor *kept);
    bool (*load_part)(void *context, const Stage *stage, int64_t part, const Readable **kept, bool with_histories);
    void (*leave_ranks)(void *context); /* after the solver has */
} SolverHooks;

typedef struct {
    Arena *arena;
    Context *context;
    Graph *graph;
    Session *session;
    Lowering *lowering;
    State *state;
    const Ranks *ranks; /* that share this run */

    /* Set by whoever owns the run, before the stages. */
    SolverHooks hooks;
    const volatile sig_atomic_t *stop; /* may be NULL */
    bool profiles;
    PartialResults *partials; /* says when a checkpoint is due; NULL in a dry pass and in gradcheck */
    bool resumable;           /* scripts must be able to save their state */
    Levels resume_at;         /* the place that a resumed run goes straight to; empty once it has arrived */

    Levels levels;   /* the present place, outermost first */
    bool in_part;    /* of a split stage */
    bool is_retired; /* this rank has done its share of the run */
    VECTOR(JoinedSplit) joined;
    Histories histories;
    PhaseTimes phase_times;
} Solver;

Solver *solver_create(Lowering *lowering, Context *context, const Ranks *ranks);
void solver_end_phase(Solver *solver, const char *phase); /* gives it the time since the last one ended */

#endif
