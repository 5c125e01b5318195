#include "exec/capture.h"

#include "exec/launch_run.h"

#include <assert.h>

/* Steps are compared in stretches of so many, a bit for each. One stretch ends before the next begins. */
enum { STRETCH = 64 };

typedef struct {
    const char *start, *end;
    bool written;
} MemoryRange;

typedef struct {
    VECTOR(MemoryRange) accesses;
    uint64_t ancestors;
    CaptureDependencies *end;
} Recorded;

static void list_accesses(Arena *arena, const Launch *launch, int index, void *const *outputs, Recorded *recorded) {
    const Step *step = launch->plan->steps.items[index];
    for (int i = 0; i <= step->operands.count; i++) {
        const bool is_workspace = i == step->operands.count;
        const Buffer *buffer = is_workspace ? &step->workspace : step->operands.items[i].buffer;
        if (!buffer || buffer->bytes == 0)
            continue;
        const char *start = launch_address(launch, buffer, outputs);
        const bool poisoned = launch->device->poison && buffer_dies_at(buffer, index);
        PUSH(arena, recorded->accesses,
             (MemoryRange){start, start + buffer->bytes, is_workspace || poisoned || step->operands.items[i].written});
    }
}

static bool must_follow(const Recorded *later, const Recorded *earlier) {
    for (int i = 0; i < later->accesses.count; i++) {
        for (int j = 0; j < earlier->accesses.count; j++) {
            const MemoryRange *a = &later->accesses.items[i];
            const MemoryRange *b = &earlier->accesses.items[j];
            if ((a->written || b->written) && a->start < b->end && b->start < a->end)
                return true;
        }
    }
    return false;
}

/* Makes what is recorded next follow those of the `count` steps that `next` must, or all of them if it is NULL.
 * Returns their bits. Waits that others imply are left out. */
static uint64_t wait_for(Device *device, CaptureDependencies *start, const Recorded *steps, int count,
                         const Recorded *next) {
    assert(count <= STRETCH);
    CaptureDependencies *awaited[STRETCH] = {start};
    uint64_t ancestors = 0;
    int found = 0;
    for (int i = count - 1; i >= 0; i--) {
        if (!(ancestors >> i & 1) && (!next || must_follow(next, &steps[i]))) {
            awaited[found++] = steps[i].end;
            ancestors |= steps[i].ancestors | (uint64_t)1 << i;
        }
    }
    device->ops->record_after(device, awaited, found ? found : 1);
    return ancestors;
}

static bool record_stretch(const Launch *launch, int first, void *const *outputs) {
    Device *device = launch->device;
    Arena *arena = arena_create(launch->arena);
    CaptureDependencies *start = device->ops->capture_dependencies(device, arena);
    Recorded *steps = NEW_ARRAY(arena, Recorded, STRETCH);
    int count = 0;
    bool ok = true;
    for (; ok && count < STRETCH && first + count < launch->plan->steps.count; count++) {
        list_accesses(arena, launch, first + count, outputs, &steps[count]);
        steps[count].ancestors = wait_for(device, start, steps, count, &steps[count]);
        ok = launch_run_step(launch, first + count, outputs);
        steps[count].end = device->ops->capture_dependencies(device, arena);
    }
    wait_for(device, start, steps, count, NULL);
    arena_destroy(arena);
    return ok;
}

void launch_capture_steps(const Launch *launch, void *const *outputs) {
    assert(plan_is_recorded(launch->plan) && launch->device->recording);
    for (int first = 0; first < launch->plan->steps.count && record_stretch(launch, first, outputs);)
        first += STRETCH;
}

Recording *launch_capture(const Launch *launch, void *const *outputs) {
    assert(launch->runs > 1); /* the first run loads what cannot be captured */
    Device *device = launch->device;
    device->ops->begin_recording(device);
    launch_capture_steps(launch, outputs);
    return device->ops->end_recording(device, launch->arena);
}
