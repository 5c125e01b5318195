#include "store/checkpoint.h"

#include "core/clock.h"
#include "core/path.h"
#include "input/input_log.h"
#include "store/directory.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* By default, checkpoints take at most a hundredth of the time. */
static const double USUAL_SECONDS = 300, WORK_FOR_EACH_SAVE = 100, WORTH_KEEPING_SECONDS = 2;

const char *const COUNTER_NAMES[COUNTERS] = {"stages_run", "last_step", "last_steps", "steps_per_epoch", "era"};

const char *unfinished_result(Arena *arena, const char *directory, int64_t number) {
    return path_join(arena, directory, text_format(arena, "." RESULT_NAME ".%" PRId64 ".partial", number));
}

void checkpoint_put_off(Checkpoints *c, double seconds_spent) {
    const double asked = c->run->job->checkpoint_seconds;
    c->partials.due = clock_seconds() + (asked >= 0 ? asked : fmax(USUAL_SECONDS, WORK_FOR_EACH_SAVE * seconds_spent));
}

static bool save_within_computation(void *checkpoints, CheckpointAction action) {
    return checkpoint_save(checkpoints, action, NULL);
}

Checkpoints *checkpoints_create(Run *run, const char *directory) {
    const Job *job = run->job;
    Checkpoints *c = NEW(run->arena, Checkpoints);
    *c = (Checkpoints){run->arena, run, directory, .result_number = 1};
    c->partials = (PartialResults){run->arena,
                                   run->ranks,
                                   .stop = job->request->stop,
                                   .last_chance = job->debug.stop,
                                   .save = save_within_computation,
                                   .owner = c,
                                   .worth_keeping = job->checkpoint_seconds < 0
                                                        ? WORTH_KEEPING_SECONDS
                                                        : fmin(WORTH_KEEPING_SECONDS, job->checkpoint_seconds)};
    checkpoint_put_off(c, 0);
    return c;
}

void checkpoint_write_tensor(Run *run, Hdf5Writer *writer, const char *path, const gp_type *type,
                             const void *on_device) {
    Device *device = run->session->device;
    Arena *arena = arena_create(run->arena);
    void *copy = device->stream.backend == GP_CPU ? NULL : arena_alloc(arena, (size_t)type_bytes(type));
    if (copy)
        device->ops->download(device, copy, on_device, type_bytes(type));
    hdf5_write(writer, path, type, copy ? copy : on_device);
    arena_destroy(arena);
}

static void write_place(const Checkpoints *c, Arena *arena, Hdf5Writer *writer) {
    hdf5_write(writer, "/place/levels", &(gp_type){GP_INT64, 2, {c->place.count, sizeof(Level) / sizeof(int64_t)}},
               c->place.items);
    for (Counter counter = 0; counter < COUNTERS; counter++)
        hdf5_write(writer, path_join(arena, "/place", COUNTER_NAMES[counter]), &(gp_type){GP_INT64},
                   &c->counters[counter]);
}

/* One that is being defined has no value yet. */
static void write_variables(const Checkpoints *c, Arena *arena, Hdf5Writer *writer) {
    Run *run = c->run;
    VECTOR(const char *) definitions = {0};
    for (int i = 0; c->place.count > 0 && i < run->variables.count; i++) {
        const Variable *variable = run->variables.items[i];
        if (run->root.lowered[variable->definition->index].state != LOWERED)
            continue;
        PUSH(arena, definitions, variable->definition->name);
        checkpoint_write_tensor(run, writer, text_format(arena, "/variables/%s", variable->name), &variable->slot->type,
                                variable->data);
    }
    hdf5_write_texts(writer, "/place/defined", definitions.items, definitions.count);
}

static void write_partials(Checkpoints *c, Arena *arena, Hdf5Writer *writer) {
    hdf5_write_group(writer, "/work");
    for (int i = 0; i < c->partials.entries.count; i++) {
        const PartialResult *entry = c->partials.entries.items[i];
        const int64_t key[] = {(int64_t)entry->signature, entry->era, entry->file, entry->tensors.count};
        hdf5_write(writer, text_format(arena, "/work/%d/key", i), &(gp_type){GP_INT64, 1, {COUNT_OF(key)}}, key);
        for (int k = 0; k < entry->tensors.count; k++)
            hdf5_write(writer, text_format(arena, "/work/%d/%d", i, k), &entry->tensors.items[k].type,
                       entry->tensors.items[k].data);
        c->holds_result |= entry->file == c->result_number;
    }
}

static void unlock_library(void *nothing) {
    hdf5_unlock();
}

/* Until the arena that it returns is destroyed. A reader's thread may be at work. */
static Arena *lock_library(Arena *arena) {
    Arena *locked = arena_create(arena);
    hdf5_lock();
    arena_defer(locked, unlock_library, NULL);
    return locked;
}

static Hdf5Writer *begin_file(const Checkpoints *c, Arena *arena, const char *path) {
    Hdf5Writer *writer = hdf5_create(arena, path);
    hdf5_attribute(writer, "/", "creator", "gradpipe");
    hdf5_label_integer(writer, "format_version", CHECKPOINT_FORMAT_VERSION);
    write_variables(c, arena, writer);
    contents_write_record(c->run, arena, writer);
    return writer;
}

void checkpoint_keep_last_good(const Checkpoints *c) {
    if (c->run->ranks->rank > 0 || !c->directory)
        return;
    Arena *arena = arena_create(c->arena);
    const char *path = path_join(arena, c->directory, LAST_GOOD_NAME), *partial = partial_until_freed(arena, path);
    lock_library(arena);
    if (!hdf5_finish(begin_file(c, arena, partial)) && !input_files_include(c->run->job, path) &&
        !manifest_publish(c->run->manifest, LAST_GOOD_NAME, partial, true))
        report_context(c->run->graph->diagnostics, NOWHERE, "the variables as that step found them are in '%s'", path);
    arena_destroy(arena);
}

/* Unless it is `required`, the run may go on without it. */
static bool write_file(Checkpoints *c, const LoopRecord *loop, bool required) {
    Run *run = c->run;
    if (!input_files_are_unchanged(run))
        return false;
    Arena *arena = arena_create(c->arena);
    const char *path = path_join(arena, c->directory, CHECKPOINT_NAME), *partial = partial_until_freed(arena, path);
    Arena *locked = lock_library(arena);
    Hdf5Writer *writer = begin_file(c, arena, partial);
    write_place(c, arena, writer);
    write_partials(c, arena, writer);
    if (loop)
        loop->write(loop->context, writer);
    const char *why = hdf5_finish(writer);
    arena_destroy(locked);
    bool ok = session_check_device(run->session);
    why = why || !ok || path_publish(arena, partial, path) ? why : strerror(errno);
    if (why)
        (required ? report_failure : report_warning)(
            run->graph->diagnostics, NOWHERE, "cannot write '%s': %s%s", path, why,
            path_is_file(path) ? "; the last checkpoint is intact, and --resume carries on from it" : "");
    c->written += ok && !why;
    arena_destroy(arena);
    return ok && (!why || !required);
}

bool checkpoint_save(Checkpoints *c, CheckpointAction action, const LoopRecord *loop) {
    Run *run = c->run;
    const double began = clock_seconds();
    if (!session_finish(run->session, NULL) ||
        (c->directory && !c->file && run->ranks->rank == 0 && !write_file(c, loop, true)))
        return false;
    ranks_max(run->ranks, 0); /* the others start their clocks when it is written */
    checkpoint_put_off(c, clock_seconds() - began);
    if (action == SAVE_AND_STOP && !c->directory)
        report_stop(run->graph->diagnostics, "stopped");
    else if (action == SAVE_AND_STOP)
        report_stop(run->graph->diagnostics, "stopped at the checkpoint in '%s'; add --resume to carry on",
                    c->directory);
    return action != SAVE_AND_STOP;
}

bool checkpoint_before_stage(Run *run) {
    Checkpoints *c = run->checkpoints;
    if (!c)
        return true;
    if (c->file && c->place.count > 0) {
        if (hdf5_entry(c->file, "/loop") == GP_NOTHING)
            resume_arrive(c);
        return true;
    }
    partials_next_era(&c->partials);
    c->place.count = 0;
    for (int i = 0; i < run->levels.count; i++)
        PUSH(c->arena, c->place, run->levels.items[i]);
    const int64_t steps = run->steps ? *(const int64_t *)literal_data(run->steps) : -1;
    memcpy(c->counters,
           (int64_t[COUNTERS]){run->stages_run, run->step_now, steps, run->steps_per_epoch, c->partials.era},
           sizeof c->counters);
    const CheckpointAction action = checkpoint_action_agreed(&c->partials);
    return action == CARRY_ON || checkpoint_save(c, action, NULL);
}

/* The outputs may be smaller than the variables, so a disk that has no room for this is still given its chance. */
bool checkpoint_before_outputs(Run *run) {
    Checkpoints *c = run->checkpoints;
    if (!c)
        return true;
    const bool resumes_here = c->file && c->place.count > 0;
    const int written = c->written;
    if (!checkpoint_before_stage(run))
        return false;
    const bool has_work = run->job->recipe->stages.count > 0 && run->variables.count > 0;
    if (!has_work || resumes_here || c->written > written || !run->lock)
        return true;
    return session_finish(run->session, NULL) && write_file(c, NULL, false);
}
