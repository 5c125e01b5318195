#include "lower/lowering.h"

Lowering *lowering_create(Arena *arena, Model *model, Session *session, const SweepPoint *point) {
    const Namespace *names = &model->recipe->names;
    Lowering *lowering =
        NEW_WITH(arena, Lowering, arena, model, model->graph, session, point, state_create(arena, session),
                 .root = {names, NEW_ARRAY(arena, Lowered, names->all.count), .random_key = point->seed});
    model->seed = point->seed;
    model->graph->evaluator = session;
    session->phase = "constants";
    lowering_begin_stage(lowering);
    return lowering;
}

Outcome lowering_try(Lowering *lowering, Location where, void (*build)(void *context), void *context) {
    const Location outer = lowering->graph->where;
    const int depth = lowering->depth;
    const bool assigns_again = lowering->assigns_again;
    lowering->graph->where = where;
    Outcome outcome = graph_try(lowering->graph, build, context);
    lowering->graph->where = outer;
    lowering->depth = depth;
    lowering->assigns_again = assigns_again;
    lowering->incomplete |= outcome == BUILD_UNKNOWN;
    return outcome;
}

/* Variables outlast a stage. Anything else may take another shape or value in the next, and the graph finds the
 * nodes that have not changed. */
void lowering_forget_nodes(Lowering *lowering) {
    for (int i = 0; i < lowering->root.names->all.count; i++)
        if (lowering->root.names->all.items[i]->kind != DEFINES_VARIABLE)
            lowering->root.lowered[i].state = WAITING;
    if (lowering->state->split)
        lowering->root.lowered[lowering->state->split->index] =
            (Lowered){term_of(lowering->state->part), LOWERED, BUILT};
    arena_destroy(lowering->terms);
    lowering->terms = arena_create(lowering->arena);
    lowering->calls = 0;
    lowering->item = NULL;
}

void lowering_begin_stage(Lowering *lowering) {
    state_fix(lowering->state);
    lowering_forget_nodes(lowering);
}
