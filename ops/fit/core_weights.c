#include "fit/family.h"
#include "fit/template.h"

enum { MASK, PERIODIC };

static void build(gp_call *call) {
    expect_volume(call, MASK);
    gp_set_type(call, 0, port_type(call, MASK));
}

static void forward(gp_call *call) {
    const DepthArgs args = {grid_of_shape(port_type(call, MASK)->shape), gp_integer_setting(call, PERIODIC),
                            .mask = gp_port_data(call, MASK, 0), .depth = gp_output_data(call, 0)};
    mask_depth(gp_stream_of(call), port_type(call, MASK)->dtype, &args);
}

const gp_op CORE_WEIGHTS = {
    .name = "core_weights",
    .help = "The city-block distance from each voxel to the nearest one outside a mask. As the mask of lcc, it favours "
            "a model's core, which its neighbours in the map do not disturb.",
    .examples = {"core_weights(mask=ones([3, 4, 5]))"},
    .parameters = (const gp_parameter[]){[MASK] = {"mask", "[Z, Y, X]; above 0 is inside", .accepts = GP_FLOATS},
                                         [PERIODIC] = {"periodic",
                                                       "otherwise all beyond the array is outside, as in PowerFit, "
                                                       "which erodes a model about voxel 0 as eight pieces",
                                                       GP_FLAG, .preset = "false"},
                                         {0}},
    .outputs = (const gp_output[]){{"weights", "[Z, Y, X]; infinite if a periodic mask has no outside"}, {0}},
    .build = build,
    .forward = forward,
};
