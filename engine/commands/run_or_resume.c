/* One attempt at one run: it starts afresh, carries on from a checkpoint, or finds the run finished.
 * Rank 0 alone holds the directory and writes to it. */
#include "core/path.h"
#include "input/input_log.h"
#include "store/checkpoint.h"
#include "store/directory.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

typedef enum { AFRESH, FROM_CHECKPOINT, FINISHED, REFUSED } Start;

static Lock *claim(Run *run, Arena *arena, const char *directory) {
    Diagnostics *diagnostics = run->graph->diagnostics;
    Lock *lock = path_make_directories(arena, directory) ? lock_take(arena, directory, false) : NULL;
    if (!lock)
        report_mistake(diagnostics, NOWHERE, "cannot write to the directory '%s': %s", directory,
                       errno == EAGAIN ? "it is in use by another run" : strerror(errno));
    else if (!lock_is_real(lock))
        report_warning(diagnostics, NOWHERE, "this file system has no locks, so nothing keeps other runs out of '%s'",
                       directory);
    return lock && directory_is_free(run->job, directory, true) ? lock : NULL;
}

bool run_is_finished(Run *run, const char *directory) {
    Arena *arena = arena_create(run->arena);
    const Hdf5File *result = open_own_file(arena, directory, RESULT_NAME);
    const Provenance before = result ? provenance_read(arena, result) : (Provenance){0};
    const bool finished = result && directory_has_outputs(arena, directory, result) && !resume_changes(run, &before)[0];
    arena_destroy(arena);
    return finished;
}

static Start choose_start(Run *run, const char *directory) {
    Arena *arena = arena_create(run->arena);
    const Hdf5File *result = run->job->resumes ? open_own_file(arena, directory, RESULT_NAME) : NULL;
    const Provenance before = result ? provenance_read(arena, result) : (Provenance){0};
    const char *changes = result ? resume_changes(run, &before) : "";
    const Start start = result && !changes[0] && directory_has_outputs(arena, directory, result) ? FINISHED
                        : run->job->resumes && path_is_file(path_join(arena, directory, CHECKPOINT_NAME))
                            ? FROM_CHECKPOINT
                        : changes[0] && !run->job->request->force ? REFUSED
                                                                  : AFRESH;
    if (start == REFUSED)
        report_mistake(run->graph->diagnostics, NOWHERE,
                       "'%s' holds a finished run, which differs from this one:\n%s\n"
                       "Choose another directory with -o, or replace it with --force",
                       directory, changes);
    const char *checkpoint = path_join(arena, directory, CHECKPOINT_NAME);
    const bool feeds_on_itself = start == AFRESH && input_files_include(run->job, checkpoint);
    if (feeds_on_itself)
        report_mistake(run->graph->diagnostics, NOWHERE,
                       "'%s' is an input, and this run would replace it; choose another directory with -o", checkpoint);
    if (start == FINISHED) {
        outputs_print(run, result_scalars(arena, result));
        report_note(run->graph->diagnostics, "%s is already finished", result->name);
    }
    arena_destroy(arena);
    return feeds_on_itself ? REFUSED : start;
}

static void drop_checkpoint(Run *run) {
    Checkpoints *c = run->checkpoints;
    remove(path_join(run->arena, c->directory, CHECKPOINT_NAME));
    c->partials.entries.count = 0;
    directory_tidy(run);
}

static bool work(Run *run, const bool *used) {
    Outputs outputs;
    run_charge(run, "starting and checking");
    if (!first_values_define(run, used) || !resume_variables(run->checkpoints))
        return false;
    run_charge(run, "first values");
    if (!stages_run(run, &run->job->recipe->stages, stage_optimise) || !outputs_lower(run, &outputs) ||
        !outputs_compute(run, &outputs))
        return false;
    run_charge(run, "outputs");
    if (!(run->lock ? directory_write(run, &outputs) : contents_follow(run, &outputs)))
        return false;
    outputs_print(run, outputs_scalars(run, &outputs));
    report_note(run->graph->diagnostics, "wrote %s (%s, peak memory %s)",
                path_join(run->arena, run->checkpoints->directory, RESULT_NAME), run->session->device->name,
                text_of_bytes(run->arena, run->session->device->peak_bytes));
    return true;
}

static bool run_in(Run *run, const bool *used) {
    const Lock *lock = run->lock;
    Start start = lock ? choose_start(run, run->checkpoints->directory) : AFRESH;
    if (start == REFUSED)
        return false;
    ranks_broadcast(run->ranks, &start, sizeof start, 0);
    if (start == FROM_CHECKPOINT && !resume_open(run->checkpoints))
        return false;
    if (lock && start == FROM_CHECKPOINT)
        directory_tidy(run);
    else if (lock)
        drop_checkpoint(run);
    if (start != FINISHED && !work(run, used))
        return false;
    ranks_max(run->ranks, 0); /* no rank is still reading it */
    if (lock)
        drop_checkpoint(run);
    return true;
}

/* A mistake that shows before any step has been taken leaves nothing to report. */
static bool deserves_report(const Run *run) {
    const gp_status status = run->graph->diagnostics->status;
    return status == GP_FAILED || (status == GP_MISTAKE && run->histories.count > 0 &&
                                   run->histories.items[0]->steps.count > 0 && !run->checkpoints->file);
}

/* The directory is made before the work, to fail early, and is removed again if it stays empty. */
bool run_or_resume(Run *run, const bool *used, const char *directory) {
    const bool writes = run->ranks->rank == 0, is_new = writes && access(directory, F_OK) != 0;
    Arena *holding = arena_create(run->arena);
    run->lock = writes ? claim(run, holding, directory) : NULL;
    run->manifest = run->lock ? manifest_read(holding, directory) : NULL;
    if (run->lock)
        input_files_start_hashing(run->job);
    run->checkpoints = checkpoints_create(run, directory);
    run->session->partials = &run->checkpoints->partials;
    const bool ok = (run->lock || !writes) && run_in(run, used);
    if (!ok && run->lock && deserves_report(run))
        directory_write_failure_report(run);
    run->session->partials = NULL;
    run->lock = NULL;
    run->manifest = NULL;
    arena_destroy(holding);
    if (!ok && is_new)
        rmdir(directory);
    return ok;
}
