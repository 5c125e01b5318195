/* Sorting, which is stable and puts NaN last, and searching. */
#include "array/argsort.h"
#include "array/array.h"
#include "common/ports.h"

enum { X, AXIS };
enum { ORDER_OUTPUT, SORTED_OUTPUT };
enum { ORDER = 2 };
enum { UNSORT_VALUES, UNSORT_LIKE, UNSORT_AXIS };
enum { SORTED, WANTED, SIDE };

static ArgsortArgs arguments(const gp_call *call) {
    const gp_type *type = gp_type_of(gp_port(call, X));
    const int axis = (int)gp_integer_setting(call, AXIS);
    return (ArgsortArgs){type->dtype, array_outer(type, axis), type->shape[axis], array_inner(type, axis)};
}

static void build_sort_lines(gp_call *call) {
    gp_type type = *gp_type_of(gp_port(call, X));
    gp_set_type(call, SORTED_OUTPUT, &type);
    type.dtype = GP_INT64;
    gp_set_type(call, ORDER_OUTPUT, &type);
}

static int64_t workspace(gp_call *call) {
    ArgsortArgs args = arguments(call);
    return argsort_workspace(gp_stream_of(call)->backend, &args);
}

static void sort_forward(gp_call *call) {
    ArgsortArgs args = arguments(call);
    args.values = gp_port_data(call, X, 0);
    args.sorted = gp_output_data(call, SORTED_OUTPUT);
    args.order = gp_output_data(call, ORDER_OUTPUT);
    args.workspace = gp_workspace(call);
    argsort(gp_stream_of(call), &args);
}

static const gp_op SORT_LINES = {"argsort",
                                 PARAMETERS({"x", ""}, {"axis", "", GP_INTEGER}),
                                 .outputs = (const gp_output[]){{"order", ""}, {"sorted", "", .hidden = true}, {0}},
                                 .build = build_sort_lines,
                                 .workspace = workspace,
                                 .forward = sort_forward,
                                 .host_evaluable = true,
                                 .fault = "the sort failed with CUDA error {}"};

static void build_put_back(gp_call *call) {
    gp_set_type(call, 0, gp_type_of(gp_port(call, X)));
}

static void put_back_forward(gp_call *call) {
    ArgsortArgs args = arguments(call);
    args.sorted = gp_port_data(call, X, 0);
    args.order = gp_port_data(call, ORDER, 0);
    args.values = gp_output_data(call, 0);
    unsort(gp_stream_of(call), &args);
}

static void put_back_gradient(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *order = gp_port(call, ORDER), *index = gp_integer(graph, 0);
    const gp_type *type = gp_type_of(order);
    for (int axis = 0; axis < type->rank; axis++)
        index = gp_add(gp_with_integer(GP_MULTIPLY, index, type->shape[axis]),
                       axis == gp_integer_setting(call, AXIS) ? order : gp_positions(graph, type, axis));
    gp_set_gradient(call, X, 0, GP_APPLY(graph, &TAKE, gp_cotangent(call, 0), index));
}

/* Its order must be a permutation along the axis. */
static const gp_op PUT_BACK = {"unsort", PARAMETERS(X_PORT, {"axis", "", GP_INTEGER}, {"order", ""}),
                               .build = build_put_back, .gradient = put_back_gradient, .forward = put_back_forward};

/* The call of SORT_LINES for a port and an axis. */
static gp_value *sort_lines(const gp_call *call, int port, int setting) {
    gp_value *x = gp_port(call, port);
    const int axis = array_axis(call, gp_integer_setting(call, setting), gp_type_of(x)->rank);
    if (gp_is_complex(gp_type_of(x)->dtype))
        gp_fail(gp_owner(x), "complex numbers have no order; take abs(), real() or imag() first");
    if (gp_type_of(x)->dtype == GP_BOOL)
        x = gp_cast(x, GP_INT32);
    return GP_APPLY(gp_owner(x), &SORT_LINES, gp_detach(x), gp_integer(gp_owner(x), axis));
}

static gp_value *put_back(const gp_call *call, gp_value *values, int port, int setting) {
    gp_graph *graph = gp_graph_of(call);
    const int axis = array_axis(call, gp_integer_setting(call, setting), gp_type_of(values)->rank);
    return GP_APPLY(graph, &PUT_BACK, values, gp_integer(graph, axis), gp_settle(sort_lines(call, port, setting)));
}

static void build_argsort(gp_call *call) {
    gp_set_result(call, 0, gp_settle(sort_lines(call, X, AXIS)));
}

static void build_sort(gp_call *call) {
    gp_value *sorted = gp_other_output(sort_lines(call, X, AXIS), SORTED_OUTPUT);
    const bool is_bool = gp_type_of(gp_port(call, X))->dtype == GP_BOOL;
    gp_set_result(call, 0, gp_settle(is_bool ? gp_cast(sorted, GP_BOOL) : sorted));
}

static void sort_gradient(gp_call *call) {
    gp_set_gradient(call, X, 0, put_back(call, gp_cotangent(call, 0), X, AXIS));
}

static void build_unsort(gp_call *call) {
    const gp_type *like = port_type(call, UNSORT_LIKE);
    expect_shape(call, UNSORT_VALUES, like->rank, like->shape);
    gp_set_result(call, 0, put_back(call, gp_port(call, UNSORT_VALUES), UNSORT_LIKE, UNSORT_AXIS));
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

static const gp_op SORT = {"sort",
                           "The elements in ascending order.",
                           {"sort(x=normal(size=[4, 5]), axis=0)"},
                           ALONG_AXIS,
                           .build = build_sort,
                           .gradient = sort_gradient};

static const gp_op UNSORT = {"unsort",
                             "Moves values back as sorting moved another tensor, so that unsort(sort(x), x) is x.",
                             {"unsort(values=normal(size=[4, 5]), like=normal(size=[4, 5]), axis=0)"},
                             PARAMETERS({"values", "real, in the sorted order", DIFFERENTIABLE_FLOATS},
                                        {"like", "the tensor that was sorted, of the same shape"},
                                        SETTING(GP_INTEGER, "axis", "that it was sorted along", .preset = "-1")),
                             .build = build_unsort};

const gp_op *const SORTING_OPS[] = {&SORT, &ARGSORT, &UNSORT, &SEARCHSORTED, NULL};
