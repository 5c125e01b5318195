#include "lower/parts.h"

#include "ir/leaves.h"
#include "lower/batching.h"
#include "lower/lower.h"
#include "lower/uses.h"
#include "lower/variables.h"

typedef struct {
    Variable *variable;
    gp_type type;
    void *data; /* on the host; NULL in a dry pass */
} SavedVariable;

struct PartStart {
    State counters;
    VECTOR(SavedVariable) variables;
};

static const Definition *definition_named(const Lowering *lowering, const char *name) {
    return table_get_text(&lowering->root.names->by_name, name);
}

bool parts_start_variable(const Lowering *lowering, const Stage *stage, const Definition *variable) {
    const Recipe *recipe = lowering->model->recipe;
    bool found = false;
    FOR_EACH (const Stage *split, recipe->stages) {
        if (split->kind != STAGE_SPLIT || (stage && split != stage) || variable->kind != DEFINES_VARIABLE)
            continue;
        Arena *arena = arena_create(lowering->arena);
        const Definitions used = uses_of_first_value(arena, recipe, &variable->variable);
        FOR_EACH (const Definition *definition, used)
            found |= text_equal(definition->name, split->split->text);
        arena_destroy(arena);
    }
    return found;
}

gp_value *parts_indices(Lowering *lowering, const Stage *stage) {
    const Term split = lower(lowering, stage->split, "split");
    lowering->graph->where = stage->split->where;
    gp_value *indices = batching_indices(lowering->graph, &split, "'split'");
    if (gp_size(&indices->type) == 0)
        gp_fail(lowering->graph, "'split' is empty, so there is nothing to make a part of");
    return indices;
}

void parts_choose(Lowering *lowering, const Stage *stage, const gp_type *type, void *indices) {
    State *state = lowering->state;
    state->split = stage ? definition_named(lowering, stage->split->text) : NULL;
    state->part = stage ? graph_slot(lowering->graph, SLOT_START, -1, type, false) : NULL; /* a counter's is a scalar */
    if (stage)
        session_bind(lowering->session, state->part, indices, false);
    lowering_begin_stage(lowering);
}

void parts_define_variables(Lowering *lowering, const Stage *stage) {
    FOR_EACH (const Definition *definition, lowering->root.names->all)
        if (parts_start_variable(lowering, stage, definition))
            lower_name(lowering, definition->name);
}

gp_value *parts_kept_value(Lowering *lowering, const ExprItem *kept) {
    gp_value *value = gp_settle(lower_tensor(lowering, kept->value, kept->name));
    lowering->graph->where = kept->value->where;
    if (value->type.rank == 0)
        gp_fail(lowering->graph, "the parts are joined along axis 0, which one number lacks; write x[None]");
    return value;
}

void parts_give_whole(Lowering *lowering, const ExprItem *kept, const Readable *whole) {
    const Definition *definition = definition_named(lowering, kept->name);
    if (!definition || definition->kind != DEFINES_VARIABLE) /* which has been reported */
        return;
    variable_release(lowering, definition);
    Lowered *lowered = &lowering->root.lowered[definition->index];
    *lowered = (Lowered){.state = LOWERED, .outcome = whole ? BUILT : BUILD_UNKNOWN};
    if (!whole)
        return;
    ((Readable *)whole)->is_computed = true;
    lowered->term = term_of(graph_read(lowering->graph, whole));
}

static bool is_kept(const Stage *stage, const Definition *variable) {
    FOR_EACH_ADDRESS (const ExprItem *kept, stage->keep)
        if (text_equal(kept->name, variable->name))
            return true;
    return false;
}

PartStart *part_start_save(Lowering *lowering, Arena *arena, const Stage *stage) {
    PartStart *start = NEW_WITH(arena, PartStart, *lowering->state);
    FOR_EACH (Variable *variable, lowering->state->variables) {
        if (is_kept(stage, variable->definition) && parts_start_variable(lowering, stage, variable->definition))
            variable_release(lowering, variable->definition);
        if (variable->is_released)
            continue;
        const gp_type *type = &variable->slot->type;
        void *copy = session_is_dry(lowering->session) ? NULL : arena_alloc(arena, (size_t)type_bytes(type));
        if (copy)
            device_download(lowering->session->device, copy, variable->data, type_bytes(type));
        PUSH(arena, start->variables, (SavedVariable){variable, *type, copy});
    }
    return start;
}

/* Variables that a part has defined are released, so that the next defines them again. */
void part_start_restore(Lowering *lowering, const PartStart *start) {
    State *state = lowering->state;
    FOR_EACH (Variable *variable, state->variables) {
        const SavedVariable *saved = NULL;
        FOR_EACH_ADDRESS (const SavedVariable *candidate, start->variables)
            saved = candidate->variable == variable ? candidate : saved;
        if (saved)
            variable_restore(lowering, variable, &saved->type, saved->data);
        else if (!variable->is_released)
            variable_release(lowering, variable->definition);
    }
    state->steps = start->counters.steps;
    state->steps_per_epoch = start->counters.steps_per_epoch;
    state->step_now = start->counters.step_now;
    state->stages_run = start->counters.stages_run;
    state->repeats = start->counters.repeats;
    graph_require(lowering->graph, session_check_device(lowering->session));
}
