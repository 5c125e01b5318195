#include "commands/run_or_resume.h"

#include "core/path.h"
#include "lower/first_values.h"
#include "solve/optimise.h"
#include "solve/stages.h"
#include "store/contents.h"
#include "store/directory.h"
#include "store/part_files.h"
#include "store/resume.h"
#include "store/scalars.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

typedef enum { AFRESH, FROM_CHECKPOINT, FINISHED, REFUSED } Start;

static Lock *claim(RunDirectory *run_dir, Arena *arena) {
    const char *directory = run_dir->path;
    Diagnostics *diagnostics = run_dir->diagnostics;
    Lock *lock = path_make_directories(arena, directory) ? lock_take(arena, directory, false) : NULL;
    if (!lock)
        report_mistake(diagnostics, NOWHERE, "cannot write to the directory '%s': %s", directory,
                       errno == EAGAIN ? "it is in use by another run" : strerror(errno));
    return lock && directory_is_free(run_dir->command, directory, true) ? lock : NULL;
}

bool run_is_finished(RunDirectory *run_dir) {
    const char *directory = run_dir->path;
    Arena *arena = arena_create(run_dir->arena);
    const Hdf5File *result = open_own_file(arena, directory, RESULT_NAME);
    const Provenance before = result ? provenance_read(arena, result) : (Provenance){0};
    const bool finished =
        result && directory_has_outputs(arena, directory, result) && !resume_changes(run_dir, &before)[0];
    arena_destroy(arena);
    return finished;
}

static Start choose_start(RunDirectory *run_dir) {
    const char *directory = run_dir->path;
    Arena *arena = arena_create(run_dir->arena);
    const Hdf5File *result = run_dir->command->resumes ? open_own_file(arena, directory, RESULT_NAME) : NULL;
    const Provenance before = result ? provenance_read(arena, result) : (Provenance){0};
    const char *changes = result ? resume_changes(run_dir, &before) : "";
    const Start start = result && !changes[0] && directory_has_outputs(arena, directory, result) ? FINISHED
                        : run_dir->command->resumes && path_is_file(path_join(arena, directory, CHECKPOINT_NAME))
                            ? FROM_CHECKPOINT
                        : changes[0] && !run_dir->command->job->force ? REFUSED
                                                                      : AFRESH;
    if (start == REFUSED)
        report_mistake(run_dir->diagnostics, NOWHERE,
                       "'%s' holds a finished run, which differs from this one:\n%s\n"
                       "Choose another directory with -o, or replace it with --force",
                       directory, changes);
    const char *checkpoint = path_join(arena, directory, CHECKPOINT_NAME);
    const bool feeds_on_itself = start == AFRESH && input_log_includes(run_dir->model->inputs, checkpoint);
    if (feeds_on_itself)
        report_mistake(run_dir->diagnostics, NOWHERE,
                       "'%s' is an input, and this run would replace it; choose another directory with -o", checkpoint);
    if (start == FINISHED) {
        outputs_print(run_dir, result_scalars(arena, result));
        report_note(run_dir->diagnostics, "%s is already finished", result->name);
    }
    arena_destroy(arena);
    return feeds_on_itself ? REFUSED : start;
}

static void drop_checkpoint(RunDirectory *run_dir) {
    remove(path_join(run_dir->arena, run_dir->path, CHECKPOINT_NAME));
    run_dir->checkpoints->partials.entries.count = 0;
    part_files_remove(run_dir);
    directory_tidy(run_dir);
}

bool run_to_outputs(RunDirectory *run_dir, const bool *used, Outputs *outputs) {
    solver_end_phase(run_dir->solver, "starting and checking");
    if (!first_values_define(run_dir->solver->lowering, used) || !resume_variables(run_dir->checkpoints))
        return false;
    solver_end_phase(run_dir->solver, "first values");
    if (!stages_run(run_dir->solver, &run_dir->model->recipe->stages, stage_optimise) ||
        !outputs_lower(run_dir->solver->lowering, outputs) || !outputs_compute(run_dir, outputs))
        return false;
    solver_end_phase(run_dir->solver, "outputs");
    return true;
}

static bool work(RunDirectory *run_dir, const bool *used) {
    Outputs outputs;
    if (!run_to_outputs(run_dir, used, &outputs))
        return run_dir->solver->is_retired;
    if (!(run_dir->lock ? directory_write(run_dir, &outputs) : contents_follow(run_dir, &outputs)))
        return false;
    outputs_print(run_dir, outputs_scalars(run_dir, &outputs));
    report_note(run_dir->diagnostics, "wrote %s (%s, peak memory %s)",
                path_join(run_dir->arena, run_dir->path, RESULT_NAME), run_dir->session->device->name,
                text_of_bytes(run_dir->arena, run_dir->session->device->peak_bytes));
    return true;
}

static bool run_in(RunDirectory *run_dir, const bool *used) {
    const Lock *lock = run_dir->lock;
    Start start = lock ? choose_start(run_dir) : AFRESH;
    if (start == REFUSED)
        return false;
    ranks_broadcast(run_dir->ranks, &start, sizeof start, 0);
    if (start == FROM_CHECKPOINT && !resume_open(run_dir->checkpoints))
        return false;
    if (lock && start == FROM_CHECKPOINT)
        directory_tidy(run_dir);
    else if (lock)
        drop_checkpoint(run_dir);
    const bool has_result = start == FINISHED || work(run_dir, used);
    checkpoints_close(run_dir->checkpoints, has_result);
    if (!has_result)
        return false;
    ranks_max(run_dir->ranks, 0); /* no rank is still reading it */
    if (lock)
        drop_checkpoint(run_dir);
    return true;
}

static bool has_taken_steps(const Solver *solver) {
    FOR_EACH (const History *history, solver->histories)
        if (history->steps.count > 0)
            return true;
    return false;
}

/* A mistake that shows before any step has been taken leaves nothing to report. */
static bool deserves_report(const RunDirectory *run_dir) {
    const gp_status status = run_dir->diagnostics->status;
    return status == GP_FAILED ||
           (status == GP_MISTAKE && has_taken_steps(run_dir->solver) && !run_dir->checkpoints->file);
}

/* The directory is made before the work, to fail early, and is removed again if it stays empty. */
bool run_or_resume(RunDirectory *run_dir, const bool *used) {
    assert(run_dir->path && !session_is_dry(run_dir->session));
    const bool writes = run_dir->ranks->rank == 0;
    const bool is_new = writes && access(run_dir->path, F_OK) != 0;
    Arena *holding = arena_create(run_dir->arena);
    run_dir->lock = writes ? claim(run_dir, holding) : NULL;
    run_dir->manifest = run_dir->lock ? manifest_read(holding, run_dir->path) : NULL;
    if (run_dir->lock)
        hasher_start(run_dir->model->inputs->hasher);
    run_dir->checkpoints = checkpoints_create(run_dir);
    run_dir->session->partials = &run_dir->checkpoints->partials;
    const bool ok = (run_dir->lock || !writes) && run_in(run_dir, used);
    if (!ok && run_dir->lock && deserves_report(run_dir))
        directory_write_failure_report(run_dir);
    run_dir->session->partials = NULL;
    run_dir->lock = NULL;
    run_dir->manifest = NULL;
    arena_destroy(holding);
    if (!ok && is_new)
        rmdir(run_dir->path);
    const RunReceiver *receiver = &run_dir->command->receiver;
    if (ok && receiver->finished)
        receiver->finished(receiver->context, &(gp_finished_run){run_dir->point->name, run_dir->path});
    return ok;
}
