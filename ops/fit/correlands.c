#include "fit/family.h"

static const double FLAT = 1e-6; /* of the target's mean square: below this, a local variance is round-off */

static gp_value *laplacian(gp_value *x) {
    gp_graph *graph = gp_owner(x);
    gp_value *sum = gp_with_number(GP_MULTIPLY, x, -6);
    for (int axis = 0; axis < 3; axis++)
        for (int shift = -1; shift <= 1; shift += 2)
            sum = gp_add(
                sum, GP_APPLY(graph, gp_find_op(graph, "roll"), x, gp_integer(graph, shift), gp_integer(graph, axis)));
    return sum;
}

static gp_value *unless(gp_value *x, gp_value *wrong, gp_severity severity, const char *text) {
    return gp_notice(x, count_true(wrong), severity, text);
}

static gp_value *not_finite(gp_value *x) {
    return gp_unary(GP_NOT, gp_unary(GP_ISFINITE, x));
}

static gp_value *square_distances(gp_graph *graph, const gp_type *volume) {
    const gp_type places = {GP_INT64, 3, {volume->shape[0], volume->shape[1], volume->shape[2]}};
    gp_value *sum = gp_integer(graph, 0);
    for (int axis = 0; axis < 3; axis++) {
        gp_value *up = gp_positions(graph, &places, axis),
                 *down = gp_subtract(gp_integer(graph, places.shape[axis]), up);
        sum = gp_add(sum, square_of(gp_binary(GP_MINIMUM, up, down)));
    }
    return sum;
}

static void prepare_target(const gp_call *call, Correlands *c) {
    gp_value *target = gp_port(call, LCC_TARGET), *top = gp_reduce(GP_MAX, gp_detach(target), GP_ALL_AXES, false);
    top = unless(top, not_finite(target), GP_ERROR, "the target has {} voxel(s) that are not finite");
    top =
        unless(top, gp_with_number(GP_LESS_EQUAL, top, 0), GP_ERROR, "the target is empty: its maximum is not above 0");
    target = gp_divide(target, top);
    c->active = gp_binary(GP_LESS, gp_number(gp_graph_of(call), gp_real_setting(call, LCC_THRESHOLD)), target);
    c->target = gp_integer_setting(call, LCC_LAPLACE) ? laplacian(target) : target;
}

static void prepare_mask(const gp_call *call, Correlands *c) {
    gp_value *mask = gp_port(call, LCC_MASK), *inside = gp_with_number(GP_NOT_EQUAL, mask, 0);
    gp_value *squares = gp_multiply(square_distances(gp_graph_of(call), gp_type_of(mask)), inside);
    gp_value *count = gp_cast(count_true(inside), gp_type_of(mask)->dtype);
    gp_value *ball = gp_integer(gp_graph_of(call), (int64_t)grid_radius(c->grid) * grid_radius(c->grid));
    count = unless(count, gp_binary(GP_OR, gp_with_number(GP_LESS, mask, 0), not_finite(mask)), GP_ERROR,
                   "the mask has {} weight(s) that are negative or not finite");
    count = unless(count, gp_with_number(GP_EQUAL, count, 0), GP_ERROR, "the mask is empty");
    c->count =
        unless(count, gp_binary(GP_LESS, ball, squares), GP_WARNING,
               "the model is too large for the box: {} voxel(s) of its mask lie outside the largest ball that fits, "
               "and are cut off when it is rotated");
    c->mask = mask;
    c->square_extent = gp_reduce(GP_MAX, squares, GP_ALL_AXES, false);
}

static void prepare_template(const gp_call *call, Correlands *c) {
    gp_value *template = gp_port(call, LCC_TEMPLATE), *inside = gp_with_number(GP_NOT_EQUAL, c->mask, 0);
    gp_value *weighted = gp_multiply(gp_integer_setting(call, LCC_LAPLACE) ? laplacian(template) : template, c->mask);
    gp_value *centred = gp_multiply(gp_subtract(weighted, gp_divide(sum_of(weighted), c->count)), inside);
    gp_value *variance = gp_divide(sum_of(square_of(centred)), c->count);
    gp_value *flat = gp_binary(GP_AND, gp_cast(c->count, GP_BOOL),
                               gp_binary(GP_OR, gp_with_number(GP_EQUAL, variance, 0), not_finite(variance)));
    variance = unless(variance, flat, GP_ERROR, "the template is flat within the mask, or is not finite");
    c->template = gp_divide(gp_multiply(c->mask, centred), gp_unary(GP_SQRT, variance));
}

Correlands correlands_of(const gp_call *call) {
    Correlands c = {expect_volume(call, LCC_TARGET)};
    expect_shape(call, LCC_TEMPLATE, 3, port_type(call, LCC_TARGET)->shape);
    expect_shape(call, LCC_MASK, 3, port_type(call, LCC_TARGET)->shape);
    prepare_target(call, &c);
    prepare_mask(call, &c);
    prepare_template(call, &c);
    gp_value *power = gp_with_number(GP_MULTIPLY, sum_of(square_of(gp_detach(c.target))), FLAT / grid_voxels(c.grid));
    c.least_variance = gp_multiply(gp_multiply(c.count, sum_of(square_of(c.mask))), power);
    return c;
}
