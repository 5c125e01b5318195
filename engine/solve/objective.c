#include "solve/objective.h"

#include "autodiff/gradient.h"
#include "lower/lower.h"
#include "lower/variables.h"

static void add_listed(Lowering *lowering, Arena *arena, Objective *objective, const Trained *listing) {
    if (!lower_condition(lowering, listing->when, "when"))
        return;
    lowering->graph->where = listing->name->where;
    Leaves leaves = variables_named(lowering, listing->name->text ? listing->name->text : "");
    FOR_EACH_ADDRESS (const Leaf *leaf, leaves) {
        Variable *variable = variable_of(lowering, leaf->term);
        if (!gp_is_inexact(variable->slot->type.dtype))
            gp_fail(lowering->graph, "'%s' holds %s, which has no gradient", variable->name,
                    DTYPE_NAMES[variable->slot->type.dtype]);
        for (int k = 0; k < objective->variables.count; k++)
            if (objective->variables.items[k] == variable)
                gp_fail(lowering->graph, "'%s' is listed twice", variable->name);
        PUSH(arena, objective->variables, variable);
        PUSH(arena, objective->listings, listing);
    }
}

/* In the order in which the recipe declares them. */
static void add_all(Lowering *lowering, Arena *arena, Objective *objective) {
    FOR_EACH (Variable *variable, lowering->state->variables) {
        if (!gp_is_inexact(variable->slot->type.dtype))
            continue;
        PUSH(arena, objective->variables, variable);
        PUSH(arena, objective->listings, NULL);
        Variable **place = &LAST(objective->variables);
        for (; place > objective->variables.items && place[-1]->definition->index > variable->definition->index;
             place--)
            place[0] = place[-1];
        *place = variable;
    }
}

Objective objective_lower(Lowering *lowering, Arena *arena, const Stage *stage) {
    Graph *graph = lowering->graph;
    Objective objective = {0};
    if (stage->minimize)
        objective.loss = gp_settle(gp_inexact(lower_tensor(lowering, stage->minimize, "loss")));
    FOR_EACH_ADDRESS (const Trained *listing, stage->variables)
        add_listed(lowering, arena, &objective, listing);
    if (!stage->minimize)
        return objective;
    if (!stage->lists_variables)
        add_all(lowering, arena, &objective);

    int count = objective.variables.count;
    int kept = 0;
    gp_value **slots = NEW_ARRAY(arena, gp_value *, count), **gradients = NEW_ARRAY(arena, gp_value *, count);
    for (int i = 0; i < count; i++)
        slots[i] = objective.variables.items[i]->slot;
    graph->where = stage->minimize->where;
    graph_gradients(objective.loss, slots, count, gradients);
    for (int i = 0; i < count; i++) {
        if (!gradients[i] && stage->lists_variables)
            gp_warn(graph, "the loss does not depend on '%s', so its gradient is 0",
                    objective.variables.items[i]->name);
        if (!gradients[i] && !stage->lists_variables)
            continue;
        objective.variables.items[kept] = objective.variables.items[i];
        objective.listings.items[kept++] = objective.listings.items[i];
        PUSH(arena, objective.gradients, gradients[i] ? gradients[i] : gp_full(graph, &slots[i]->type, 0));
    }
    objective.variables.count = objective.listings.count = kept;
    if (kept == 0 && !stage->lists_variables)
        gp_fail(graph, "the loss has no gradient with respect to any variable, so there is nothing to optimise");
    objective.loss = gp_reshape(objective.loss, 0, NULL);
    return objective;
}
