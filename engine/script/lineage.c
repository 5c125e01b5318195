#include "script/lineage.h"

#include "ir/call.h"
#include "ir/leaves.h"
#include "ir/walk.h"
#include "script/trace.h"

static const char DISTINCT = '#'; /* starts the name of such a node, as no name in a recipe does */

/* The nodes that equal one value, of which this trace has taken the first `taken`. */
typedef struct {
    Values nodes;
    int64_t trace;
    int taken;
} Equals;

void lineage_begin_step(Script *script) {
    script->first_trace = script->trace;
    script->links.count = 0;
}

gp_value *lineage_distinct(Script *script, gp_value *value) {
    if (!script->has_own_code)
        return value;
    Equals *equals = value_map_get(&script->equals, value);
    if (!equals) {
        equals = NEW(script->arena, Equals);
        value_map_set(&script->equals, value, equals);
    }
    if (equals->trace != script->trace)
        equals->taken = 0;
    equals->trace = script->trace;
    if (equals->taken == equals->nodes.count) {
        char name[16];
        snprintf(name, sizeof name, "%c%d", DISTINCT, equals->taken);
        PUSH(script->arena, equals->nodes, graph_identity(value, IDENTITY_NAMED, name));
    }
    return equals->nodes.items[equals->taken++];
}

gp_value *lineage_renew(Script *script, gp_value *constant) {
    if (!script->has_own_code)
        return constant;
    const NodeKey key = {NODE_IDENTITY, IDENTITY_DETACHED, .inputs = &constant->actual, .input_count = 1};
    const Result same = {constant->type, constant->weak, constant->actual};
    return lineage_distinct(script, graph_primitive(script->graph, key, &same));
}

static bool is_of_this_step(const Script *script, Origin origin) {
    return origin.value && origin.trace >= script->first_trace;
}

void lineage_enter(Script *script, Tensor *tensor, gp_value *leaf) {
    const Origin here = {script->trace, leaf};
    if (is_of_this_step(script, tensor->origin))
        PUSH(script->arena, script->links, (Link){here, tensor->origin, .same = true});
    else
        tensor->origin = here;
}

void lineage_derive(Script *script, gp_value *leaf, Origin source) {
    PUSH(script->arena, script->links, (Link){{script->trace, leaf}, source});
}

Origin lineage_origin(Script *script, Tensor *tensor) {
    if (!is_of_this_step(script, tensor->origin))
        tensor_value(script, tensor);
    return tensor->origin;
}

/* ---- Derivatives ---- */

static bool is_distinct(const gp_value *value) {
    const Node *node = value->node;
    return node->kind == NODE_IDENTITY && node->detail && *(const char *)node->detail == DISTINCT;
}

/* Where a derivative could flow. A constant takes at most a shape from what varies. */
static void follow_floats(void *context, gp_value *value, Arena *arena, Values *next) {
    const Node *node = value->node;
    const bool is_detached = node->kind == NODE_IDENTITY ? node->code == IDENTITY_DETACHED
                                                         : node->op && text_equal(node->op->name, "detach");
    if (!gp_is_inexact(value->type.dtype) || is_detached)
        return;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && ((value->depends & VARYING) || !(node->inputs[i]->depends & VARYING)))
            PUSH(arena, *next, node->inputs[i]);
}

typedef struct {
    Script *script;
    Arena *arena;
    Origin wanted;
    gp_value *x;    /* stands for that in this trace */
    Values *needed; /* by trace, from that of `wanted`: the values whose sources matter */
} Ancestry;

static void follow_up_to_x(void *context, gp_value *value, Arena *arena, Values *next) {
    if (value != context)
        follow_floats(NULL, value, arena, next);
}

static bool is_wanted(const Ancestry *a, Origin origin) {
    return origin.trace == a->wanted.trace && origin.value == a->wanted.value;
}

/* Whether what is needed of one trace leads to what is wanted. Notes what it needs of earlier ones. */
static bool search_trace(Ancestry *a, int64_t trace, const Link *links, int count) {
    const Graph *graph = a->script->graph;
    const Values *needed = &a->needed[trace - a->wanted.trace];
    gp_value *x = trace == a->script->trace ? a->x : NULL;
    for (int walked = 0; walked < needed->count;) { /* a link may lead to more of the same trace */
        walked = needed->count;
        graph_walk(a->arena, needed->items, walked, follow_up_to_x, x);
        if (!x && trace == a->wanted.trace && a->wanted.value->visit == graph->visits)
            return true;
        for (const Link *link = links; link < links + count; link++) {
            const Origin source = link->source;
            if (link->leaf.value->visit != graph->visits || link->leaf.value == x || source.trace < a->wanted.trace)
                continue;
            if (is_wanted(a, source))
                return true;
            if (source.trace < trace || source.value->visit != graph->visits)
                PUSH(a->arena, a->needed[source.trace - a->wanted.trace], source.value);
        }
    }
    return false;
}

/* Whether y depends on x through something that has been stored. */
static bool is_cut(Script *script, gp_value *y, gp_value *x) {
    Ancestry a = {script, script->graph->scratch, {script->trace, x}, x};
    for (int i = script->links.count - 1; i >= 0 && script->links.items[i].leaf.trace == script->trace; i--)
        if (script->links.items[i].same && script->links.items[i].leaf.value == x)
            a.wanted = script->links.items[i].source;
    a.needed = NEW_ARRAY(a.arena, Values, script->trace - a.wanted.trace + 1);
    PUSH(a.arena, a.needed[script->trace - a.wanted.trace], y);
    int end = script->links.count;
    for (int64_t trace = script->trace; trace >= a.wanted.trace; trace--) {
        int first = end;
        while (first > 0 && script->links.items[first - 1].leaf.trace == trace)
            first--;
        if (search_trace(&a, trace, first < end ? &script->links.items[first] : &(Link){0}, end - first))
            return true;
        end = first;
    }
    return false;
}

static void check_derivative(Script *script, const Node *call) {
    Graph *graph = script->graph;
    gp_value *y = call->inputs[0];
    gp_value *x = graph_argument_or_passed(y, call->inputs[1]);
    if (is_cut(script, y, x))
        gp_refuse_guess(
            graph,
            "%s: y depends on x through a tensor that is already computed, and no longer knows how. Write all of y "
            "after the last item() or call of the problem, or use problem:vjp, problem:jvp or problem:hvp",
            call->op->name);
    if (!graph_leads_to(y, x))
        gp_refuse_guess(graph, "%s: y does not lead back to x; compute it in this step, from x as that is now",
                        call->op->name);
}

/* Stops at the script's own tensors, and at the constants of the recipe. */
static void follow_within_call(void *result, gp_value *value, Arena *arena, Values *next) {
    for (int i = 0; !is_distinct(value) && i < value->node->input_count; i++)
        if (value->node->inputs[i] && (value->node->inputs[i]->depends & VARYING))
            PUSH(arena, *next, value->node->inputs[i]);
}

void lineage_check_derivatives(Script *script, const Term *result) {
    for (int i = 0; i < result->count; i++)
        lineage_check_derivatives(script, &result->items[i]);
    Values made = graph_walk(script->graph->scratch, &result->tensor, result->tensor != NULL, follow_within_call, NULL);
    FOR_EACH (const gp_value *value, made)
        if (value->node->kind == NODE_CALL && op_name_is_derivative(value->node->op->name))
            check_derivative(script, value->node);
}
