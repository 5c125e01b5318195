/* The product of a cotangent and the rotated volume, differentiated along some turns of the matrices, is linear in the
 * cotangent, in the volume and in each turn. Each op here is its gradient by one of them, so the gradients of these ops
 * are these ops again, to any order. */
#include "fit/rotate.h"
#include "fit/family.h"

enum { VOLUME, ROTATIONS, MODE, RADIUS, COTANGENT, BOUND, TURNS };
enum { FORWARD, TO_VOLUME, TO_ROTATIONS };

static const gp_op GRADIENTS[TO_ROTATIONS + 1];

static int turn_count(const gp_call *call) {
    return gp_op_of(call) == &ROTATE ? 0 : gp_count(call, TURNS);
}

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

static int radius_of(const gp_call *call) {
    return gp_given(call, RADIUS) ? (int)gp_integer_setting(call, RADIUS)
                                  : grid_radius(grid_of_shape(port_type(call, VOLUME)->shape));
}

static void run(gp_call *call) {
    const int variant = gp_op_of(call)->variant;
    void *out = gp_output_data(call, 0);
    RotateArgs args = {.grid = grid_of_shape(port_type(call, VOLUME)->shape),
                       .count = port_type(call, ROTATIONS)->shape[0],
                       .radius = radius_of(call),
                       .nearest = gp_integer_setting(call, MODE) == ROTATE_NEAREST,
                       .volume = variant == TO_VOLUME ? out : gp_port_data(call, VOLUME, 0),
                       .rotations = gp_port_data(call, ROTATIONS, 0),
                       .rotated = variant == FORWARD ? out : gp_port_data(call, COTANGENT, 0),
                       .bound = variant == TO_VOLUME ? gp_port_data(call, BOUND, 0) : NULL,
                       .sums = gp_workspace(call),
                       .row_slopes = out,
                       .reporter = gp_stream_of(call)->reporter,
                       .turn_count = turn_count(call)};
    for (int t = 0; t < args.turn_count; t++)
        args.turns[t] = gp_port_data(call, TURNS, t);
    static void (*const KERNELS[][2])(const gp_stream *, gp_dtype,
                                      const RotateArgs *) = {[FORWARD] = {rotate, rotate_along},
                                                             [TO_VOLUME] = {rotate_back, rotate_back_along},
                                                             [TO_ROTATIONS] = {rotation_slopes, rotation_slopes_along}};
    KERNELS[variant][args.turn_count > 0](gp_stream_of(call), port_type(call, VOLUME)->dtype, &args);
}

typedef struct {
    gp_value *volume, *cotangent, *turns[MOST_TURNS];
    int turn_count;
} Factors;

static gp_value *total_size(gp_value *x) {
    return sum_of(gp_unary(GP_ABS, gp_detach(x)));
}

/* Of any voxel's gradient. No offset exceeds the longest side. */
static gp_value *bound_of(const gp_call *call, const Factors *factors) {
    const int64_t *sides = port_type(call, VOLUME)->shape;
    const int64_t reach = lesser(radius_of(call), greater(sides[0], greater(sides[1], sides[2])));
    gp_value *bound = total_size(factors->cotangent);
    for (int t = 0; t < factors->turn_count; t++)
        bound =
            gp_multiply(gp_cast(bound, GP_FLOAT64), gp_with_integer(GP_MULTIPLY, total_size(factors->turns[t]), reach));
    return bound;
}

static gp_value *gradient_by(const gp_call *call, int variant, const Factors *factors) {
    gp_value *arguments[TURNS + MOST_TURNS] = {factors->volume,
                                               gp_port(call, ROTATIONS),
                                               setting_value(call, MODE),
                                               setting_value(call, RADIUS),
                                               variant == FORWARD ? NULL : factors->cotangent,
                                               variant == TO_VOLUME ? bound_of(call, factors) : NULL};
    for (int t = 0; t < factors->turn_count; t++)
        arguments[TURNS + t] = factors->turns[t];
    gp_value *result = gp_apply(gp_graph_of(call), &GRADIENTS[variant], arguments, TURNS + factors->turn_count);
    return variant == TO_ROTATIONS ? gp_reduce(GP_SUM, result, 1 << 1, false) : result;
}

/* The call's factors, with its own cotangent for the one that it leaves out. */
static Factors factors_of(const gp_call *call) {
    const int variant = gp_op_of(call)->variant;
    gp_value *own = gp_cotangent(call, 0);
    Factors factors = {variant == TO_VOLUME ? own : gp_port(call, VOLUME),
                       variant == FORWARD ? own : gp_port(call, COTANGENT)};
    for (; factors.turn_count < turn_count(call); factors.turn_count++)
        factors.turns[factors.turn_count] = gp_port_at(call, TURNS, factors.turn_count);
    if (variant == TO_ROTATIONS) /* its rows are only ever summed, so all have one cotangent */
        factors.turns[factors.turn_count++] =
            gp_reshape(gp_slice(own, 1, 0, 1, 1), 3, port_type(call, ROTATIONS)->shape);
    return factors;
}

static void gradient(gp_call *call) {
    const int variant = gp_op_of(call)->variant;
    const Factors factors = factors_of(call);
    if (variant != TO_VOLUME && gp_wanted(call, VOLUME))
        gp_set_gradient(call, VOLUME, 0, gradient_by(call, TO_VOLUME, &factors));
    if (variant != FORWARD && gp_wanted(call, COTANGENT))
        gp_set_gradient(call, COTANGENT, 0, gradient_by(call, FORWARD, &factors));
    if (gp_wanted(call, ROTATIONS) && gp_integer_setting(call, MODE) == ROTATE_LINEAR &&
        factors.turn_count < MOST_TURNS)
        gp_set_gradient(call, ROTATIONS, 0, gradient_by(call, TO_ROTATIONS, &factors));
    for (int t = 0; t < turn_count(call) && gp_wanted(call, TURNS); t++) {
        Factors others = factors;
        others.turns[t] = others.turns[--others.turn_count];
        gp_set_gradient(call, TURNS, t, gradient_by(call, TO_ROTATIONS, &others));
    }
}

#define BAD_MATRIX "rotations[{}] is not finite, or is far from a rotation"

static const gp_parameter PARAMETERS[] = {{"volume", "", .differentiable = true},
                                          {"rotations", "", .differentiable = true},
                                          {"mode", "", GP_INTEGER},
                                          {"radius", "", GP_INTEGER, .optional = true},
                                          {"cotangent", "", .optional = true, .differentiable = true},
                                          {"bound", "", .optional = true},
                                          {"turns", "", GP_PORT_LIST, .optional = true, .differentiable = true},
                                          {0}};

static const gp_op GRADIENTS[TO_ROTATIONS + 1] = {
    {"rotate", .parameters = PARAMETERS, .variant = FORWARD, .build = build, .gradient = gradient, .forward = run,
     .fault = BAD_MATRIX},
    {"rotate_back", .parameters = PARAMETERS, .variant = TO_VOLUME, .build = build, .gradient = gradient,
     .workspace = workspace, .forward = run},
    {"rotation_slopes", .parameters = PARAMETERS, .variant = TO_ROTATIONS, .build = build, .gradient = gradient,
     .forward = run}};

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
    .fault = BAD_MATRIX,
};
