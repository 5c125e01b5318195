#include "solve/script_host.h"

#include "core/clock.h"
#include "core/hash.h"
#include "lower/calls.h"
#include "solve/products.h"
#include "solve/script_blocks.h"

#include <math.h>

/* A checkpoint can be made only between steps. So a run that is asked to stop lets its step finish, unless that goes
 * on for much longer than the others did while the script keeps coming round. */
Outcome host_carry_on(void *context) {
    enum { MOST_CALLS = 200, GRACE_SECONDS = 5, GRACE_STEPS = 3 };
    Loop *loop = context;
    Solver *solver = loop->solver;
    if (!solver->stop || !*solver->stop)
        return BUILT;
    if (loop->calls_since++ == 0)
        loop->asked_to_stop = clock_seconds();
    const int64_t done = solver->state->step_now - loop->first_step;
    const double step_seconds = done > 0 ? (loop->asked_to_stop - loop->began) / (double)done : 0;
    if (loop->calls_since < MOST_CALLS ||
        clock_seconds() - loop->asked_to_stop < fmax(GRACE_SECONDS, GRACE_STEPS * step_seconds))
        return BUILT;
    report_failure(solver->graph->diagnostics, loop->stage->optimizer->where,
                   "the run was asked to stop, but step %lld of stage '%s' does not end, so it has no new checkpoint; "
                   "does the script loop for ever?",
                   (long long)solver->state->step_now, loop->stage->name);
    return BUILD_FAILED;
}

Outcome host_evaluate(void *context, bool with_gradient, Stored *loss) {
    Loop *loop = context;
    if (host_carry_on(loop) != BUILT)
        return BUILD_FAILED;
    *loss = evaluation_scalar(&loop->evaluation, 0);
    loop->solver->session->phase = loop->evaluating;
    bool ok = evaluation_run(&loop->evaluation, with_gradient);
    loop->solver->session->phase = loop->updating;
    return outcome_of(ok);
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

void host_changed(void *context, bool variables) {
    Loop *loop = context;
    Evaluation *evaluation = &loop->evaluation;
    loop->changes += variables;
    evaluation->has_gradients = false;
    evaluation->has_loss &= !variables;
    evaluation->guarded |= variables && evaluation->recorded; /* what follows in this step is only a trial */
}

static Outcome host_wait(void *context) {
    Loop *loop = context;
    return outcome_of(host_carry_on(loop) == BUILT && (loop->waited || loop_wait(loop)));
}

static Term host_call_block(void *context, Arena *arena, const char *name, const Argument *arguments, int count) {
    return lower_shipped_block(((Loop *)context)->solver->lowering, arena, name, arguments, count);
}

static const Source *host_find_module(void *context, const char *name, Location asked_at) {
    const Loop *loop = context;
    return optimiser_module(loop->solver->lowering, loop->source, loop->stage, name, asked_at);
}

static const char *const *block_names(Arena *arena, const Recipe *recipe) {
    const char **names = NEW_ARRAY(arena, const char *, recipe->blocks.count + 1);
    for (int i = 0; i < recipe->blocks.count; i++)
        names[i] = recipe->blocks.items[i]->name;
    return names;
}

void loop_load_script(void *context) {
    Loop *loop = context;
    Solver *solver = loop->solver;
    const Model *model = solver->lowering->model;
    loop->block_calls.arena = loop->arena;
    loop->host = (ScriptHost){.context = loop,
                              .evaluate = host_evaluate,
                              .value = loop_value,
                              .find_product = loop_find_product,
                              .run_product = loop_run_product,
                              .log = host_log,
                              .stop = host_stop,
                              .changed = host_changed,
                              .wait = host_wait,
                              .carry_on = host_carry_on,
                              .call_block = host_call_block,
                              .block_names = block_names(loop->arena, model->library),
                              .call_own_block = loop_call_own_block,
                              .own_block_names = block_names(loop->arena, model->recipe),
                              .find_module = host_find_module,
                              .resumable = solver->resumable};
    loop->source = optimiser_source(solver->lowering, loop->stage);
    uint64_t key = hash_number(hash_text(model->seed, loop->stage->name), (uint64_t)solver->state->stages_run++);
    if (!(loop->script = script_load(loop->arena, solver->session, loop->source, &loop->host, key)))
        graph_escape(solver->graph, BUILD_FAILED);
}
