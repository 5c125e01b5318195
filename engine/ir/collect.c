#include "ir/collect.h"

#include "core/type.h"
#include "ir/walk.h"

#include <assert.h>

static bool is_number(const gp_value *value) {
    return value->on_host && gp_size(&value->type) == 1 && !gp_is_complex(value->type.dtype);
}

static bool is_in_body(const gp_value *value) {
    return (value->depends & ON_ITEM) || value->inline_cost;
}

static void follow_body(void *context, gp_value *value, Arena *arena, Values *next) {
    if (is_in_body(value))
        follow_actual_inputs(NULL, value, arena, next);
}

static void check_body(gp_value *body, const gp_value *first, Joining joining) {
    Graph *graph = gp_owner(body);
    bool joins = joining == COLLECT_CONCATENATE;
    if (joins && body->type.rank == 0)
        gp_fail(graph, "collect joins batches along axis 0, which one number lacks; give 'reduce', or write x[None]");
    if (gp_is_complex(body->type.dtype) && !joins && joining != COLLECT_SUM)
        gp_fail(graph, "complex numbers have no order; take abs(), real() or imag() first");
    gp_type type = body->type;
    type.shape[0] = joins ? first->type.shape[0] : type.shape[0];
    if (type.dtype != first->type.dtype || !type_same_shape(&type, &first->type))
        gp_fail(graph, "collect gets %s from a full batch and %s from the last; %s",
                type_text(graph->scratch, &first->type), type_text(graph->scratch, &body->type),
                joins ? "only axis 0 may differ" : "reduce over the batch's own axis first, as in sum(x, axis=0)");
}

/* Sums are kept in double precision, so that their error does not grow with the number of batches. */
static gp_dtype sum_dtype(gp_dtype dtype) {
    return gp_is_complex(dtype) ? GP_COMPLEX128 : gp_is_inexact(dtype) ? GP_FLOAT64 : GP_INT64;
}

static gp_type joined_type(const Batches *batches, gp_value *const *bodies, Joining joining) {
    gp_type type = bodies[FULL_BATCH]->type;
    if (joining == COLLECT_SUM)
        type.dtype = sum_dtype(type.dtype);
    if (joining != COLLECT_CONCATENATE)
        return type;
    if (__builtin_mul_overflow(type.shape[0], batches_item_count(batches) / batches->size, &type.shape[0]))
        type.shape[0] = -1;
    else if (batches_size(batches, SHORT_BATCH))
        type.shape[0] += bodies[SHORT_BATCH]->type.shape[0];
    return type;
}

static gp_value *add_node(const Batches *batches, gp_value *const *bodies, Joining joining) {
    Graph *graph = gp_owner(batches->items);
    gp_value *roots[BATCH_KINDS] = {0};
    for (int kind = 0; kind < batches_kinds(batches); kind++)
        roots[kind] = bodies[kind]->actual;
    Values used = graph_walk(graph->scratch, roots, batches_kinds(batches), follow_body, NULL);
    CollectLoop *loop = arena_alloc(graph->scratch, sizeof(CollectLoop) + (size_t)(used.count + 1) * sizeof(void *));
    *loop = (CollectLoop){*batches, {roots[FULL_BATCH], roots[SHORT_BATCH]}};
    loop->batches.items = batches->items->actual;
    int count = 0;
    FOR_EACH (gp_value *value, used)
        if (!is_in_body(value) && !is_number(value))
            loop->captured[count++] = value;
    bool needs_items = batches->items->depends; /* the result is then no constant either */
    for (int i = 0; i < count; i++)
        needs_items &= loop->captured[i] != loop->batches.items;
    if (needs_items)
        loop->captured[count++] = loop->batches.items;
    const void *detail = graph_intern(graph, loop, sizeof(CollectLoop) + (size_t)count * sizeof(void *));
    return graph_primitive(graph, (NodeKey){NODE_COLLECT, joining, detail, NULL, loop->captured, count},
                           &(Result){joined_type(batches, bodies, joining)});
}

gp_value *graph_collect(const Batches *batches, gp_value *const *bodies, Joining joining) {
    Graph *graph = gp_owner(batches->items);
    for (int kind = 0; kind < batches_kinds(batches); kind++)
        check_body(bodies[kind], bodies[FULL_BATCH], joining);
    gp_type type = joined_type(batches, bodies, joining);
    if (batches_item_count(batches) == 0 && (joining == COLLECT_MIN || joining == COLLECT_MAX))
        gp_fail(graph, "there are no items, so there is no least or greatest value");
    gp_value *joined = batches_item_count(batches) ? add_node(batches, bodies, joining) : gp_full(graph, &type, 0);
    gp_dtype dtype = bodies[FULL_BATCH]->type.dtype;
    if (!gp_is_inexact(dtype))
        return joined;
    joined = gp_cast(joined, dtype);
    const NodeKey key = {NODE_COLLECTED, joined->id, .inputs = bodies, .input_count = 1};
    return graph_primitive(graph, key, &(Result){joined->type, false, joined});
}

Values collect_body(Arena *arena, const Node *node) {
    assert(node->kind == NODE_COLLECT);
    Values used = graph_walk(arena, ((const CollectLoop *)node->detail)->bodies, 1, follow_body, NULL);
    Values body = {0};
    FOR_EACH (gp_value *value, used)
        if (is_in_body(value))
            PUSH(arena, body, value);
    return body;
}

int64_t collect_batch_count(const Node *node) {
    assert(node->kind == NODE_COLLECT);
    return batches_per_epoch(&((const CollectLoop *)node->detail)->batches);
}

int64_t collect_batch_bytes(const Node *node, int64_t batch) {
    const CollectLoop *loop = node->detail;
    const gp_value *body = loop->bodies[batches_shard(&loop->batches, batch, 0).kind];
    return type_bytes(node->code == COLLECT_CONCATENATE ? &body->type : &node->outputs->type);
}
