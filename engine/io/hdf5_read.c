#include "io/hdf5_read.h"

#include "core/text.h"
#include "core/type.h"
#include "io/hdf5_virtual_read.h"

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

static hid_t open_with_cache(const Dataset *dataset, size_t cache_bytes) {
    const hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, CHUNK_CACHE_SLOTS, cache_bytes, 1);
    if (dataset->raw_folder)
        H5Pset_efile_prefix(access, dataset->raw_folder);
    const hid_t file = dataset->file_name ? hdf5_open_id(dataset->file_name) : dataset->input->id;
    const hid_t id = file < 0 ? file : H5Dopen2(file, dataset->path, access);
    const hid_t errors = H5Eget_current_stack(); /* which the next call would clear */
    H5Pclose(access);
    if (dataset->file_name && file >= 0)
        H5Fclose(file); /* it stays open for as long as the dataset does */
    H5Eset_current_stack(errors);
    return id;
}

hid_t hdf5_open_dataset(const Dataset *dataset) {
    return open_with_cache(dataset, CHUNK_CACHE_BYTES);
}

/* The elements of a window that lie one after another, both in a chunk and in the result. */
static int64_t run_length(const Dataset *dataset, const Window *window, const int64_t *result_shape) {
    int64_t length = 1;
    for (int axis = dataset->readable.type.rank - 1; axis >= 0 && window->step[axis] == 1; axis--) {
        const int64_t side = dataset->plain_chunk[axis];
        length *= MIN(window->count[axis], side);
        if (window->count[axis] != side || result_shape[axis] != side)
            break;
    }
    return length;
}

/* The cache reads every chunk whole, so each slab of sinograms would cost all of a scan that is chunked by views.
 * Without it each run of elements costs a system call. */
static bool is_cache_wasteful(const Dataset *dataset, const ReadRequest *request) {
    enum { LONG_RUN_BYTES = 1024 };
    if (dataset->plain_chunk[0] == 0)
        return false;
    const int64_t size = packed_size(dataset->readable.packing, dataset->readable.type.dtype);
    int64_t runs = 0;
    int64_t elements = 0;
    for (const Piece *piece = request->pieces; piece < request->pieces + request->count; piece++) {
        const gp_type part = type_make(GP_BOOL, dataset->readable.type.rank, piece->window.count);
        runs += gp_size(&part) / MAX(run_length(dataset, &piece->window, request->shape), 1);
        elements += gp_size(&part);
    }
    return elements * size >= runs * LONG_RUN_BYTES;
}

static bool fail_to_open(ReadRequest *request) {
    char cause[HDF5_ERROR_BYTES];
    return request_fail(request, "it no longer opens: %s", hdf5_copy_last_error(cause));
}

void hdf5_select_piece(int rank, const Piece *piece, hid_t stored, hid_t memory) {
    if (rank == 0)
        return;
    const hsize_t *count = (const hsize_t *)piece->window.count;
    H5Sselect_hyperslab(stored, H5S_SELECT_SET, (const hsize_t *)piece->window.start,
                        (const hsize_t *)piece->window.step, count, NULL);
    H5Sselect_hyperslab(memory, H5S_SELECT_SET, (const hsize_t *)piece->to, NULL, count, NULL);
}

bool hdf5_read_selection(const Dataset *as, hid_t id, hid_t stored, hid_t memory, ReadRequest *request) {
    if (id < 0)
        return fail_to_open(request);
    const gp_dtype dtype = as->readable.type.dtype;
    const hid_t element = request->packed ? as->packed_type : as->memory_type;
    const hid_t transfer = H5Pcreate(H5P_DATASET_XFER);
    bool overflowed = false;
    H5Pset_type_conv_cb(transfer, refuse_overflow, &overflowed);
    char cause[HDF5_ERROR_BYTES];
    const bool ok = H5Dread(id, element, memory, stored, transfer, request->out) >= 0 ||
                    request_fail(request, "the file is damaged or cut short (%s)", hdf5_copy_last_error(cause));
    H5Pclose(transfer);
    if (ok && overflowed)
        return request_fail(request, "it holds numbers beyond the range of %s%s", DTYPE_NAMES[dtype],
                            gp_is_inexact(dtype) ? "; give the input a wider dtype" : "");
    return ok;
}

static bool read_with_library(const Dataset *dataset, hid_t id, ReadRequest *request) {
    const int rank = dataset->readable.type.rank;
    const hid_t stored = H5Dget_space(id);
    const hid_t memory = H5Screate_simple(rank, (const hsize_t *)request->shape, NULL);
    bool ok = true;
    for (const Piece *piece = request->pieces; ok && piece < request->pieces + request->count; piece++) {
        hdf5_select_piece(rank, piece, stored, memory);
        ok = hdf5_read_selection(dataset, id, stored, memory, request);
    }
    H5Sclose(memory);
    H5Sclose(stored);
    return ok;
}

static bool read_stored(const Dataset *dataset, ReadRequest *request) {
    if (dataset->mappings)
        return hdf5_read_virtual(dataset, request);
    hdf5_lock();
    const hid_t id = open_with_cache(dataset, is_cache_wasteful(dataset, request) ? 0 : CHUNK_CACHE_BYTES);
    bool ok = id >= 0 || fail_to_open(request);
    if (ok && dataset->filters.count > 0) {
        hdf5_unlock();
        ok = hdf5_read_chunks(&dataset->readable, id, &dataset->filters, request);
        hdf5_lock();
    } else if (ok) {
        ok = read_with_library(dataset, id, request);
    }
    H5Dclose(id);
    hdf5_unlock();
    return ok;
}

/* Splits a piece of picked frames into evenly spaced runs. Counts them, and lists them if `runs` is not NULL. */
static int64_t split_frames(const Dataset *dataset, const Piece *piece, Piece *runs) {
    const int64_t *frames = dataset->frames + piece->window.start[0];
    const int64_t stride = piece->window.step[0];
    const int64_t total = piece->window.count[0];
    int64_t found = 0;
    for (int64_t i = 0, count; i < total; i += count, found++) {
        const int64_t start = frames[i * stride];
        const int64_t step = i + 1 < total ? frames[(i + 1) * stride] - start : 1;
        for (count = 1; i + count < total && frames[(i + count) * stride] == start + count * step;)
            count++;
        if (!runs)
            continue;
        runs[found] = *piece;
        runs[found].to[0] += i;
        Window *window = &runs[found].window;
        window->start[0] = start;
        window->step[0] = step;
        window->count[0] = count;
    }
    return found;
}

bool hdf5_read(const Readable *readable, ReadRequest *request) {
    const Dataset *dataset = (const Dataset *)readable;
    if (!dataset->frames)
        return read_stored(dataset, request);
    ReadRequest stored = *request;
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
