#include "ptycho/patches.h"
#include "ptycho/ptycho.h"

enum { OBJECT = PATCHES_OBJECT, CORNERS, HEIGHT, WIDTH };

/* Serves both passes. */
static void run(gp_call *call) {
    const gp_type *object = port_type(call, OBJECT), *patches = gp_type_of(gp_result(call, 0));
    PatchesArgs args = {{patches->shape[0], object->shape[0] * object->shape[1], object->shape[2], object->shape[3],
                         patches->shape[3], patches->shape[4], gp_port_data(call, CORNERS, 0),
                         gp_stream_of(call)->reporter}};
    if (gp_is_backward(call)) {
        args.object = gp_gradient_data(call, OBJECT, 0);
        args.patches = (void *)gp_cotangent_data(call, 0);
        args.accumulate = gp_accumulating(call, OBJECT);
        add_patches(gp_stream_of(call), object->dtype, &args);
    } else {
        args.object = gp_port_data(call, OBJECT, 0);
        args.patches = gp_output_data(call, 0);
        cut_patches(gp_stream_of(call), object->dtype, &args);
    }
}

static void build(gp_call *call) {
    gp_value *object = gp_port(call, OBJECT);
    const int64_t *shape = port_shape(call, OBJECT, 4, "[O, S, Y, X]");
    int64_t height = gp_integer_setting(call, HEIGHT), width = gp_integer_setting(call, WIDTH);
    require_window_fits(gp_graph_of(call), height, width, shape + 2);
    gp_set_type(
        call, 0,
        &(gp_type){gp_type_of(object)->dtype, 5, {pair_count(call, CORNERS), shape[0], shape[1], height, width}});
    gp_set_tangent(call, gp_tangent_of_linear);
}

const gp_op PATCHES = {
    .name = "patches",
    .help = "Windows of an object: patches[b, o, s, i, j] = object[o, s, corners[b, 0] + i, corners[b, 1] + j]. "
            "The gradient adds up where windows overlap. A window that leaves the object is an error.",
    .examples =
        {"patches(object=normal(size=[2, 2, 6, 7]), corners=[[0, 0], [3, 2], [1, 3], [3, 2]], height=3, width=4)"},
    .parameters = (const gp_parameter[]){[OBJECT] = {"object", "[O, S, Y, X]: object modes, slices, rows and columns",
                                                     DIFFERENTIABLE_FLOATS, .linear = true, .accumulates = true},
                                         [CORNERS] = WINDOW_CORNERS,
                                         [HEIGHT] = WINDOW_SIDE("height", "H"),
                                         [WIDTH] = WINDOW_SIDE("width", "W"),
                                         {0}},
    .outputs = (const gp_output[]){{"patches", "[B, O, S, H, W]"}, {0}},
    .build = build,
    .forward = run,
    .backward = run,
    .fault = WINDOW_OUTSIDE,
};
