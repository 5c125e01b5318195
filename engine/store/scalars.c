#include "store/scalars.h"

#include "io/hdf5_dataset.h"
#include "io/hdf5_own.h"

enum { DEEPEST_RECORD = 64 };

Scalars outputs_scalars(RunDirectory *run_dir, const Outputs *outputs) {
    Scalars scalars = {0};
    FOR_EACH_ADDRESS (const OutputTensor *tensor, outputs->tensors) {
        const void *data;
        if (gp_size(&tensor->value->type) == 1 && session_fetch(run_dir->session, tensor->value, &data) == BUILT)
            PUSH(run_dir->arena, scalars,
                 (NamedScalar){tensor->path, element_text(run_dir->arena, tensor->value->type.dtype, data, 0)});
    }
    return scalars;
}

static void add_scalars(Scalars *scalars, Arena *arena, const Hdf5File *result, const char *group, int depth) {
    for (const char *const *path = hdf5_members(result, arena, group); *path && depth < DEEPEST_RECORD; path++) {
        const char *why;
        const Readable *dataset =
            hdf5_entry(result, *path) == GP_DATASET ? hdf5_dataset(result, *path, GP_FLOAT64, NULL, 0, &why) : NULL;
        gp_type type;
        const void *data =
            dataset && gp_size(&dataset->type) == 1 ? hdf5_read_whole(result, arena, *path, &type) : NULL;
        if (data)
            PUSH(arena, *scalars, (NamedScalar){*path + strlen("/outputs/"), element_text(arena, type.dtype, data, 0)});
        if (!dataset)
            add_scalars(scalars, arena, result, *path, depth + 1);
    }
}

Scalars result_scalars(Arena *arena, const Hdf5File *result) {
    Scalars scalars = {0};
    add_scalars(&scalars, arena, result, "/outputs", 0);
    return scalars;
}

const char *outputs_full_name(RunDirectory *run_dir, const char *name) {
    return run_dir->point->name ? text_format(run_dir->arena, "%s/%s", run_dir->point->name, name) : name;
}

/* A sweep prints its table instead. */
void outputs_print(RunDirectory *run_dir, Scalars scalars) {
    const gp_listener *listener = run_dir->diagnostics->listener;
    Text text = {.arena = run_dir->arena};
    FOR_EACH_ADDRESS (const NamedScalar *scalar, scalars) {
        const char *name = outputs_full_name(run_dir, scalar->name);
        text_add(&text, "%s: %s\n", name, scalar->text);
        if (listener->scalar)
            listener->scalar(listener->context, name, scalar->text);
    }
    if (!listener->scalar && (run_dir->command->job->command != GP_SWEEP || run_dir->command->job->point))
        report_output(run_dir->diagnostics, text_string(&text));
}
