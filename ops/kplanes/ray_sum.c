#include "kplanes/family.h"

enum { DENSITY, POINTS, SAMPLES };

static gp_value *is_within(gp_value *points, int axis, const int64_t *shape) {
    gp_value *coordinate = gp_reshape(gp_slice(points, 1, axis, 1, 1), 2, shape);
    return gp_with_integer(GP_LESS_EQUAL, gp_unary(GP_ABS, coordinate), 1);
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *density = gp_port(call, DENSITY), *points = gp_port(call, POINTS);
    int64_t count = expect_rows(call, POINTS, ANY_LENGTH, 3), samples = gp_integer_setting(call, SAMPLES);
    if (gp_type_of(density)->rank != 1 || gp_type_of(density)->shape[0] != count)
        gp_fail(graph, "'density' has shape %s, but needs one value for each of the %" PRId64 " points",
                gp_shape_text(density), count);
    if (count % samples != 0)
        gp_fail(graph, "%" PRId64 " points are not a whole number of rays of %" PRId64 " samples", count, samples);
    const int64_t shape[] = {count / samples, samples};
    gp_value *inside = gp_binary(GP_AND, is_within(points, 0, shape), is_within(points, 1, shape));
    gp_value *sums = gp_reduce(GP_SUM, gp_where(inside, gp_reshape(density, 2, shape), gp_integer(graph, 0)), 2, false);
    gp_value *broken = gp_reduce(GP_SUM, gp_unary(GP_NOT, gp_unary(GP_ISFINITE, points)), GP_ALL_AXES, false);
    gp_set_result(call, 0,
                  gp_notice(gp_with_number(GP_MULTIPLY, sums, 2 / (double)(samples - 1)), broken, GP_ERROR,
                            "{} coordinate(s) of the points are not finite"));
}

const gp_op RAY_SUM = {
    .name = "ray_sum",
    .help = "Line integrals: 2 / (S - 1) times the sum of each ray's densities, over its samples with |x| <= 1 and "
            "|y| <= 1.",
    .examples = {"ray_sum(density=normal(size=[12]), points=uniform(-1.3, 1.3, [12, 3]), samples=4)"},
    .parameters =
        (const gp_parameter[]){
            [DENSITY] = {"density", "[B S]", DIFFERENTIABLE_FLOATS},
            [POINTS] = {"points", "[B S, 3], as rays gives them; their gradient is 0", DIFFERENTIABLE_FLOATS},
            [SAMPLES] = {"samples", "S, the points on a ray", GP_INTEGER, .min = 2, .max = 1 << 20},
            {0}},
    .outputs = (const gp_output[]){{"values", "[B]"}, {0}},
    .build = build,
};
