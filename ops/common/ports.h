/* What the ops of every field do with their ports: check shapes, read constants, and make tables. */
#ifndef OPS_COMMON_PORTS_H
#define OPS_COMMON_PORTS_H

#include "gradpipe_op.h"

#include <inttypes.h>
#include <math.h>

enum { ANY_LENGTH = -1 };

/* For a gp_parameter. */
#define DIFFERENTIABLE_FLOATS .accepts = GP_FLOATS, .differentiable = true
/* A whole one, of a private op. */
#define OPTIONAL_FLOATS(name)                                                                                          \
    { name, "", .optional = true, .accepts = GP_FLOATS }

static inline const gp_type *port_type(const gp_call *call, int port) {
    return gp_type_of(gp_port(call, port));
}

static inline const char *port_name(const gp_call *call, int port) {
    return gp_op_of(call)->parameters[port].name;
}

/* Returns the length of the first axis. An omitted port passes, with 0. */
int64_t expect_shape(const gp_call *call, int port, int rank, const int64_t *shape);
/* [rows], or [rows, columns] if that is not 0. */
int64_t expect_rows(const gp_call *call, int port, int64_t rows, int64_t columns);
/* The constant port's elements, which must lie in [0, limit). NULL if it was omitted. */
const int64_t *expect_indices(const gp_call *call, int port, int64_t limit);
/* The constant port's elements, which must be finite. NULL if it was omitted. */
const double *expect_finite(const gp_call *call, int port);

/* A number, flag, choice or list of numbers, to pass on with gp_apply. NULL if it was omitted. */
gp_value *setting_value(const gp_call *call, int setting);

/* In a tangent of this order, 1 or 2: calls `op` with the call's own arguments; then `saved`, unless that is NULL; then
 * the direction of each port that has a gradient; then, for the second order, their second directions. */
gp_value *apply_along(const gp_call *call, const gp_op *op, int order, gp_value *saved);

/* In a writer: a port's elements, complex ones as pairs. NULL if it was omitted. */
const double *port_reals(const gp_call *call, int port);

/* [rows], or [rows, columns] if that is not 0. */
gp_value *reals_literal(gp_graph *graph, gp_dtype dtype, const double *values, int64_t rows, int64_t columns);
gp_value *integers_literal(gp_graph *graph, const int32_t *values, int64_t rows, int64_t columns);

static inline gp_value *count_true(gp_value *mask) {
    return gp_reduce(GP_SUM, mask, GP_ALL_AXES, false);
}

static inline gp_value *sum_of(gp_value *x) {
    return gp_reduce(GP_SUM, x, GP_ALL_AXES, false);
}

static inline gp_value *square_of(gp_value *x) {
    return gp_multiply(x, x);
}

/* A table that grows while an op is built. Start one as {graph}. */
typedef struct {
    gp_graph *graph;
    void *data;
    size_t used, room; /* bytes */
} TableBuilder;

void table_append(TableBuilder *table, const void *data, size_t bytes);
#define APPEND(table, Type, ...) table_append(table, (Type[]){__VA_ARGS__}, sizeof((Type[]){__VA_ARGS__}))
gp_value *table_integers(const TableBuilder *table, int64_t columns);              /* of int32_t */
gp_value *table_reals(const TableBuilder *table, gp_dtype dtype, int64_t columns); /* of double */

#endif
