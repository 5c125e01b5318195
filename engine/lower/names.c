#include "lower/names.h"

#include "ir/bind.h"
#include "lower/forms.h"
#include "lower/numpy_habits.h"

static const char *const BUILT_IN[] = {"step",  "steps", "epoch", "item", "pi",  "true",
                                       "false", "True",  "False", "inf",  "nan", NULL};

bool name_lookup(const Scope *scope, const char *name, Resolved *resolved) {
    size_t first = strcspn(name, ".");
    for (int levels = 0; scope; scope = scope->outer, levels++) {
        const Definition *definition = table_get(&scope->names->by_name, name, first);
        size_t length = first;
        for (const Definition *member = definition; member && member->kind == DEFINES_PREFIX && name[length];) {
            size_t longer = length + 1 + strcspn(name + length + 1, ".");
            if ((member = table_get(&scope->names->by_name, name, longer))) {
                definition = member;
                length = longer;
            }
        }
        *resolved = (Resolved){definition, levels, name[length] ? name + length + 1 : NULL};
        if (definition)
            return true;
    }
    return false;
}

bool name_is_counter(const Model *model, const char *name) {
    FOR_EACH (const Doc *counter, model->recipe->counters)
        if (text_equal(counter->text, name))
            return true;
    return false;
}

Resolved name_resolve(Model *model, const Scope *scope, const char *name) {
    Graph *graph = model->graph;
    Resolved resolved = {0};
    bool found = name_lookup(scope, name, &resolved);
    if (found ? !resolved.fields || resolved.definition->kind != DEFINES_PREFIX
              : text_find(BUILT_IN, name) >= 0 || name_is_counter(model, name))
        return resolved;
    Guess guess = {.typed = found ? name : text_copy(graph->scratch, name, strcspn(name, "."))};
    for (; scope && model->diagnostics->errors < 100; scope = scope->outer)
        FOR_EACH (Definition *definition, scope->names->all)
            guess_offer(&guess, definition->name);
    for (int i = 0; BUILT_IN[i]; i++)
        guess_offer(&guess, BUILT_IN[i]);
    FOR_EACH (const Doc *counter, model->recipe->counters)
        guess_offer(&guess, counter->text);
    gp_fail(graph, "'%s' is not defined%s", guess.typed, guess_text(graph->scratch, &guess));
}

bool name_is_shipped(const Model *model, const char *name) {
    return table_get_text(&model->library->blocks_by_name, name) || form_named(name);
}

Callee name_callee(Model *model, const Scope *scope, const char *name) {
    Callee callee = {.block = scope->shipped ? NULL : table_get_text(&model->recipe->blocks_by_name, name)};
    if (!callee.block)
        callee = (Callee){graph_find_op(model->graph, name), table_get_text(&model->library->blocks_by_name, name)};
    if (callee.op || callee.block || form_named(name))
        return callee;
    Guess guess = {.typed = name};
    graph_offer_ops(model->graph, &guess);
    for (const Form *form = FORMS; form->name; form++)
        guess_offer(&guess, form->name);
    FOR_EACH (Block *block, model->recipe->blocks)
        guess_offer(&guess, block->name);
    for (int i = 0; i < model->library->blocks.count; i++)
        guess_offer(&guess, model->library->blocks.items[i]->name);
    const char *habit = numpy_habit(model->graph, name, false);
    gp_fail(model->graph, "there is no op or block '%s'%s", name,
            habit           ? habit
            : guess.nearest ? guess_text(model->graph->scratch, &guess)
                            : "; `gradpipe ops` lists them");
}

Callee name_callee_of(Model *model, const Scope *scope, const Expr *call) {
    const Callee callee = name_callee(model, scope, call->text);
    for (int i = 0; callee.op && text_equal(call->text, "solve") && i < call->items.count; i++) {
        const ExprItem *item = &call->items.items[i];
        const char *name = item->value->kind == EXPR_NAME ? item->value->text : NULL;
        if (!name || !(item->name ? text_equal(item->name, "block") : i == 0))
            continue;
        const bool is_block = table_get_text(&model->library->blocks_by_name, name) ||
                              (!scope->shipped && table_get_text(&model->recipe->blocks_by_name, name));
        if (is_block && (item->name || !name_lookup(scope, name, &(Resolved){0})))
            return (Callee){0};
    }
    return callee;
}

int name_block_argument(Model *model, const Block *block, const char *name) {
    const char **names = NEW_ARRAY(model->graph->scratch, const char *, block->argument_count + 1);
    for (int i = 0; i < block->argument_count; i++)
        names[i] = block->names.all.items[i]->name;
    int place = text_find(names, name);
    if (place < 0)
        gp_fail(model->graph, "block '%s' has no argument '%s'%s", block->name, name,
                guess_among(model->graph->scratch, name, names));
    return place;
}

const gp_parameter *name_parameter(const gp_op *op, const char *name) {
    int place = op && name ? op_find_parameter(op, name, &(int){0}) : -1;
    return place < 0 ? NULL : &op->parameters[place];
}

const char *name_bare_word(Model *model, const Scope *scope, const gp_parameter *setting, const Expr *value) {
    if (!setting || !value->written || (setting->kind != GP_CHOICE && setting->kind != GP_TEXT))
        return NULL;
    const char *word = value->written->text;
    Resolved resolved;
    bool defined = value->kind == EXPR_NAME && name_lookup(scope, word, &resolved);
    if (setting->kind == GP_CHOICE && defined && text_find(setting->choices, word) >= 0)
        gp_fail(model->graph,
                "'%s' is both a choice of '%s' and a defined name; rename that, or write \"'%s'\" for the choice", word,
                setting->name, word);
    if (setting->kind == GP_CHOICE)
        return value->kind == EXPR_NAME && !defined ? word : NULL;
    return defined || value->kind == EXPR_TEXT || value->kind == EXPR_CONDITIONAL || value->kind == EXPR_NULL ? NULL
                                                                                                              : word;
}
