/* An evaluation is one replayed plan. After the first of a step, one more small kernel logs its scalars, and raises
 * the device's halt flag if it was not finite: no later update then runs, so the variables keep their last good
 * values however far the host has run ahead. */
#include "run/optimise.h"

enum { CELL_BYTES = 16 };

gp_value *is_not_finite(gp_value *x) {
    if (gp_size(&x->type) == 0)
        return gp_full(gp_owner(x), &(gp_type){GP_BOOL}, 0);
    return gp_reduce(GP_MAX, gp_unary(GP_NOT, gp_unary(GP_ISFINITE, x)), GP_ALL_AXES, false);
}

static Plan *required(Graph *graph, Plan *plan) {
    if (!plan)
        graph_escape(graph, BUILD_FAILED);
    return plan;
}

static void add_output(Evaluation *e, gp_value *value, void *data) {
    PUSH(e->arena, e->targets, (Target){value});
    PUSH(e->arena, e->outputs, data);
    e->uses_step |= (value->depends & ON_STEP) != 0;
}

/* Negative places keep these slots apart from a script's. */
static gp_value *slot_for(Evaluation *e, int place, const gp_type *type, void *data) {
    gp_value *slot = graph_slot(e->run->graph, SLOT_ARGUMENT, -1 - place, type, false);
    session_bind(e->run->session, slot, data, true);
    return slot;
}

/* The flag takes the number of the first bad step, plus one. */
static void build_record(Evaluation *e) {
    Graph *graph = e->run->graph;
    Session *session = e->run->session;
    Target *targets = NEW_ARRAY(e->arena, Target, 1 + e->logged);
    e->record_outputs = NEW_ARRAY(e->arena, void *, 1 + e->logged);
    e->record_outputs[0] = &session->device->flags->halt;
    e->step_number = graph_slot(graph, SLOT_NUMBER, -1, &(gp_type){GP_INT32}, false);
    gp_value *halt = slot_for(e, 0, &(gp_type){GP_INT32}, e->record_outputs[0]);
    gp_value *bad = slot_for(e, 1, &(gp_type){GP_BOOL}, e->outputs.items[e->scalars]);
    targets[0] = (Target){gp_where(gp_binary(GP_AND, bad, gp_unary(GP_NOT, halt)), e->step_number, halt), halt};
    for (int i = 0; i < e->logged; i++)
        targets[1 + i].value =
            gp_cast(slot_for(e, 2 + i, &e->targets.items[i].value->type, e->outputs.items[i]), GP_FLOAT64);
    e->record = required(graph, plan_create(e->arena, session, targets, 1 + e->logged, PLAN_REPEATED));
    e->halt = targets[0];
}

void evaluation_build(Evaluation *e, const Values *scalars, int logged, const Values *gradients) {
    Session *session = e->run->session;
    Graph *graph = e->run->graph;
    e->scalars = scalars->count, e->logged = logged;
    char *cells = device_allocate(session->device, e->arena, (int64_t)(scalars->count + 1) * CELL_BYTES);
    for (int i = 0; i <= scalars->count; i++)
        add_output(e, scalars->items[i < scalars->count ? i : 0],
                   cells && !session->device->dry ? cells + (size_t)i * CELL_BYTES : cells);
    graph->label = "finite check";
    gp_value *bad = e->loss_is_bad = is_not_finite(scalars->items[0]);
    for (int i = 0; i < gradients->count; i++) {
        add_output(e, gradients->items[i],
                   device_allocate(session->device, e->arena, type_bytes(&gradients->items[i]->type)));
        bad = gp_binary(GP_OR, bad, is_not_finite(gradients->items[i]));
    }
    e->targets.items[e->scalars].value = bad;
    e->full = required(graph, plan_create(e->arena, session, e->targets.items, e->targets.count, PLAN_REPLAYED));
    graph->label = "history";
    build_record(e);
}

static bool run_forward(Evaluation *e) {
    if (!e->forward) {
        Target *targets = arena_copy(e->arena, e->targets.items, (size_t)(e->scalars + 1) * sizeof(Target));
        targets[e->scalars].value = e->loss_is_bad;
        e->forward = plan_create(e->arena, e->run->session, targets, e->scalars + 1, PLAN_REPLAYED);
    }
    return e->forward && plan_run(e->forward, e->outputs.items);
}

/* The first evaluation of a step is logged; it, and the first with gradients at the same point, may halt the run. */
static bool record(Evaluation *e) {
    Session *session = e->run->session;
    if (e->recorded && (e->guarded || !e->has_gradients))
        return true;
    session_held(session, e->step_number)->number.i32 =
        e->run->step_now < INT32_MAX ? (int32_t)e->run->step_now + 1 : INT32_MAX;
    if (e->recorded && !e->guard && !(e->guard = plan_create(e->arena, session, &e->halt, 1, PLAN_REPEATED)))
        return false;
    Plan *plan = e->recorded ? e->guard : e->record;
    for (int i = 0; !e->recorded && i < e->logged; i++)
        e->record_outputs[1 + i] = logbook_cell(e->book, i, NULL);
    e->recorded = true, e->guarded = e->has_gradients;
    return plan_run(plan, e->record_outputs);
}

bool evaluation_run(Evaluation *e, bool with_gradients) {
    if (with_gradients ? !e->has_gradients : !e->has_loss) {
        if (e->uses_step)
            run_upload_step(e->run);
        if (!(with_gradients ? plan_run(e->full, e->outputs.items) : run_forward(e)))
            return false;
        e->has_loss = true, e->has_gradients = with_gradients;
        e->count++;
    }
    return record(e);
}

void evaluation_begin_step(Evaluation *e) {
    e->recorded = e->guarded = false;
    if (e->uses_step)
        e->has_loss = e->has_gradients = false;
}

Stored evaluation_scalar(const Evaluation *e, int index) {
    return (Stored){e->targets.items[index].value->type, e->outputs.items[index]};
}

void *evaluation_gradient(const Evaluation *e, int variable) {
    return e->outputs.items[e->scalars + 1 + variable];
}
