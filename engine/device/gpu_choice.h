/* Which GPU a rank takes. */
#ifndef DEVICE_GPU_CHOICE_H
#define DEVICE_GPU_CHOICE_H

#include "core/arena.h"

/* `architectures` are those of the visible GPUs, such as 90 for sm_90. A negative `*ordinal` is replaced by this rank's
 * share of the GPUs that are new enough. Returns NULL, or why there is none to use. */
const char *gpu_choose(Arena *arena, const int *architectures, int count, int local_rank, int *ordinal);

#endif
