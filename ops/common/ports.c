#include "common/ports.h"

#include <string.h>

int64_t expect_shape(const gp_call *call, int port, int rank, const int64_t *shape) {
    if (!gp_given(call, port))
        return 0;
    const gp_type *type = port_type(call, port);
    bool same = type->rank == rank;
    for (int axis = 0; same && axis < rank; axis++)
        same = shape[axis] == ANY_LENGTH || shape[axis] == type->shape[axis];
    if (same)
        return type->shape[0];
    gp_graph *graph = gp_graph_of(call);
    const char *wanted = "";
    for (int axis = 0; axis < rank; axis++)
        wanted = gp_printf(graph, "%s%s%s", wanted, axis ? ", " : "",
                           shape[axis] == ANY_LENGTH ? "n" : gp_printf(graph, "%lld", (long long)shape[axis]));
    gp_fail(graph, "'%s' must have shape [%s], not %s", port_name(call, port), wanted,
            gp_shape_text(gp_port(call, port)));
}

int64_t expect_rows(const gp_call *call, int port, int64_t rows, int64_t columns) {
    return expect_shape(call, port, columns ? 2 : 1, (int64_t[]){rows, columns});
}

const int64_t *expect_indices(const gp_call *call, int port, int64_t limit) {
    if (!gp_given(call, port))
        return NULL;
    const int64_t *indices = gp_known(gp_port(call, port));
    for (int64_t i = 0, count = gp_size(port_type(call, port)); i < count; i++)
        if (indices[i] < 0 || indices[i] >= limit)
            gp_fail(gp_graph_of(call), "'%s' holds %lld, but must lie from 0 to %lld", port_name(call, port),
                    (long long)indices[i], (long long)limit - 1);
    return indices;
}

const double *expect_finite(const gp_call *call, int port) {
    if (!gp_given(call, port))
        return NULL;
    const gp_type *type = port_type(call, port);
    const double *values = gp_known(gp_cast(gp_port(call, port), GP_FLOAT64));
    for (int64_t i = 0, count = gp_size(type); i < count; i++)
        if (!isfinite(values[i]))
            gp_fail(gp_graph_of(call), "'%s' is not finite in row %" PRId64, port_name(call, port),
                    type->rank ? i / (count / type->shape[0]) : 0);
    return values;
}

gp_value *setting_value(const gp_call *call, int setting) {
    gp_graph *graph = gp_graph_of(call);
    if (!gp_given(call, setting))
        return NULL;
    switch (gp_op_of(call)->parameters[setting].kind) {
    case GP_REAL:
        return gp_number(graph, gp_real_setting(call, setting));
    case GP_INTEGERS:
        return gp_integers(graph, gp_integers_setting(call, setting), gp_count(call, setting));
    case GP_REALS:
        return reals_literal(graph, GP_FLOAT64, gp_reals_setting(call, setting), gp_count(call, setting), 0);
    default:
        return gp_integer(graph, gp_integer_setting(call, setting));
    }
}

gp_value *apply_along(const gp_call *call, const gp_op *op, int order, gp_value *saved) {
    const gp_parameter *own = gp_op_of(call)->parameters;
    TableBuilder arguments = {gp_graph_of(call)};
    for (int p = 0; own[p].name; p++)
        APPEND(&arguments, gp_value *, own[p].kind == GP_PORT ? gp_port(call, p) : setting_value(call, p));
    if (saved)
        APPEND(&arguments, gp_value *, saved);
    for (int round = 0; round < order; round++)
        for (int p = 0; own[p].name; p++)
            if (own[p].differentiable)
                APPEND(&arguments, gp_value *,
                       gp_given(call, p) ? (round ? gp_second_direction : gp_direction)(call, p, 0) : NULL);
    return gp_apply(arguments.graph, op, arguments.data, (int)(arguments.used / sizeof(void *)));
}

const double *port_reals(const gp_call *call, int port) {
    if (!gp_given(call, port))
        return NULL;
    const gp_type *type = gp_type_of(gp_port(call, port));
    if (gp_real_dtype(type->dtype) == GP_FLOAT64)
        return gp_port_data(call, port, 0);
    int64_t count = gp_size(type) * (gp_is_complex(type->dtype) ? 2 : 1);
    const float *narrow = gp_port_data(call, port, 0);
    double *wide = gp_allocate(gp_graph_of(call), (size_t)count * sizeof *wide);
    for (int64_t i = 0; i < count; i++)
        wide[i] = narrow[i];
    return wide;
}

gp_value *reals_literal(gp_graph *graph, gp_dtype dtype, const double *values, int64_t rows, int64_t columns) {
    gp_type type = {dtype, columns ? 2 : 1, {rows, columns}};
    if (dtype == GP_FLOAT64)
        return gp_literal(graph, &type, values ? values : &(double){0});
    float *narrow = gp_allocate(graph, (size_t)gp_size(&type) * sizeof *narrow);
    for (int64_t i = 0; i < gp_size(&type); i++)
        narrow[i] = (float)values[i];
    return gp_literal(graph, &type, narrow);
}

gp_value *integers_literal(gp_graph *graph, const int32_t *values, int64_t rows, int64_t columns) {
    return gp_literal(graph, &(gp_type){GP_INT32, columns ? 2 : 1, {rows, columns}}, values ? values : &(int32_t){0});
}

void table_append(TableBuilder *table, const void *data, size_t bytes) {
    if (bytes == 0)
        return;
    if (table->used + bytes > table->room) {
        table->room = 2 * (table->used + bytes);
        void *moved = gp_allocate(table->graph, table->room);
        table->data = table->used ? memcpy(moved, table->data, table->used) : moved;
    }
    memcpy((char *)table->data + table->used, data, bytes);
    table->used += bytes;
}

gp_value *table_integers(const TableBuilder *table, int64_t columns) {
    int64_t count = (int64_t)(table->used / sizeof(int32_t));
    return integers_literal(table->graph, table->data, count / (columns ? columns : 1), columns);
}

gp_value *table_reals(const TableBuilder *table, gp_dtype dtype, int64_t columns) {
    int64_t count = (int64_t)(table->used / sizeof(double));
    return reals_literal(table->graph, dtype, table->data, count / (columns ? columns : 1), columns);
}
