/* Running a plan: launch by launch, or as a replay of its recording. It allocates nothing on the device. */
#include "core/clock.h"
#include "exec/batch_loop.h"
#include "exec/parts.h"
#include "ir/call.h"
#include "ir/file_gather.h"
#include "plan/plan.h"

enum { READ_PIECE_BYTES = 64 << 20 };

static char *scratch_of(const Plan *plan) {
    return plan->own_scratch ? plan->own_scratch : plan->session->scratch;
}

void *plan_address(const Plan *plan, const Buffer *buffer, void *const *outputs) {
    if (buffer->kind == BUFFER_SCRATCH)
        return scratch_of(plan) + buffer->offset;
    if (buffer->kind == BUFFER_INPUT)
        return session_state(plan->session, buffer->value)->data;
    return buffer->output < plan->target_count ? outputs[buffer->output]
                                               : plan->notices.items[buffer->output - plan->target_count].count;
}

/* For a GPU, in pieces along the first axis, so that the host never holds the whole. */
static bool read_input(const Plan *plan, const Node *node, char *out) {
    const FileWindow *reading = node->detail;
    const gp_type *type = &node->outputs->type;
    Device *device = plan->session->device;
    bool direct = device->stream.backend == GP_CPU;
    int64_t rows = type->rank ? type->shape[0] : 1, row_bytes = type_bytes(type) / rows;
    int64_t piece = direct || rows * row_bytes < READ_PIECE_BYTES ? rows : 1 + READ_PIECE_BYTES / row_bytes;
    Arena *arena = arena_create(plan->arena);
    void *host = direct ? out : arena_alloc(arena, (size_t)(piece * row_bytes));
    const char *why = NULL;
    for (int64_t row = 0; row < rows && !why; row += piece) {
        Window window = reading->window;
        window.start[0] += row * window.step[0];
        window.count[0] = rows - row < piece ? rows - row : piece;
        why = readable_read(arena, reading->source, &window, host);
        if (!direct)
            device->ops->upload(device, out + row * row_bytes, host, window.count[0] * row_bytes);
    }
    if (why)
        report_unreadable(node, reading->source, why);
    arena_destroy(arena);
    return !why;
}

/* Where the indices were not known ahead, the device waits for the file. */
static bool read_gathered(const Plan *plan, const Node *node, const void *on_device, void *out) {
    const FileGather *gather = node->detail;
    const gp_type *type = &node->outputs->type;
    Device *device = plan->session->device;
    Arena *arena = arena_create(plan->arena);
    int64_t *indices = NEW_ARRAY(arena, int64_t, type->shape[1]);
    device->ops->download(device, indices, on_device, type->shape[1] * (int64_t)sizeof *indices);
    bool ok = gather_check_indices(node, indices, type->shape[1]);
    if (ok) {
        ReadRequest request = gather_request(arena, gather, indices, type->shape[1]);
        request.out = device->stream.backend == GP_CPU ? out : arena_alloc(arena, (size_t)type_bytes(type));
        ok = gather->reading.source->read(gather->reading.source, &request) || gather_report_failure(node, &request);
        if (request.out != out)
            device->ops->upload(device, out, request.out, type_bytes(type));
    }
    arena_destroy(arena);
    return ok;
}

/* Only what is computed once, outside any loop, is shared among ranks or has its progress saved. */
static PartialResults *partials_of(const Plan *plan) {
    return plan->mode == PLAN_ONCE ? plan->session->partials : NULL;
}

static bool run_op(const Plan *plan, const Node *node, void *workspace) {
    Device *device = plan->session->device;
    gp_stream stream = device->stream;
    stream.reporter.site = node->id + 1;
    stream.meter = &(ProgressMeter){node->graph->diagnostics->listener, node->op->name, clock_seconds()};
    gp_call call = call_of_node(node);
    call.stream = &stream, call.data = &plan->arguments->pointer, call.workspace = workspace;
    if (partials_of(plan) && node->op->parts && !call.backward)
        return parts_run(plan->session, partials_of(plan), node, &call);
    (call.backward ? node->op->backward : node->op->forward)(&call);
    device->ops->check_launches(device, node->op->name);
    return true;
}

static bool run_collect(const Plan *plan, const Step *step) {
    Arena *arena = arena_create(plan->arena);
    BatchLoop *loop = step->batch_loop
                          ? step->batch_loop
                          : batch_loop_create(arena, plan->session, step->nodes.items[0], partials_of(plan));
    bool ok = loop && (plan->session->device->dry || batch_loop_run(loop, plan->arguments));
    arena_destroy(arena);
    return ok;
}

static bool is_collect(const Step *step) {
    return !step->kernel && step->nodes.items[0]->kind == NODE_COLLECT;
}

static bool run_on_host(const Plan *plan, const Step *step) {
    const Node *node = step->nodes.items[0];
    const Scalar *arguments = plan->arguments;
    return is_collect(step)                 ? run_collect(plan, step)
           : node->kind == NODE_FILE_GATHER ? read_gathered(plan, node, arguments[0].pointer, arguments[1].pointer)
                                            : read_input(plan, node, arguments[0].pointer);
}

static void poison_dead_buffers(const Plan *plan, int index) {
    const Step *step = plan->steps.items[index];
    Device *device = plan->session->device;
    for (int i = 0; i <= step->operands.count; i++) {
        const Buffer *buffer = i < step->operands.count ? step->operands.items[i].buffer : &step->workspace;
        if (buffer && buffer_dies_at(buffer, index))
            device->ops->fill(device, plan_address(plan, buffer, NULL), 0xff, buffer->bytes);
    }
}

bool plan_run_step(const Plan *plan, int index, void *const *outputs) {
    const Step *step = plan->steps.items[index];
    Device *device = plan->session->device;
    for (int i = 0; i < step->operands.count; i++) {
        const StepOperand *operand = &step->operands.items[i];
        if (operand->buffer)
            plan->arguments[i].pointer = plan_address(plan, operand->buffer, outputs);
        else
            plan->arguments[i] =
                operand->number ? session_state(plan->session, operand->number)->number : operand->constant;
    }
    void *workspace = plan_address(plan, &step->workspace, NULL);
    if (step->kernel)
        (step->interpreted ? device->ops->interpret : device->ops->launch)(device, step->kernel, plan->arguments,
                                                                           workspace);
    else if (step->nodes.items[0]->op ? !run_op(plan, step->nodes.items[0], workspace) : !run_on_host(plan, step))
        return false;
    if (device->poison)
        poison_dead_buffers(plan, index);
    return !device->error;
}

static bool run_steps(const Plan *plan, void *const *outputs) {
    for (int i = 0; i < plan->steps.count; i++)
        if (!plan_run_step(plan, i, outputs))
            return false;
    return true;
}

static void note_time(const Plan *plan, Step *step, double seconds) {
    Session *session = plan->session;
    if (!step->timing) {
        const char *label = step_label(session->arena, step);
        step->timing = NEW(session->arena, Timing);
        *step->timing = (Timing){session->phase, label, step->bytes, plan->mode == PLAN_ONCE};
        PUSH(session->arena, session->timings, step->timing);
    }
    PUSH(session->arena, step->timing->seconds, seconds);
}

static bool run_timed(Plan *plan, void *const *outputs) {
    Device *device = plan->session->device;
    Arena *arena = arena_create(plan->arena);
    Event **events = NEW_ARRAY(arena, Event *, plan->steps.count + 1);
    events[0] = device->ops->record_event(device, arena);
    bool ok = true;
    for (int i = 0; ok && i < plan->steps.count; i++) {
        ok = plan_run_step(plan, i, outputs);
        events[i + 1] = device->ops->record_event(device, arena);
    }
    for (int i = 0; ok && i < plan->steps.count; i++)
        note_time(plan, plan->steps.items[i], device->ops->seconds_between(device, events[i], events[i + 1]));
    arena_destroy(arena);
    return ok;
}

static bool replay(Plan *plan, void *const *outputs) {
    Device *device = plan->session->device;
    if (plan->recorded_scratch != scratch_of(plan)) {
        plan->recording = plan_record(plan, outputs);
        plan->recorded_scratch = scratch_of(plan);
    }
    device->ops->replay(device, plan->recording);
    return !device->error;
}

/* All that a dry run has left to do is to count the memory of the loops. */
static bool rehearse(const Plan *plan) {
    for (int i = 0; i < plan->steps.count; i++)
        if (is_collect(plan->steps.items[i]) && !run_collect(plan, plan->steps.items[i]))
            return false;
    return true;
}

static bool can_replay(const Plan *plan) {
    return plan_is_recorded(plan) && plan->session->device->ops->replay && !plan->session->debug.eager;
}

bool plan_run(Plan *plan, void *const *outputs) {
    Session *session = plan->session;
    if (session->device->dry || plan->steps.count == 0)
        return rehearse(plan);
    /* The first run loads what the kernels and libraries need, which cannot be recorded or fairly timed. */
    bool warm = plan->runs++ > 0, ok;
    if (session->timing && (warm || plan->mode == PLAN_ONCE))
        ok = run_timed(plan, outputs);
    else if (warm && can_replay(plan))
        ok = replay(plan, outputs);
    else
        ok = run_steps(plan, outputs);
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

bool plan_report_notices(Plan *plan) {
    Device *device = plan->session->device;
    Arena *arena = arena_create(plan->arena);
    bool ok = true;
    for (int i = 0; i < plan->notices.count; i++) {
        int64_t count = 0;
        device->ops->download(device, &count, plan->notices.items[i].count, sizeof count);
        ok &= notice_report(arena, plan->notices.items[i].node, count);
    }
    arena_destroy(arena);
    return ok;
}
