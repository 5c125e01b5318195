/* The library's entry: reads a job's settings, and hands it to its command. */
#include "commands/describe.h"
#include "commands/driver.h"
#include "commands/functions.h"
#include "commands/inspect.h"
#include "commands/rerun.h"
#include "commands/schema.h"
#include "core/clock.h"
#include "core/thread_state.h"
#include "recipe/scalar.h"
#include "store/resume.h"

#include <omp.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_THREADS = 4096 };

static void set_threads(Command *command) {
    const char *text = command->job->threads;
    int64_t threads;
    if (text && scalar_to_integer(text, &threads) && threads >= 1 && threads <= MOST_THREADS)
        omp_set_num_threads((int)threads);
    else if (text)
        report_mistake(command->context->diagnostics, NOWHERE,
                       "--threads must be a whole number from 1 to %d, not '%s'", MOST_THREADS, text);
    /* Ranks that the launcher has not bound to cores of their own would each take them all. */
    const int cores = omp_get_max_threads();
    const int neighbours = command->context->rank_group->world.local_count;
    if (!text && !getenv("OMP_NUM_THREADS") && neighbours > 1 && cores * neighbours > sysconf(_SC_NPROCESSORS_ONLN))
        omp_set_num_threads(cores > neighbours ? cores / neighbours : 1);
}

static void read_interval(Command *command) {
    const char *text = command->job->checkpoint_every;
    command->checkpoint_seconds = -1;
    if (text && !(scalar_to_real(text, &command->checkpoint_seconds) && command->checkpoint_seconds >= 0))
        report_mistake(command->context->diagnostics, NOWHERE,
                       "--checkpoint-every must be a number of seconds, not '%s'", text);
}

static void work_on_recipe(Command *command) {
    Model *model = command->model;
    const gp_job *job = command->job;
    if (!job->subject) {
        report_mistake(command->context->diagnostics, NOWHERE,
                       "name a recipe: a file, or one that `gradpipe recipes` lists");
        return;
    }
    if (command->resumes && !command->original && !job->in_memory)
        resume_adopt_shipped(command, command_directory(command));
    model->graph->guesses = command->guesses;
    model->double_variables = job->command == GP_GRADCHECK;
    model->real_pass_follows = job->command == GP_RUN || job->command == GP_SWEEP;
    if (!setup_recipe(command))
        return;
    driver_run(command, setup_choose_device(command));
    if (command->original && command->context->diagnostics->status == GP_DONE &&
        command->context->rank_group->world.rank == 0)
        rerun_compare(command);
}

static void dispatch(Command *command, const gp_catalog *catalog) {
    const gp_job *job = command->job;
    if (job->in_memory && (job->command == GP_RERUN || job->command == GP_SWEEP || job->resume)) {
        report_mistake(command->context->diagnostics, NOWHERE,
                       "a rerun, a sweep or a resumed run needs files, so it cannot be in memory");
        return;
    }
    if (!setup_model(command, catalog))
        return;
    set_threads(command);
    read_interval(command);
    switch (job->command) {
    case GP_DESCRIBE_OPS:
        describe_ops(command->model, job->subject);
        break;
    case GP_DESCRIBE_RECIPES:
        describe_recipes(command->model, job->subject, job->directory);
        break;
    case GP_DESCRIBE_BUILD:
        describe_build(command->model);
        break;
    case GP_DESCRIBE_FILE:
        describe_file(command->model, job->subject);
        break;
    case GP_DESCRIBE_SCHEMA:
        describe_schema(command->model);
        break;
    case GP_DESCRIBE_FUNCTIONS:
        describe_functions(command);
        break;
    default:
        work_on_recipe(command);
    }
}

static gp_status execute(Arena *arena, const gp_catalog *catalog, const gp_job *job, const gp_listener *listener,
                         RankGroup *rank_group, RunReceiver receiver) {
    const double began = clock_seconds();
    const bool runs = job->command == GP_RUN || job->command == GP_RERUN || job->command == GP_SWEEP;
    const char *why = rank_group_join(arena, rank_group, listener, runs && job->joins_ranks);
    if (job->command != GP_DESCRIBE_FUNCTIONS)
        hdf5_borrow(arena);
    Context context = {arena,
                       diagnostics_create(arena, &rank_group->listener),
                       debug_from_environment(),
                       rank_group,
                       .warnings = {.arena = arena},
                       .phase_began = began};
    context.diagnostics->warnings = &context.warnings;
    const bool resumes = job->resume || (job->command == GP_SWEEP && !job->force);
    if (why)
        report_mistake(context.diagnostics, NOWHERE, "several ranks were started, but %s", why);
    else
        dispatch(&(Command){&context, NEW(arena, Model), job, resumes, .receiver = receiver}, catalog);
    return context.diagnostics->status;
}

static gp_status execute_in_arena(const gp_catalog *catalog, const gp_job *job, const gp_listener *listener,
                                  RunReceiver receiver) {
    jmp_buf exhausted;
    Arena *const arena = arena_create_root(&exhausted);
    volatile gp_status status = GP_FAILED;
    RankGroup *volatile rank_group = NULL;
    if (arena && setjmp(exhausted) == 0) {
        rank_group = NEW(arena, RankGroup);
        status = execute(arena, catalog, job, listener, rank_group, receiver);
    } else {
        report_exhaustion(listener);
    }
    if (rank_group)
        rank_group_leave(rank_group, status);
    arena_destroy(arena);
    return status;
}

gp_status gp_execute_runs(const gp_catalog *catalog, const gp_job *job, const gp_listener *listener,
                          void (*finished)(void *context, const gp_finished_run *run)) {
    const ThreadState callers = thread_state_borrow();
    listener = listener ? listener : &(const gp_listener){0};
    const gp_status status = execute_in_arena(catalog, job, listener, (RunReceiver){listener->context, finished});
    thread_state_restore(callers);
    return status;
}

gp_status gp_execute(const gp_catalog *catalog, const gp_job *job, const gp_listener *listener) {
    return gp_execute_runs(catalog, job, listener, NULL);
}
