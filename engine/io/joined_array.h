/* Arrays that differ only in the length of their first axis, as one array along it. */
#ifndef IO_JOINED_ARRAY_H
#define IO_JOINED_ARRAY_H

#include "core/readable.h"

const Readable *joined_array(Arena *arena, const char *name, const Readable *const *members, int64_t count);

#endif
