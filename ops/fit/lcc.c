#include "fit/family.h"
#include "fit/search.h"

#include <float.h>

static gp_value *rotated(gp_value *volume, gp_value *rotation, int mode) {
    gp_graph *graph = gp_owner(volume);
    gp_value *copies =
        GP_APPLY(graph, &ROTATE, volume, gp_reshape(rotation, 3, (int64_t[]){1, 3, 3}), gp_integer(graph, mode));
    return gp_reshape(copies, 3, gp_type_of(volume)->shape);
}

static gp_value *correlation(gp_value *moving, gp_value *fixed) {
    gp_graph *graph = gp_owner(fixed);
    const gp_op *forward = gp_find_op(graph, "rfft");
    gp_value *product = gp_multiply(gp_conj(GP_APPLY(graph, forward, moving)), GP_APPLY(graph, forward, fixed));
    return GP_APPLY(graph, gp_find_op(graph, "irfft"), product, gp_integers(graph, gp_type_of(fixed)->shape, 3));
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const Correlands c = correlands_of(call);
    gp_value *rotation =
        expect_rows(call, LCC_ROTATIONS, 3, 3)
            ? gp_port(call, LCC_ROTATIONS)
            : reals_literal(graph, gp_type_of(c.mask)->dtype, (double[]){1, 0, 0, 0, 1, 0, 0, 0, 1}, 3, 3);
    gp_value *mask = rotated(c.mask, gp_detach(rotation), ROTATE_NEAREST);
    gp_value *square_of_sum = square_of(correlation(mask, c.target));
    gp_value *variance =
        gp_subtract(gp_multiply(c.count, correlation(square_of(mask), square_of(c.target))), square_of_sum);
    const double epsilon = gp_type_of(mask)->dtype == GP_FLOAT32 ? FLT_EPSILON : DBL_EPSILON;
    gp_value *round_off = gp_with_number(GP_MULTIPLY, square_of_sum, ROUND_OFF_EPSILONS * epsilon);
    gp_value *scores =
        gp_binary(GP_AND, c.active, gp_binary(GP_LESS, gp_binary(GP_MAXIMUM, c.least_variance, round_off), variance));
    gp_value *deviation = gp_unary(GP_SQRT, gp_where(scores, variance, gp_number(graph, 1)));
    gp_value *overlap = correlation(rotated(c.template, rotation, ROTATE_LINEAR), c.target);
    gp_set_result(call, 0, gp_where(scores, gp_divide(overlap, deviation), gp_number(graph, 0)));
}

const gp_op LCC = {
    .name = "lcc",
    .help = "The local cross-correlation of a map with a rotated template, under the template's mask, for every "
            "translation (Roseman, 2000; van Zundert and Bonvin, 2015). It is 0 where the map is flat.",
    .examples = {"lcc(" LCC_EXAMPLE ", rotation=[[0.83, -0.53, 0.17], [0.55, 0.82, -0.13], [-0.07, 0.21, 0.98]])"},
    .parameters =
        (const gp_parameter[]){LCC_PORTS(true),
                               {"rotation",
                                "[3, 3]; the identity by default. The mask's movement adds nothing to its gradient",
                                .optional = true, DIFFERENTIABLE_FLOATS},
                               LCC_SETTINGS,
                               {0}},
    .outputs = (const gp_output[]){{"score", "[Z, Y, X]"}, {0}},
    .build = build,
};
