#include "lower/first_values.h"

#include "lower/lower.h"
#include "lower/parts.h"
#include "lower/uses.h"

static bool starts_from_another(const Lowering *lowering, const VariableSpec *variable) {
    Arena *arena = arena_create(lowering->arena);
    const Definitions used = uses_of_first_value(arena, lowering->model->recipe, variable);
    bool found = false;
    FOR_EACH (const Definition *definition, used)
        found |= definition->kind == DEFINES_VARIABLE;
    arena_destroy(arena);
    return found;
}

typedef struct {
    Lowering *lowering;
    const Definition *definition;
} Naming;

static void lower_named(void *context) {
    const Naming *naming = context;
    lower_name(naming->lowering, naming->definition->name);
}

static Outcome define(Lowering *lowering, const Definition *definition) {
    return lowering_try(lowering, definition->where, lower_named, &(Naming){lowering, definition});
}

/* It may never be needed, so its mistakes wait until it is. */
static void define_in_case(Lowering *lowering, const Definition *definition) {
    lowering->model->diagnostics->muted = true;
    bool failed = define(lowering, definition) == BUILD_FAILED;
    lowering->model->diagnostics->muted = false;
    for (int i = 0; failed && i < lowering->root.names->all.count; i++)
        if (lowering->root.lowered[i].outcome == BUILD_FAILED)
            lowering->root.lowered[i] = (Lowered){0};
}

bool first_values_define(Lowering *lowering, const bool *used) {
    const Namespace *names = lowering->root.names;
    for (int i = 0; i < names->all.count; i++) {
        const Definition *definition = names->all.items[i];
        if (parts_start_variable(lowering, NULL, definition))
            continue;
        if (used[i] && define(lowering, definition) == BUILD_FAILED)
            return false;
        if (session_is_dry(lowering->session) && definition->kind == DEFINES_VARIABLE &&
            lowering->model->recipe->stages.count > 0 && starts_from_another(lowering, &definition->variable))
            define_in_case(lowering, definition);
    }
    return true;
}
