/* Files that are not HDF5: their bytes, unpacked if they are gzipped. */
#ifndef IO_PLAIN_FILE_H
#define IO_PLAIN_FILE_H

#include "core/text.h"

typedef struct {
    const char *bytes;
    int64_t size;
} PlainFile;

/* Returns NULL, or why it could not. The bytes last as long as the arena. */
const char *plain_open(Arena *arena, const char *name, PlainFile *file);

#endif
