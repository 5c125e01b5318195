#include "tomo/directions.h"
#include "tomo/mirror.h"
#include "tomo/scan.h"

enum { PROJECTIONS, ANGLES, METHOD };
enum { AUTO, MASS };

extern const gp_op FIND_AXIS;

static gp_value *mean(gp_value *x) {
    return gp_with_integer(GP_DIVIDE, gp_reduce(GP_SUM, x, GP_ALL_AXES, false), gp_size(gp_type_of(x)));
}

static gp_value *covariance(gp_value *a, gp_value *b) {
    return mean(gp_multiply(gp_subtract(a, mean(a)), gp_subtract(b, mean(b))));
}

static gp_value *cross(gp_value *a, gp_value *b, gp_value *c, gp_value *d) {
    return gp_subtract(gp_multiply(a, b), gp_multiply(c, d));
}

/* The constant of the least-squares fit of c + alpha cos + beta sin to y. */
static gp_value *fit_constant(gp_value *y, gp_value *angles) {
    gp_value *c = gp_unary(GP_COS, angles), *s = gp_unary(GP_SIN, angles);
    gp_value *cc = covariance(c, c), *ss = covariance(s, s), *cs = covariance(c, s), *cy = covariance(c, y),
             *sy = covariance(s, y);
    gp_value *determinant = cross(cc, ss, cs, cs);
    gp_value *swing = gp_add(gp_multiply(cross(cy, ss, sy, cs), mean(c)), gp_multiply(cross(sy, cc, cy, cs), mean(s)));
    gp_value *degenerate = gp_unary(GP_NOT, gp_binary(GP_LESS, gp_number(gp_owner(y), 1e-12), determinant));
    return gp_notice(gp_subtract(mean(y), gp_divide(swing, determinant)), degenerate, GP_ERROR,
                     "the angles must hold at least three distinct directions");
}

/* Whether either edge column, over all views, holds more than a tenth of the strongest column's signal. */
static gp_value *edges_are_not_air(gp_value *profiles) {
    gp_value *strength = gp_unary(GP_ABS, gp_reduce(GP_SUM, profiles, 1, false));
    int64_t last = gp_size(gp_type_of(strength)) - 1;
    gp_value *edges = gp_reduce(GP_MAX, gp_slice(strength, 0, 0, last ? last : 1, last ? 2 : 1), GP_ALL_AXES, false);
    return gp_binary(GP_LESS, gp_with_number(GP_MULTIPLY, gp_reduce(GP_MAX, strength, GP_ALL_AXES, false), 0.1), edges);
}

/* Less the straight line between the edge columns' means over the views. */
static gp_value *without_air(gp_value *profiles) {
    const gp_type *type = gp_type_of(profiles);
    const int64_t last = type->shape[1] - 1;
    gp_value *left = mean(gp_slice(profiles, 1, 0, 1, 1)), *right = mean(gp_slice(profiles, 1, last, 1, 1));
    gp_value *slope = gp_with_integer(GP_DIVIDE, gp_subtract(right, left), last ? last : 1);
    return gp_subtract(profiles, gp_add(left, gp_multiply(slope, gp_positions(gp_owner(profiles), type, 1))));
}

/* As a last resort it levels the air, and refuses what it would otherwise warn of. */
static gp_value *by_mass(const gp_call *call, bool is_last_resort) {
    gp_value *projections = gp_port(call, PROJECTIONS);
    gp_value *measured = gp_reduce(GP_SUM, gp_cast(projections, GP_FLOAT64), 1 << 1, false); /* [A, U] */
    gp_value *profiles = is_last_resort ? without_air(measured) : measured;
    gp_value *moments = gp_multiply(profiles, gp_positions(gp_graph_of(call), gp_type_of(profiles), 1));
    gp_value *middles =
        gp_divide(gp_reduce(GP_SUM, moments, 1 << 1, false), gp_reduce(GP_SUM, profiles, 1 << 1, false));
    middles = gp_notice(middles, count_true(gp_unary(GP_NOT, gp_unary(GP_ISFINITE, middles))), GP_ERROR,
                        "{} view(s) are empty or not finite, and have no centre of mass");

    gp_value *centre =
        gp_cast(fit_constant(middles, gp_cast(gp_port(call, ANGLES), GP_FLOAT64)), gp_type_of(projections)->dtype);
    return gp_notice(
        gp_reshape(centre, 1, &(int64_t){1}), edges_are_not_air(measured), is_last_resort ? GP_ERROR : GP_WARNING,
        "the detector's edges are not near zero, so the centre of mass may be wrong. It needs attenuation "
        "(see flat_field), not counts, and a sample that stays in view; otherwise give the centre yourself");
}

static gp_value *by_mirror(const gp_call *call) {
    gp_value *centre = GP_APPLY(gp_graph_of(call), &FIND_AXIS, gp_port(call, PROJECTIONS), gp_port(call, ANGLES));
    return gp_notice(centre, gp_with_number(GP_LESS, gp_other_output(centre, MIRROR_CONFIDENCE), 4), GP_ERROR,
                     "opposite views do not mirror each other clearly. Give the centre yourself; or, if the sample "
                     "stays in view and air is 0, use method='mass'");
}

static bool has_opposite_views(const gp_call *call) {
    const int64_t *shape = port_type(call, PROJECTIONS)->shape;
    const Directions turn = directions_of(call, ANGLES, 2 * M_PI);
    return opposite_views(gp_graph_of(call), &turn, shape[1], shape[2]).gap <= 5.01 * M_PI / 180;
}

static void build(gp_call *call) {
    stack_shape(call, PROJECTIONS, "[A, Z, U]");
    require_angle_for_each_view(call, ANGLES, PROJECTIONS);
    if (gp_integer_setting(call, METHOD) == MASS || gp_repeats_guesses(gp_graph_of(call)))
        gp_set_result(call, 0, by_mass(call, false));
    else
        gp_set_result(call, 0, has_opposite_views(call) ? by_mirror(call) : by_mass(call, true));
}

const gp_op FIND_CENTRE = {
    .name = "find_centre",
    .help = "The detector column of the rotation axis. 'auto' uses find_axis, or the centres of mass if no two views "
            "are within 5 degrees of opposite, and refuses what it cannot tell. 'mass' fits a sinusoid to each view's "
            "centre of mass; for that the sample must stay in view, and air must be 0.",
    .examples = {"find_centre(projections=pad(uniform(size=[6, 2, 5]), [[0, 0], [0, 0], [2, 3]]), "
                 "angles=linspace(0, 3, 6), method='mass')"},
    .parameters =
        (const gp_parameter[]){[PROJECTIONS] = {"projections", "[A, Z, U] attenuation", .accepts = GP_FLOATS},
                               [ANGLES] = {"angles", "[A], in radians; 'auto' needs a constant", .accepts = GP_FLOATS},
                               [METHOD] = {"method", "how it is found", GP_CHOICE, .preset = "auto",
                                           .choices = (const char *const[]){"auto", "mass", NULL}},
                               {0}},
    .outputs = (const gp_output[]){{"centre", "[1]"}, {0}},
    .build = build,
};
