/* Shapes, dtypes and single elements. */
#ifndef CORE_TYPE_H
#define CORE_TYPE_H

#include "core/arena.h"
#include "gradpipe_op.h"

#define MAX_ELEMENTS ((int64_t)1 << 40)

extern const char *const DTYPE_NAMES[]; /* by gp_dtype; ends with NULL */

gp_type type_make(gp_dtype dtype, int rank, const int64_t *shape);
int64_t type_bytes(const gp_type *type);
bool type_same_shape(const gp_type *a, const gp_type *b);
bool type_within_limits(const gp_type *type);                   /* no negative length, and at most MAX_ELEMENTS */
const char *type_shape_text(Arena *arena, const gp_type *type); /* "[2, 3]" */
const char *type_text(Arena *arena, const gp_type *type);       /* "float32 [2, 3]" */

/* One element of any real dtype, in that dtype's own bytes. */
typedef union {
    uint8_t b;
    int32_t i32;
    int64_t i64;
    float f32;
    double f64;
    void *pointer;
} Scalar;

/* For a complex dtype, `index` counts real and imaginary parts. */
double element_as_real(gp_dtype dtype, const void *data, int64_t index);
int64_t element_as_integer(gp_dtype dtype, const void *data, int64_t index);
void element_store_real(gp_dtype dtype, void *data, int64_t index, double value); /* not for bool or complex */
int reals_ascending(const void *a, const void *b);                                /* of doubles, for qsort */
/* The shortest text that reads back as the same number. */
const char *element_text(Arena *arena, gp_dtype dtype, const void *data, int64_t index);

#endif
