#include "plan/roles.h"

#include "ir/call.h"
#include "ir/leaves.h"
#include "ir/value_map.h"
#include "ir/walk.h"
#include "plan/components.h"

#include <assert.h>

typedef struct {
    Planner *planner;
    ValueMap items;
    ValueMap repeated; /* of a value that only repeats a point for each component: that point */
    ValueMap uses;     /* an int: by the targets, and by what the plan computes */
    Table kernels;     /* by node */
    Table merged;      /* a forward node -> the backward node that gives its outputs */
} RoleFinder;

/* Whether the plan takes a value as given, rather than computing it. */
static bool is_given(const Planner *planner, const gp_value *value, Role *role) {
    const PlanEnvironment *e = planner->environment;
    bool once = planner->plan->mode == PLAN_ONCE;
    bool literal = literal_data(value) != NULL;
    bool number = value->on_host && gp_size(&value->type) == 1 && !gp_is_complex(value->type.dtype);
    *role = ITEM_INPUT;
    if (slot_of(value) ? slot_of(value)->kind == SLOT_NUMBER : number && (literal || !once || !e->is_host)) {
        *role = ITEM_NUMBER;
        return true;
    }
    if (slot_of(value) || literal)
        return true;
    if (e->is_live(e->context, value))
        return false;
    if (e->is_held(e->context, value))
        return true;
    return !value->inline_cost && value->node->kind != NODE_RESHAPE && !(once && e->is_owned(e->context, value));
}

static gp_value *resolve(const RoleFinder *c, gp_value *value) {
    const Table *substitutions = c->planner->environment->substitutions;
    gp_value *substitute = substitutions ? table_get_pointer(substitutions, value->actual) : NULL;
    value = substitute ? substitute : value->actual;
    const Node *forward = value->node;
    const Node *backward = table_get_pointer(&c->merged, forward);
    return backward ? &backward->outputs[backward->output_count - forward->output_count + (value - forward->outputs)]
                    : value;
}

static gp_value *use(RoleFinder *c, gp_value *value) {
    value = resolve(c, value);
    int *count = value_map_get(&c->uses, value);
    if (!count) {
        count = NEW(c->planner->arena, int);
        value_map_set(&c->uses, value, count);
    }
    ++*count;
    return value;
}

static void follow(void *context, gp_value *value, Arena *arena, Values *next) {
    RoleFinder *c = context;
    Role role;
    if (is_given(c->planner, value, &role))
        return;
    for (int i = 0; i < value->node->input_count; i++)
        if (value->node->inputs[i])
            PUSH(arena, *next, use(c, value->node->inputs[i]));
}

/* A backward pass may stand in for its forward pass if nothing else that it needs can come from that. */
static bool gives_forward_outputs(const Node *node) {
    const Node *forward = ((const Backward *)node->detail)->forward;
    bool gives = node->op->backward_gives_outputs && (forward->outputs->depends & ON_VARIABLE);
    for (int i = 0; gives && i < node->input_count; i++)
        gives = i < forward->input_count ? node->inputs[i] == forward->inputs[i]
                                         : !node->inputs[i] || !(node->inputs[i]->depends & ON_VARIABLE);
    return gives;
}

static Values find_values(RoleFinder *c) {
    Planner *planner = c->planner;
    for (bool merged = false;; merged = true) {
        Values roots = {0};
        c->uses = (ValueMap){.arena = planner->arena};
        FOR_EACH_ADDRESS (const Target *target, planner->targets)
            PUSH(planner->arena, roots, use(c, target->value));
        Values order = graph_walk(planner->arena, roots.items, roots.count, follow, c);
        for (int i = 0; i < order.count && !merged && !planner->environment->unfused; i++) {
            const Node *node = order.items[i]->node;
            Role role;
            if (node->kind == NODE_BACKWARD && !is_given(planner, order.items[i], &role) && gives_forward_outputs(node))
                table_set_pointer(&c->merged, ((const Backward *)node->detail)->forward, node);
        }
        if (merged || c->merged.count == 0)
            return order;
    }
}

static Item *in_memory(Planner *planner, Item *item) {
    if (item->role != ITEM_INLINE && item->role != ITEM_NUMBER) {
        item->stored = true;
        return item;
    }
    if (!item->copy) {
        item->copy = planner_add_item(planner, ITEM_COPY, item->value, item);
        item->copy->uses = item->uses;
    }
    return item->copy;
}

/* The item itself if its one user may overwrite it, else a copy that it may. */
static Item *expendable(Planner *planner, Item *item) {
    bool shared = item->uses > 1 || item->holder->role == ITEM_INPUT;
    for (const Item *alias = item; alias->role == ITEM_ALIAS; alias = alias->inputs[0])
        shared |= alias->inputs[0]->uses > 1;
    return shared ? planner_add_item(planner, ITEM_COPY, item->value, item) : in_memory(planner, item);
}

static Item *finish_item(Planner *planner, Role role, gp_value *value, const Node *node, Item **inputs) {
    Item *item = planner_add_item(planner, role, value, NULL);
    item->node = node;
    item->inputs = inputs;
    item->input_count = node->input_count;
    for (int i = 0; i < item->input_count; i++) {
        if (!inputs[i])
            continue;
        int level = item_is_fused(item) && item_follows(item, i) ? inputs[i]->level : item_ready_level(inputs[i]);
        item->level = MAX(level, item->level);
    }
    return item;
}

static Item *add_kernel(Planner *planner, const Node *node, Item **inputs) {
    assert(node_is_kernel(node));
    const Node *forward = node->kind == NODE_BACKWARD ? ((const Backward *)node->detail)->forward : NULL;
    int first_sum = forward ? node->input_count - forward->input_count : node->input_count;
    for (int i = 0; i < node->input_count; i++) {
        bool overwritten =
            forward ? i >= first_sum : node->op && node->op->parameters[call_parameter_of(node, i)].clobbered;
        if (inputs[i])
            inputs[i] = overwritten ? expendable(planner, inputs[i]) : in_memory(planner, inputs[i]);
    }
    Item *kernel = finish_item(planner, ITEM_KERNEL, NULL, node, inputs);
    kernel->results = NEW_ARRAY(planner->arena, Item *, node->output_count);
    for (int i = 0; i < node->output_count; i++)
        kernel->results[i] = planner_add_item(planner, ITEM_RESULT, &node->outputs[i], kernel);
    for (int i = 0, gradient = 0; forward && i < forward->input_count; i++) {
        if (inputs[first_sum + i])
            kernel->results[gradient]->holder = inputs[first_sum + i]->holder;
        gradient += ((const Backward *)node->detail)->wanted[i];
    }
    return kernel;
}

/* The operations that redoing a value would cost each user, or -1 if it should be computed once. */
static int cost_inline(const Planner *planner, const gp_value *value, Item *const *inputs) {
    const Node *node = value->node;
    bool single = node->kind == NODE_PART || node->kind == NODE_CAST || gp_size(&value->type) == 1;
    if (!value->inline_cost && !(single && node_is_simple_arithmetic(node) && !planner->environment->unfused))
        return -1;
    int cost = 1;
    for (int i = 0; i < node->input_count; i++) {
        if (inputs[i]->role == ITEM_POINT)
            return -1;
        cost += inputs[i]->cost;
    }
    return cost <= MOST_INLINE_COST ? cost : -1;
}

static Item *add_view(Planner *planner, gp_value *value, Item **inputs) {
    if (value->node->kind == NODE_VIEW && (inputs[0]->role == ITEM_POINT || inputs[0]->cost >= MOST_INLINE_COST))
        inputs[0] = in_memory(planner, inputs[0]);
    Item *item = finish_item(planner, ITEM_INLINE, value, value->node, inputs);
    /* A view is free, but a chain of them must end somewhere. */
    item->cost = item->input_count ? inputs[0]->cost + (inputs[0]->node->kind == NODE_VIEW) : 0;
    return item;
}

static Item *add_alias(Planner *planner, gp_value *value, Item **inputs) {
    Item *item = planner_add_item(planner, ITEM_ALIAS, value, in_memory(planner, inputs[0]));
    item->holder = item->inputs[0]->holder;
    if (value->node->kind == NODE_NOTICE) {
        PUSH(planner->lasting, planner->plan->notices, value->node);
        PUSH(planner->arena, planner->targets, (Target){inputs[1]->value});
    }
    return item;
}

static Item *add_computed(RoleFinder *c, gp_value *value);

static Item *add_item(RoleFinder *c, gp_value *value) {
    Planner *planner = c->planner;
    Role role;
    Item *item =
        is_given(planner, value, &role) ? planner_add_item(planner, role, value, NULL) : add_computed(c, value);
    item->uses = *(int *)value_map_get(&c->uses, value);
    value_map_set(&c->items, value, item);
    if (item->role == ITEM_INPUT)
        PUSH(planner->lasting, planner->plan->inputs, value);
    return item;
}

/* The point that a value repeats, or NULL. A view may repeat a reshape; longer chains would recurse in item_of. */
static Item *point_repeated(const RoleFinder *c, const gp_value *value) {
    Role role;
    if (!components_are_repeated(value->node) || is_given(c->planner, value, &role))
        return NULL;
    const gp_value *source = resolve(c, value->node->inputs[0]);
    Item *point = value_map_get(&c->repeated, source);
    if (point)
        return value->node->kind == NODE_VIEW && source->node->kind == NODE_RESHAPE ? point : NULL;
    point = value_map_get(&c->items, source);
    return point->in_field ? point : NULL;
}

/* A repeat has its point stored only if something needs it as a view or in memory. */
static Item *item_of(RoleFinder *c, gp_value *value) {
    Item *item = value_map_get(&c->items, value);
    return item ? item : add_item(c, value);
}

/* Each user that takes a repeat at its own point has one of its own, which goes into that user's kernel. */
static Item *input_of(RoleFinder *c, const Node *node, int input) {
    gp_value *value = resolve(c, node->inputs[input]);
    Item *point = value_map_get(&c->repeated, value);
    const bool at_own_point =
        node_is_elementwise(node) ? node->kind != NODE_TAKE || input > 0 : components_are_reduced(node);
    if (!point || !at_own_point)
        return item_of(c, value);
    Item *repeat = planner_add_item(c->planner, ITEM_POINT, value, point);
    repeat->level = point->level;
    repeat->in_field = true;
    return repeat;
}

static Item *add_arithmetic(Planner *planner, gp_value *value, Item **inputs) {
    const Node *node = value->node;
    const bool in_registers = components_are_reduced(node) && !planner->environment->unfused;
    const int cost = cost_inline(planner, value, inputs);
    const Role role = node->kind == NODE_REDUCE && !in_registers ? ITEM_REDUCE : cost < 0 ? ITEM_POINT : ITEM_INLINE;
    Item *item = finish_item(planner, role, value, node, inputs);
    item->cost = MAX(0, cost);
    item->in_field = in_registers;
    for (int i = 0; role == ITEM_POINT && i < item->input_count; i++)
        item->in_field |= inputs[i]->in_field && item_follows(item, i);
    return item;
}

static Item *add_computed(RoleFinder *c, gp_value *value) {
    Planner *planner = c->planner;
    const Node *node = value->node;
    Item *kernel = table_get_pointer(&c->kernels, node);
    if (kernel)
        return kernel->results[value - node->outputs];
    Item **inputs = NEW_ARRAY(planner->arena, Item *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = node->inputs[i] ? input_of(c, node, i) : NULL;

    if (node_is_kernel(node)) {
        kernel = add_kernel(planner, node, inputs);
        table_set_pointer(&c->kernels, node, kernel);
        return kernel->results[value - node->outputs];
    }
    if (node->kind == NODE_VIEW || node->kind == NODE_IOTA)
        return add_view(planner, value, inputs);
    if (node->kind == NODE_RESHAPE || node->kind == NODE_NOTICE)
        return add_alias(planner, value, inputs);
    if (node->kind == NODE_TAKE)
        inputs[0] = in_memory(planner, inputs[0]);
    return add_arithmetic(planner, value, inputs);
}

/* An output needs memory that nothing else claims. Only a fused kernel can be trusted to overwrite a slot. */
static void claim_output(Planner *planner, Item *item, int output) {
    bool overwrites = planner->targets.items[output].overwrites != NULL;
    if (item->role == ITEM_INLINE || item->role == ITEM_NUMBER || item->holder->role == ITEM_INPUT ||
        item->holder->buffer || (overwrites && item->role != ITEM_POINT))
        item = planner_add_item(planner, ITEM_COPY, item->value, item);
    item->stored = true;
    Buffer *buffer = planner_buffer(planner, item);
    buffer->kind = BUFFER_OUTPUT;
    buffer->output = output;
    PUSH(planner->arena, planner->target_items, item);
}

void planner_assign_roles(Planner *planner) {
    RoleFinder c = {.planner = planner};
    c.items.arena = c.repeated.arena = c.kernels.arena = c.merged.arena = planner->arena;
    Values order = find_values(&c);
    FOR_EACH (gp_value *value, order) {
        value_map_set(&c.repeated, value, point_repeated(&c, value));
        if (!value_map_get(&c.repeated, value))
            add_item(&c, value);
    }
    for (int i = 0; i < planner->targets.count; i++)
        claim_output(planner, item_of(&c, resolve(&c, planner->targets.items[i].value)), i);
}
