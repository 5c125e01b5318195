/* concatenate and stack. */
#include "array/array.h"
#include "array/copy_rows.h"

enum { ARRAYS, AXIS };
enum { JOIN_AXIS, JOIN_PIECES };

static void build_join(gp_call *call) {
    gp_value *first = gp_port(call, JOIN_PIECES);
    gp_type joined = *gp_type_of(first);
    int along = (int)gp_integer_setting(call, JOIN_AXIS);
    for (int i = 1; i < gp_count(call, JOIN_PIECES); i++) {
        gp_value *piece = gp_port_at(call, JOIN_PIECES, i);
        bool fits = gp_type_of(piece)->rank == joined.rank;
        for (int axis = 0; fits && axis < joined.rank; axis++)
            fits = axis == along || gp_type_of(piece)->shape[axis] == joined.shape[axis];
        if (!fits)
            gp_fail(gp_graph_of(call), "shapes %s and %s must be equal except on axis %d", gp_shape_text(first),
                    gp_shape_text(piece), along);
        joined.shape[along] += gp_type_of(piece)->shape[along];
    }
    gp_set_type(call, 0, &joined);
}

static void join_forward(gp_call *call) {
    const gp_type *joined = gp_type_of(gp_result(call, 0));
    int axis = (int)gp_integer_setting(call, JOIN_AXIS);
    int64_t slice_bytes = array_inner(joined, axis) * gp_dtype_size(joined->dtype);
    CopyRowsArgs args = {.rows = array_outer(joined, axis),
                         .out_row_bytes = joined->shape[axis] * slice_bytes,
                         .out = gp_output_data(call, 0)};
    for (int i = 0; i < gp_count(call, JOIN_PIECES); i++) {
        args.in = gp_port_data(call, JOIN_PIECES, i);
        args.row_bytes = gp_type_of(gp_port_at(call, JOIN_PIECES, i))->shape[axis] * slice_bytes;
        if (args.row_bytes > 0)
            copy_rows(gp_stream_of(call), &args);
        args.out = (char *)args.out + args.row_bytes;
    }
}

static void join_gradient(gp_call *call) {
    int axis = (int)gp_integer_setting(call, JOIN_AXIS);
    int64_t start = 0;
    for (int i = 0; i < gp_count(call, JOIN_PIECES); i++) {
        int64_t length = gp_type_of(gp_port_at(call, JOIN_PIECES, i))->shape[axis];
        gp_set_gradient(call, JOIN_PIECES, i, gp_slice(gp_cotangent(call, 0), axis, start, 1, length));
        start += length;
    }
}

static const gp_op JOIN = {
    "concatenate",           PARAMETERS({"axis", "", GP_INTEGER}, {"pieces", "", GP_PORT_LIST, .differentiable = true}),
    .build = build_join,     .gradient = join_gradient,
    .forward = join_forward, .host_evaluable = true};

gp_value *array_concatenate(gp_value *const *pieces, int count, int axis) {
    gp_graph *graph = gp_owner(pieces[0]);
    gp_value **arguments = gp_allocate(graph, (size_t)(count + 1) * sizeof(void *));
    arguments[JOIN_AXIS] = gp_integer(graph, axis);
    for (int i = 0; i < count; i++)
        arguments[JOIN_PIECES + i] = pieces[i];
    return count == 1 ? pieces[0] : gp_apply(graph, &JOIN, arguments, count + 1);
}

static gp_value *with_new_axis(gp_value *x, gp_value *like, int axis) {
    const gp_type *type = gp_type_of(x);
    bool same = type->rank == gp_type_of(like)->rank;
    int64_t shape[GP_MAX_RANK + 1];
    for (int i = 0; i < type->rank; i++) {
        same = same && type->shape[i] == gp_type_of(like)->shape[i];
        shape[i + (i >= axis)] = type->shape[i];
    }
    if (!same)
        gp_fail(gp_owner(x), "shapes %s and %s must be equal", gp_shape_text(like), gp_shape_text(x));
    shape[axis] = 1;
    return gp_reshape(x, type->rank + 1, shape);
}

/* The variant is 1 for stack. */
static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    int count = gp_count(call, ARRAYS), stacking = gp_op_of(call)->variant;
    if (count == 0)
        gp_fail(graph, "there is nothing to join");
    int axis = array_axis(call, gp_integer_setting(call, AXIS), gp_type_of(gp_port(call, ARRAYS))->rank + stacking);
    gp_value **pieces = gp_allocate(graph, (size_t)count * sizeof(void *));
    for (int i = 0; i < count; i++)
        pieces[i] = stacking ? with_new_axis(gp_port_at(call, ARRAYS, i), gp_port(call, ARRAYS), axis)
                             : gp_port_at(call, ARRAYS, i);
    gp_promote(pieces, count);
    gp_set_result(call, 0, array_concatenate(pieces, count, axis));
}

static const gp_parameter JOINING[] = {{"arrays", "the tensors", GP_PORT_LIST, .differentiable = true},
                                       SETTING(GP_INTEGER, "axis", "where they join", .preset = "0"),
                                       {0}};

const gp_op *const JOINING_OPS[] = {
    &(const gp_op){"concatenate",
                   "Joins tensors along an axis that they have.",
                   {"concatenate(arrays=[normal(size=[2, 3]), normal(size=[2, 1])], axis=1)"},
                   JOINING,
                   .build = build},
    &(const gp_op){"stack",
                   "Joins tensors of one shape along a new axis.",
                   {"stack(arrays=[normal(size=[2, 3]), normal(size=[2, 3])], axis=-1)"},
                   JOINING,
                   .variant = 1,
                   .build = build},
    NULL};
