#include "ptycho/patches.h"
#include "ptycho/ptycho.h"

enum { CORNERS, SHAPE, HEIGHT, WIDTH };

static void forward(gp_call *call) {
    const gp_type *counts = gp_type_of(gp_result(call, 0));
    const PatchesArgs args = {{port_type(call, CORNERS)->shape[0], 1, counts->shape[0], counts->shape[1],
                               gp_integer_setting(call, HEIGHT), gp_integer_setting(call, WIDTH),
                               gp_port_data(call, CORNERS, 0), gp_stream_of(call)->reporter},
                              gp_output_data(call, 0)};
    add_patches(gp_stream_of(call), counts->dtype, &args);
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    if (gp_count(call, SHAPE) != 2)
        gp_fail(graph, "'shape' must be [Y, X], but has %d entries", gp_count(call, SHAPE));
    const int64_t *shape = gp_integers_setting(call, SHAPE);
    pair_count(call, CORNERS);
    require_window_fits(graph, gp_integer_setting(call, HEIGHT), gp_integer_setting(call, WIDTH), shape);
    gp_set_type(call, 0, &(gp_type){gp_precision(graph), 2, {shape[0], shape[1]}});
}

const gp_op COVERAGE = {
    .name = "coverage",
    .help = "How many windows hold each pixel of an object. For an elementwise f, sum(coverage * f(object)) is "
            "sum(f(patches(object))), and much quicker where the windows overlap.",
    .examples = {"coverage(corners=[[0, 0], [3, 2], [1, 3], [3, 2]], shape=[6, 7], height=3, width=4)"},
    .parameters = (const gp_parameter[]){[CORNERS] = WINDOW_CORNERS,
                                         [SHAPE] = {"shape", "[Y, X] of the object", GP_INTEGERS},
                                         [HEIGHT] = WINDOW_SIDE("height", "H"),
                                         [WIDTH] = WINDOW_SIDE("width", "W"),
                                         {0}},
    .outputs = (const gp_output[]){{"counts", "[Y, X], as floats"}, {0}},
    .build = build,
    .forward = forward,
    .fault = WINDOW_OUTSIDE,
};
