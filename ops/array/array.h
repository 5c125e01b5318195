/* NumPy's functions: their tables, and what their files share. */
#ifndef OPS_ARRAY_H
#define OPS_ARRAY_H

#include "gradpipe_op.h"

#include <inttypes.h>
#include <math.h>

extern const gp_op *const ARITHMETIC_OPS[];
extern const gp_op *const ELEMENTWISE_OPS[];
extern const gp_op *const REDUCTION_OPS[];
extern const gp_op *const LAYOUT_OPS[];
extern const gp_op *const JOINING_OPS[];
extern const gp_op *const PADDING_OPS[];
extern const gp_op *const INDEXING_OPS[];
extern const gp_op *const SORTING_OPS[];
extern const gp_op *const FILTER_OPS[];
extern const gp_op *const CREATION_OPS[];
extern const gp_op *const RANDOM_OPS[];
extern const gp_op *const FOURIER_OPS[];
extern const gp_op *const MATRIX_OPS[];
extern const gp_op *const GRADIENT_OPS[];

extern const gp_op ARGSORT, CONV, CUMSUM, DIFFERENCES, DIFF, EIGH, MATMUL, SEARCHSORTED, SOLVE, TAKE;

#define PARAMETERS(...) .parameters = ((const gp_parameter[]){__VA_ARGS__, {0}})
#define TENSOR(name, help)                                                                                             \
    { name, help, .differentiable = true }
#define X_PORT TENSOR("x", "a tensor")
#define SETTING(kind, name, help, ...)                                                                                 \
    { name, help, kind, .positional = true, __VA_ARGS__ }

extern const char *const DTYPE_CHOICES[]; /* by gp_dtype */
#define DTYPE_SETTING(help) SETTING(GP_CHOICE, "dtype", help, .optional = true, .choices = DTYPE_CHOICES)

/* Counts a negative axis from the end, and refuses one that `rank` does not have. */
int array_axis(const gp_call *call, int64_t axis, int rank);
/* The axes that a setting lists, or all of them if it was omitted. Returns how many. */
int array_axes(const gp_call *call, int setting, int rank, int *axes);
uint32_t array_axes_mask(const gp_call *call, int setting, int rank);
/* The axis that a setting names; if it was omitted, flattens `*x` and returns 0. */
int array_axis_or_flatten(const gp_call *call, int setting, gp_value **x);
gp_type array_shape_setting(const gp_call *call, int setting, gp_dtype dtype);
gp_dtype array_dtype_setting(const gp_call *call, int setting, gp_dtype otherwise);

/* The products of the lengths before an axis, and after it. */
int64_t array_outer(const gp_type *type, int axis);
int64_t array_inner(const gp_type *type, int axis);
gp_type array_index_type(const gp_type *type); /* the same shape, in the narrowest dtype that can count it */

gp_value *array_flatten(gp_value *x);
gp_value *array_move_axis(gp_value *x, int from, int to);
gp_value *array_swap_last_axes(gp_value *x);
gp_value *array_flip(gp_value *x, int axis);
gp_value *array_concatenate(gp_value *const *pieces, int count, int axis);      /* all of one dtype */
gp_value *array_embed(gp_value *x, const int64_t *shape, const int64_t *start); /* in zeros of that shape */
gp_value *array_abs2(gp_value *x);

#endif
