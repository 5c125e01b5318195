/* A variable is defined when it is first needed. One that starts from another must be defined before any stage
 * changes that other, whether or not a dry run can tell that it will be needed. */
#include "lower/lower.h"

static bool starts_from_another(const Run *run, const VariableSpec *variable) {
    const Recipe *recipe = run->job->recipe;
    Table seen = {.arena = arena_create(run->arena)};
    Definitions used = {0};
    uses_find(recipe, variable->init, &seen, &used);
    uses_find(recipe, variable->shape, &seen, &used);
    bool found = false;
    for (int i = 0; !found && i < used.count; i++) {
        found = used.items[i]->kind == DEFINES_VARIABLE;
        if (used.items[i]->kind == DEFINES_NODE)
            uses_find(recipe, used.items[i]->value, &seen, &used);
    }
    arena_destroy(seen.arena);
    return found;
}

typedef struct {
    Run *run;
    const Definition *definition;
} Naming;

static void lower_named(void *context) {
    const Naming *naming = context;
    lower_name(naming->run, naming->definition->name);
}

static Outcome define(Run *run, const Definition *definition) {
    return run_try(run, definition->where, lower_named, &(Naming){run, definition});
}

/* It may never be needed, so its mistakes wait until it is. */
static void define_in_case(Run *run, const Definition *definition) {
    run->job->diagnostics->muted = true;
    bool failed = define(run, definition) == BUILD_FAILED;
    run->job->diagnostics->muted = false;
    for (int i = 0; failed && i < run->root.names->all.count; i++)
        if (run->root.lowered[i].outcome == BUILD_FAILED)
            run->root.lowered[i] = (Lowered){0};
}

bool first_values_define(Run *run, const bool *used) {
    const Namespace *names = run->root.names;
    for (int i = 0; i < names->all.count; i++) {
        const Definition *definition = names->all.items[i];
        if (used[i] && define(run, definition) == BUILD_FAILED)
            return false;
        if (run_is_dry(run) && definition->kind == DEFINES_VARIABLE && run->job->recipe->stages.count > 0 &&
            starts_from_another(run, &definition->variable))
            define_in_case(run, definition);
    }
    return true;
}
