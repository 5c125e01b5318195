#include "device/device.h"

#include "core/clock.h"
#include "device/cpu.h"

#include <assert.h>
#include <math.h>

#include <inttypes.h>

Device *device_create(Arena *arena, const DeviceOps *ops, gp_backend backend, const char *name) {
    Device *device = NEW_WITH(arena, Device, .ops = ops, .arena = arena_create(arena), .name = name);
    device->stream = (gp_stream){.backend = backend, .device = device};
    device->kernels.arena = device->modules.arena = device->fft_plans.arena = device->arena;
    return device;
}

void device_create_flags(Device *device) {
    device->flags = device_allocate(device, device->arena, sizeof *device->flags);
    if (!device->flags)
        return;
    device_fill(device, device->flags, 0, sizeof *device->flags);
    device->stream.reporter.record = &device->flags->fault;
}

int64_t device_run_bytes(const Device *device) {
    const Cpu *cpu = device->state;
    return device->stream.backend == GP_CPU ? cpu->thread_bytes * cpu->threads : 0;
}

Device *device_for_run(const Device *device, Arena *arena, void *stream, DeviceFlags *flags, void *memory,
                       int64_t bytes) {
    Device *copy = arena_copy(arena, device, sizeof *device);
    copy->arena = arena;
    copy->flags = flags;
    copy->stream.cuda = stream;
    copy->stream.device = copy;
    copy->stream.reporter.record = &flags->fault;
    if (device->stream.backend == GP_CPU) {
        Cpu *cpu = copy->state = arena_copy(arena, device->state, sizeof(Cpu));
        cpu->thread_memory = memory;
        cpu->thread_bytes = bytes / cpu->threads;
    }
    return copy;
}

void device_fail(Device *device, const char *format, ...) {
    if (device->error)
        return;
    va_list arguments;
    va_start(arguments, format);
    device->error = text_format_list(device->arena, format, arguments);
    va_end(arguments);
}

typedef struct {
    Device *device;
    void *data;
    int64_t bytes;
} Allocation;

static void release_allocation(void *resource) {
    Allocation *allocation = resource;
    allocation->device->ops->release(allocation->device, allocation->data);
    allocation->device->bytes -= allocation->bytes;
}

void *device_allocate(Device *device, Arena *owner, int64_t bytes) {
    Allocation *allocation = NEW(owner, Allocation);
    bool fits = !device->error && (device->capacity == 0 || bytes <= device->capacity - device->bytes);
    *allocation = (Allocation){device, fits ? device->ops->allocate(device, bytes > 0 ? bytes : 1) : NULL, bytes};
    if (!allocation->data) {
        device_fail(device, "out of memory: %s (%" PRId64 " bytes) more are needed, with %s in use",
                    text_of_bytes(owner, bytes), bytes, text_of_bytes(owner, device->bytes));
        return NULL;
    }
    device->bytes += bytes;
    if (device->bytes > device->peak_bytes)
        device->peak_bytes = device->bytes;
    arena_defer(owner, release_allocation, allocation);
    if (device->poison)
        device_fill(device, allocation->data, 0xff, bytes);
    return allocation->data;
}

Kernel *device_kernel(Device *device, const FusedProgram *program) {
    assert(program->kept_rank <= program->rank && program->rank <= GP_MAX_RANK);
    TableEntry *entry = table_entry(&device->kernels, program, fused_bytes(program));
    if (!entry->value) {
        Kernel *kernel = entry->value = NEW(device->arena, Kernel);
        *kernel = (Kernel){(const FusedProgram *)entry->key, fused_schedule(program, device->stream.backend), NULL};
    }
    return entry->value;
}

DeviceFlags device_finish(Device *device) {
    DeviceFlags flags = {0};
    device_download(device, &flags, device->flags, sizeof flags);
    return flags;
}

double device_copy_bandwidth(Device *device) {
    const int64_t bytes = (int64_t)256 << 20; /* several times any cache */
    Arena *arena = arena_create(device->arena);
    char *data = device->ops->allocate(device, 2 * bytes);
    double best = 0;
    if (data)
        device_fill(device, data, 1, 2 * bytes);
    for (int round = 0; data && round < 4; round++) {
        Event *start = device->ops->record_event(device, arena);
        device_copy(device, data + bytes, data, bytes);
        double rate =
            2 * (double)bytes / device->ops->seconds_between(device, start, device->ops->record_event(device, arena));
        best = MAX(rate, best);
    }
    if (data)
        device->ops->release(device, data);
    arena_destroy(arena);
    return best;
}

int64_t gp_fft_workspace(const gp_stream *stream, const gp_fft *fft) {
    return stream->device->ops->fft_workspace(stream->device, fft);
}

void gp_fft_run(const gp_stream *stream, const gp_fft *fft, void *in, void *out, void *workspace) {
    if (!stream->device->error)
        stream->device->ops->fft(stream->device, fft, in, out, workspace);
}

int64_t gp_gemm_workspace(const gp_stream *stream, const gp_gemm *gemm) {
    return stream->device->ops->gemm_workspace(stream->device, gemm);
}

void gp_gemm_run(const gp_stream *stream, const gp_gemm *gemm, const void *a, const void *b, void *c, void *workspace) {
    if (!stream->device->error)
        stream->device->ops->gemm(stream->device, gemm, a, b, c, workspace);
}

gp_module *gp_compile(const gp_stream *stream, const char *source) {
    Device *device = stream->device;
    TableEntry *entry = table_entry(&device->modules, source, strlen(source));
    if (!entry->value && !device->error)
        entry->value = device->ops->compile_source(device, source);
    return entry->value;
}

void gp_launch_run(const gp_stream *stream, gp_module *module, const gp_launch *launch, const void *argument) {
    if (!stream->device->error)
        stream->device->ops->launch_source(stream, module, launch, argument);
}

gp_stream gp_fork(const gp_stream *stream) {
    gp_stream aside = *stream;
    if (stream->device->aside) {
        stream->device->ops->order_queues(stream->device, false);
        aside.cuda = stream->device->aside;
    }
    return aside;
}

void gp_join(const gp_stream *stream) {
    if (stream->device->aside)
        stream->device->ops->order_queues(stream->device, true);
}

int64_t gp_shared_memory_limit(const gp_stream *stream) {
    return stream->device->shared_memory_limit;
}

void gp_launch_failed(const gp_stream *stream, const char *why) {
    device_fail(stream->device, "a kernel could not be launched: %s", why);
}

void gp_advance(const gp_stream *stream, int64_t done, int64_t total, const char *units) {
    const double unremarkable_seconds = 1;
    const ProgressMeter *meter = stream->meter;
    if (!meter || stream->device->recording)
        return;
    device_finish(stream->device);
    done = llround(meter->done_before * (double)total) + done * (meter->ranks ? meter->ranks : 1);
    const gp_progress now = {meter->name,
                             MIN(done, total),
                             total,
                             .seconds = clock_seconds() - meter->start,
                             .finished = done >= total,
                             .units = units,
                             .first = llround(meter->done_at_start * (double)total)};
    if (meter->listener->progress && now.seconds > unremarkable_seconds && !stream->device->error)
        meter->listener->progress(meter->listener->context, &now);
}

gp_span gp_parts_wanted(const gp_stream *stream, int64_t count) {
    return stream->meter && stream->meter->pause_is_due ? stream->meter->span : (gp_span){0, count};
}

bool gp_parts_pause(const gp_stream *stream, int64_t reached) {
    ProgressMeter *meter = stream->meter;
    const bool pauses = meter && meter->pause_is_due && meter->pause_is_due(meter->context);
    if (pauses)
        meter->span.end = reached;
    return pauses;
}
