/* The commands that take a recipe. Each makes a dry pass through it first. */
#include "core/hash.h"
#include "core/path.h"
#include "input/input_log.h"
#include "recipe/scalar.h"
#include "store/directory.h"

typedef struct {
    Job *job;
    Variants variants;
    int first, end; /* those that this job runs */
    const char *directory;
    bool **used;       /* by variant and definition: the variables that it needs */
    int shared_values; /* those of the first run, which later ones may find again */
    int64_t peak_bytes;
    gp_status refusal;      /* of the runs whose check failed, while others passed */
    Text *warnings, *notes; /* by variant */
    Text printed;
} Passes;

static bool writes_results(const Job *job) {
    return (job->request->command == GP_RUN && !job->request->in_memory) || job->request->command == GP_SWEEP;
}

static bool survives_failures(const Passes *p) {
    return p->job->request->command == GP_SWEEP || (writes_results(p->job) && p->end - p->first > 1);
}

const char *job_directory(Job *job) {
    const char *given = job->request->directory;
    return given && given[0] ? path_join(job->arena, NULL, given)
                             : path_join(job->arena, "runs", path_stem(job->arena, job->request->subject));
}

static const char *directory_of(const Passes *p, const Variant *variant) {
    return variant->name && !p->job->original ? path_join(p->job->arena, p->directory, variant->name) : p->directory;
}

static void print_plan(void *observer, const Plan *plan) {
    Passes *p = observer;
    const char *phase = plan->session->phase;
    if (plan->steps.count == 0)
        return;
    if (p->job->request->command == GP_GRAPH_AS_DOT) {
        plan_print_dot(plan, phase, &p->printed);
        return;
    }
    text_add(&p->printed, "%s%s\n", phase, plan->mode == PLAN_ONCE ? " (computed once)" : "");
    plan_print_text(plan, &p->printed);
}

static void print_shapes(Passes *p, const Run *run, const Outputs *outputs) {
    static const char *const sections[] = {[DEFINES_PARAM] = "params",
                                           [DEFINES_INPUT] = "inputs",
                                           [DEFINES_VARIABLE] = "variables",
                                           [DEFINES_NODE] = "graph"};
    const Namespace *names = run->root.names;
    if (run->variant->name)
        text_add(&p->printed, "# %s\n", run->variant->name);
    for (DefinitionKind kind = DEFINES_PARAM; kind <= DEFINES_NODE; kind++) {
        for (int i = 0, shown = 0; i < names->all.count; i++) {
            if (names->all.items[i]->kind != kind || !run->shapes[i])
                continue;
            if (shown++ == 0)
                text_add(&p->printed, "%s:\n", sections[kind]);
            text_add(&p->printed, "  %s: %s\n", names->all.items[i]->name, run->shapes[i]);
        }
    }
    const Device *device = run->session->device;
    text_add(&p->printed, "outputs:\n%smemory: %s%s (%lld bytes) on %s\n", text_string(&outputs->shapes),
             run->incomplete ? "? at least " : "", text_of_bytes(run->arena, device->peak_bytes),
             (long long)device->peak_bytes, device->name);
}

/* Builds the outputs' graph ahead of the stages, so that a constant which both need is kept, not computed twice. */
static void look_ahead(Passes *p, const Variant *variant, gp_backend backend) {
    Job *job = p->job;
    Arena *arena = arena_create(job->arena);
    job->diagnostics->muted = true;
    outputs_lower(
        run_create(arena, job, session_create(arena, job->graph, device_open_dry(arena, backend), (Debug){0}), variant),
        &(Outputs){0});
    job->diagnostics->muted = false;
    arena_destroy(arena);
}

static void check_directory(const Passes *p, Run *run, const Outputs *outputs) {
    Job *job = p->job;
    const char *directory = directory_of(p, run->variant);
    const char *link =
        directory == p->directory
            ? NULL
            : path_link_out_of(run->arena, p->directory, path_join(run->arena, run->variant->name, RESULT_NAME));
    if (link)
        report_mistake(job->diagnostics, NOWHERE, "'%s' is a link that leads out of the run's directory; remove it",
                       link);
    else if (directory_is_free(job, directory, false) && !(job->resumes && attempt_is_finished(run, directory)))
        directory_has_room(run, directory, outputs);
}

static void dry_pass(Passes *p, const Variant *variant, gp_backend backend, bool *used) {
    Job *job = p->job;
    gp_command command = job->request->command;
    if (job->recipe->stages.count > 0)
        look_ahead(p, variant, backend);
    Arena *arena = arena_create(job->arena);
    Device *dry = device_open_dry(arena, backend);
    dry->compiles = job->debug.compile;
    Run *run = run_create(arena, job, session_create(arena, job->graph, dry, job->debug), variant);
    if (command == GP_GRAPH_AS_TEXT || command == GP_GRAPH_AS_DOT)
        run->session->observe = print_plan, run->session->observer = p;
    if (command == GP_CHECK)
        run->shapes = NEW_ARRAY(arena, const char *, run->root.names->all.count);

    Outputs outputs;
    first_values_define(run, used);
    stages_run(run, &job->recipe->stages, stage_optimise);
    if (outputs_lower(run, &outputs) && outputs_compute(run, &outputs) && writes_results(job) &&
        job->team->world.rank == 0 && job->diagnostics->errors == 0)
        check_directory(p, run, &outputs);
    if (command == GP_LIST_POINTS)
        text_add(&p->printed, "%s\n", variant->name ? variant->name : "");
    if (command == GP_CHECK)
        print_shapes(p, run, &outputs);
    for (int i = 0; i < run->variables.count; i++)
        used[run->variables.items[i]->definition->index] = true;
    p->peak_bytes = run->session->device->peak_bytes > p->peak_bytes ? run->session->device->peak_bytes : p->peak_bytes;
    arena_destroy(arena);
}

static bool real_pass(const Passes *p, Session *session, const Ranks *ranks, int index) {
    Job *job = p->job;
    const Variant *variant = &p->variants.items[index];
    Arena *arena = arena_create(job->arena);
    Run *run = run_create(arena, job, session, variant);
    run->ranks = ranks, run->shapes = NEW_ARRAY(arena, const char *, run->root.names->all.count);
    job->diagnostics->warnings = &p->warnings[index];
    job->diagnostics->notes = &p->notes[index];
    session->timing = job->request->profile, session->timings.count = 0;
    bool ok = writes_results(job)               ? attempt_run(run, p->used[index], directory_of(p, variant))
              : job->request->command == GP_RUN ? arrays_run(run, p->used[index])
                                                : first_values_define(run, p->used[index]) && gradcheck(run);
    session_forget_derived(session);
    session_forget_from(session, p->shared_values);
    arena_destroy(arena);
    return ok;
}

static Device *open_device(Job *job, DeviceChoice choice) {
    const char *why = NULL;
    job->diagnostics->warnings = &job->warnings;
    Device *device = choice.backend == GP_CUDA
                         ? device_open_cuda(job->arena, choice.ordinal, job->team->world.local_rank, &why)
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
static bool can_go_on(const Passes *p, Session *session, const Ranks *ranks) {
    Device *device = session->device;
    if (!survives_failures(p) || p->job->diagnostics->status == GP_STOPPED || ranks->count > 1 || device->error)
        return false;
    device->ops->fill(device, device->flags, 0, sizeof *device->flags);
    return true;
}

/* Ranks split into as many groups as there are runs to give them, and each group shares its runs' work. */
static void run_variants(Passes *p, Session *session) {
    Job *job = p->job;
    Diagnostics *diagnostics = job->diagnostics;
    const Ranks *world = &job->team->world;
    const int groups = world->count < p->end - p->first ? world->count : p->end - p->first;
    const Ranks ranks = ranks_split(job->arena, world, world->rank % groups);
    gp_status status = p->refusal;
    job->team->speaks = ranks.rank == 0;
    for (int i = p->first + world->rank % groups; i < p->end && status != GP_STOPPED; i += groups) {
        if (p->variants.items[i].failed || real_pass(p, session, &ranks, i))
            continue;
        const bool stopped = diagnostics->status == GP_STOPPED;
        if (!stopped && !can_go_on(p, session, &ranks))
            return;
        if (!stopped)
            report_note(diagnostics, "%s failed", p->variants.items[i].name);
        status = diagnostics->status > status ? diagnostics->status : status, p->variants.items[i].failed = !stopped;
        diagnostics->status = GP_DONE, diagnostics->errors = 0, diagnostics->muted = false;
    }
    status = (gp_status)ranks_max(world, status);
    for (int i = p->first; status != GP_DONE && i < p->end; i++)
        p->variants.items[i].failed = ranks_max(world, p->variants.items[i].failed);
    for (int i = p->first; p->refusal != GP_DONE && i < p->end; i++)
        if (p->variants.items[i].failed && !p->used[i])
            report_note(diagnostics, "%s was refused; the others have run", p->variants.items[i].name);
    if (job->request->command == GP_SWEEP && world->rank == 0 && !sweep_write_table(job, p->directory, &p->variants))
        return;
    job->team->agreed = diagnostics->errors == 0;
    diagnostics->status = diagnostics->errors ? diagnostics->status : status;
}

/* Ranks that differ would neither repeat each other's bits nor stay in step. */
static bool ranks_are_alike(Job *job, const Variant *variant, const Device *device) {
    const Ranks *world = &job->team->world;
    if (world->count == 1)
        return true;
    const Provenance own = provenance_sample(job->arena, job, variant, device);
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

static void real_passes(Passes *p, DeviceChoice choice) {
    Job *job = p->job;
    if (writes_results(job) && job->team->world.rank == 0)
        input_files_start_hashing(job); /* a GPU takes a while to open */
    Device *device = open_device(job, choice);
    if (!device || !ranks_are_alike(job, &p->variants.items[p->first], device))
        return;
    if (device->capacity > 0 && p->peak_bytes > device->capacity) {
        report_failure(job->diagnostics, NOWHERE, "out of memory: this run needs %s (%lld bytes), and %s has %s",
                       text_of_bytes(job->arena, p->peak_bytes), (long long)p->peak_bytes, device->name,
                       text_of_bytes(job->arena, device->capacity));
        return;
    }
    device->stream.unordered = job->request->unordered;
    run_variants(p, session_create(job->arena, job->graph, device, job->debug));
}

/* A result holds one run, so of several a rerun makes only that one. */
static void keep_recorded_variant(Job *job, Variants *variants) {
    const char *name = provenance_fact(job->original, FACTS_COMMAND, "variant");
    for (int i = 0; name && i < variants->count; i++)
        if (variants->items[i].name && text_equal(variants->items[i].name, name))
            variants->items[0] = variants->items[i], variants->count = 1;
    if (variants->count > 1)
        report_mistake(job->diagnostics, NOWHERE, "a rerun makes one run, but these params make %d", variants->count);
}

static void choose_points(Passes *p) {
    const gp_job *request = p->job->request;
    int64_t point = 0;
    p->end = p->variants.count;
    if (request->command == GP_SWEEP && !p->variants.items[0].name && p->job->diagnostics->errors == 0)
        report_mistake(p->job->diagnostics, NOWHERE, "say what to sweep: --over name=a,b,c");
    else if (request->point && (!scalar_to_integer(request->point, &point) || point < 0 || point >= p->variants.count))
        report_mistake(p->job->diagnostics, NOWHERE, "--point must be from 0 to %d, not '%s'", p->variants.count - 1,
                       request->point);
    else if (request->point)
        p->first = (int)point, p->end = p->first + 1;
    if (request->command == GP_SWEEP)
        sweep_has_room(p->job, p->directory);
}

/* Of the runs that a list of files makes, one that is refused costs only itself. A sweep must be right as a whole. */
static void dry_passes(Passes *p, gp_backend backend) {
    Job *job = p->job;
    Diagnostics *diagnostics = job->diagnostics;
    const bool are_apart = survives_failures(p) && job->request->command == GP_RUN && diagnostics->errors == 0;
    int passed = 0;
    p->used = NEW_ARRAY(job->arena, bool *, p->variants.count);
    p->warnings = NEW_ARRAY(job->arena, Text, p->variants.count);
    p->notes = NEW_ARRAY(job->arena, Text, p->variants.count);
    for (int i = p->first; i < p->end && (i == p->first || diagnostics->errors == 0); i++) {
        p->used[i] = NEW_ARRAY(job->arena, bool, job->recipe->names.all.count);
        p->warnings[i].arena = job->arena;
        p->notes[i].arena = job->arena;
        diagnostics->warnings = &p->warnings[i];
        diagnostics->notes = &p->notes[i];
        dry_pass(p, &p->variants.items[i], backend, p->used[i]);
        if (passed == 0)
            p->shared_values = job->graph->values.count;
        passed += diagnostics->errors == 0;
        if (are_apart && diagnostics->errors > 0 && (passed > 0 || i + 1 < p->end)) {
            p->refusal = diagnostics->status;
            p->variants.items[i].failed = true;
            p->used[i] = NULL;
            diagnostics->status = GP_DONE;
            diagnostics->errors = 0;
        }
    }
}

void passes_run(Job *job, DeviceChoice choice) {
    const gp_job *request = job->request;
    Passes p = {job, params_read(job), .directory = job_directory(job), .printed = {.arena = job->arena}};
    if (job->original)
        keep_recorded_variant(job, &p.variants);
    choose_points(&p);
    if (request->command == GP_LIST_POINTS)
        text_add(&p.printed, "%s\n", p.directory);
    names_check(job);
    dry_passes(&p, choice.backend);
    if (job->diagnostics->errors > 0)
        return;
    if (request->command == GP_RUN || request->command == GP_SWEEP || request->command == GP_GRADCHECK)
        real_passes(&p, choice);
    else
        report_output(job->diagnostics,
                      text_format(job->arena, request->command == GP_GRAPH_AS_DOT ? "digraph recipe {\n%s}\n" : "%s",
                                  text_string(&p.printed)));
}
