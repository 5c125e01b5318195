#include "solve/requirements.h"

#include "ir/walk.h"

static bool is_computed_by_step(Session *session, const gp_value *value) {
    return session_is_live(session, value) && value->node->kind != NODE_COLLECT &&
           !(session->substitutions && table_get_pointer(session->substitutions, value));
}

static void follow_step(void *session, gp_value *value, Arena *arena, Values *next) {
    if (is_computed_by_step(session, value))
        follow_actual_inputs(NULL, value, arena, next);
}

Values requirements_of(Session *session, const Values *values) {
    Arena *arena = session->graph->scratch;
    Values roots = {0};
    Values found = {0};
    FOR_EACH (gp_value *value, *values)
        PUSH(arena, roots, value->actual);
    const Values reached = graph_walk(arena, roots.items, roots.count, follow_step, session);
    FOR_EACH (gp_value *value, reached)
        if (value->node->kind == NODE_NOTICE && value->node->code == GP_ERROR && is_computed_by_step(session, value))
            PUSH(arena, found, value);
    return found;
}
