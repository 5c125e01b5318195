/* Runs a list of stages. A dry run carries on past a mistake, to find the next. */
#include "store/checkpoint.h"

enum { MOST_DRY_REPEATS = 1000 };

typedef struct {
    Run *run;
    const Stage *stage;
    bool enabled;
    int64_t repeats;
} StageEntry;

static void enter(void *context) {
    StageEntry *entry = context;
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

static void test_until(void *context) {
    StageEntry *entry = context;
    entry->enabled = !lower_condition(entry->run, entry->stage->until);
}

static bool repeat(Run *run, const Stage *stage, int64_t first, int64_t repeats, StageAction optimise) {
    for (int64_t round = first; round < repeats; round++) {
        LAST(run->levels).round = round, LAST(run->levels).rounds = repeats;
        int reshapes = run->reshapes;
        if (!stages_run(run, &stage->stages, optimise))
            return false;
        StageEntry next = {run, stage, true};
        if (stage->until) {
            run_begin_stage(run);
            if (run_try(run, stage->where, test_until, &next) == BUILD_FAILED)
                return false;
        }
        if (!next.enabled)
            break;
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

static bool run_stage(Run *run, const Stage *stage, StageAction optimise) {
    run_begin_stage(run);
    run->stage_name = stage->name;
    run->session->phase = text_format(run->session->arena, "%s: constants", stage->name);
    if (!checkpoint_before_stage(run))
        return false;
    StageEntry entry = {run, stage};
    Outcome outcome = run_try(run, stage->where, enter, &entry);
    if (entry.enabled && stage->kind == STAGE_ASSIGN)
        run_charge(run, stage->name);
    if (run_is_dry(run) && (outcome != BUILT || !entry.enabled || (stage->kind == STAGE_REPEAT && entry.repeats == 0)))
        options_check_unrun(run, stage);
    if (outcome != BUILT)
        lose_shapes(run, stage, outcome);
    else if (entry.enabled && stage->kind == STAGE_REPEAT)
        return repeat(run, stage, 0, entry.repeats, optimise);
    else if (entry.enabled && stage->kind == STAGE_OPTIMISE)
        return optimise(run, stage);
    return outcome != BUILD_FAILED;
}

/* A resumed run goes back into a repeat without asking its conditions again. */
bool stages_run(Run *run, const Stages *stages, StageAction optimise) {
    const int depth = run->levels.count;
    const Level resumed = resume_level(run, depth) ? *resume_level(run, depth) : (Level){0};
    bool ok = true;
    PUSH(run->arena, run->levels, resumed);
    for (int64_t i = resumed.stage; i < stages->count && (ok || run_is_dry(run)); i++) {
        run->levels.items[depth] = (Level){i};
        ok &= resume_level(run, depth + 1) ? repeat(run, stages->items[i], resumed.round, resumed.rounds, optimise)
                                           : run_stage(run, stages->items[i], optimise);
    }
    run->stage_name = NULL;
    run->levels.items[depth] = (Level){stages->count};
    ok = ok && (depth > 0 || checkpoint_before_outputs(run));
    run->levels.count = depth;
    return ok;
}
