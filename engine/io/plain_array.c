#include "io/plain_array.h"

#include "core/type.h"

#include <math.h>

static const struct {
    int64_t size;
    gp_dtype dtype; /* the floats take the input's precision */
} STORED[] = {[GP_STORED_INT8] = {1, GP_INT32},          [GP_STORED_UINT8] = {1, GP_INT32},
              [GP_STORED_INT16] = {2, GP_INT32},         [GP_STORED_UINT16] = {2, GP_INT32},
              [GP_STORED_INT32] = {4, GP_INT32},         [GP_STORED_UINT32] = {4, GP_INT64},
              [GP_STORED_INT64] = {8, GP_INT64},         [GP_STORED_UINT64] = {8, GP_INT64},
              [GP_STORED_FLOAT16] = {2, GP_FLOAT32},     [GP_STORED_FLOAT32] = {4, GP_FLOAT32},
              [GP_STORED_FLOAT64] = {8, GP_FLOAT64},     [GP_STORED_BOOL] = {1, GP_BOOL},
              [GP_STORED_COMPLEX64] = {8, GP_COMPLEX64}, [GP_STORED_COMPLEX128] = {16, GP_COMPLEX128}};

int64_t stored_size(gp_stored stored) {
    return STORED[stored].size;
}

/* ---- Elements ---- */

static double half_as_real(uint16_t bits) {
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    double size = exponent == 0   ? ldexp(fraction, -24)
                  : exponent < 31 ? ldexp(fraction + 1024, exponent - 25)
                  : fraction      ? NAN
                                  : INFINITY;
    return bits >> 15 ? -size : size;
}

#define AS_IS(x) (x)
#define AS_BOOL(x) ((x) != 0)
#define STORED_REALS(X)                                                                                                \
    X(GP_STORED_INT8, int8_t, AS_IS)                                                                                   \
    X(GP_STORED_UINT8, uint8_t, AS_IS)                                                                                 \
    X(GP_STORED_INT16, int16_t, AS_IS)                                                                                 \
    X(GP_STORED_UINT16, uint16_t, AS_IS)                                                                               \
    X(GP_STORED_INT32, int32_t, AS_IS)                                                                                 \
    X(GP_STORED_UINT32, uint32_t, AS_IS)                                                                               \
    X(GP_STORED_INT64, int64_t, AS_IS)                                                                                 \
    X(GP_STORED_UINT64, uint64_t, AS_IS)                                                                               \
    X(GP_STORED_FLOAT16, uint16_t, half_as_real)                                                                       \
    X(GP_STORED_FLOAT32, float, AS_IS)                                                                                 \
    X(GP_STORED_FLOAT64, double, AS_IS)                                                                                \
    X(GP_STORED_BOOL, uint8_t, AS_BOOL)

/* An array in a file need not be aligned. */
#define CONVERT(Stored, meaning, Result)                                                                               \
    for (int64_t i = 0; i < count; i++) {                                                                              \
        Stored element;                                                                                                \
        memcpy(&element, from + i * (int64_t)sizeof element, sizeof element);                                          \
        ((Result *)to)[i] = (Result)meaning(element);                                                                  \
    }

#define CONVERT_CASE(name, Stored, meaning)                                                                            \
    case name:                                                                                                         \
        if (dtype == GP_FLOAT32)                                                                                       \
            CONVERT(Stored, meaning, float)                                                                            \
        else if (dtype == GP_FLOAT64)                                                                                  \
            CONVERT(Stored, meaning, double)                                                                           \
        else if (dtype == GP_INT32)                                                                                    \
            CONVERT(Stored, meaning, int32_t)                                                                          \
        else if (dtype == GP_INT64)                                                                                    \
            CONVERT(Stored, meaning, int64_t)                                                                          \
        else                                                                                                           \
            CONVERT(Stored, meaning, uint8_t)                                                                          \
        break;

/* NOLINTNEXTLINE(readability-function-cognitive-complexity, readability-function-size): a loop for each pair of types
 */
static void convert_native(gp_stored stored, const char *restrict from, int64_t count, gp_dtype dtype,
                           void *restrict to) {
    switch (stored) {
        STORED_REALS(CONVERT_CASE) /* NOLINT(bugprone-branch-clone, bugprone-signed-char-misuse) */
    default:
        break;
    }
}

void gp_convert_stored(gp_stored stored, bool big_endian, const void *from, int64_t count, gp_dtype dtype, void *to) {
    if (gp_is_complex(dtype)) {
        const gp_stored part = stored == GP_STORED_COMPLEX64 ? GP_STORED_FLOAT32 : GP_STORED_FLOAT64;
        gp_convert_stored(part, big_endian, from, 2 * count, gp_real_dtype(dtype), to);
        return;
    }
    if (big_endian == (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)) {
        convert_native(stored, from, count, dtype, to);
        return;
    }
    enum { AT_ONCE = 256 };
    char swapped[AT_ONCE * sizeof(double)];
    const int64_t size = stored_size(stored);
    for (int64_t first = 0; first < count; first += AT_ONCE) {
        const int64_t taken = MIN(count - first, AT_ONCE);
        for (int64_t i = 0; i < taken * size; i++)
            swapped[i] = ((const char *)from)[first * size + (i ^ (size - 1))];
        convert_native(stored, swapped, taken, dtype, (char *)to + first * gp_dtype_size(dtype));
    }
}

/* ---- Arrays ---- */

typedef struct {
    Readable readable;
    const char *first;
    gp_stored stored;
    bool big_endian;
} PlainArray;

static void read_row(const Readable *readable, int64_t first, int64_t step, int64_t count, void *out) {
    const PlainArray *array = (const PlainArray *)readable;
    const gp_dtype dtype = readable->type.dtype;
    const int64_t run = step == 1 ? count : 1;
    for (int64_t i = 0; i < count; i += run)
        gp_convert_stored(array->stored, array->big_endian,
                          array->first + (first + i * step) * stored_size(array->stored), run, dtype,
                          (char *)out + i * gp_dtype_size(dtype));
}

static bool read_pieces(const Readable *readable, ReadRequest *request) {
    request_read_rows(request, readable, read_row);
    if (((const PlainArray *)readable)->stored != GP_STORED_UINT64)
        return true;
    const gp_type whole = type_make(GP_INT64, readable->type.rank, request->shape);
    for (int64_t i = 0; i < gp_size(&whole); i++)
        if (((const int64_t *)request->out)[i] < 0)
            return request_fail(request, "it holds numbers beyond the range of int64; save it as floats");
    return true;
}

const Readable *plain_array(Arena *arena, const PlainFile *file, const char *name, const gp_layout *layout,
                            gp_dtype precision) {
    const int64_t size = stored_size(layout->stored);
    gp_dtype dtype = STORED[layout->stored].dtype;
    const int count_bits = !gp_is_inexact(dtype) && size < gp_dtype_size(dtype) ? 8 * (int)size : 0;
    if (gp_is_inexact(dtype))
        dtype = gp_is_complex(dtype) ? gp_complex_dtype(precision) : precision;
    return (const Readable *)NEW_WITH(arena, PlainArray,
                                      {type_make(dtype, layout->rank, layout->shape), name, read_pieces,
                                       .selection = (uint64_t)layout->offset, .count_bits = count_bits},
                                      file->bytes + layout->offset, layout->stored, layout->big_endian);
}
