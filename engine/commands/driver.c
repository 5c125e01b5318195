/* The commands that take a recipe. Each makes a dry pass through it first. */
#include "core/hash.h"
#include "core/path.h"
#include "input/input_log.h"
#include "recipe/scalar.h"
#include "store/directory.h"

typedef struct {
    Job *job;
    SweepPoints points;
    int first, end; /* those that this job runs */
    const char *directory;
    bool **used;       /* by variant and definition: the variables that it needs */
    int shared_values; /* those of the first run, which later ones may find again */
    int64_t peak_bytes;
    gp_status refusal;      /* of the runs whose check failed, while others passed */
    Text *warnings, *notes; /* by variant */
    Text printed;
} Driver;

static bool writes_results(const Job *job) {
    return (job->request->command == GP_RUN && !job->request->in_memory) || job->request->command == GP_SWEEP;
}

static bool survives_failures(const Driver *d) {
    return d->job->request->command == GP_SWEEP || (writes_results(d->job) && d->end - d->first > 1);
}

const char *job_directory(Job *job) {
    const char *given = job->request->directory;
    return given && given[0] ? path_join(job->arena, NULL, given)
                             : path_join(job->arena, "runs", path_stem(job->arena, job->request->subject));
}

static const char *directory_of(const Driver *d, const SweepPoint *point) {
    return point->name && !d->job->original ? path_join(d->job->arena, d->directory, point->name) : d->directory;
}

static void print_plan(void *observer, const Plan *plan) {
    Driver *d = observer;
    const char *phase = plan->session->phase;
    if (plan->steps.count == 0)
        return;
    if (d->job->request->command == GP_GRAPH_AS_DOT) {
        plan_print_dot(plan, phase, &d->printed);
        return;
    }
    text_add(&d->printed, "%s%s\n", phase, plan->mode == PLAN_ONCE ? " (computed once)" : "");
    plan_print_text(plan, &d->printed);
}

static void print_shapes(Driver *d, const Run *run, const Outputs *outputs) {
    static const char *const sections[] = {[DEFINES_PARAM] = "params",
                                           [DEFINES_INPUT] = "inputs",
                                           [DEFINES_VARIABLE] = "variables",
                                           [DEFINES_NODE] = "graph"};
    const Namespace *names = run->root.names;
    if (run->point->name)
        text_add(&d->printed, "# %s\n", run->point->name);
    for (DefinitionKind kind = DEFINES_PARAM; kind <= DEFINES_NODE; kind++) {
        for (int i = 0, shown = 0; i < names->all.count; i++) {
            if (names->all.items[i]->kind != kind || !run->shapes[i])
                continue;
            if (shown++ == 0)
                text_add(&d->printed, "%s:\n", sections[kind]);
            text_add(&d->printed, "  %s: %s\n", names->all.items[i]->name, run->shapes[i]);
        }
    }
    const Device *device = run->session->device;
    text_add(&d->printed, "outputs:\n%smemory: %s%s (%lld bytes) on %s\n", text_string(&outputs->shapes),
             run->incomplete ? "? at least " : "", text_of_bytes(run->arena, device->peak_bytes),
             (long long)device->peak_bytes, device->name);
}

/* Builds the outputs' graph ahead of the stages, so that a constant which both need is kept, not computed twice. */
static void look_ahead(Driver *d, const SweepPoint *point, gp_backend backend) {
    Job *job = d->job;
    Arena *arena = arena_create(job->arena);
    job->diagnostics->muted = true;
    outputs_lower(
        run_create(arena, job, session_create(arena, job->graph, device_open_dry(arena, backend), (Debug){0}), point),
        &(Outputs){0});
    job->diagnostics->muted = false;
    arena_destroy(arena);
}

static void check_directory(const Driver *d, Run *run, const Outputs *outputs) {
    Job *job = d->job;
    const char *directory = directory_of(d, run->point);
    const char *link =
        directory == d->directory
            ? NULL
            : path_link_out_of(run->arena, d->directory, path_join(run->arena, run->point->name, RESULT_NAME));
    if (link)
        report_mistake(job->diagnostics, NOWHERE, "'%s' is a link that leads out of the run's directory; remove it",
                       link);
    else if (directory_is_free(job, directory, false) && !(job->resumes && run_is_finished(run, directory)))
        directory_has_room(run, directory, outputs);
}

static void dry_pass(Driver *d, const SweepPoint *point, gp_backend backend, bool *used) {
    Job *job = d->job;
    gp_command command = job->request->command;
    if (job->recipe->stages.count > 0)
        look_ahead(d, point, backend);
    Arena *arena = arena_create(job->arena);
    Device *dry = device_open_dry(arena, backend);
    dry->compiles = job->debug.compile;
    Run *run = run_create(arena, job, session_create(arena, job->graph, dry, job->debug), point);
    if (command == GP_GRAPH_AS_TEXT || command == GP_GRAPH_AS_DOT)
        run->session->observe = print_plan, run->session->observer = d;
    if (command == GP_CHECK)
        run->shapes = NEW_ARRAY(arena, const char *, run->root.names->all.count);

    Outputs outputs;
    first_values_define(run, used);
    stages_run(run, &job->recipe->stages, stage_optimise);
    if (outputs_lower(run, &outputs) && outputs_compute(run, &outputs) && writes_results(job) &&
        job->rank_group->world.rank == 0 && job->diagnostics->errors == 0)
        check_directory(d, run, &outputs);
    if (command == GP_LIST_POINTS)
        text_add(&d->printed, "%s\n", point->name ? point->name : "");
    if (command == GP_CHECK)
        print_shapes(d, run, &outputs);
    for (int i = 0; i < run->variables.count; i++)
        used[run->variables.items[i]->definition->index] = true;
    d->peak_bytes = run->session->device->peak_bytes > d->peak_bytes ? run->session->device->peak_bytes : d->peak_bytes;
    arena_destroy(arena);
}

static bool real_pass(const Driver *d, Session *session, const Ranks *ranks, int index) {
    Job *job = d->job;
    const SweepPoint *point = &d->points.items[index];
    Arena *arena = arena_create(job->arena);
    Run *run = run_create(arena, job, session, point);
    run->ranks = ranks, run->shapes = NEW_ARRAY(arena, const char *, run->root.names->all.count);
    job->diagnostics->warnings = &d->warnings[index];
    job->diagnostics->notes = &d->notes[index];
    session->timing = job->request->profile, session->timings.count = 0;
    bool ok = writes_results(job)               ? run_or_resume(run, d->used[index], directory_of(d, point))
              : job->request->command == GP_RUN ? arrays_run(run, d->used[index])
                                                : first_values_define(run, d->used[index]) && gradcheck(run);
    session_forget_derived(session);
    session_forget_from(session, d->shared_values);
    arena_destroy(arena);
    return ok;
}

static Device *open_device(Job *job, DeviceChoice choice) {
    const char *why = NULL;
    job->diagnostics->warnings = &job->warnings;
    Device *device = choice.backend == GP_CUDA
                         ? device_open_cuda(job->arena, choice.ordinal, job->rank_group->world.local_rank, &why)
                         : NULL;
    if (why && choice.required) {
        report_mistake(job->diagnostics, NOWHERE, "cannot use the GPU: %s", why);
        return NULL;
    }
    if (why)
        report_warning(job->diagnostics, NOWHERE, "running on the CPU, as the GPU cannot be used: %s", why);
    return device ? device : device_open_cpu(job->arena);
}

/* The other runs go on, if the failure has left nothing else broken. */
static bool can_go_on(const Driver *d, Session *session, const Ranks *ranks) {
    Device *device = session->device;
    if (!survives_failures(d) || d->job->diagnostics->status == GP_STOPPED || ranks->count > 1 || device->error)
        return false;
    device->ops->fill(device, device->flags, 0, sizeof *device->flags);
    return true;
}

/* Ranks split into as many groups as there are runs to give them, and each group shares its runs' work. */
static void run_points(Driver *d, Session *session) {
    Job *job = d->job;
    Diagnostics *diagnostics = job->diagnostics;
    const Ranks *world = &job->rank_group->world;
    const int groups = world->count < d->end - d->first ? world->count : d->end - d->first;
    const Ranks ranks = ranks_split(job->arena, world, world->rank % groups);
    gp_status status = d->refusal;
    job->rank_group->speaks = ranks.rank == 0;
    for (int i = d->first + world->rank % groups; i < d->end && status != GP_STOPPED; i += groups) {
        if (d->points.items[i].failed || real_pass(d, session, &ranks, i))
            continue;
        const bool stopped = diagnostics->status == GP_STOPPED;
        if (!stopped && !can_go_on(d, session, &ranks))
            return;
        if (!stopped)
            report_note(diagnostics, "%s failed", d->points.items[i].name);
        status = diagnostics->status > status ? diagnostics->status : status, d->points.items[i].failed = !stopped;
        diagnostics->status = GP_DONE, diagnostics->errors = 0, diagnostics->muted = false;
    }
    status = (gp_status)ranks_max(world, status);
    for (int i = d->first; status != GP_DONE && i < d->end; i++)
        d->points.items[i].failed = ranks_max(world, d->points.items[i].failed);
    for (int i = d->first; d->refusal != GP_DONE && i < d->end; i++)
        if (d->points.items[i].failed && !d->used[i])
            report_note(diagnostics, "%s was refused; the others have run", d->points.items[i].name);
    if (job->request->command == GP_SWEEP && world->rank == 0 && !sweep_write_table(job, d->directory, &d->points))
        return;
    job->rank_group->agreed = diagnostics->errors == 0;
    diagnostics->status = diagnostics->errors ? diagnostics->status : status;
}

/* Ranks that differ would neither repeat each other's bits nor stay in step. */
static bool ranks_are_alike(Job *job, const SweepPoint *point, const Device *device) {
    const Ranks *world = &job->rank_group->world;
    if (world->count == 1)
        return true;
    const Provenance own = provenance_sample(job->arena, job, point, device);
    for (FactKind kind = FACTS_PLATFORM; kind <= FACTS_INPUTS; kind++) {
        uint64_t hash = 0, first;
        for (int i = 0; i < own.facts[kind].count; i++)
            hash =
                hash_text(hash_number(hash, (uint64_t)own.facts[kind].items[i].bytes), own.facts[kind].items[i].text);
        first = hash;
        ranks_broadcast(world, &first, sizeof first, 0);
        if (first == hash)
            continue;
        report_mistake(job->diagnostics, NOWHERE, "this rank has another %s than rank 0",
                       kind == FACTS_PLATFORM  ? "build or device"
                       : kind == FACTS_INPUTS  ? "input file"
                       : kind == FACTS_SOURCES ? "recipe or script"
                                               : "param or setting");
        return false;
    }
    return true;
}

static void real_passes(Driver *d, DeviceChoice choice) {
    Job *job = d->job;
    if (writes_results(job) && job->rank_group->world.rank == 0)
        input_files_start_hashing(job); /* a GPU takes a while to open */
    Device *device = open_device(job, choice);
    if (!device || !ranks_are_alike(job, &d->points.items[d->first], device))
        return;
    if (device->capacity > 0 && d->peak_bytes > device->capacity) {
        report_failure(job->diagnostics, NOWHERE, "out of memory: this run needs %s (%lld bytes), and %s has %s",
                       text_of_bytes(job->arena, d->peak_bytes), (long long)d->peak_bytes, device->name,
                       text_of_bytes(job->arena, device->capacity));
        return;
    }
    device->stream.unordered = job->request->unordered;
    run_points(d, session_create(job->arena, job->graph, device, job->debug));
}

/* A result holds one run, so of several a rerun makes only that one. */
static void keep_recorded_point(Job *job, SweepPoints *points) {
    const char *name = provenance_fact(job->original, FACTS_COMMAND, "variant");
    for (int i = 0; name && i < points->count; i++)
        if (points->items[i].name && text_equal(points->items[i].name, name))
            points->items[0] = points->items[i], points->count = 1;
    if (points->count > 1)
        report_mistake(job->diagnostics, NOWHERE, "a rerun makes one run, but these params make %d", points->count);
}

static void choose_points(Driver *d) {
    const gp_job *request = d->job->request;
    int64_t chosen = 0;
    d->end = d->points.count;
    if (request->command == GP_SWEEP && !d->points.items[0].name && d->job->diagnostics->errors == 0)
        report_mistake(d->job->diagnostics, NOWHERE, "say what to sweep: --over name=a,b,c");
    else if (request->point && (!scalar_to_integer(request->point, &chosen) || chosen < 0 || chosen >= d->points.count))
        report_mistake(d->job->diagnostics, NOWHERE, "--point must be from 0 to %d, not '%s'", d->points.count - 1,
                       request->point);
    else if (request->point)
        d->first = (int)chosen, d->end = d->first + 1;
    if (request->command == GP_SWEEP)
        sweep_has_room(d->job, d->directory);
}

/* Of the runs that a list of files makes, one that is refused costs only itself. A sweep must be right as a whole. */
static void dry_passes(Driver *d, gp_backend backend) {
    Job *job = d->job;
    Diagnostics *diagnostics = job->diagnostics;
    const bool are_apart = survives_failures(d) && job->request->command == GP_RUN && diagnostics->errors == 0;
    int passed = 0;
    d->used = NEW_ARRAY(job->arena, bool *, d->points.count);
    d->warnings = NEW_ARRAY(job->arena, Text, d->points.count);
    d->notes = NEW_ARRAY(job->arena, Text, d->points.count);
    for (int i = d->first; i < d->end && (i == d->first || diagnostics->errors == 0); i++) {
        d->used[i] = NEW_ARRAY(job->arena, bool, job->recipe->names.all.count);
        d->warnings[i].arena = job->arena;
        d->notes[i].arena = job->arena;
        diagnostics->warnings = &d->warnings[i];
        diagnostics->notes = &d->notes[i];
        dry_pass(d, &d->points.items[i], backend, d->used[i]);
        if (passed == 0)
            d->shared_values = job->graph->values.count;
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

void driver_run(Job *job, DeviceChoice choice) {
    const gp_job *request = job->request;
    Driver d = {job, params_read(job), .directory = job_directory(job), .printed = {.arena = job->arena}};
    if (job->original)
        keep_recorded_point(job, &d.points);
    choose_points(&d);
    if (request->command == GP_LIST_POINTS)
        text_add(&d.printed, "%s\n", d.directory);
    names_check(job);
    dry_passes(&d, choice.backend);
    if (job->diagnostics->errors > 0)
        return;
    if (request->command == GP_RUN || request->command == GP_SWEEP || request->command == GP_GRADCHECK)
        real_passes(&d, choice);
    else
        report_output(job->diagnostics,
                      text_format(job->arena, request->command == GP_GRAPH_AS_DOT ? "digraph recipe {\n%s}\n" : "%s",
                                  text_string(&d.printed)));
}
