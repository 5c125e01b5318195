/* Resolving names, and checking them everywhere in a recipe before anything is built. */
#include "lower/lower.h"
#include "recipe/keys.h"

static const char *const BUILT_IN[] = {"step",  "steps", "epoch", "item", "pi",  "true",
                                       "false", "True",  "False", "inf",  "nan", NULL};

bool name_lookup(const Scope *scope, const char *name, Resolved *resolved) {
    size_t first = strcspn(name, ".");
    for (int levels = 0; scope; scope = scope->outer, levels++) {
        const Definition *definition = table_get(&scope->names->by_name, name, first);
        size_t length = first;
        for (const Definition *member = definition; member && member->kind == DEFINES_PREFIX && name[length];) {
            size_t longer = length + 1 + strcspn(name + length + 1, ".");
            if ((member = table_get(&scope->names->by_name, name, longer)))
                definition = member, length = longer;
        }
        *resolved = (Resolved){definition, levels, name[length] ? name + length + 1 : NULL};
        if (definition)
            return true;
    }
    return false;
}

Resolved name_resolve(Job *job, const Scope *scope, const char *name) {
    Graph *graph = job->graph;
    Resolved resolved = {0};
    bool found = name_lookup(scope, name, &resolved);
    if (found ? !resolved.fields || resolved.definition->kind != DEFINES_PREFIX : text_find(BUILT_IN, name) >= 0)
        return resolved;
    Guess guess = {.typed = found ? name : text_copy(graph->scratch, name, strcspn(name, "."))};
    for (; scope && job->diagnostics->errors < 100; scope = scope->outer)
        for (int i = 0; i < scope->names->all.count; i++)
            guess_offer(&guess, scope->names->all.items[i]->name);
    for (int i = 0; BUILT_IN[i]; i++)
        guess_offer(&guess, BUILT_IN[i]);
    gp_fail(graph, "'%s' is not defined%s", guess.typed, guess_text(graph->scratch, &guess));
}

bool name_is_shipped(const Job *job, const char *name) {
    return table_get_text(&job->library->blocks_by_name, name) || form_named(name);
}

Callee name_callee(Job *job, const Scope *scope, const char *name) {
    Callee callee = {.block = scope->shipped ? NULL : table_get_text(&job->recipe->blocks_by_name, name)};
    if (!callee.block)
        callee = (Callee){graph_find_op(job->graph, name), table_get_text(&job->library->blocks_by_name, name)};
    if (callee.op || callee.block || form_named(name))
        return callee;
    Guess guess = {.typed = name};
    graph_offer_ops(job->graph, &guess);
    for (const Form *form = FORMS; form->name; form++)
        guess_offer(&guess, form->name);
    for (int i = 0; i < job->recipe->blocks.count; i++)
        guess_offer(&guess, job->recipe->blocks.items[i]->name);
    for (int i = 0; i < job->library->blocks.count; i++)
        guess_offer(&guess, job->library->blocks.items[i]->name);
    const char *habit = numpy_habit(job->graph, name, false);
    gp_fail(job->graph, "there is no op or block '%s'%s", name,
            habit           ? habit
            : guess.nearest ? guess_text(job->graph->scratch, &guess)
                            : "; `gradpipe ops` lists them");
}

int name_block_argument(Job *job, const Block *block, const char *name) {
    const char **names = NEW_ARRAY(job->graph->scratch, const char *, block->argument_count + 1);
    for (int i = 0; i < block->argument_count; i++)
        names[i] = block->names.all.items[i]->name;
    int place = text_find(names, name);
    if (place < 0)
        gp_fail(job->graph, "block '%s' has no argument '%s'%s", block->name, name,
                guess_among(job->graph->scratch, name, names));
    return place;
}

const gp_parameter *name_parameter(const gp_op *op, const char *name) {
    int place = op && name ? op_find_parameter(op, name, &(int){0}) : -1;
    return place < 0 ? NULL : &op->parameters[place];
}

const char *name_bare_word(Job *job, const Scope *scope, const gp_parameter *setting, const Expr *value) {
    if (!setting || !value->written || (setting->kind != GP_CHOICE && setting->kind != GP_TEXT))
        return NULL;
    const char *word = value->written->text;
    Resolved resolved;
    bool defined = value->kind == EXPR_NAME && name_lookup(scope, word, &resolved);
    if (setting->kind == GP_CHOICE && defined && text_find(setting->choices, word) >= 0)
        gp_fail(job->graph,
                "'%s' is both a choice of '%s' and a defined name; rename that, or write \"'%s'\" for the choice", word,
                setting->name, word);
    if (setting->kind == GP_CHOICE)
        return value->kind == EXPR_NAME && !defined ? word : NULL;
    return defined || value->kind == EXPR_TEXT || value->kind == EXPR_CONDITIONAL || value->kind == EXPR_NULL ? NULL
                                                                                                              : word;
}

typedef struct {
    Job *job;
    const Scope *scope;
    const Expr *expr;
    Callee callee;
    const ExprItem *item;
    bool bare;
} NameCheck;

static void check_own(void *context) {
    NameCheck *check = context;
    const Expr *expr = check->expr;
    check->job->graph->where = expr->where;
    if (expr->kind == EXPR_INVALID)
        gp_fail(check->job->graph, "%s", expr->text);
    if (expr->kind == EXPR_NAME)
        name_resolve(check->job, check->scope, expr->text);
    if (expr->kind == EXPR_CALL)
        check->callee = name_callee(check->job, check->scope, expr->text);
    check->job->uses_at_start |= expr->kind == EXPR_CALL && text_equal(expr->text, "at_start");
}

static void check_argument(void *context) {
    NameCheck *check = context;
    const ExprItem *item = check->item;
    const gp_parameter *parameter = name_parameter(check->callee.op, item->name);
    check->job->graph->where = item->name_at;
    if (check->callee.block)
        name_block_argument(check->job, check->callee.block, item->name);
    else if (check->callee.op && !parameter)
        op_refuse_name(check->job->graph, check->callee.op, item->name);
    check->job->graph->where = item->value->where;
    check->bare =
        name_bare_word(check->job, check->scope, parameter, item->value) != NULL ||
        (text_equal(check->expr->text, "collect") && text_equal(item->name, "reduce") && item->value->written);
}

static void check_expr(Job *job, const Scope *scope, const Expr *expr) {
    if (!expr)
        return;
    NameCheck check = {job, scope, expr};
    bool named = expr->kind == EXPR_INVALID || expr->kind == EXPR_NAME || expr->kind == EXPR_CALL;
    bool sound = !named || graph_try(job->graph, check_own, &check) == BUILT;
    for (int i = 0; i < expr->items.count; i++) {
        check.item = &expr->items.items[i], check.bare = false;
        const Expr *value = check.item->value;
        bool by_name = expr->kind == EXPR_CALL && check.item->name && !text_equal(check.item->name, "**");
        bool checked = !by_name || (sound && graph_try(job->graph, check_argument, &check) == BUILT);
        const Expr callee = {EXPR_CALL, value->where, value->text};
        if (expr->kind == EXPR_CALL && text_equal(expr->text, "fold") && value->kind == EXPR_NAME &&
            (by_name ? text_equal(check.item->name, "block") : i == 0))
            value = &callee;
        /* Where the key is wrong, its value may be a bare word. */
        if (check.bare && value->kind == EXPR_NAME)
            table_set_text(&job->bare_words, value->text, job);
        if (!check.bare && (checked || !value->written))
            check_expr(job, scope, value);
    }
}

static void check_bindings(Job *job, const Scope *scope, const Bindings *bindings) {
    for (int i = 0; i < bindings->count; i++)
        check_expr(job, scope, bindings->items[i].value);
}

typedef struct {
    Job *job;
    const Doc *text;
} TextCheck;

static void check_params_in(void *context) {
    const TextCheck *check = context;
    for (const char *rest = check->text->text; params_find_in_text(check->job, check->text, &rest);) {
    }
}

static void check_text(Job *job, const Doc *text) {
    if (text)
        graph_try(job->graph, check_params_in, &(TextCheck){job, text});
}

static bool is_port_of_a_writer(const Job *job, const char *key) {
    for (const gp_format *const *format = job->graph->catalog->formats; *format; format++) {
        const gp_parameter *parameter = (*format)->read ? NULL : name_parameter(&(*format)->op, key);
        if (parameter && parameter->kind == GP_PORT)
            return true;
    }
    return false;
}

/* Which format a file has is known only once it is opened or named, so here any reader's or writer's keys pass. */
static void check_format_keys(Job *job, const Scope *scope, const Bindings *bindings, bool reading) {
    VECTOR(const char *) keys = {0};
    for (const Key *key = reading ? INPUT_KEYS : OUTPUT_KEYS; bindings->count > 0 && key->name; key++)
        PUSH(job->arena, keys, key->name);
    for (const gp_format *const *format = job->graph->catalog->formats; bindings->count > 0 && *format; format++)
        for (const gp_parameter *p = (*format)->op.parameters; ((*format)->read != NULL) == reading && p->name; p++)
            PUSH(job->arena, keys, p->name);
    for (int i = 0; i < bindings->count; i++) {
        const ExprItem *item = &bindings->items[i];
        Guess guess = {.typed = item->name};
        if (!reading && is_port_of_a_writer(job, item->name))
            check_expr(job, scope, item->value);
        else if (item->value->kind == EXPR_NAME)
            table_set_text(&job->bare_words, item->value->text, job);
        for (int k = 0; k < keys.count; k++)
            guess_offer(&guess, keys.items[k]);
        if (!guess.nearest || !text_equal(guess.nearest, item->name))
            report_mistake(job->diagnostics, item->name_at, "an %s has no key '%s'%s", reading ? "input" : "output",
                           item->name, guess_text(job->arena, &guess));
    }
}

static void check_definitions(Job *job, const Scope *scope) {
    for (int i = 0; i < scope->names->all.count; i++) {
        const Definition *definition = scope->names->all.items[i];
        const VariableSpec *variable = &definition->variable;
        if (definition->kind == DEFINES_NODE || definition->kind == DEFINES_ARGUMENT)
            check_expr(job, scope, definition->value);
        const Expr *parts[] = {variable->init, variable->shape, variable->min, variable->max};
        for (int k = 0; definition->kind == DEFINES_VARIABLE && k < COUNT_OF(parts); k++)
            check_expr(job, scope, parts[k]);
        if (definition->kind == DEFINES_INPUT) {
            check_text(job, definition->input.file);
            check_text(job, definition->input.dataset);
            check_format_keys(job, scope, &definition->input.settings, true);
        }
    }
}

/* Options are left to the dry run: only the script knows which of them are text. */
static void check_stages(Job *job, const Scope *scope, const Stages *stages) {
    for (int i = 0; i < stages->count; i++) {
        const Stage *stage = stages->items[i];
        const Expr *parts[] = {stage->when,     stage->minimize,       stage->steps,   stage->until,
                               stage->may_rise, stage->log_every,      stage->repeat,  stage->epochs,
                               stage->items,    stage->batch,          stage->shuffle, stage->shards,
                               stage->preview,  stage->preview_seconds};
        for (int k = 0; k < COUNT_OF(parts); k++)
            check_expr(job, scope, parts[k]);
        check_bindings(job, scope, &stage->assignments);
        check_bindings(job, scope, &stage->logs);
        for (int k = 0; k < stage->assignments.count; k++)
            check_expr(job, scope,
                       &(Expr){EXPR_NAME, stage->assignments.items[k].name_at, stage->assignments.items[k].name});
        for (int k = 0; k < stage->variables.count; k++) {
            check_expr(job, scope, stage->variables.items[k].name);
            check_expr(job, scope, stage->variables.items[k].when);
        }
        check_stages(job, scope, &stage->stages);
    }
}

void names_check_expression(Job *job, const Expr *expr) {
    check_expr(job, &(Scope){&job->recipe->names}, expr);
}

void names_check(Job *job) {
    const Recipe *recipe = job->recipe;
    Scope root = {&recipe->names};
    check_definitions(job, &root);
    for (int i = 0; i < recipe->blocks.count; i++) {
        Scope inner = {&recipe->blocks.items[i]->names, .outer = &root};
        check_definitions(job, &inner);
        check_expr(job, &inner, recipe->blocks.items[i]->result);
    }
    check_stages(job, &root, &recipe->stages);
    for (int i = 0; i < recipe->outputs.count; i++) {
        const Output *output = &recipe->outputs.items[i];
        check_expr(job, &root, output->value);
        check_expr(job, &root, output->when);
        check_expr(job, &root, output->like);
        check_expr(job, &root, output->compressed);
        check_expr(job, &root, output->headings);
        check_expr(job, &root, output->captions);
        check_text(job, output->file);
        check_format_keys(job, &root, &output->ports, false);
    }
    near_misses_warn(job);
}
