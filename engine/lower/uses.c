#include "lower/uses.h"

#include "ir/call.h"
#include "lower/names.h"

typedef struct {
    const Expr *expr;
    const Block *within; /* NULL at the root */
} Mention;

typedef struct {
    Arena *arena;
    VECTOR(Mention) pending;
    Table *seen;
    Definitions *found;
    bool differentiates;
} UseSearch;

static bool is_new(UseSearch *search, const void *thing) {
    const bool seen = table_get_pointer(search->seen, thing);
    table_set_pointer(search->seen, thing, thing);
    return !seen;
}

static void add_definition(UseSearch *search, const Definition *definition) {
    for (int i = 0; definition->kind == DEFINES_PREFIX && i < definition->members.count; i++)
        add_definition(search, definition->members.items[i]);
    if (definition->kind != DEFINES_PREFIX && is_new(search, definition))
        PUSH(search->arena, *search->found, definition);
}

static void add_block(UseSearch *search, const Block *block) {
    PUSH(search->arena, search->pending, (Mention){block->result, block});
    FOR_EACH (Definition *definition, block->names.all)
        if (definition->kind != DEFINES_PREFIX)
            PUSH(search->arena, search->pending, (Mention){definition->value, block});
}

bool uses_is_derivative(const Expr *expr) {
    return expr->kind == EXPR_CALL && op_name_is_derivative(expr->text);
}

static void follow_mentions(const Recipe *recipe, UseSearch *search) {
    Scope root = {&recipe->names};
    while (search->pending.count > 0) {
        const Mention at = search->pending.items[--search->pending.count];
        for (int i = 0; at.expr && i < at.expr->items.count; i++)
            PUSH(search->arena, search->pending, (Mention){expr_item(at.expr, i), at.within});
        if (!at.expr || (at.expr->kind != EXPR_NAME && at.expr->kind != EXPR_CALL))
            continue;
        search->differentiates |= uses_is_derivative(at.expr);
        const Block *block = table_get_text(&recipe->blocks_by_name, at.expr->text); /* fold names one too */
        if (block && is_new(search, block))
            add_block(search, block);
        const Scope scope = at.within ? (Scope){&at.within->names, .outer = &root} : root;
        Resolved resolved;
        if (at.expr->kind == EXPR_NAME && name_lookup(&scope, at.expr->text, &resolved) &&
            (!at.within || resolved.levels_up))
            add_definition(search, resolved.definition);
    }
}

void uses_find(const Recipe *recipe, const Expr *expr, Table *seen, Definitions *found) {
    UseSearch search = {seen->arena, .seen = seen, .found = found};
    PUSH(search.arena, search.pending, (Mention){expr});
    follow_mentions(recipe, &search);
}

Definitions uses_of_first_value(Arena *arena, const Recipe *recipe, const VariableSpec *variable) {
    Table seen = {.arena = arena};
    Definitions used = {0};
    uses_find(recipe, variable->init, &seen, &used);
    uses_find(recipe, variable->shape, &seen, &used);
    for (int i = 0; i < used.count; i++) {
        const Definition *definition = used.items[i];
        if (definition->kind == DEFINES_NODE)
            uses_find(recipe, definition->value, &seen, &used);
        if (definition->kind == DEFINES_VARIABLE) {
            uses_find(recipe, definition->variable.init, &seen, &used);
            uses_find(recipe, definition->variable.shape, &seen, &used);
        }
    }
    return used;
}

bool uses_derivative(Model *model, const Block *block) {
    model->differentiating.arena = model->arena;
    TableEntry *known = table_entry(&model->differentiating, &block, sizeof(void *));
    if (!known->value) {
        Arena *arena = arena_create(model->arena);
        UseSearch search = {arena, .seen = &(Table){.arena = arena}, .found = &(Definitions){0}};
        add_block(&search, block);
        follow_mentions(block->shipped ? model->library : model->recipe, &search);
        known->value = arena_copy(model->arena, &search.differentiates, sizeof(bool));
        arena_destroy(arena);
    }
    return *(const bool *)known->value;
}
