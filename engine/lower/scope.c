#include "lower/scope.h"

#include "core/hash.h"
#include "ir/leaves.h"
#include "lower/inputs.h"
#include "lower/lists.h"
#include "lower/lower.h"
#include "lower/names.h"
#include "lower/repetition.h"
#include "lower/variables.h"

#include <assert.h>

typedef struct {
    Scope *scope;
    const Definition *definition;
} Need;

typedef struct {
    Lowering *lowering;
    Arena *arena;
    VECTOR(Need) stack;
} Worklist;

void frame_locate_errors(const Frame *frame, Location where) {
    if (!frame->scope->shipped)
        frame->lowering->graph->where = where;
}

Frame frame_for(Lowering *lowering, Scope *scope, const char *name) {
    const char *label = scope->shipped ? scope->label
                        : scope->label ? gp_printf(lowering->graph, "%s.%s", scope->label, name)
                                       : name;
    return (Frame){lowering, scope, graph_intern_text(lowering->graph, label), hash_text(scope->random_key, name)};
}

static Lowered *lowered_of(Need need) {
    assert(need.definition->index < need.scope->names->all.count);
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
               (lowering_try(worklist->lowering, worklist->lowering->graph->where, choose, &choice) == BUILT &&
                add_needs(worklist, frame, expr_item(expr, choice.holds ? 1 : 2)));
    }
    if (expr->kind == EXPR_CALL && text_equal(expr->text, "collect"))
        return false; /* it lowers its own, with another `item` */
    bool any = false;
    bool is_fold = expr->kind == EXPR_CALL && text_equal(expr->text, "fold");
    for (int i = expr->items.count - 1; i >= is_fold; i--)
        any |= add_needs(worklist, frame, expr_item(expr, i));
    return any;
}

static bool add_definition_needs(Worklist *worklist, Need need) {
    const Definition *definition = need.definition;
    Frame frame = frame_for(worklist->lowering, need.scope, definition->name);
    bool any = false;
    if (definition->kind == DEFINES_NODE)
        any = add_needs(worklist, &frame, definition->value);
    if (definition->kind == DEFINES_VARIABLE)
        any = add_needs(worklist, &frame, definition->variable.init);
    for (int i = definition->kind == DEFINES_PREFIX ? definition->members.count - 1 : -1; i >= 0; i--)
        any |= add_need(worklist, (Need){need.scope, definition->members.items[i]});
    return any;
}

static Term term_named(Lowering *lowering, Term term, const char *label) {
    if (list_may_be_differentiated(lowering, &term)) {
        gp_value *whole = term_tensor(lowering->graph, &term, label);
        return list_cut_from(lowering->terms, &term, graph_identity(whole, IDENTITY_NAMED, label));
    }
    if (term.tensor)
        term.tensor = graph_identity(term.tensor, IDENTITY_NAMED, label);
    if (term.kind == TERM_LIST || term.kind == TERM_SLICE || term.count == 0)
        return term;
    term.items = arena_copy(lowering->terms, term.items, (size_t)term.count * sizeof(Term));
    for (int i = 0; i < term.count; i++)
        term.items[i] = term_named(lowering, term.items[i], label);
    return term;
}

static Term record_of_members(Lowering *lowering, Need need) {
    const Definition *prefix = need.definition;
    Term record = {TERM_RECORD, prefix->members.count, .items = NEW_ARRAY(lowering->terms, Term, prefix->members.count),
                   .names = NEW_ARRAY(lowering->terms, const char *, prefix->members.count)};
    for (int i = 0; i < record.count; i++) {
        record.items[i] = definition_term(lowering, need.scope, prefix->members.items[i]);
        record.names[i] = prefix->members.items[i]->name + strlen(prefix->name) + 1;
    }
    return record;
}

static Term param_term(Lowering *lowering, const Definition *definition) {
    const Param *param = &lowering->point->params[definition->index];
    params_note_use(lowering->model, definition, param);
    if (param->missing && lowering->graph->diagnostics->errors == 0)
        params_report_missing(lowering->model, definition);
    graph_require(lowering->graph, !param->missing);
    return param->term;
}

typedef struct {
    Lowering *lowering;
    Need need;
} Building;

static void build_definition(void *context) {
    const Building *building = context;
    Lowering *lowering = building->lowering;
    const Definition *definition = building->need.definition;
    Frame frame = frame_for(lowering, building->need.scope, definition->name);
    Term *term = &lowered_of(building->need)->term;
    frame_locate_errors(&frame, definition->where);
    lowering->graph->label = frame.label;
    lowering->graph->op_name = NULL;
    switch (definition->kind) {
    case DEFINES_PARAM:
        *term = term_named(lowering, param_term(lowering, definition), frame.label);
        break;
    case DEFINES_INPUT:
        *term = term_named(lowering, lower_input(lowering, definition), frame.label);
        break;
    case DEFINES_VARIABLE:
        variable_define(lowering, definition, term);
        break;
    case DEFINES_PREFIX:
        *term = record_of_members(lowering, building->need);
        break;
    case DEFINES_NODE:
    case DEFINES_ARGUMENT:
        graph_require(lowering->graph, definition->value);
        lowering->keyless_draw = NULL;
        *term = term_named(lowering, evaluate(&frame, definition->value), frame.label);
        repetition_check_node(lowering, term, frame.label);
    }
}

static void work_through(Worklist *worklist) {
    Lowering *lowering = worklist->lowering;
    while (worklist->stack.count > 0) {
        Need need = LAST(worklist->stack);
        Lowered *lowered = lowered_of(need);
        if (lowered->state == WAITING) {
            lowered->state = LOWERING;
            PUSH(lowering->arena, lowering->under_way, need.definition);
        }
        if (lowered->state == LOWERING && add_definition_needs(worklist, need))
            continue;
        worklist->stack.count--;
        if (lowered->state == LOWERED)
            continue;
        const int64_t item_uses = lowering->item_uses;
        lowered->outcome =
            lowering_try(lowering, lowering->graph->where, build_definition, &(Building){lowering, need});
        lowered->state = LOWERED;
        lowered->uses_item = lowering->item_uses != item_uses && need.definition->kind != DEFINES_VARIABLE;
        lowering->under_way.count--;
        const char **shape =
            need.scope == &lowering->root && lowering->shapes ? &lowering->shapes[need.definition->index] : NULL;
        if (shape && !*shape)
            *shape = lowered->outcome == BUILT ? term_shapes(lowering->arena, &lowered->term) : "?";
    }
    arena_destroy(worklist->arena);
}

_Noreturn static void refuse_cycle(Lowering *lowering, const Definition *definition) {
    Text cycle = {.arena = lowering->graph->scratch};
    int first = lowering->under_way.count - 1;
    while (first > 0 && lowering->under_way.items[first] != definition)
        first--;
    for (int i = first; i < lowering->under_way.count; i++)
        if (i < first + 30)
            text_add(&cycle, "%s -> ", lowering->under_way.items[i]->name);
    gp_fail(lowering->graph, "'%s' depends on itself, in a cycle: %s%s%s", definition->name, text_string(&cycle),
            lowering->under_way.count > first + 30 ? "... -> " : "", definition->name);
}

static bool holds_item(const Term *term) {
    bool holds = term->tensor && (term->tensor->depends & ON_ITEM);
    for (int i = 0; i < term->count; i++)
        holds |= holds_item(&term->items[i]);
    return holds;
}

Term definition_term(Lowering *lowering, Scope *scope, const Definition *definition) {
    Need need = {scope, definition};
    const Lowered *lowered = lowered_of(need);
    if (lowered->state == LOWERING)
        refuse_cycle(lowering, definition);
    if (lowered->state == WAITING) {
        Worklist worklist = {lowering, arena_create(lowering->graph->scratch)};
        add_need(&worklist, need);
        work_through(&worklist);
    }
    lowering->item_uses += lowered->uses_item;
    if (lowered->outcome != BUILT)
        graph_escape(lowering->graph, lowered->outcome);
    if (scope->collecting && definition->kind == DEFINES_ARGUMENT && !lowered->uses_item && holds_item(&lowered->term))
        gp_fail(lowering->graph,
                "'%s' was computed from the caller's 'item', which collect cannot change; pass the whole, "
                "and index it here",
                definition->name);
    return lowered->term;
}

Term lower_in_frame(Frame *frame, const Expr *expr) {
    Lowering *lowering = frame->lowering;
    for (bool more = true; more;) {
        Worklist worklist = {lowering, arena_create(lowering->graph->scratch)};
        more = add_needs(&worklist, frame, expr);
        work_through(&worklist);
    }
    lowering->graph->label = frame->label;
    Term term = evaluate(frame, expr);
    frame_locate_errors(frame, expr->where);
    return term;
}
