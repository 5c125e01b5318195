/* Sums, extremes and what is made of them. Floats are accumulated in float64. */
#include "array/array.h"

enum { X, AXIS, KEEPDIMS, DDOF };

static uint32_t axes_of(const gp_call *call) {
    return array_axes_mask(call, AXIS, gp_type_of(gp_port(call, X))->rank);
}

static gp_value *reduce(const gp_call *call, gp_reduction reduction, gp_value *x) {
    return gp_reduce(reduction, x, axes_of(call), gp_integer_setting(call, KEEPDIMS));
}

static double reduced_count(const gp_call *call) {
    const gp_type *type = gp_type_of(gp_port(call, X));
    double count = 1;
    for (int axis = 0; axis < type->rank; axis++)
        count *= axes_of(call) >> axis & 1 ? (double)type->shape[axis] : 1;
    return count;
}

/* With a gradient of 0, not infinity, at 0. */
static gp_value *safe_root(gp_value *x) {
    gp_value *at_zero = gp_with_integer(GP_EQUAL, x, 0);
    return gp_where(at_zero, gp_integer(gp_owner(x), 0),
                    gp_unary(GP_SQRT, gp_where(at_zero, gp_integer(gp_owner(x), 1), x)));
}

static void build_plain(gp_call *call) {
    gp_set_result(call, 0, reduce(call, (gp_reduction)gp_op_of(call)->variant, gp_port(call, X)));
}

static void build_mean(gp_call *call) {
    gp_set_result(call, 0,
                  gp_with_number(GP_DIVIDE, reduce(call, GP_SUM, gp_inexact(gp_port(call, X))), reduced_count(call)));
}

static gp_value *deviations_of(const gp_call *call) {
    gp_value *x = gp_inexact(gp_port(call, X));
    return gp_subtract(x, gp_with_number(GP_DIVIDE, gp_reduce(GP_SUM, x, axes_of(call), true), reduced_count(call)));
}

static double freedom_of(const gp_call *call) {
    return fmax(reduced_count(call) - gp_real_setting(call, DDOF), 0);
}

static void build_std(gp_call *call) {
    gp_value *squares = reduce(call, GP_SUM, array_abs2(deviations_of(call)));
    gp_set_result(call, 0, safe_root(gp_with_number(GP_DIVIDE, squares, freedom_of(call))));
}

/* The deviations sum to 0, which spares the pass through the mean that the chain rule would make. */
static void std_gradient(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_type kept = *gp_type_of(gp_port(call, X));
    for (int axis = 0; axis < kept.rank; axis++)
        kept.shape[axis] = axes_of(call) >> axis & 1 ? 1 : kept.shape[axis];
    gp_value *at_zero = gp_with_integer(GP_EQUAL, gp_result(call, 0), 0);
    gp_value *divisor =
        gp_with_number(GP_MULTIPLY, gp_where(at_zero, gp_integer(graph, 1), gp_result(call, 0)), freedom_of(call));
    gp_value *factor = gp_where(at_zero, gp_integer(graph, 0), gp_divide(gp_cotangent(call, 0), divisor));
    gp_set_gradient(call, X, 0, gp_multiply(deviations_of(call), gp_reshape(factor, kept.rank, kept.shape)));
}

static void build_norm(gp_call *call) {
    gp_set_result(call, 0, safe_root(reduce(call, GP_SUM, array_abs2(gp_inexact(gp_port(call, X))))));
}

static void build_argmax(gp_call *call) {
    gp_value *x = gp_port(call, X);
    gp_type ones = *gp_type_of(x);
    int axis = array_axis_or_flatten(call, AXIS, &x);
    gp_type places = *gp_type_of(x);
    places.dtype = GP_INT64;
    gp_value *hit =
        gp_binary(GP_OR, gp_binary(GP_EQUAL, x, gp_reduce(GP_MAX, x, 1U << axis, true)), gp_binary(GP_NOT_EQUAL, x, x));
    gp_value *candidates =
        gp_where(hit, gp_positions(gp_owner(x), &places, axis), gp_integer(gp_owner(x), places.shape[axis]));
    gp_value *first = gp_reduce(GP_MIN, candidates, 1U << axis, gp_integer_setting(call, KEEPDIMS));
    for (int i = 0; i < ones.rank; i++)
        ones.shape[i] = 1;
    bool flattened = gp_integer_setting(call, KEEPDIMS) && !gp_given(call, AXIS);
    gp_set_result(call, 0, flattened ? gp_reshape(first, ones.rank, ones.shape) : first);
}

#define AXES_HELP "the axis or axes to reduce; all by default"
#define KEEPDIMS_SETTING                                                                                               \
    { "keepdims", "keep the reduced axes, with length 1", GP_FLAG, .preset = "false" }
#define REDUCTION(name, help, how, ...)                                                                                \
    &(const gp_op) {                                                                                                   \
        name, help, {name "(x=normal(size=[3, 4, 5]), axis=[0, 2])"}, .build = (how), __VA_ARGS__                      \
    }

static const gp_parameter USUAL[] = {
    X_PORT, SETTING(GP_INTEGERS, "axis", AXES_HELP, .optional = true), KEEPDIMS_SETTING, {0}};

const gp_op *const REDUCTION_OPS[] = {
    REDUCTION("sum", "The sum.", build_plain, .parameters = USUAL, .variant = GP_SUM),
    REDUCTION("min", "The least element. Equal ones share the gradient.", build_plain, .parameters = USUAL,
              .variant = GP_MIN),
    REDUCTION("max", "The greatest element. Equal ones share the gradient.", build_plain, .parameters = USUAL,
              .variant = GP_MAX),
    REDUCTION("mean", "The mean.", build_mean, .parameters = USUAL),
    REDUCTION("std", "The standard deviation.", build_std, .gradient = std_gradient,
              PARAMETERS(X_PORT, SETTING(GP_INTEGERS, "axis", AXES_HELP, .optional = true), KEEPDIMS_SETTING,
                         {"ddof", "subtracted from the count in the divisor", GP_REAL, .preset = "0"})),
    REDUCTION("norm", "The Euclidean norm. Its gradient at 0 is 0.", build_norm,
              PARAMETERS(X_PORT, {"axis", AXES_HELP, GP_INTEGERS, .optional = true}, KEEPDIMS_SETTING)),
    &(const gp_op){"argmax",
                   "The place of the first greatest element.",
                   {"argmax(x=normal(size=[3, 4]), axis=1)"},
                   PARAMETERS(X_PORT, SETTING(GP_INTEGER, "axis", "by default x is flattened", .optional = true),
                              KEEPDIMS_SETTING),
                   .build = build_argmax},
    &CUMSUM,
    &DIFFERENCES,
    NULL};
