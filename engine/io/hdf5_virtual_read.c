#include "io/hdf5_virtual_read.h"

#include "io/hdf5_read.h"
#include "io/hdf5_virtual.h"

#include <stdlib.h>

/* The part of a piece that lies within the bounds of a mapping's target. False if there is none. */
static bool clip(int rank, const Mapping *m, const Piece *piece, Piece *part) {
    const Window *window = &piece->window;
    for (int axis = 0; axis < rank; axis++) {
        const int64_t start = window->start[axis];
        const int64_t step = window->step[axis];
        const int64_t ahead = (int64_t)m->low[axis] - start;
        const int64_t reach = (int64_t)m->high[axis] - start;
        const int64_t first = ahead > 0 ? (ahead + step - 1) / step : 0;
        const int64_t end = reach / step < window->count[axis] ? reach / step + 1 : window->count[axis];
        if (reach < 0 || first >= end)
            return false;
        part->window.start[axis] = start + first * step;
        part->window.step[axis] = step;
        part->window.count[axis] = end - first;
        part->to[axis] = piece->to[axis] + first;
    }
    return true;
}

/* The source reads the parts as it would any request, so its chunks are inflated on all threads. */
static bool read_shifted(int rank, const Mapping *m, Piece *parts, ReadRequest *request) {
    for (Piece *part = parts; part < parts + request->count; part++)
        for (int axis = 0; axis < rank; axis++)
            part->window.start[axis] += (int64_t)m->source_low[axis] - (int64_t)m->low[axis];
    return hdf5_read(&m->source->readable, request);
}

/* ---- Any other mapping, by the library's arithmetic on selections ---- */

static bool fill_gaps(const Dataset *as, const Dataset *dataset, hid_t memory, ReadRequest *request) {
    const hid_t element = request->packed ? as->packed_type : as->memory_type;
    const void *fill = dataset->mappings->fill;
    return !fill || H5Dfill(fill, dataset->stored_type, request->out, element, memory) >= 0 ||
           request_fail(request, "its fill value cannot be read");
}

static bool read_projected(const Dataset *as, const Mapping *m, hid_t *id, hid_t wanted, hid_t memory,
                           ReadRequest *request);

static bool read_nested(const Dataset *as, const Dataset *source, hid_t wanted, hid_t memory, ReadRequest *request) {
    bool ok = fill_gaps(as, source, memory, request);
    for (int i = 0; ok && i < source->mappings->all.count; i++) {
        hid_t id = -1;
        ok = read_projected(as, &source->mappings->all.items[i], &id, wanted, memory, request);
        H5Dclose(id);
    }
    return ok;
}

/* What `wanted` has of the mapping's target. `*id` is the source's, once it has been needed. */
static bool read_projected(const Dataset *as, const Mapping *m, hid_t *id, hid_t wanted, hid_t memory,
                           ReadRequest *request) {
    const hid_t from = H5Sselect_project_intersection(m->target, m->taken, wanted);
    const hid_t to = H5Sselect_project_intersection(wanted, memory, m->target);
    bool ok = (from >= 0 && to >= 0) || request_fail(request, "its mapping is damaged");
    if (ok && H5Sget_select_npoints(from) > 0) {
        if (*id < 0 && !m->source->mappings)
            *id = hdf5_open_dataset(m->source);
        ok = m->source->mappings ? read_nested(as, m->source, from, to, request)
                                 : hdf5_read_selection(as, *id, from, to, request);
    }
    H5Sclose(to);
    H5Sclose(from);
    return ok;
}

/* Reads each piece through the mapping; or with `m` NULL, fills it. */
static bool read_by_selections(const Dataset *dataset, const Mapping *m, ReadRequest *request) {
    const gp_type *type = &dataset->readable.type;
    hsize_t shape[GP_MAX_RANK];
    hdf5_lock();
    if (m)
        H5Sget_simple_extent_dims(m->target, shape, NULL); /* the type's may count picked frames */
    const hid_t memory = H5Screate_simple(type->rank, (const hsize_t *)request->shape, NULL);
    const hid_t wanted = m ? H5Screate_simple(type->rank, shape, NULL) : H5Scopy(memory);
    hid_t id = -1;
    bool ok = true;
    for (const Piece *piece = request->pieces; ok && piece < request->pieces + request->count; piece++) {
        hdf5_select_piece(type->rank, piece, wanted, memory);
        ok =
            m ? read_projected(dataset, m, &id, wanted, memory, request) : fill_gaps(dataset, dataset, memory, request);
    }
    H5Dclose(id);
    H5Sclose(wanted);
    H5Sclose(memory);
    hdf5_unlock();
    return ok;
}

/* `parts` has room for as many as the request has pieces. */
static bool read_mapping(const Dataset *dataset, const Mapping *m, Piece *parts, ReadRequest *request) {
    const int rank = dataset->readable.type.rank;
    int64_t count = 0;
    for (int64_t i = 0; i < request->count; i++)
        count += clip(rank, m, &request->pieces[i], &parts[count]);
    if (count == 0)
        return true;
    ReadRequest own = *request;
    own.pieces = parts;
    own.count = count;
    const bool ok = m->is_shift ? read_shifted(rank, m, parts, &own) : read_by_selections(dataset, m, &own);
    return ok || request_fail(request, "its source %s: %s", m->source->readable.name, own.why);
}

bool hdf5_read_virtual(const Dataset *dataset, ReadRequest *request) {
    const Mappings *mappings = dataset->mappings;
    Piece *parts = calloc((size_t)request->count + 1, sizeof *parts);
    if (!parts)
        return request_fail(request, "there is not enough memory");
    bool ok = !mappings->fill || read_by_selections(dataset, NULL, request);
    for (int i = 0; ok && i < mappings->all.count; i++)
        ok = read_mapping(dataset, &mappings->all.items[i], parts, request);
    free(parts);
    return ok;
}
