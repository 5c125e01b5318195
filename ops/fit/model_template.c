#include "fit/family.h"
#include "fit/template.h"

/* ---- The kernels ---- */

enum { CENTRES, NUMBERS, GRID_SHAPE, GRID_SPACING, WIDTH, BOUND, DERIVATIVE_BOUND, DIRECTIONS };

/* The variant of each of these ops is the order of its derivative. */
static const gp_op DERIVATIVES[2];

static gp_value *size_of(gp_value *x) {
    return gp_unary(GP_ABS, gp_detach(x));
}

/* Sums are taken in fixed point, so they need a bound. No first or second derivative of exp(-x^2 / 2) exceeds 1. */
static gp_value *derivative_bound(const gp_call *call, int order) {
    gp_value *bound = size_of(gp_port(call, NUMBERS)), *of_shape = gp_number(gp_graph_of(call), 1);
    for (int round = 0; round < order; round++) {
        gp_value *shifts = (round ? gp_second_direction : gp_direction)(call, CENTRES, 0);
        gp_value *gains = (round ? gp_second_direction : gp_direction)(call, NUMBERS, 0);
        gp_value *speed = shifts ? gp_reduce(GP_SUM, size_of(shifts), 1 << 1, false) : gp_number(gp_graph_of(call), 0);
        speed = gp_with_number(GP_DIVIDE, speed, gp_real_setting(call, WIDTH));
        bound = gp_multiply(bound, speed);
        if (gains)
            bound = gp_add(bound, gp_multiply(size_of(gains), of_shape));
        of_shape = speed;
    }
    return sum_of(bound);
}

static void tangent(gp_call *call) {
    gp_set_result(call, 0, apply_along(call, &DERIVATIVES[0], 1, derivative_bound(call, 1)));
}

static void second_tangent(gp_call *call) {
    gp_set_result(call, 0, apply_along(call, &DERIVATIVES[1], 2, derivative_bound(call, 2)));
}

static void build_volume(gp_call *call) {
    const int64_t *shape = gp_integers_setting(call, GRID_SHAPE);
    gp_set_type(call, 0, &(gp_type){port_type(call, CENTRES)->dtype, 3, {shape[0], shape[1], shape[2]}});
    if (gp_op_of(call)->variant == 0) {
        gp_set_tangent(call, tangent);
        gp_set_second_tangent(call, second_tangent);
    }
}

static int64_t workspace(gp_call *call) {
    return gp_is_backward(call) ? 0 : gp_size(gp_type_of(gp_result(call, 0))) * (int64_t)sizeof(int64_t);
}

static void run(gp_call *call) {
    const int order = gp_op_of(call)->variant;
    TemplateArgs args = {.grid = grid_of_shape(gp_integers_setting(call, GRID_SHAPE)),
                         .atoms = port_type(call, CENTRES)->shape[0],
                         .spacing = gp_real_setting(call, GRID_SPACING),
                         .width = gp_real_setting(call, WIDTH),
                         .coords = gp_port_data(call, CENTRES, 0),
                         .numbers = gp_port_data(call, NUMBERS, 0),
                         .bound = gp_port_data(call, order > 0 ? DERIVATIVE_BOUND : BOUND, 0),
                         .volume = gp_is_backward(call) ? (void *)gp_cotangent_data(call, 0) : gp_output_data(call, 0),
                         .sums = gp_workspace(call),
                         .coords_gradient = gp_gradient_data(call, CENTRES, 0),
                         .heights_gradient = gp_gradient_data(call, NUMBERS, 0),
                         .reporter = gp_stream_of(call)->reporter};
    for (int round = 0; round < order; round++) {
        args.directions[round].coords = gp_port_data(call, DIRECTIONS + 2 * round, 0);
        args.directions[round].heights = gp_port_data(call, DIRECTIONS + 2 * round + 1, 0);
    }
    static void (*const KERNELS[][2])(const gp_stream *, gp_dtype, const TemplateArgs *) = {
        {draw_gaussians, gaussian_gradients}, {draw_tangent, gaussian_curvatures}, {draw_second_tangent}};
    (gp_given(call, BOUND) ? KERNELS[order][gp_is_backward(call)] : draw_balls)(gp_stream_of(call),
                                                                                port_type(call, CENTRES)->dtype, &args);
}

#define DRAW_PARAMETERS                                                                                                \
    {"centres", "", .differentiable = true}, {"numbers", "", .differentiable = true}, {"shape", "", GP_INTEGERS},      \
        {"spacing", "", GP_REAL}, {"width", "", GP_REAL, .preset = "0"}, OPTIONAL_FLOATS("bound")
#define BAD_ATOM "atom {} has a negative radius, or some coordinates are not finite"

/* Gaussians, or without `bound` balls. */
static const gp_op DRAW = {
    .name = "model_template",
    .parameters = (const gp_parameter[]){DRAW_PARAMETERS, {0}},
    .build = build_volume,
    .workspace = workspace,
    .forward = run,
    .backward = run,
    .fault = BAD_ATOM,
};

static const gp_parameter DERIVATIVE_PARAMETERS[] = {DRAW_PARAMETERS,
                                                     {"derivative_bound", ""},
                                                     OPTIONAL_FLOATS("shifts"),
                                                     OPTIONAL_FLOATS("gains"),
                                                     OPTIONAL_FLOATS("second_shifts"),
                                                     OPTIONAL_FLOATS("second_gains"),
                                                     {0}};
static const gp_op DERIVATIVES[2] = {
    {"model_template", .parameters = DERIVATIVE_PARAMETERS, .variant = 1, .build = build_volume, .workspace = workspace,
     .forward = run, .backward = run, .fault = BAD_ATOM},
    {"model_template", .parameters = DERIVATIVE_PARAMETERS, .variant = 2, .build = build_volume, .workspace = workspace,
     .forward = run, .fault = BAD_ATOM}};

/* ---- The op ---- */

enum { COORDS, WEIGHTS, RADII, SHAPE, SPACING, RESOLUTION, MASK_RADIUS };
enum { TEMPLATE, MASK, Z_SIGMA };

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const int64_t atoms = expect_rows(call, COORDS, ANY_LENGTH, 3);
    if (atoms == 0)
        gp_fail(graph, "the model has no atoms");
    expect_rows(call, WEIGHTS, atoms, 0);
    expect_rows(call, RADII, atoms, 0);
    expect_grid_shape(graph, "shape", gp_count(call, SHAPE), gp_integers_setting(call, SHAPE));
    const double step = gp_real_setting(call, SPACING), resolution = gp_real_setting(call, RESOLUTION);

    gp_value *coords = gp_port(call, COORDS), *weights = gp_port(call, WEIGHTS);
    gp_value *centres = gp_subtract(coords, gp_with_integer(GP_DIVIDE, gp_reduce(GP_SUM, coords, 1, false), atoms));
    gp_value *shape = gp_integers(graph, gp_integers_setting(call, SHAPE), 3), *spacing = gp_number(graph, step);
    gp_set_result(call, TEMPLATE,
                  GP_APPLY(graph, &DRAW, centres, weights, shape, spacing,
                           gp_number(graph, resolution / (PI * sqrt(2))), sum_of(size_of(weights))));
    gp_value *mask_radii = gp_full(graph, gp_type_of(weights), gp_real_setting(call, MASK_RADIUS));
    gp_set_result(call, MASK, GP_APPLY(graph, &DRAW, gp_detach(centres), mask_radii, shape, spacing));
    gp_value *filled =
        sum_of(GP_APPLY(graph, &DRAW, gp_detach(centres), gp_detach(gp_port(call, RADII)), shape, spacing));
    gp_value *freedom =
        gp_with_number(GP_SUBTRACT, gp_with_number(GP_MULTIPLY, filled, step * step * step / resolution), 3);
    freedom = gp_notice(freedom, count_true(gp_with_number(GP_LESS_EQUAL, freedom, 0)), GP_WARNING,
                        "the model is too small at this resolution to give z_sigma, so rel-z is not a number");
    gp_set_result(call, Z_SIGMA,
                  gp_reshape(gp_divide(gp_number(graph, 1), gp_unary(GP_SQRT, freedom)), 1, (int64_t[]){1}));
}

#define LENGTH(name, help, ...)                                                                                        \
    { name, help ", in angstroms", GP_REAL, .min = 1e-3, .max = 1e6, __VA_ARGS__ }

const gp_op MODEL_TEMPLATE = {
    .name = "model_template",
    .help = "A model at a resolution, with the mean of its atoms on voxel 0. Each atom is a Gaussian of deviation "
            "resolution / (pi sqrt(2)), cut at four of them.",
    .examples = {"model_template(coords=normal(0, 2, [4, 3]), weights=uniform(6, 8, [4]), radii=full([4], 4.0), "
                 "shape=[5, 6, 7], spacing=2, resolution=6)"},
    .parameters = (const gp_parameter[]){[COORDS] = {"coords", "[A, 3]", DIFFERENTIABLE_FLOATS},
                                         [WEIGHTS] = {"weights", "[A]: the Gaussians' heights, usually atomic numbers",
                                                      DIFFERENTIABLE_FLOATS},
                                         [RADII] = {"radii", "[A]: van der Waals radii", .accepts = GP_FLOATS},
                                         [SHAPE] = {"shape", "(Z, Y, X)", GP_INTEGERS, .min = 1, .max = INFINITY},
                                         [SPACING] = LENGTH("spacing", "of the voxels", .optional = false),
                                         [RESOLUTION] = LENGTH("resolution", "of the map", .optional = false),
                                         [MASK_RADIUS] = LENGTH("mask_radius", "about each atom", .preset = "5"),
                                         {0}},
    .outputs =
        (const gp_output[]){[TEMPLATE] = {"template", "[Z, Y, X]"},
                            [MASK] = {"mask", "[Z, Y, X]: 1 near an atom"},
                            [Z_SIGMA] = {"z_sigma", "[1]: the expected error of a score's Fisher z (Volkmann, 2009)"},
                            {0}},
    .build = build,
};
