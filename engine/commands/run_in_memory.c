#include "commands/run_in_memory.h"

#include "commands/run_or_resume.h"
#include "store/checkpoint.h"
#include "store/report.h"
#include "store/scalars.h"

#include <assert.h>

static const gp_array *history_arrays(const RunDirectory *run_dir) {
    Arena *arena = run_dir->arena;
    VECTOR(gp_array) arrays = {0};
    FOR_EACH (const History *history, run_dir->solver->histories) {
        const int64_t *rows = NEW_WITH(arena, int64_t, history->steps.count);
        PUSH(arena, arrays,
             (gp_array){text_format(arena, "%s/step", history->stage), GP_INT64, 1, rows, history->steps.items});
        FOR_EACH_ADDRESS (const Series *series, history->series)
            PUSH(arena, arrays,
                 (gp_array){text_format(arena, "%s/%s", history->stage, series->name), GP_FLOAT64, 1, rows,
                            series->values.items});
    }
    PUSH(arena, arrays, (gp_array){0});
    return arrays.items;
}

static bool give_outputs(RunDirectory *run_dir, const Outputs *outputs) {
    const gp_listener *listener = run_dir->diagnostics->listener;
    report_prepare(run_dir, outputs);
    FOR_EACH_ADDRESS (const OutputTensor *tensor, outputs->tensors) {
        const gp_type *type = &tensor->value->type;
        gp_array array = {outputs_full_name(run_dir, tensor->path), type->dtype, type->rank, type->shape};
        if (session_fetch(run_dir->session, tensor->value, &array.data) != BUILT)
            return false;
        if (listener->output)
            listener->output(listener->context, &array);
        if (run_dir->command->receiver.finished)
            thumbnails_feed(tensor->thumbnails, 0, gp_size(type), array.data);
    }
    return true;
}

bool run_in_memory(RunDirectory *run_dir, const bool *used) {
    assert(!run_dir->path);
    const RunReceiver *receiver = &run_dir->command->receiver;
    Outputs outputs;
    run_dir->checkpoints = checkpoints_create(run_dir);
    if (!run_to_outputs(run_dir, used, &outputs) || !give_outputs(run_dir, &outputs))
        return false;
    outputs_print(run_dir, outputs_scalars(run_dir, &outputs));
    if (receiver->finished)
        receiver->finished(receiver->context,
                           &(gp_finished_run){run_dir->point->name, NULL,
                                              report_page(run_dir, run_dir->arena, &outputs), history_arrays(run_dir)});
    return true;
}
