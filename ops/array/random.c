/* Random tensors. Each element is a hash of its call's stream, any `key`, and its own place, drawn in float64: so it is
 * the same on any device, for any thread count, and (to rounding) at either precision. */
#include "array/array.h"

static gp_value *port_or(const gp_call *call, int port, double otherwise) {
    return gp_given(call, port) ? gp_port(call, port) : gp_number(gp_graph_of(call), otherwise);
}

/* The shape that `size` gives, to which the parameters must broadcast; else theirs. */
static gp_type drawn_type(const gp_call *call, int size, gp_value *parameters) {
    gp_type type = gp_given(call, size) ? array_shape_setting(call, size, GP_INT64) : *gp_type_of(parameters);
    gp_broadcast(parameters, type.rank, type.shape);
    type.dtype = GP_INT64;
    return type;
}

static gp_value *stream_of(const gp_call *call, int key) {
    if (!gp_given(call, key))
        return gp_random_key(call);
    gp_value *number = gp_port(call, key);
    if (gp_size(gp_type_of(number)) != 1)
        gp_fail(gp_graph_of(call),
                "'key' must be one integer, not of shape %s; join two as in key=round * steps + step",
                gp_shape_text(number));
    return gp_binary(GP_RANDOM_BITS, gp_random_key(call), gp_reshape(number, 0, NULL));
}

/* Whole numbers in [0, 2^53), as float64. A call's different draws are independent. */
static gp_value *draw(gp_value *stream, const gp_type *type, int which) {
    gp_graph *graph = gp_owner(stream);
    gp_value *place = gp_full(graph, type, which);
    for (int axis = 0; axis < type->rank; axis++)
        place =
            gp_add(place, gp_with_integer(GP_MULTIPLY, gp_positions(graph, type, axis), 2 * array_inner(type, axis)));
    gp_value *bits = gp_binary(GP_RANDOM_BITS, stream, place);
    return gp_cast(gp_with_integer(GP_MOD, bits, (int64_t)1 << 53), GP_FLOAT64);
}

static gp_value *fraction(gp_value *stream, const gp_type *type, int which) {
    return gp_with_number(GP_MULTIPLY, draw(stream, type, which), 0x1p-53);
}

static void build_uniform(gp_call *call) {
    gp_dtype precision = gp_precision(gp_graph_of(call));
    gp_value *low = port_or(call, 0, 0), *span = gp_subtract(port_or(call, 1, 1), low);
    gp_type type = drawn_type(call, 2, span);
    gp_value *unit = gp_cast(fraction(stream_of(call, 3), &type, 0), precision);
    if (precision == GP_FLOAT32)
        unit = gp_with_number(GP_MINIMUM, unit, 1 - 0x1p-24); /* rounding can reach 1 */
    gp_set_result(call, 0, gp_add(low, gp_multiply(span, unit)));
}

/* By the Box-Muller transform. */
static void build_normal(gp_call *call) {
    gp_value *mean = port_or(call, 0, 0), *deviation = port_or(call, 1, 1);
    gp_type type = drawn_type(call, 2, gp_add(mean, deviation));
    gp_value *stream = stream_of(call, 3);
    gp_value *logarithm = gp_unary(GP_LOG1P, gp_unary(GP_NEGATIVE, fraction(stream, &type, 0)));
    gp_value *radius = gp_unary(GP_SQRT, gp_with_integer(GP_MULTIPLY, logarithm, -2));
    gp_value *unit =
        gp_multiply(radius, gp_unary(GP_COS, gp_with_number(GP_MULTIPLY, fraction(stream, &type, 1), 2 * M_PI)));
    gp_set_result(call, 0, gp_add(mean, gp_multiply(deviation, gp_cast(unit, gp_precision(gp_graph_of(call))))));
}

static void build_poisson(gp_call *call) {
    gp_value *rate = gp_cast(port_or(call, 0, 1), GP_FLOAT64);
    gp_type type = drawn_type(call, 1, rate);
    gp_value *valid = gp_binary(GP_AND, gp_binary(GP_LESS_EQUAL, gp_integer(gp_owner(rate), 0), rate),
                                gp_with_number(GP_LESS, rate, 1e18));
    gp_value *counts = gp_cast(gp_binary(GP_POISSON, rate, draw(stream_of(call, 2), &type, 0)), GP_INT64);
    gp_set_result(call, 0,
                  gp_notice(counts, gp_reduce(GP_SUM, gp_unary(GP_NOT, valid), GP_ALL_AXES, false), GP_ERROR,
                            "{} of the rates are negative, too large or NaN"));
}

#define PARAMETER(name, help)                                                                                          \
    { name, help, .optional = true, .differentiable = true }
#define SIZE                                                                                                           \
    SETTING(GP_INTEGERS, "size", "the shape; by default that of the other arguments", .optional = true, .max = INFINITY)
#define KEY                                                                                                            \
    { "key", "one integer, such as step: each value gives other numbers", .optional = true, .accepts = GP_INDICES }

const gp_op *const RANDOM_OPS[] = {
    &(const gp_op){"normal",
                   "Normally distributed numbers, fixed by the seed and any key.",
                   {"normal(loc=1.0, scale=[0.5, 2.0], size=[3, 2])"},
                   PARAMETERS(PARAMETER("loc", "the mean; 0 by default"),
                              PARAMETER("scale", "the standard deviation; 1 by default"), SIZE, KEY),
                   .random = true,
                   .build = build_normal},
    &(const gp_op){"uniform",
                   "Uniformly distributed numbers, fixed by the seed and any key.",
                   {"uniform(low=-1.0, high=[0.5, 2.0], size=[3, 2])"},
                   PARAMETERS(PARAMETER("low", "the lower end; 0 by default"),
                              PARAMETER("high", "the upper end; 1 by default"), SIZE, KEY),
                   .random = true,
                   .build = build_uniform},
    &(const gp_op){"poisson",
                   "Poisson-distributed counts, as int64, fixed by the seed and any key.",
                   {"poisson(lam=[0.5, 200.0], size=[3, 2])"},
                   PARAMETERS({"lam", "the mean; 1 by default", .optional = true, .accepts = GP_FLOATS}, SIZE, KEY),
                   .random = true,
                   .build = build_poisson},
    NULL};
