#include "lower/lowering.h"

#include "core/clock.h"

Run *run_create(Arena *arena, Job *job, Session *session, const SweepPoint *point) {
    static const Ranks alone = {0, 1};
    const Namespace *names = &job->recipe->names;
    Run *run = NEW(arena, Run);
    *run = (Run){.arena = arena,
                 .job = job,
                 .graph = job->graph,
                 .session = session,
                 .point = point,
                 .ranks = &alone,
                 .root = {names, NEW_ARRAY(arena, Lowered, names->all.count), .random_key = job->seed},
                 .step = graph_slot(job->graph, SLOT_STEP, 0, &(gp_type){GP_INT64}, true),
                 .steps_per_epoch = 1,
                 .step_on_device = -1,
                 .step_cell = device_allocate(session->device, arena, sizeof(int64_t))};
    job->graph->evaluator = session;
    session->phase = "constants";
    run_begin_stage(run);
    return run;
}

Outcome run_try(Run *run, Location where, void (*build)(void *context), void *context) {
    const Location outer = run->graph->where;
    const int depth = run->depth;
    run->graph->where = where;
    Outcome outcome = graph_try(run->graph, build, context);
    run->graph->where = outer, run->depth = depth;
    run->incomplete |= outcome == BUILD_UNKNOWN;
    return outcome;
}

/* Variables outlast a stage. Anything else may take another shape or value in the next, and the graph finds the
 * nodes that have not changed. */
void run_forget_nodes(Run *run) {
    for (int i = 0; i < run->root.names->all.count; i++)
        if (run->root.names->all.items[i]->kind != DEFINES_VARIABLE)
            run->root.lowered[i].state = WAITING;
    arena_destroy(run->terms);
    run->terms = arena_create(run->arena);
    run->calls = 0, run->item = NULL;
}

void run_upload_step(Run *run) {
    if (run->step_on_device != run->step_now)
        run->session->device->ops->upload(run->session->device, run->step_cell, &run->step_now, sizeof run->step_now);
    run->step_on_device = run->step_now;
}

void run_begin_stage(Run *run) {
    session_forget_derived(run->session);
    for (int i = 0; i < run->variables.count; i++) {
        Variable *variable = run->variables.items[i];
        session_bind(run->session, variable->slot, variable->data, false);
        session_bind(run->session, variable->start, variable->data, false);
    }
    session_bind(run->session, run->step, run->step_cell, false);
    run_upload_step(run);
    run_forget_nodes(run);
}

void run_charge(Run *run, const char *phase) {
    if (run_is_dry(run))
        return;
    int i = 0;
    while (i < run->phase_times.count && !text_equal(run->phase_times.items[i].name, phase))
        i++;
    if (i == run->phase_times.count)
        PUSH(run->arena, run->phase_times, (PhaseTime){text_format(run->arena, "%s", phase)});
    const double now = clock_seconds();
    run->phase_times.items[i].seconds += now - run->job->accounted;
    run->job->accounted = now;
}
