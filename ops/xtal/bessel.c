#include "xtal/bessel.h"
#include "xtal/family.h"

enum { VALUE, SLOPE };

static void build(gp_call *call) {
    gp_set_type(call, VALUE, port_type(call, 0));
    gp_set_type(call, SLOPE, port_type(call, 0));
}

static void forward(gp_call *call) {
    const BesselArgs args = {(BesselKind)gp_op_of(call)->variant, gp_size(port_type(call, 0)), gp_port_data(call, 0, 0),
                             gp_output_data(call, VALUE), gp_output_data(call, SLOPE)};
    bessel(gp_stream_of(call), port_type(call, 0)->dtype, &args);
}

static void gradient(gp_call *call) {
    gp_set_gradient(call, 0, 0, gp_multiply(gp_cotangent(call, VALUE), gp_result(call, SLOPE)));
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
