#include "kplanes/rays.h"
#include "common/formulas.h"
#include "kplanes/family.h"

enum { PIXELS, TILT, Z1, Z3, SHIFTS, SIZE, SAMPLES };

static RaysArgs sizes(const gp_call *call) {
    return (RaysArgs){port_type(call, PIXELS)->shape[0], gp_size(port_type(call, TILT)), gp_integer_setting(call, SIZE),
                      gp_integer_setting(call, SAMPLES)};
}

static gp_dtype dtype_of(const gp_call *call) {
    return port_type(call, TILT)->dtype;
}

/* Turns (a, b) by each ray's angle of this port, forwards or back as `sense` is 1 or -1. */
static void turn(const gp_call *call, int port, int sense, gp_value **a, gp_value **b) {
    gp_value *degrees = take_along(gp_port(call, port), slice_at(gp_port(call, PIXELS), 1, 0), 0);
    gp_value *angle = gp_with_number(GP_MULTIPLY, degrees, sense * M_PI / 180);
    gp_value *cosine = gp_unary(GP_COS, angle);
    gp_value *sine = gp_unary(GP_SIN, angle);
    gp_value *turned = gp_subtract(gp_multiply(*a, cosine), gp_multiply(*b, sine));
    *b = gp_add(gp_multiply(*a, sine), gp_multiply(*b, cosine));
    *a = turned;
}

/* `count` places span -1 to 1. */
static gp_value *coordinate_of(gp_value *place, int64_t count) {
    return gp_with_integer(GP_SUBTRACT, gp_with_number(GP_MULTIPLY, place, 2 / (double)(count - 1)), 1);
}

static void decompose(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const RaysArgs r = sizes(call);
    gp_value *pixels = gp_port(call, PIXELS);
    gp_value *shifts = take_along(gp_port(call, SHIFTS), RESHAPED(slice_at(pixels, 1, 0), r.count), 0);
    gp_value *point[] = {coordinate_of(gp_subtract(slice_at(pixels, 1, 2), slice_at(shifts, 1, 0)), r.size),
                         coordinate_of(gp_subtract(slice_at(pixels, 1, 1), slice_at(shifts, 1, 1)), r.size),
                         coordinate_of(arange_of(graph, dtype_of(call), r.samples), r.samples)};
    turn(call, Z3, -1, &point[0], &point[1]);
    turn(call, TILT, 1, &point[1], &point[2]);
    turn(call, Z1, -1, &point[0], &point[1]);
    gp_value *axes = arange_of(graph, GP_INT32, 3);
    gp_value *points = RESHAPED(point[0], r.count * r.samples, 1);
    for (int axis = 1; axis < 3; axis++)
        points = gp_where(gp_with_integer(GP_EQUAL, axes, axis), RESHAPED(point[axis], r.count * r.samples, 1), points);
    gp_set_result(call, 0, points);
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    expect_rows(call, PIXELS, ANY_LENGTH, 3);
    int64_t views = expect_rows(call, SHIFTS, ANY_LENGTH, 2);
    if (views == 0 || views > INT32_MAX)
        gp_fail(graph, "there must be 1 to 2^31 views, but 'shifts' has shape %s",
                gp_shape_text(gp_port(call, SHIFTS)));
    for (int port = TILT; port <= Z3; port++)
        if (port_type(call, port)->rank != 1 || port_type(call, port)->shape[0] != views)
            gp_fail(graph, "'%s' has shape %s, but needs one angle for each of the %" PRId64 " views of 'shifts'",
                    port_name(call, port), gp_shape_text(gp_port(call, port)), views);
    RaysArgs r = sizes(call);
    gp_type points = {dtype_of(call), 2, {r.count * r.samples, 3}};
    if (r.count == 0)
        gp_set_result(call, 0, gp_full(graph, &points, 0));
    else
        gp_set_type(call, 0, &points);
    gp_set_decomposition(call, decompose);
}

static int64_t workspace(gp_call *call) {
    return gp_is_backward(call) ? sizes(call).count * POSE_TERMS * (int64_t)sizeof(double) : 0;
}

static void run(gp_call *call) {
    RaysArgs r = sizes(call);
    r.pixels = gp_port_data(call, PIXELS, 0);
    r.points = gp_output_data(call, 0);
    r.cotangent = gp_cotangent_data(call, 0);
    r.terms = gp_workspace(call);
    r.shifts = gp_port_data(call, SHIFTS, 0);
    r.shift_gradient = gp_gradient_data(call, SHIFTS, 0);
    for (int i = 0; i < 3; i++) {
        r.angles[i] = gp_port_data(call, TILT + i, 0);
        r.angle_gradients[i] = gp_gradient_data(call, TILT + i, 0);
    }
    (gp_is_backward(call) ? rays_backward : rays)(gp_stream_of(call), dtype_of(call), &r);
}

#define POSE(name, help)                                                                                               \
    { name, help, DIFFERENTIABLE_FLOATS }

const gp_op RAYS = {
    .name = "rays",
    .help = "Sample points along the rays of a tilt series, whose axis is horizontal where z3 is 0. A point starts at "
            "x = 2 (column - shifts[0]) / (size - 1) - 1, y = 2 (row - shifts[1]) / (size - 1) - 1, with z from -1 to "
            "1. Then (x, y) is turned by -z3, (y, z) by tilt, and (x, y) by -z1; turning (a, b) by t gives "
            "(a cos t - b sin t, a sin t + b cos t).",
    .examples = {"rays(pixels=[[0, 1, 2], [2, 4, 0], [0, 3, 3], [1, 0, 4]], tilt=uniform(-70, 70, [3]), "
                 "z1=uniform(-20, 20, [3]), z3=uniform(-20, 20, [3]), shifts=normal(size=[3, 2]), size=5, samples=4)"},
    .parameters =
        (const gp_parameter[]){
            [PIXELS] = {"pixels", "[B, 3]: view, row, column", .accepts = GP_INDICES},
            [TILT] = POSE("tilt", "[A], in degrees"),
            [Z1] = POSE("z1", "[A], in degrees: the object's turn about its own z axis"),
            [Z3] = POSE("z3", "[A], in degrees: the tilt axis's direction in the image"),
            [SHIFTS] = POSE("shifts", "[A, 2]: how far each image is displaced, as (columns, rows)"),
            [SIZE] = {"size", "the pixels that span -1 to 1", GP_INTEGER, .min = 2, .max = INT32_MAX},
            [SAMPLES] = {"samples", "S, the points on a ray", GP_INTEGER, .min = 2, .max = 1 << 20},
            {0}},
    .outputs = (const gp_output[]){{"points", "[B S, 3], ray by ray"}, {0}},
    .build = build,
    .workspace = workspace,
    .forward = run,
    .backward = run,
    .fault = "row {} of 'pixels' names a view that there is no angle for",
};
