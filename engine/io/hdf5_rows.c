#include "io/hdf5_rows.h"

#include "core/text.h"
#include "core/type.h"
#include "io/hdf5_file.h"
#include "io/shuffles.h"

#include <libdeflate.h>

enum { CHUNK_BYTES = 1 << 20, WAITING_BYTES = 32 << 20, LONGEST_ROW_BYTES = 1 << 30, GZIP_LEVEL = 1 };

struct Hdf5Rows {
    Hdf5Writer *writer;
    hid_t dataset;
    size_t element_bytes, row_bytes, chunk_bytes;
    int64_t total, chunk_rows, room, written, waiting; /* rows */
    uint8_t *chunks, *shuffled;                        /* `room` rows each; `shuffled` is NULL unless compressing */
    size_t *lengths;                                   /* by chunk: once compressed, or 0 if that saves nothing */
};

bool hdf5_suits_rows(const gp_type *type) {
    return type->rank > 0 && gp_size(type) > 0 && type_bytes(type) / type->shape[0] <= LONGEST_ROW_BYTES;
}

Hdf5Rows *hdf5_begin_rows(Arena *arena, Hdf5Writer *writer, const char *path, const gp_type *type, bool compressed) {
    const int64_t total = type->shape[0];
    const int64_t row_bytes = type_bytes(type) / total;
    const int64_t fitting = (CHUNK_BYTES + row_bytes - 1) / row_bytes;
    const int64_t chunk_rows = MIN(fitting, total);
    const int64_t wanted = WAITING_BYTES / (chunk_rows * row_bytes) + 1;
    const int64_t all = (total + chunk_rows - 1) / chunk_rows;
    const int64_t chunks = !compressed ? 1 : MIN(wanted, all);
    gp_type chunk = *type;
    chunk.shape[0] = chunk_rows;
    const hid_t options = hdf5_owned(arena, H5Pcreate(H5P_DATASET_CREATE));
    H5Pset_obj_track_times(options, false);
    H5Pset_chunk(options, chunk.rank, (const hsize_t *)chunk.shape);
    if (compressed) {
        H5Pset_shuffle(options);
        H5Pset_deflate(options, GZIP_LEVEL);
    }
    const size_t bytes = (size_t)(chunks * type_bytes(&chunk));
    return NEW_WITH(arena, Hdf5Rows, writer, hdf5_owned(arena, hdf5_create_dataset(writer, path, type, options)),
                    (size_t)gp_dtype_size(type->dtype), (size_t)row_bytes, (size_t)type_bytes(&chunk), total,
                    chunk_rows, chunks * chunk_rows, .chunks = arena_alloc(arena, bytes),
                    .shuffled = compressed ? arena_alloc(arena, bytes) : NULL,
                    .lengths = NEW_ARRAY(arena, size_t, chunks));
}

/* Leaves the result in place of the chunk. */
static size_t compress_chunk(const Hdf5Rows *r, size_t offset) {
    shuffle_bytes(r->element_bytes, r->chunk_bytes / r->element_bytes, r->chunks + offset, r->shuffled + offset);
    struct libdeflate_compressor *state = libdeflate_alloc_compressor(GZIP_LEVEL);
    const size_t length = state ? libdeflate_zlib_compress(state, r->shuffled + offset, r->chunk_bytes,
                                                           r->chunks + offset, r->chunk_bytes)
                                : 0;
    libdeflate_free_compressor(state);
    return length;
}

static bool flush(Hdf5Rows *r) {
    enum { SKIPS_GZIP = 2 }; /* the mask of the second filter */
    const int64_t chunks = (r->waiting + r->chunk_rows - 1) / r->chunk_rows;
    memset(r->chunks + (size_t)r->waiting * r->row_bytes, 0,
           (size_t)(chunks * r->chunk_rows - r->waiting) * r->row_bytes);
    if (r->shuffled) {
#pragma omp parallel for schedule(dynamic) if (chunks > 1)
        for (int64_t i = 0; i < chunks; i++)
            r->lengths[i] = compress_chunk(r, (size_t)i * r->chunk_bytes);
    }
    bool ok = true;
    hdf5_lock();
    for (int64_t i = 0; ok && i < chunks; i++) {
        const hsize_t corner[GP_MAX_RANK] = {(hsize_t)(r->written + i * r->chunk_rows)};
        const bool only_shuffled = r->shuffled && r->lengths[i] == 0;
        ok = hdf5_check(r->writer,
                        H5Dwrite_chunk(r->dataset, H5P_DEFAULT, only_shuffled ? SKIPS_GZIP : 0, corner,
                                       r->lengths[i] ? r->lengths[i] : r->chunk_bytes,
                                       (only_shuffled ? r->shuffled : r->chunks) + (size_t)i * r->chunk_bytes)) >= 0;
    }
    hdf5_unlock();
    r->written += r->waiting;
    r->waiting = 0;
    return ok;
}

bool hdf5_append(Hdf5Rows *r, const void *data, int64_t count) {
    for (int64_t done = 0, taken; done < count; done += taken) {
        taken = MIN(count - done, r->room - r->waiting);
        memcpy(r->chunks + (size_t)r->waiting * r->row_bytes, (const char *)data + (size_t)done * r->row_bytes,
               (size_t)taken * r->row_bytes);
        r->waiting += taken;
        if ((r->waiting == r->room || r->written + r->waiting == r->total) && !flush(r))
            return false;
    }
    return true;
}

int64_t hdf5_secure_rows(Hdf5Rows *r) {
    const int64_t rest = r->waiting % r->chunk_rows;
    const int64_t whole = r->waiting -= rest;
    bool ok = whole == 0 || flush(r);
    memmove(r->chunks, r->chunks + (size_t)whole * r->row_bytes, (size_t)rest * r->row_bytes);
    r->waiting = rest;
    hdf5_lock();
    ok = ok && hdf5_sync(r->writer);
    hdf5_unlock();
    return ok ? r->written : -1;
}
