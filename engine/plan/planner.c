#include "plan/planner.h"

#include <assert.h>

Buffer *planner_buffer(Planner *planner, Item *item) {
    assert(item->holder->holder == item->holder && item->holder->value);
    item = item->holder;
    if (!item->buffer) {
        item->buffer =
            NEW_WITH(planner->lasting, Buffer, item->role == ITEM_INPUT ? BUFFER_INPUT : BUFFER_SCRATCH, item->value,
                     .bytes = type_bytes(&item->value->type), .last_step = -1, .crossed_at = -1);
    }
    return item->buffer;
}

int item_ready_level(const Item *item) {
    return item->level + (item_is_fused(item) || item->role == ITEM_KERNEL);
}

Item *planner_add_item(Planner *planner, Role role, gp_value *value, Item *input) {
    Item *item = NEW(planner->arena, Item);
    *item = (Item){.role = role, .value = value, .node = value ? value->node : NULL, .holder = item, .leader = item};
    if (input) {
        item->inputs = arena_copy(planner->arena, &input, sizeof(void *));
        item->input_count = 1;
        item->level = role == ITEM_COPY && item_follows(item, 0) ? input->level : item_ready_level(input);
        item->stored = role == ITEM_COPY;
    }
    PUSH(planner->arena, planner->items, item);
    return item;
}
