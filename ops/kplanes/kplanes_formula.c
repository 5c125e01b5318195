/* `kplanes` written out in other ops, by the conventions of kernels/kplanes/cell.h. */
#include "common/formulas.h"
#include "kplanes/family.h"

/* Each is [B, T, 3]: by point, rotation and plane. */
typedef struct {
    gp_value *lower, *upper; /* nodes */
    gp_value *share;         /* of the upper one, with a last axis for the channels */
} Span;

/* `axes` are the coordinates that the three planes have along this side. */
static Span span_at(gp_value *rotated, const int64_t axes[3], int64_t nodes) {
    gp_graph *graph = gp_owner(rotated);
    const int64_t *shape = gp_type_of(rotated)->shape;
    const int64_t last = nodes - 1;
    gp_value *coordinate = take_along(rotated, gp_integers(graph, axes, 3), 2);
    gp_value *index = gp_with_number(GP_MULTIPLY, gp_with_integer(GP_ADD, coordinate, 1), (double)last / 2);
    index = gp_where(gp_with_integer(GP_LESS, index, last), index, gp_integer(graph, last));
    index = gp_where(gp_with_integer(GP_LESS_EQUAL, index, 0), gp_integer(graph, 0), index);
    gp_value *lower = gp_with_integer(GP_MINIMUM, gp_cast(index, GP_INT64), last > 0 ? last - 1 : 0);
    gp_value *share = RESHAPED(gp_subtract(index, lower), shape[0], shape[1], 3, 1);
    return (Span){lower, gp_with_integer(GP_ADD, lower, last > 0), share};
}

static gp_value *between(gp_value *lower, gp_value *upper, gp_value *share) {
    return gp_add(lower, gp_multiply(share, gp_subtract(upper, lower)));
}

/* [B, T C], from the rotated points [B, T, 3]. */
static gp_value *features_of_scale(gp_value *rotated, gp_value *planes) {
    const int64_t *shape = gp_type_of(planes)->shape;
    const int64_t rotations = shape[0] / 3;
    const Span columns = span_at(rotated, (int64_t[]){0, 2, 1}, shape[2]);
    const Span rows = span_at(rotated, (int64_t[]){1, 0, 2}, shape[1]);
    gp_value *nodes = RESHAPED(planes, shape[0] * shape[1] * shape[2], shape[3]);
    gp_value *plane = RESHAPED(arange_of(gp_owner(planes), GP_INT64, shape[0]), rotations, 3);
    gp_value *along_rows[2];
    for (int k = 0; k < 2; k++) {
        gp_value *row = gp_add(gp_with_integer(GP_MULTIPLY, plane, shape[1]), k ? rows.upper : rows.lower);
        gp_value *start = gp_with_integer(GP_MULTIPLY, row, shape[2]);
        along_rows[k] = between(take_along(nodes, gp_add(start, columns.lower), 0),
                                take_along(nodes, gp_add(start, columns.upper), 0), columns.share);
    }
    gp_value *reads = between(along_rows[0], along_rows[1], rows.share);
    gp_value *product = gp_multiply(gp_multiply(slice_at(reads, 2, 0), slice_at(reads, 2, 1)), slice_at(reads, 2, 2));
    return RESHAPED(product, gp_type_of(rotated)->shape[0], rotations * shape[3]);
}

gp_value *kplanes_formula(const gp_call *call, gp_value *points, gp_value *rotations, int planes) {
    const int scales = gp_count(call, planes);
    gp_value *terms = gp_multiply(RESHAPED(points, gp_type_of(points)->shape[0], 1, 1, 3), rotations);
    gp_value *rotated = gp_reduce(GP_SUM, terms, 1U << 3, false);
    gp_value *features = NULL;
    for (int scale = 0; scale < scales; scale++) {
        gp_value *own = features_of_scale(rotated, gp_port_at(call, planes, scale));
        const int64_t *shape = gp_type_of(own)->shape;
        own = gp_embed(own, (int64_t[]){shape[0], scales * shape[1]}, (int64_t[]){0, scale * shape[1]},
                       (int64_t[]){1, 1});
        features = features ? gp_add(features, own) : own;
    }
    return features;
}
