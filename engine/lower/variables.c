#include "lower/variables.h"

#include "ir/leaves.h"
#include "ir/marks.h"
#include "ir/walk.h"
#include "lower/finite.h"
#include "lower/lower.h"
#include "lower/repetition.h"

#include <assert.h>

static gp_value *fitted(gp_value *value, const gp_type *type, const char *name) {
    if (gp_is_complex(value->type.dtype) && !gp_is_complex(type->dtype))
        gp_fail(gp_owner(value), "'%s' is %s, and cannot hold a complex value", name, DTYPE_NAMES[type->dtype]);
    bool fits = value->type.rank <= type->rank;
    for (int axis = 1; fits && axis <= value->type.rank; axis++)
        fits = value->type.shape[value->type.rank - axis] == 1 ||
               value->type.shape[value->type.rank - axis] == type->shape[type->rank - axis];
    if (!fits)
        gp_fail(gp_owner(value), "shape %s cannot be broadcast to %s, the shape of '%s'", gp_shape_text(value),
                type_shape_text(gp_owner(value)->scratch, type), name);
    return gp_broadcast(gp_cast(value, type->dtype), type->rank, type->shape);
}

static void give_type(Lowering *lowering, Variable *variable, Slot slot, const gp_type *type) {
    const char *label = lowering->graph->label;
    lowering->graph->label = graph_intern_text(lowering->graph, variable->name);
    variable->slot = graph_slot_as(lowering->graph, slot, type, false);
    slot.kind = SLOT_START;
    variable->start = graph_slot_as(lowering->graph, slot, type, false);
    lowering->graph->label = label;
    *variable->term = term_of(variable->slot);
}

static void give_memory(Lowering *lowering, Variable *variable, Arena *memory, void *data) {
    arena_destroy(variable->memory);
    variable->memory = memory;
    variable->data = data;
    session_bind(lowering->session, variable->slot, data, false);
    session_bind(lowering->session, variable->start, data, false);
}

/* A record's leaf takes the same leaf of another record, or all of anything else. */
static Term matching_leaf(Lowering *lowering, Term term, const char *path) {
    while (path[0] && (term.kind == TERM_GROUP || term.kind == TERM_RECORD)) {
        size_t length = strcspn(path + 1, ".");
        term = term_field(lowering->graph, &term, text_copy(lowering->graph->scratch, path + 1, length));
        path += 1 + length;
    }
    return term;
}

static gp_value *lower_bound(Lowering *lowering, const Expr *expr, const Variable *variable, const char *path) {
    Term term = expr ? matching_leaf(lowering, lower(lowering, expr, variable->name), path) : term_of(NULL);
    if (term.kind == TERM_NULL)
        return NULL;
    gp_value *bound = term_tensor(lowering->graph, &term, "a bound");
    if (gp_is_complex(variable->slot->type.dtype) || gp_is_complex(bound->type.dtype))
        gp_fail(lowering->graph, "complex numbers have no order, so '%s' cannot have this bound", variable->name);
    if (bound->depends & VARYING)
        gp_fail(lowering->graph, "a bound must be a constant, but this depends on a variable or the step");
    fitted(bound, &variable->slot->type, variable->name);
    return gp_cast(bound, variable->slot->type.dtype);
}

static void lower_bounds(Lowering *lowering, Variable *variable, const char *path) {
    variable->min = lower_bound(lowering, variable->definition->variable.min, variable, path);
    variable->max = lower_bound(lowering, variable->definition->variable.max, variable, path);
    if (!variable->min || !variable->max || !variable->min->actual->on_host || !variable->max->actual->on_host)
        return;
    gp_value *crossed = gp_reduce(GP_SUM, gp_binary(GP_LESS, variable->max, variable->min), GP_ALL_AXES, false);
    if (element_as_integer(GP_INT64, gp_known(crossed), 0))
        gp_fail(lowering->graph, "the min of '%s' is above its max", variable->name);
}

static gp_type declared_type(Lowering *lowering, Variable *variable, gp_value *init) {
    const VariableSpec *spec = &variable->definition->variable;
    gp_type type = gp_settle(gp_inexact(init))->type;
    lower_dtype(lowering, spec->dtype, &type.dtype);
    if (lowering->model->double_variables && gp_is_inexact(type.dtype))
        type.dtype = gp_is_complex(type.dtype) ? GP_COMPLEX128 : GP_FLOAT64;
    Term shape = spec->shape ? lower(lowering, spec->shape, variable->name) : term_of(NULL);
    variable->fixed_shape = shape.kind != TERM_NULL;
    if (!variable->fixed_shape)
        return type;
    const int64_t *lengths = term_integers(lowering->graph, &shape, "'shape'", &type.rank);
    if (type.rank > GP_MAX_RANK)
        gp_fail(lowering->graph, "a tensor of rank %d is beyond the limit of %d", type.rank, GP_MAX_RANK);
    for (int axis = 0; axis < type.rank; axis++)
        if (lengths[axis] < 0)
            gp_fail(lowering->graph, "'shape' has a negative length, %lld", (long long)lengths[axis]);
    return type_make(type.dtype, type.rank, lengths);
}

static void define_leaf(Lowering *lowering, const Definition *definition, const Leaf *leaf) {
    Graph *graph = lowering->graph;
    Variable *variable =
        NEW_WITH(lowering->arena, Variable, text_format(lowering->arena, "%s%s", definition->name, leaf->path),
                 leaf->term, .definition = definition);
    graph->where = definition->variable.init->where;
    gp_value *init = term_tensor(graph, leaf->term, "'init'");
    if (init->depends & ON_ITEM)
        gp_fail(graph, "a variable cannot start from 'item'; collect(x, items, batch) goes through all the batches");
    gp_type type = declared_type(lowering, variable, init);
    graph->where = definition->variable.init->where;
    init = fitted(graph_at_start(init), &type, variable->name);

    graph->where = definition->where;
    const Slot slot = {SLOT_VARIABLE, lowering->state->variables.count, value_has_marked_source(init) ? init : NULL};
    give_type(lowering, variable, slot, &type);
    PUSH(lowering->arena, lowering->state->variables, variable);
    Arena *memory = arena_create(lowering->arena);
    give_memory(lowering, variable, memory, device_allocate(lowering->session->device, memory, type_bytes(&type)));
    lower_bounds(lowering, variable, leaf->path);
    graph_require(graph, session_check_device(lowering->session) &&
                             session_compute_into(lowering->session, init, variable->data));
}

void variable_define(Lowering *lowering, const Definition *definition, Term *term) {
    assert(definition->kind == DEFINES_VARIABLE);
    graph_require(lowering->graph, definition->variable.init);
    Term init = lower(lowering, definition->variable.init, definition->name);
    *term = term_expanded(lowering->graph, lowering->arena, &init);
    Leaves leaves = term_leaves(lowering->graph->scratch, term, '.');
    FOR_EACH_ADDRESS (const Leaf *leaf, leaves)
        define_leaf(lowering, definition, leaf);
}

Variable *variable_of(const Lowering *lowering, const Term *term) {
    const Slot *slot = term->tensor ? slot_of(term->tensor) : NULL;
    return slot && slot->kind == SLOT_VARIABLE ? lowering->state->variables.items[slot->index] : NULL;
}

Leaves variables_named(Lowering *lowering, const char *name) {
    Term named = lower_name(lowering, name);
    Term *expanded = NEW(lowering->graph->scratch, Term);
    *expanded = term_expanded(lowering->graph, lowering->graph->scratch, &named);
    Leaves leaves = term_leaves(lowering->graph->scratch, expanded, '.');
    FOR_EACH_ADDRESS (const Leaf *leaf, leaves)
        if (!variable_of(lowering, leaf->term))
            gp_fail(lowering->graph, "'%s%s' is not a variable; declare it under 'variables'", name, leaf->path);
    return leaves;
}

static gp_value *assigned_value(const Variable *variable, gp_value *value, bool may_resize) {
    gp_type type = variable->slot->type;
    /* One number fills the variable; it does not shrink it. */
    if (may_resize && !variable->fixed_shape && value->type.rank > 0)
        type = type_make(type.dtype, value->type.rank, value->type.shape);
    value = fitted(value, &type, variable->name);
    value = variable->min ? gp_binary(GP_MAXIMUM, value, fitted(variable->min, &type, variable->name)) : value;
    return variable->max ? gp_binary(GP_MINIMUM, value, fitted(variable->max, &type, variable->name)) : value;
}

Assignments assignments_lower(Lowering *lowering, Arena *arena, const Stage *stage, int64_t steps) {
    const bool is_one_off = stage->kind == STAGE_ASSIGN;
    Assignments assignments = {0};
    FOR_EACH_ADDRESS (const ExprItem *item, stage->assignments) {
        lowering->graph->where = item->name_at;
        Leaves targets = variables_named(lowering, item->name);
        lowering->assigns_again = steps > 1 || lowering->state->repeats;
        Term value = lower(lowering, item->value, item->name);
        lowering->assigns_again = false;
        for (int i = 0; i < targets.count; i++) {
            Variable *variable = variable_of(lowering, targets.items[i].term);
            Term leaf = matching_leaf(lowering, value, targets.items[i].path);
            FOR_EACH_ADDRESS (const Assignment *assignment, assignments)
                if (assignment->variable == variable)
                    gp_fail(lowering->graph, "'%s' is assigned twice", variable->name);
            gp_value *tensor = term_tensor(lowering->graph, &leaf, "what is assigned");
            if (is_one_off)
                repetition_refuse_step(lowering, tensor,
                                       gp_printf(lowering->graph, "the value for '%s'", variable->name));
            PUSH(arena, assignments, (Assignment){variable, assigned_value(variable, tensor, is_one_off)});
        }
    }
    return assignments;
}

static void refuse_non_finite(Lowering *lowering, const Assignment *assignment) {
    if (is_finite_now(lowering->session, assignment->value) ||
        !is_finite_now(lowering->session, assignment->variable->slot))
        return;
    report_failure(lowering->graph->diagnostics, lowering->graph->where,
                   "stage '%s' assigns NaN or an infinity to variable '%s'; guard its divisions and logarithms",
                   lowering->stage_name, assignment->variable->name);
    graph_escape(lowering->graph, BUILD_FAILED);
}

/* All the new values are made before any old one goes. */
void assignments_run(Lowering *lowering, const Assignments *assignments) {
    Arena *scratch = lowering->graph->scratch, **memories = NEW_ARRAY(scratch, Arena *, assignments->count);
    void **data = NEW_ARRAY(scratch, void *, assignments->count);
    gp_value **values = NEW_ARRAY(scratch, gp_value *, assignments->count);
    for (int i = 0; i < assignments->count; i++)
        values[i] = assignments->items[i].value;
    repetition_keep_constants(lowering, values, assignments->count);
    bool ok = session_compute(lowering->session, values, assignments->count);
    for (int i = 0; ok && i < assignments->count; i++) {
        refuse_non_finite(lowering, &assignments->items[i]);
        data[i] = device_allocate(lowering->session->device, memories[i] = arena_create(lowering->arena),
                                  type_bytes(&values[i]->type));
        ok = session_check_device(lowering->session) && session_compute_into(lowering->session, values[i], data[i]);
    }
    graph_require(lowering->graph, ok);
    for (int i = 0; i < assignments->count; i++) {
        Variable *variable = assignments->items[i].variable;
        lowering->state->reshapes += !type_same_shape(&variable->slot->type, &values[i]->type);
        give_type(lowering, variable, *slot_of(variable->slot), &values[i]->type);
        give_memory(lowering, variable, memories[i], data[i]);
    }
}

bool variable_restore(Lowering *lowering, Variable *variable, const gp_type *type, const void *data) {
    Device *device = lowering->session->device;
    const gp_type *own = &variable->slot->type;
    if (type->dtype != own->dtype || (variable->fixed_shape && !type_same_shape(type, own)))
        return false;
    if (!type_same_shape(type, own)) {
        Arena *memory = arena_create(lowering->arena);
        give_type(lowering, variable, *slot_of(variable->slot), type);
        give_memory(lowering, variable, memory, device_allocate(device, memory, type_bytes(type)));
    }
    device_upload(device, variable->data, data, type_bytes(type));
    return true;
}

bool variable_make_live(Lowering *lowering, Arena *stage, Variable *variable) {
    Session *session = lowering->session;
    if (lowering->model->uses_at_start && !session_state(session, variable->slot)->live) {
        void *copy = device_allocate(session->device, stage, type_bytes(&variable->slot->type));
        device_copy(session->device, copy, variable->data, type_bytes(&variable->slot->type));
        session_bind(session, variable->start, copy, false);
    }
    session_bind(session, variable->slot, variable->data, true);
    return session_check_device(session);
}
