/* One job, and one pass through its recipe. `check` is a pass on the dry device, and `run` makes such a pass
 * before the real one, so the two cannot disagree. */
#ifndef LOWER_LOWERING_H
#define LOWER_LOWERING_H

#include "comm/rank_group.h"
#include "ir/batches.h"
#include "ir/call.h"
#include "plan/plan.h"
#include "recipe/recipe.h"

typedef struct {
    Arena *arena;
    Diagnostics *diagnostics;
    const gp_job *request;
    const Recipe *recipe, *library;
    Graph *graph;
    Sources *sources;
    Table files;      /* by path */
    Table bare_words; /* that settings were given as text, and that might have been meant as names */
    uint64_t seed;
    Debug debug;
    bool uses_at_start, resumes;
    RankGroup *rank_group;
    double checkpoint_seconds;       /* negative for the default */
    double accounted;                /* by clock_seconds: the time up to here is among some run's expenses */
    Text warnings;                   /* those that belong to no one run */
    const char *plugins;             /* their names and hashes, or NULL */
    const char *cpu_plugin;          /* the path of one whose kernels cannot run on a GPU, or NULL */
    VECTOR(const Readable *) arrays; /* the request's inputs */

    struct InputFiles *input_files;    /* NULL until one is opened */
    Table used_environment;            /* the definitions of the params that the run has taken from there */
    bool guesses;                      /* it repeats a stored run that guessed where data were ambiguous */
    const struct Provenance *original; /* of the run that this one repeats, or NULL */
    const struct Hdf5File *original_result;
} Job;

typedef struct {
    Term term;
    const char *text;      /* as given; NULL for null */
    const char *directory; /* that it is relative to, if it is a path */
    bool missing;
    bool varies;           /* from run to run */
    const char *inherited; /* the text of its `env`, if that gives the value; it counts only once the param is used */
    const char *preset;    /* and the text that it would have had without */
} Param;

/* The params of one run. There are several where a param with `each` has several values. */
typedef struct {
    Param *params;    /* by definition */
    const char *name; /* of its subdirectory; NULL if it is the only one */
    bool failed;
} SweepPoint;

typedef VECTOR(SweepPoint) SweepPoints;

typedef struct {
    const char *name;
    Term *term;             /* where its definition keeps the slot */
    gp_value *slot, *start; /* its value now, and when the stage began */
    gp_value *min, *max;
    Arena *memory;
    void *data;
    const Definition *definition;
    bool fixed_shape;
} Variable;

typedef VECTOR(Variable *) Variables;

/* What a definition has been lowered to. */
typedef struct {
    Term term;
    enum { WAITING, LOWERING, LOWERED } state;
    Outcome outcome;
    bool uses_item;
} Lowered;

typedef struct Scope {
    const Namespace *names;
    Lowered *lowered; /* by definition */
    struct Scope *outer;
    const char *label; /* of the node that called this block */
    uint64_t random_key;
    int depth;
    int collecting; /* how many of its expressions' collects are being lowered */
    bool shipped;
} Scope;

typedef struct {
    const char *name;
    VECTOR(double) values;
} Series;

typedef struct {
    const char *stage;
    VECTOR(int64_t) steps;
    VECTOR(Series) series; /* the loss first */
    int64_t evaluations;
    VECTOR(double) step_seconds;
} History;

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

typedef struct {
    Arena *arena;
    Job *job;
    Graph *graph;
    Session *session;
    const SweepPoint *point;
    const Ranks *ranks;              /* that share this run */
    struct Checkpoints *checkpoints; /* NULL in a dry run, and in gradcheck */
    struct Lock *lock;               /* of its directory; NULL unless this rank writes there */
    struct Manifest *manifest;       /* likewise */
    Levels levels;                   /* outermost first */

    Arena *terms; /* of the nodes lowered since the stage began */
    Scope root;
    VECTOR(const Definition *) lowering; /* those under way, outermost first */
    int64_t calls;
    int depth;
    const char *stage_name; /* NULL outside the stages */

    Variables variables;
    gp_value *step, *steps; /* `steps` is NULL before the first optimise stage */
    gp_value *item;         /* NULL outside a batch */
    int64_t item_uses;      /* a count, by which a definition can tell that it has used it */
    int64_t steps_per_epoch, step_now, step_on_device;
    void *step_cell;
    VECTOR(History *) histories;
    int64_t stages_run;
    PhaseTimes phase_times;
    bool has_preview;

    bool incomplete;     /* a dry run met something that it would not compute */
    int reshapes;        /* how often an assignment has changed a variable's shape */
    const char **shapes; /* of the root's definitions, as first found; NULL unless they will be shown */
} Run;

static inline bool run_is_dry(const Run *run) {
    return run->session->device->dry;
}

typedef struct {
    gp_backend backend;
    int ordinal; /* negative to go by the local rank */
    bool required;
} DeviceChoice;

/* passes.c */
const char *job_directory(Job *job);
void driver_run(Job *job, DeviceChoice choice);

/* attempt.c. `used` is as for first_values_define. False if the run failed or stopped. */
bool run_or_resume(Run *run, const bool *used, const char *directory);
bool run_is_finished(Run *run, const char *directory); /* this very run, with all its files, is there */

/* sweep.c. False after reporting an error. */
bool sweep_has_room(Job *job, const char *directory);
bool sweep_write_table(Job *job, const char *directory, const SweepPoints *points);

/* describe.c */
void describe_ops(Job *job);
void describe_recipes(Job *job);
void describe_build(Job *job);
void describe_schema(Job *job); /* in schema.c */
void describe_file(Job *job);   /* in inspect.c */
const char *describe_libraries(Arena *arena);
extern const char BUILD_COMMIT[];

/* plugins.c. NULL after reporting an error. */
const gp_catalog *plugins_load(Job *job, const gp_catalog *given);

/* arrays.c. The first two return false after reporting an error. */
bool arrays_open(Job *job);
bool arrays_run(Run *run, const bool *used);                        /* as run_or_resume, but with no directory */
bool arrays_replace(Run *run, const Definition *input, Term *term); /* inside graph_try; false if none stands for it */

/* uses.c. Adds the definitions that `expr` names, itself or through blocks, unless they are in `seen`. */
void uses_find(const Recipe *recipe, const Expr *expr, Table *seen, Definitions *found);

/* rerun.c */
bool rerun_begin(Job *job); /* turns the request into the recorded one */
const char *rerun_locate(Job *job, const char *path);
void rerun_compare(Job *job);

/* params.c. A param whose value is a mistake is reported, and marked as missing. */
SweepPoints params_read(Job *job);
void params_note_use(Job *job, const Definition *definition, const Param *param);
const char *params_recorded_text(const Job *job, const Definition *definition, const Param *param); /* or NULL */
void params_report_missing(Job *job, const Definition *definition);

/* first_values.c. Defines, before any stage, the variables that start from another, and those marked in `used`. */
bool first_values_define(Run *run, const bool *used);

/* names.c. Reports unknown names and settings everywhere, used or not. */
void names_check(Job *job);
bool name_is_shipped(const Job *job, const char *name); /* as a block, or a form such as collect */
void near_misses_warn(Job *job);                        /* in near_misses.c; after names_check */
void names_check_expression(Job *job, const Expr *expr);

/* numpy_habits.c, inside graph_try. "; write x^2" for `square`, or NULL. */
const char *numpy_habit(Graph *graph, const char *name, bool is_field);

/* options.c. Checks the names in the options of a stage that a dry run passes over, and of those within it. */
void options_check_unrun(Run *run, const Stage *stage);

/* run.c */
Run *run_create(Arena *arena, Job *job, Session *session, const SweepPoint *point);
/* graph_try, noting what a dry run had to leave out. */
Outcome run_try(Run *run, Location where, void (*build)(void *context), void *context);
void run_begin_stage(Run *run); /* every variable is fixed, at its present value */
void run_forget_nodes(Run *run);
void run_upload_step(Run *run);
void run_charge(Run *run, const char *phase); /* with the time since the last charge */

/* stages.c, optimise.c and gradcheck.c. False after reporting an error. */
typedef bool (*StageAction)(Run *run, const Stage *stage);
bool stages_run(Run *run, const Stages *stages, StageAction optimise);
bool stage_optimise(Run *run, const Stage *stage);
bool gradcheck(Run *run);

/* ---- What follows is called inside graph_try. ---- */

/* params.c. A scalar's text with each ${name} replaced; NULL if it is null or holds a null param. Sets
 * `*directory` to what it is relative to. */
const char *params_substitute(Run *run, const Doc *scalar, const char **directory);
const Definition *params_find_in_text(Job *job, const Doc *scalar, const char **rest); /* the next ${name}, or NULL */

/* lower.c and calls.c */
Term lower(Run *run, const Expr *expr, const char *label);
Term lower_name(Run *run, const char *name);
gp_value *lower_tensor(Run *run, const Expr *expr, const char *label);
int64_t lower_integer(Run *run, const Expr *expr, const char *key, int64_t least);
bool lower_condition(Run *run, const Expr *when);              /* true if there is none */
bool lower_dtype(Run *run, const Expr *expr, gp_dtype *dtype); /* false if there is none */
/* These take a choice or a text as a bare word. `spare` more arguments will fit. */
Term lower_setting(Run *run, const gp_parameter *setting, const Expr *value, const char *label);
Argument *lower_bindings(Run *run, const gp_op *op, const Bindings *bindings, int spare);
Term lower_shipped_block(Run *run, Arena *arena, const char *name, const Argument *arguments, int count);

/* batching.c. Gives `steps`, `epoch` and `item` their meanings for a stage, and returns its length. */
int64_t batching_begin_stage(Run *run, const Stage *stage, Batches *batches); /* their items are NULL if it has none */
void batching_choose(Run *run, const Batches *batches, BatchKind kind);       /* for what is lowered next */

/* records.c */
typedef struct {
    const char *path; /* the members' names from the root, each with a separator before it */
    Term *term;
} Leaf;

typedef VECTOR(Leaf) Leaves;

Term term_field(Run *run, const Term *record, const char *name);
Term term_expanded(Run *run, Arena *arena, const Term *term); /* a deep copy, with groups listed as records */
Leaves term_leaves(Arena *arena, Term *expanded, char separator);
const char *term_shapes(Arena *arena, const Term *term);

/* inputs.c and files.c */
Term input_open(Run *run, const Definition *input);
bool file_has_member(gp_file *file, const char *group, const char *name);
Term file_member(gp_file *file, const char *group, const char *name);
const char *const *file_member_names(gp_file *file, const char *group, bool without_texts);

/* variables.c */
typedef struct {
    Variable *variable;
    gp_value *value; /* within its bounds */
} Assignment;

typedef VECTOR(Assignment) Assignments;

void variable_define(Run *run, const Definition *definition, Term *term); /* `term` must not move afterwards */
Variable *variable_of(const Run *run, const Term *term);                  /* or NULL */
Leaves variables_named(Run *run, const char *name);
bool variable_restore(Run *run, Variable *variable, const gp_type *type,
                      const void *data); /* false if it does not fit */
bool variable_make_live(Run *run, Arena *stage, Variable *variable);
Assignments assignments_lower(Run *run, Arena *arena, const Bindings *bindings, bool may_resize);
void assignments_run(Run *run, const Assignments *assignments);

/* finite.c. A variable may start with infinities or NaNs, but one that has none must not get any. */
gp_value *is_not_finite(gp_value *x); /* anywhere */
bool is_finite_now(Run *run, gp_value *x);

#endif
