#include "plan/fusion.h"

#include "plan/components.h"

#include <assert.h>
#include <limits.h>

enum { MOST_OPERATIONS = 128 }; /* NVRTC's time grows faster than a kernel's length */

static const gp_type *space_of(const Item *item) {
    return item->role == ITEM_REDUCE ? &item->inputs[0]->value->type : &item->value->type;
}

/* A point that need not be stored moves as late as it can, to join its users. */
static void sink(Planner *planner) {
    for (int i = 0; i < planner->items.count; i++)
        if (planner->items.items[i]->role == ITEM_POINT && !planner->items.items[i]->stored)
            planner->items.items[i]->level = INT_MAX;
    for (int i = planner->items.count - 1; i >= 0; i--) {
        const Item *item = planner->items.items[i];
        for (int k = 0; item_is_fused(item) && k < item->input_count; k++)
            if (item_follows(item, k) && !item->inputs[k]->stored && item->level < item->inputs[k]->level)
                item->inputs[k]->level = item->level;
    }
}

static Item *leader_of(Item *item) {
    while (item->leader != item)
        item = item->leader = item->leader->leader;
    return item;
}

static void unite(Item *a, Item *b) {
    assert(a->level == b->level); /* so no edge can lead out of a kernel and back in */
    leader_of(a)->leader = leader_of(b);
}

/* Unites the items of one level that ask with the same `shared`. */
static void unite_siblings(Table *firsts, Item *item, const void *shared) {
    const uintptr_t key[] = {(uintptr_t)shared, (uintptr_t)item->level};
    TableEntry *entry = table_entry(firsts, key, sizeof key);
    if (!entry->value)
        entry->value = item;
    else if (!shared || type_same_shape(space_of(entry->value), space_of(item)))
        unite(item, entry->value);
}

static void connect(Planner *planner) {
    Table firsts = {.arena = planner->arena};
    FOR_EACH (Item *item, planner->items) {
        if (!item_is_fused(item))
            continue;
        if (gp_size(space_of(item)) == 1)
            unite_siblings(&firsts, item, NULL);
        for (int k = 0; k < item->input_count; k++) {
            Item *input = item->inputs[k];
            if (item_follows(item, k) && input->level == item->level)
                unite(item, input);
            while (input->role == ITEM_INLINE && input->input_count == 1 && input->node->kind != NODE_VIEW)
                input = input->inputs[0];
            if (input->role != ITEM_INLINE && input->role != ITEM_NUMBER &&
                type_same_shape(&input->value->type, space_of(item)))
                unite_siblings(&firsts, item, input);
        }
    }
}

static void find_fields(Planner *planner) {
    FOR_EACH (Item *item, planner->items) {
        if (!item_changes_components(item))
            continue;
        const gp_type points = components_points(&item->value->type);
        leader_of(item)->points = arena_copy(planner->arena, &points, sizeof points);
    }
}

static int operations_of(const Item *item) {
    int operations = 1 + (item->input_count > 2); /* which also keeps a kernel's arguments within 4 KiB */
    for (int k = 0; k < item->input_count; k++)
        operations += item->inputs[k]->cost;
    return operations;
}

/* Among the axes of `space`, which are the last of the item's own. */
static uint32_t reduced_axes(const Item *item, const gp_type *space) {
    return item->role == ITEM_REDUCE ? (Reduce){.code = item->node->code}.axes >> (space_of(item)->rank - space->rank)
                                     : 0;
}

/* Whether a point's components can be combined first. For floats that would change the order of the additions. */
static bool reduces_by_points(const Item *item, const gp_type *points) {
    return gp_size(points) == gp_size(space_of(item)) ||
           (!gp_is_inexact(item->value->type.dtype) && ((Reduce){.code = item->node->code}.axes & 1) &&
            reduced_axes(item, points));
}

/* A kernel has one set of reduced axes, and reduces one value at each point. Another reduction goes in a kernel to the
 * side. */
static bool goes_aside(const Item *item, const Item *leader) {
    if (item->role != ITEM_REDUCE)
        return false;
    const FusionGroup *open = leader->open_group;
    return (leader->points && !reduces_by_points(item, leader->points)) ||
           (open && open->reduced_axes && open->reduced_axes != reduced_axes(item, open->space));
}

static void join_group(Planner *planner, Item *item) {
    assert(!item->group);
    Item *leader = leader_of(item);
    const bool aside = goes_aside(item, leader);
    const bool by_components = leader->points && !aside;
    const gp_type *space = by_components ? leader->points : item_is_fused(item) ? space_of(item) : NULL;
    const uint32_t axes = reduced_axes(item, space);
    FusionGroup **group = aside ? &leader->side_group : &leader->open_group;
    if (aside && *group && ((*group)->reduced_axes != axes || !type_same_shape((*group)->space, space)))
        *group = NULL;
    int operations = item_is_fused(item) ? operations_of(item) : 0;
    if (!*group || (*group)->operations + operations > MOST_OPERATIONS)
        *group = NEW_WITH(planner->arena, FusionGroup, .space = space, .by_components = by_components);
    item->group = *group;
    item->group->operations += operations;
    item->group->reduced_axes |= axes;
    PUSH(planner->arena, item->group->items, item);
    for (int k = 0; item_is_fused(item) && k < item->input_count; k++)
        if (item_follows(item, k) && item->inputs[k]->group != item->group)
            item->inputs[k]->stored = true;
}

/* Depth first from the targets, so that a value is used soon after it is made. Slots are overwritten last. */
static void schedule(Planner *planner) {
    typedef struct {
        Item *item;
        FusionGroup *ready;
    } Pending;
    VECTOR(Pending) stack = {0};
    for (int overwriting = 1; overwriting >= 0; overwriting--)
        for (int i = planner->targets.count - 1; i >= 0; i--)
            if ((planner->targets.items[i].overwrites != NULL) == overwriting)
                PUSH(planner->arena, stack, (Pending){planner->target_items.items[i]});

    while (stack.count > 0) {
        Pending pending = stack.items[--stack.count];
        if (pending.ready) {
            PUSH(planner->arena, planner->groups, pending.ready);
            continue;
        }
        if (pending.item->visited)
            continue;
        FusionGroup *group = pending.item->group;
        if (group)
            PUSH(planner->arena, stack, (Pending){.ready = group});
        for (int i = group ? group->items.count - 1 : 0; i >= 0; i--) {
            Item *item = group ? group->items.items[i] : pending.item;
            item->visited = true;
            for (int k = item->input_count - 1; k >= 0; k--)
                if (item->inputs[k])
                    PUSH(planner->arena, stack, (Pending){item->inputs[k]});
        }
    }
}

void planner_fuse(Planner *planner) {
    if (!planner->environment->unfused) {
        sink(planner);
        connect(planner);
        find_fields(planner);
    }
    for (int i = 0; i < planner->items.count; i++)
        if (item_is_fused(planner->items.items[i]) || planner->items.items[i]->role == ITEM_KERNEL)
            join_group(planner, planner->items.items[i]);
    schedule(planner);
}
