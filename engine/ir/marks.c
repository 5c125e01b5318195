#include "ir/marks.h"

#include "ir/leaves.h"

#include <stdlib.h>

gp_value *gp_mark(gp_value *x, const char *mark) {
    return graph_identity(x, IDENTITY_MARKED, mark);
}

/* An op's result has the mark that the op gave it. */
static const char *mark_of(const gp_value *value) {
    const Node *node = value->node->kind == NODE_CALL && value->same_as ? value->same_as->node : value->node;
    return node->kind == NODE_IDENTITY && node->code == IDENTITY_MARKED ? node->detail : NULL;
}

/* It keeps its own record of where it has been, as an op may be built in the midst of a graph_walk. */
void gp_trace(gp_value *x, gp_visitor *visit, void *context) {
    Arena *arena = arena_create(gp_owner(x)->scratch);
    Table seen = {.arena = arena};
    Values waiting = {0};
    PUSH(arena, waiting, x);
    while (waiting.count > 0) {
        gp_value *value = waiting.items[--waiting.count];
        if (!value || table_get_pointer(&seen, value))
            continue;
        table_set_pointer(&seen, value, value);
        const Node *node = value->node;
        if (!visit(context, value, node->kind == NODE_CALL ? node->op : NULL, mark_of(value)))
            continue;
        for (int i = 0; i < node->input_count; i++)
            PUSH(arena, waiting, node->inputs[i]);
        if (node->kind == NODE_IDENTITY && node->code == IDENTITY_TRACED)
            PUSH(arena, waiting, node->graph->values.items[strtol(node->detail, NULL, 10)]);
        if (node->kind == NODE_SLOT)
            PUSH(arena, waiting, ((const Slot *)node->detail)->marked_start);
    }
    arena_destroy(arena);
}

bool gp_is_from_caller(const gp_value *x) {
    const Slot *slot = slot_of(x);
    return gp_owner(x)->has_caller && slot && slot->kind == SLOT_ARGUMENT && slot->index >= 0;
}

static bool look_for_mark(void *found, gp_value *value, const gp_op *op, const char *mark) {
    *(bool *)found |= mark != NULL;
    return !*(bool *)found;
}

bool value_has_marked_source(gp_value *x) {
    bool found = false;
    gp_trace(x, look_for_mark, &found);
    return found;
}

gp_value *value_traced_to(gp_value *copy, gp_value *x) {
    return value_has_marked_source(x) ? graph_identity(copy, IDENTITY_TRACED, gp_printf(gp_owner(x), "%d", x->id))
                                      : copy;
}
