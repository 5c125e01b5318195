#include "commands/driver.h"

#include "comm/one_rank.h"
#include "comm/rank_group.h"
#include "commands/run_in_memory.h"
#include "commands/run_or_resume.h"
#include "commands/sweep.h"
#include "core/hash.h"
#include "core/path.h"
#include "lower/first_values.h"
#include "lower/name_check.h"
#include "plan/print.h"
#include "recipe/scalar.h"
#include "solve/gradcheck.h"
#include "solve/optimise.h"
#include "solve/stages.h"
#include "store/directory.h"

typedef struct {
    Command *command;
    Model *model;
    Context *context;
    SweepPoints points;
    int first, end; /* the points that this job runs */
    const char *directory;
    bool **used;            /* by point and definition: the variables that the dry pass needed */
    int shared_values;      /* how many of the graph's values the first point made; later points keep them */
    int64_t peak_bytes;     /* of the device, in the largest dry pass */
    gp_status refusal;      /* of the runs whose check failed, while others passed */
    Text *warnings, *notes; /* by point */
    Text printed;
} Driver;

static bool writes_results(const Command *command) {
    return (command->request->command == GP_RUN && !command->request->in_memory) ||
           command->request->command == GP_SWEEP;
}

static bool survives_failures(const Driver *d) {
    return d->command->request->command == GP_SWEEP || (writes_results(d->command) && d->end - d->first > 1);
}

const char *command_directory(const Command *command) {
    const char *given = command->request->directory;
    return given && given[0] ? path_join(command->context->arena, NULL, given)
                             : path_join(command->context->arena, "runs",
                                         path_stem(command->context->arena, command->request->subject));
}

static const char *directory_of(const Driver *d, const SweepPoint *point) {
    return point->name && !d->command->original ? path_join(d->context->arena, d->directory, point->name)
                                                : d->directory;
}

static void print_plan(void *observer, const char *phase, const Plan *plan) {
    Driver *d = observer;
    if (plan->steps.count == 0)
        return;
    if (d->command->request->command == GP_GRAPH_AS_DOT) {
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
    Arena *arena = arena_create(d->context->arena);
    d->context->diagnostics->muted = true;
    outputs_lower(lowering_create(arena, d->model,
                                  session_create(arena, d->model->graph, device_open_dry(arena, backend), (Debug){0}),
                                  point),
                  &(Outputs){0});
    d->context->diagnostics->muted = false;
    arena_destroy(arena);
}

static void check_directory(const Driver *d, RunDirectory *run_dir, const Outputs *outputs) {
    const char *directory = run_dir->path;
    const char *link = directory == d->directory
                           ? NULL
                           : path_link_out_of(run_dir->arena, d->directory,
                                              path_join(run_dir->arena, run_dir->point->name, RESULT_NAME));
    if (link)
        report_mistake(d->context->diagnostics, NOWHERE,
                       "'%s' is a link that leads out of the run's directory; remove it", link);
    else if (directory_is_free(d->command, directory, false) && !(d->command->resumes && run_is_finished(run_dir)))
        directory_has_room(run_dir, outputs);
}

static RunDirectory *begin_pass(const Driver *d, Arena *arena, Session *session, const SweepPoint *point,
                                const Ranks *ranks) {
    Solver *solver = solver_create(lowering_create(arena, d->model, session, point), d->context, ranks);
    return run_directory_create(d->command, solver, d->command->request->in_memory ? NULL : directory_of(d, point));
}

static void dry_pass(Driver *d, const SweepPoint *point, gp_backend backend, bool *used) {
    const gp_command kind = d->command->request->command;
    if (d->model->recipe->stages.count > 0)
        look_ahead(d, point, backend);
    Arena *arena = arena_create(d->context->arena);
    Device *dry = device_open_dry(arena, backend);
    dry->compiles = d->context->debug.compile;
    RunDirectory *run_dir =
        begin_pass(d, arena, session_create(arena, d->model->graph, dry, d->context->debug), point, &ONE_RANK);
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
    if (outputs_lower(lowering, &outputs) && outputs_compute(run_dir, &outputs) && writes_results(d->command) &&
        d->context->rank_group->world.rank == 0 && d->context->diagnostics->errors == 0)
        check_directory(d, run_dir, &outputs);
    if (kind == GP_LIST_POINTS)
        text_add(&d->printed, "%s\n", point->name ? point->name : "");
    if (kind == GP_CHECK)
        print_shapes(d, lowering, &outputs);
    for (int i = 0; i < lowering->state->variables.count; i++)
        used[lowering->state->variables.items[i]->definition->index] = true;
    d->peak_bytes = MAX(run_dir->session->device->peak_bytes, d->peak_bytes);
    arena_destroy(arena);
}

static bool real_pass(const Driver *d, Session *session, const Ranks *ranks, int index) {
    Arena *arena = arena_create(d->context->arena);
    RunDirectory *run_dir = begin_pass(d, arena, session, &d->points.items[index], ranks);
    Lowering *lowering = run_dir->solver->lowering;
    lowering->shapes = NEW_ARRAY(arena, const char *, lowering->root.names->all.count);
    d->context->diagnostics->warnings = &d->warnings[index];
    d->context->diagnostics->notes = &d->notes[index];
    session->timing = d->command->request->profile;
    session->timings.count = 0;
    bool ok = writes_results(d->command) ? run_or_resume(run_dir, d->used[index])
              : d->command->request->command == GP_RUN
                  ? run_in_memory(run_dir, d->used[index])
                  : first_values_define(lowering, d->used[index]) && gradcheck(run_dir->solver);
    session_forget_derived(session);
    session_forget_from(session, d->shared_values);
    arena_destroy(arena);
    return ok;
}

static Device *open_device(Context *context, DeviceChoice choice) {
    const char *why = NULL;
    context->diagnostics->warnings = &context->warnings;
    Device *device = choice.backend == GP_CUDA
                         ? device_open_cuda(context->arena, choice.ordinal, context->rank_group->world.local_rank, &why)
                         : NULL;
    if (why && choice.required) {
        report_mistake(context->diagnostics, NOWHERE, "cannot use the GPU: %s", why);
        return NULL;
    }
    if (why)
        report_warning(context->diagnostics, NOWHERE, "running on the CPU, as the GPU cannot be used: %s", why);
    return device ? device : device_open_cpu(context->arena);
}

/* The other runs go on, if the failure has left nothing else broken. */
static bool can_go_on(const Driver *d, Session *session, const Ranks *ranks) {
    Device *device = session->device;
    if (!survives_failures(d) || d->context->diagnostics->status == GP_STOPPED || ranks->count > 1 || device->error)
        return false;
    device_fill(device, device->flags, 0, sizeof *device->flags);
    return true;
}

/* Ranks split into as many groups as there are runs to give them, and each group shares its runs' work. */
static void run_points(Driver *d, Session *session) {
    Diagnostics *diagnostics = d->context->diagnostics;
    const Ranks *world = &d->context->rank_group->world;
    const int groups = MIN(world->count, d->end - d->first);
    const Ranks ranks = ranks_split(d->context->arena, world, world->rank % groups);
    gp_status status = d->refusal;
    d->context->rank_group->speaks = ranks.rank == 0;
    for (int i = d->first + world->rank % groups; i < d->end && status != GP_STOPPED; i += groups) {
        if (d->points.items[i].failed || real_pass(d, session, &ranks, i))
            continue;
        const bool stopped = diagnostics->status == GP_STOPPED;
        if (!stopped && !can_go_on(d, session, &ranks))
            return;
        if (!stopped)
            report_note(diagnostics, "%s failed", d->points.items[i].name);
        status = MAX(diagnostics->status, status);
        d->points.items[i].failed = !stopped;
        diagnostics->status = GP_DONE;
        diagnostics->errors = 0;
        diagnostics->muted = false;
    }
    status = (gp_status)ranks_max(world, status);
    for (int i = d->first; status != GP_DONE && i < d->end; i++)
        d->points.items[i].failed = ranks_max(world, d->points.items[i].failed);
    for (int i = d->first; d->refusal != GP_DONE && i < d->end; i++)
        if (d->points.items[i].failed && !d->used[i])
            report_note(diagnostics, "%s was refused; the others have run", d->points.items[i].name);
    if (d->command->request->command == GP_SWEEP && world->rank == 0 &&
        !sweep_write_table(d->model, d->directory, &d->points, !d->command->request->point))
        return;
    d->context->rank_group->agreed = diagnostics->errors == 0;
    diagnostics->status = diagnostics->errors ? diagnostics->status : status;
}

/* Ranks that differ would neither repeat each other's bits nor stay in step. */
static bool ranks_are_alike(const Driver *d, const Device *device) {
    const Ranks *world = &d->context->rank_group->world;
    if (world->count == 1)
        return true;
    const Provenance own = provenance_sample(d->context->arena, d->command, &d->points.items[d->first], device);
    for (FactKind kind = FACTS_PLATFORM; kind <= FACTS_INPUTS; kind++) {
        uint64_t hash = 0;
        uint64_t first;
        for (int i = 0; i < own.facts[kind].count; i++)
            hash =
                hash_text(hash_number(hash, (uint64_t)own.facts[kind].items[i].bytes), own.facts[kind].items[i].text);
        first = hash;
        ranks_broadcast(world, &first, sizeof first, 0);
        if (first == hash)
            continue;
        report_mistake(d->context->diagnostics, NOWHERE, "this rank has another %s than rank 0",
                       kind == FACTS_PLATFORM  ? "build or device"
                       : kind == FACTS_INPUTS  ? "input file"
                       : kind == FACTS_SOURCES ? "recipe or script"
                                               : "param or setting");
        return false;
    }
    return true;
}

static void real_passes(Driver *d, DeviceChoice choice) {
    if (writes_results(d->command) && d->context->rank_group->world.rank == 0)
        hasher_start(d->model->inputs->hasher); /* a GPU takes a while to open */
    Device *device = open_device(d->context, choice);
    if (!device || !ranks_are_alike(d, device))
        return;
    if (device->capacity > 0 && d->peak_bytes > device->capacity) {
        report_failure(d->context->diagnostics, NOWHERE, "out of memory: this run needs %s (%lld bytes), and %s has %s",
                       text_of_bytes(d->context->arena, d->peak_bytes), (long long)d->peak_bytes, device->name,
                       text_of_bytes(d->context->arena, device->capacity));
        return;
    }
    device->stream.unordered = d->command->request->unordered;
    run_points(d, session_create(d->context->arena, d->model->graph, device, d->context->debug));
}

/* A result holds one run, so of several a rerun makes only that one. */
static void keep_recorded_point(Driver *d) {
    SweepPoints *points = &d->points;
    const char *name = provenance_fact(d->command->original, FACTS_COMMAND, "variant");
    for (int i = 0; name && i < points->count; i++)
        if (points->items[i].name && text_equal(points->items[i].name, name)) {
            points->items[0] = points->items[i];
            points->count = 1;
        }
    if (points->count > 1)
        report_mistake(d->context->diagnostics, NOWHERE, "a rerun makes one run, but these params make %d",
                       points->count);
}

static void choose_points(Driver *d) {
    const gp_job *request = d->command->request;
    int64_t chosen = 0;
    d->end = d->points.count;
    if (request->command == GP_SWEEP && !d->points.items[0].name && d->context->diagnostics->errors == 0)
        report_mistake(d->context->diagnostics, NOWHERE, "say what to sweep: --over name=a,b,c");
    else if (request->point && (!scalar_to_integer(request->point, &chosen) || chosen < 0 || chosen >= d->points.count))
        report_mistake(d->context->diagnostics, NOWHERE, "--point must be from 0 to %d, not '%s'", d->points.count - 1,
                       request->point);
    else if (request->point) {
        d->first = (int)chosen;
        d->end = d->first + 1;
    }
    if (request->command == GP_SWEEP)
        sweep_has_room(d->model, d->directory);
}

/* Of the runs that a list of files makes, one that is refused costs only itself. A sweep must be right as a whole. */
static void dry_passes(Driver *d, gp_backend backend) {
    Diagnostics *diagnostics = d->context->diagnostics;
    const bool are_apart = survives_failures(d) && d->command->request->command == GP_RUN && diagnostics->errors == 0;
    int passed = 0;
    d->used = NEW_ARRAY(d->context->arena, bool *, d->points.count);
    d->warnings = NEW_ARRAY(d->context->arena, Text, d->points.count);
    d->notes = NEW_ARRAY(d->context->arena, Text, d->points.count);
    for (int i = d->first; i < d->end && (i == d->first || diagnostics->errors == 0); i++) {
        d->used[i] = NEW_ARRAY(d->context->arena, bool, d->model->recipe->names.all.count);
        d->warnings[i].arena = d->context->arena;
        d->notes[i].arena = d->context->arena;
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

void driver_run(Command *command, DeviceChoice choice) {
    const gp_job *request = command->request;
    Driver d = {command,
                command->model,
                command->context,
                params_read(command->model, request),
                .directory = command_directory(command),
                .printed = {.arena = command->context->arena}};
    if (command->original)
        keep_recorded_point(&d);
    choose_points(&d);
    if (request->command == GP_LIST_POINTS)
        text_add(&d.printed, "%s\n", d.directory);
    names_check(command->model);
    dry_passes(&d, choice.backend);
    if (command->context->diagnostics->errors > 0)
        return;
    if (request->command == GP_RUN || request->command == GP_SWEEP || request->command == GP_GRADCHECK)
        real_passes(&d, choice);
    else
        report_output(command->context->diagnostics,
                      text_format(command->context->arena,
                                  request->command == GP_GRAPH_AS_DOT ? "digraph recipe {\n%s}\n" : "%s",
                                  text_string(&d.printed)));
}
