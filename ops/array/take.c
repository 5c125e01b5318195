/* Picking elements by index, and the scatter that is its gradient. */
#include "array/array.h"
#include "array/scatter.h"

enum { X, INDICES, AXIS, LENGTH = AXIS };
enum { VALUES, ORDER, STARTS };

static void build_scatter(gp_call *call) {
    gp_type sums = *gp_type_of(gp_port(call, VALUES));
    sums.shape[1] = gp_size(gp_type_of(gp_port(call, STARTS))) - 1;
    gp_set_type(call, 0, &sums);
}

static void scatter_forward(gp_call *call) {
    const gp_type *values = gp_type_of(gp_port(call, VALUES));
    ScatterArgs args = {values->shape[0],
                        values->shape[1],
                        gp_type_of(gp_result(call, 0))->shape[1],
                        values->shape[2] * (gp_is_complex(values->dtype) ? 2 : 1),
                        gp_port_data(call, VALUES, 0),
                        gp_port_data(call, ORDER, 0),
                        gp_port_data(call, STARTS, 0),
                        gp_output_data(call, 0)};
    scatter_add(gp_stream_of(call), values->dtype, &args);
}

static const gp_op SCATTER = {"scatter", PARAMETERS({"values", ""}, {"order", ""}, {"starts", ""}),
                              .build = build_scatter, .forward = scatter_forward};

static void build_take(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *x = gp_port(call, X), *indices = gp_port(call, INDICES);
    int along = array_axis_or_flatten(call, AXIS, &x);
    const gp_type *source = gp_type_of(x), *picks = gp_type_of(indices);
    gp_type taken = {GP_INT64, source->rank - 1 + picks->rank};
    if (taken.rank > GP_MAX_RANK)
        gp_fail(graph, "a tensor of rank %d is beyond the limit of %d", taken.rank, GP_MAX_RANK);
    if (source->shape[along] == 0 && gp_size(picks) > 0)
        gp_fail(graph, "axis %d of shape %s is empty, so no index is in range", along, gp_shape_text(x));
    int64_t spread[GP_MAX_RANK]; /* the indices' shape, to broadcast over the axes after them */
    for (int axis = 0; axis < taken.rank; axis++) {
        bool picked = axis >= along && axis < along + picks->rank;
        taken.shape[axis] =
            picked ? picks->shape[axis - along] : source->shape[axis < along ? axis : axis - picks->rank + 1];
        spread[axis] = picked ? taken.shape[axis] : 1;
    }

    gp_value *read = gp_take_from_file(x, indices, along);
    if (read) {
        gp_set_result(call, 0, gp_reshape(read, taken.rank, taken.shape));
        return;
    }
    gp_value *index = gp_reshape(gp_checked_index(indices, source->shape[along]), taken.rank, spread);
    index = gp_with_integer(GP_MULTIPLY, gp_broadcast(index, taken.rank, taken.shape), array_inner(source, along));
    for (int axis = 0; axis < source->rank; axis++) {
        if (axis == along || source->shape[axis] == 1)
            continue;
        gp_value *place = gp_positions(graph, &taken, axis < along ? axis : axis + picks->rank - 1);
        index = gp_add(index, gp_with_integer(GP_MULTIPLY, place, array_inner(source, axis)));
    }
    gp_set_result(call, 0, gp_take(x, index));
}

/* Constant indices are sorted once, not at every step. */
static void build_add_at(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *indices = gp_port(call, INDICES);
    gp_value *order = GP_APPLY(graph, &ARGSORT, indices);
    gp_value *places = gp_positions(graph, &(gp_type){GP_INT64, 1, {gp_integer_setting(call, LENGTH) + 1}}, 0);
    gp_value *starts = GP_APPLY(graph, &SEARCHSORTED, gp_take(indices, order), places);
    gp_set_result(call, 0, GP_APPLY(graph, &SCATTER, gp_port(call, X), order, starts));
}

static void add_at_gradient(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_set_gradient(call, X, 0,
                    GP_APPLY(graph, &TAKE, gp_cotangent(call, 0), gp_port(call, INDICES), gp_integer(graph, 1)));
}

/* The transpose of take along axis 1 of three, with a vector of indices that are in range. */
static const gp_op ADD_AT = {"take", PARAMETERS(X_PORT, {"indices", ""}, {"length", "", GP_INTEGER}),
                             .build = build_add_at, .gradient = add_at_gradient};

static void take_gradient(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *x = gp_port(call, X);
    const gp_type *original = gp_type_of(x);
    int axis = array_axis_or_flatten(call, AXIS, &x);
    const gp_type *source = gp_type_of(x);
    if (gp_size(gp_type_of(gp_result(call, 0))) == 0)
        return;
    gp_value *indices = array_flatten(gp_checked_index(gp_port(call, INDICES), source->shape[axis]));
    int64_t shape[] = {array_outer(source, axis), gp_size(gp_type_of(indices)), array_inner(source, axis)};
    gp_value *sums = GP_APPLY(graph, &ADD_AT, gp_reshape(gp_cotangent(call, 0), 3, shape), indices,
                              gp_integer(graph, source->shape[axis]));
    gp_set_gradient(call, X, 0, gp_reshape(sums, original->rank, original->shape));
}

const gp_op TAKE = {
    "take",
    "The elements at the given indices along an axis: x[indices] on axis 0. The gradient of a repeated index adds up.",
    {"take(x=normal(size=[2, 5, 3]), indices=[[4, 0], [-1, 2]], axis=1)"},
    PARAMETERS(X_PORT, {"indices", "integers; negative ones count from the end", .accepts = GP_INDICES},
               SETTING(GP_INTEGER, "axis", "by default x is flattened", .optional = true)),
    .build = build_take,
    .gradient = take_gradient};

static void build_compress(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *condition = gp_cast(gp_port(call, 0), GP_BOOL), *x = gp_port(call, 1);
    int axis = array_axis_or_flatten(call, AXIS, &x);
    int64_t length = gp_type_of(x)->shape[axis], count = 0;
    if (gp_type_of(condition)->rank != 1 || gp_type_of(condition)->shape[0] != length)
        gp_fail(graph, "the condition must have shape [%" PRId64 "], to match axis %d of %s, not %s", length, axis,
                gp_shape_text(x), gp_shape_text(condition));
    const uint8_t *kept = gp_known(condition);
    int64_t *places = gp_allocate(graph, (size_t)length * sizeof *places);
    bool regular = true;
    for (int64_t i = 0; i < length; i++) {
        if (!kept[i])
            continue;
        regular = regular && (count < 2 || i - places[count - 1] == places[1] - places[0]);
        places[count++] = i;
    }
    if (regular)
        x = gp_slice(x, axis, count ? places[0] : 0, count > 1 ? places[1] - places[0] : 1, count);
    else
        x = GP_APPLY(graph, &TAKE, x, gp_literal(graph, &(gp_type){GP_INT64, 1, {count}}, places),
                     gp_integer(graph, axis));
    gp_set_result(call, 0, x);
}

const gp_op *const INDEXING_OPS[] = {
    &TAKE,
    &(const gp_op){"compress",
                   "The slices along an axis for which a constant condition holds.",
                   {"compress(condition=[true, false, true, true], x=normal(size=[4, 3]), axis=0)"},
                   PARAMETERS({"condition", "a constant, as long as the axis", .constant = true}, X_PORT,
                              SETTING(GP_INTEGER, "axis", "by default x is flattened", .optional = true)),
                   .build = build_compress},
    NULL};
