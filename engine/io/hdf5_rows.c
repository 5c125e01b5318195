#include "io/hdf5_rows.h"

#include "core/text.h"
#include "core/type.h"
#include "io/hdf5_file.h"
#include "io/shuffles.h"

#include <libdeflate.h>
#include <omp.h>

enum { CHUNK_BYTES = 1 << 20, WAITING_BYTES = 32 << 20, LONGEST_ROW_BYTES = 1 << 30, GZIP_LEVEL = 1 };

struct Hdf5Rows {
    Hdf5Writer *writer;
    hid_t dataset;
    size_t element_bytes, row_bytes, chunk_bytes;
    int64_t total, chunk_rows, written; /* rows */

    /* Where each chunk lies in the file. Rows then go straight there, and leave the library to those who read. */
    int64_t *addresses;

    /* If that is NULL, they wait until the library can be given whole chunks. */
    int64_t room, waiting;      /* rows */
    uint8_t *chunks, *shuffled; /* `room` rows each; `shuffled` is NULL unless compressing */
    size_t *lengths;            /* by chunk: once compressed, or 0 if that saves nothing */
    int threads;
};

bool hdf5_suits_rows(const gp_type *type) {
    return type->rank > 0 && gp_size(type) > 0 && type_bytes(type) / type->shape[0] <= LONGEST_ROW_BYTES;
}

static int64_t chunk_count(const Hdf5Rows *r) {
    return (r->total + r->chunk_rows - 1) / r->chunk_rows;
}

/* The library finds a chunk's address by going through all those before it, which must cost less than writing it. */
static bool is_worth_placing(const Hdf5Rows *r) {
    enum { BYTES_FOR_A_VISIT = 256 };
    return chunk_count(r) <= (int64_t)r->chunk_bytes / BYTES_FOR_A_VISIT + 1;
}

static void find_addresses(Arena *arena, Hdf5Rows *r) {
    r->addresses = NEW_ARRAY(arena, int64_t, chunk_count(r));
    for (int64_t i = 0; i < chunk_count(r); i++) {
        const hsize_t corner[GP_MAX_RANK] = {(hsize_t)(i * r->chunk_rows)};
        haddr_t address = 0;
        hdf5_check(r->writer, H5Dget_chunk_info_by_coord(r->dataset, corner, &(unsigned){0}, &address, &(hsize_t){0}));
        r->addresses[i] = (int64_t)address;
    }
}

static void make_waiting_room(Arena *arena, Hdf5Rows *r, bool compressed) {
    const int64_t wanted = WAITING_BYTES / (int64_t)r->chunk_bytes + 1;
    const int64_t chunks = compressed ? MIN(wanted, chunk_count(r)) : 1;
    r->room = chunks * r->chunk_rows;
    r->chunks = arena_alloc(arena, (size_t)chunks * r->chunk_bytes);
    r->shuffled = compressed ? arena_alloc(arena, (size_t)chunks * r->chunk_bytes) : NULL;
    r->lengths = NEW_ARRAY(arena, size_t, chunks);
    r->threads = omp_get_max_threads();
}

Hdf5Rows *hdf5_begin_rows(Arena *arena, Hdf5Writer *writer, const char *path, const gp_type *type, bool compressed) {
    const int64_t total = type->shape[0];
    const int64_t row_bytes = type_bytes(type) / total;
    const int64_t fitting = (CHUNK_BYTES + row_bytes - 1) / row_bytes;
    gp_type chunk = *type;
    chunk.shape[0] = MIN(fitting, total);
    Hdf5Rows *r = NEW_WITH(arena, Hdf5Rows, writer, .element_bytes = (size_t)gp_dtype_size(type->dtype),
                           (size_t)row_bytes, (size_t)type_bytes(&chunk), total, chunk.shape[0]);
    const bool placed = !compressed && is_worth_placing(r);
    const hid_t options = hdf5_owned(arena, H5Pcreate(H5P_DATASET_CREATE));
    H5Pset_obj_track_times(options, false);
    H5Pset_chunk(options, chunk.rank, (const hsize_t *)chunk.shape);
    if (compressed) {
        H5Pset_shuffle(options);
        H5Pset_deflate(options, GZIP_LEVEL);
    } else if (placed) {
        H5Pset_alloc_time(options, H5D_ALLOC_TIME_EARLY);
        H5Pset_fill_time(options, H5D_FILL_TIME_NEVER);
    }
    r->dataset = hdf5_owned(arena, hdf5_create_dataset(writer, path, type, options));
    if (placed)
        find_addresses(arena, r);
    else
        make_waiting_room(arena, r, compressed);
    return r;
}

/* ---- Straight to the file ---- */

static bool write_in_place(Hdf5Rows *r, const char *data, int64_t count) {
    const int64_t row_bytes = (int64_t)r->row_bytes;
    for (int64_t done = 0, taken; done < count; done += taken) {
        const int64_t in_chunk = r->written % r->chunk_rows;
        const int64_t address = r->addresses[r->written / r->chunk_rows] + in_chunk * row_bytes;
        taken = MIN(count - done, r->chunk_rows - in_chunk);
        if (!hdf5_write_at(r->writer, address, data + done * row_bytes, taken * row_bytes))
            return false;
        r->written += taken;
    }
    return true;
}

/* ---- Through the library ---- */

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
#pragma omp parallel for schedule(dynamic) num_threads(r->threads) if (chunks > 1)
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

static bool write_in_chunks(Hdf5Rows *r, const char *data, int64_t count) {
    for (int64_t done = 0, taken; done < count; done += taken) {
        taken = MIN(count - done, r->room - r->waiting);
        memcpy(r->chunks + (size_t)r->waiting * r->row_bytes, data + (size_t)done * r->row_bytes,
               (size_t)taken * r->row_bytes);
        r->waiting += taken;
        if ((r->waiting == r->room || r->written + r->waiting == r->total) && !flush(r))
            return false;
    }
    return true;
}

static bool flush_whole_chunks(Hdf5Rows *r) {
    const int64_t rest = r->waiting % r->chunk_rows;
    const int64_t whole = r->waiting -= rest;
    const bool ok = flush(r);
    memmove(r->chunks, r->chunks + (size_t)whole * r->row_bytes, (size_t)rest * r->row_bytes);
    r->waiting = rest;
    return ok;
}

/* ---- Either way ---- */

bool hdf5_append(Hdf5Rows *r, const void *data, int64_t count) {
    return (r->addresses ? write_in_place : write_in_chunks)(r, data, count);
}

int64_t hdf5_secure_rows(Hdf5Rows *r) {
    bool ok = r->waiting < r->chunk_rows || flush_whole_chunks(r);
    hdf5_lock();
    ok = ok && hdf5_sync(r->writer);
    hdf5_unlock();
    return ok ? r->written : -1;
}
