#include "ir/layout.h"

#include "core/type.h"
#include "ir/elementwise.h"
#include "ir/leaves.h"

enum { WORTH_A_PARTIAL_READ = 1 << 16 }; /* elements */

static void identity_map(int rank, AxisMap *map) {
    for (int axis = 0; axis < rank; axis++)
        map[axis] = (AxisMap){axis, 0, 1};
}

/* A view of part of a file reads only that part. Returns the same view of a smaller read, or NULL. */
static gp_value *narrow_read(gp_value *x, const gp_type *type, const AxisMap *map) {
    if (x->node->kind != NODE_READ || gp_size(&x->type) < WORTH_A_PARTIAL_READ || gp_size(type) == 0)
        return NULL;
    FileWindow reading = *(const FileWindow *)x->node->detail;
    Window *window = &reading.window;
    AxisMap rest[GP_MAX_RANK] = {0};
    for (int axis = 0; axis < x->type.rank; axis++) {
        int64_t count = map[axis].axis < 0 ? 1 : type->shape[map[axis].axis];
        int64_t step = map[axis].step;
        int64_t flipped = step < 0 ? count - 1 : 0;
        window->start[axis] += (map[axis].start + flipped * step) * window->step[axis];
        window->step[axis] *= count == 1 ? 1 : step < 0 ? -step : step;
        window->count[axis] = count;
        rest[axis] = (AxisMap){map[axis].axis, flipped, step < 0 ? -1 : 1};
    }
    Result part = {type_make(type->dtype, x->type.rank, window->count)};
    if (gp_size(&part.type) == gp_size(&x->type))
        return NULL;
    NodeKey key = {NODE_READ, .detail = graph_intern(gp_owner(x), &reading, sizeof reading)};
    return graph_view(graph_primitive(gp_owner(x), key, &part), type->rank, type->shape, rest);
}

static gp_value *pick_literal(gp_value *x, const gp_type *type, const AxisMap *map) {
    const char *data = gp_size(type) == 1 ? literal_data(x) : NULL;
    if (!data)
        return NULL;
    int64_t place = 0;
    for (int axis = 0; axis < x->type.rank; axis++)
        place = place * x->type.shape[axis] + map[axis].start;
    return graph_literal(gp_owner(x), type, data + place * gp_dtype_size(type->dtype), x->weak);
}

static void check_rank(Graph *graph, int rank) {
    if (rank > GP_MAX_RANK)
        gp_fail(graph, "a tensor of rank %d is beyond the limit of %d", rank, GP_MAX_RANK);
}

gp_value *graph_view(gp_value *x, int rank, const int64_t *shape, const AxisMap *map) {
    Graph *graph = gp_owner(x);
    check_rank(graph, rank);
    Result result = {type_make(x->type.dtype, rank, shape), x->weak};
    AxisMap plain[GP_MAX_RANK] = {0};
    bool identity = type_same_shape(&x->type, &result.type);
    for (int axis = 0; axis < x->type.rank; axis++) {
        bool moves = map[axis].axis >= 0 && shape[map[axis].axis] != 1;
        plain[axis] = moves ? map[axis] : (AxisMap){-1, map[axis].start, 0};
        identity &= moves ? map[axis].axis == axis && map[axis].step == 1 : x->type.shape[axis] == 1;
    }
    if (identity)
        return x;
    if (type_within_limits(&result.type) && !(result.same_as = pick_literal(x, &result.type, plain)))
        result.same_as = narrow_read(x->actual, &result.type, plain);
    NodeKey key = {NODE_VIEW, 0, graph_intern(graph, plain, (size_t)x->type.rank * sizeof *plain), NULL, &x, 1};
    return graph_primitive(graph, key, &result);
}

gp_value *gp_broadcast(gp_value *x, int rank, const int64_t *shape) {
    check_rank(gp_owner(x), rank);
    AxisMap map[GP_MAX_RANK];
    for (int axis = 0; axis < x->type.rank; axis++) {
        int target = axis + rank - x->type.rank;
        if (target < 0 || (x->type.shape[axis] != 1 && x->type.shape[axis] != shape[target])) {
            gp_type wanted = type_make(x->type.dtype, rank, shape);
            gp_fail(gp_owner(x), "shape %s cannot be broadcast to %s", gp_shape_text(x),
                    type_shape_text(gp_owner(x)->scratch, &wanted));
        }
        map[axis] = (AxisMap){x->type.shape[axis] == 1 ? -1 : target, 0, 1};
    }
    return graph_view(x, rank, shape, map);
}

void gp_broadcast_together(gp_value **values, int count) {
    int rank = 0;
    for (int i = 0; i < count; i++)
        rank = MAX(values[i]->type.rank, rank);
    int64_t shape[GP_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        const gp_value *decided_by = NULL;
        shape[axis] = 1;
        for (int i = 0; i < count; i++) {
            int own = axis - rank + values[i]->type.rank;
            int64_t length = own < 0 ? 1 : values[i]->type.shape[own];
            if (length != 1 && decided_by && length != shape[axis])
                gp_fail(gp_owner(decided_by), "shapes %s and %s cannot be broadcast together",
                        gp_shape_text(decided_by), gp_shape_text(values[i]));
            if (length != 1) {
                shape[axis] = length;
                decided_by = values[i];
            }
        }
    }
    for (int i = 0; i < count; i++)
        values[i] = gp_broadcast(values[i], rank, shape);
}

gp_value *gp_transpose(gp_value *x, const int *order) {
    AxisMap map[GP_MAX_RANK];
    int64_t shape[GP_MAX_RANK];
    identity_map(x->type.rank, map);
    for (int axis = 0; axis < x->type.rank; axis++) {
        map[order[axis]].axis = axis;
        shape[axis] = x->type.shape[order[axis]];
    }
    return graph_view(x, x->type.rank, shape, map);
}

gp_value *gp_slice(gp_value *x, int axis, int64_t start, int64_t step, int64_t count) {
    AxisMap map[GP_MAX_RANK];
    gp_type type = x->type;
    identity_map(type.rank, map);
    map[axis] = (AxisMap){axis, start, step};
    type.shape[axis] = count;
    return graph_view(x, type.rank, type.shape, map);
}

/* Whether the shapes differ only by axes of length 1; if so, fills `map`. */
static bool match_axes(const gp_type *from, const gp_type *to, AxisMap *map) {
    int target = 0;
    for (int axis = 0; axis < from->rank; axis++) {
        map[axis] = (AxisMap){-1, 0, 1};
        if (from->shape[axis] == 1)
            continue;
        while (target < to->rank && to->shape[target] == 1)
            target++;
        if (target == to->rank || to->shape[target] != from->shape[axis])
            return false;
        map[axis].axis = target++;
    }
    return true;
}

gp_value *gp_reshape(gp_value *x, int rank, const int64_t *shape) {
    Graph *graph = gp_owner(x);
    check_rank(graph, rank);
    Result result = {type_make(x->type.dtype, rank, shape), x->weak};
    if (!type_within_limits(&result.type) || gp_size(&result.type) != gp_size(&x->type))
        gp_fail(graph, "shape %s cannot be reshaped to %s", gp_shape_text(x),
                type_shape_text(graph->scratch, &result.type));
    if (type_same_shape(&x->type, &result.type))
        return x;
    /* A reshape needs its input in memory. A view does not, so what is not stored anyway stays a view. */
    AxisMap map[GP_MAX_RANK];
    bool unstored = x->actual->node->kind == NODE_VIEW || x->actual->inline_cost || gp_size(&x->type) == 1;
    if (unstored && match_axes(&x->type, &result.type, map))
        return graph_view(x, rank, shape, map);
    return graph_primitive(graph, (NodeKey){NODE_RESHAPE, .inputs = &x, .input_count = 1}, &result);
}

gp_value *gp_take(gp_value *x, gp_value *index) {
    Result result = {index->type, x->weak};
    result.type.dtype = x->type.dtype;
    if (gp_size(&x->type) == 0)
        return gp_full(gp_owner(x), &result.type, 0);
    return graph_primitive(gp_owner(x), (NodeKey){NODE_TAKE, .inputs = (gp_value *[]){x, index}, .input_count = 2},
                           &result);
}

gp_value *gp_embed(gp_value *x, const int64_t *shape, const int64_t *start, const int64_t *step) {
    Graph *graph = gp_owner(x);
    gp_type space = type_make(GP_INT64, x->type.rank, shape);
    if (type_within_limits(&space) && gp_size(&space) <= INT32_MAX / 4)
        space.dtype = GP_INT32;
    gp_value *index = gp_cast(gp_integer(graph, 0), space.dtype);
    gp_value *inside = NULL;
    AxisMap back[GP_MAX_RANK];
    int64_t stride = 1;
    for (int axis = space.rank - 1; axis >= 0; stride *= x->type.shape[axis--]) {
        back[axis] = (AxisMap){axis, start[axis], step[axis]};
        int64_t count = x->type.shape[axis];
        gp_value *place = gp_positions(graph, &space, axis);
        if (count != shape[axis] || step[axis] != 1) {
            gp_value *offset = gp_with_integer(GP_SUBTRACT, place, start[axis]);
            place = step[axis] == 1 ? offset : gp_with_integer(GP_FLOOR_DIVIDE, offset, step[axis]);
            gp_value *hit = gp_binary(GP_AND, gp_binary(GP_LESS_EQUAL, gp_integer(graph, 0), place),
                                      gp_with_integer(GP_LESS, place, count));
            if (step[axis] != 1)
                hit = gp_binary(GP_AND, hit,
                                gp_binary(GP_EQUAL, gp_with_integer(GP_MULTIPLY, place, step[axis]), offset));
            inside = inside ? gp_binary(GP_AND, inside, hit) : hit;
        }
        index = axis == space.rank - 1 ? place : gp_add(index, gp_with_integer(GP_MULTIPLY, place, stride));
    }
    if (!inside)
        return x;
    gp_value *taken = gp_take(x, gp_where(inside, index, gp_integer(graph, -1)));
    NodeKey key = {NODE_EMBED, 0, graph_intern(graph, back, (size_t)space.rank * sizeof *back), NULL, &x, 1};
    return graph_primitive(graph, key, &(Result){taken->type, taken->weak, taken});
}

gp_value *gp_reduce(gp_reduction reduction, gp_value *x, uint32_t axes, bool keepdims) {
    Graph *graph = gp_owner(x);
    if (gp_is_complex(x->type.dtype) && reduction != GP_SUM)
        gp_fail(graph, "complex numbers have no order; take abs(), real() or imag() first");
    if (gp_is_complex(x->type.dtype))
        return gp_complex(gp_reduce(GP_SUM, gp_real(x), axes, keepdims), gp_reduce(GP_SUM, gp_imag(x), axes, keepdims));
    if (reduction == GP_SUM && !gp_is_inexact(x->type.dtype))
        x = graph_cast(x, GP_INT64, x->weak);

    Result result = {{x->type.dtype}, x->weak};
    Reduce reduce = {.reduction = reduction, .axes = 0};
    int64_t reduced = 1;
    for (int axis = 0; axis < x->type.rank; axis++) {
        bool gone = axes >> axis & 1;
        if (!gone || keepdims)
            result.type.shape[result.type.rank++] = gone ? 1 : x->type.shape[axis];
        if (gone && x->type.shape[axis] != 1) {
            reduce.axes |= 1U << axis;
            reduced *= x->type.shape[axis];
        }
    }
    if (reduction == GP_SUM && gp_sum_dtype(x, reduced) != x->type.dtype)
        return gp_reduce(GP_SUM, gp_cast(x, gp_sum_dtype(x, reduced)), axes, keepdims);
    if (reduced == 0 && reduction != GP_SUM)
        gp_fail(graph, "an empty axis has no least or greatest element: the shape is %s", gp_shape_text(x));
    if (gp_size(&x->type) == 0)
        return gp_full(graph, &result.type, 0);
    if (reduced == 1)
        return gp_reshape(x, result.type.rank, result.type.shape);
    return graph_primitive(graph, (NodeKey){NODE_REDUCE, reduce.code, .inputs = &x, .input_count = 1}, &result);
}
