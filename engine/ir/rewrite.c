#include "ir/rewrite.h"

#include "core/type.h"
#include "ir/call.h"

#include <assert.h>

bool node_is_transparent(const Node *node) {
    return node->kind == NODE_CALL && (node->rewrite || (!node->op->gradient && node->outputs->same_as));
}

/* Whether same_as has the value's gradient as well as its elements. */
static bool only_passes_on(const gp_value *value) {
    const Node *node = value->node;
    return value->same_as &&
           (node->kind == NODE_IDENTITY ? node->code != IDENTITY_DETACHED : node_is_transparent(node));
}

const gp_call *gp_producer(gp_call *call, gp_value *value, const gp_op *op) {
    Arena *scratch = call->graph->scratch;
    const int before = call->bypassed.count;
    for (; value; value = only_passes_on(value) ? value->same_as : NULL) {
        const Node *node = value->node;
        PUSH(scratch, call->bypassed, value);
        if (node->kind == NODE_CALL && node->op == op && value == node->outputs) {
            gp_call producer = call_of_node(node);
            return arena_copy(scratch, &producer, sizeof producer);
        }
        for (int i = 0; node->rewrite && i < node->rewrite->count; i++)
            PUSH(scratch, call->bypassed, node->rewrite->bypassed[i]);
    }
    call->bypassed.count = before;
    return NULL;
}

/* Outputs that the rule left alone stay the chain's. False if that is all of them. */
static bool complete_results(gp_call *call) {
    bool replaced = false;
    for (int i = 0; i < call->output_count; i++) {
        gp_value *old = &call->outputs[i];
        gp_value *new = call->results[i].same_as;
        if (!new)
            gp_set_result(call, i, old);
        else if (new->type.dtype != old->type.dtype || !type_same_shape(&new->type, &old->type))
            gp_fail(call->graph, "its rewrite rule gives %s in place of %s",
                    type_text(call->graph->scratch, &new->type), type_text(call->graph->scratch, &old->type));
        replaced |= new != NULL;
    }
    return replaced;
}

Node *call_rewritten(Node *last) {
    assert(last->kind == NODE_CALL);
    Graph *graph = last->graph;
    if (!last->op->rewrite || !graph->rewrites)
        return last;
    NodeKey key = {NODE_CALL, 1, last->detail, last->op, last->inputs, last->input_count};
    Node *node = graph_find(graph, key);
    if (node)
        return node;

    gp_call call = call_of_node(last);
    call.results = NEW_ARRAY(graph->scratch, Result, call.output_count);
    last->op->rewrite(&call);
    if (!complete_results(&call))
        return last;
    node = graph_add(graph, key, call.results, call.output_count);
    node->rewrite =
        NEW_WITH(graph->arena, Rewrite, last, call.bypassed.count,
                 arena_copy(graph->arena, call.bypassed.items, (size_t)call.bypassed.count * sizeof(void *)));
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i].actual != last->outputs[i].actual)
            node->outputs[i].actual->node->replaces = node->rewrite;
    return node;
}
