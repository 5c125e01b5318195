/* What the passes of planning share. plan.c runs them in this order: roles, fusion, emit, placement. */
#ifndef PLAN_PLANNER_H
#define PLAN_PLANNER_H

#include "plan/plan.h"

typedef enum {
    ITEM_INPUT,  /* in memory already */
    ITEM_NUMBER, /* passed by value */
    ITEM_INLINE, /* views and cheap arithmetic: redone wherever it is used, and never stored */
    ITEM_POINT,  /* elementwise, in one fused kernel */
    ITEM_COPY,   /* a point that stores its input */
    ITEM_REDUCE, /* closes a fused kernel */
    ITEM_ALIAS,  /* its first input's memory */
    ITEM_KERNEL, /* an op's own kernel, or a read; it has no value */
    ITEM_RESULT  /* an output of that */
} Role;

typedef struct Item Item;
typedef struct FusionGroup FusionGroup;
typedef VECTOR(Item *) Items;

/* A value of the graph, or a kernel, as this plan computes it. */
struct Item {
    Role role;
    gp_value *value;
    const Node *node;
    Item **inputs; /* as the node's */
    int input_count;
    int level; /* the barriers before it: only items of one level can share a kernel */
    int cost;  /* of an inline item, in operations */
    int uses;
    bool stored;    /* of a point: it must be in memory */
    bool in_field;  /* of a point: it reduces over components, or is made from one that does; see components.h */
    Item *holder;   /* whose memory it is in: itself, but for aliases and results made in place */
    Item *copy;     /* of an inline item or a number: the one that puts it in memory, if that is needed */
    Item **results; /* of a kernel */
    Item *leader;   /* union-find, for grouping */
    FusionGroup *group;
    FusionGroup *open_group, *side_group; /* of a leader: those that still take items */
    const gp_type *points; /* of a leader whose kernels take components in turn: what they iterate over */
    Buffer *buffer;
    bool visited;
};

/* What becomes one step. */
struct FusionGroup {
    Items items;
    const gp_type *space; /* the shape it iterates over; NULL for a kernel */
    bool by_components;   /* its items may have an axis of components before those of `space` */
    uint32_t reduced_axes;
    int operations;
};

typedef struct {
    Arena *arena;   /* lasts only while planning */
    Arena *lasting; /* the plan's own */
    Plan *plan;
    const PlanEnvironment *environment;
    Items items; /* each after its inputs */
    VECTOR(Target) targets;
    Items target_items; /* each has memory of its own, which becomes that output */

    VECTOR(FusionGroup *) groups; /* in running order */
    bool failed;
} Planner;

/* The first level at which an item can be used by another kernel, or at other points than its own. */
int item_ready_level(const Item *item);
Item *planner_add_item(Planner *planner, Role role, gp_value *value, Item *input);
Buffer *planner_buffer(Planner *planner, Item *item);

static inline bool item_is_fused(const Item *item) {
    return item->role == ITEM_POINT || item->role == ITEM_COPY || item->role == ITEM_REDUCE;
}

/* Whether it is a point that reduces over components, or repeats a value for each. */
static inline bool item_changes_components(const Item *item) {
    return item->role == ITEM_POINT && !node_is_elementwise(item->node);
}

/* Whether a fused item takes this input at its own point, so that they may share a kernel. */
static inline bool item_follows(const Item *item, int input) {
    Role role = item->inputs[input]->role;
    return (role == ITEM_POINT || role == ITEM_COPY) &&
           !(item->role == ITEM_POINT && item->node->kind == NODE_TAKE && input == 0);
}

#endif
