/* An array in the caller's memory, read in parts like a file's. */
#ifndef IO_MEMORY_ARRAY_H
#define IO_MEMORY_ARRAY_H

#include "core/readable.h"
#include "gradpipe_op.h"

const Readable *memory_array(Arena *arena, const gp_array *array); /* which must outlast it */

#endif
