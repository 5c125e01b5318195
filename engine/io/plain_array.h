/* The arrays among a plain file's bytes. */
#ifndef IO_PLAIN_ARRAY_H
#define IO_PLAIN_ARRAY_H

#include "core/readable.h"
#include "io/plain_file.h"

int64_t stored_size(gp_stored stored);
/* The caller has checked that the file is long enough. Floats are read at `precision`, integers as int32 or int64. */
const Readable *plain_array(Arena *arena, const PlainFile *file, const char *name, const gp_layout *layout,
                            gp_dtype precision);

#endif
