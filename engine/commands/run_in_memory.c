#include "commands/run_in_memory.h"

#include "lower/first_values.h"
#include "solve/optimise.h"
#include "solve/stages.h"
#include "store/checkpoint.h"
#include "store/scalars.h"

#include <assert.h>

bool run_in_memory(RunDirectory *run_dir, const bool *used) {
    assert(!run_dir->path);
    const gp_listener *listener = run_dir->diagnostics->listener;
    Outputs outputs;
    run_dir->checkpoints = checkpoints_create(run_dir);
    if (!first_values_define(run_dir->solver->lowering, used) ||
        !stages_run(run_dir->solver, &run_dir->model->recipe->stages, stage_optimise) ||
        !outputs_lower(run_dir->solver->lowering, &outputs) || !outputs_compute(run_dir, &outputs))
        return false;
    FOR_EACH_ADDRESS (const OutputTensor *tensor, outputs.tensors) {
        const gp_type *type = &tensor->value->type;
        gp_array array = {outputs_full_name(run_dir, tensor->path), type->dtype, type->rank, type->shape};
        if (session_fetch(run_dir->session, tensor->value, &array.data) != BUILT)
            return false;
        if (listener->output)
            listener->output(listener->context, &array);
    }
    outputs_print(run_dir, outputs_scalars(run_dir, &outputs));
    return true;
}
