/* Runs a list of stages. A dry run carries on past a mistake, to find the next. */
#include "run/run.h"

enum { MOST_DRY_REPEATS = 1000 };

typedef struct {
    Run *run;
    const Stage *stage;
    bool enabled;
    int64_t repeats;
} Entry;

static void enter(void *context) {
    Entry *entry = context;
    const Stage *stage = entry->stage;
    entry->enabled = lower_condition(entry->run, stage->when);
    if (entry->enabled && stage->kind == STAGE_REPEAT)
        entry->repeats = lower_integer(entry->run, stage->repeat, "repeat", 0);
    if (entry->enabled && stage->kind == STAGE_ASSIGN) {
        Assignments assignments = assignments_lower(entry->run, entry->run->graph->scratch, &stage->assignments, true);
        assignments_run(entry->run, &assignments);
    }
}

/* Where a dry run cannot follow a stage, it no longer knows the shapes that the stage may change. */
static void lose_shapes(Run *run, const Stage *stage, Outcome outcome) {
    for (int i = 0; i < stage->stages.count; i++)
        lose_shapes(run, stage->stages.items[i], outcome);
    for (int i = 0; stage->kind == STAGE_ASSIGN && i < stage->assignments.count; i++) {
        const char *name = stage->assignments.items[i].name;
        for (int k = 0; k < run->root.names->all.count; k++) {
            const Definition *definition = run->root.names->all.items[k];
            size_t shared = strcspn(name, ".");
            if (definition->kind == DEFINES_VARIABLE && !definition->variable.shape &&
                strcspn(definition->name, ".") == shared && strncmp(definition->name, name, shared) == 0)
                run->root.lowered[k].state = LOWERED, run->root.lowered[k].outcome = outcome;
        }
    }
}

static bool repeat(Run *run, const Stage *stage, int64_t repeats, StageAction optimise) {
    for (int64_t round = 0; round < repeats; round++) {
        int reshapes = run->reshapes;
        if (!stages_run(run, &stage->stages, optimise))
            return false;
        /* A round that changes no shape shows all there is to check. */
        if ((run_is_dry(run) || optimise != stage_optimise) && run->reshapes == reshapes)
            break;
        if (run_is_dry(run) && round == MOST_DRY_REPEATS) {
            lose_shapes(run, stage, BUILD_UNKNOWN);
            break;
        }
    }
    return true;
}

bool stages_run(Run *run, const Stages *stages, StageAction optimise) {
    bool ok = true;
    for (int i = 0; i < stages->count && (ok || run_is_dry(run)); i++) {
        const Stage *stage = stages->items[i];
        run_begin_stage(run);
        run->stage_name = stage->name;
        run->session->phase = text_format(run->session->arena, "%s: constants", stage->name);
        Entry entry = {run, stage};
        Outcome outcome = run_try(run, stage->where, enter, &entry);
        if (outcome != BUILT)
            lose_shapes(run, stage, outcome);
        else if (entry.enabled && stage->kind == STAGE_REPEAT)
            ok &= repeat(run, stage, entry.repeats, optimise);
        else if (entry.enabled && stage->kind == STAGE_OPTIMISE)
            ok &= optimise(run, stage);
        ok &= outcome != BUILD_FAILED;
    }
    run->stage_name = NULL;
    return ok;
}
