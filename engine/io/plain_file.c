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
    static const int64_t sizes[] = {1, 1, 2, 2, 4, 2, 4, 8, 4, 8, 1, 8, 16};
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

/* The index of a complex array counts real and imaginary parts. */
static void copy_element(const PlainArray *array, gp_stored stored, int64_t index, void *out, int64_t place) {
    union {
        char bytes[8];
        int8_t i8;
        uint8_t u8;
        int16_t i16;
        uint16_t u16;
        int32_t i32;
        uint32_t u32;
        int64_t i64;
        float f32;
        double f64;
    } x = {{0}};
    const int64_t size = stored_size(stored);
    for (int64_t i = 0; i < size; i++)
        x.bytes[array->swapped ? size - 1 - i : i] = array->first[index * size + i];
    const gp_dtype real = gp_real_dtype(array->readable.type.dtype);
    switch (stored) {
    case GP_STORED_BOOL: ((uint8_t *)out)[place] = x.u8 != 0; break;
    case GP_STORED_INT8: ((int32_t *)out)[place] = (int32_t)x.i8; break;
    case GP_STORED_UINT8: ((int32_t *)out)[place] = x.u8; break;
    case GP_STORED_INT16: ((int32_t *)out)[place] = x.i16; break;
    case GP_STORED_UINT16: ((int32_t *)out)[place] = x.u16; break;
    case GP_STORED_INT32: ((int32_t *)out)[place] = x.i32; break;
    case GP_STORED_UINT32: ((int64_t *)out)[place] = x.u32; break;
    case GP_STORED_INT64: ((int64_t *)out)[place] = x.i64; break;
    case GP_STORED_FLOAT16: element_store_real(real, out, place, half_as_real(x.u16)); break;
    case GP_STORED_FLOAT32: element_store_real(real, out, place, x.f32); break;
    default: element_store_real(real, out, place, x.f64);
    }
}

static void read_row(const Readable *readable, int64_t first, int64_t step, int64_t count, void *out) {
    const PlainArray *array = (const PlainArray *)readable;
    if (step == 1 && !array->swapped && array->stored == GP_STORED_FLOAT32 && readable->type.dtype == GP_FLOAT32) {
        memcpy(out, array->first + first * 4, (size_t)count * 4);
        return;
    }
    const gp_stored part = array->stored == GP_STORED_COMPLEX64 ? GP_STORED_FLOAT32 : GP_STORED_FLOAT64;
    const int parts = gp_is_complex(readable->type.dtype) ? 2 : 1;
    for (int64_t i = 0; i < count; i++)
        for (int k = 0; k < parts; k++)
            copy_element(array, parts == 2 ? part : array->stored, (first + i * step) * parts + k, out, i * parts + k);
}

static gp_dtype dtype_of(gp_stored stored, gp_dtype precision) {
    return stored <= GP_STORED_INT32     ? GP_INT32
           : stored <= GP_STORED_FLOAT64 ? precision
           : stored <= GP_STORED_INT64   ? GP_INT64
           : stored == GP_STORED_BOOL    ? GP_BOOL
                                         : gp_complex_dtype(precision);
}

static bool read_pieces(const Readable *readable, Request *request) {
    request_read_rows(request, readable, read_row);
    return true;
}

const Readable *plain_array(Arena *arena, const PlainFile *file, const char *name, const gp_layout *layout,
                            gp_dtype precision) {
    gp_type type = type_make(dtype_of(layout->stored, precision), layout->rank, layout->shape);
    PlainArray array = {{type, name, read_pieces, .selection = (uint64_t)layout->offset},
                        file->bytes + layout->offset,
                        layout->stored,
                        layout->big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)};
    return arena_copy(arena, &array, sizeof array);
}
