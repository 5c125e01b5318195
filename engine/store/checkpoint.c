#include "store/checkpoint.h"

#include "core/clock.h"
#include "core/path.h"
#include "ir/leaves.h"
#include "store/background.h"
#include "store/contents.h"
#include "store/input_facts.h"
#include "store/loop_state.h"
#include "store/messages.h"
#include "store/resume.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* By default, checkpoints stall a run for at most a hundredth of its time. */
static const double USUAL_SECONDS = 300, WORK_FOR_EACH_SAVE = 100, WORTH_KEEPING_SECONDS = 2;

const char *const COUNTER_NAMES[COUNTERS] = {"stages_run", "last_step", "last_steps", "steps_per_epoch", "era"};

const char *unfinished_result(Arena *arena, const char *directory, int64_t number) {
    return path_join(arena, directory, text_format(arena, "." RESULT_NAME ".%" PRId64 ".partial", number));
}

void checkpoint_put_off(Checkpoints *c, double seconds_spent) {
    const double asked = c->run_dir->command->checkpoint_seconds;
    c->partials.due = clock_seconds() + (asked >= 0 ? asked : fmax(USUAL_SECONDS, WORK_FOR_EACH_SAVE * seconds_spent));
    c->has_looked_ahead = false;
}

static bool save_within_computation(void *checkpoints, CheckpointAction action) {
    return checkpoint_save(checkpoints, action, NULL);
}

Checkpoints *checkpoints_create(RunDirectory *run_dir) {
    const Command *command = run_dir->command;
    Checkpoints *c = NEW_WITH(run_dir->arena, Checkpoints, run_dir->arena, run_dir, .result_number = 1);
    c->partials = (PartialResults){run_dir->arena,
                                   run_dir->ranks,
                                   .stop = command->job->stop,
                                   .last_chance = command->context->debug.stop,
                                   .save = save_within_computation,
                                   .look_ahead = background_look_ahead,
                                   .owner = c,
                                   .worth_keeping = command->checkpoint_seconds < 0
                                                        ? WORTH_KEEPING_SECONDS
                                                        : fmin(WORTH_KEEPING_SECONDS, command->checkpoint_seconds)};
    checkpoint_put_off(c, 0);
    run_dir->solver->partials = &c->partials;
    run_dir->solver->resumable = run_dir->path != NULL;
    return c;
}

/* Whether the tensor has gone to a snapshot, and left a gap in the file. */
static bool leave_for_later(const Checkpoints *c, Hdf5Writer *writer, const char *path, const gp_type *type,
                            const void *data, bool on_device) {
    const int64_t bytes = type_bytes(type);
    if (!c->snapshot || bytes == 0 || bytes > snapshot_room(c->snapshot))
        return false;
    snapshot_add(c->snapshot, hdf5_reserve(writer, path, type), data, bytes, on_device);
    return true;
}

void checkpoint_write_tensor(RunDirectory *run_dir, Hdf5Writer *writer, const char *path, const gp_type *type,
                             const void *on_device) {
    if (leave_for_later(run_dir->checkpoints, writer, path, type, on_device, true))
        return;
    Device *device = run_dir->session->device;
    Arena *arena = arena_create(run_dir->arena);
    void *copy = device->stream.backend == GP_CPU ? NULL : arena_alloc(arena, (size_t)type_bytes(type));
    if (copy)
        device_download(device, copy, on_device, type_bytes(type));
    hdf5_write(writer, path, type, copy ? copy : on_device);
    arena_destroy(arena);
}

static void write_place(const Checkpoints *c, Arena *arena, Hdf5Writer *writer) {
    hdf5_write(writer, "/place/levels", &(gp_type){GP_INT64, 2, {c->place.count, sizeof(Level) / sizeof(int64_t)}},
               c->place.items);
    const Solver *solver = c->run_dir->solver;
    if (solver->joined.count > 0)
        hdf5_write(writer, "/place/splits", &(gp_type){GP_INT64, 2, {solver->joined.count, 2}}, solver->joined.items);
    for (Counter counter = 0; counter < COUNTERS; counter++)
        hdf5_write(writer, path_join(arena, "/place", COUNTER_NAMES[counter]), &(gp_type){GP_INT64},
                   &c->counters[counter]);
}

/* One that is being defined has no value yet. */
static bool has_value(const RunDirectory *run_dir, const Variable *variable) {
    return !variable->is_released &&
           run_dir->solver->lowering->root.lowered[variable->definition->index].state == LOWERED;
}

int64_t checkpoint_tensor_bytes(const Checkpoints *c) {
    int64_t bytes = c->loop ? loop_tensor_bytes(c->loop) : 0;
    FOR_EACH (const Variable *variable, c->run_dir->solver->state->variables)
        bytes += has_value(c->run_dir, variable) ? type_bytes(&variable->slot->type) : 0;
    FOR_EACH (const PartialResult *entry, c->partials.entries)
        FOR_EACH_ADDRESS (const HostTensor *tensor, entry->tensors)
            bytes += type_bytes(&tensor->type);
    return bytes;
}

static void write_variables(const Checkpoints *c, Arena *arena, Hdf5Writer *writer) {
    RunDirectory *run_dir = c->run_dir;
    VECTOR(const char *) definitions = {0};
    for (int i = 0; c->place.count > 0 && i < run_dir->solver->state->variables.count; i++) {
        const Variable *variable = run_dir->solver->state->variables.items[i];
        if (!has_value(run_dir, variable))
            continue;
        PUSH(arena, definitions, variable->definition->name);
        checkpoint_write_tensor(run_dir, writer, text_format(arena, "/variables/%s", variable->name),
                                &variable->slot->type, variable->data);
    }
    hdf5_write_texts(writer, "/place/defined", definitions.items, definitions.count);
}

static void write_partials(Checkpoints *c, Arena *arena, Hdf5Writer *writer) {
    hdf5_write_group(writer, "/work");
    for (int i = 0; i < c->partials.entries.count; i++) {
        const PartialResult *entry = c->partials.entries.items[i];
        const int64_t key[] = {(int64_t)entry->signature, entry->era, entry->file, entry->tensors.count};
        hdf5_write(writer, text_format(arena, "/work/%d/key", i), &(gp_type){GP_INT64, 1, {COUNT_OF(key)}}, key);
        for (int k = 0; k < entry->tensors.count; k++) {
            const HostTensor *tensor = &entry->tensors.items[k];
            const char *path = text_format(arena, "/work/%d/%d", i, k);
            if (!leave_for_later(c, writer, path, &tensor->type, tensor->data, false))
                hdf5_write(writer, path, &tensor->type, tensor->data);
        }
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
    contents_write_record(c->run_dir, arena, writer);
    return writer;
}

/* Takes NULL, or why a checkpoint was not written. Unless that was `required`, the run may go on without it. */
static bool check_write(const Checkpoints *c, const char *why, bool required) {
    if (!why)
        return true;
    const char *path = path_join(c->arena, c->run_dir->path, CHECKPOINT_NAME);
    (required ? report_failure : report_warning)(
        c->run_dir->diagnostics, NOWHERE, "cannot write '%s': %s%s", path, why,
        path_is_file(path) ? "; the last checkpoint is intact, and --resume carries on from it" : "");
    return !required;
}

void checkpoints_close(Checkpoints *c, bool has_result) {
    check_write(c, has_result ? background_discard(c) : background_wait(c), !has_result);
}

void checkpoint_keep_last_good(void *context) {
    const RunDirectory *run_dir = context;
    Checkpoints *c = run_dir->checkpoints;
    if (run_dir->ranks->rank > 0 || !run_dir->path)
        return;
    const char *why = background_wait(c);
    Arena *arena = arena_create(c->arena);
    const char *path = path_join(arena, run_dir->path, LAST_GOOD_NAME);
    const char *partial = partial_until_freed(arena, path);
    lock_library(arena);
    if (!hdf5_finish(begin_file(c, arena, partial)) && !input_log_includes(run_dir->model->inputs, path) &&
        !manifest_publish(run_dir->manifest, LAST_GOOD_NAME, partial, true))
        report_context(run_dir->diagnostics, NOWHERE, "the variables as that step found them are in '%s'", path);
    arena_destroy(arena);
    check_write(c, why, true);
}

typedef enum { IN_BACKGROUND, AT_ONCE, AT_ONCE_IF_POSSIBLE } Urgency;

/* NULL, or why it failed. */
static const char *write_contents(Checkpoints *c, Arena *arena, const LoopRecord *loop, const char *partial) {
    Arena *locked = lock_library(arena);
    Hdf5Writer *writer = begin_file(c, arena, partial);
    write_place(c, arena, writer);
    write_partials(c, arena, writer);
    messages_write(c->run_dir->diagnostics, writer);
    if (loop)
        loop->write(loop->context, writer);
    const char *why = hdf5_finish(writer);
    arena_destroy(locked);
    return why;
}

/* One that is still being written gives way to an urgent one, and stands in for any other. */
static bool write_file(Checkpoints *c, const LoopRecord *loop, Urgency urgency, double began) {
    assert(c->run_dir->lock && !c->file); /* the old checkpoint stands until a resumed run has arrived */
    RunDirectory *run_dir = c->run_dir;
    if (urgency == IN_BACKGROUND && background_is_busy(c))
        return true;
    if (!inputs_are_unchanged(run_dir->model->inputs, run_dir->point))
        return false;
    const bool keeps_snapshot = urgency == IN_BACKGROUND && c->snapshot && snapshot_state(c->snapshot) == SNAPSHOT_OPEN;
    if (!keeps_snapshot && !check_write(c, background_discard(c), true))
        return false;
    const bool has_snapshot = urgency == IN_BACKGROUND && background_make_ready(c);
    const int64_t snapshot_bytes = has_snapshot ? snapshot_room(c->snapshot) : 0;
    Arena *arena = arena_create(has_snapshot ? c->snapshot_owner : c->arena);
    const char *path = path_join(arena, run_dir->path, CHECKPOINT_NAME);
    const char *partial = partial_until_freed(arena, path);
    const char *why = write_contents(c, arena, loop, partial);
    const bool is_whole = session_check_device(run_dir->session) && !why;
    if (is_whole && has_snapshot)
        snapshot_write(c->snapshot, partial, path);
    else if (is_whole && !path_publish(arena, partial, path))
        why = strerror(errno);
    const bool ok = check_write(c, why, urgency != AT_ONCE_IF_POSSIBLE) && !run_dir->session->device->error;
    if (!is_whole || !has_snapshot)
        arena_destroy(arena);
    if (is_whole && !why)
        PUSH(c->arena, c->costs, (CheckpointCost){clock_seconds() - began, .snapshot_bytes = snapshot_bytes});
    return ok;
}

/* The parts of a split stage are kept only beside the checkpoint that comes before them. */
static bool is_at_split(const Checkpoints *c) {
    const Stages *stages = &c->run_dir->model->recipe->stages;
    return c->place.count > 0 && c->place.items[0].stage < stages->count &&
           stages->items[c->place.items[0].stage]->kind == STAGE_SPLIT;
}

static bool save(Checkpoints *c, CheckpointAction action, const LoopRecord *loop, bool may_go_on) {
    assert(action != CARRY_ON);
    RunDirectory *run_dir = c->run_dir;
    const double began = loop ? loop->began : clock_seconds();
    const Urgency urgency = action == SAVE && may_go_on && !is_at_split(c) ? IN_BACKGROUND : AT_ONCE;
    if (!session_finish(run_dir->session, NULL) ||
        (run_dir->path && !c->file && run_dir->ranks->rank == 0 && !write_file(c, loop, urgency, began)))
        return false;
    ranks_max(run_dir->ranks, 0); /* the others start their clocks when this one goes on */
    checkpoint_put_off(c, clock_seconds() - began);
    if (action == SAVE_AND_STOP && !run_dir->path)
        report_stop(run_dir->diagnostics, "stopped");
    else if (action == SAVE_AND_STOP)
        report_stop(run_dir->diagnostics, "stopped at the checkpoint in '%s'; add --resume to carry on", run_dir->path);
    return action != SAVE_AND_STOP;
}

bool checkpoint_save(Checkpoints *c, CheckpointAction action, const LoopRecord *loop) {
    return save(c, action, loop, true);
}

static bool reach_place(RunDirectory *run_dir, bool is_before_outputs) {
    Checkpoints *c = run_dir->checkpoints;
    if (!c || run_dir->solver->in_part)
        return true;
    if (c->file && c->place.count > 0) {
        if (hdf5_entry(c->file, "/loop") == GP_NOTHING)
            resume_arrive(c);
        return true;
    }
    partials_next_era(&c->partials);
    c->place.count = 0;
    FOR_EACH_ADDRESS (const Level *level, run_dir->solver->levels)
        PUSH(c->arena, c->place, *level);
    const int64_t steps =
        run_dir->solver->state->steps ? *(const int64_t *)literal_data(run_dir->solver->state->steps) : -1;
    memcpy(c->counters,
           (int64_t[COUNTERS]){run_dir->solver->state->stages_run, run_dir->solver->state->step_now, steps,
                               run_dir->solver->state->steps_per_epoch, c->partials.era},
           sizeof c->counters);
    const CheckpointAction action = checkpoint_action_agreed(&c->partials);
    return action == CARRY_ON || save(c, action, NULL, !is_before_outputs);
}

bool checkpoint_before_stage(void *context) {
    return reach_place(context, false);
}

/* The outputs may be smaller than the variables, so a disk that has no room for this is still given its chance. */
bool checkpoint_before_outputs(void *context) {
    RunDirectory *run_dir = context;
    Checkpoints *c = run_dir->checkpoints;
    if (!c)
        return true;
    const bool resumes_here = c->file && c->place.count > 0;
    const int written = c->costs.count;
    if (!reach_place(run_dir, true))
        return false;
    const bool has_work = run_dir->model->recipe->stages.count > 0 &&
                          run_dir->solver->state->variables.count + run_dir->solver->joined.count > 0;
    if (!has_work || resumes_here || c->costs.count > written || !run_dir->lock)
        return check_write(c, background_wait(c), true); /* before the outputs take its room on the disk */
    return session_finish(run_dir->session, NULL) && write_file(c, NULL, AT_ONCE_IF_POSSIBLE, clock_seconds());
}
