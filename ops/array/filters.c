/* Filters along one axis. */
#include "array/array.h"
#include "array/fill_gaps.h"
#include "array/median_filter.h"

enum { X, SIZE, MEDIAN_AXIS };
enum { GAPS_AXIS = 1, WIDEST };

static void build_like_x(gp_call *call) {
    gp_set_type(call, 0, gp_type_of(gp_port(call, X)));
}

static void median_forward(gp_call *call) {
    const gp_type *type = gp_type_of(gp_port(call, X));
    const MedianFilterArgs args = {array_outer(type, type->rank - 1), type->shape[type->rank - 1],
                                   (int)gp_integer_setting(call, SIZE), gp_port_data(call, X, 0),
                                   gp_output_data(call, 0)};
    median_filter(gp_stream_of(call), type->dtype, &args);
}

static const gp_op ROW_MEDIANS = {"median_filter", PARAMETERS({"x", ""}, {"size", "", GP_INTEGER}),
                                  .build = build_like_x, .forward = median_forward};

static void build_median_filter(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *x = gp_port(call, X);
    const int last = gp_type_of(x)->rank - 1;
    const int axis = array_axis(call, gp_integer_setting(call, MEDIAN_AXIS), last + 1);
    const int64_t size = gp_integer_setting(call, SIZE);
    if (size % 2 == 0)
        gp_fail(graph, "'size' must be odd, not %" PRId64, size);
    gp_value *medians = GP_APPLY(graph, &ROW_MEDIANS, array_move_axis(x, axis, last), gp_integer(graph, size));
    gp_set_result(call, 0, array_move_axis(medians, last, axis));
}

static int gaps_axis(const gp_call *call) {
    return array_axis(call, gp_integer_setting(call, GAPS_AXIS), gp_type_of(gp_port(call, X))->rank);
}

static void build_fill_gaps(gp_call *call) {
    gaps_axis(call);
    build_like_x(call);
}

static void fill_gaps_forward(gp_call *call) {
    const gp_type *type = gp_type_of(gp_port(call, X));
    const int axis = gaps_axis(call);
    const FillGapsArgs args = {
        array_outer(type, axis),  type->shape[axis],
        array_inner(type, axis),  gp_given(call, WIDEST) ? gp_integer_setting(call, WIDEST) : INT64_MAX,
        gp_port_data(call, X, 0), gp_output_data(call, 0)};
    fill_gaps(gp_stream_of(call), type->dtype, &args);
}

const gp_op *const FILTER_OPS[] = {
    &(const gp_op){"median_filter",
                   "The median of a window that slides along an axis. The ends are mirrored, as by SciPy's 'reflect'.",
                   {"median_filter(x=normal(size=[3, 9]), size=5, axis=1)"},
                   PARAMETERS({"x", "a real tensor", .accepts = GP_FLOATS},
                              SETTING(GP_INTEGER, "size", "of the window; odd", .min = 1, .max = WIDEST_MEDIAN),
                              SETTING(GP_INTEGER, "axis", "to slide along", .preset = "-1")),
                   .build = build_median_filter},
    &(const gp_op){
        "fill_gaps",
        "Interpolates linearly across the NaNs and infinities along an axis. A gap at an end takes the "
        "nearest value, and a line with no finite element stays as it is.",
        {"fill_gaps(x=where([true, false, false, true, false], normal(size=[3, 5]), nan), axis=1, widest=2)"},
        PARAMETERS({"x", "a real tensor", .accepts = GP_FLOATS},
                   SETTING(GP_INTEGER, "axis", "to interpolate along", .preset = "-1"),
                   {"widest", "wider gaps stay as they are", GP_INTEGER, .optional = true, .max = INFINITY}),
        .build = build_fill_gaps,
        .forward = fill_gaps_forward},
    NULL};
