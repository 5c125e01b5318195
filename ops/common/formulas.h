/* Shorthands for writing an op out in NumPy's functions. */
#ifndef OPS_COMMON_FORMULAS_H
#define OPS_COMMON_FORMULAS_H

#include "gradpipe_op.h"

/* The op of this name, with its parameters in order. */
#define CALL_OP(name, x, ...) GP_APPLY(gp_owner(x), gp_find_op(gp_owner(x), name), x, __VA_ARGS__)

#define RESHAPED(x, ...)                                                                                               \
    gp_reshape(x, (int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), (int64_t[]){__VA_ARGS__})

static inline gp_value *take_along(gp_value *x, gp_value *indices, int axis) {
    return CALL_OP("take", x, indices, gp_integer(gp_owner(x), axis));
}

/* x[..., place, ...], with the axis kept. */
static inline gp_value *slice_at(gp_value *x, int axis, int64_t place) {
    return gp_slice(x, axis, place, 1, 1);
}

static inline gp_value *arange_of(gp_graph *graph, gp_dtype dtype, int64_t count) {
    return gp_positions(graph, &(gp_type){dtype, 1, {count}}, 0);
}

#endif
