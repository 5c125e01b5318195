/* The sum of y times the convolution of x with a weight is linear in each of the three. Its gradient by one, given the
 * other two, is an op: the convolution itself, or its gradient by x or by the weight. So the gradient of each op is one
 * of the others, with the cotangent in place of the op's result, and all have derivatives of every order. */
#include "array/conv_kernels.h"
#include "array/array.h"
#include "common/ports.h"

/* An op's variant is the one of the first three that it computes, and is not given. */
enum { X, WEIGHT, Y, BIAS, SHAPE, STRIDE, PADDING, DILATION, GROUPS };
enum { RANK = 2 + CONV_AXES };

static const gp_op OPS[Y + 1];

static const int64_t *shape_of(const gp_call *call, int tensor) {
    return tensor == gp_op_of(call)->variant ? gp_integers_setting(call, SHAPE) : port_type(call, tensor)->shape;
}

static gp_dtype dtype_of(const gp_call *call) {
    return port_type(call, gp_given(call, X) ? X : Y)->dtype;
}

static ConvArgs describe(const gp_call *call) {
    const int64_t *x = shape_of(call, X);
    const int64_t *weight = shape_of(call, WEIGHT);
    const int64_t *y = shape_of(call, Y);
    const int64_t groups = gp_integer_setting(call, GROUPS);
    ConvArgs conv = {dtype_of(call), x[0], groups, x[1] / groups, y[1] / groups};
    for (int axis = 0; axis < CONV_AXES; axis++)
        conv.axes[axis] = (ConvAxis){.in = x[2 + axis],
                                     .out = y[2 + axis],
                                     .taps = weight[2 + axis],
                                     .stride = gp_integers_setting(call, STRIDE)[axis],
                                     .dilation = gp_integers_setting(call, DILATION)[axis],
                                     .before = gp_integers_setting(call, PADDING)[axis],
                                     .of_out = {0, 1, y[2 + axis]},
                                     .of_weight = {0, 1, weight[2 + axis]}};
    return conv;
}

static void build(gp_call *call) {
    const gp_type type = array_shape_setting(call, SHAPE, dtype_of(call));
    gp_set_type(call, 0, &type);
}

static int64_t spare(gp_call *call, const ConvArgs *conv) {
    const int variant = gp_op_of(call)->variant;
    if (variant == WEIGHT || gp_stream_of(call)->backend == GP_CPU)
        return 0;
    int64_t results = 1;
    for (int axis = 0; axis < RANK; axis++)
        results *= shape_of(call, variant)[axis];
    return conv_spare(results, (variant == X ? conv->outputs : conv->inputs) * conv_taps(conv));
}

static int64_t workspace(gp_call *call) {
    const ConvArgs conv = describe(call);
    const int64_t copies = gp_op_of(call)->variant == WEIGHT ? conv_most_parts(&conv) : 2;
    return (copies * conv_weights(&conv) + spare(call, &conv)) * gp_dtype_size(conv.dtype);
}

/* Along an axis, the inputs phase, phase + stride, ... are all reached by the same taps. Their gradients are therefore
 * a correlation of stride 1, with those taps in reverse. There may be none. */
static ConvAxis transposed_axis(const ConvAxis *axis, int64_t phase) {
    const ConvPeriod period = conv_period(axis);
    ConvAxis back = {.in = axis->out,
                     .out = divide_up(axis->in - phase, axis->stride),
                     .stride = 1,
                     .dilation = period.strides,
                     .of_out = {phase, axis->stride, axis->in}};
    for (int64_t tap = axis->taps - 1; tap >= greater(axis->taps - period.taps, 0); tap--) {
        const int64_t reach = tap * axis->dilation - axis->before - phase;
        if (reach % axis->stride != 0)
            continue;
        back.taps = tap / period.taps + 1;
        back.before = reach / axis->stride;
        back.of_weight = (ConvSubset){tap, -period.taps, axis->taps};
    }
    return back;
}

static void correlate_back(const gp_stream *stream, const ConvArgs *conv, const int64_t *phases) {
    ConvArgs back = *conv;
    back.transposed = true;
    back.in = conv->out;
    back.out = conv->in;
    back.inputs = conv->outputs;
    back.outputs = conv->inputs;
    for (int axis = 0; axis < CONV_AXES; axis++) {
        back.axes[axis] = transposed_axis(&conv->axes[axis], phases[axis]);
        if (back.axes[axis].taps == 0) { /* the kernels take a sum of no terms as one over no channels */
            back.axes[axis].taps = 1;
            back.inputs = 0;
        }
    }
    conv_correlate(stream, back.dtype, &back);
}

static void input_gradient(const gp_stream *stream, const ConvArgs *conv) {
    const ConvAxis *axes = conv->axes;
    for (int64_t z = 0; z < lesser(axes[CONV_Z].stride, axes[CONV_Z].in); z++)
        for (int64_t y = 0; y < lesser(axes[CONV_Y].stride, axes[CONV_Y].in); y++)
            for (int64_t x = 0; x < lesser(axes[CONV_X].stride, axes[CONV_X].in); x++)
                correlate_back(stream, conv, (int64_t[]){z, y, x});
}

static void *data_of(const gp_call *call, int tensor) {
    return tensor == gp_op_of(call)->variant ? gp_output_data(call, 0) : gp_port_data(call, tensor, 0);
}

static void forward(gp_call *call) {
    ConvArgs conv = describe(call);
    conv.in = data_of(call, X);
    conv.weight = data_of(call, WEIGHT);
    conv.out = data_of(call, Y);
    conv.bias = data_of(call, BIAS);
    conv.workspace = gp_workspace(call);
    conv.spare = spare(call, &conv);
    if (gp_op_of(call)->variant == X)
        input_gradient(gp_stream_of(call), &conv);
    else if (gp_op_of(call)->variant == WEIGHT)
        conv_weight_gradient(gp_stream_of(call), conv.dtype, &conv);
    else
        conv_correlate(gp_stream_of(call), conv.dtype, &conv);
}

static gp_value *gradient_by(const gp_call *call, int tensor) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *arguments[GROUPS + 1] = {gp_port(call, X), gp_port(call, WEIGHT), gp_port(call, Y)};
    arguments[gp_op_of(call)->variant] = gp_cotangent(call, 0);
    arguments[tensor] = NULL;
    arguments[SHAPE] = gp_integers(graph, shape_of(call, tensor), RANK);
    for (int setting = STRIDE; setting <= GROUPS; setting++)
        arguments[setting] = setting_value(call, setting);
    return gp_apply(graph, &OPS[tensor], arguments, GROUPS + 1);
}

static void gradient(gp_call *call) {
    for (int tensor = X; tensor <= Y; tensor++)
        if (gp_given(call, tensor) && gp_wanted(call, tensor))
            gp_set_gradient(call, tensor, 0, gradient_by(call, tensor));
    if (gp_given(call, BIAS) && gp_wanted(call, BIAS)) {
        const uint32_t all_but_channels = (1U << RANK) - 1 - (1U << 1);
        gp_set_gradient(call, BIAS, 0, gp_reduce(GP_SUM, gp_cotangent(call, 0), all_but_channels, false));
    }
}

#define OPERAND(name)                                                                                                  \
    { name, "", .optional = true, DIFFERENTIABLE_FLOATS }

static const gp_parameter OPERANDS[] = {
    OPERAND("x"),
    OPERAND("weight"),
    OPERAND("y"),
    OPERAND("bias"),
    {"shape", "", GP_INTEGERS},
    {"stride", "", GP_INTEGERS},
    {"padding", "", GP_INTEGERS},
    {"dilation", "", GP_INTEGERS},
    {"groups", "", GP_INTEGER},
    {0},
};

#define COMPUTING(tensor, name)                                                                                        \
    [tensor] = {name,                                                                                                  \
                .parameters = OPERANDS,                                                                                \
                .variant = (tensor),                                                                                   \
                .build = build,                                                                                        \
                .gradient = gradient,                                                                                  \
                .workspace = workspace,                                                                                \
                .forward = forward}

static const gp_op OPS[] = {COMPUTING(X, "conv_input_gradient"), COMPUTING(WEIGHT, "conv_weight_gradient"),
                            COMPUTING(Y, "conv")};

gp_value *conv_apply(gp_value *x, gp_value *weight, gp_value *bias, const ConvSettings *settings,
                     const int64_t *shape) {
    gp_graph *graph = gp_owner(x);
    return GP_APPLY(graph, &OPS[Y], x, weight, NULL, bias, gp_integers(graph, shape, RANK),
                    gp_integers(graph, settings->stride, CONV_AXES), gp_integers(graph, settings->padding, CONV_AXES),
                    gp_integers(graph, settings->dilation, CONV_AXES), gp_integer(graph, settings->groups));
}
