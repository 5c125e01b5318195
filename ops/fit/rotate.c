#include "fit/rotate.h"
#include "fit/family.h"

enum { VOLUME, ROTATIONS, MODE, RADIUS, COTANGENT, BOUND };
enum { FORWARD, TO_VOLUME, TO_ROTATIONS };

static void build(gp_call *call) {
    const Grid grid = expect_volume(call, VOLUME);
    const int64_t count = expect_shape(call, ROTATIONS, 3, (int64_t[]){ANY_LENGTH, 3, 3});
    const gp_type *volume = port_type(call, VOLUME);
    const gp_type types[] = {[FORWARD] = {volume->dtype, 4, {count, grid.side[2], grid.side[1], grid.side[0]}},
                             [TO_VOLUME] = *volume,
                             [TO_ROTATIONS] = {volume->dtype, 4, {count, volume->shape[0] * volume->shape[1], 3, 3}}};
    gp_set_type(call, 0, &types[gp_op_of(call)->variant]);
}

static int64_t workspace(gp_call *call) {
    return gp_size(port_type(call, VOLUME)) * (int64_t)sizeof(int64_t);
}

static void run(gp_call *call) {
    const Grid grid = grid_of_shape(port_type(call, VOLUME)->shape);
    const int variant = gp_op_of(call)->variant;
    void *out = gp_output_data(call, 0);
    const RotateArgs args = {.grid = grid,
                             .count = port_type(call, ROTATIONS)->shape[0],
                             .radius =
                                 gp_given(call, RADIUS) ? (int)gp_integer_setting(call, RADIUS) : grid_radius(grid),
                             .nearest = gp_integer_setting(call, MODE) == ROTATE_NEAREST,
                             .volume = variant == TO_VOLUME ? out : gp_port_data(call, VOLUME, 0),
                             .rotations = gp_port_data(call, ROTATIONS, 0),
                             .rotated = variant == FORWARD ? out : gp_port_data(call, COTANGENT, 0),
                             .bound = variant == TO_VOLUME ? gp_port_data(call, BOUND, 0) : NULL,
                             .sums = gp_workspace(call),
                             .row_slopes = out,
                             .reporter = gp_stream_of(call)->reporter};
    (variant == FORWARD     ? rotate
     : variant == TO_VOLUME ? rotate_back
                            : rotation_slopes)(gp_stream_of(call), port_type(call, VOLUME)->dtype, &args);
}

static const gp_parameter BACKWARD_PARAMETERS[] = {{"volume", ""},
                                                   {"rotations", ""},
                                                   {"mode", "", GP_INTEGER},
                                                   {"radius", "", GP_INTEGER, .optional = true},
                                                   {"cotangent", ""},
                                                   {"bound", "", .optional = true},
                                                   {0}};
static const gp_op ROTATE_BACK = {"rotate_back",          .parameters = BACKWARD_PARAMETERS,
                                  .variant = TO_VOLUME,   .build = build,
                                  .workspace = workspace, .forward = run};
static const gp_op ROTATION_SLOPES = {"rotation_slopes", .parameters = BACKWARD_PARAMETERS, .variant = TO_ROTATIONS,
                                      .build = build, .forward = run};

static void gradient(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *cotangent = gp_cotangent(call, 0);
    gp_value *arguments[] = {gp_port(call, VOLUME),
                             gp_port(call, ROTATIONS),
                             gp_integer(graph, gp_integer_setting(call, MODE)),
                             gp_given(call, RADIUS) ? gp_integer(graph, gp_integer_setting(call, RADIUS)) : NULL,
                             cotangent,
                             sum_of(gp_unary(GP_ABS, cotangent))};
    if (gp_wanted(call, VOLUME))
        gp_set_gradient(call, VOLUME, 0, gp_apply(graph, &ROTATE_BACK, arguments, BOUND + 1));
    if (gp_wanted(call, ROTATIONS) && gp_integer_setting(call, MODE) == ROTATE_LINEAR)
        gp_set_gradient(call, ROTATIONS, 0,
                        gp_reduce(GP_SUM, gp_apply(graph, &ROTATION_SLOPES, arguments, BOUND), 1 << 1, false));
}

const gp_op ROTATE = {
    .name = "rotate",
    .help = "Rotated copies of a periodic volume: out(u) = volume(R^T u) for offsets u = (x, y, z) from voxel 0 "
            "within a ball, and 0 outside it.",
    .examples = {"rotate(volume=normal(size=[5, 6, 7]), rotations=uniform(-1, 1, [2, 3, 3]))"},
    .parameters =
        (const gp_parameter[]){[VOLUME] = {"volume", "[Z, Y, X], centred on voxel 0", DIFFERENTIABLE_FLOATS},
                               [ROTATIONS] = {"rotations", "[B, 3, 3]; their gradient is that of nine free numbers",
                                              DIFFERENTIABLE_FLOATS},
                               [MODE] = {"mode", "the interpolation", GP_CHOICE, .preset = "linear",
                                         .choices = (const char *const[]){"linear", "nearest", NULL}},
                               [RADIUS] = {"radius", "of the ball, in voxels; half the shortest side by default",
                                           GP_INTEGER, .optional = true, .max = 1 << 29},
                               {0}},
    .outputs = (const gp_output[]){{"rotated", "[B, Z, Y, X]"}, {0}},
    .build = build,
    .gradient = gradient,
    .forward = run,
    .fault = "rotations[{}] is not finite, or is far from a rotation",
};
