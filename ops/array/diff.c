#include "array/array.h"

enum { X, N, AXIS, PREPEND, APPEND };

/* A number stands for one slice of x along the axis. */
static gp_value *as_slices(gp_value *end, const gp_type *x, int axis) {
    gp_type slice = *x;
    slice.shape[axis] = 1;
    return gp_type_of(end)->rank == 0 ? gp_broadcast(end, slice.rank, slice.shape) : end;
}

static gp_value *with_ends(const gp_call *call, int axis) {
    gp_value *pieces[3];
    int count = 0;
    if (gp_given(call, PREPEND))
        pieces[count++] = gp_port(call, PREPEND);
    pieces[count++] = gp_port(call, X);
    if (gp_given(call, APPEND))
        pieces[count++] = gp_port(call, APPEND);
    gp_promote(pieces, count);
    const gp_type *x = gp_type_of(gp_port(call, X));
    for (int i = 0; i < count; i++) {
        pieces[i] = gp_settle(as_slices(pieces[i], x, axis));
        if (gp_type_of(pieces[i])->rank != x->rank)
            gp_fail(gp_graph_of(call),
                    "'prepend' and 'append' must each be one number or have x's %d axes, not shape %s", x->rank,
                    gp_shape_text(pieces[i]));
    }
    return array_concatenate(pieces, count, axis);
}

static void build(gp_call *call) {
    gp_value *x = gp_port(call, X);
    const int axis = array_axis(call, gp_integer_setting(call, AXIS), gp_type_of(x)->rank);
    const int64_t order = gp_integer_setting(call, N);
    if (order > 0)
        x = with_ends(call, axis);
    const gp_function difference = gp_type_of(x)->dtype == GP_BOOL ? GP_NOT_EQUAL : GP_SUBTRACT;
    for (int64_t round = 0; round < order && gp_type_of(x)->shape[axis] > 0; round++) {
        const int64_t count = gp_type_of(x)->shape[axis] - 1;
        x = gp_binary(difference, gp_slice(x, axis, count > 0, 1, count), gp_slice(x, axis, 0, 1, count));
    }
    gp_set_result(call, 0, x);
}

#define END_PORT(name, help)                                                                                           \
    { name, help, .optional = true, .differentiable = true }

const gp_op DIFF = {"diff",
                    "x[i + 1] - x[i] along an axis, which gets shorter by one. Of booleans, whether they differ.",
                    {"diff(x=normal(size=[3, 5]), n=2)",
                     "diff(x=normal(size=[3, 4]), axis=0, prepend=0.5, append=normal(size=[2, 4]))"},
                    PARAMETERS(X_PORT, SETTING(GP_INTEGER, "n", "how often to do so", .preset = "1", .max = 32),
                               SETTING(GP_INTEGER, "axis", "the axis to go along", .preset = "-1"),
                               END_PORT("prepend", "a number or a tensor to put before x first"),
                               END_PORT("append", "likewise, after x")),
                    .build = build};
