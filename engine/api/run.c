/* Runs a program on its caller's memory. */
#include "api/findings.h"
#include "core/type.h"
#include "exec/capture.h"
#include "exec/launch_run.h"

#include <omp.h>

typedef struct {
    const gp_program *program;
    const void *const *inputs;
    void *const *outputs;
    char *workspace; /* aligned */
    void *stream;
    const char *error; /* the device's */
} Call;

static Findings *findings_of(const Call *call) {
    return (Findings *)(call->workspace + call->program->launch->plan->scratch_bytes);
}

/* NULL if there is none. */
static const gp_operand *misplaced(const gp_program *program, const Operands *operands, const void *const *addresses) {
    for (int i = 0; i < operands->values.count; i++) {
        const gp_type *type = &operands->values.items[i]->type;
        const uintptr_t alignment = (uintptr_t)MAX(program->interface.alignment, gp_dtype_size(type->dtype));
        if (!operands->described.items[i].constant && gp_size(type) > 0 &&
            (!addresses[i] || (uintptr_t)addresses[i] % alignment != 0))
            return &operands->described.items[i];
    }
    return NULL;
}

static const char *flaw_of(const Call *call) {
    const gp_program *program = call->program;
    const gp_operand *operand = misplaced(program, &program->inputs, call->inputs);
    operand = operand ? operand : misplaced(program, &program->outputs, (const void *const *)call->outputs);
    return operand                                                  ? (operand->name[0] ? operand->name : "result")
           : program->interface.workspace_bytes && !call->workspace ? "workspace"
                                                                    : NULL;
}

static void refuse(void *context, Arena *arena) {
    const Call *call = context;
    report_mistake(&call->program->family->diagnostics, NOWHERE, "the memory of '%s' is missing, or is not aligned",
                   flaw_of(call));
}

/* A copy of the program's launch, with this call's memory. */
static Launch launch_for(const Call *call, Arena *arena, Device *device) {
    Launch launch = *call->program->launch;
    launch.arena = arena;
    launch.device = device;
    launch.given = call->inputs;
    launch.own_scratch = call->workspace;
    launch.arguments = NEW_ARRAY(arena, Scalar, launch.most_operands);
    launch.notice_counts = NEW_ARRAY(arena, void *, launch.plan->notices.count);
    for (int i = 0; i < launch.plan->notices.count; i++)
        launch.notice_counts[i] = &findings_of(call)->counts[i];
    if (call->program->findings_bytes)
        device_fill(device, findings_of(call), 0, call->program->findings_bytes);
    return launch;
}

static Device *device_for(const Call *call, Arena *arena, void *stream) {
    const gp_program *program = call->program;
    const Device *shared = program->launch->device;
    Findings *findings = program->findings_bytes ? findings_of(call) : NULL;
    char *own_memory = findings ? (char *)findings + workspace_padded(program->findings_bytes) : NULL;
    return device_for_run(shared, arena, stream, findings ? &findings->flags : shared->flags, own_memory,
                          program->device_bytes);
}

static void queue(const Call *call, Arena *arena, Device *device) {
    const Launch launch = launch_for(call, arena, device);
    if (device->recording)
        launch_capture_steps(&launch, call->outputs);
    else
        launch_run_steps(&launch, call->outputs);
    if (call->program->posting.mailbox) {
        Posting posting = call->program->posting;
        posting.found = findings_of(call);
        posting.outputs = call->outputs;
        device->ops->post(device, &posting);
    }
}

static Placement *placement_of(const Call *call, Arena *arena) {
    const gp_interface *interface = &call->program->interface;
    const void **addresses = NEW_ARRAY(arena, const void *, call->program->placements->address_count);
    for (int i = 0; i < interface->input_count; i++)
        addresses[i] = interface->inputs[i].constant ? NULL : call->inputs[i];
    for (int i = 0; i < interface->output_count; i++)
        addresses[interface->input_count + i] = call->outputs[i];
    addresses[interface->input_count + interface->output_count] = call->workspace;
    return placements_note(call->program->placements, addresses);
}

/* On the program's own stream, as the caller's may be the default one, which cannot be captured. A failure only leaves
 * the call to be launched step by step. */
static void record(const Call *call, Arena *arena, Placement *placement) {
    Device *device = device_for(call, arena, call->program->launch->device->stream.cuda);
    arena_destroy(placement->owner);
    placement->owner = arena_create(call->program->launch->arena);
    device->ops->begin_recording(device);
    queue(call, arena, device);
    Recording *recording = device->ops->end_recording(device, placement->owner);
    placement->recording = device->error ? NULL : recording;
}

static void queue_or_replay(Call *call, Arena *arena) {
    Device *device = device_for(call, arena, call->stream);
    Placement *placement =
        call->program->placements && !device->ops->is_captured(device) ? placement_of(call, arena) : NULL;
    if (placement && !placement->recording)
        record(call, arena, placement);
    if (placement && placement->recording)
        device->ops->replay(device, placement->recording);
    else
        queue(call, arena, device);
    call->error = device->error;
}

static void report_device_error(const Call *call) {
    if (call->error)
        report_failure(&call->program->family->diagnostics, NOWHERE, "%s: %s", call->program->launch->device->name,
                       call->error);
}

/* A GPU's libraries and second queue serve one call at a time. */
static void run_on_gpu(void *context, Arena *arena) {
    Call *call = context;
    if (findings_report_posted(call->program->family, arena))
        queue_or_replay(call, arena);
    report_device_error(call);
}

/* Loops over batches and reads of files need the session's own device. */
static void run_in_session(void *context, Arena *arena) {
    const Call *call = context;
    Family *family = call->program->family;
    Device *device = family->session->device;
    family_borrow_files(family, arena);
    if (device->ops->finish_all)
        device->ops->finish_all(device);
    Launch launch = launch_for(call, arena, device);
    const bool ran = launch_run_steps(&launch, call->outputs);
    if (session_finish(family->session, NULL) && ran)
        launch_report_notices(&launch);
}

static void report_cpu_run(void *context, Arena *arena) {
    const Call *call = context;
    report_device_error(call);
    findings_report(call->program, findings_of(call), arena);
}

/* Side by side with other calls. False if memory ran out. */
static bool queue_on_cpu(Call *call, Arena *arena, jmp_buf *exhausted) {
    if (setjmp(*exhausted) != 0)
        return false;
    queue_or_replay(call, arena);
    return true;
}

static gp_status run_on_cpu(Call *call, const gp_listener *listener) {
    Family *family = call->program->family;
    const int callers_threads = omp_get_max_threads();
    jmp_buf exhausted;
    Arena *arena = arena_create_root(&exhausted);
    omp_set_num_threads(MIN(callers_threads, family->threads));
    pthread_rwlock_rdlock(&family->lock);
    const bool ran = arena && queue_on_cpu(call, arena, &exhausted);
    pthread_rwlock_unlock(&family->lock);
    omp_set_num_threads(callers_threads);
    gp_status status = ran ? GP_DONE : GP_FAILED;
    if (!ran)
        report_exhaustion(listener);
    else if (call->error || findings_exist(call->program, findings_of(call)))
        status = family_work(family, listener, report_cpu_run, call);
    arena_destroy(arena);
    return status;
}

gp_status gp_program_run(const gp_program *program, const void *const *inputs, void *const *outputs, void *workspace,
                         void *stream, const gp_listener *listener) {
    char *aligned = workspace ? (char *)workspace + -(uintptr_t)workspace % WORKSPACE_ALIGNMENT : NULL;
    Call call = {program, inputs, outputs, aligned, stream};
    if (flaw_of(&call))
        return family_work(program->family, listener, refuse, &call);
    if (program->launch->plan->needs_host)
        return family_work(program->family, listener, run_in_session, &call);
    if (program->launch->device->stream.backend == GP_CUDA)
        return family_work(program->family, listener, run_on_gpu, &call);
    return run_on_cpu(&call, listener);
}
