#include "io/memory_array.h"

#include "core/type.h"

typedef struct {
    Readable readable;
    const char *data;
} MemoryArray;

static void read_row(const Readable *readable, int64_t first, int64_t step, int64_t count, void *out) {
    const int64_t size = gp_dtype_size(readable->type.dtype);
    unpack_row(UNPACKED, size, ((const MemoryArray *)readable)->data + first * size, step, count, out);
}

static bool read_pieces(const Readable *readable, ReadRequest *request) {
    request_read_rows(request, readable, read_row);
    return true;
}

const Readable *memory_array(Arena *arena, const gp_array *array) {
    return (const Readable *)NEW_WITH(arena, MemoryArray,
                                      {type_make(array->dtype, array->rank, array->shape), array->name, read_pieces},
                                      array->data);
}
