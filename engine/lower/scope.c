/* Lowers each definition once, after those that it needs. The order comes from an explicit stack, so a chain of
 * any length is safe, and a definition that fails does not hide the mistakes in the others. */
#include "core/hash.h"
#include "lower/lower.h"

typedef struct {
    Scope *scope;
    const Definition *definition;
} Need;

typedef struct {
    Run *run;
    Arena *arena;
    VECTOR(Need) stack;
} Worklist;

void point_at(const Frame *frame, Location where) {
    if (!frame->scope->shipped)
        frame->run->graph->where = where;
}

Frame frame_for(Run *run, Scope *scope, const char *name) {
    const char *label = scope->shipped ? scope->label
                        : scope->label ? gp_printf(run->graph, "%s.%s", scope->label, name)
                                       : name;
    return (Frame){run, scope, graph_intern_text(run->graph, label), hash_text(scope->random_key, name)};
}

static Lowered *lowered_of(Need need) {
    return &need.scope->lowered[need.definition->index];
}

/* Returns whether it still has to be lowered. */
static bool add_need(Worklist *worklist, Need need) {
    if (lowered_of(need)->state == WAITING)
        PUSH(worklist->arena, worklist->stack, need);
    return lowered_of(need)->state == WAITING;
}

typedef struct {
    Frame frame;
    const Expr *conditional;
    bool holds;
} Choice;

static void choose(void *context) {
    Choice *choice = context;
    choice->holds = evaluate_condition(&choice->frame, choice->conditional);
}

/* Adds what an expression needs, and returns whether there was anything. A conditional's branch is looked at
 * only once its condition is known. */
static bool add_needs(Worklist *worklist, const Frame *frame, const Expr *expr) {
    Resolved resolved;
    if (!expr)
        return false;
    if (expr->kind == EXPR_NAME && name_lookup(frame->scope, expr->text, &resolved))
        return add_need(worklist, (Need){resolved.levels_up ? frame->scope->outer : frame->scope, resolved.definition});
    if (expr->kind == EXPR_CONDITIONAL) {
        Choice choice = {*frame, expr};
        return add_needs(worklist, frame, expr_item(expr, 0)) ||
               (run_try(worklist->run, worklist->run->graph->where, choose, &choice) == BUILT &&
                add_needs(worklist, frame, expr_item(expr, choice.holds ? 1 : 2)));
    }
    if (expr->kind == EXPR_CALL && text_equal(expr->text, "collect"))
        return false; /* it lowers its own, with another `item` */
    bool any = false, is_fold = expr->kind == EXPR_CALL && text_equal(expr->text, "fold");
    for (int i = expr->items.count - 1; i >= is_fold; i--)
        any |= add_needs(worklist, frame, expr_item(expr, i));
    return any;
}

static bool add_definition_needs(Worklist *worklist, Need need) {
    const Definition *definition = need.definition;
    Frame frame = frame_for(worklist->run, need.scope, definition->name);
    bool any = false;
    if (definition->kind == DEFINES_NODE)
        any = add_needs(worklist, &frame, definition->value);
    if (definition->kind == DEFINES_VARIABLE)
        any = add_needs(worklist, &frame, definition->variable.init);
    for (int i = definition->kind == DEFINES_PREFIX ? definition->members.count - 1 : -1; i >= 0; i--)
        any |= add_need(worklist, (Need){need.scope, definition->members.items[i]});
    return any;
}

Term term_named(Run *run, Term term, const char *label) {
    if (term.tensor)
        term.tensor = graph_identity(term.tensor, IDENTITY_NAMED, label);
    if (term.kind == TERM_LIST || term.kind == TERM_SLICE || term.count == 0)
        return term;
    term.items = arena_copy(run->terms, term.items, (size_t)term.count * sizeof(Term));
    for (int i = 0; i < term.count; i++)
        term.items[i] = term_named(run, term.items[i], label);
    return term;
}

static Term record_of_members(Run *run, Need need) {
    const Definition *prefix = need.definition;
    Term record = {TERM_RECORD, prefix->members.count, .items = NEW_ARRAY(run->terms, Term, prefix->members.count),
                   .names = NEW_ARRAY(run->terms, const char *, prefix->members.count)};
    for (int i = 0; i < record.count; i++) {
        record.items[i] = definition_term(run, need.scope, prefix->members.items[i]);
        record.names[i] = prefix->members.items[i]->name + strlen(prefix->name) + 1;
    }
    return record;
}

static Term param_term(Run *run, const Definition *definition) {
    const Param *param = &run->point->params[definition->index];
    params_note_use(run->job, definition, param);
    if (param->missing && run->graph->diagnostics->errors == 0)
        params_report_missing(run->job, definition);
    if (param->missing)
        graph_escape(run->graph, BUILD_FAILED);
    return param->term;
}

typedef struct {
    Run *run;
    Need need;
} Building;

static void build_definition(void *context) {
    const Building *building = context;
    Run *run = building->run;
    const Definition *definition = building->need.definition;
    Frame frame = frame_for(run, building->need.scope, definition->name);
    Term *term = &lowered_of(building->need)->term;
    point_at(&frame, definition->where);
    run->graph->label = frame.label, run->graph->op_name = NULL;
    switch (definition->kind) {
    case DEFINES_PARAM: *term = term_named(run, param_term(run, definition), frame.label); break;
    case DEFINES_INPUT: *term = term_named(run, input_open(run, definition), frame.label); break;
    case DEFINES_VARIABLE: variable_define(run, definition, term); break;
    case DEFINES_PREFIX: *term = record_of_members(run, building->need); break;
    case DEFINES_NODE:
    case DEFINES_ARGUMENT:
        if (!definition->value)
            graph_escape(run->graph, BUILD_FAILED);
        *term = term_named(run, evaluate(&frame, definition->value), frame.label);
    }
}

static void work_through(Worklist *worklist) {
    Run *run = worklist->run;
    while (worklist->stack.count > 0) {
        Need need = LAST(worklist->stack);
        Lowered *lowered = lowered_of(need);
        if (lowered->state == WAITING) {
            lowered->state = LOWERING;
            PUSH(run->arena, run->lowering, need.definition);
        }
        if (lowered->state == LOWERING && add_definition_needs(worklist, need))
            continue;
        worklist->stack.count--;
        if (lowered->state == LOWERED)
            continue;
        const int64_t item_uses = run->item_uses;
        lowered->outcome = run_try(run, run->graph->where, build_definition, &(Building){run, need});
        lowered->state = LOWERED;
        lowered->uses_item = run->item_uses != item_uses && need.definition->kind != DEFINES_VARIABLE;
        run->lowering.count--;
        const char **shape = need.scope == &run->root && run->shapes ? &run->shapes[need.definition->index] : NULL;
        if (shape && !*shape)
            *shape = lowered->outcome == BUILT ? term_shapes(run->arena, &lowered->term) : "?";
    }
    arena_destroy(worklist->arena);
}

_Noreturn static void refuse_cycle(Run *run, const Definition *definition) {
    Text cycle = {.arena = run->graph->scratch};
    int first = run->lowering.count - 1;
    while (first > 0 && run->lowering.items[first] != definition)
        first--;
    for (int i = first; i < run->lowering.count; i++)
        if (i < first + 30)
            text_add(&cycle, "%s -> ", run->lowering.items[i]->name);
    gp_fail(run->graph, "'%s' depends on itself, in a cycle: %s%s%s", definition->name, text_string(&cycle),
            run->lowering.count > first + 30 ? "... -> " : "", definition->name);
}

static bool holds_item(const Term *term) {
    bool holds = term->tensor && (term->tensor->depends & ON_ITEM);
    for (int i = 0; i < term->count; i++)
        holds |= holds_item(&term->items[i]);
    return holds;
}

Term definition_term(Run *run, Scope *scope, const Definition *definition) {
    Need need = {scope, definition};
    const Lowered *lowered = lowered_of(need);
    if (lowered->state == LOWERING)
        refuse_cycle(run, definition);
    if (lowered->state == WAITING) {
        Worklist worklist = {run, arena_create(run->graph->scratch)};
        add_need(&worklist, need);
        work_through(&worklist);
    }
    run->item_uses += lowered->uses_item;
    if (lowered->outcome != BUILT)
        graph_escape(run->graph, lowered->outcome);
    if (scope->collecting && definition->kind == DEFINES_ARGUMENT && !lowered->uses_item && holds_item(&lowered->term))
        gp_fail(run->graph,
                "'%s' was computed from the caller's 'item', which collect cannot change; pass the whole, "
                "and index it here",
                definition->name);
    return lowered->term;
}

Term lower_in_frame(Frame *frame, const Expr *expr) {
    Run *run = frame->run;
    for (bool more = true; more;) {
        Worklist worklist = {run, arena_create(run->graph->scratch)};
        more = add_needs(&worklist, frame, expr);
        work_through(&worklist);
    }
    run->graph->label = frame->label;
    Term term = evaluate(frame, expr);
    point_at(frame, expr->where);
    return term;
}
