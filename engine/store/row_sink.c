#include "store/row_sink.h"

#include "core/path.h"
#include "core/worker.h"
#include "io/fingerprint.h"

#include <assert.h>

enum { WRITEBACK_BYTES = 32 << 20 };

struct RowSink {
    RowFiles files;
    Fingerprint *fingerprint;
    uint64_t *hashes; /* of the rows up to the end of each batch */
    int64_t hashed, dirty_bytes;
    Worker *hasher, *writer;
    const char *data; /* the batch in hand */
    int64_t rows, row_bytes;
    bool failed;
};

RowSink *row_sink_create(Arena *arena, const RowFiles *files, int64_t batches, bool threaded) {
    RowSink *sink = NEW_WITH(arena, RowSink, *files, fingerprint_begin(arena), NEW_ARRAY(arena, uint64_t, batches));
    sink->hasher = threaded ? worker_create(arena) : NULL;
    sink->writer = threaded ? worker_create(arena) : NULL;
    return sink;
}

static void hash_batch(void *context) {
    RowSink *sink = context;
    fingerprint_add(sink->fingerprint, sink->data, sink->rows * sink->row_bytes);
    sink->hashes[sink->hashed++] = fingerprint_so_far(sink->fingerprint);
}

/* The kernel would leave it all in the page cache until the closing fsync. The disk's queue holds less than a large
 * batch, so it is fed between the pieces of one. */
static void keep_disk_busy(RowSink *sink, int64_t bytes) {
    sink->dirty_bytes += bytes;
    if (sink->dirty_bytes < WRITEBACK_BYTES)
        return;
    if (sink->files.own_file)
        path_start_writeback(sink->files.own_file);
    if (sink->files.result_file)
        path_start_writeback(sink->files.result_file);
    sink->dirty_bytes = 0;
}

static void write_batch(void *context) {
    RowSink *sink = context;
    Hdf5Rows *const datasets[] = {sink->files.own, sink->files.result};
    const int64_t most = (WRITEBACK_BYTES + sink->row_bytes - 1) / sink->row_bytes;
    for (int64_t first = 0; !sink->failed && first < sink->rows; first += most) {
        const int64_t rows = MIN(sink->rows - first, most);
        for (int i = 0; !sink->failed && i < COUNT_OF(datasets); i++)
            sink->failed = datasets[i] && !hdf5_append(datasets[i], sink->data + first * sink->row_bytes, rows);
        keep_disk_busy(sink, rows * sink->row_bytes);
    }
}

bool row_sink_put(RowSink *sink, const void *data, int64_t rows, int64_t row_bytes) {
    if (!row_sink_drain(sink))
        return false;
    sink->data = data;
    sink->rows = rows;
    sink->row_bytes = row_bytes;
    if (sink->writer) {
        worker_start(sink->writer, write_batch, sink);
        worker_start(sink->hasher, hash_batch, sink);
    } else {
        write_batch(sink);
        hash_batch(sink);
    }
    return true;
}

bool row_sink_drain(RowSink *sink) {
    if (sink->writer) {
        worker_wait(sink->writer);
        worker_wait(sink->hasher);
    }
    return !sink->failed;
}

uint64_t row_sink_hash(const RowSink *sink, int64_t batches) {
    assert(batches > 0 && batches <= sink->hashed);
    return sink->hashes[batches - 1];
}

const char *row_sink_fingerprint(Arena *arena, const RowSink *sink) {
    return fingerprint_end(arena, sink->fingerprint);
}
