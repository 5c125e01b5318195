#include "array/cumsum.h"
#include "array/array.h"

enum { X, AXIS };

static const gp_op SCAN;

static CumsumArgs arguments(const gp_call *call) {
    const gp_type *type = gp_type_of(gp_port(call, X));
    int axis = (int)gp_integer_setting(call, AXIS);
    return (CumsumArgs){gp_real_dtype(type->dtype), array_outer(type, axis), type->shape[axis],
                        array_inner(type, axis) * (gp_is_complex(type->dtype) ? 2 : 1)};
}

static void build_scan(gp_call *call) {
    gp_set_type(call, 0, gp_type_of(gp_port(call, X)));
}

static int64_t workspace(gp_call *call) {
    CumsumArgs args = arguments(call);
    return cumsum_tasks(&args) * (int64_t)sizeof(CumsumTotal);
}

static void forward(gp_call *call) {
    CumsumArgs args = arguments(call);
    args.in = gp_port_data(call, X, 0);
    args.out = gp_output_data(call, 0);
    args.workspace = gp_workspace(call);
    cumsum(gp_stream_of(call), &args);
}

static void gradient(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    int axis = (int)gp_integer_setting(call, AXIS);
    gp_value *from_end = GP_APPLY(graph, &SCAN, array_flip(gp_cotangent(call, 0), axis), gp_integer(graph, axis));
    gp_set_gradient(call, X, 0, array_flip(from_end, axis));
}

static const gp_op SCAN = {"cumsum",
                           PARAMETERS(X_PORT, {"axis", "", GP_INTEGER}),
                           .build = build_scan,
                           .gradient = gradient,
                           .workspace = workspace,
                           .forward = forward,
                           .host_evaluable = true};

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *x = gp_port(call, X);
    int axis = array_axis_or_flatten(call, AXIS, &x);
    if (!gp_is_inexact(gp_type_of(x)->dtype))
        x = gp_cast(x, GP_INT64);
    x = gp_cast(x, gp_sum_dtype(x, gp_type_of(x)->shape[axis]));
    gp_set_result(call, 0, GP_APPLY(graph, &SCAN, x, gp_integer(graph, axis)));
}

const gp_op CUMSUM = {"cumsum",
                      "Running sums.",
                      {"cumsum(x=normal(size=[3, 300, 2]), axis=1)"},
                      PARAMETERS(X_PORT, SETTING(GP_INTEGER, "axis", "by default x is flattened", .optional = true)),
                      .build = build};
