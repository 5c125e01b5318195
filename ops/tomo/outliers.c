#include "tomo/outliers.h"
#include "array/array.h"

enum { X, THRESHOLD, SPREADS };

static void build(gp_call *call) {
    gp_value *x = gp_port(call, X);
    const gp_type *type = gp_type_of(x);
    if (type->rank < 2 || gp_size(type) == 0 || array_inner(type, type->rank - 3) > INT32_MAX / 2)
        gp_fail(gp_graph_of(call), "'x' must have shape [..., Z, U], with 1 to 2^30 pixels an image, not %s",
                gp_shape_text(x));
    gp_set_type(call, 0, type);
}

static void forward(gp_call *call) {
    const gp_type *type = gp_type_of(gp_port(call, X));
    const OutliersArgs args = {array_outer(type, type->rank - 2),
                               type->shape[type->rank - 2],
                               type->shape[type->rank - 1],
                               gp_real_setting(call, THRESHOLD),
                               gp_real_setting(call, SPREADS),
                               gp_port_data(call, X, 0),
                               gp_output_data(call, 0)};
    remove_outliers(gp_stream_of(call), type->dtype, &args);
}

const gp_op REMOVE_OUTLIERS = {
    .name = "remove_outliers",
    .help =
        "Replaces zingers, and other pixels that stand out from their image by both of the limits, by the median of "
        "the 3 x 3 pixels about them.",
    .examples = {"remove_outliers(x=uniform(1, 2, [2, 4, 9])^9)"},
    PARAMETERS({"x", "[..., Z, U] counts or transmissions", .accepts = GP_FLOATS},
               {"threshold", "the least distance from the median, as a fraction of it", GP_REAL, .preset = "0.1",
                .max = INFINITY},
               {"spreads", "the same, as a multiple of how far the neighbours reach on the median's other side",
                GP_REAL, .preset = "4", .max = INFINITY}),
    .build = build,
    .forward = forward,
};
