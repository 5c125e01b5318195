#include "io/stacked_array.h"

typedef struct {
    Readable readable;
    const Readable *const *members;
    int added_axes; /* 1, or 0 if the first axis replaces the members' */
} StackedArray;

/* `index` counts along the piece's first axis. Returns false after filling `own->why`. */
static bool read_member(const StackedArray *array, const Piece *piece, int64_t index, ReadRequest *own) {
    const gp_type *type = &array->readable.type;
    const Readable *member = array->members[piece->window.start[0] + index * piece->window.step[0]];
    int64_t bytes = own->packed ? packed_size(array->readable.packing, type->dtype) : gp_dtype_size(type->dtype);
    Piece part = {{.step = {1}, .count = {1}}};
    own->shape[0] = 1;
    for (int axis = 1; axis < type->rank; axis++) {
        const int inner = axis - array->added_axes;
        part.window.start[inner] = piece->window.start[axis];
        part.window.step[inner] = piece->window.step[axis];
        part.window.count[inner] = piece->window.count[axis];
        part.to[inner] = piece->to[axis];
        bytes *= own->shape[axis];
        own->shape[inner] = own->shape[axis];
    }
    own->pieces = &part;
    own->count = 1;
    own->out = (char *)own->out + (piece->to[0] + index) * bytes;
    const bool ok = member->read(member, own);
    own->pieces = NULL;
    if (ok)
        return true;
    const ReadRequest failed = *own;
    return request_fail(own, "%s: %s", member->name, failed.why);
}

/* Threads share the files, or if there is only one, its parts. */
static bool read_pieces(const Readable *readable, ReadRequest *request) {
    const bool shares_files = request->count > 1 || (request->count == 1 && request->pieces->window.count[0] > 1);
    ReadRequest asked = *request;
    asked.threads = shares_files ? 1 : request->threads;
    asked.packed &= readable->packing != UNPACKED;
    bool ok = true;
#pragma omp parallel num_threads(request->threads) if (shares_files)
    for (const Piece *piece = asked.pieces; piece < asked.pieces + asked.count; piece++) {
#pragma omp for schedule(dynamic) nowait
        for (int64_t index = 0; index < piece->window.count[0]; index++) {
            ReadRequest own = asked;
            if (!read_member((const StackedArray *)readable, piece, index, &own)) {
#pragma omp critical
                ok = request_fail(request, "%s", own.why);
            }
        }
    }
    return ok;
}

const Readable *stacked_array(Arena *arena, const char *name, const Readable *const *members, int64_t count,
                              bool replaces_axis) {
    const Readable *first = members[0];
    StackedArray array = {{{first->type.dtype, first->type.rank + !replaces_axis, {count}},
                           name,
                           read_pieces,
                           first->packing,
                           {first->chunk[0] > 0}},
                          members,
                          !replaces_axis};
    for (int axis = 1; axis < array.readable.type.rank; axis++) {
        array.readable.type.shape[axis] = first->type.shape[axis - array.added_axes];
        array.readable.chunk[axis] = first->chunk[axis - array.added_axes];
    }
    for (int64_t i = 0; i < count; i++) {
        if (members[i]->packing != first->packing)
            array.readable.packing = UNPACKED;
        if (members[i]->count_bits > array.readable.count_bits)
            array.readable.count_bits = members[i]->count_bits;
    }
    return arena_copy(arena, &array, sizeof array);
}
