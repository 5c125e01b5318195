#include "graph/collect.h"

#include "graph/feed.h"
#include "graph/plan.h"

/* The detail of a collect node. */
typedef struct {
    Batches batches;
    gp_value *bodies[BATCH_KINDS];
    gp_value *captured[]; /* what each input stands for in the bodies; they differ only under at_start */
} Loop;

/* ---- Building ---- */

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
    Loop *loop = arena_alloc(graph->scratch, sizeof(Loop) + (size_t)used.count * sizeof(void *));
    *loop = (Loop){*batches, {roots[FULL_BATCH], roots[SHORT_BATCH]}};
    loop->batches.items = batches->items->actual;
    int count = 0;
    for (int i = 0; i < used.count; i++)
        if (!is_in_body(used.items[i]) && !is_number(used.items[i]))
            loop->captured[count++] = used.items[i];
    const void *detail = graph_intern(graph, loop, sizeof(Loop) + (size_t)count * sizeof(void *));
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
    return gp_is_inexact(dtype) ? gp_cast(joined, dtype) : joined;
}

Values collect_body(Arena *arena, const Node *node) {
    Values used = graph_walk(arena, ((const Loop *)node->detail)->bodies, 1, follow_body, NULL), body = {0};
    for (int i = 0; i < used.count; i++)
        if (is_in_body(used.items[i]))
            PUSH(arena, body, used.items[i]);
    return body;
}

int64_t collect_batch_count(const Node *node) {
    return batches_per_epoch(&((const Loop *)node->detail)->batches);
}

/* ---- Running ---- */

struct Collection {
    Arena *arena;
    Session *session;
    const Node *node;
    const Loop *loop;
    Table stand_ins;
    gp_value *counter, *total;
    void *counter_cell, *result; /* the last batch's, or the total so far */
    Feed *feed;
    Plan *plans[BATCH_KINDS];
    int64_t *counts[BATCH_KINDS]; /* on the device: each plan's notices, [notice, batch] */
    VECTOR(void *) bound;         /* the inputs that the plans have been recorded with */
};

static int64_t batches_of_kind(const Collection *c, BatchKind kind) {
    return kind == FULL_BATCH ? batches_item_count(&c->loop->batches) / c->loop->batches.size : 1;
}

static Target batch_target(const Collection *c, gp_value *body) {
    static const gp_function joiners[] = {
        [COLLECT_SUM] = GP_ADD, [COLLECT_MIN] = GP_MINIMUM, [COLLECT_MAX] = GP_MAXIMUM};
    if (c->node->code == COLLECT_CONCATENATE)
        return (Target){body};
    body = gp_cast(body, c->total->type.dtype);
    gp_value *is_first = gp_with_integer(GP_EQUAL, c->counter, 0);
    return (Target){gp_where(is_first, body, gp_binary(joiners[c->node->code], c->total, body)), c->total};
}

int64_t collection_batch_room(const Collection *c) {
    const Loop *loop = c->loop;
    int64_t bytes = c->node->code == COLLECT_CONCATENATE ? 0 : type_bytes(&c->node->outputs->type);
    for (int kind = 0; kind < batches_kinds(&loop->batches); kind++)
        bytes = type_bytes(&loop->bodies[kind]->type) > bytes ? type_bytes(&loop->bodies[kind]->type) : bytes;
    return bytes;
}

const void *collection_result(const Collection *c, int64_t batch, int64_t *bytes) {
    *bytes = type_bytes(&c->loop->bodies[batches_kind_at(&c->loop->batches, batch)]->type);
    return c->result;
}

static void build_plans(void *context) {
    Collection *c = context;
    Session *session = c->session;
    const Loop *loop = c->loop;
    session->graph->where = c->node->where, session->graph->label = c->node->label;
    c->result = device_allocate(session->device, c->arena, collection_batch_room(c));
    c->total = session_new_slot(session, &c->node->outputs->type, c->result);
    c->counter_cell = device_allocate(session->device, c->arena, sizeof(int64_t));
    c->counter = session_new_slot(session, &(gp_type){GP_INT64}, c->counter_cell);
    Batches batches = loop->batches;
    const Values bodies = {(gp_value **)loop->bodies, batches_kinds(&batches)};
    c->feed = feed_create(c->arena, session, &batches, c->counter, batches_per_epoch(&batches), &bodies, &c->stand_ins);
    for (int i = 0; i < c->node->input_count; i++) {
        table_set_pointer(&c->stand_ins, loop->captured[i], session_new_slot(session, &loop->captured[i]->type, NULL));
        PUSH(c->arena, c->bound, NULL);
    }
    for (int kind = 0; kind < batches_kinds(&loop->batches); kind++) {
        Target target = batch_target(c, loop->bodies[kind]);
        if (!(c->plans[kind] = plan_create(c->arena, session, &target, 1, PLAN_NESTED)))
            graph_escape(session->graph, BUILD_FAILED);
        c->counts[kind] =
            device_allocate(session->device, c->arena,
                            c->plans[kind]->notices.count * batches_of_kind(c, kind) * (int64_t)sizeof(int64_t));
    }
    if (!plans_share_scratch(c->plans, batches_kinds(&loop->batches)))
        graph_escape(session->graph, BUILD_FAILED);
}

Collection *collection_create(Arena *arena, Session *session, const Node *node) {
    Collection *c = NEW(arena, Collection);
    *c = (Collection){arena, session, node, node->detail, {.arena = arena}};
    const Table *outer = session->stand_ins;
    session->stand_ins = &c->stand_ins;
    Outcome outcome = graph_try(session->graph, build_plans, c);
    session->stand_ins = outer;
    return outcome == BUILT ? c : NULL;
}

void collection_bind(Collection *c, const Scalar *inputs) {
    for (int i = 0; i < c->node->input_count; i++) {
        if (c->bound.items[i] == inputs[i].pointer)
            continue;
        c->bound.items[i] = inputs[i].pointer;
        session_bind(c->session, table_get_pointer(&c->stand_ins, c->loop->captured[i]), inputs[i].pointer, true);
        for (int kind = 0; kind < batches_kinds(&c->loop->batches); kind++)
            c->plans[kind]->recorded_scratch = NULL;
    }
}

bool collection_run_batch(Collection *c, int64_t batch) {
    Device *device = c->session->device;
    device->ops->upload(device, c->counter_cell, &batch, sizeof batch);
    BatchKind kind = batches_kind_at(&c->loop->batches, batch);
    const int64_t batches = batches_of_kind(c, kind);
    Plan *plan = c->plans[kind];
    if (!feed_advance(c->feed, batch) || !plan_run(plan, &c->result))
        return false;
    for (int i = 0; i < plan->notices.count; i++)
        device->ops->copy(device, c->counts[kind] + i * batches + batch % batches, plan->notices.items[i].count,
                          sizeof(int64_t));
    return true;
}

/* The count of a notice over all batches. The short batch has it as another node, with the same text and place. */
static int64_t count_in_all(const Collection *c, Arena *arena, const Node *notice) {
    Device *device = c->session->device;
    int64_t total = 0, *counts = NEW_ARRAY(arena, int64_t, batches_of_kind(c, FULL_BATCH));
    for (int kind = 0; kind < batches_kinds(&c->loop->batches); kind++) {
        const int64_t batches = batches_of_kind(c, kind);
        for (int i = 0; i < c->plans[kind]->notices.count; i++) {
            const Node *other = c->plans[kind]->notices.items[i].node;
            if (other->detail != notice->detail || other->where.offset != notice->where.offset)
                continue;
            device->ops->download(device, counts, c->counts[kind] + i * batches, batches * (int64_t)sizeof *counts);
            for (int64_t batch = 0; batch < batches; batch++)
                total += counts[batch];
        }
    }
    return total;
}

bool collection_report_notices(const Collection *c) {
    Arena *arena = arena_create(c->arena);
    bool ok = true;
    for (int kind = 0; kind < batches_kinds(&c->loop->batches); kind++) {
        for (int i = 0; i < c->plans[kind]->notices.count; i++) {
            const Node *notice = c->plans[kind]->notices.items[i].node;
            ok &= notice_report(arena, notice, count_in_all(c, arena, notice));
        }
    }
    arena_destroy(arena);
    return ok;
}

bool collection_run(Collection *c, const Scalar *arguments) {
    Device *device = c->session->device;
    const Batches *batches = &c->loop->batches;
    char *out = arguments[c->node->input_count].pointer;
    collection_bind(c, arguments);
    for (int64_t batch = 0; batch < batches_per_epoch(batches); batch++) {
        if (!collection_run_batch(c, batch))
            return false;
        if (c->node->code != COLLECT_CONCATENATE)
            continue;
        int64_t bytes;
        const void *result = collection_result(c, batch, &bytes);
        device->ops->copy(device, out, result, bytes);
        out += bytes;
    }
    if (c->node->code != COLLECT_CONCATENATE)
        device->ops->copy(device, out, c->result, type_bytes(&c->node->outputs->type));
    return collection_report_notices(c);
}
