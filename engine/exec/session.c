#include "exec/session.h"

#include "device/cpu.h"
#include "exec/launch_run.h"
#include "ir/collect.h"
#include "ir/leaves.h"
#include "ir/walk.h"

#include <assert.h>
#include <inttypes.h>

/* What a dry pass will compute for one constant, in elements; a kernel's count KERNEL_COST times. */
enum { DRY_BUDGET = 1 << 26, KERNEL_COST = 64 };

static Outcome evaluate(void *session, gp_value *constant, const void **data) {
    return session_fetch(session, constant, data);
}

static Session *create(Arena *arena, Graph *graph, Device *device, Debug debug) {
    Session *session =
        NEW_WITH(arena, Session, .arena = arena_create(arena), .graph = graph, .device = device, .debug = debug);
    device->poison = debug.poison;
    return session;
}

Session *session_create(Arena *arena, Graph *graph, Device *device, Debug debug) {
    Session *host = create(arena, graph, cpu_open_for_host(arena), debug);
    Session *session = create(arena, graph, device, debug);
    host->is_host = true;
    host->peer = session;
    session->peer = host;
    graph->evaluate = evaluate;
    graph->evaluator = session;
    return session;
}

ValueState *session_state(Session *session, const gp_value *value) {
    assert(gp_owner(value) == session->graph);
    if (value->id >= session->states.count) {
        RESERVE(session->arena, session->states, session->graph->values.count);
        session->states.count = session->graph->values.count;
    }
    return &session->states.items[value->id];
}

bool session_is_live(Session *session, const gp_value *value) {
    if (!(value->depends & VARYING))
        return false;
    session_state(session, value);
    for (; session->classified <= value->id; session->classified++) {
        const gp_value *next = session->graph->values.items[session->classified];
        ValueState *state = &session->states.items[next->id];
        if (slot_of(next)) {
            state->live |= slot_of(next)->kind >= SLOT_ARGUMENT;
            continue;
        }
        state->live = false;
        for (int i = 0; i < next->node->input_count; i++)
            state->live |= next->node->inputs[i] && session->states.items[next->node->inputs[i]->actual->id].live;
    }
    return session->states.items[value->id].live;
}

bool session_owns(const Session *session, const gp_value *value) {
    return session->is_host ? value->on_host || session_is_dry(session->peer) : !value->on_host;
}

void session_bind(Session *session, gp_value *slot, void *data, bool live) {
    assert(slot_of(slot));
    ValueState *state = session_state(session, slot);
    if (state->live != live && session->classified > slot->id)
        session->classified = slot->id;
    state->data = data;
    state->live = live;
}

gp_value *session_new_slot(Session *session, const gp_type *type, void *data) {
    gp_value *slot = graph_slot(session->graph, SLOT_LOOP, session->slots_made++, type, false);
    session_bind(session, slot, data, true);
    return slot;
}

static void forget(Session *session, const gp_value *value) {
    ValueState *state = session_state(session, value);
    arena_destroy(state->owner);
    state->owner = NULL;
    state->host = NULL;
    state->pinned = false;
    if (!slot_of(value))
        state->data = NULL;
}

static void forget_some(Session *session, int first_value_id, bool only_derived) {
    for (int id = first_value_id; id < session->states.count; id++) {
        const gp_value *value = session->graph->values.items[id];
        if (session->states.items[id].owner && (!only_derived || value->depends || value->stage_local))
            forget(session, value);
    }
}

void session_forget_derived(Session *session) {
    forget_some(session, 0, true);
    forget_some(session->peer, 0, true);
    session_reserve_scratch(session, -1);
}

void session_forget_from(Session *session, int first_value_id) {
    forget_some(session, first_value_id, false);
    forget_some(session->peer, first_value_id, false);
}

bool session_reserve_scratch(Session *session, int64_t bytes) {
    if (bytes >= 0 && bytes <= session->scratch_bytes && session->scratch)
        return true;
    arena_destroy(session->scratch_owner);
    session->scratch_owner = NULL;
    session->scratch = NULL;
    session->scratch_bytes = 0;
    if (bytes < 0)
        return true;
    session->scratch_owner = arena_create(session->arena);
    session->scratch = device_allocate(session->device, session->scratch_owner, bytes);
    session->scratch_bytes = bytes;
    return session_check_device(session);
}

bool session_check_device(Session *session) {
    if (session->device->error)
        report_failure(session->graph->diagnostics, NOWHERE, "%s: %s", session->device->name, session->device->error);
    return !session->device->error;
}

void session_report_fault(Session *session, gp_fault fault) {
    Diagnostics *diagnostics = session->graph->diagnostics;
    const Node *node = session->graph->nodes.items[fault.site - 1];
    if (node->kind == NODE_CHECK_INDEX)
        report_mistake(diagnostics, node->where, "index %" PRId64 " is out of range for an axis of length %" PRId64,
                       fault.element, node->code);
    else
        report_mistake(diagnostics, node->where, "%s: %s", node->op->name,
                       text_with_number(diagnostics->arena, node->op->fault, fault.element));
}

bool session_finish(Session *session, int32_t *halt) {
    Device *device = session->device;
    DeviceFlags flags = device_finish(device);
    if (halt)
        *halt = flags.halt;
    if (!session_check_device(session))
        return false;
    if (!flags.fault.site)
        return true;
    session_report_fault(session, flags.fault);
    device_fill(device, &device->flags->fault, 0, sizeof flags.fault);
    return false;
}

static Arena *owner_of(Session *session, const gp_value *value) {
    ValueState *state = session_state(session, value);
    return state->owner ? state->owner : (state->owner = arena_create(session->arena));
}

/* Uploads a literal, or a value that the peer owns. */
static bool import(Session *session, gp_value *value) {
    assert(!session_state(session, value)->data);
    const void *host = literal_data(value);
    if (!host && session_fetch(session->peer, value, &host) != BUILT)
        return false;
    void *data = device_allocate(session->device, owner_of(session, value), type_bytes(&value->type));
    device_upload(session->device, data, host, type_bytes(&value->type));
    session_state(session, value)->data = data;
    return session_check_device(session);
}

static bool must_compute(Session *session, const gp_value *value) {
    return !session_state(session, value)->data && !literal_data(value) && session_owns(session, value);
}

static void follow_missing(void *session, gp_value *value, Arena *arena, Values *next) {
    if (must_compute(session, value))
        follow_actual_inputs(NULL, value, arena, next);
}

/* Notes which constants the work uses up, and adds to the targets those that something else still waits for. */
static void count_uses(Session *session, Arena *arena, const Values *work, Values *targets) {
    FOR_EACH (gp_value *value, *work) {
        const Node *node = value->node;
        if (value->depends || !must_compute(session, value) || session_state(session, node->outputs)->computed)
            continue;
        session_state(session, node->outputs)->computed = true;
        for (int k = 0; k < node->input_count; k++)
            if (node->inputs[k])
                session_state(session, node->inputs[k]->actual)->served++;
    }
    FOR_EACH (gp_value *value, *work) {
        const ValueState *state = session_state(session, value);
        const bool costly = !value_is_free_to_redo(value);
        if (!value->depends && costly && !state->pinned && state->served < value->uses && must_compute(session, value))
            PUSH(arena, *targets, value);
    }
}

/* An op gives all its outputs at once. Its others may be asked for next, and it should not then run again. */
static void keep_other_outputs(Session *session, Arena *arena, const Values *work, Values *targets) {
    Table seen = {.arena = arena};
    FOR_EACH (gp_value *value, *targets)
        table_set_pointer(&seen, value, session);
    FOR_EACH (gp_value *value, *work) {
        const Node *node = value->node;
        if (node->kind != NODE_CALL || node->output_count == 1 || !must_compute(session, value))
            continue;
        for (gp_value *other = node->outputs; other < node->outputs + node->output_count; other++) {
            if (other == value || node->op->outputs[other - node->outputs].hidden || !must_compute(session, other) ||
                table_get_pointer(&seen, other))
                continue;
            table_set_pointer(&seen, other, session);
            PUSH(arena, *targets, other);
        }
    }
}

static bool compute_missing(Session *session, Arena *arena, Values *targets) {
    assert(session->computing > 0);
    Values work = graph_walk(arena, targets->items, targets->count, follow_missing, session);
    count_uses(session, arena, &work, targets);
    keep_other_outputs(session, arena, &work, targets);
    Target *wanted = NEW_ARRAY(arena, Target, targets->count);
    for (int i = 0; i < targets->count; i++)
        wanted[i].value = targets->items[i];
    Launch *launch = launch_create(arena, session, wanted, targets->count, PLAN_ONCE);
    if (!launch)
        return false;

    void **outputs = NEW_ARRAY(arena, void *, targets->count);
    for (int i = 0; i < targets->count; i++)
        outputs[i] =
            device_allocate(session->device, owner_of(session, wanted[i].value), type_bytes(&wanted[i].value->type));
    if (!session_check_device(session) || !launch_run(launch, outputs) || !session_finish(session, NULL) ||
        !launch_report_notices(launch))
        return false;
    for (int i = 0; i < targets->count; i++)
        session_state(session, wanted[i].value)->data = outputs[i];
    for (int i = 0; i < work.count && session->computing == 1; i++) { /* an outer plan may still need them */
        const ValueState *state = session_state(session, work.items[i]);
        if (state->owner && !state->pinned && !work.items[i]->depends && state->served >= work.items[i]->uses)
            forget(session, work.items[i]);
    }
    return true;
}

bool session_provide(Session *session, gp_value *const *values, int count, bool pin) {
    Arena *arena = arena_create(session->arena);
    Values missing = {0};
    Table seen = {.arena = arena};
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        gp_value *value = values[i]->actual;
        session_state(session, value)->pinned |= pin;
        if (slot_of(value) || session_state(session, value)->data || table_get_pointer(&seen, value))
            continue;
        table_set_pointer(&seen, value, value);
        if (must_compute(session, value))
            PUSH(arena, missing, value);
        else
            ok = import(session, value);
    }
    session->computing++;
    ok = ok && (missing.count == 0 || compute_missing(session, arena, &missing));
    session->computing--;
    arena_destroy(arena);
    return ok;
}

bool session_compute(Session *session, gp_value *const *values, int count) {
    return session_provide(session, values, count, true);
}

bool session_compute_into(Session *session, gp_value *value, void *data) {
    value = value->actual;
    bool pinned = session_state(session, value)->pinned;
    if (!session_compute(session, &value, 1))
        return false;
    ValueState *state = session_state(session, value);
    device_copy(session->device, data, state->data, type_bytes(&value->type));
    state->pinned = pinned;
    if (!pinned && state->served >= value->uses)
        forget(session, value);
    return session_check_device(session);
}

static double cost_of(Arena *arena, const gp_value *value) {
    const Node *node = value->node;
    double size = (double)gp_size(&value->type);
    double cost = value->inline_cost ? 0 : size;
    for (int k = 0; k < node->input_count; k++)
        if (node->inputs[k] && (node->op || node->kind == NODE_REDUCE))
            cost += (node->op ? KERNEL_COST : 1) * (size + (double)gp_size(&node->inputs[k]->type));
    Values body = node->kind == NODE_COLLECT ? collect_body(arena, node) : (Values){0};
    for (int i = 0; i < body.count; i++)
        cost += (double)collect_batch_count(node) * cost_of(arena, body.items[i]);
    return cost;
}

static bool cheap_enough(Session *host, gp_value *value) {
    Arena *arena = arena_create(host->arena);
    Values work = graph_walk(arena, &value, 1, follow_missing, host);
    double cost = 0;
    for (int i = 0; i < work.count; i++)
        cost += must_compute(host, work.items[i]) ? cost_of(arena, work.items[i]) : 0;
    arena_destroy(arena);
    return cost <= DRY_BUDGET;
}

Outcome session_fetch(Session *session, gp_value *value, const void **host) {
    value = value->actual;
    if ((*host = literal_data(value)))
        return BUILT;
    if (session_is_dry(session) && (value->depends || !cheap_enough(session->peer, value)))
        return BUILD_UNKNOWN;
    if (session_is_dry(session) || !session_owns(session, value))
        return session_fetch(session->peer, value, host);
    if (!session_compute(session, &value, 1))
        return BUILD_FAILED;

    ValueState *state = session_state(session, value);
    if (session->device->stream.backend == GP_CPU) {
        *host = state->data;
        return BUILT;
    }
    if (!state->host) {
        void *copy = arena_alloc(owner_of(session, value), (size_t)type_bytes(&value->type));
        device_download(session->device, copy, state->data, type_bytes(&value->type));
        state->host = copy;
    }
    *host = state->host;
    return outcome_of(session_check_device(session));
}
