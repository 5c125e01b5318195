#include "solve/split.h"

#include "comm/one_rank.h"
#include "core/clock.h"
#include "io/joined_array.h"
#include "io/memory_array.h"
#include "ir/leaves.h"
#include "lower/lower.h"
#include "lower/parts.h"
#include "solve/optimise.h"

#include <math.h>

/* Each part numbers its stages from a multiple of this, so that it draws its own random numbers. */
static const int64_t STAGES_OF_A_PART = 1LL << 32;

typedef struct {
    Arena *arena;
    Solver *solver;
    const Stage *stage;
    StageAction optimise;
    int64_t batch, items, parts;
    const int64_t *indices; /* NULL in a dry pass */
    void *cell;             /* on the device: the indices of the present part */
    PartStart *start;
    const Readable **kept; /* [keep, parts] */
    int64_t part;
} Split;

static void prepare(void *context) {
    Split *s = context;
    Session *session = s->solver->session;
    gp_value *indices = parts_indices(s->solver->lowering, s->stage);
    s->items = indices->type.shape[0];
    s->batch = MIN(s->batch, s->items);
    s->parts = (s->items + s->batch - 1) / s->batch;
    if (!session_is_dry(session))
        s->indices = arena_copy(s->arena, gp_known(indices), (size_t)type_bytes(&indices->type));
    s->cell = device_allocate(session->device, s->arena, s->batch * (int64_t)sizeof(int64_t));
    s->kept = NEW_ARRAY(s->solver->arena, const Readable *, s->stage->keep.count * s->parts);
    graph_require(s->solver->graph, session_check_device(session));
    s->start = part_start_save(s->solver->lowering, s->arena, s->stage);
}

static void enter_part(void *context) {
    const Split *s = context;
    Solver *solver = s->solver;
    const int64_t first = s->part * s->batch;
    const gp_type type = {GP_INT64, 1, {MIN(s->batch, s->items - first)}};
    if (s->indices)
        device_upload(solver->session->device, s->cell, s->indices + first, type_bytes(&type));
    part_start_restore(solver->lowering, s->start);
    solver->state->stages_run += (s->part + 1) * STAGES_OF_A_PART;
    solver->state->repeats = s->parts > 1;
    parts_choose(solver->lowering, s->stage, &type, s->cell);
    parts_define_variables(solver->lowering, s->stage);
}

static const Readable *in_memory(const Split *s, const char *name, const HostTensor *tensor) {
    Arena *arena = s->solver->arena;
    const gp_type *type = &tensor->type;
    const void *copy = tensor->data ? arena_copy(arena, tensor->data, (size_t)type_bytes(type)) : NULL;
    return memory_array(arena, &(gp_array){name, type->dtype, type->rank, type->shape, copy});
}

static void keep_part(void *context) {
    const Split *s = context;
    Solver *solver = s->solver;
    const Bindings *keep = &s->stage->keep;
    HostTensor *tensors = NEW_ARRAY(solver->graph->scratch, HostTensor, keep->count);
    for (int k = 0; k < keep->count; k++) {
        gp_value *value = parts_kept_value(solver->lowering, &keep->items[k]);
        tensors[k].type = value->type;
        graph_require(solver->graph, session_compute(solver->session, &value, 1));
        if (!session_is_dry(solver->session))
            graph_require(solver->graph, session_fetch(solver->session, value, &tensors[k].data) == BUILT);
    }
    if (solver->resumable) {
        graph_require(solver->graph, solver->hooks.save_part(solver->hooks.context, s->stage, s->part, tensors));
        return;
    }
    for (int k = 0; k < keep->count; k++)
        s->kept[k * s->parts + s->part] = in_memory(s, keep->items[k].name, &tensors[k]);
}

/* A part's histories go into its file, and come back when all parts are joined. */
static bool run_part(Split *s, int64_t part) {
    Solver *solver = s->solver;
    const Histories histories = solver->histories;
    s->part = part;
    if (solver->resumable)
        solver->histories = (Histories){0};
    Outcome outcome = lowering_try(solver->lowering, s->stage->where, enter_part, s);
    if (outcome == BUILT)
        outcome = outcome_of(stages_run(solver, &s->stage->stages, s->optimise));
    lowering_begin_stage(solver->lowering);
    if (outcome == BUILT)
        outcome = lowering_try(solver->lowering, s->stage->where, keep_part, s);
    if (solver->resumable)
        solver->histories = histories;
    return outcome != BUILD_FAILED;
}

/* A check runs the first part and a short last one, and lets them stand for all. */
static bool rehearse(Split *s) {
    const bool has_short_part = s->items % s->batch != 0;
    if (!run_part(s, 0) || (has_short_part && session_is_dry(s->solver->session) && !run_part(s, s->parts - 1)))
        return false;
    for (int64_t i = 0; i < s->stage->keep.count * s->parts; i++)
        s->kept[i] = s->kept[i] ? s->kept[i] : s->kept[i - i % s->parts];
    return true;
}

static void show_progress(const Split *s, int64_t done, int64_t found, double began) {
    const gp_listener *listener = s->solver->graph->diagnostics->listener;
    if (listener->progress && done > found)
        listener->progress(listener->context,
                           &(gp_progress){s->stage->name, done, s->parts, .seconds = clock_seconds() - began,
                                          .finished = done == s->parts, .units = "parts", .first = found});
}

/* The ranks take a part each, and then meet to learn whether one has been asked to stop. */
static bool run_rounds(Split *s, const Ranks *ranks, bool *stopped) {
    Solver *solver = s->solver;
    const double began = clock_seconds();
    for (int64_t first = 0, found = 0; first < s->parts && !*stopped; first += ranks->count) {
        const int64_t part = first + ranks->rank;
        const bool is_found =
            part < s->parts && solver->resumable && solver->hooks.has_part(solver->hooks.context, s->stage, part);
        const bool is_due = part < s->parts && !is_found;
        const bool is_cut = is_due && (checkpoint_action(solver->partials) == SAVE_AND_STOP || !run_part(s, part));
        if (solver->graph->diagnostics->errors > 0)
            return false;
        *stopped = ranks_max(ranks, is_cut);
        found += ranks_sum(ranks, is_found);
        if (!*stopped)
            show_progress(s, MIN(first + ranks->count, s->parts), found, began);
    }
    return true;
}

/* Within a part a rank works alone, and saves no checkpoint. */
static bool run_parts(Split *s, bool *stopped) {
    Solver *solver = s->solver;
    const Ranks *ranks = solver->ranks;
    PartialResults *partials = solver->partials;
    PartialResults *shared = solver->session->partials;
    if (!partials->save(partials->owner, SAVE))
        return false;
    const double due = partials->due;
    partials->due = INFINITY;
    solver->ranks = partials->ranks = &ONE_RANK;
    solver->session->partials = NULL;
    solver->in_part = true;
    const bool ok = run_rounds(s, solver->resumable ? ranks : &ONE_RANK, stopped);
    solver->in_part = false;
    solver->session->partials = shared;
    solver->ranks = partials->ranks = ranks;
    partials->due = due;
    return ok;
}

static void leave_parts(void *context) {
    const Split *s = context;
    part_start_restore(s->solver->lowering, s->start);
    parts_choose(s->solver->lowering, NULL, NULL, NULL);
}

static void join_kept(void *context) {
    const Split *s = context;
    Solver *solver = s->solver;
    for (int k = 0; k < s->stage->keep.count; k++) {
        const ExprItem *item = &s->stage->keep.items[k];
        const Readable **members = s->kept + k * s->parts;
        if (!members[0] || !members[s->parts - 1]) { /* a dry pass could not follow the parts */
            parts_give_whole(solver->lowering, item, NULL);
            continue;
        }
        solver->graph->where = item->name_at;
        for (int64_t part = 1; part < s->parts; part++) {
            gp_type type = members[part]->type;
            type.shape[0] = members[0]->type.shape[0];
            if (type.dtype != members[0]->type.dtype || !type_same_shape(&type, &members[0]->type))
                gp_fail(solver->graph, "the parts of '%s' are %s and %s; only axis 0 may differ", item->name,
                        type_text(solver->graph->scratch, &members[0]->type),
                        type_text(solver->graph->scratch, &members[part]->type));
        }
        parts_give_whole(solver->lowering, item, joined_array(solver->arena, item->name, members, s->parts));
    }
}

bool split_join(Solver *solver, JoinedSplit joined, bool with_histories) {
    const Stage *stage = solver->lowering->model->recipe->stages.items[joined.stage];
    Split s = {.solver = solver, .stage = stage, .parts = joined.parts};
    const Readable **own = NEW_ARRAY(solver->arena, const Readable *, stage->keep.count);
    s.kept = NEW_ARRAY(solver->arena, const Readable *, stage->keep.count *s.parts);
    for (int64_t part = 0; part < s.parts; part++) {
        if (!solver->hooks.load_part(solver->hooks.context, stage, part, own, with_histories))
            return false;
        for (int k = 0; k < stage->keep.count; k++)
            s.kept[k * s.parts + part] = own[k];
    }
    PUSH(solver->arena, solver->joined, joined);
    return lowering_try(solver->lowering, stage->where, join_kept, &s) == BUILT;
}

/* The ranks now hold different constants, so they would no longer meet in the same calls. The first goes on alone. */
static bool finish(Split *s) {
    Solver *solver = s->solver;
    solver->state->stages_run++;
    if (!solver->resumable)
        return lowering_try(solver->lowering, s->stage->where, join_kept, s) == BUILT;
    solver->is_retired = solver->ranks->rank > 0;
    solver->ranks = solver->partials->ranks = &ONE_RANK;
    solver->hooks.leave_ranks(solver->hooks.context);
    return !solver->is_retired && split_join(solver, (JoinedSplit){LAST(solver->levels).stage, s->parts}, true);
}

bool split_run(Solver *solver, const Stage *stage, int64_t batch, StageAction optimise) {
    const bool rehearses = session_is_dry(solver->session) || optimise != stage_optimise;
    Split s = {arena_create(solver->arena), solver, stage, optimise, batch};
    bool stopped = false;
    const Outcome outcome = lowering_try(solver->lowering, stage->where, prepare, &s);
    bool ok = outcome != BUILD_FAILED;
    if (outcome == BUILT) {
        ok = rehearses ? rehearse(&s) : run_parts(&s, &stopped);
        ok &= lowering_try(solver->lowering, stage->where, leave_parts, &s) == BUILT;
        ok = ok && (stopped ? solver->partials->save(solver->partials->owner, SAVE_AND_STOP) : finish(&s));
    }
    for (int k = 0; !(ok && outcome == BUILT) && session_is_dry(solver->session) && k < stage->keep.count; k++)
        parts_give_whole(solver->lowering, &stage->keep.items[k], NULL);
    arena_destroy(s.arena);
    return ok;
}
