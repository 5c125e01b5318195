#include "autodiff/gradient.h"

#include "autodiff/backward.h"
#include "autodiff/derivative.h"
#include "autodiff/second_order.h"
#include "autodiff/solution.h"
#include "ir/call.h"
#include "ir/rewrite.h"
#include "ir/value_map.h"
#include "ir/walk.h"

#include <limits.h>
#include <stdlib.h>

typedef struct {
    Graph *graph;
    Arena *arena;
    ValueMap wanted, active, cotangents;
    int oldest_wanted; /* an id: nothing older can depend on what is wanted */
} Reverse;

static bool bypasses_wanted(const Reverse *r, const Rewrite *rewrite) {
    for (int i = 0; rewrite && i < rewrite->count; i++)
        if (value_map_get(&r->wanted, rewrite->bypassed[i]))
            return true;
    return false;
}

/* Where the cotangent of a transparent call's output goes. The gradient of an intermediate needs the chain. */
static gp_value *substitute(const Reverse *r, const gp_value *output) {
    const Rewrite *rewrite = output->node->rewrite;
    return bypasses_wanted(r, rewrite) ? &rewrite->chain->outputs[output - output->node->outputs] : output->same_as;
}

/* The outputs that a backward kernel reads only spare it work: its rules take it as a function of the call's inputs. */
static gp_value *operand(const Node *node, int input) {
    const Node *call = node->kind == NODE_BACKWARD ? ((const Backward *)node->detail)->forward : NULL;
    const bool saved = call && input >= call->input_count && input < call->input_count + call->output_count;
    return saved ? NULL : node->inputs[input];
}

static void follow_floats(void *context, gp_value *value, Arena *arena, Values *next) {
    const Reverse *r = context;
    const Node *node = value->node;
    if (!gp_is_inexact(value->type.dtype) || derivative_is_zero(node) || value->id <= r->oldest_wanted)
        return;
    if (node->kind == NODE_BACKWARD && bypasses_wanted(r, ((const Backward *)node->detail)->forward->replaces))
        gp_fail(r->graph,
                "the gradient of '%s' was taken in one kernel with what feeds it, so it has no derivative by a value "
                "between the two; write that value as (... + 0) to keep them apart",
                node->op->name);
    for (int i = 0; i < node->input_count; i++)
        if (operand(node, i))
            PUSH(arena, *next, operand(node, i));
    if (node_is_transparent(node))
        PUSH(arena, *next, substitute(r, value));
}

static bool is_active(const Reverse *r, const gp_value *value) {
    return value && value_map_get(&r->active, value);
}

/* The neighbour through which a value depends on a wanted one, or NULL. */
static gp_value *active_source(const Reverse *r, const gp_value *value) {
    const Node *node = value->node;
    if (!gp_is_inexact(value->type.dtype) || derivative_is_zero(node))
        return NULL;
    if (node_is_transparent(node))
        return is_active(r, substitute(r, value)) ? substitute(r, value) : NULL;
    for (int i = 0; i < node->input_count; i++)
        if (is_active(r, operand(node, i)))
            return operand(node, i);
    return NULL;
}

_Noreturn static void refuse(const Reverse *r, const Node *node, gp_value *through, const char *why) {
    Text path = {.arena = r->arena};
    const char *last = node->label;
    text_add(&path, "%s", last ? last : node_operation(node));
    for (int shown = 0; through; through = value_map_get(&r->wanted, through) ? NULL : active_source(r, through)) {
        const char *label = through->node->label;
        if (label && label != last && shown++ < 20) {
            text_add(&path, " <- %s", label);
            last = label;
        }
    }
    gp_fail(r->graph, "%s; the path is %s", why, text_string(&path));
}

_Noreturn static void refuse_order(const Reverse *r, const Node *node, gp_value *through) {
    const char *name = node->origin ? node->origin : node_operation(node);
    refuse(r, node, through, gp_printf(r->graph, "'%s' has no derivative of this order", name));
}

static void contribute(Reverse *r, gp_value *value, gp_value *gradient) {
    if (!gradient)
        return;
    gradient = gp_cast(gradient, value->type.dtype);
    gp_value *so_far = value_map_get(&r->cotangents, value);
    value_map_set(&r->cotangents, value, so_far ? gp_add(so_far, gradient) : gradient);
}

/* Takes the gradients that a port's tensors have so far, for its kernel to add to: all of them or none, since
 * gp_accumulating answers for the whole port. */
static void take_sums(Reverse *r, const gp_call *call, const Bound *port, gp_value **sums) {
    bool all = true;
    for (int i = port->first; all && i < port->first + port->count; i++) {
        if (!call->wanted[i])
            continue;
        all = (sums[i] = value_map_get(&r->cotangents, call->inputs[i])) != NULL;
        value_map_set(&r->cotangents, call->inputs[i], NULL);
    }
    for (int i = port->first; !all && i < port->first + port->count; i++) {
        contribute(r, call->inputs[i], sums[i]);
        sums[i] = NULL;
    }
}

static void through_kernel(Reverse *r, const Node *node, const gp_call *call) {
    gp_value **sums = NEW_ARRAY(r->arena, gp_value *, node->input_count);
    for (int p = 0; node->op->parameters[p].name; p++)
        if (node->op->parameters[p].accumulates)
            take_sums(r, call, &call->bound[p], sums);
    backward_schedule(node, call->cotangents, call->wanted, sums, call->gradients);
}

static void require_gradients(const Reverse *r, const Node *call, const bool *wanted) {
    for (int i = 0; i < call->input_count; i++) {
        if (!wanted[i] || call_port_of(call, i)->differentiable)
            continue;
        if (call->backward)
            refuse_order(r, call, call->inputs[i]);
        refuse(r, call, call->inputs[i],
               gp_printf(r->graph, "port '%s' of '%s' has no gradient", call_port_of(call, i)->name, call->op->name));
    }
}

static void through_call(Reverse *r, const Node *node, gp_value **cotangents, const bool *wanted,
                         gp_value **gradients) {
    gp_call call = call_of_node(node);
    call.wanted = wanted;
    call.cotangents = backward_fill_cotangents(node, cotangents);
    call.heeded = NEW_ARRAY(r->arena, bool, node->output_count);
    call.gradients = gradients;
    if (node->op->gradient)
        node->op->gradient(&call);
    else
        through_kernel(r, node, &call);
    /* Only the op's own gradient can have read a hidden output. A rule that ignores that would give a part. */
    for (int i = 0; i < node->output_count; i++)
        if (cotangents[i] && op_output_is_hidden(node->op, i) && !call.heeded[i])
            refuse_order(r, node, active_source(r, &node->outputs[i]));
}

/* Fills `gradients` for the `active` inputs of a node that is not transparent. */
static void apply_rule(Reverse *r, const Node *node, gp_value **cotangents, const bool *active, gp_value **gradients) {
    gp_value *through = active_source(r, node->outputs);
    switch (node->kind) {
    case NODE_COLLECT:
    case NODE_COLLECTED:
        refuse(r, node, through, "collect(...) has no gradient");
    case NODE_TAKE:
        if (node->backward)
            refuse_order(r, node, through);
        refuse(r, node, through,
               gp_printf(r->graph, "'%s' uses gp_take without stating its own gradient", node->origin));
    case NODE_CALL:
        through_call(r, node, cotangents, active, gradients);
        break;
    case NODE_SOLUTION:
        solution_gradients(node, cotangents[0], active, gradients);
        break;
    case NODE_BACKWARD:
    case NODE_DERIVATIVE:
        require_gradients(r, ((const Backward *)node->detail)->forward, active);
        if (!second_order_gradients(node, cotangents, active, gradients))
            refuse_order(r, node, through);
        break;
    default:
        for (int i = 0; i < node->input_count; i++)
            if (active[i])
                contribute(r, node->inputs[i], derivative(node, i, cotangents[0]));
    }
}

static void through_node(Reverse *r, const Node *node) {
    gp_value **cotangents = NEW_ARRAY(r->arena, gp_value *, node->output_count);
    bool any = false;
    for (int i = 0; i < node->output_count; i++)
        if (active_source(r, &node->outputs[i]))
            any |= (cotangents[i] = value_map_get(&r->cotangents, &node->outputs[i])) != NULL;
    if (!any)
        return;
    r->graph->where = node->where;
    r->graph->label = node->label;
    r->graph->origin = node->origin;
    bool *active = NEW_ARRAY(r->arena, bool, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        active[i] = is_active(r, operand(node, i));
    if (node->kind == NODE_CALL)
        require_gradients(r, node, active);
    if (node_is_transparent(node)) {
        for (int i = 0; i < node->output_count; i++)
            contribute(r, substitute(r, &node->outputs[i]), cotangents[i]);
        return;
    }
    gp_value **gradients = NEW_ARRAY(r->arena, gp_value *, node->input_count);
    apply_rule(r, node, cotangents, active, gradients);
    for (int i = 0; i < node->input_count; i++)
        if (active[i])
            contribute(r, node->inputs[i], gradients[i]);
}

static int newest_first(const void *a, const void *b) {
    return (*(gp_value *const *)b)->id - (*(gp_value *const *)a)->id;
}

static void run_backwards(Reverse *r, const Values *roots) {
    Values order = graph_walk(r->arena, roots->items, roots->count, follow_floats, r);
    FOR_EACH (gp_value *value, order)
        if (value_map_get(&r->wanted, value) || active_source(r, value))
            value_map_set(&r->active, value, value);
    qsort(order.items, (size_t)order.count, sizeof(void *), newest_first);
    for (int i = 0; i < order.count; i++)
        if (i == 0 || order.items[i]->node != order.items[i - 1]->node)
            through_node(r, order.items[i]->node);
}

static Graph *owner_of_any(gp_value *const *values, int count) {
    for (int i = 0; i < count; i++)
        if (values[i])
            return gp_owner(values[i]);
    return NULL;
}

void graph_vjp(gp_value *const *ys, gp_value *const *cotangents, int y_count, gp_value *const *xs, int x_count,
               gp_value **gradients) {
    memset(gradients, 0, (size_t)x_count * sizeof(void *));
    Graph *graph = owner_of_any(xs, x_count);
    if (!graph)
        return;
    Arena *arena = arena_create(graph->scratch);
    Reverse r = {graph, arena, {.arena = arena}, {.arena = arena}, {.arena = arena}, INT_MAX};
    for (int i = 0; i < x_count; i++) {
        if (!xs[i])
            continue;
        value_map_set(&r.wanted, xs[i], xs[i]);
        r.oldest_wanted = MIN(xs[i]->id, r.oldest_wanted);
    }

    const Attribution outer = graph_attribution(graph);
    graph->backward = true;
    graph->op_name = NULL;
    Values roots = {0};
    for (int j = 0; j < y_count; j++) {
        if (!ys[j] || !cotangents[j])
            continue;
        PUSH(arena, roots, ys[j]);
        contribute(&r, ys[j], cotangents[j]);
    }
    if (roots.count > 0)
        run_backwards(&r, &roots);
    graph_attribute(graph, &outer);

    for (int i = 0; i < x_count; i++)
        gradients[i] = xs[i] ? value_map_get(&r.cotangents, xs[i]) : NULL;
    arena_destroy(arena);
}
