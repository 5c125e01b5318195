/* Tensors made from numbers. Ranges are computed in float64, and rounded once. */
#include "array/array.h"

static gp_value *count_to(gp_graph *graph, gp_dtype dtype, int64_t count) {
    return gp_positions(graph, &(gp_type){dtype, 1, {count}}, 0);
}

/* The variant is the value. */
static void build_filled(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_type type = array_shape_setting(call, 0, array_dtype_setting(call, 1, gp_precision(graph)));
    gp_set_result(call, 0, gp_full(graph, &type, gp_op_of(call)->variant));
}

static void build_zeros_like(gp_call *call) {
    gp_set_result(call, 0, gp_full(gp_graph_of(call), gp_type_of(gp_settle(gp_port(call, 0))), 0));
}

static void build_full(gp_call *call) {
    gp_value *value = gp_port(call, 1);
    gp_type type = array_shape_setting(call, 0, array_dtype_setting(call, 2, gp_type_of(gp_settle(value))->dtype));
    gp_set_result(call, 0, gp_broadcast(gp_cast(value, type.dtype), type.rank, type.shape));
}

static void build_eye(gp_call *call) {
    enum { ROWS, COLUMNS, DIAGONAL, DTYPE };
    gp_graph *graph = gp_graph_of(call);
    const int64_t columns = gp_integer_setting(call, gp_given(call, COLUMNS) ? COLUMNS : ROWS);
    const gp_type places = {GP_INT64, 2, {gp_integer_setting(call, ROWS), columns}};
    gp_value *diagonals = gp_subtract(gp_positions(graph, &places, 1), gp_positions(graph, &places, 0));
    gp_value *chosen = gp_with_integer(GP_EQUAL, diagonals, gp_integer_setting(call, DIAGONAL));
    gp_set_result(call, 0, gp_cast(chosen, array_dtype_setting(call, DTYPE, gp_precision(graph))));
}

static void build_arange(gp_call *call) {
    enum { START, STOP, STEP, DTYPE };
    gp_graph *graph = gp_graph_of(call);
    if (!gp_given(call, START) && !gp_given(call, STOP))
        gp_fail(graph, "'stop' is needed");
    bool from_zero = !gp_given(call, START) || !gp_given(call, STOP), floats = false;
    gp_value *range[] = {from_zero ? gp_integer(graph, 0) : gp_port(call, START),
                         gp_port(call, gp_given(call, STOP) ? STOP : START),
                         gp_given(call, STEP) ? gp_port(call, STEP) : gp_integer(graph, 1)};
    double known[3];
    for (int i = START; i <= STEP; i++) {
        if (gp_type_of(range[i])->rank > 0 || gp_is_complex(gp_type_of(range[i])->dtype))
            gp_fail(graph, "its start, stop and step must each be one real number");
        floats |= gp_is_inexact(gp_type_of(range[i])->dtype);
        known[i] = *(const double *)gp_known(gp_cast(range[i], GP_FLOAT64));
    }
    double count = ceil((known[STOP] - known[START]) / known[STEP]);
    if (known[STEP] == 0 || !(count < 0x1p62))
        gp_fail(graph, "a range from %g to %g in steps of %g never ends", known[START], known[STOP], known[STEP]);
    gp_value *values = count_to(graph, floats ? GP_FLOAT64 : GP_INT64, count > 0 ? (int64_t)count : 0);
    if (known[START] != 0 || known[STEP] != 1)
        values = gp_add(range[START], gp_multiply(values, range[STEP]));
    gp_set_result(call, 0, gp_cast(values, array_dtype_setting(call, DTYPE, floats ? gp_precision(graph) : GP_INT64)));
}

/* `computed` in the precision of `like`, which is the run's unless `like` has its own. */
static gp_value *rounded_like(gp_value *computed, gp_value *like) {
    return gp_cast(computed, gp_type_of(gp_settle(gp_inexact(like)))->dtype);
}

static void build_linspace(gp_call *call) {
    enum { START, STOP, COUNT, ENDPOINT };
    gp_value *start = gp_port(call, START), *stop = gp_port(call, STOP), *span = gp_subtract(stop, start);
    int64_t count = gp_integer_setting(call, COUNT), gaps = count - gp_integer_setting(call, ENDPOINT),
            shape[GP_MAX_RANK + 1] = {count};
    for (int axis = 0; axis < gp_type_of(span)->rank; axis++)
        shape[axis + 1] = 1;
    gp_value *places = gp_reshape(count_to(gp_graph_of(call), GP_FLOAT64, count), gp_type_of(span)->rank + 1, shape);
    gp_value *along = gp_with_integer(GP_DIVIDE, places, gaps > 0 ? gaps : 1);
    gp_value *values = gp_where(gp_with_integer(GP_EQUAL, along, 1), stop, gp_add(start, gp_multiply(along, span)));
    gp_set_result(call, 0, rounded_like(values, span));
}

/* The variant is 1 for the half that rfft keeps. */
static void build_frequencies(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    int64_t n = gp_integer_setting(call, 0);
    gp_value *spacing = gp_given(call, 1) ? gp_port(call, 1) : gp_number(graph, 1);
    gp_value *cycles = count_to(graph, GP_FLOAT64, gp_op_of(call)->variant ? n / 2 + 1 : n);
    if (!gp_op_of(call)->variant)
        cycles =
            gp_where(gp_with_integer(GP_LESS, cycles, (n + 1) / 2), cycles, gp_with_integer(GP_SUBTRACT, cycles, n));
    gp_set_result(call, 0, rounded_like(gp_divide(gp_with_integer(GP_DIVIDE, cycles, n), spacing), spacing));
}

#define SHAPE_SETTING SETTING(GP_INTEGERS, "shape", "the lengths of the axes", .max = INFINITY)
#define RANGE_PORT(name, help)                                                                                         \
    { name, help, .optional = true, .constant = true }

static const gp_parameter FILLED[] = {SHAPE_SETTING, DTYPE_SETTING("the run's precision by default"), {0}};
static const gp_parameter FREQUENCIES[] = {
    SETTING(GP_INTEGER, "n", "the number of samples", .min = 1, .max = 0x1p40),
    {"d", "their spacing; 1 by default", .optional = true, .differentiable = true},
    {0}};

const gp_op *const CREATION_OPS[] = {
    &(const gp_op){"zeros", "A tensor of zeros.", {"zeros(shape=[2, 3])"}, FILLED, .build = build_filled},
    &(const gp_op){"ones",
                   "A tensor of ones.",
                   {"ones(shape=[2, 3], dtype='int32')"},
                   FILLED,
                   .variant = 1,
                   .build = build_filled},
    &(const gp_op){"zeros_like",
                   "Zeros with the shape and dtype of x.",
                   {"zeros_like(x=arange(3))"},
                   PARAMETERS(X_PORT),
                   .build = build_zeros_like},
    &(const gp_op){"full",
                   "A value, repeated.",
                   {"full(shape=[2, 3], fill_value=normal(size=[3]))"},
                   PARAMETERS(SHAPE_SETTING, TENSOR("fill_value", "broadcast to the shape"),
                              DTYPE_SETTING("the value's by default")),
                   .build = build_full},
    &(const gp_op){
        "eye",
        "A matrix with ones on a diagonal, and zeros elsewhere.",
        {"eye(N=3)", "eye(N=2, M=4, k=1)"},
        PARAMETERS(SETTING(GP_INTEGER, "N", "the number of rows", .max = 0x1p40),
                   SETTING(GP_INTEGER, "M", "the number of columns; N by default", .optional = true, .max = 0x1p40),
                   SETTING(GP_INTEGER, "k", "how far the diagonal is above the main one", .preset = "0"),
                   DTYPE_SETTING("the run's precision by default")),
        .build = build_eye},
    &(const gp_op){"arange",
                   "Evenly spaced numbers up to, but not including, a stop. With one argument, that is the stop.",
                   {"arange(start=2, stop=11, step=3)"},
                   PARAMETERS(RANGE_PORT("start", "the first; 0 by default"), RANGE_PORT("stop", "the end"),
                              RANGE_PORT("step", "the spacing; 1 by default"),
                              DTYPE_SETTING("int64 for integers, else the run's precision")),
                   .build = build_arange},
    &(const gp_op){"linspace",
                   "A number of evenly spaced values, along a new first axis.",
                   {"linspace(start=0.5, stop=uniform(1, 2, [2]), num=5)"},
                   PARAMETERS(TENSOR("start", "the first"), TENSOR("stop", "the last"),
                              SETTING(GP_INTEGER, "num", "how many", .preset = "50", .max = 0x1p40),
                              SETTING(GP_FLAG, "endpoint", "whether the stop is among them", .preset = "true")),
                   .build = build_linspace},
    &(const gp_op){"fftfreq",
                   "The frequencies of fft's elements, in cycles per unit.",
                   {"fftfreq(n=5, d=0.5)"},
                   FREQUENCIES,
                   .build = build_frequencies},
    &(const gp_op){"rfftfreq",
                   "The frequencies of rfft's last axis, in cycles per unit.",
                   {"rfftfreq(n=6, d=0.5)"},
                   FREQUENCIES,
                   .variant = 1,
                   .build = build_frequencies},
    NULL};
