#include "commands/dry_pass.h"

#include "comm/one_rank.h"
#include "commands/run_or_resume.h"
#include "core/path.h"
#include "lower/first_values.h"
#include "plan/print.h"
#include "solve/optimise.h"
#include "solve/stages.h"
#include "store/directory.h"

static void print_plan(void *observer, const char *phase, const Plan *plan) {
    Driver *d = observer;
    if (plan->steps.count == 0)
        return;
    if (d->job->command == GP_GRAPH_AS_DOT) {
        plan_print_dot(plan, phase, &d->printed);
        return;
    }
    text_add(&d->printed, "%s%s\n", phase, plan->mode == PLAN_ONCE ? " (computed once)" : "");
    plan_print_text(plan, &d->printed);
}

static void print_shapes(Driver *d, const Lowering *lowering, const Outputs *outputs) {
    static const char *const sections[] = {[DEFINES_PARAM] = "params",
                                           [DEFINES_INPUT] = "inputs",
                                           [DEFINES_VARIABLE] = "variables",
                                           [DEFINES_NODE] = "graph"};
    const Namespace *names = lowering->root.names;
    if (lowering->point->name)
        text_add(&d->printed, "# %s\n", lowering->point->name);
    for (DefinitionKind kind = DEFINES_PARAM; kind <= DEFINES_NODE; kind++) {
        for (int i = 0, shown = 0; i < names->all.count; i++) {
            if (names->all.items[i]->kind != kind || !lowering->shapes[i])
                continue;
            if (shown++ == 0)
                text_add(&d->printed, "%s:\n", sections[kind]);
            text_add(&d->printed, "  %s: %s\n", names->all.items[i]->name, lowering->shapes[i]);
        }
    }
    const Device *device = lowering->session->device;
    text_add(&d->printed, "outputs:\n%smemory: %s%s (%lld bytes) on %s\n", text_string(&outputs->shapes),
             lowering->incomplete ? "? at least " : "", text_of_bytes(lowering->arena, device->peak_bytes),
             (long long)device->peak_bytes, device->name);
}

/* Builds the outputs' graph ahead of the stages, so that a constant which both need is kept, not computed twice. */
static void look_ahead(Driver *d, const SweepPoint *point, gp_backend backend) {
    Arena *arena = arena_create(d->arena);
    d->diagnostics->muted = true;
    Session *session = session_create(arena, d->model->graph, device_open_dry(arena, backend), (Debug){0});
    outputs_lower(lowering_create(arena, d->model, session, point), &(Outputs){0});
    d->diagnostics->muted = false;
    arena_destroy(arena);
}

static void check_directory(const Driver *d, RunDirectory *run_dir, const Outputs *outputs) {
    const char *directory = run_dir->path;
    const char *link = directory == d->directory
                           ? NULL
                           : path_link_out_of(run_dir->arena, d->directory,
                                              path_join(run_dir->arena, run_dir->point->name, RESULT_NAME));
    if (link)
        report_mistake(d->diagnostics, NOWHERE, "'%s' is a link that leads out of the run's directory; remove it",
                       link);
    else if (directory_is_free(d->command, directory, false) && !(d->command->resumes && run_is_finished(run_dir)))
        directory_has_room(run_dir, outputs);
}

static void dry_pass(Driver *d, const SweepPoint *point, gp_backend backend, bool *used) {
    const gp_command kind = d->job->command;
    if (d->model->recipe->stages.count > 0)
        look_ahead(d, point, backend);
    Arena *arena = arena_create(d->arena);
    Device *dry = device_open_dry(arena, backend);
    dry->compiles = d->command->context->debug.compile;
    RunDirectory *run_dir = driver_begin_pass(
        d, arena, session_create(arena, d->model->graph, dry, d->command->context->debug), point, &ONE_RANK);
    Lowering *lowering = run_dir->solver->lowering;
    if (kind == GP_GRAPH_AS_TEXT || kind == GP_GRAPH_AS_DOT) {
        run_dir->session->observe = print_plan;
        run_dir->session->observer = d;
    }
    if (kind == GP_CHECK)
        lowering->shapes = NEW_ARRAY(arena, const char *, lowering->root.names->all.count);

    Outputs outputs;
    first_values_define(lowering, used);
    stages_run(run_dir->solver, &d->model->recipe->stages, stage_optimise);
    if (outputs_lower(lowering, &outputs) && outputs_compute(run_dir, &outputs) && driver_writes_results(d) &&
        d->rank_group->world.rank == 0 && d->diagnostics->errors == 0)
        check_directory(d, run_dir, &outputs);
    if (kind == GP_LIST_POINTS)
        text_add(&d->printed, "%s\n", point->name ? point->name : "");
    if (kind == GP_CHECK)
        print_shapes(d, lowering, &outputs);
    FOR_EACH (Variable *variable, lowering->state->variables)
        used[variable->definition->index] = true;
    d->peak_bytes = MAX(run_dir->session->device->peak_bytes, d->peak_bytes);
    arena_destroy(arena);
}

/* Of the runs that a list of files makes, one that is refused costs only itself. A sweep must be right as a whole. */
void dry_passes(Driver *d, gp_backend backend) {
    Diagnostics *diagnostics = d->diagnostics;
    const bool are_apart = driver_survives_failures(d) && d->job->command == GP_RUN && diagnostics->errors == 0;
    int passed = 0;
    d->used = NEW_ARRAY(d->arena, bool *, d->points.count);
    d->warnings = NEW_ARRAY(d->arena, Text, d->points.count);
    d->notes = NEW_ARRAY(d->arena, Text, d->points.count);
    for (int i = d->first; i < d->end && (i == d->first || diagnostics->errors == 0); i++) {
        d->used[i] = NEW_ARRAY(d->arena, bool, d->model->recipe->names.all.count);
        d->warnings[i].arena = d->arena;
        d->notes[i].arena = d->arena;
        diagnostics->warnings = &d->warnings[i];
        diagnostics->notes = &d->notes[i];
        dry_pass(d, &d->points.items[i], backend, d->used[i]);
        if (passed == 0)
            d->shared_values = d->model->graph->values.count;
        passed += diagnostics->errors == 0;
        if (are_apart && diagnostics->errors > 0 && (passed > 0 || i + 1 < d->end)) {
            d->refusal = diagnostics->status;
            d->points.items[i].failed = true;
            d->used[i] = NULL;
            diagnostics->status = GP_DONE;
            diagnostics->errors = 0;
        }
    }
}
