#include "store/run_directory.h"

#include "store/checkpoint.h"
#include "store/loop_state.h"
#include "store/part_files.h"
#include "store/preview.h"

static void leave_ranks(void *context) {
    RunDirectory *run_dir = context;
    run_dir->ranks = run_dir->solver->ranks;
}

RunDirectory *run_directory_create(const Command *command, Solver *solver, const char *path) {
    RunDirectory *run_dir = NEW_WITH(solver->arena, RunDirectory, solver->arena, command, solver, path,
                                     solver->graph->diagnostics, command->model, solver->graph, solver->session,
                                     solver->ranks, solver->lowering->point, solver->ranks->count);
    solver->hooks = (SolverHooks){.context = run_dir,
                                  .before_stage = checkpoint_before_stage,
                                  .after_stages = checkpoint_before_outputs,
                                  .restore_loop = loop_restore,
                                  .save_loop = loop_save,
                                  .keep_last_good = checkpoint_keep_last_good,
                                  .create_preview = preview_create,
                                  .refresh_preview = preview_refresh,
                                  .has_part = part_file_exists,
                                  .save_part = part_file_write,
                                  .load_part = part_file_read,
                                  .leave_ranks = leave_ranks};
    solver->stop = command->job->stop;
    solver->profiles = command->job->profile;
    return run_dir;
}

Provenance run_directory_provenance(const RunDirectory *run_dir, Arena *arena) {
    Provenance provenance = provenance_gather(arena, run_dir->command, run_dir->point, run_dir->session->device);
    provenance_inherit(&provenance, arena, &run_dir->checkpoints->earlier);
    return provenance;
}
