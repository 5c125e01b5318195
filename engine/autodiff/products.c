/* Jacobian products and gradients as recipes and ops ask for them. All are made of reverse passes. */
#include "autodiff/gradient.h"

#include "autodiff/derivative.h"
#include "core/type.h"
#include "ir/elementwise.h"
#include "ir/leaves.h"
#include "ir/value_map.h"
#include "ir/walk.h"

static void require_real_scalar(const gp_value *y) {
    Graph *graph = gp_owner(y);
    if (gp_size(&y->type) != 1 || gp_is_complex(y->type.dtype))
        gp_fail(graph, "a gradient is taken of one real number, not of %s; reduce it with sum() or mean()",
                type_text(graph->scratch, &y->type));
}

void graph_gradients(gp_value *y, gp_value *const *xs, int count, gp_value **gradients) {
    require_real_scalar(y);
    Graph *graph = gp_owner(y);
    const bool backward = graph->backward;
    graph->backward = true;
    gp_value *one = gp_full(graph, &y->type, 1);
    graph->backward = backward;
    graph_vjp(&y, &one, 1, xs, count, gradients);
}

/* J' u is linear in u, and its transpose is J. So u has only to exist: nothing that is computed reads it. */
void graph_jvp(gp_value *const *ys, int y_count, gp_value *const *xs, gp_value *const *directions, int x_count,
               gp_value **tangents) {
    Graph *graph = NULL;
    int newest = 0;
    for (int j = 0; j < y_count; j++) {
        tangents[j] = NULL;
        graph = ys[j] ? gp_owner(ys[j]) : graph;
        newest = ys[j] ? MAX(ys[j]->id, newest) : newest;
    }
    if (!graph)
        return;
    gp_value **us = NEW_ARRAY(graph->scratch, gp_value *, y_count);
    gp_value **moving = NEW_ARRAY(graph->scratch, gp_value *, x_count);
    gp_value **transposed = NEW_ARRAY(graph->scratch, gp_value *, x_count);
    for (int j = 0; j < y_count; j++)
        if (ys[j] && gp_is_inexact(ys[j]->type.dtype))
            us[j] = graph_distinct(gp_full(graph, &ys[j]->type, 0), newest, -1 - j);
    for (int i = 0; i < x_count; i++)
        moving[i] = directions[i] ? xs[i] : NULL;
    graph_vjp(ys, us, y_count, moving, x_count, transposed);
    graph_vjp(transposed, directions, x_count, us, y_count, tangents);
}

static void follow_floats(void *x, gp_value *value, Arena *arena, Values *next) {
    const Node *node = value->node;
    if (value->id <= ((const gp_value *)x)->id || !gp_is_inexact(value->type.dtype) || derivative_is_zero(node))
        return;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            PUSH(arena, *next, node->inputs[i]);
    for (const FixedArgument *fixed = node->fixed; fixed; fixed = fixed->next)
        PUSH(arena, *next, fixed->value);
}

/* A constant may reach y through an op's setting, which no reverse pass would see. */
static void refuse_settings_made_from(gp_value *x, gp_value *y) {
    Graph *graph = gp_owner(x);
    ValueMap from_x = {.arena = arena_create(graph->scratch)};
    const Values order = graph_walk(from_x.arena, &y, 1, follow_floats, x);
    value_map_set(&from_x, x, x);
    FOR_EACH (gp_value *value, order) {
        const Node *node = value->node;
        if (!gp_is_inexact(value->type.dtype) || derivative_is_zero(node))
            continue;
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] && value_map_get(&from_x, node->inputs[i]))
                value_map_set(&from_x, value, x);
        for (const FixedArgument *fixed = node->fixed; fixed; fixed = fixed->next)
            if (value_map_get(&from_x, fixed->value))
                gp_refuse_guess(
                    graph,
                    "'%s' of '%s' is made from the second argument, but is a constant of that op, with no gradient",
                    fixed->name, node->op->name);
    }
    arena_destroy(from_x.arena);
}

/* Where y is not made from x. If they have a source in common, as in grad(loss, x[0]), 0 cannot be what was meant. */
static void explain_zero(gp_value *x, gp_value *y) {
    Graph *graph = gp_owner(x);
    gp_value *first = graph->values.items[0];
    Arena *arena = arena_create(graph->scratch);
    const Values sources = graph_walk(arena, &x, 1, follow_floats, first);
    graph_walk(arena, &y, 1, follow_floats, first);
    bool shared = false;
    FOR_EACH (const gp_value *source, sources)
        shared |= source->visit == graph->visits && gp_is_inexact(source->type.dtype) &&
                  (slot_of(source) || source->node->kind == NODE_IDENTITY);
    arena_destroy(arena);
    if (shared)
        gp_refuse_guess(graph, "the first argument is not made from the second, but from what that is made from; write "
                               "it in terms of the second, or take the derivative by the whole that they share");
    else
        gp_warn(graph, "the first argument is not made from the second, so this derivative is 0");
}

static gp_value *independent(gp_value *y, gp_value *x) {
    if (!gp_is_inexact(x->type.dtype))
        gp_fail(gp_owner(x), "a gradient is taken with respect to floats, not %s", DTYPE_NAMES[x->type.dtype]);
    if (!gp_owner(x)->in_script && !value_is_argument(x) && !graph_leads_to(y, x))
        explain_zero(x, y);
    x = graph_argument_or_passed(y, x);
    if (!(x->depends & VARYING))
        refuse_settings_made_from(x, y);
    return x;
}

/* `v` in the type of the value that it belongs to. */
static gp_value *fitted(gp_value *v, const gp_value *like, const char *name) {
    if (gp_is_complex(v->type.dtype) && !gp_is_complex(like->type.dtype))
        gp_fail(gp_owner(v), "'v' is complex, but '%s' is real; take real(v), or make '%s' complex", name, name);
    return gp_broadcast(gp_cast(v, like->type.dtype), like->type.rank, like->type.shape);
}

static gp_value *or_zeros(gp_value *derivative, gp_value *like) {
    derivative = derivative ? derivative : gp_full(gp_owner(like), &like->type, 0);
    return graph_cast(derivative, like->type.dtype, like->weak);
}

gp_value *gp_gradient(gp_value *y, gp_value *x) {
    gp_value *gradient;
    x = independent(y, x);
    graph_gradients(y, &x, 1, &gradient);
    return or_zeros(gradient, x);
}

gp_value *gp_vjp(gp_value *y, gp_value *x, gp_value *v) {
    gp_value *gradient;
    x = independent(y, x);
    y = gp_inexact(y);
    v = fitted(v, y, "y");
    graph_vjp(&y, &v, 1, &x, 1, &gradient);
    return or_zeros(gradient, x);
}

gp_value *gp_jvp(gp_value *y, gp_value *x, gp_value *v) {
    gp_value *tangent;
    x = independent(y, x);
    y = gp_inexact(y);
    v = fitted(v, x, "x");
    graph_jvp(&y, 1, &x, &v, 1, &tangent);
    return or_zeros(tangent, y);
}
