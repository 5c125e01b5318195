/* Sorting, which is stable and puts NaN last, and searching. */
#include "array/argsort.h"
#include "array/array.h"

enum { X, AXIS };
enum { SORTED, WANTED, SIDE };

static ArgsortArgs arguments(const gp_call *call) {
    const gp_type *type = gp_type_of(gp_port(call, X));
    return (ArgsortArgs){type->dtype, array_outer(type, type->rank - 1), type->shape[type->rank - 1]};
}

static void build_row_order(gp_call *call) {
    gp_type order = *gp_type_of(gp_port(call, X));
    order.dtype = GP_INT64;
    gp_set_type(call, 0, &order);
}

static int64_t workspace(gp_call *call) {
    ArgsortArgs args = arguments(call);
    return argsort_workspace(gp_stream_of(call)->backend, &args);
}

static void forward(gp_call *call) {
    ArgsortArgs args = arguments(call);
    args.values = gp_port_data(call, X, 0), args.order = gp_output_data(call, 0), args.workspace = gp_workspace(call);
    argsort(gp_stream_of(call), &args);
}

static const gp_op ROW_ORDER = {"argsort",
                                PARAMETERS({"x", ""}),
                                .build = build_row_order,
                                .workspace = workspace,
                                .forward = forward,
                                .light = true,
                                .fault = "the sort failed with CUDA error {}"};

static int sorted_axis(const gp_call *call) {
    return array_axis(call, gp_integer_setting(call, AXIS), gp_type_of(gp_port(call, X))->rank);
}

static gp_value *order_of(const gp_call *call) {
    gp_value *x = gp_port(call, X);
    int axis = sorted_axis(call), last = gp_type_of(x)->rank - 1;
    if (gp_is_complex(gp_type_of(x)->dtype))
        gp_fail(gp_owner(x), "complex numbers have no order; take abs(), real() or imag() first");
    if (gp_type_of(x)->dtype == GP_BOOL)
        x = gp_cast(x, GP_INT32);
    return gp_settle(array_move_axis(GP_APPLY(gp_owner(x), &ROW_ORDER, array_move_axis(x, axis, last)), last, axis));
}

static void build_argsort(gp_call *call) {
    gp_set_result(call, 0, order_of(call));
}

static void build_sort(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *order = order_of(call), *index = gp_integer(graph, 0);
    const gp_type *type = gp_type_of(order);
    for (int axis = 0; axis < type->rank; axis++)
        index = gp_add(gp_with_integer(GP_MULTIPLY, index, type->shape[axis]),
                       axis == sorted_axis(call) ? order : gp_positions(graph, type, axis));
    gp_set_result(call, 0, GP_APPLY(graph, &TAKE, gp_port(call, X), index));
}

static gp_value *sorts_before(gp_value *a, gp_value *b) {
    if (!gp_is_inexact(gp_type_of(a)->dtype))
        return gp_binary(GP_LESS, a, b);
    return gp_binary(GP_OR, gp_binary(GP_LESS, a, b),
                     gp_binary(GP_AND, gp_binary(GP_EQUAL, a, a), gp_binary(GP_NOT_EQUAL, b, b)));
}

/* An unrolled binary search, which fuses into one kernel. */
static void build_searchsorted(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *both[] = {gp_port(call, SORTED), gp_port(call, WANTED)};
    if (gp_type_of(both[SORTED])->rank != 1)
        gp_fail(graph, "'a' must be a vector, not of shape %s", gp_shape_text(both[SORTED]));
    gp_promote(both, 2);
    gp_type places = *gp_type_of(both[WANTED]);
    places.dtype = GP_INT64;
    int64_t length = gp_type_of(both[SORTED])->shape[0];
    gp_value *passed = gp_full(graph, &places, 0);
    for (int64_t stride = length ? (int64_t)1 << (63 - __builtin_clzll((uint64_t)length)) : 0; stride > 0;
         stride /= 2) {
        gp_value *further = gp_with_integer(GP_MINIMUM, gp_with_integer(GP_ADD, passed, stride), length);
        gp_value *probe = gp_take(both[SORTED], gp_with_integer(GP_SUBTRACT, further, 1));
        if (gp_integer_setting(call, SIDE) == 0)
            passed = gp_where(sorts_before(probe, both[WANTED]), further, passed);
        else
            passed = gp_where(sorts_before(both[WANTED], probe), passed, further);
    }
    gp_set_result(call, 0, passed);
}

static const gp_parameter ALONG_AXIS[] = {
    X_PORT, SETTING(GP_INTEGER, "axis", "the axis to sort along", .preset = "-1"), {0}};

const gp_op ARGSORT = {"argsort",
                       "The indices that sort x. Equal elements keep their order.",
                       {"argsort(x=normal(size=[4, 5]), axis=0)"},
                       ALONG_AXIS,
                       .build = build_argsort};

const gp_op SEARCHSORTED = {
    "searchsorted",
    "Where each value would be inserted to keep a vector sorted.",
    {"searchsorted(a=[0.0, 0.5, 1.0], v=uniform(size=[2, 3]))"},
    PARAMETERS({"a", "an ascending vector"}, {"v", "the values"},
               SETTING(GP_CHOICE, "side", "before equal elements, or after them", .preset = "left",
                       .choices = (const char *const[]){"left", "right", NULL})),
    .build = build_searchsorted};

const gp_op *const SORTING_OPS[] = {&(const gp_op){"sort",
                                                   "The elements in ascending order.",
                                                   {"sort(x=normal(size=[4, 5]), axis=0)"},
                                                   ALONG_AXIS,
                                                   .build = build_sort},
                                    &ARGSORT, &SEARCHSORTED, NULL};
