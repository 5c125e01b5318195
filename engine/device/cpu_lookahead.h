/* Prefetching for the CPU's interpreter. Its loops take turns with the arrays, so memory would idle while they compute,
 * and they would wait while it works. So before each loop, it asks for a share of the next block of each array. Looking
 * further ahead would overfill the first cache. */
#ifndef DEVICE_CPU_LOOKAHEAD_H
#define DEVICE_CPU_LOOKAHEAD_H

#include "device/device.h"

enum { LOOKAHEAD_ARRAYS = 16, LOOKAHEAD_LINE = 64 };

/* An array that blocks run along. Addresses are integers, as they may pass its end. */
typedef struct {
    const FusedInstruction *access;
    uintptr_t start;           /* at point 0 */
    int64_t size, point_bytes; /* of an element, and between neighbours */
    int64_t distance, share;   /* in bytes: to the next block, and how much to fetch at a time */
    uintptr_t next, end;       /* what is left to fetch during this block */
} FetchedArray;

typedef struct {
    int rank, count;
    FetchedArray arrays[LOOKAHEAD_ARRAYS];
} Lookahead;

/* `turns` is the number of fetches for each block. */
void lookahead_start(Lookahead *lookahead, const Kernel *kernel, const Scalar *arguments, int turns);

/* At a block of `points`, whose first has this index. */
static inline void lookahead_aim(Lookahead *lookahead, const int64_t *index, int points) {
    for (FetchedArray *array = lookahead->arrays; array < lookahead->arrays + lookahead->count; array++) {
        int64_t place = 0;
        for (int axis = 0; axis < lookahead->rank; axis++)
            place += index[axis] * array->access->stride[axis];
        array->next = array->start + (uintptr_t)(place * array->size + array->distance);
        array->end = array->next + (uintptr_t)(points * array->point_bytes);
    }
}

static inline void lookahead_fetch(Lookahead *lookahead) {
    for (FetchedArray *array = lookahead->arrays; array < lookahead->arrays + lookahead->count; array++) {
        const uintptr_t end = MIN(array->next + (uintptr_t)array->share, array->end);
        for (uintptr_t line = array->next; line < end; line += LOOKAHEAD_LINE)
            __builtin_prefetch((const void *)line); /* NOLINT(performance-no-int-to-ptr) */
        array->next = end;
    }
}

#endif
