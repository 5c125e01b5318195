#include "io/plain_file.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

static void unmap(void *file) {
    munmap((void *)((PlainFile *)file)->bytes, (size_t)((PlainFile *)file)->size);
}

static const char *map(Arena *arena, const char *name, PlainFile *file) {
    struct stat status;
    int descriptor = open(name, O_RDONLY | O_NONBLOCK);
    if (descriptor < 0)
        return strerror(errno);
    const char *why = fstat(descriptor, &status) != 0 ? strerror(errno)
                      : !S_ISREG(status.st_mode)      ? "it is not a regular file"
                      : status.st_size == 0           ? "it is empty"
                                                      : NULL;
    void *bytes = why ? NULL : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    why = bytes == MAP_FAILED ? strerror(errno) : why;
    close(descriptor);
    if (why)
        return why;
    *file = (PlainFile){bytes, status.st_size};
    arena_defer(arena, unmap, arena_copy(arena, file, sizeof *file));
    return NULL;
}

static void free_pointee(void *pointer) {
    free(*(char **)pointer);
}

/* A gzip file records its length only modulo 2^32, so the buffer grows as it fills. */
static const char *unpack_into(gzFile packed, char **bytes, int64_t *size) {
    enum { MOST_AT_ONCE = 1 << 30 };
    *size = 0;
    for (int64_t capacity = 0;;) {
        if (*size == capacity) {
            char *grown = realloc(*bytes, (size_t)(capacity += capacity / 2 + (1 << 20)));
            if (!grown)
                return "there is not enough memory to unpack it";
            *bytes = grown;
        }
        int64_t room = capacity - *size;
        int status, got = gzread(packed, *bytes + *size, room < MOST_AT_ONCE ? (unsigned)room : MOST_AT_ONCE);
        gzerror(packed, &status);
        if (status != Z_OK)
            return status == Z_BUF_ERROR ? "its gzip stream is cut short" : "its gzip stream is damaged";
        if (got == 0)
            return *size ? NULL : "it is empty";
        *size += got;
    }
}

const char *plain_open(Arena *arena, const char *name, PlainFile *file) {
    const char *why = map(arena, name, file);
    if (why || file->size < 2 || memcmp(file->bytes, "\x1f\x8b", 2) != 0)
        return why;
    char **bytes = NEW(arena, char *);
    arena_defer(arena, free_pointee, bytes);
    gzFile packed = gzopen(name, "rb");
    if (!packed)
        return strerror(errno);
    why = unpack_into(packed, bytes, &file->size);
    gzclose(packed);
    file->bytes = *bytes;
    return why;
}

int64_t stored_size(gp_stored stored) {
    static const int64_t sizes[] = {1, 1, 2, 2, 4, 2, 4, 8};
    return sizes[stored];
}

typedef struct {
    Readable readable;
    const char *first;
    gp_stored stored;
    bool swapped;
} PlainArray;

static double half_as_real(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 0   ? ldexp(fraction, -24)
                  : exponent < 31 ? ldexp(fraction + 1024, exponent - 25)
                  : fraction      ? NAN
                                  : INFINITY;
    return bits >> 15 ? -size : size;
}

static double element(const PlainArray *array, int64_t index) {
    union {
        char bytes[8];
        int8_t i8;
        uint8_t u8;
        int16_t i16;
        uint16_t u16;
        int32_t i32;
        float f32;
        double f64;
    } x = {{0}};
    int64_t size = stored_size(array->stored);
    for (int64_t i = 0; i < size; i++)
        x.bytes[array->swapped ? size - 1 - i : i] = array->first[index * size + i];
    switch (array->stored) {
    case GP_STORED_INT8: return x.i8;
    case GP_STORED_UINT8: return x.u8;
    case GP_STORED_INT16: return x.i16;
    case GP_STORED_UINT16: return x.u16;
    case GP_STORED_INT32: return x.i32;
    case GP_STORED_FLOAT16: return half_as_real(x.u16);
    case GP_STORED_FLOAT32: return x.f32;
    default: return x.f64;
    }
}

static void read_row(const PlainArray *array, int64_t first, int64_t step, int64_t count, void *out) {
    gp_dtype dtype = array->readable.type.dtype;
    if (step == 1 && !array->swapped && array->stored == GP_STORED_FLOAT32 && dtype == GP_FLOAT32) {
        memcpy(out, array->first + first * 4, (size_t)count * 4);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        double x = element(array, first + i * step);
        if (dtype == GP_INT32)
            ((int32_t *)out)[i] = (int32_t)x;
        else if (dtype == GP_FLOAT32)
            ((float *)out)[i] = (float)x;
        else
            ((double *)out)[i] = x;
    }
}

static const char *read_window(const Readable *readable, const Window *window, void *out) {
    const gp_type *type = &readable->type;
    int last = type->rank - 1;
    int64_t rows = 1;
    for (int axis = 0; axis < last; axis++)
        rows *= window->count[axis];
    for (int64_t row = 0; row < rows; row++) {
        int64_t first = window->start[last], rest = row, stride = type->shape[last];
        for (int axis = last - 1; axis >= 0; axis--) {
            first += (window->start[axis] + rest % window->count[axis] * window->step[axis]) * stride;
            rest /= window->count[axis], stride *= type->shape[axis];
        }
        read_row((const PlainArray *)readable, first, window->step[last], window->count[last],
                 (char *)out + row * window->count[last] * gp_dtype_size(type->dtype));
    }
    return NULL;
}

const Readable *plain_array(Arena *arena, const PlainFile *file, const char *name, const gp_layout *layout,
                            gp_dtype precision) {
    gp_type type = type_make(layout->stored <= GP_STORED_INT32 ? GP_INT32 : precision, layout->rank, layout->shape);
    PlainArray array = {{type, name, read_window},
                        file->bytes + layout->offset,
                        layout->stored,
                        layout->big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)};
    return arena_copy(arena, &array, sizeof array);
}
