#include "lower/name_check.h"

#include "ir/bind.h"
#include "lower/names.h"
#include "lower/near_misses.h"
#include "lower/uses.h"
#include "recipe/keys.h"

typedef struct {
    Model *model;
    const Scope *scope;
    const Expr *expr;
    Callee callee;
    const ExprItem *item;
    bool bare;
} NameCheck;

static void check_own(void *context) {
    NameCheck *check = context;
    const Expr *expr = check->expr;
    check->model->graph->where = expr->where;
    if (expr->kind == EXPR_INVALID)
        gp_fail(check->model->graph, "%s", expr->text);
    if (expr->kind == EXPR_NAME)
        name_resolve(check->model, check->scope, expr->text);
    if (expr->kind == EXPR_CALL)
        check->callee = name_callee_of(check->model, check->scope, expr);
    check->model->differentiates |= uses_is_derivative(expr);
    check->model->uses_at_start |= expr->kind == EXPR_CALL && text_equal(expr->text, "at_start");
}

static void check_argument(void *context) {
    NameCheck *check = context;
    const ExprItem *item = check->item;
    const gp_parameter *parameter = name_parameter(check->callee.op, item->name);
    check->model->graph->where = item->name_at;
    if (check->callee.block)
        name_block_argument(check->model, check->callee.block, item->name);
    else if (check->callee.op && !parameter)
        op_refuse_name(check->model->graph, check->callee.op, item->name);
    check->model->graph->where = item->value->where;
    check->bare =
        name_bare_word(check->model, check->scope, parameter, item->value) != NULL ||
        (text_equal(check->expr->text, "collect") && text_equal(item->name, "reduce") && item->value->written);
}

/* For one that may be a text, and so is not checked. */
static void list_expr(Model *model, const Scope *scope, const Expr *expr) {
    if (!expr)
        return;
    PUSH(model->arena, model->expressions, (ScopedExpr){scope->names, expr});
    FOR_EACH_ADDRESS (const ExprItem *item, expr->items)
        list_expr(model, scope, item->value);
}

static void list_bindings(Model *model, const Scope *scope, const Bindings *bindings) {
    FOR_EACH_ADDRESS (const ExprItem *item, *bindings)
        list_expr(model, scope, item->value);
}

static void check_expr(Model *model, const Scope *scope, const Expr *expr) {
    if (!expr)
        return;
    PUSH(model->arena, model->expressions, (ScopedExpr){scope->names, expr});
    NameCheck check = {model, scope, expr};
    bool named = expr->kind == EXPR_INVALID || expr->kind == EXPR_NAME || expr->kind == EXPR_CALL;
    bool sound = !named || graph_try(model->graph, check_own, &check) == BUILT;
    const bool takes_block = expr->kind == EXPR_CALL && !check.callee.op && !check.callee.block &&
                             (text_equal(expr->text, "fold") || text_equal(expr->text, "solve"));
    for (int i = 0; i < expr->items.count; i++) {
        check.item = &expr->items.items[i];
        check.bare = false;
        const Expr *value = check.item->value;
        bool by_name = expr->kind == EXPR_CALL && check.item->name && !text_equal(check.item->name, "**");
        bool checked = !by_name || (sound && graph_try(model->graph, check_argument, &check) == BUILT);
        if (takes_block && value->kind == EXPR_NAME && (by_name ? text_equal(check.item->name, "block") : i == 0))
            value = NEW_WITH(model->arena, Expr, EXPR_CALL, value->where, value->text);
        /* Where the key is wrong, its value may be a bare word. */
        if (check.bare && value->kind == EXPR_NAME)
            table_set_text(&model->bare_words, value->text, model);
        if (!check.bare && (checked || !value->written))
            check_expr(model, scope, value);
    }
}

static void check_bindings(Model *model, const Scope *scope, const Bindings *bindings) {
    FOR_EACH_ADDRESS (const ExprItem *item, *bindings)
        check_expr(model, scope, item->value);
}

typedef struct {
    Model *model;
    const Doc *text;
} TextCheck;

static void check_params_in(void *context) {
    const TextCheck *check = context;
    for (const char *rest = check->text->text; params_find_in_text(check->model, check->text, &rest);) {
    }
}

static void check_text(Model *model, const Doc *text) {
    if (text)
        graph_try(model->graph, check_params_in, &(TextCheck){model, text});
}

static bool is_port_of_a_writer(const Model *model, const char *key) {
    for (const gp_format *const *format = model->graph->catalog->formats; *format; format++) {
        const gp_parameter *parameter = (*format)->read ? NULL : name_parameter(&(*format)->op, key);
        if (parameter && parameter->kind == GP_PORT)
            return true;
    }
    return false;
}

/* Which format a file has is known only once it is opened or named, so here any reader's or writer's keys pass. */
static void check_format_keys(Model *model, const Scope *scope, const Bindings *bindings, bool reading) {
    VECTOR(const char *) keys = {0};
    list_bindings(model, scope, bindings);
    for (const Key *key = reading ? INPUT_KEYS : OUTPUT_KEYS; bindings->count > 0 && key->name; key++)
        PUSH(model->arena, keys, key->name);
    for (const gp_format *const *format = model->graph->catalog->formats; bindings->count > 0 && *format; format++)
        for (const gp_parameter *p = (*format)->op.parameters; ((*format)->read != NULL) == reading && p->name; p++)
            PUSH(model->arena, keys, p->name);
    FOR_EACH_ADDRESS (const ExprItem *item, *bindings) {
        Guess guess = {.typed = item->name};
        if (!reading && is_port_of_a_writer(model, item->name))
            check_expr(model, scope, item->value);
        else if (item->value->kind == EXPR_NAME)
            table_set_text(&model->bare_words, item->value->text, model);
        for (int k = 0; k < keys.count; k++)
            guess_offer(&guess, keys.items[k]);
        if (!guess.nearest || !text_equal(guess.nearest, item->name))
            report_mistake(model->diagnostics, item->name_at, "an %s has no key '%s'%s", reading ? "input" : "output",
                           item->name, guess_text(model->arena, &guess));
    }
}

static void check_definitions(Model *model, const Scope *scope) {
    FOR_EACH (const Definition *definition, scope->names->all) {
        const VariableSpec *variable = &definition->variable;
        if (definition->kind == DEFINES_NODE || definition->kind == DEFINES_ARGUMENT)
            check_expr(model, scope, definition->value);
        const Expr *parts[] = {variable->init, variable->shape, variable->min, variable->max};
        for (int k = 0; definition->kind == DEFINES_VARIABLE && k < COUNT_OF(parts); k++)
            check_expr(model, scope, parts[k]);
        if (definition->kind == DEFINES_INPUT) {
            check_text(model, definition->input.file);
            check_text(model, definition->input.dataset);
            check_expr(model, scope, definition->input.gaps);
            check_format_keys(model, scope, &definition->input.settings, true);
        }
    }
}

static bool is_defined_as(const Scope *scope, const char *name, DefinitionKind kind) {
    const Definition *definition = table_get_text(&scope->names->by_name, name);
    return definition && definition->kind == kind;
}

static void check_split(Model *model, const Scope *scope, const Stage *stage) {
    if (!is_defined_as(scope, stage->split->text, DEFINES_NODE))
        report_mistake(model->diagnostics, stage->split->where,
                       "'split' must name a node under 'graph', and '%s' is none", stage->split->text);
    FOR_EACH_ADDRESS (const ExprItem *kept, stage->keep)
        if (!is_defined_as(scope, kept->name, DEFINES_VARIABLE))
            report_mistake(model->diagnostics, kept->name_at, "'%s' is not a variable; declare it under 'variables'",
                           kept->name);
    check_bindings(model, scope, &stage->keep);
}

/* Options are left to the dry pass: only the script knows which of them are text. */
static void check_stages(Model *model, const Scope *scope, const Stages *stages) {
    FOR_EACH (const Stage *stage, *stages) {
        const Expr *parts[] = {stage->when,     stage->minimize,       stage->steps,   stage->until,
                               stage->may_rise, stage->log_every,      stage->repeat,  stage->epochs,
                               stage->items,    stage->batch,          stage->shuffle, stage->shards,
                               stage->preview,  stage->preview_seconds};
        for (int k = 0; k < COUNT_OF(parts); k++)
            check_expr(model, scope, parts[k]);
        check_bindings(model, scope, &stage->assignments);
        check_bindings(model, scope, &stage->logs);
        list_bindings(model, scope, &stage->options);
        FOR_EACH_ADDRESS (const ExprItem *item, stage->assignments)
            check_expr(model, scope, NEW_WITH(model->arena, Expr, EXPR_NAME, item->name_at, item->name));
        FOR_EACH_ADDRESS (const Trained *listing, stage->variables) {
            check_expr(model, scope, listing->name);
            check_expr(model, scope, listing->when);
            list_bindings(model, scope, &listing->options);
        }
        if (stage->kind == STAGE_SPLIT)
            check_split(model, scope, stage);
        check_stages(model, scope, &stage->stages);
    }
}

void names_check_expression(Model *model, const Expr *expr) {
    check_expr(model, &(Scope){&model->recipe->names}, expr);
}

void names_check(Model *model) {
    const Recipe *recipe = model->recipe;
    Scope root = {&recipe->names};
    check_definitions(model, &root);
    for (int i = 0; i < recipe->blocks.count; i++) {
        Scope inner = {&recipe->blocks.items[i]->names, .outer = &root};
        check_definitions(model, &inner);
        check_expr(model, &inner, recipe->blocks.items[i]->result);
    }
    check_stages(model, &root, &recipe->stages);
    FOR_EACH_ADDRESS (const Output *output, recipe->outputs) {
        check_expr(model, &root, output->value);
        check_expr(model, &root, output->when);
        check_expr(model, &root, output->like);
        check_expr(model, &root, output->compressed);
        check_expr(model, &root, output->headings);
        check_expr(model, &root, output->captions);
        check_text(model, output->file);
        check_format_keys(model, &root, &output->ports, false);
    }
    near_misses_refuse(model);
}
