/* PyTorch's conv1d, conv2d and conv3d. All are done over three axes, and on real numbers. */
#include "array/array.h"
#include "array/conv_kernels.h"
#include "common/ports.h"

#include <string.h>

enum { X, WEIGHT, BIAS, STRIDE, PADDING, DILATION, GROUPS };
enum { RANK = 2 + CONV_AXES };

/* The number of axes that the weight slides along. */
static int dimensions_of(const gp_call *call) {
    return port_type(call, WEIGHT)->rank - 2;
}

static void check_ports(const gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const gp_type *x = port_type(call, X);
    const gp_type *weight = port_type(call, WEIGHT);
    const char *weight_shape = gp_shape_text(gp_port(call, WEIGHT));
    const int dimensions = dimensions_of(call);
    const int64_t groups = gp_integer_setting(call, GROUPS);
    if (dimensions < 1 || dimensions > CONV_AXES || array_inner(weight, 1) == 0)
        gp_fail(graph, "'weight' must have shape [outputs, inputs / groups, ...] with 1 to 3 axes of taps, not %s",
                weight_shape);
    if (x->rank != weight->rank && x->rank != weight->rank - 1)
        gp_fail(graph, "for a weight of shape %s, 'x' must have shape [batch, inputs, ...] of rank %d, not %s",
                weight_shape, weight->rank, gp_shape_text(gp_port(call, X)));
    if (weight->shape[0] % groups != 0)
        gp_fail(graph, "the weight's %" PRId64 " outputs cannot be divided into %" PRId64 " groups", weight->shape[0],
                groups);
    const int64_t channels = x->shape[x->rank - dimensions - 1];
    if (channels % groups != 0 || channels / groups != weight->shape[1])
        gp_fail(graph, "'x' has %" PRId64 " channels, but a weight of shape %s with groups=%" PRId64 " takes %" PRId64,
                channels, weight_shape, groups, weight->shape[1] * groups);
    expect_rows(call, BIAS, weight->shape[0], 0);
}

static void read_per_axis(const gp_call *call, int setting, int64_t neutral, int64_t *values) {
    const int count = gp_count(call, setting);
    const int missing = CONV_AXES - dimensions_of(call);
    if (count != 1 && count != dimensions_of(call))
        gp_fail(gp_graph_of(call), "'%s' must be one number, or one for each of the %d axes, not %d",
                port_name(call, setting), dimensions_of(call), count);
    for (int axis = 0; axis < CONV_AXES; axis++)
        values[axis] = axis < missing ? neutral : gp_integers_setting(call, setting)[count == 1 ? 0 : axis - missing];
}

/* As [batch or outputs, channels, z, y, x]. */
static gp_value *with_all_axes(gp_value *x, int dimensions) {
    const gp_type *type = gp_type_of(x);
    const int channels = type->rank - dimensions - 1;
    int64_t shape[RANK] = {array_outer(type, channels), type->shape[channels], 1, 1, 1};
    memcpy(shape + RANK - dimensions, type->shape + channels + 1, (size_t)dimensions * sizeof *shape);
    return gp_reshape(x, RANK, shape);
}

static gp_type result_type(gp_value *x, gp_value *weight, const ConvSettings *settings) {
    gp_type result = *gp_type_of(x);
    result.shape[1] = gp_type_of(weight)->shape[0];
    for (int axis = 0; axis < CONV_AXES; axis++) {
        const int64_t padded = result.shape[2 + axis] + 2 * settings->padding[axis];
        const int64_t extent = (gp_type_of(weight)->shape[2 + axis] - 1) * settings->dilation[axis] + 1;
        if (extent > padded)
            gp_fail(gp_owner(x),
                    "the weight spans %" PRId64 " elements of an axis that has %" PRId64 " with its padding", extent,
                    padded);
        result.shape[2 + axis] = (padded - extent) / settings->stride[axis] + 1;
    }
    return result;
}

static bool is_complex(gp_value *x) {
    return x && gp_is_complex(gp_type_of(x)->dtype);
}

static gp_value *convolve(gp_value *x, gp_value *weight, gp_value *bias, const ConvSettings *settings) {
    const gp_type result = result_type(x, weight, settings);
    const bool is_empty = gp_size(gp_type_of(x)) == 0 || gp_size(gp_type_of(weight)) == 0;
    if (!is_empty && !is_complex(x) && !is_complex(weight) && !is_complex(bias))
        return conv_apply(x, weight, bias, settings, result.shape);
    gp_value *y;
    if (is_complex(weight)) {
        gp_value *of_real = convolve(x, gp_real(weight), NULL, settings);
        gp_value *of_imag = convolve(x, gp_imag(weight), NULL, settings);
        y = is_complex(x) ? gp_complex(gp_subtract(gp_real(of_real), gp_imag(of_imag)),
                                       gp_add(gp_imag(of_real), gp_real(of_imag)))
                          : gp_complex(of_real, of_imag);
    } else if (is_complex(x)) {
        y = gp_complex(convolve(gp_real(x), weight, NULL, settings), convolve(gp_imag(x), weight, NULL, settings));
    } else {
        y = is_empty ? gp_full(gp_owner(x), &result, 0) : convolve(x, weight, NULL, settings);
    }
    return bias ? gp_add(y, gp_reshape(bias, RANK - 1, (int64_t[]){result.shape[1], 1, 1, 1})) : y;
}

static void build(gp_call *call) {
    check_ports(call);
    ConvSettings settings = {.groups = gp_integer_setting(call, GROUPS)};
    read_per_axis(call, STRIDE, 1, settings.stride);
    read_per_axis(call, PADDING, 0, settings.padding);
    read_per_axis(call, DILATION, 1, settings.dilation);
    const int dimensions = dimensions_of(call);
    gp_value *y = convolve(with_all_axes(gp_port(call, X), dimensions),
                           with_all_axes(gp_port(call, WEIGHT), dimensions), gp_port(call, BIAS), &settings);
    gp_type result = *port_type(call, X);
    const int channels = result.rank - dimensions - 1;
    result.shape[channels] = gp_type_of(y)->shape[1];
    for (int axis = 1; axis <= dimensions; axis++)
        result.shape[result.rank - axis] = gp_type_of(y)->shape[RANK - axis];
    gp_set_result(call, 0, gp_reshape(y, result.rank, result.shape));
}

#define NUMBERS .accepts = GP_FLOATS_OR_COMPLEX, .differentiable = true
#define PER_AXIS(name, help, least) SETTING(GP_INTEGERS, name, help, .preset = #least, .min = (least), .max = 1e6)

const gp_op CONV = {
    "conv",
    "PyTorch's conv1d, conv2d or conv3d, by the weight's rank. Like those, it does not flip the weight. Stride, "
    "padding and dilation are each one number, or one for each axis.",
    {"conv(x=normal(size=[2, 4, 6, 7]), weight=normal(size=[6, 2, 3, 2]), bias=normal(size=[6]), stride=[2, 1], "
     "padding=1, groups=2)",
     "conv(x=expi(normal(size=[2, 9])), weight=expi(normal(size=[1, 2, 3])), dilation=2)"},
    PARAMETERS(
        {"x", "[batch, inputs, ...], or without the batch", NUMBERS},
        {"weight", "[outputs, inputs / groups, ...]", NUMBERS}, {"bias", "[outputs]", .optional = true, NUMBERS},
        PER_AXIS("stride", "the distance between outputs", 1),
        PER_AXIS("padding", "zeros at both ends; shape(weight)[2:] // 2 keeps the size, for odd taps", 0),
        PER_AXIS("dilation", "the distance between taps", 1),
        SETTING(GP_INTEGER, "groups", "of inputs, each with outputs of its own", .preset = "1", .min = 1, .max = 1e6)),
    .build = build};
