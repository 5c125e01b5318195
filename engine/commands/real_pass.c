#include "commands/real_pass.h"

#include "commands/run_in_memory.h"
#include "commands/run_or_resume.h"
#include "commands/sweep.h"
#include "core/hash.h"
#include "lower/first_values.h"
#include "solve/gradcheck.h"

static bool real_pass(const Driver *d, Session *session, const Ranks *ranks, int index) {
    Arena *arena = arena_create(d->arena);
    RunDirectory *run_dir = driver_begin_pass(d, arena, session, &d->points.items[index], ranks);
    run_dir->planned_bytes = d->peak_bytes;
    Lowering *lowering = run_dir->solver->lowering;
    lowering->shapes = NEW_ARRAY(arena, const char *, lowering->root.names->all.count);
    d->diagnostics->warnings = &d->warnings[index];
    d->diagnostics->notes = &d->notes[index];
    session->timing = d->job->profile;
    session->timings.count = 0;
    bool ok = driver_writes_results(d)    ? run_or_resume(run_dir, d->used[index])
              : d->job->command == GP_RUN ? run_in_memory(run_dir, d->used[index])
                                          : first_values_define(lowering, d->used[index]) && gradcheck(run_dir->solver);
    session_forget_derived(session);
    session_forget_from(session, d->shared_values);
    arena_destroy(arena);
    return ok;
}

/* The other runs go on, if the failure has left nothing else broken. */
static bool can_go_on(const Driver *d, Session *session, const Ranks *ranks) {
    Device *device = session->device;
    if (!driver_survives_failures(d) || d->diagnostics->status == GP_STOPPED || ranks->count > 1 || device->error)
        return false;
    device_fill(device, device->flags, 0, sizeof *device->flags);
    return true;
}

static void share_failures(Driver *d) {
    for (int i = d->first; i < d->end; i++)
        d->points.items[i].failed = ranks_max(&d->rank_group->world, d->points.items[i].failed);
}

/* Ranks split into as many groups as there are runs to give them, and each group shares its runs' work. */
static void run_points(Driver *d, Session *session) {
    Diagnostics *diagnostics = d->diagnostics;
    const Ranks *world = &d->rank_group->world;
    const int groups = MIN(world->count, d->end - d->first);
    const Ranks ranks = ranks_split(d->arena, world, world->rank % groups);
    gp_status status = d->refusal;
    d->rank_group->speaks = ranks.rank == 0;
    share_failures(d); /* only rank 0 has looked at the directories */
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
    if (status != GP_DONE)
        share_failures(d);
    for (int i = d->first; i < d->end; i++)
        if (!d->used[i])
            report_note(diagnostics, "%s was refused", d->points.items[i].name);
    if (d->job->command == GP_SWEEP && world->rank == 0 &&
        !sweep_write_table(d->model, d->directory, &d->points, !d->job->point))
        return;
    d->rank_group->agreed = diagnostics->errors == 0;
    diagnostics->status = diagnostics->errors ? diagnostics->status : status;
}

/* Ranks that differ would neither repeat each other's bits nor stay in step. */
static bool ranks_are_alike(const Driver *d, const Device *device) {
    const Ranks *world = &d->rank_group->world;
    if (world->count == 1)
        return true;
    const Provenance own = provenance_sample(d->arena, d->command, &d->points.items[d->first], device);
    for (FactKind kind = FACTS_PLATFORM; kind <= FACTS_INPUTS; kind++) {
        uint64_t hash = 0;
        for (int i = 0; i < own.facts[kind].count; i++)
            hash =
                hash_text(hash_number(hash, (uint64_t)own.facts[kind].items[i].bytes), own.facts[kind].items[i].text);
        uint64_t first = hash;
        ranks_broadcast(world, &first, sizeof first, 0);
        if (first == hash)
            continue;
        report_mistake(d->diagnostics, NOWHERE, "this rank has another %s than rank 0",
                       kind == FACTS_PLATFORM  ? "build or device"
                       : kind == FACTS_INPUTS  ? "input file"
                       : kind == FACTS_SOURCES ? "recipe or script"
                                               : "param or setting");
        return false;
    }
    return true;
}

void real_passes(Driver *d, DeviceChoice choice) {
    if (driver_writes_results(d) && d->rank_group->world.rank == 0)
        hasher_start(d->model->inputs->hasher); /* a GPU takes a while to open */
    d->diagnostics->warnings = &d->command->context->warnings;
    Device *device = setup_open_device(d->command, choice, d->rank_group->world.local_rank);
    if (!device || !ranks_are_alike(d, device))
        return;
    if (device->capacity > 0 && d->peak_bytes > device->capacity) {
        const char *advice = d->model->recipe->memory_advice;
        (advice ? report_mistake : report_failure)(
            d->diagnostics, NOWHERE, "out of memory: this run needs %s (%lld bytes), and %s has %s%s%s",
            text_of_bytes(d->arena, d->peak_bytes), (long long)d->peak_bytes, device->name,
            text_of_bytes(d->arena, device->capacity), advice ? "; " : "", advice ? advice : "");
        return;
    }
    run_points(d, session_create(d->arena, d->model->graph, device, d->command->context->debug));
}
