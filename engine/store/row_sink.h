/* Hashes an output's batches on one thread, while another appends them to its datasets and sends them to the disk. */
#ifndef STORE_ROW_SINK_H
#define STORE_ROW_SINK_H

#include "io/hdf5_rows.h"

typedef struct RowSink RowSink;

/* Of the result, and of the output's own file. Any may be NULL. */
typedef struct {
    Hdf5Rows *result, *own; /* a checkpoint counts the rows that are in the first */
    const char *result_file, *own_file;
} RowFiles;

/* Without `threaded`, the caller hashes and appends. Destroying the arena waits for the batch in hand. */
RowSink *row_sink_create(Arena *arena, const RowFiles *files, int64_t batches, bool threaded);

/* Both wait for the batch in hand, whose memory is then free, and return false if one could not be written. */
bool row_sink_put(RowSink *sink, const void *data, int64_t rows, int64_t row_bytes);
bool row_sink_drain(RowSink *sink);

/* These two are for a drained sink. */
uint64_t row_sink_hash(const RowSink *sink, int64_t batches); /* of the first few, as fingerprint_so_far gives it */
const char *row_sink_fingerprint(Arena *arena, const RowSink *sink);

#endif
