/* The commands that take a recipe. Each makes a dry pass through it first. */
#include "core/path.h"
#include "run/outputs.h"
#include "run/provenance.h"

#include <errno.h>
#include <unistd.h>

typedef struct {
    Job *job;
    Variants variants;
    const char *directory;
    bool **used;       /* by variant and definition: the variables that it needs */
    int shared_values; /* those of the first run, which later ones may find again */
    int64_t peak_bytes;
    Text printed;
} Passes;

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
static void preview(Passes *p, const Variant *variant, gp_backend backend) {
    Job *job = p->job;
    Arena *arena = arena_create(job->arena);
    job->diagnostics->muted = true;
    outputs_lower(
        run_create(arena, job, session_create(arena, job->graph, device_open_dry(arena, backend), (Debug){0}), variant),
        &(Outputs){0});
    job->diagnostics->muted = false;
    arena_destroy(arena);
}

static void dry_pass(Passes *p, const Variant *variant, gp_backend backend, bool *used) {
    Job *job = p->job;
    gp_command command = job->request->command;
    if (job->recipe->stages.count > 0)
        preview(p, variant, backend);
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
    if (outputs_lower(run, &outputs) && outputs_compute(run, &outputs) && command == GP_RUN &&
        job->diagnostics->errors == 0)
        directory_check(run, directory_of(p, variant), &outputs);
    if (command == GP_CHECK)
        print_shapes(p, run, &outputs);
    for (int i = 0; i < run->variables.count; i++)
        used[run->variables.items[i]->definition->index] = true;
    p->peak_bytes = run->session->device->peak_bytes > p->peak_bytes ? run->session->device->peak_bytes : p->peak_bytes;
    arena_destroy(arena);
}

static bool run_and_write(Run *run, const char *directory) {
    Outputs outputs;
    if (!stages_run(run, &run->job->recipe->stages, stage_optimise) || !outputs_lower(run, &outputs) ||
        !outputs_compute(run, &outputs) || !directory_write(run, directory, &outputs))
        return false;
    outputs_print(run, &outputs);
    report_note(run->graph->diagnostics, "wrote %s (%s, peak memory %s)", path_join(run->arena, directory, RESULT_NAME),
                run->session->device->name, text_of_bytes(run->arena, run->session->device->peak_bytes));
    return true;
}

/* The directory is made before the work, to fail early, and is removed again if it stays empty. */
static bool real_pass(const Passes *p, Session *session, const Variant *variant, const bool *used) {
    Job *job = p->job;
    const char *directory = directory_of(p, variant);
    bool writes = job->request->command == GP_RUN, is_new = access(directory, F_OK) != 0;
    if (writes && (!path_make_directories(job->arena, directory) || access(directory, W_OK) != 0)) {
        report_mistake(job->diagnostics, NOWHERE, "cannot write to the directory '%s': %s", directory, strerror(errno));
        return false;
    }
    Arena *arena = arena_create(job->arena);
    Run *run = run_create(arena, job, session, variant);
    session->timing = job->request->profile, session->timings.count = 0;
    bool ok = first_values_define(run, used) && (writes ? run_and_write(run, directory) : gradcheck(run));
    session_forget_derived(session);
    session_forget_from(session, p->shared_values);
    arena_destroy(arena);
    if (!ok && writes && is_new)
        rmdir(directory);
    return ok;
}

static Device *open_device(Job *job, DeviceChoice choice) {
    const char *why = NULL;
    Device *device = choice.backend == GP_CUDA ? device_open_cuda(job->arena, choice.ordinal, &why) : NULL;
    if (why && choice.required) {
        report_mistake(job->diagnostics, NOWHERE, "cannot use the GPU: %s", why);
        return NULL;
    }
    if (why)
        report_warning(job->diagnostics, NOWHERE, "running on the CPU, as the GPU cannot be used: %s", why);
    return device ? device : device_open_cpu(job->arena);
}

static void real_passes(Passes *p, DeviceChoice choice) {
    Job *job = p->job;
    Device *device = open_device(job, choice);
    if (!device)
        return;
    if (device->capacity > 0 && p->peak_bytes > device->capacity) {
        report_failure(job->diagnostics, NOWHERE, "out of memory: this run needs %s (%lld bytes), and %s has %s",
                       text_of_bytes(job->arena, p->peak_bytes), (long long)p->peak_bytes, device->name,
                       text_of_bytes(job->arena, device->capacity));
        return;
    }
    device->stream.unordered = job->request->unordered;
    Session *session = session_create(job->arena, job->graph, device, job->debug);
    for (int i = 0; i < p->variants.count && real_pass(p, session, &p->variants.items[i], p->used[i]); i++) {
    }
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

void passes_run(Job *job, DeviceChoice choice) {
    const gp_job *request = job->request;
    Passes p = {job, params_read(job), request->directory, .printed = {.arena = job->arena}};
    if (!p.directory || !p.directory[0])
        p.directory = path_join(job->arena, "runs", path_stem(job->arena, request->subject));
    if (job->original)
        keep_recorded_variant(job, &p.variants);
    names_check(job);
    p.used = NEW_ARRAY(job->arena, bool *, p.variants.count);
    for (int i = 0; i < p.variants.count && (i == 0 || job->diagnostics->errors == 0); i++) {
        p.used[i] = NEW_ARRAY(job->arena, bool, job->recipe->names.all.count);
        dry_pass(&p, &p.variants.items[i], choice.backend, p.used[i]);
        p.shared_values = i == 0 ? job->graph->values.count : p.shared_values;
    }
    if (job->diagnostics->errors > 0)
        return;
    if (request->command == GP_RUN || request->command == GP_GRADCHECK)
        real_passes(&p, choice);
    else
        report_output(job->diagnostics,
                      text_format(job->arena, request->command == GP_GRAPH_AS_DOT ? "digraph recipe {\n%s}\n" : "%s",
                                  text_string(&p.printed)));
}
