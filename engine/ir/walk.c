#include "ir/walk.h"

#include "ir/elementwise.h"
#include "ir/leaves.h"
#include "ir/marks.h"

Values graph_walk(Arena *arena, gp_value *const *roots, int count, Follow follow, void *context) {
    Values order = {0};
    Values next = {0};
    if (count == 0)
        return order;
    typedef struct {
        gp_value *value;
        bool expanded;
    } Pending;
    VECTOR(Pending) stack = {0};
    int visit = ++gp_owner(roots[0])->visits;
    for (int i = count - 1; i >= 0; i--)
        PUSH(arena, stack, (Pending){roots[i], false});
    while (stack.count > 0) {
        Pending pending = stack.items[--stack.count];
        if (pending.expanded) {
            PUSH(arena, order, pending.value);
        } else if (pending.value->visit != visit) {
            pending.value->visit = visit;
            PUSH(arena, stack, (Pending){pending.value, true});
            for (follow(context, pending.value, arena, &next); next.count > 0; next.count--)
                PUSH(arena, stack, (Pending){LAST(next), false});
        }
    }
    return order;
}

void follow_actual_inputs(void *context, gp_value *value, Arena *arena, Values *next) {
    for (int i = 0; i < value->node->input_count; i++)
        if (value->node->inputs[i])
            PUSH(arena, *next, value->node->inputs[i]->actual);
}

static void follow_newer(void *oldest, gp_value *value, Arena *arena, Values *next) {
    for (int i = 0; value->id > *(const int *)oldest && i < value->node->input_count; i++)
        if (value->node->inputs[i])
            PUSH(arena, *next, value->node->inputs[i]);
}

bool graph_leads_to(gp_value *y, const gp_value *x) {
    Arena *arena = arena_create(gp_owner(y)->scratch);
    graph_walk(arena, &y, 1, follow_newer, &(int){x->id});
    arena_destroy(arena);
    return x->visit == gp_owner(y)->visits;
}

gp_value *graph_argument_or_passed(gp_value *y, gp_value *x) {
    while (value_is_argument(x) && !graph_leads_to(y, x))
        x = x->node->inputs[0];
    return x;
}

static void follow_varying(void *context, gp_value *value, Arena *arena, Values *next) {
    if (value->depends & (ON_VARIABLE | ON_STEP))
        follow_actual_inputs(context, value, arena, next);
}

static gp_value *copy_at_start(gp_value *value, const Table *copies) {
    const Node *node = value->node;
    Graph *graph = node->graph;
    if (!(value->depends & (ON_VARIABLE | ON_STEP)))
        return value;
    if (node->kind == NODE_SLOT)
        return slot_of(value)->kind == SLOT_STEP
                   ? gp_integer(graph, 0)
                   : graph_slot_as(graph, (Slot){SLOT_START, slot_of(value)->index, slot_of(value)->marked_start},
                                   &value->type, false);

    gp_value **inputs = NEW_ARRAY(graph->scratch, gp_value *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = node->inputs[i] ? table_get_pointer(copies, node->inputs[i]->actual) : NULL;
    Result *results = NEW_ARRAY(graph->scratch, Result, node->output_count);
    for (int i = 0; i < node->output_count; i++)
        results[i] = (Result){node->outputs[i].type, node->outputs[i].weak, NULL};
    NodeKey key = {node->kind, node->code, node->detail, node->op, inputs, node->input_count};
    return node->op ? &graph_add(graph, key, results, node->output_count)->outputs[value - node->outputs]
                    : graph_primitive(graph, key, results);
}

gp_value *graph_at_start(gp_value *x) {
    Arena *scratch = gp_owner(x)->scratch;
    Values order = graph_walk(scratch, &x->actual, 1, follow_varying, NULL);
    Table copies = {.arena = scratch};
    FOR_EACH (gp_value *value, order)
        table_set_pointer(&copies, value, copy_at_start(value, &copies));
    return gp_detach(value_traced_to(graph_cast(table_get_pointer(&copies, x->actual), x->type.dtype, x->weak), x));
}
