/* Files that are not HDF5: their bytes, unpacked if they are gzipped, and the arrays among those bytes. */
#ifndef IO_PLAIN_FILE_H
#define IO_PLAIN_FILE_H

#include "core/readable.h"

typedef struct {
    const char *bytes;
    int64_t size;
} PlainFile;

/* Returns NULL, or why it could not. The bytes last as long as the arena. */
const char *plain_open(Arena *arena, const char *name, PlainFile *file);

int64_t stored_size(gp_stored stored);
/* The caller has checked that the file is long enough. Floats are read at `precision`, integers as int32. */
const Readable *plain_array(Arena *arena, const PlainFile *file, const char *name, const gp_layout *layout,
                            gp_dtype precision);

#endif
