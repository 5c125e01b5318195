#include "autodiff/gradient.h"

#include "autodiff/derivative.h"
#include "core/type.h"
#include "ir/call.h"
#include "ir/elementwise.h"
#include "ir/leaves.h"
#include "ir/rewrite.h"
#include "ir/value_map.h"
#include "ir/walk.h"

#include <assert.h>
#include <stdlib.h>

typedef struct {
    Graph *graph;
    Arena *arena;
    ValueMap wanted, active, cotangents;
} Reverse;

/* Where the cotangent of a transparent call's output goes. The gradient of an intermediate needs the chain. */
static gp_value *substitute(const Reverse *r, const gp_value *output) {
    const Rewrite *rewrite = output->node->rewrite;
    for (int i = 0; rewrite && i < rewrite->count; i++)
        if (value_map_get(&r->wanted, rewrite->bypassed[i]))
            return &rewrite->chain->outputs[output - output->node->outputs];
    return output->same_as;
}

static void follow_floats(void *context, gp_value *value, Arena *arena, Values *next) {
    const Node *node = value->node;
    if (!gp_is_inexact(value->type.dtype) || derivative_is_zero(node))
        return;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            PUSH(arena, *next, node->inputs[i]);
    if (node_is_transparent(node))
        PUSH(arena, *next, substitute(context, value));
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
        if (is_active(r, node->inputs[i]))
            return node->inputs[i];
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
    gp_fail(r->graph, "%s; the path is %s. Use detach(...) to leave it out", why, text_string(&path));
}

static void contribute(Reverse *r, gp_value *value, gp_value *gradient) {
    if (!gradient)
        return;
    gradient = gp_cast(gradient, value->type.dtype);
    gp_value *so_far = value_map_get(&r->cotangents, value);
    value_map_set(&r->cotangents, value, so_far ? gp_add(so_far, gradient) : gradient);
}

static const gp_parameter *port_of(const Node *call, int input) {
    return &call->op->parameters[call_parameter_of(call, input)];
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

static void schedule_backward(Reverse *r, const gp_call *call, const Node *node) {
    assert(node->op->backward);
    const gp_op *op = node->op;
    int ins = node->input_count;
    int outs = node->output_count;
    int wanted = 0;
    int count = 0;
    gp_value **inputs = NEW_ARRAY(r->arena, gp_value *, 2 * (ins + outs));
    gp_value **sums = inputs + ins + 2 * (size_t)outs;
    Result *results = NEW_ARRAY(r->arena, Result, ins + outs);
    for (int i = 0; i < ins; i++)
        wanted += call->wanted[i];
    for (int i = 0; i < ins; i++) {
        inputs[i] = port_of(node, i)->linear && wanted == call->wanted[i] ? NULL : node->inputs[i];
        if (call->wanted[i])
            results[count++].type = node->inputs[i]->type;
    }
    for (int p = 0; op->parameters[p].name; p++)
        if (op->parameters[p].accumulates)
            take_sums(r, call, &call->bound[p], sums);
    for (int i = 0; i < outs; i++) {
        inputs[ins + i] = op->outputs && op->outputs[i].saved ? &node->outputs[i] : NULL;
        inputs[ins + outs + i] = call->cotangents[i];
        if (op->backward_gives_outputs)
            results[count++].type = node->outputs[i].type;
    }

    size_t bytes = sizeof(Backward) + (size_t)ins;
    Backward *backward = arena_alloc(r->arena, bytes);
    backward->forward = node;
    memcpy(backward->wanted, call->wanted, (size_t)ins);
    NodeKey key = {NODE_BACKWARD, 0, graph_intern(r->graph, backward, bytes), op, inputs, 2 * (ins + outs)};
    gp_value *gradient = graph_add(r->graph, key, results, count)->outputs;
    for (int i = 0; i < ins; i++)
        if (call->wanted[i])
            call->gradients[i] = gradient++;
}

static void through_call(Reverse *r, const Node *node, gp_value **cotangents) {
    bool *wanted = NEW_ARRAY(r->arena, bool, node->input_count);
    bool any = false;
    for (int i = 0; i < node->input_count; i++) {
        any |= wanted[i] = is_active(r, node->inputs[i]);
        if (wanted[i] && !port_of(node, i)->differentiable)
            refuse(r, node, node->inputs[i],
                   gp_printf(r->graph, "port '%s' of '%s' has no gradient", port_of(node, i)->name, node->op->name));
    }
    for (int i = 0; i < node->output_count; i++) {
        gp_value *output = &node->outputs[i];
        bool hidden = node->op->outputs && node->op->outputs[i].hidden;
        if (node_is_transparent(node))
            contribute(r, substitute(r, output), cotangents[i]);
        else if (!cotangents[i] && gp_is_inexact(output->type.dtype) && !hidden)
            cotangents[i] = gp_full(r->graph, &output->type, 0);
    }
    if (!any || node_is_transparent(node))
        return;

    gp_call call = call_of_node(node);
    call.wanted = wanted;
    call.cotangents = cotangents;
    call.gradients = NEW_ARRAY(r->arena, gp_value *, node->input_count);
    if (node->op->gradient)
        node->op->gradient(&call);
    else
        schedule_backward(r, &call, node);
    for (int i = 0; i < node->input_count; i++)
        if (wanted[i])
            contribute(r, node->inputs[i], call.gradients[i]);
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
    if (node->kind == NODE_COLLECT)
        refuse(r, node, active_source(r, node->outputs), "collect(...) has no gradient");
    const Node *made = node_is_transparent(node) ? node->outputs->same_as->node : node;
    if (made->kind == NODE_IDENTITY && made->code == IDENTITY_GRADIENT)
        refuse(r, node, made->inputs[0], "grad(...) cannot be differentiated again");
    if (node->kind == NODE_CALL) {
        through_call(r, node, cotangents);
        return;
    }
    for (int i = 0; i < node->input_count; i++)
        if (is_active(r, node->inputs[i]))
            contribute(r, node->inputs[i], derivative(node, i, cotangents[0]));
}

static int newest_first(const void *a, const void *b) {
    return (*(gp_value *const *)b)->id - (*(gp_value *const *)a)->id;
}

void graph_gradients(gp_value *y, gp_value *const *xs, int count, gp_value **gradients) {
    Graph *graph = gp_owner(y);
    if (gp_size(&y->type) != 1 || gp_is_complex(y->type.dtype))
        gp_fail(graph, "a gradient is taken of one real number, not of %s; reduce it with sum() or mean()",
                type_text(graph->scratch, &y->type));
    Arena *arena = arena_create(graph->scratch);
    Reverse r = {graph, arena, {.arena = arena}, {.arena = arena}, {.arena = arena}};
    for (int i = 0; i < count; i++)
        value_map_set(&r.wanted, xs[i], xs[i]);

    Values order = graph_walk(arena, &y, 1, follow_floats, &r);
    FOR_EACH (gp_value *value, order)
        if (value_map_get(&r.wanted, value) || active_source(&r, value))
            value_map_set(&r.active, value, value);
    qsort(order.items, (size_t)order.count, sizeof(void *), newest_first);

    const Location where = graph->where;
    const char *label = graph->label;
    const char *op_name = graph->op_name;
    graph->backward = true;
    graph->op_name = NULL;
    contribute(&r, y, gp_full(graph, &y->type, 1));
    for (int i = 0; i < order.count; i++)
        if (i == 0 || order.items[i]->node != order.items[i - 1]->node)
            through_node(&r, order.items[i]->node);
    graph->where = where;
    graph->label = label;
    graph->op_name = op_name;
    graph->backward = false;

    for (int i = 0; i < count; i++)
        gradients[i] = value_map_get(&r.cotangents, xs[i]);
    arena_destroy(arena);
}

gp_value *gp_gradient(gp_value *y, gp_value *x) {
    Graph *graph = gp_owner(y);
    if (!gp_is_inexact(x->type.dtype))
        gp_fail(graph, "a gradient is taken with respect to floats, not %s", DTYPE_NAMES[x->type.dtype]);
    gp_value *gradient;
    graph_gradients(y, &x, 1, &gradient);
    if (!gradient)
        gradient = gp_full(graph, &x->type, 0);
    return graph_identity(graph_cast(gradient, x->type.dtype, x->weak), IDENTITY_GRADIENT, NULL);
}
