#include "tomo/scan.h"

enum { PROJECTIONS, ANGLES };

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

static void build(gp_call *call) {
    gp_value *projections = gp_port(call, PROJECTIONS);
    stack_shape(call, PROJECTIONS, "[A, Z, U]");
    require_angle_for_each_view(call, ANGLES, PROJECTIONS);
    gp_value *profiles = gp_reduce(GP_SUM, gp_cast(projections, GP_FLOAT64), 1 << 1, false); /* [A, U] */
    gp_value *moments = gp_multiply(profiles, gp_positions(gp_graph_of(call), gp_type_of(profiles), 1));
    gp_value *middles =
        gp_divide(gp_reduce(GP_SUM, moments, 1 << 1, false), gp_reduce(GP_SUM, profiles, 1 << 1, false));
    middles = gp_notice(middles, count_true(gp_unary(GP_NOT, gp_unary(GP_ISFINITE, middles))), GP_ERROR,
                        "{} view(s) are empty or not finite, and have no centre of mass");

    gp_value *centre =
        gp_cast(fit_constant(middles, gp_cast(gp_port(call, ANGLES), GP_FLOAT64)), gp_type_of(projections)->dtype);
    gp_set_result(
        call, 0,
        gp_notice(gp_reshape(centre, 1, &(int64_t){1}), edges_are_not_air(profiles), GP_WARNING,
                  "the detector's edges are not near zero, so the centre may be wrong. It needs attenuation (see "
                  "flat_field), not counts, and a sample that stays in view; otherwise give the centre yourself"));
}

const gp_op FIND_CENTRE = {
    .name = "find_centre",
    .help = "The detector column of the rotation axis, from a sinusoid fitted to each view's centre of mass. The "
            "sample must "
            "stay in view and air must be near 0; it warns otherwise.",
    .examples =
        {"find_centre(projections=pad(uniform(size=[6, 2, 5]), [[0, 0], [0, 0], [2, 3]]), angles=linspace(0, 3, 6))"},
    .parameters = (const gp_parameter[]){[PROJECTIONS] = {"projections", "[A, Z, U] attenuation", .accepts = GP_FLOATS},
                                         [ANGLES] = {"angles", "[A], in radians", .accepts = GP_FLOATS},
                                         {0}},
    .outputs = (const gp_output[]){{"centre", "[1]"}, {0}},
    .build = build,
};
