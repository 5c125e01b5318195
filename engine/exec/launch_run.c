#include "exec/launch_run.h"

#include "core/clock.h"
#include "exec/batch_loop.h"
#include "exec/capture.h"
#include "exec/parts.h"
#include "ir/call.h"
#include "ir/file_gather.h"
#include "plan/print.h"

#include <assert.h>

enum { READ_PIECE_BYTES = 64 << 20 };

static char *scratch_of(const Launch *launch) {
    return launch->own_scratch ? launch->own_scratch : launch->session->scratch;
}

static void *input_address(const Launch *launch, const gp_value *input) {
    const Slot *slot = slot_of(input);
    return launch->given && slot && slot->kind == SLOT_ARGUMENT ? (void *)launch->given[slot->index]
                                                                : session_state(launch->session, input)->data;
}

void *launch_address(const Launch *launch, const Buffer *buffer, void *const *outputs) {
    assert(buffer->kind != BUFFER_SCRATCH || buffer->offset + buffer->bytes <= launch->plan->scratch_bytes);
    if (buffer->kind == BUFFER_SCRATCH)
        return scratch_of(launch) + buffer->offset;
    if (buffer->kind == BUFFER_INPUT)
        return input_address(launch, buffer->value);
    return buffer->output < launch->plan->target_count
               ? outputs[buffer->output]
               : launch->notice_counts[buffer->output - launch->plan->target_count];
}

/* For a GPU, in pieces along the first axis, so that the host never holds the whole. */
static bool read_input(const Launch *launch, const Node *node, char *out) {
    const FileWindow *reading = node->detail;
    const gp_type *type = &node->outputs->type;
    Device *device = launch->device;
    bool direct = device->stream.backend == GP_CPU;
    int64_t rows = type->rank ? type->shape[0] : 1;
    int64_t row_bytes = type_bytes(type) / rows;
    int64_t piece = direct || rows * row_bytes < READ_PIECE_BYTES ? rows : 1 + READ_PIECE_BYTES / row_bytes;
    Arena *arena = arena_create(launch->arena);
    void *host = direct ? out : arena_alloc(arena, (size_t)(piece * row_bytes));
    const char *why = NULL;
    for (int64_t row = 0; row < rows && !why; row += piece) {
        Window window = reading->window;
        window.start[0] += row * window.step[0];
        window.count[0] = MIN(rows - row, piece);
        why = readable_read(arena, reading->source, &window, host);
        if (!direct)
            device_upload(device, out + row * row_bytes, host, window.count[0] * row_bytes);
    }
    if (why)
        report_unreadable(node, reading->source, why);
    arena_destroy(arena);
    return !why;
}

/* Where the indices were not known ahead, the device waits for the file. */
static bool read_gathered(const Launch *launch, const Node *node, const void *on_device, void *out) {
    const FileGather *gather = node->detail;
    const gp_type *type = &node->outputs->type;
    Device *device = launch->device;
    Arena *arena = arena_create(launch->arena);
    int64_t *indices = NEW_ARRAY(arena, int64_t, type->shape[1]);
    device_download(device, indices, on_device, type->shape[1] * (int64_t)sizeof *indices);
    bool ok = gather_check_indices(node, indices, type->shape[1]);
    if (ok) {
        ReadRequest request = gather_request(arena, gather, indices, type->shape[1]);
        request.out = device->stream.backend == GP_CPU ? out : arena_alloc(arena, (size_t)type_bytes(type));
        ok = gather->reading.source->read(gather->reading.source, &request) || gather_report_failure(node, &request);
        if (request.out != out)
            device_upload(device, out, request.out, type_bytes(type));
    }
    arena_destroy(arena);
    return ok;
}

/* Only what is computed once, outside any loop, is shared among ranks or has its progress saved. */
static PartialResults *partials_of(const Launch *launch) {
    return launch->plan->mode == PLAN_ONCE ? launch->session->partials : NULL;
}

static bool run_op(const Launch *launch, const Node *node, void *workspace) {
    Device *device = launch->device;
    gp_stream stream = device->stream;
    stream.reporter.site = node->id + 1;
    ProgressMeter meter = {.name = node->op->name};
    if (launch->plan->mode != PLAN_CALLED) { /* a meter waits for the device */
        meter.listener = node->graph->diagnostics->listener;
        meter.start = clock_seconds();
        stream.meter = &meter;
    }
    gp_call call = call_of_node(node);
    call.stream = &stream;
    call.data = &launch->arguments->pointer;
    call.workspace = workspace;
    if (partials_of(launch) && node->op->parts && !call.backward)
        return parts_run(launch->session, partials_of(launch), node, &call);
    (call.backward ? node->op->backward : node->op->forward)(&call);
    device->ops->check_launches(device, node->op->name);
    return true;
}

static bool run_collect(const Launch *launch, int index) {
    Arena *arena = arena_create(launch->arena);
    BatchLoop *loop = launch->steps[index].batch_loop;
    if (!loop)
        loop = batch_loop_create(arena, launch->session, launch->plan->steps.items[index]->nodes.items[0],
                                 partials_of(launch));
    bool ok = loop && (session_is_dry(launch->session) || batch_loop_run(loop, launch->arguments));
    arena_destroy(arena);
    return ok;
}

/* A step that is not a fused kernel. */
static bool run_node(const Launch *launch, int index, void *workspace) {
    const Node *node = launch->plan->steps.items[index]->nodes.items[0];
    const Scalar *arguments = launch->arguments;
    switch (node->kind) {
    case NODE_COLLECT:
        return run_collect(launch, index);
    case NODE_FILE_GATHER:
        return read_gathered(launch, node, arguments[0].pointer, arguments[1].pointer);
    case NODE_READ:
        return read_input(launch, node, arguments[0].pointer);
    default:
        return run_op(launch, node, workspace);
    }
}

static void poison_dead_buffers(const Launch *launch, int index) {
    const Step *step = launch->plan->steps.items[index];
    for (int i = 0; i <= step->operands.count; i++) {
        const Buffer *buffer = i < step->operands.count ? step->operands.items[i].buffer : &step->workspace;
        if (buffer && buffer_dies_at(buffer, index))
            device_fill(launch->device, launch_address(launch, buffer, NULL), 0xff, buffer->bytes);
    }
}

bool launch_run_step(const Launch *launch, int index, void *const *outputs) {
    assert(index < launch->plan->steps.count);
    const Step *step = launch->plan->steps.items[index];
    Device *device = launch->device;
    for (int i = 0; i < step->operands.count; i++) {
        const StepOperand *operand = &step->operands.items[i];
        if (operand->buffer)
            launch->arguments[i].pointer = launch_address(launch, operand->buffer, outputs);
        else
            launch->arguments[i] =
                operand->number ? session_state(launch->session, operand->number)->number : operand->constant;
    }
    void *workspace = launch_address(launch, &step->workspace, NULL);
    if (step->kernel)
        (launch->steps[index].interpreted ? device->ops->interpret : device->ops->launch)(device, step->kernel,
                                                                                          launch->arguments, workspace);
    else if (!run_node(launch, index, workspace))
        return false;
    if (device->poison)
        poison_dead_buffers(launch, index);
    return !device->error;
}

bool launch_run_steps(const Launch *launch, void *const *outputs) {
    for (int i = 0; i < launch->plan->steps.count; i++)
        if (!launch_run_step(launch, i, outputs))
            return false;
    return true;
}

static void note_time(const Launch *launch, int index, double seconds) {
    Session *session = launch->session;
    const Step *step = launch->plan->steps.items[index];
    StepState *state = &launch->steps[index];
    if (!state->timing) {
        state->timing = NEW_WITH(session->arena, Timing, session->phase, step_label(session->arena, step), step->bytes,
                                 launch->plan->mode == PLAN_ONCE);
        PUSH(session->arena, session->timings, state->timing);
    }
    PUSH(session->arena, state->timing->seconds, seconds);
}

static bool run_timed(Launch *launch, void *const *outputs) {
    Device *device = launch->device;
    Arena *arena = arena_create(launch->arena);
    Event **events = NEW_ARRAY(arena, Event *, launch->plan->steps.count + 1);
    events[0] = device->ops->record_event(device, arena);
    bool ok = true;
    for (int i = 0; ok && i < launch->plan->steps.count; i++) {
        ok = launch_run_step(launch, i, outputs);
        events[i + 1] = device->ops->record_event(device, arena);
    }
    for (int i = 0; ok && i < launch->plan->steps.count; i++)
        note_time(launch, i, device->ops->seconds_between(device, events[i], events[i + 1]));
    arena_destroy(arena);
    return ok;
}

static bool replay(Launch *launch, void *const *outputs) {
    Device *device = launch->device;
    if (launch->recorded_scratch != scratch_of(launch)) {
        launch->recording = launch_capture(launch, outputs);
        launch->recorded_scratch = scratch_of(launch);
    }
    device->ops->replay(device, launch->recording);
    return !device->error;
}

/* All that a dry pass has left to do is to count the memory of the loops. */
static bool rehearse(const Launch *launch) {
    for (int i = 0; i < launch->plan->steps.count; i++)
        if (step_is_collect(launch->plan->steps.items[i]) && !run_collect(launch, i))
            return false;
    return true;
}

static bool can_replay(const Launch *launch) {
    return plan_is_recorded(launch->plan) && launch->device->ops->replay && !launch->session->debug.eager;
}

bool launch_run(Launch *launch, void *const *outputs) {
    Session *session = launch->session;
    if (session_is_dry(session) || launch->plan->steps.count == 0)
        return rehearse(launch);
    /* The first run loads what the kernels and libraries need, which cannot be recorded or fairly timed. */
    bool warm = launch->runs++ > 0;
    bool ok;
    if (session->timing && (warm || launch->plan->mode == PLAN_ONCE))
        ok = run_timed(launch, outputs);
    else if (warm && can_replay(launch))
        ok = replay(launch, outputs);
    else
        ok = launch_run_steps(launch, outputs);
    return session_check_device(session) && ok;
}

bool notice_report(Arena *arena, const Node *notice, int64_t count) {
    Diagnostics *diagnostics = notice->graph->diagnostics;
    const char *text = text_with_number(arena, notice->detail, count);
    if (count != 0 && notice->code == GP_NOTE)
        report_finding(diagnostics, text);
    else if (count != 0)
        (notice->code == GP_ERROR ? report_mistake : report_warning)(diagnostics, notice->where, "%s", text);
    return count == 0 || notice->code != GP_ERROR;
}

bool launch_report_notices(Launch *launch) {
    Arena *arena = arena_create(launch->arena);
    bool ok = true;
    for (int i = 0; i < launch->plan->notices.count; i++) {
        int64_t count = 0;
        device_download(launch->device, &count, launch->notice_counts[i], sizeof count);
        ok &= notice_report(arena, launch->plan->notices.items[i], count);
    }
    arena_destroy(arena);
    return ok;
}
