#include "lower/unused.h"

#include "lower/arrays.h"
#include "lower/names.h"

/* Follows one input through nodes, conditionals and blocks' arguments, to the fields that are taken from it. */
typedef struct {
    Model *model;
    Arena *arena;
    Table holders;  /* the definitions that may stand for it */
    Table followed; /* the mentions of those whose use is known; any other may take every field */
    Table traced;   /* the arguments whose texts have been listed */
    VECTOR(const char *) fields;
    bool whole, probed;
} Trail;

/* Its definition is NULL unless it is a name that has one. */
static Resolved resolve(const Model *model, const Namespace *names, const Expr *expr) {
    Scope root = {&model->recipe->names};
    Resolved resolved = {0};
    if (expr->kind == EXPR_NAME)
        name_lookup(names == root.names ? &root : &(Scope){names, .outer = &root}, expr->text, &resolved);
    return resolved;
}

static bool may_hold(Trail *t, const Namespace *names, const Expr *expr) {
    if (expr->kind == EXPR_CONDITIONAL) {
        const bool if_true = may_hold(t, names, expr_item(expr, 1));
        return may_hold(t, names, expr_item(expr, 2)) || if_true;
    }
    const Resolved resolved = resolve(t->model, names, expr);
    if (!resolved.definition || resolved.fields || !table_get_pointer(&t->holders, resolved.definition))
        return false;
    table_set_pointer(&t->followed, expr, t);
    return true;
}

static void add_field(Trail *t, const char *path) {
    const char *field = text_copy(t->arena, path, strcspn(path, "."));
    FOR_EACH (const char *known, t->fields)
        if (text_equal(known, field))
            return;
    PUSH(t->arena, t->fields, field);
}

/* The argument that an item gives, if it is of a call of one of the recipe's blocks; otherwise NULL. */
static const Definition *argument_of(const Model *model, const Expr *call, int i) {
    const Block *block = call->kind == EXPR_CALL ? table_get_text(&model->recipe->blocks_by_name, call->text) : NULL;
    const char *name = call->items.items[i].name;
    if (block && name)
        return table_get_text(&block->names.by_name, name);
    return block && i < block->argument_count ? block->names.all.items[i] : NULL;
}

/* Every text that the name in a call of `field` may be. */
static void add_fields_named(Trail *t, const Namespace *names, const Expr *name) {
    const Definition *argument = resolve(t->model, names, name).definition;
    if (name->kind == EXPR_TEXT) {
        add_field(t, name->text);
    } else if (!argument || argument->kind != DEFINES_ARGUMENT || argument->value) {
        t->whole = true;
    } else if (!table_get_pointer(&t->traced, argument)) {
        table_set_pointer(&t->traced, argument, t);
        FOR_EACH_ADDRESS (const ScopedExpr *each, t->model->expressions)
            for (int i = 0; i < each->expr->items.count; i++)
                if (argument_of(t->model, each->expr, i) == argument)
                    add_fields_named(t, each->names, expr_item(each->expr, i));
    }
}

static void follow(Trail *t, const Namespace *names, const Expr *expr) {
    const Resolved resolved = resolve(t->model, names, expr);
    const int count = expr->items.count;
    if (resolved.definition && resolved.fields && table_get_pointer(&t->holders, resolved.definition))
        add_field(t, resolved.fields);
    if (expr->kind == EXPR_FIELD && may_hold(t, names, expr_item(expr, 0)))
        add_field(t, expr->text);
    if (expr->kind == EXPR_CHAIN && count == 2 && expr_item(expr, 1)->kind == EXPR_NULL)
        may_hold(t, names, expr_item(expr, 0)); /* a comparison, which takes no field */
    if (expr->kind == EXPR_CALL && text_equal(expr->text, "field") && count == 2 && !expr->items.items[0].name &&
        may_hold(t, names, expr_item(expr, 0))) {
        t->probed = true;
        add_fields_named(t, names, expr_item(expr, 1));
    }
    for (int i = 0; i < count; i++) {
        const Definition *argument = argument_of(t->model, expr, i);
        if (argument && may_hold(t, names, expr_item(expr, i)))
            table_set_pointer(&t->holders, argument, t);
    }
}

/* A node with a dotted name is also part of a record, so it is not followed. */
static void follow_nodes(Trail *t, const Namespace *names) {
    FOR_EACH (const Definition *node, names->all)
        if (node->kind == DEFINES_NODE && node->value && !strchr(node->name, '.') && may_hold(t, names, node->value))
            table_set_pointer(&t->holders, node, t);
}

static Trail trail_of(Model *model, Arena *arena, const Definition *input) {
    const Table empty = {.arena = arena};
    Trail t = {model, arena, empty, empty, empty};
    table_set_pointer(&t.holders, input, model);
    for (size_t known = 0; known < t.holders.count;) {
        known = t.holders.count;
        follow_nodes(&t, &model->recipe->names);
        FOR_EACH (const Block *block, model->recipe->blocks)
            follow_nodes(&t, &block->names);
        FOR_EACH_ADDRESS (const ScopedExpr *each, model->expressions)
            follow(&t, each->names, each->expr);
    }
    FOR_EACH_ADDRESS (const ScopedExpr *each, model->expressions)
        if (each->expr->kind == EXPR_NAME && !table_get_pointer(&t.followed, each->expr))
            t.whole |= may_hold(&t, each->names, each->expr);
    PUSH(arena, t.fields, NULL);
    return t;
}

static void check_array(Model *model, Arena *arena, const char *name, bool strict) {
    const Definition *input = array_input(model, name);
    const Trail t = trail_of(model, arena, input);
    const char *rest = name + strlen(input->name);
    const bool is_in_record = strchr(input->name, '.'); /* which may be used as a whole */
    if (t.whole || is_in_record || !(strict || t.probed))
        return;
    if (rest[0] && text_find(t.fields.items, text_copy(arena, rest + 1, strcspn(rest + 1, "."))) >= 0)
        return;
    if (t.fields.items[0])
        report_mistake(model->diagnostics, NOWHERE, "the recipe does not use the array '%s'; the fields of '%s' are %s",
                       name, input->name, text_join(arena, t.fields.items, ", "));
    else if (t.followed.count == 0)
        report_mistake(model->diagnostics, NOWHERE, "the recipe does not use the array '%s'; leave it out", name);
}

void unused_refuse_arrays(Model *model, bool strict) {
    FOR_EACH (const Readable *array, model->inputs->arrays) {
        Arena *arena = arena_create(model->arena);
        check_array(model, arena, array->name, strict);
        arena_destroy(arena);
    }
}

static bool has_mark(const Doc *text, const char *mark) {
    return text && text->text && strstr(text->text, mark);
}

static bool is_replaced(const Model *model, const Definition *input) {
    FOR_EACH (const Readable *array, model->inputs->arrays)
        if (array_input(model, array->name) == input)
            return true;
    return false;
}

static void check_param(Model *model, const gp_job *job, const Definition *param) {
    const char *mark = text_format(model->arena, "${%s}", param->name);
    const Definition *replaced = NULL;
    bool names_output = false;
    FOR_EACH_ADDRESS (const ScopedExpr *each, model->expressions)
        if (resolve(model, each->names, each->expr).definition == param)
            return;
    FOR_EACH (const Definition *input, model->recipe->names.all) {
        if (input->kind != DEFINES_INPUT ||
            !(has_mark(input->input.file, mark) || has_mark(input->input.dataset, mark)))
            continue;
        if (!is_replaced(model, input))
            return;
        replaced = input;
    }
    FOR_EACH_ADDRESS (const Output *output, model->recipe->outputs)
        names_output |= has_mark(output->file, mark);
    if (names_output && job->in_memory)
        report_mistake(model->diagnostics, NOWHERE,
                       "param '%s' names a file to write, but without a directory nothing is written; give 'directory'",
                       param->name);
    else if (replaced && !names_output)
        report_mistake(model->diagnostics, NOWHERE,
                       "param '%s' would not be read, as arrays replace the whole of the input '%s'; "
                       "give all its fields as arrays and leave the param out, or give none",
                       param->name, replaced->name);
}

void unused_refuse_params(Model *model, const gp_job *job, const SweepPoint *point) {
    for (const char *const *assignment = job->assignments; assignment && *assignment; assignment++) {
        const Definition *param = table_get(&model->recipe->names.by_name, *assignment, strcspn(*assignment, "="));
        if (param && param->kind == DEFINES_PARAM && point->params[param->index].text)
            check_param(model, job, param);
    }
}
