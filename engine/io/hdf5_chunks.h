/* Reads compressed chunks raw, and inflates them on many threads. */
#ifndef IO_HDF5_CHUNKS_H
#define IO_HDF5_CHUNKS_H

#include "core/readable.h"
#include "io/chunk_filters.h"

typedef struct {
    int count; /* 0 if the chunks must be left to the library */
    Filter filters[2];
} ChunkFilters;

ChunkFilters hdf5_chunk_filters(hid_t creation);
/* The file's elements must be the readable's, packed. Call it without the library's lock. */
bool hdf5_read_chunks(const Readable *readable, hid_t dataset, const ChunkFilters *filters, ReadRequest *request);

#endif
