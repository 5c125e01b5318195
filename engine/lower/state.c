#include "lower/state.h"

#include "ir/leaves.h"

State *state_create(Arena *arena, Session *session) {
    return NEW_WITH(arena, State, session, .step = graph_slot(session->graph, SLOT_STEP, 0, &(gp_type){GP_INT64}, true),
                    .steps_per_epoch = 1, .step_on_device = -1,
                    .step_cell = device_allocate(session->device, arena, sizeof(int64_t)));
}

void state_upload_step(State *state) {
    if (state->step_on_device != state->step_now)
        device_upload(state->session->device, state->step_cell, &state->step_now, sizeof state->step_now);
    state->step_on_device = state->step_now;
}

void state_fix(State *state) {
    session_forget_derived(state->session);
    FOR_EACH (Variable *variable, state->variables) {
        session_bind(state->session, variable->slot, variable->data, false);
        session_bind(state->session, variable->start, variable->data, false);
    }
    session_bind(state->session, state->step, state->step_cell, false);
    state_upload_step(state);
}
