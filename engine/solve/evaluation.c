#include "solve/evaluation.h"

#include "exec/launch_run.h"
#include "ir/leaves.h"
#include "lower/finite.h"
#include "solve/requirements.h"
#include "solve/shards.h"

#include <assert.h>

enum { CELL_BYTES = 16 };

static void add_target(Evaluation *e, gp_value *value) {
    PUSH(e->arena, e->work->targets, (Target){value});
    e->uses_step |= (value->depends & (ON_STEP | ON_ITEM)) != 0;
}

/* Averaging over shards makes integer logs fractional, so they are stored as float64. All outputs start as zeros, as a
 * script may read a gradient that it has not asked for. */
static void allocate_outputs(Evaluation *e) {
    Device *device = e->solver->session->device;
    char *cells = device_allocate(device, e->arena, (int64_t)(e->scalars + 1) * CELL_BYTES);
    for (int i = 0; i < e->work->targets.count; i++) {
        gp_type type = e->work->targets.items[i].value->type;
        type.dtype = e->batches->shards && i < e->logged && !gp_is_inexact(type.dtype) ? GP_FLOAT64 : type.dtype;
        char *cell = cells && !device->dry && i <= e->scalars ? cells + (size_t)i * CELL_BYTES : cells;
        PUSH(e->arena, e->merged, type);
        PUSH(e->arena, e->outputs, i <= e->scalars ? cell : device_allocate(device, e->arena, type_bytes(&type)));
        device_fill(device, LAST(e->outputs), 0, type_bytes(&type));
    }
}

/* Negative indices keep these slots apart from a script's, which count from 0. */
static gp_value *slot_for(Evaluation *e, int place, const gp_type *type, void *data) {
    gp_value *slot = graph_slot(e->solver->graph, SLOT_ARGUMENT, -1 - place, type, false);
    session_bind(e->solver->session, slot, data, true);
    return slot;
}

/* The halt flag takes the number of the first step that was not finite, plus one. */
static void build_record(Evaluation *e) {
    Graph *graph = e->solver->graph;
    Session *session = e->solver->session;
    Target *targets = NEW_ARRAY(e->arena, Target, 1 + e->logged);
    e->record_outputs = NEW_ARRAY(e->arena, void *, 1 + e->logged);
    e->record_outputs[0] = &session->device->flags->halt;
    e->step_number = graph_slot(graph, SLOT_NUMBER, -1, &(gp_type){GP_INT32}, false);
    gp_value *halt = slot_for(e, 0, &(gp_type){GP_INT32}, e->record_outputs[0]);
    gp_value *bad = slot_for(e, 1, &(gp_type){GP_BOOL}, e->outputs.items[e->scalars]);
    targets[0] = (Target){gp_where(gp_binary(GP_AND, bad, gp_unary(GP_NOT, halt)), e->step_number, halt), halt};
    for (int i = 0; i < e->logged; i++)
        targets[1 + i].value = gp_cast(slot_for(e, 2 + i, &e->merged.items[i], e->outputs.items[i]), GP_FLOAT64);
    e->record = launch_require(e->arena, session, targets, 1 + e->logged, PLAN_REPEATED);
    e->halt = targets[0];
}

void evaluation_build(Evaluation *e, BatchKind kind, const Values *scalars, int logged, const Values *gradients) {
    assert(logged >= 1 && logged <= scalars->count);
    Graph *graph = e->solver->graph;
    assert(kind == FULL_BATCH || e->workloads[FULL_BATCH].full);
    Workload *work = e->work = &e->workloads[kind];
    e->scalars = scalars->count;
    e->logged = logged;
    for (int i = 0; i < scalars->count; i++)
        add_target(e, kind == FULL_BATCH
                          ? scalars->items[i]
                          : gp_cast(scalars->items[i], e->workloads[FULL_BATCH].targets.items[i].value->type.dtype));
    graph->label = "finite check";
    gp_value *bad = is_not_finite(scalars->items[0]);
    const Values requirements = requirements_of(e->solver->session, scalars);
    FOR_EACH (gp_value *value, requirements) {
        PUSH(e->arena, work->requirements, value);
        bad = gp_binary(GP_OR, bad, gp_cast(requirement_failures(value), GP_BOOL));
    }
    work->loss_is_bad = bad;
    FOR_EACH (gp_value *value, *gradients)
        bad = gp_binary(GP_OR, bad, is_not_finite(value));
    add_target(e, bad);
    FOR_EACH (gp_value *value, *gradients)
        add_target(e, value);
    if (kind == FULL_BATCH)
        allocate_outputs(e);
    work->full = launch_require(e->arena, e->solver->session, work->targets.items, work->targets.count, PLAN_REPLAYED);
    graph->label = "history";
    if (kind == FULL_BATCH)
        build_record(e);
    if (kind == FULL_BATCH && e->batches->shards)
        shards_build(e);
}

Evaluation *evaluation_of_means(const Evaluation *stage, const Values *values) {
    Evaluation *e = NEW_WITH(stage->arena, Evaluation, stage->arena, stage->solver, NULL, stage->batches, stage->feed);
    for (int kind = 0; kind < batches_kinds(e->batches); kind++) {
        Workload *work = e->work = &e->workloads[kind];
        add_target(e, gp_full(e->solver->graph, &(gp_type){GP_BOOL}, 0)); /* nothing here halts the run */
        FOR_EACH (gp_value *value, values[kind])
            add_target(e, value);
        if (kind == FULL_BATCH)
            allocate_outputs(e);
        work->full =
            launch_require(e->arena, e->solver->session, work->targets.items, work->targets.count, PLAN_REPLAYED);
    }
    shards_build(e);
    return e;
}

bool workload_run(Evaluation *e, bool with_gradients, void *const *outputs) {
    Workload *work = e->work;
    if (with_gradients)
        return launch_run(work->full, outputs);
    if (!work->forward) {
        Target *targets = arena_copy(e->arena, work->targets.items, (size_t)(e->scalars + 1) * sizeof(Target));
        targets[e->scalars].value = work->loss_is_bad;
        work->forward = launch_create(e->arena, e->solver->session, targets, e->scalars + 1, PLAN_REPLAYED);
    }
    return work->forward && launch_run(work->forward, outputs);
}

/* The first evaluation of a step is logged; it, and the first with gradients at the same point, may halt the run. */
static bool record(Evaluation *e) {
    Session *session = e->solver->session;
    if (e->recorded && (e->guarded || !e->has_gradients))
        return true;
    session_state(session, e->step_number)->number.i32 =
        e->solver->state->step_now < INT32_MAX ? (int32_t)e->solver->state->step_now + 1 : INT32_MAX;
    if (e->recorded && !e->guard && !(e->guard = launch_create(e->arena, session, &e->halt, 1, PLAN_REPEATED)))
        return false;
    Launch *launch = e->recorded ? e->guard : e->record;
    for (int i = 0; !e->recorded && i < e->logged; i++)
        e->record_outputs[1 + i] = logbook_cell(e->book, i, NULL);
    e->recorded = true;
    e->guarded = e->has_gradients;
    return launch_run(launch, e->record_outputs);
}

bool evaluation_run(Evaluation *e, bool with_gradients) {
    if (with_gradients ? !e->has_gradients : !e->has_loss) {
        if (e->uses_step)
            state_upload_step(e->solver->state);
        if (!(e->shards ? shards_run(e, with_gradients) : workload_run(e, with_gradients, e->outputs.items)))
            return false;
        e->has_loss = true;
        e->has_gradients = with_gradients;
        e->count++;
    }
    return record(e);
}

bool evaluation_begin_step(Evaluation *e) {
    const int64_t step = e->solver->state->step_now;
    e->work = &e->workloads[e->feed ? batches_shard(e->batches, step, 0).kind : FULL_BATCH];
    e->recorded = e->guarded = false;
    if (e->uses_step || e->workloads[SHORT_BATCH].full)
        e->has_loss = e->has_gradients = false;
    return !e->feed || (feed_advance(e->feed, step) && (e->shards || feed_select(e->feed, step, 0)));
}

Stored evaluation_scalar(const Evaluation *e, int index) {
    assert(index < e->scalars);
    return (Stored){e->merged.items[index], e->outputs.items[index]};
}

void *evaluation_gradient(const Evaluation *e, int variable) {
    assert(e->scalars + 1 + variable < e->outputs.count);
    return e->outputs.items[e->scalars + 1 + variable];
}
