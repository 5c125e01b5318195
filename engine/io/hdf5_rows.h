/* A chunked dataset that is written a few rows of its first axis at a time. Errors are the writer's. */
#ifndef IO_HDF5_ROWS_H
#define IO_HDF5_ROWS_H

#include "gradpipe_op.h"
#include "io/hdf5_writer.h"

typedef struct Hdf5Rows Hdf5Rows;

bool hdf5_suits_rows(const gp_type *type);
/* Compression is the shuffle filter and gzip, which every HDF5 can read. The caller holds the library's lock, if
 * another thread may be at work. */
Hdf5Rows *hdf5_begin_rows(Arena *arena, Hdf5Writer *writer, const char *path, const gp_type *type, bool compressed);

/* These take the lock themselves, and use no arena, so any one thread may call them. */
bool hdf5_append(Hdf5Rows *rows, const void *data, int64_t count); /* false once the writer has failed */
/* Makes the rows so far survive a kill, but for those that wait for the rest of their chunk. Returns how many,
 * or -1 once the writer has failed. */
int64_t hdf5_secure_rows(Hdf5Rows *rows);

#endif
