/* The loop of an optimise stage, and what its script may ask of it. */
#include "core/clock.h"
#include "core/hash.h"
#include "solve/loop.h"
#include "store/checkpoint.h"
#include "store/report.h"

#include <math.h>

enum { DRY_STEPS = 3, WARM_UP_STEPS = 3, PROFILED_STEPS = 20, TIMED_STEPS = 1000, FEW_STEPS = 200 };

static const double SECONDS_BETWEEN_FETCHES = 0.1;

static Outcome outcome_of(bool ok) {
    return ok ? BUILT : BUILD_FAILED;
}

/* A checkpoint can be made only between steps. So a run that is asked to stop lets its step finish, unless that goes
 * on for much longer than the others did while the script keeps coming round. */
static Outcome host_carry_on(void *context) {
    enum { MOST_CALLS = 200, GRACE_SECONDS = 5, GRACE_STEPS = 3 };
    Loop *loop = context;
    Run *run = loop->run;
    if (!run->job->request->stop || !*run->job->request->stop)
        return BUILT;
    if (loop->calls_since++ == 0)
        loop->asked_to_stop = clock_seconds();
    const int64_t done = run->step_now - loop->first_step;
    const double step_seconds = done > 0 ? (loop->asked_to_stop - loop->began) / (double)done : 0;
    if (loop->calls_since < MOST_CALLS ||
        clock_seconds() - loop->asked_to_stop < fmax(GRACE_SECONDS, GRACE_STEPS * step_seconds))
        return BUILT;
    report_failure(run->graph->diagnostics, loop->stage->optimizer->where,
                   "the run was asked to stop, but step %lld of stage '%s' does not end, so it has no new checkpoint; "
                   "does the script loop for ever?",
                   (long long)run->step_now, loop->stage->name);
    return BUILD_FAILED;
}

static Outcome host_evaluate(void *context, bool with_gradient, Stored *loss) {
    Loop *loop = context;
    if (host_carry_on(loop) != BUILT)
        return BUILD_FAILED;
    *loss = evaluation_scalar(&loop->evaluation, 0);
    loop->run->session->phase = loop->evaluating;
    bool ok = evaluation_run(&loop->evaluation, with_gradient);
    loop->run->session->phase = loop->updating;
    return outcome_of(ok);
}

typedef struct {
    Loop *loop;
    const char *name;
} ProbeRequest;

static void refuse_item_in_shards(const Loop *loop, const gp_value *value, const char *name) {
    if (loop->batches.shards && (value->depends & ON_ITEM))
        gp_fail(
            loop->run->graph,
            "'%s' cannot depend on 'item' in a stage with 'shards', as only the loss, the logs and 'until' are merged",
            name);
}

static void build_probe(void *context) {
    const ProbeRequest *request = context;
    Loop *loop = request->loop;
    Run *run = loop->run;
    batching_choose(run, &loop->batches, loop->kind);
    Term term = lower_name(run, request->name);
    Target target = {gp_settle(term_tensor(run->graph, &term, gp_printf(run->graph, "'%s'", request->name)))};
    refuse_item_in_shards(loop, target.value, request->name);
    Probe probe = {
        plan_create(loop->arena, run->session, &target, 1, PLAN_REPEATED),
        {target.value->type, device_allocate(run->session->device, loop->arena, type_bytes(&target.value->type))}};
    if (!probe.plan || !session_check_device(run->session))
        graph_escape(run->graph, BUILD_FAILED);
    table_set_text(&loop->batch_graphs[loop->kind].probes, request->name,
                   arena_copy(loop->arena, &probe, sizeof probe));
}

static Outcome host_value(void *context, const char *name, Location asked_at, Stored *value) {
    Loop *loop = context;
    const Table *probes = &loop->batch_graphs[loop->kind].probes;
    Outcome outcome =
        table_get_text(probes, name) ? BUILT : run_try(loop->run, asked_at, build_probe, &(ProbeRequest){loop, name});
    if (outcome != BUILT)
        return outcome;
    Probe *probe = table_get_text(probes, name);
    *value = probe->result;
    run_upload_step(loop->run);
    return outcome_of(plan_run(probe->plan, &probe->result.data));
}

static bool host_log(void *context, const char *name, const double *number, void **cell) {
    Loop *loop = context;
    if (!name[0] || strchr(name, '/') || text_equal(name, ".") || text_equal(name, "step"))
        return false;
    int column = logbook_column(&loop->book, name);
    if (column >= loop->evaluation.logged)
        *cell = logbook_cell(&loop->book, column, number);
    return column >= loop->evaluation.logged;
}

static void host_stop(void *context, const char *reason) {
    Loop *loop = context;
    loop->stopped = text_format(loop->arena, "%s", reason);
}

static void host_changed(void *context, bool variables) {
    Evaluation *evaluation = &((Loop *)context)->evaluation;
    evaluation->has_gradients = false;
    evaluation->has_loss &= !variables;
    evaluation->guarded |= variables && evaluation->recorded; /* what follows in this step is only a trial */
}

/* Waits for the device, and explains a halt. */
static bool wait(Loop *loop) {
    int32_t halt;
    if (!session_finish(loop->run->session, &halt))
        return false;
    if (halt && evaluation_explain(&loop->evaluation, loop->stage, halt - 1)) {
        loop->book.rows = halt < INT32_MAX ? (int)(halt - loop->book.first_step) : 0;
        logbook_fetch(&loop->book);
        checkpoint_keep_last_good(loop->run->checkpoints);
    }
    loop->waited = loop->evaluation.guarded;
    return !halt;
}

static Outcome host_wait(void *context) {
    Loop *loop = context;
    return outcome_of(host_carry_on(loop) == BUILT && (loop->waited || wait(loop)));
}

static Term host_call_block(void *context, Arena *arena, const char *name, const Argument *arguments, int count) {
    return lower_shipped_block(((Loop *)context)->run, arena, name, arguments, count);
}

static const Source *host_find_module(void *context, const char *name, Location asked_at) {
    const Loop *loop = context;
    return optimiser_module(loop->run, loop->source, loop->stage, name, asked_at);
}

static void load_script(void *context) {
    Loop *loop = context;
    Run *run = loop->run;
    const Recipe *library = run->job->library;
    const char **blocks = NEW_ARRAY(loop->arena, const char *, library->blocks.count + 1);
    for (int i = 0; i < library->blocks.count; i++)
        blocks[i] = library->blocks.items[i]->name;
    loop->host = (ScriptHost){loop,      host_evaluate,    host_value,
                              host_log,  host_stop,        host_changed,
                              host_wait, host_carry_on,    host_call_block,
                              blocks,    host_find_module, run->checkpoints && run->checkpoints->directory};
    loop->source = optimiser_source(run, loop->stage);
    uint64_t key = hash_number(hash_text(run->job->seed, loop->stage->name), (uint64_t)run->stages_run++);
    if (!(loop->script = script_load(loop->arena, run->session, loop->source, &loop->host, key)))
        graph_escape(run->graph, BUILD_FAILED);
}

static gp_value *lower_scalar(Run *run, const Expr *expr, const char *label) {
    gp_value *value = gp_settle(lower_tensor(run, expr, label));
    if (gp_size(&value->type) != 1 || gp_is_complex(value->type.dtype))
        gp_fail(run->graph, "'%s' must be one real number, not %s", label,
                type_text(run->graph->scratch, &value->type));
    return gp_reshape(value, 0, NULL);
}

static int batch_kinds(const Loop *loop) {
    return loop->batches.items ? batches_kinds(&loop->batches) : 1;
}

static void lower_objectives(void *context) {
    Loop *loop = context;
    Run *run = loop->run;
    loop->steps = batching_begin_stage(run, loop->stage, &loop->batches);
    run->session->expected_runs = loop->steps < FEW_STEPS && !run->job->request->profile ? loop->steps + 1 : 0;
    loop->trained = &loop->batch_graphs[FULL_BATCH].objective.variables;
    for (int kind = 0; kind < batch_kinds(loop); kind++) {
        batching_choose(run, &loop->batches, kind);
        loop->batch_graphs[kind] =
            (BatchGraph){objective_lower(run, loop->arena, loop->stage), .probes = {.arena = loop->arena}};
        const Variables *own = &loop->batch_graphs[kind].objective.variables;
        if (own->count != loop->trained->count ||
            (own->count > 0 && memcmp(own->items, loop->trained->items, (size_t)own->count * sizeof(void *)) != 0))
            gp_fail(run->graph, "the short last batch would train other variables than a full one; list 'variables'");
    }
}

static void lower_options(void *context) {
    Loop *loop = context;
    options_lower(&loop->options, loop->run, loop->arena, loop->stage, loop->script,
                  &loop->batch_graphs[FULL_BATCH].objective);
}

static void lower_extras(Loop *loop, BatchGraph *batch_graph) {
    Run *run = loop->run;
    const Stage *stage = loop->stage;
    PUSH(loop->arena, batch_graph->scalars, batch_graph->objective.loss);
    for (int i = 0; i < stage->logs.count; i++)
        PUSH(loop->arena, batch_graph->scalars,
             lower_scalar(run, stage->logs.items[i].value, stage->logs.items[i].name));
    if (stage->until)
        PUSH(loop->arena, batch_graph->scalars, gp_cast(lower_scalar(run, stage->until, "until"), GP_BOOL));
    batch_graph->assignments = assignments_lower(run, loop->arena, &stage->assignments, false);
    for (int i = 0; i < batch_graph->assignments.count; i++)
        refuse_item_in_shards(loop, batch_graph->assignments.items[i].value,
                              batch_graph->assignments.items[i].variable->name);
}

static void make_live(Loop *loop) {
    Run *run = loop->run;
    const Assignments *assignments = &loop->batch_graphs[FULL_BATCH].assignments;
    bool ok = true;
    for (int i = 0; ok && i < loop->trained->count; i++)
        ok = variable_make_live(run, loop->arena, loop->trained->items[i]);
    for (int i = 0; ok && i < assignments->count; i++) {
        ok = variable_make_live(run, loop->arena, assignments->items[i].variable);
        PUSH(loop->arena, loop->assigned, assignments->items[i].variable->data);
    }
    if (!ok)
        graph_escape(run->graph, BUILD_FAILED);
    session_bind(run->session, run->step, run->step_cell, true);
}

static Feed *create_feed(Loop *loop) {
    Values roots = {0};
    for (const BatchGraph *batch_graph = loop->batch_graphs; batch_graph < loop->batch_graphs + batch_kinds(loop);
         batch_graph++) {
        for (int i = 0; i < batch_graph->scalars.count; i++)
            PUSH(loop->arena, roots, batch_graph->scalars.items[i]);
        for (int i = 0; i < batch_graph->assignments.count; i++)
            PUSH(loop->arena, roots, batch_graph->assignments.items[i].value);
    }
    return feed_create(loop->arena, loop->run->session, &loop->batches, loop->run->ranks, loop->run->step, loop->steps,
                       &roots, &loop->substitutions);
}

static void plan_assignments(Loop *loop, BatchGraph *batch_graph) {
    const Assignments *assignments = &batch_graph->assignments;
    Target *targets = NEW_ARRAY(loop->arena, Target, assignments->count);
    for (int i = 0; i < assignments->count; i++)
        targets[i] = (Target){assignments->items[i].value, assignments->items[i].variable->slot};
    if (!(batch_graph->assign = plan_create(loop->arena, loop->run->session, targets, assignments->count, PLAN_UPDATE)))
        graph_escape(loop->run->graph, BUILD_FAILED);
}

static void build_plans(void *context) {
    Loop *loop = context;
    Run *run = loop->run;
    const Stage *stage = loop->stage;
    loop->book = logbook_open(loop->arena, run, stage->name,
                              stage->log_every ? lower_integer(run, stage->log_every, "log_every", 1) : 1);
    for (int i = 0; i < stage->logs.count; i++)
        logbook_column(&loop->book, stage->logs.items[i].name);
    for (int kind = 0; kind < batch_kinds(loop); kind++) {
        batching_choose(run, &loop->batches, kind);
        lower_extras(loop, &loop->batch_graphs[kind]);
    }
    loop_choose_watched(loop);
    make_live(loop);
    run->graph->where = stage->minimize->where;
    loop->evaluation =
        (Evaluation){loop->arena, run, &loop->book, &loop->batches, loop->batches.items ? create_feed(loop) : NULL};
    for (int kind = 0; kind < batch_kinds(loop); kind++) {
        BatchGraph *batch_graph = &loop->batch_graphs[kind];
        run->session->phase = loop->evaluating;
        evaluation_build(&loop->evaluation, kind, &batch_graph->scalars, 1 + stage->logs.count,
                         &batch_graph->objective.gradients);
        run->session->phase = loop->updating;
        if (batch_graph->assignments.count > 0)
            plan_assignments(loop, batch_graph);
    }
    loop->preview = stage->preview ? preview_create(loop->arena, run, stage) : NULL;
}

static bool begin_script(Loop *loop) {
    const Variables *trained = loop->trained;
    ScriptVariable *variables = NEW_ARRAY(loop->arena, ScriptVariable, trained->count);
    for (int i = 0; i < trained->count; i++) {
        const Variable *variable = trained->items[i];
        gp_type type = variable->slot->type;
        if (gp_is_complex(type.dtype) && type.rank == GP_MAX_RANK) {
            report_mistake(loop->run->graph->diagnostics, variable->definition->where,
                           "as real pairs, '%s' is beyond the limit of rank %d", variable->name, GP_MAX_RANK);
            return false;
        }
        if (gp_is_complex(type.dtype))
            type.shape[type.rank++] = 2, type.dtype = gp_real_dtype(type.dtype);
        variables[i] =
            (ScriptVariable){variable->name, {type, variable->data}, evaluation_gradient(&loop->evaluation, i),
                             variable->min,  variable->max,          gp_is_complex(variable->slot->type.dtype)};
    }
    loop->run->graph->label = "optimiser";
    return script_begin(loop->script, variables, trained->count);
}

/* The script and the objective are independent, so mistakes in both are found at once. */
static Outcome prepare(Loop *loop) {
    Run *run = loop->run;
    Location where = loop->stage->where;
    Outcome script = run_try(run, where, load_script, loop), objective = run_try(run, where, lower_objectives, loop);
    Outcome options = script == BUILT && run->steps ? run_try(run, where, lower_options, loop) : script;
    if (script == BUILT && !run->steps)
        options_check_unrun(run, loop->stage);
    Outcome plans = objective == BUILT ? run_try(run, where, build_plans, loop) : objective;
    if (options == BUILD_FAILED || plans == BUILD_FAILED)
        return BUILD_FAILED;
    return options == BUILT && plans == BUILT ? outcome_of(begin_script(loop)) : BUILD_UNKNOWN;
}

/* `until` is tested before the update, so that it holds for the values that the stage leaves. */
static Outcome test_until(Loop *loop) {
    Device *device = loop->run->session->device;
    uint8_t reached = 0;
    if (host_evaluate(loop, true, &(Stored){0}) != BUILT)
        return BUILD_FAILED;
    device->ops->download(device, &reached, evaluation_scalar(&loop->evaluation, loop->evaluation.scalars - 1).data,
                          sizeof reached);
    if (reached)
        loop->stopped = "its 'until' condition holds";
    return BUILT;
}

static Outcome update(Loop *loop) {
    Run *run = loop->run;
    Evaluation *evaluation = &loop->evaluation;
    if (!options_update(&loop->options))
        return BUILD_FAILED;
    Outcome outcome = script_step(loop->script, run->step_now, loop->options.values.items,
                                  run->step_now ? loop->options.changing : loop->options.values.count);
    if (outcome == BUILT && !evaluation->recorded)
        outcome = host_evaluate(loop, false, &(Stored){0});
    Plan *assign = loop->batch_graphs[loop->kind].assign;
    if (outcome == BUILT && assign && (outcome = script_flush(loop->script, NO_CLAMP)) == BUILT) {
        run_upload_step(run);
        host_changed(loop, true);
        outcome = outcome_of(plan_run(assign, loop->assigned.items));
    }
    return outcome == BUILT
               ? script_flush(loop->script, evaluation->has_loss && !evaluation->uses_step ? CLAMP_IF_OUTSIDE : CLAMP)
               : outcome;
}

static bool report_notices(const Loop *loop) {
    for (int kind = 0; kind < BATCH_KINDS; kind++) {
        const Workload *work = &loop->evaluation.workloads[kind];
        Plan *plans[] = {work->full, work->forward, loop->batch_graphs[kind].assign};
        for (int i = 0; i < COUNT_OF(plans); i++)
            if (plans[i] && !plan_report_notices(plans[i]))
                return false;
    }
    return true;
}

static bool fetch_history(Loop *loop, bool finished) {
    const gp_listener *listener = loop->run->graph->diagnostics->listener;
    if (!wait(loop) || !report_notices(loop))
        return false;
    logbook_fetch(&loop->book);
    if (listener->progress)
        listener->progress(listener->context,
                           &(gp_progress){loop->stage->name, loop->book.first_step, loop->steps, loop->book.last_loss,
                                          clock_seconds() - loop->began, finished, .first = loop->first_step});
    return !loop->preview || preview_refresh(loop->preview, finished);
}

/* After a warm-up, a profile times each kernel for a few steps, and then whole steps undisturbed. */
static void profile_step(Loop *loop, int64_t step) {
    Session *session = loop->run->session;
    int64_t first = loop->steps > 2 * (int64_t)WARM_UP_STEPS ? WARM_UP_STEPS : 1, half = (loop->steps - first + 1) / 2;
    int64_t end = first + (half < PROFILED_STEPS ? half : PROFILED_STEPS);
    session->timing = step >= first && step < end;
    if (step >= end && loop->events.count <= TIMED_STEPS)
        PUSH(loop->arena, loop->events, session->device->ops->record_event(session->device, loop->arena));
}

static void finish_profile(Loop *loop) {
    Session *session = loop->run->session;
    for (int i = 1; i < loop->events.count; i++)
        PUSH(loop->run->arena, loop->book.history->step_seconds,
             session->device->ops->seconds_between(session->device, loop->events.items[i - 1], loop->events.items[i]));
    session->timing = true;
}

static bool begin_step(Loop *loop, int64_t step) {
    loop->run->step_now = step, loop->waited = false;
    loop->kind = loop->batches.items ? batches_shard(&loop->batches, step, 0).kind : FULL_BATCH;
    return evaluation_begin_step(&loop->evaluation);
}

static Outcome run_steps(Loop *loop) {
    Run *run = loop->run;
    bool dry = run_is_dry(run), profiling = run->job->request->profile && !dry;
    double fetched = loop->began = clock_seconds();
    for (int64_t step = loop->first_step, rows = 1;
         step < (dry && loop->steps > DRY_STEPS ? DRY_STEPS : loop->steps) && !loop->stopped; step++) {
        if (profiling)
            profile_step(loop, step);
        if (!begin_step(loop, step))
            return BUILD_FAILED;
        Outcome outcome = loop->stage->until ? test_until(loop) : BUILT;
        if (outcome != BUILT || (!loop->stopped && (outcome = update(loop)) != BUILT))
            return outcome;
        const bool goes_on = !dry && !loop->stopped && step < loop->steps - 1;
        const CheckpointAction action = goes_on ? checkpoint_action_agreed(&run->checkpoints->partials) : CARRY_ON;
        if ((++loop->book.rows < rows && action == CARRY_ON) || !goes_on)
            continue;
        if (!fetch_history(loop, false) || (action != CARRY_ON && !loop_save(loop, action)))
            return BUILD_FAILED;
        double now = clock_seconds();
        rows *= rows < LOG_ROWS && action == CARRY_ON && now - fetched < SECONDS_BETWEEN_FETCHES ? 2 : 1;
        fetched = now;
    }
    if (profiling)
        finish_profile(loop);
    return dry ? BUILT : outcome_of(fetch_history(loop, true));
}

bool stage_optimise(Run *run, const Stage *stage) {
    Arena *arena = arena_create(run->arena);
    Loop loop = {arena,
                 run,
                 stage,
                 text_format(run->session->arena, "%s: evaluation", stage->name),
                 text_format(run->session->arena, "%s: update", stage->name),
                 .substitutions = {.arena = arena}};
    const char *phase = run->session->phase;
    run->step_now = 0, run->steps = NULL;
    run->session->substitutions = &loop.substitutions;
    Outcome outcome = prepare(&loop);
    run_charge(run, text_format(arena, "%s: constants and plans", stage->name));
    PartialResults *partials = run->session->partials;
    run->session->partials = NULL; /* within a step, nothing can be saved */
    if (outcome == BUILT)
        outcome = loop_restore(&loop) ? run_steps(&loop) : BUILD_FAILED;
    run->incomplete |= outcome == BUILD_UNKNOWN;
    run->session->phase = phase, run->session->substitutions = NULL, run->session->expected_runs = 0;
    if (outcome == BUILT && !run_is_dry(run)) {
        if (loop.stopped)
            report_note(run->graph->diagnostics, "%s: stopped at step %lld: %s", stage->name, (long long)run->step_now,
                        loop.stopped);
        loop.book.history->evaluations += loop.evaluation.count;
        run_begin_stage(run);
        outcome = run_try(run, stage->where, loop_judge, &loop);
    }
    run->session->partials = partials;
    run_charge(run, text_format(arena, "%s: steps", stage->name));
    arena_destroy(arena);
    return outcome != BUILD_FAILED;
}
