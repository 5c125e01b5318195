#include "core/type.h"

#include "core/text.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

const char *const DTYPE_NAMES[] = {"bool", "int32", "int64", "float32", "float64", "complex64", "complex128", NULL};

int64_t gp_size(const gp_type *type) {
    int64_t size = 1;
    for (int axis = 0; axis < type->rank; axis++)
        size *= type->shape[axis];
    return size;
}

gp_type type_make(gp_dtype dtype, int rank, const int64_t *shape) {
    assert(rank >= 0 && rank <= GP_MAX_RANK);
    gp_type type = {.dtype = dtype, .rank = rank};
    for (int axis = 0; axis < rank; axis++)
        type.shape[axis] = shape[axis];
    return type;
}

int64_t type_bytes(const gp_type *type) {
    return gp_size(type) * gp_dtype_size(type->dtype);
}

bool type_same_shape(const gp_type *a, const gp_type *b) {
    return a->rank == b->rank && memcmp(a->shape, b->shape, (size_t)a->rank * sizeof a->shape[0]) == 0;
}

bool type_within_limits(const gp_type *type) {
    int64_t size = 1;
    for (int axis = 0; axis < type->rank; axis++) {
        int64_t length = type->shape[axis];
        if (length < 0 || __builtin_mul_overflow(size, length ? length : 1, &size) || size > MAX_ELEMENTS)
            return false;
    }
    return true;
}

const char *type_shape_text(Arena *arena, const gp_type *type) {
    Text text = {.arena = arena};
    text_add(&text, "[");
    for (int axis = 0; axis < type->rank; axis++)
        text_add(&text, "%s%" PRId64, axis ? ", " : "", type->shape[axis]);
    text_add(&text, "]");
    return text_string(&text);
}

const char *type_text(Arena *arena, const gp_type *type) {
    return text_format(arena, "%s %s", DTYPE_NAMES[type->dtype], type_shape_text(arena, type));
}

double element_as_real(gp_dtype dtype, const void *data, int64_t index) {
    switch (gp_real_dtype(dtype)) {
    case GP_FLOAT32:
        return ((const float *)data)[index];
    case GP_FLOAT64:
        return ((const double *)data)[index];
    default:
        return (double)element_as_integer(dtype, data, index);
    }
}

void element_store_real(gp_dtype dtype, void *data, int64_t index, double value) {
    assert(dtype != GP_BOOL && !gp_is_complex(dtype));
    Scalar x;
    switch (dtype) {
    case GP_INT32:
        x.i32 = (int32_t)value;
        break;
    case GP_INT64:
        x.i64 = fabs(value) < 0x1p63 ? (int64_t)value : INT64_MIN;
        break;
    case GP_FLOAT32:
        x.f32 = (float)value;
        break;
    default:
        x.f64 = value;
    }
    memcpy((char *)data + index * gp_dtype_size(dtype), &x, (size_t)gp_dtype_size(dtype));
}

int64_t element_as_integer(gp_dtype dtype, const void *data, int64_t index) {
    switch (dtype) {
    case GP_BOOL:
        return ((const uint8_t *)data)[index];
    case GP_INT32:
        return ((const int32_t *)data)[index];
    case GP_INT64:
        return ((const int64_t *)data)[index];
    default:
        return llround(element_as_real(dtype, data, index));
    }
}

int reals_ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static const char *real_text(Arena *arena, gp_dtype dtype, double value) {
    char text[40];
    for (int digits = 6; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, isnan(value) ? fabs(value) : value);
        if (dtype == GP_FLOAT32 ? strtof(text, NULL) == (float)value : strtod(text, NULL) == value)
            break;
    }
    return text_copy(arena, text, strlen(text));
}

const char *element_text(Arena *arena, gp_dtype dtype, const void *data, int64_t index) {
    if (dtype == GP_BOOL)
        return element_as_integer(dtype, data, index) ? "true" : "false";
    if (!gp_is_inexact(dtype))
        return text_format(arena, "%" PRId64, element_as_integer(dtype, data, index));
    if (!gp_is_complex(dtype))
        return real_text(arena, dtype, element_as_real(dtype, data, index));
    const char *imag = element_text(arena, gp_real_dtype(dtype), data, 2 * index + 1);
    return text_format(arena, "%s%s%sj", element_text(arena, gp_real_dtype(dtype), data, 2 * index),
                       imag[0] == '-' ? "" : "+", imag);
}
