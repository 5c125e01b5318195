#include "xtal/bessel.h"
#include "xtal/family.h"

enum { VALUE, SLOPE };

extern const gp_op BESSEL_RATIO_OP;

static void build(gp_call *call) {
    gp_set_type(call, VALUE, port_type(call, 0));
    gp_set_type(call, SLOPE, port_type(call, 0));
}

static void forward(gp_call *call) {
    const BesselArgs args = {(BesselKind)gp_op_of(call)->variant, gp_size(port_type(call, 0)), gp_port_data(call, 0, 0),
                             gp_output_data(call, VALUE), gp_output_data(call, SLOPE)};
    bessel(gp_stream_of(call), port_type(call, 0)->dtype, &args);
}

static void build_curvature(gp_call *call) {
    gp_set_type(call, 0, port_type(call, 0));
}

static void find_curvature(gp_call *call) {
    const BesselArgs args = {BESSEL_RATIO, gp_size(port_type(call, 0)), gp_port_data(call, 0, 0),
                             gp_output_data(call, 0)};
    bessel_ratio_curvature(gp_stream_of(call), port_type(call, 0)->dtype, &args);
}

/* The ratio's second derivative, which has no gradient. */
static const gp_op CURVATURE = {"bessel_ratio", .parameters = (const gp_parameter[]){{"x", ""}, {0}},
                                .build = build_curvature, .forward = find_curvature};

/* The slope of ln I0(x) - |x| is the ratio, less a step. */
static gp_value *slope_of_slope(const gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    if (gp_op_of(call)->variant == BESSEL_RATIO)
        return GP_APPLY(graph, &CURVATURE, gp_port(call, 0));
    return gp_other_output(GP_APPLY(graph, &BESSEL_RATIO_OP, gp_port(call, 0)), SLOPE);
}

static void gradient(gp_call *call) {
    gp_value *sum = gp_multiply(gp_cotangent(call, VALUE), gp_result(call, SLOPE));
    if (gp_cotangent(call, SLOPE))
        sum = gp_add(sum, gp_multiply(gp_cotangent(call, SLOPE), slope_of_slope(call)));
    gp_set_gradient(call, 0, 0, sum);
}

static const gp_parameter ARGUMENT[] = {{"x", "a tensor", DIFFERENTIABLE_FLOATS}, {0}};
static const gp_output RESULTS[] = {{"result", "of the same shape"}, {"slope", "", .hidden = true}, {0}};

const gp_op BESSEL_RATIO_OP = {
    .name = "bessel_ratio",
    .help = "I1(x) / I0(x), of the modified Bessel functions: the figure of merit of an acentric reflection.",
    .examples = {"bessel_ratio(x=uniform(-30, 30, [9]))"},
    .parameters = ARGUMENT,
    .outputs = RESULTS,
    .variant = BESSEL_RATIO,
    .build = build,
    .gradient = gradient,
    .forward = forward,
};

const gp_op LOG_SCALED_I0 = {"log_scaled_i0", .parameters = ARGUMENT, RESULTS,           BESSEL_LOG_SCALED,
                             .build = build,  .gradient = gradient,   .forward = forward};
