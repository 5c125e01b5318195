#include "solve/stages.h"

#include "lower/lower.h"
#include "lower/parts.h"
#include "lower/variables.h"
#include "solve/optimise.h"
#include "solve/options.h"
#include "solve/rounds.h"
#include "solve/split.h"

#include <assert.h>

enum { MOST_DRY_REPEATS = 1000 };

typedef struct {
    Solver *solver;
    const Stage *stage;
    bool enabled;
    int64_t repeats;
    int64_t batch; /* of a split stage; 0 if it runs its stages once */
} StageEntry;

static void enter_split(StageEntry *entry) {
    Lowering *lowering = entry->solver->lowering;
    const Stage *stage = entry->stage;
    entry->repeats = 1;
    if (stage->batch && lower(lowering, stage->batch, "batch").kind != TERM_NULL)
        entry->batch = lower_integer(lowering, stage->batch, "batch", 1);
    else
        parts_define_variables(lowering, stage);
}

static void enter(void *context) {
    StageEntry *entry = context;
    const Stage *stage = entry->stage;
    entry->enabled = lower_condition(entry->solver->lowering, stage->when, "when");
    if (entry->enabled && stage->kind == STAGE_REPEAT)
        entry->repeats = lower_integer(entry->solver->lowering, stage->repeat, "repeat", 0);
    if (entry->enabled && stage->kind == STAGE_SPLIT)
        enter_split(entry);
    if (entry->enabled && stage->kind == STAGE_ASSIGN) {
        Assignments assignments = assignments_lower(entry->solver->lowering, entry->solver->graph->scratch, stage, 1);
        assignments_run(entry->solver->lowering, &assignments);
    }
}

/* Where a dry pass cannot follow a stage, it no longer knows the shapes that the stage may change. */
static void lose_shapes(Solver *solver, const Stage *stage, Outcome outcome) {
    for (int i = 0; i < stage->stages.count; i++)
        lose_shapes(solver, stage->stages.items[i], outcome);
    FOR_EACH_ADDRESS (const ExprItem *kept, stage->keep)
        parts_give_whole(solver->lowering, kept, NULL);
    for (int i = 0; stage->kind == STAGE_ASSIGN && i < stage->assignments.count; i++) {
        const char *name = stage->assignments.items[i].name;
        for (int k = 0; k < solver->lowering->root.names->all.count; k++) {
            const Definition *definition = solver->lowering->root.names->all.items[k];
            size_t shared = strcspn(name, ".");
            if (definition->kind == DEFINES_VARIABLE && !definition->variable.shape &&
                strcspn(definition->name, ".") == shared && strncmp(definition->name, name, shared) == 0) {
                solver->lowering->root.lowered[k].state = LOWERED;
                solver->lowering->root.lowered[k].outcome = outcome;
            }
        }
    }
}

static bool run_rounds(Solver *solver, const Stage *stage, Rounds *rounds, Level place, StageAction optimise) {
    for (; place.round < place.rounds; place.round++) {
        LAST(solver->levels) = place;
        int reshapes = solver->state->reshapes;
        bool reached;
        rounds_enter(rounds, place.round);
        if (!stages_run(solver, &stage->stages, optimise) || !rounds_leave(rounds, &reached))
            return false;
        if (reached)
            break;
        /* A round that changes no shape shows all there is to check. */
        if ((session_is_dry(solver->session) || optimise != stage_optimise) && solver->state->reshapes == reshapes)
            break;
        if (session_is_dry(solver->session) && place.round == MOST_DRY_REPEATS) {
            lose_shapes(solver, stage, BUILD_UNKNOWN);
            break;
        }
    }
    return true;
}

static bool repeat(Solver *solver, const Stage *stage, int64_t first, int64_t repeats, StageAction optimise) {
    Rounds *rounds = rounds_begin(solver, stage, first, repeats);
    if (!rounds) {
        lose_shapes(solver, stage, BUILD_UNKNOWN);
        return false;
    }
    const bool ok = run_rounds(solver, stage, rounds, (Level){LAST(solver->levels).stage, first, repeats}, optimise);
    rounds_end(rounds);
    return ok;
}

static bool run_stage(Solver *solver, const Stage *stage, StageAction optimise) {
    lowering_begin_stage(solver->lowering);
    solver->lowering->stage_name = stage->name;
    solver->session->phase = text_format(solver->session->arena, "%s: constants", stage->name);
    if (!solver->hooks.before_stage(solver->hooks.context))
        return false;
    StageEntry entry = {solver, stage};
    Outcome outcome = lowering_try(solver->lowering, stage->where, enter, &entry);
    if (entry.enabled && stage->kind == STAGE_ASSIGN)
        solver_end_phase(solver, stage->name);
    if (session_is_dry(solver->session) &&
        (outcome != BUILT || !entry.enabled || (stage->kind == STAGE_REPEAT && entry.repeats == 0)))
        options_check_unrun(solver->lowering, stage);
    if (outcome != BUILT)
        lose_shapes(solver, stage, outcome);
    else if (entry.batch > 0)
        return split_run(solver, stage, entry.batch, optimise);
    else if (entry.enabled && (stage->kind == STAGE_REPEAT || stage->kind == STAGE_SPLIT))
        return repeat(solver, stage, 0, entry.repeats, optimise);
    else if (entry.enabled && stage->kind != STAGE_ASSIGN)
        return optimise(solver, stage);
    return outcome != BUILD_FAILED;
}

/* A resumed run goes back into a repeat without asking its conditions again. */
bool stages_run(Solver *solver, const Stages *stages, StageAction optimise) {
    assert(solver->hooks.before_stage);
    const int depth = solver->levels.count;
    const Level resumed = depth < solver->resume_at.count ? solver->resume_at.items[depth] : (Level){0};
    bool ok = true;
    PUSH(solver->arena, solver->levels, resumed);
    for (int64_t i = resumed.stage; i < stages->count && (ok || session_is_dry(solver->session)); i++) {
        solver->levels.items[depth] = (Level){i};
        ok &= depth + 1 < solver->resume_at.count
                  ? repeat(solver, stages->items[i], resumed.round, resumed.rounds, optimise)
                  : run_stage(solver, stages->items[i], optimise);
    }
    solver->lowering->stage_name = NULL;
    solver->levels.items[depth] = (Level){stages->count};
    ok = ok && (depth > 0 || solver->hooks.after_stages(solver->hooks.context));
    solver->levels.count = depth;
    return ok;
}
