#include "io/decoded_array.h"

#include <stdlib.h>

typedef struct {
    Readable readable;
    gp_planes planes;
} DecodedArray;

static int64_t plane_count(int rank, const Piece *piece) {
    int64_t count = 1;
    for (int axis = 0; axis < rank - 2; axis++)
        count *= piece->window.count[axis];
    return count;
}

/* `index` counts the piece's planes. */
static const char *read_plane(const DecodedArray *array, const Piece *piece, int64_t index,
                              const ReadRequest *request) {
    const gp_type *type = &array->readable.type;
    const Window *window = &piece->window;
    const int y = type->rank - 2;
    const int x = type->rank - 1;
    int64_t from = 0;
    int64_t to = 0;
    for (int64_t axis = 0, inner = plane_count(type->rank, piece); axis < y; axis++) {
        inner /= window->count[axis];
        const int64_t place = index / inner % window->count[axis];
        from = from * type->shape[axis] + window->start[axis] + place * window->step[axis];
        to = to * request->shape[axis] + piece->to[axis] + place;
    }
    const int64_t size = gp_dtype_size(type->dtype);
    const int64_t width = type->shape[x];
    const int64_t rows = (window->count[y] - 1) * window->step[y] + 1;
    char *out =
        (char *)request->out + ((to * request->shape[y] + piece->to[y]) * request->shape[x] + piece->to[x]) * size;
    if (rows == window->count[y] && window->count[x] == width && request->shape[x] == width)
        return array->planes.decode(array->planes.contents, from, window->start[y], rows, out);
    char *decoded = malloc((size_t)(rows * width * size));
    const char *why = decoded ? array->planes.decode(array->planes.contents, from, window->start[y], rows, decoded)
                              : "there is not enough memory to decode it";
    for (int64_t row = 0; !why && row < window->count[y]; row++)
        unpack_row(UNPACKED, size, decoded + (row * window->step[y] * width + window->start[x]) * size, window->step[x],
                   window->count[x], out + row * request->shape[x] * size);
    free(decoded);
    return why;
}

static bool read_pieces(const Readable *readable, ReadRequest *request) {
    const char *failure = NULL;
#pragma omp parallel num_threads(request->threads)
    for (const Piece *piece = request->pieces; piece < request->pieces + request->count; piece++) {
#pragma omp for schedule(dynamic) nowait
        for (int64_t index = 0; index < plane_count(readable->type.rank, piece); index++) {
            const char *why = read_plane((const DecodedArray *)readable, piece, index, request);
            if (why) {
#pragma omp atomic write
                failure = why;
            }
        }
    }
    return !failure || request_fail(request, "%s", failure);
}

const Readable *decoded_array(Arena *arena, const char *name, const gp_planes *planes) {
    const int rank = planes->type.rank;
    DecodedArray array = {{planes->type, name, read_pieces}, *planes};
    for (int axis = 0; axis < rank && planes->strip_rows > 0; axis++)
        array.readable.chunk[axis] = axis == rank - 1   ? planes->type.shape[axis]
                                     : axis == rank - 2 ? planes->strip_rows
                                                        : 1;
    array.readable.count_bits = planes->count_bits;
    return arena_copy(arena, &array, sizeof array);
}
