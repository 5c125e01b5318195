/* A variable is defined when it is first needed. One that starts from another must be defined before any stage
 * changes that other, whether or not a dry run can tell that it will be needed. */
#include "run/lower.h"

typedef struct {
    const Run *run;
    Arena *arena;
    VECTOR(const Expr *) pending;
    Table seen;
} Search;

static bool is_new(Search *search, const void *thing) {
    bool seen = table_get_pointer(&search->seen, thing);
    table_set_pointer(&search->seen, thing, thing);
    return !seen;
}

/* Returns whether the definition is, or holds, a variable. */
static bool follow(Search *search, const Definition *definition) {
    bool found = definition->kind == DEFINES_VARIABLE;
    if (found || !is_new(search, definition))
        return found;
    if (definition->kind == DEFINES_NODE || definition->kind == DEFINES_ARGUMENT)
        PUSH(search->arena, search->pending, definition->value);
    for (int i = 0; definition->kind == DEFINES_PREFIX && i < definition->members.count; i++)
        found |= follow(search, definition->members.items[i]);
    return found;
}

/* A block's own names are taken for outer ones too, which errs on the safe side. */
static bool visit(Search *search, const Expr *expr) {
    for (int i = 0; i < expr->items.count; i++)
        PUSH(search->arena, search->pending, expr_item(expr, i));
    if (expr->kind != EXPR_NAME && expr->kind != EXPR_CALL)
        return false;
    const Block *block = table_get_text(&search->run->job->recipe->blocks_by_name, expr->text);
    if (block && is_new(search, block)) {
        PUSH(search->arena, search->pending, block->result);
        for (int i = 0; i < block->names.all.count; i++)
            follow(search, block->names.all.items[i]);
    }
    Resolved resolved;
    return expr->kind == EXPR_NAME && name_lookup(&search->run->root, expr->text, &resolved) &&
           follow(search, resolved.definition);
}

static bool starts_from_another(const Run *run, const VariableSpec *variable) {
    Arena *arena = arena_create(run->arena);
    Search search = {run, arena, .seen = {.arena = arena}};
    PUSH(arena, search.pending, variable->init);
    PUSH(arena, search.pending, variable->shape);
    bool found = false;
    while (!found && search.pending.count > 0) {
        const Expr *expr = search.pending.items[--search.pending.count];
        found = expr && visit(&search, expr);
    }
    arena_destroy(arena);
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
