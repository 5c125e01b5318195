#include "ir/lambda.h"

#include "ir/call.h"
#include "ir/leaves.h"
#include "ir/value_map.h"
#include "ir/walk.h"

gp_value *lambda_placeholder(Graph *graph, const gp_type *type) {
    return graph_slot(graph, SLOT_ARGUMENT, INT32_MIN, type, false); /* no session binds this one */
}

static const Node *call_behind(const Node *node) {
    return node->kind == NODE_BACKWARD || node->kind == NODE_DERIVATIVE ? ((const Backward *)node->detail)->forward
                                                                        : NULL;
}

/* All that a copy of the value's node refers to. */
static void follow_references(void *placeholder, gp_value *value, Arena *arena, Values *next) {
    const Node *node = value->node;
    if (value->id <= ((const gp_value *)placeholder)->id)
        return;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            PUSH(arena, *next, node->inputs[i]);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i].same_as)
            PUSH(arena, *next, node->outputs[i].same_as);
    if (node->rewrite)
        PUSH(arena, *next, node->rewrite->chain->outputs);
    if (call_behind(node))
        PUSH(arena, *next, call_behind(node)->outputs);
}

static void capture(Lambda *lambda, ValueMap *known, gp_value *value) {
    if (!value || value_map_get(known, value))
        return;
    value_map_set(known, value, value);
    PUSH(known->arena, lambda->captured, value);
}

Lambda lambda_of(gp_value *placeholder, gp_value *result) {
    Arena *arena = gp_owner(result)->scratch;
    Lambda lambda = {placeholder, result};
    ValueMap known = {.arena = arena};
    value_map_set(&known, placeholder, placeholder);
    const Values order = graph_walk(arena, &result, 1, follow_references, placeholder);
    FOR_EACH (gp_value *value, order) {
        const Node *node = value->node;
        bool depends = false;
        for (int i = 0; i < node->input_count; i++)
            depends |= node->inputs[i] && value_map_get(&known, node->inputs[i]);
        if (!depends || value_map_get(&known, value))
            continue;
        PUSH(arena, lambda.body, node->outputs);
        for (int i = 0; i < node->output_count; i++)
            value_map_set(&known, &node->outputs[i], value);
    }
    FOR_EACH (gp_value *value, lambda.body) {
        for (int i = 0; i < value->node->input_count; i++)
            capture(&lambda, &known, value->node->inputs[i]);
        for (int i = 0; i < value->node->output_count; i++)
            capture(&lambda, &known, value->node->outputs[i].same_as);
    }
    return lambda;
}

static gp_value *copy_of(const ValueMap *copies, gp_value *value) {
    gp_value *copy = value ? value_map_get(copies, value) : NULL;
    return copy ? copy : value;
}

static const void *copy_detail(const ValueMap *copies, const Node *node) {
    const Node *call = call_behind(node);
    if (!call)
        return node->detail;
    const int flags = call->input_count + (node->kind == NODE_DERIVATIVE ? call->output_count : 0);
    const Node *copy = copy_of(copies, call->outputs)->node; /* not a call if its result is captured */
    return call_backward_detail(copy->op ? copy : call, ((const Backward *)node->detail)->wanted, flags);
}

static const Rewrite *copy_rewrite(const ValueMap *copies, const Rewrite *rewrite) {
    Arena *arena = rewrite->chain->graph->arena;
    gp_value **bypassed = NEW_ARRAY(arena, gp_value *, rewrite->count);
    for (int i = 0; i < rewrite->count; i++)
        bypassed[i] = copy_of(copies, rewrite->bypassed[i]);
    return NEW_WITH(arena, Rewrite, copy_of(copies, rewrite->chain->outputs)->node, rewrite->count, bypassed);
}

static Node *copy_node(const ValueMap *copies, const Node *node) {
    Graph *graph = node->graph;
    gp_value **inputs = NEW_ARRAY(copies->arena, gp_value *, node->input_count);
    Result *results = NEW_ARRAY(copies->arena, Result, node->output_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = copy_of(copies, node->inputs[i]);
    for (int i = 0; i < node->output_count; i++)
        results[i] = (Result){node->outputs[i].type, node->outputs[i].weak, copy_of(copies, node->outputs[i].same_as)};
    graph_attribute(graph, &(Attribution){node->where, node->label, NULL, node->origin, node->backward});
    const NodeKey key = {node->kind, node->code, copy_detail(copies, node), node->op, inputs, node->input_count};
    if (!node->op)
        return graph_primitive(graph, key, results)->node;
    Node *copy = graph_add(graph, key, results, node->output_count);
    copy->second_order = node->second_order;
    if (node->rewrite && !copy->rewrite)
        copy->rewrite = copy_rewrite(copies, node->rewrite);
    return copy;
}

gp_value *lambda_apply(const Lambda *lambda, gp_value *argument, gp_value *const *captured) {
    Graph *graph = gp_owner(argument);
    const Attribution outer = graph_attribution(graph);
    ValueMap copies = {.arena = arena_create(graph->scratch)};
    value_map_set(&copies, lambda->argument, argument);
    for (int i = 0; i < lambda->captured.count; i++)
        value_map_set(&copies, lambda->captured.items[i], captured[i]);
    FOR_EACH (gp_value *value, lambda->body) {
        Node *copy = copy_node(&copies, value->node);
        for (int i = 0; i < copy->output_count; i++)
            value_map_set(&copies, &value->node->outputs[i], &copy->outputs[i]);
    }
    gp_value *result = copy_of(&copies, lambda->result);
    arena_destroy(copies.arena);
    graph_attribute(graph, &outer);
    return result;
}
