#include "plan/placement.h"

#include <assert.h>

/* Beyond so many gaps the smallest is given up, which keeps the time linear in the number of buffers. */
enum { ALIGNMENT = 256, MOST_GAPS = 128 };

typedef struct {
    int64_t start, end;
} Gap;

typedef struct {
    Arena *arena;
    VECTOR(Gap) gaps; /* in order, never touching; the last has no end */
    int64_t top;
} ScratchSpace;

static int64_t padded(const Buffer *buffer) {
    return (buffer->bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static void remove_gap(ScratchSpace *space, int i) {
    memmove(&space->gaps.items[i], &space->gaps.items[i + 1], (size_t)(--space->gaps.count - i) * sizeof(Gap));
}

static void place(ScratchSpace *space, Buffer *buffer) {
    assert(!buffer->placed && LAST(space->gaps).end == INT64_MAX);
    Gap *best = &LAST(space->gaps);
    for (Gap *gap = space->gaps.items; gap < &LAST(space->gaps); gap++)
        if (gap->end - gap->start >= padded(buffer) && gap->end - gap->start < best->end - best->start)
            best = gap;
    buffer->offset = best->start;
    assert(buffer->offset % ALIGNMENT == 0);
    best->start += padded(buffer);
    space->top = MAX(best->start, space->top);
    if (best->start == best->end)
        remove_gap(space, (int)(best - space->gaps.items));
}

static void drop_smallest_gap(ScratchSpace *space) {
    const Gap *gaps = space->gaps.items;
    int smallest = 0;
    for (int i = 1; i < space->gaps.count - 1; i++)
        smallest = gaps[i].end - gaps[i].start < gaps[smallest].end - gaps[smallest].start ? i : smallest;
    remove_gap(space, smallest);
}

static void release(ScratchSpace *space, const Buffer *buffer) {
    assert(buffer->placed);
    Gap freed = {buffer->offset, buffer->offset + padded(buffer)};
    int next = 0;
    while (space->gaps.items[next].start < freed.end)
        next++;
    if (next > 0 && space->gaps.items[next - 1].end == freed.start) {
        freed.start = space->gaps.items[--next].start;
        remove_gap(space, next);
    }
    if (space->gaps.items[next].start == freed.end) {
        space->gaps.items[next].start = freed.start;
        return;
    }
    RESERVE(space->arena, space->gaps, space->gaps.count + 1);
    memmove(&space->gaps.items[next + 1], &space->gaps.items[next], (size_t)(space->gaps.count++ - next) * sizeof(Gap));
    space->gaps.items[next] = freed;
    if (space->gaps.count > MOST_GAPS)
        drop_smallest_gap(space);
}

/* Operand `count` of a step is its workspace. */
static Buffer *temporary(Step *step, int operand) {
    Buffer *buffer = operand < step->operands.count ? step->operands.items[operand].buffer : &step->workspace;
    return buffer && buffer->kind == BUFFER_SCRATCH && buffer->bytes > 0 ? buffer : NULL;
}

/* Steps that use the same memory cannot run side by side. So the small buffers get places of their own, as many as fit
 * in a little more room. */
static void spread_small_buffers(Planner *planner) {
    enum { LEAST_ROOM = 64 << 10, SHARE_OF_ROOM = 32 };
    Plan *plan = planner->plan;
    int64_t room = plan->scratch_bytes / SHARE_OF_ROOM + LEAST_ROOM;
    for (int64_t size = ALIGNMENT; size <= room; size *= 4) {
        FOR_EACH (Step *step, plan->steps) {
            for (int i = 0; i <= step->operands.count; i++) {
                Buffer *buffer = temporary(step, i);
                if (!buffer || buffer->placed || padded(buffer) > size)
                    continue;
                buffer->offset = plan->scratch_bytes;
                buffer->placed = true;
                plan->scratch_bytes += padded(buffer);
                room -= padded(buffer);
                if (size > room)
                    return;
            }
        }
    }
}

void planner_place_buffers(Planner *planner) {
    Plan *plan = planner->plan;
    ScratchSpace space = {.arena = planner->arena};
    PUSH(space.arena, space.gaps, (Gap){0, INT64_MAX});
    for (int s = 0; s < plan->steps.count; s++) {
        Step *step = plan->steps.items[s];
        step->workspace.last_step = s;
        for (int i = 0; i <= step->operands.count; i++) {
            Buffer *buffer = temporary(step, i);
            if (buffer && !buffer->placed) {
                place(&space, buffer);
                buffer->placed = true;
            }
        }
        for (int i = 0; i <= step->operands.count; i++) {
            Buffer *buffer = temporary(step, i);
            if (buffer && buffer->placed && buffer->last_step == s) {
                release(&space, buffer);
                buffer->placed = false;
            }
        }
    }
    plan->scratch_bytes = space.top;
    if (planner->environment->device->stream.backend == GP_CUDA && plan_is_recorded(plan))
        spread_small_buffers(planner);
}
