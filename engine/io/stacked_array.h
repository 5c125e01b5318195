/* Arrays of one type, each from a file of its own, as one array with a new first axis. */
#ifndef IO_STACKED_ARRAY_H
#define IO_STACKED_ARRAY_H

#include "core/readable.h"

/* With `replaces_axis`, the members' first axis has length 1, and the new one takes its place. */
const Readable *stacked_array(Arena *arena, const char *name, const Readable *const *members, int64_t count,
                              bool replaces_axis);

#endif
