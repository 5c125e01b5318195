#include "solve/optimise.h"

#include "core/clock.h"
#include "exec/launch_run.h"
#include "solve/final_checks.h"
#include "solve/iteration.h"
#include "solve/loop_prepare.h"
#include "solve/script_host.h"

#include <assert.h>

enum { DRY_STEPS = 3, WARM_UP_STEPS = 3, PROFILED_STEPS = 20, TIMED_STEPS = 1000 };

static const double SECONDS_BETWEEN_FETCHES = 0.1;

/* `until` is tested before the update, so that it holds for the values that the stage leaves. */
static Outcome test_until(Loop *loop) {
    uint8_t reached = 0;
    if (host_evaluate(loop, true, &(Stored){0}) != BUILT)
        return BUILD_FAILED;
    device_download(loop->solver->session->device, &reached,
                    evaluation_scalar(&loop->evaluation, loop->evaluation.scalars - 1).data, sizeof reached);
    if (reached)
        loop->stopped = UNTIL_HOLDS;
    return BUILT;
}

static bool may_fail(const Launch *launch) {
    FOR_EACH (const Node *notice, launch->plan->notices)
        if (notice->code == GP_ERROR)
            return true;
    return false;
}

static Outcome update(Loop *loop) {
    Solver *solver = loop->solver;
    Evaluation *evaluation = &loop->evaluation;
    /* A script with no loss never asks for the evaluation that takes the logs. */
    if (!options_update(&loop->options) ||
        (!loop->stage->minimize && host_evaluate(loop, false, &(Stored){0}) != BUILT))
        return BUILD_FAILED;
    Outcome outcome = script_step(loop->script, solver->state->step_now, loop->options.values.items,
                                  solver->state->step_now ? loop->options.changing : loop->options.values.count);
    if (outcome == BUILT && !evaluation->recorded)
        outcome = host_evaluate(loop, false, &(Stored){0});
    Launch *assign = loop->batch_graphs[loop->kind].assign;
    if (outcome == BUILT && assign)
        outcome = script_flush(loop->script, NO_CLAMP);
    if (outcome == BUILT && assign) {
        state_upload_step(solver->state);
        host_changed(loop, true);
        outcome = outcome_of(launch_run(assign, loop->assigned.items) &&
                             (!may_fail(assign) || (loop_wait(loop) && launch_report_notices(assign))));
    }
    return outcome == BUILT
               ? script_flush(loop->script, evaluation->has_loss && !evaluation->uses_step ? CLAMP_IF_OUTSIDE : CLAMP)
               : outcome;
}

static bool report_notices(const Loop *loop) {
    if (loop->iteration)
        return iteration_report_notices(loop);
    for (int kind = 0; kind < BATCH_KINDS; kind++) {
        const Workload *work = &loop->evaluation.workloads[kind];
        Launch *launches[] = {work->full, work->forward, loop->batch_graphs[kind].assign};
        for (int i = 0; i < COUNT_OF(launches); i++)
            if (launches[i] && !launch_report_notices(launches[i]))
                return false;
    }
    return true;
}

static bool fetch_history(Loop *loop, bool finished) {
    const gp_listener *listener = loop->solver->graph->diagnostics->listener;
    if (!loop_wait(loop) || !report_notices(loop))
        return false;
    logbook_fetch(&loop->book);
    if (listener->progress)
        listener->progress(listener->context,
                           &(gp_progress){loop->stage->name, loop->book.first_step, loop->steps, loop->book.last_loss,
                                          clock_seconds() - loop->began, finished, .first = loop->first_step});
    return !loop->preview || loop->solver->hooks.refresh_preview(loop->preview, finished);
}

/* After a warm-up, a profile times each kernel for a few steps, and then whole steps undisturbed. */
static void profile_step(Loop *loop, int64_t step) {
    Session *session = loop->solver->session;
    int64_t first = loop->steps > 2 * (int64_t)WARM_UP_STEPS ? WARM_UP_STEPS : 1;
    int64_t half = (loop->steps - first + 1) / 2;
    int64_t end = first + MIN(half, PROFILED_STEPS);
    session->timing = step >= first && step < end;
    if (step >= end && loop->events.count <= TIMED_STEPS)
        PUSH(loop->arena, loop->events, session->device->ops->record_event(session->device, loop->arena));
}

static void finish_profile(Loop *loop) {
    Session *session = loop->solver->session;
    for (int i = 1; i < loop->events.count; i++)
        PUSH(loop->solver->arena, loop->book.history->step_seconds,
             session->device->ops->seconds_between(session->device, loop->events.items[i - 1], loop->events.items[i]));
    session->timing = true;
}

static Outcome take_step(Loop *loop, int64_t step) {
    loop->solver->state->step_now = step;
    loop->waited = false;
    loop->kind = loop->batches.items ? batches_shard(&loop->batches, step, 0).kind : FULL_BATCH;
    if (loop->iteration)
        return outcome_of(iteration_step(loop));
    if (!evaluation_begin_step(&loop->evaluation))
        return BUILD_FAILED;
    const Outcome outcome = loop->stage->until ? test_until(loop) : BUILT;
    return outcome == BUILT && !loop->stopped ? update(loop) : outcome;
}

static Outcome run_steps(Loop *loop) {
    Solver *solver = loop->solver;
    bool dry = session_is_dry(solver->session);
    bool profiling = solver->profiles && !dry;
    const int64_t end = dry ? MIN(loop->steps, DRY_STEPS) : loop->steps;
    int64_t rows_per_fetch = 1;
    loop->began = clock_seconds();
    double fetched = loop->began;
    for (int64_t step = loop->first_step; step < end && !loop->stopped; step++) {
        if (profiling)
            profile_step(loop, step);
        const Outcome outcome = take_step(loop, step);
        if (outcome != BUILT)
            return outcome;
        const bool goes_on = !dry && !loop->stopped && step < loop->steps - 1;
        const CheckpointAction action = goes_on ? checkpoint_action_agreed(solver->partials) : CARRY_ON;
        loop->book.rows++;
        if ((loop->book.rows < rows_per_fetch && action == CARRY_ON) || !goes_on)
            continue;
        if (!fetch_history(loop, false) ||
            (action != CARRY_ON && !loop->stopped && !solver->hooks.save_loop(solver->hooks.context, loop, action)))
            return BUILD_FAILED;
        double now = clock_seconds();
        /* A fetch may find that the stage has ended, so all ranks make theirs at the same steps. */
        if (rows_per_fetch < LOG_ROWS && action == CARRY_ON &&
            !ranks_max(solver->ranks, now - fetched >= SECONDS_BETWEEN_FETCHES))
            rows_per_fetch *= 2;
        fetched = now;
    }
    if (profiling)
        finish_profile(loop);
    return dry ? BUILT : outcome_of(fetch_history(loop, true));
}

bool stage_optimise(Solver *solver, const Stage *stage) {
    assert((stage->kind == STAGE_OPTIMISE || stage->kind == STAGE_ITERATE) && !solver->session->substitutions);
    Arena *arena = arena_create(solver->arena);
    Loop loop = {arena,
                 solver,
                 stage,
                 text_format(solver->session->arena, "%s: evaluation", stage->name),
                 text_format(solver->session->arena, "%s: update", stage->name),
                 .substitutions = {.arena = arena}};
    const char *phase = solver->session->phase;
    solver->state->step_now = 0;
    solver->state->steps = NULL;
    solver->session->substitutions = &loop.substitutions;
    Outcome outcome = loop_prepare(&loop);
    solver_end_phase(solver, text_format(arena, "%s: constants and plans", stage->name));
    PartialResults *partials = solver->session->partials;
    solver->session->partials = NULL; /* within a step, nothing can be saved */
    if (outcome == BUILT)
        outcome = solver->hooks.restore_loop(solver->hooks.context, &loop) ? run_steps(&loop) : BUILD_FAILED;
    solver->lowering->incomplete |= outcome == BUILD_UNKNOWN;
    solver->session->phase = phase;
    solver->session->substitutions = NULL;
    solver->session->expected_runs = 0;
    if (outcome == BUILT && !session_is_dry(solver->session)) {
        if (loop.stopped)
            report_note(solver->graph->diagnostics, "%s: stopped at step %lld: %s", stage->name,
                        (long long)solver->state->step_now, loop.stopped);
        else if (loop.iteration && stage->until)
            report_finding(
                solver->graph->diagnostics,
                text_format(arena, "%s: took all its steps, and its 'until' condition never held", stage->name));
        loop.book.history->evaluations += stage->minimize ? loop.evaluation.count : 0;
        lowering_begin_stage(solver->lowering);
        outcome = lowering_try(solver->lowering, stage->where, loop_check_result, &loop);
    }
    solver->session->partials = partials;
    solver_end_phase(solver, text_format(arena, "%s: steps", stage->name));
    arena_destroy(arena);
    return outcome != BUILD_FAILED;
}
