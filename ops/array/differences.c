/* Forward differences and their transpose. Both are gathers, which fuse with what uses them. */
#include "array/array.h"
#include "common/ports.h"

#include <string.h>

enum { X, AXES };

/* Where each element of [len(axes), ...] lies. */
typedef struct {
    gp_value *place;  /* in a flattened component */
    gp_value *along;  /* its index on its component's axis */
    gp_value *last;   /* of those indices */
    gp_value *stride; /* to the next */
} Neighbours;

static gp_value *for_component(const gp_type *field, int component, gp_value *own, gp_value *of_others) {
    gp_value *components = gp_positions(gp_owner(own), field, 0);
    own = gp_broadcast(gp_cast(own, field->dtype), field->rank, field->shape);
    return of_others ? gp_where(gp_with_integer(GP_EQUAL, components, component), own, of_others) : own;
}

static Neighbours neighbours_in(const gp_call *call, const gp_type *result) {
    gp_graph *graph = gp_graph_of(call);
    const gp_type field = array_index_type(result);
    gp_type points = {field.dtype, field.rank - 1};
    memcpy(points.shape, field.shape + 1, (size_t)points.rank * sizeof *points.shape);
    Neighbours n = {0};
    for (int axis = 0; axis < points.rank; axis++) {
        gp_value *index = gp_positions(graph, &points, axis);
        n.place = n.place ? gp_add(gp_with_integer(GP_MULTIPLY, n.place, points.shape[axis]), index) : index;
    }
    int axes[GP_MAX_RANK];
    const int count = array_axes(call, AXES, points.rank, axes);
    for (int k = 0; k < count; k++) {
        n.along = for_component(&field, k, gp_positions(graph, &points, axes[k]), n.along);
        n.last = for_component(&field, k, gp_integer(graph, points.shape[axes[k]] - 1), n.last);
        n.stride = for_component(&field, k, gp_integer(graph, array_inner(&points, axes[k])), n.stride);
    }
    return n;
}

static gp_value *zero_unless(gp_value *condition, gp_value *x) {
    return gp_where(condition, x, gp_integer(gp_owner(x), 0));
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *x = gp_settle(gp_port(call, X));
    const gp_type *type = gp_type_of(x);
    int axes[GP_MAX_RANK];
    gp_type result = {type->dtype, type->rank + 1, {array_axes(call, AXES, type->rank, axes)}};
    if (result.shape[0] == 0 || result.rank > GP_MAX_RANK)
        gp_fail(graph, "it needs at least one axis, and a tensor of rank below %d", GP_MAX_RANK);
    memcpy(result.shape + 1, type->shape, (size_t)type->rank * sizeof *type->shape);
    const Neighbours n = neighbours_in(call, &result);
    gp_value *inside = gp_binary(GP_LESS, n.along, n.last);
    gp_value *next = gp_take(x, gp_add(n.place, zero_unless(inside, n.stride)));
    gp_set_result(call, 0, zero_unless(inside, gp_subtract(next, x)));
}

static void build_transpose(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *g = gp_port(call, X);
    const gp_type field = array_index_type(gp_type_of(g));
    const Neighbours n = neighbours_in(call, &field);
    gp_value *start = gp_with_integer(GP_MULTIPLY, gp_positions(graph, &field, 0), array_inner(&field, 0));
    gp_value *before = gp_add(n.place, gp_subtract(start, n.stride));
    gp_value *gained = gp_take(g, gp_where(gp_with_integer(GP_EQUAL, n.along, 0), gp_integer(graph, -1), before));
    gp_value *lost = zero_unless(gp_binary(GP_LESS, n.along, n.last), g);
    gp_set_result(call, 0, gp_reduce(GP_SUM, gp_subtract(gained, lost), 1, false));
}

static const gp_op TRANSPOSE;

/* Each op is the other's gradient. */
static void gradient(gp_call *call) {
    const gp_op *other = gp_op_of(call) == &TRANSPOSE ? &DIFFERENCES : &TRANSPOSE;
    gp_set_gradient(call, X, 0, GP_APPLY(gp_graph_of(call), other, gp_cotangent(call, 0), setting_value(call, AXES)));
}

static const gp_parameter ALONG_AXES[] = {
    X_PORT, SETTING(GP_INTEGERS, "axes", "those to take differences along; all by default", .optional = true), {0}};

static const gp_op TRANSPOSE = {"differences", .parameters = ALONG_AXES, .build = build_transpose,
                                .gradient = gradient};

const gp_op DIFFERENCES = {
    "differences",
    "Forward differences along each of some axes, as [len(axes), ...]: x[i + 1] - x[i], and 0 at the last index. "
    "norm(differences(x), axis=0) is the length of an image's gradient.",
    {"differences(x=normal(size=[6, 2, 7]), axes=[2, 0])", "differences(x=expi(normal(size=[5, 8])))"},
    ALONG_AXES,
    .build = build,
    .gradient = gradient};
