#include "io/hdf5_dataset.h"

#include <stdlib.h>

enum { CHUNK_CACHE_BYTES = 128 << 20, CHUNK_CACHE_SLOTS = 12421 };

static H5T_conv_ret_t refuse_overflow(H5T_conv_except_t what, hid_t from, hid_t to, void *in, void *out,
                                      void *overflowed) {
    bool lost = what == H5T_CONV_EXCEPT_RANGE_HI || what == H5T_CONV_EXCEPT_RANGE_LOW;
    if (lost && H5Tequal(from, H5T_NATIVE_DOUBLE) > 0) { /* an infinity loses nothing */
        double value;
        memcpy(&value, in, sizeof value);
        lost = value * 0 == 0;
    }
    *(bool *)overflowed |= lost;
    return H5T_CONV_UNHANDLED;
}

static bool fail_as_damaged(Request *request) {
    char cause[HDF5_ERROR_BYTES];
    return request_fail(request, "the file is damaged or cut short (%s)", hdf5_copy_last_error(cause));
}

static void select_box(hid_t space, int rank, const int64_t *start, const int64_t *step, const int64_t *count) {
    if (rank > 0)
        H5Sselect_hyperslab(space, H5S_SELECT_SET, (const hsize_t *)start, (const hsize_t *)step,
                            (const hsize_t *)count, NULL);
}

static bool read_with_library(const Dataset *dataset, hid_t id, Request *request) {
    const gp_type *type = &dataset->readable.type;
    const hid_t element = request->packed ? dataset->packed_type : dataset->memory_type;
    const hid_t stored = H5Dget_space(id), memory = H5Screate_simple(type->rank, (const hsize_t *)request->shape, NULL);
    const hid_t transfer = H5Pcreate(H5P_DATASET_XFER);
    bool overflowed = false, ok = true;
    H5Pset_type_conv_cb(transfer, refuse_overflow, &overflowed);
    for (const Piece *piece = request->pieces; ok && piece < request->pieces + request->count; piece++) {
        select_box(stored, type->rank, piece->window.start, piece->window.step, piece->window.count);
        select_box(memory, type->rank, piece->to, NULL, piece->window.count);
        ok = H5Dread(id, element, memory, stored, transfer, request->out) >= 0 || fail_as_damaged(request);
    }
    H5Pclose(transfer);
    H5Sclose(memory);
    H5Sclose(stored);
    if (ok && overflowed)
        return request_fail(request, "it holds numbers beyond the range of %s%s", DTYPE_NAMES[type->dtype],
                            gp_is_inexact(type->dtype) ? "; give the input a wider dtype" : "");
    return ok;
}

static bool read_stored(const Dataset *dataset, Request *request) {
    hdf5_lock();
    const hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, CHUNK_CACHE_SLOTS, CHUNK_CACHE_BYTES, 1);
    const hid_t id = H5Dopen2(dataset->file->id, dataset->path, access);
    bool ok = id >= 0 || fail_as_damaged(request);
    if (ok && dataset->filters.count > 0) {
        hdf5_unlock();
        ok = hdf5_read_chunks(&dataset->readable, id, &dataset->filters, request);
        hdf5_lock();
    } else if (ok) {
        ok = read_with_library(dataset, id, request);
    }
    H5Dclose(id);
    H5Pclose(access);
    hdf5_unlock();
    return ok;
}

/* Splits a piece of picked frames into evenly spaced runs. Counts them, and lists them if `runs` is not NULL. */
static int64_t split_frames(const Dataset *dataset, const Piece *piece, Piece *runs) {
    const int64_t *frames = dataset->frames + piece->window.start[0];
    const int64_t stride = piece->window.step[0], total = piece->window.count[0];
    int64_t found = 0;
    for (int64_t i = 0, count; i < total; i += count, found++) {
        const int64_t start = frames[i * stride], step = i + 1 < total ? frames[(i + 1) * stride] - start : 1;
        for (count = 1; i + count < total && frames[(i + count) * stride] == start + count * step;)
            count++;
        if (!runs)
            continue;
        runs[found] = *piece, runs[found].to[0] += i;
        Window *window = &runs[found].window;
        window->start[0] = start, window->step[0] = step, window->count[0] = count;
    }
    return found;
}

bool hdf5_read(const Readable *readable, Request *request) {
    const Dataset *dataset = (const Dataset *)readable;
    if (!dataset->frames)
        return read_stored(dataset, request);
    Request stored = *request;
    stored.count = 0;
    for (int64_t i = 0; i < request->count; i++)
        stored.count += split_frames(dataset, &request->pieces[i], NULL);
    Piece *runs = malloc((size_t)(stored.count + 1) * sizeof *runs);
    if (!runs)
        return request_fail(request, "there is not enough memory");
    for (int64_t i = 0, listed = 0; i < request->count; i++)
        listed += split_frames(dataset, &request->pieces[i], runs + listed);
    stored.pieces = runs;
    const bool ok = read_stored(dataset, &stored) || request_fail(request, "%s", stored.why);
    free(runs);
    return ok;
}
