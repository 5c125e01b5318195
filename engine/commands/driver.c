#include "commands/driver.h"

#include "commands/dry_pass.h"
#include "commands/real_pass.h"
#include "commands/sweep.h"
#include "core/path.h"
#include "lower/name_check.h"
#include "lower/unused.h"
#include "recipe/scalar.h"

bool driver_writes_results(const Driver *d) {
    return (d->job->command == GP_RUN && !d->job->in_memory) || d->job->command == GP_SWEEP;
}

bool driver_survives_failures(const Driver *d) {
    return d->job->command == GP_SWEEP || (driver_writes_results(d) && d->end - d->first > 1);
}

const char *command_directory(const Command *command) {
    Arena *arena = command->context->arena;
    const char *given = command->job->directory;
    return given && given[0] ? path_join(arena, NULL, given)
                             : path_join(arena, "runs", path_stem(arena, command->job->subject));
}

static const char *directory_of(const Driver *d, const SweepPoint *point) {
    return point->name && !d->command->original ? path_join(d->arena, d->directory, point->name) : d->directory;
}

RunDirectory *driver_begin_pass(const Driver *d, Arena *arena, Session *session, const SweepPoint *point,
                                const Ranks *ranks) {
    Solver *solver = solver_create(lowering_create(arena, d->model, session, point), d->command->context, ranks);
    return run_directory_create(d->command, solver, d->job->in_memory ? NULL : directory_of(d, point));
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
    points->items[0].seed = d->model->seed; /* as recorded, unless --seed changes it */
    if (points->count > 1)
        report_mistake(d->diagnostics, NOWHERE, "a rerun makes one run, but these params make %d", points->count);
}

static void choose_points(Driver *d) {
    const gp_job *job = d->job;
    int64_t chosen = 0;
    d->end = d->points.count;
    if (job->command == GP_SWEEP && !d->points.items[0].name && d->diagnostics->errors == 0)
        report_mistake(d->diagnostics, NOWHERE, "say what to sweep: --over name=a,b,c");
    else if (job->seed && d->points.items[0].seed_varies && !d->command->original)
        report_mistake(d->diagnostics, NOWHERE, "give --seed or --over seed=..., not both");
    else if (job->point && (!scalar_to_integer(job->point, &chosen) || chosen < 0 || chosen >= d->points.count))
        report_mistake(d->diagnostics, NOWHERE, "--point must be from 0 to %d, not '%s'", d->points.count - 1,
                       job->point);
    else if (job->point) {
        d->first = (int)chosen;
        d->end = d->first + 1;
    }
    if (job->command == GP_SWEEP)
        sweep_has_room(d->model, d->directory);
}

/* gp_execute's callers are free to give more than a recipe uses. */
static bool is_all_used(const Driver *d) {
    const bool strict = d->command->receiver.finished;
    unused_refuse_arrays(d->model, strict);
    if (strict)
        unused_refuse_params(d->model, d->job, d->points.items);
    return d->diagnostics->errors == 0;
}

void driver_run(Command *command, DeviceChoice choice) {
    const gp_job *job = command->job;
    Context *context = command->context;
    Driver d = {command, command->model, context->arena, context->diagnostics, context->rank_group, job};
    d.points = params_read(d.model, job);
    d.directory = command_directory(command);
    d.printed.arena = d.arena;
    if (command->original)
        keep_recorded_point(&d);
    choose_points(&d);
    if (job->command == GP_LIST_POINTS)
        text_add(&d.printed, "%s\n", d.directory);
    names_check(d.model);
    if (d.diagnostics->errors == 0 && !is_all_used(&d))
        return;
    dry_passes(&d, choice.backend);
    if (d.diagnostics->errors > 0)
        return;
    if (job->command == GP_RUN || job->command == GP_SWEEP || job->command == GP_GRADCHECK)
        real_passes(&d, choice);
    else if (job->command == GP_GRAPH_AS_DOT)
        report_output(d.diagnostics, text_format(d.arena, "digraph recipe {\n%s}\n", text_string(&d.printed)));
    else
        report_output(d.diagnostics, text_string(&d.printed));
}
