#include "lower/lower.h"

#include "core/hash.h"
#include "ir/index.h"
#include "ir/leaves.h"
#include "lower/batching.h"
#include "lower/calls.h"
#include "lower/names.h"
#include "lower/records.h"
#include "lower/repetition.h"

#include <assert.h>
#include <math.h>

enum { DEEPEST = 2000 }; /* keeps blocks within blocks inside the C stack */

static Term flag_term(Graph *graph, bool value) {
    return term_of(graph_literal(graph, &(gp_type){GP_BOOL}, &(uint8_t){value}, true));
}

static Term built_in(Lowering *lowering, const char *name) {
    Graph *graph = lowering->graph;
    if (name_is_counter(lowering->model, name))
        return term_of(repetition_counter(lowering, name));
    if (text_equal(name, "item"))
        return batching_item(lowering);
    if (text_equal(name, "steps") && !lowering->state->steps &&
        lowering->incomplete) /* it may have passed over such a stage */
        graph_escape(graph, BUILD_UNKNOWN);
    if (text_equal(name, "steps") && !lowering->state->steps)
        gp_fail(graph, "'steps' has a value only once a stage that takes steps has begun");
    if (name[0] == 's')
        return term_of(text_equal(name, "step") ? lowering->state->step : lowering->state->steps);
    if (text_equal(name, "epoch"))
        return term_of(gp_with_integer(GP_FLOOR_DIVIDE, lowering->state->step, lowering->state->steps_per_epoch));
    if (strchr("tTfF", name[0]))
        return flag_term(graph, name[0] == 't' || name[0] == 'T');
    return term_of(gp_number(graph, text_equal(name, "pi") ? M_PI : text_equal(name, "inf") ? INFINITY : NAN));
}

static Term fields_of(Lowering *lowering, Term term, const char *fields) {
    while (fields) {
        size_t length = strcspn(fields, ".");
        term = term_field(lowering->graph, &term, text_copy(lowering->graph->scratch, fields, length));
        fields = fields[length] ? fields + length + 1 : NULL;
    }
    return term;
}

static Term evaluate_name(Frame *frame, const char *name) {
    Lowering *lowering = frame->lowering;
    Resolved resolved = name_resolve(lowering->model, frame->scope, name);
    if (!resolved.definition)
        return built_in(lowering, name);
    return fields_of(
        lowering,
        definition_term(lowering, resolved.levels_up ? frame->scope->outer : frame->scope, resolved.definition),
        resolved.fields);
}

static Term evaluate_items(Frame *frame, const Expr *expr, TermKind kind) {
    Term term = {kind, expr->items.count, .items = NEW_ARRAY(frame->lowering->terms, Term, expr->items.count)};
    for (int i = 0; i < term.count; i++)
        term.items[i] = evaluate(frame, expr_item(expr, i));
    frame_locate_errors(frame, expr->where);
    return term;
}

static bool are_alike(const Term *a, const Term *b) {
    if (a->tensor && b->tensor)
        return type_same_shape(&a->tensor->type, &b->tensor->type);
    return a->kind == TERM_LIST && b->kind == TERM_LIST && a->count == b->count;
}

static bool is_rectangular(const Term *list) {
    for (int i = 0; i < list->count; i++)
        if (!are_alike(&list->items[i], &list->items[0]))
            return false;
    return true;
}

/* A list may hold anything, so one constant index picks from it without making it a tensor. */
static Term evaluate_index(Frame *frame, const Expr *expr) {
    Graph *graph = frame->lowering->graph;
    Term parts = evaluate_items(frame, expr, TERM_LIST);
    Term *list = parts.items;
    const gp_value *index = parts.count == 2 ? parts.items[1].tensor : NULL;
    if (list->kind == TERM_LIST && index && index->type.rank == 0 && index->type.dtype == GP_INT64 &&
        (index->actual->on_host || (!(index->depends & VARYING) && !is_rectangular(list)))) {
        int64_t place = term_integer(graph, &parts.items[1], "an index");
        if (place < -list->count || place >= list->count)
            gp_fail(graph, "index %lld is out of range for a list of length %d", (long long)place, list->count);
        return list->items[place < 0 ? place + list->count : place];
    }
    return term_of(term_index(term_tensor(graph, list, "what is indexed"), parts.items + 1, parts.count - 1));
}

static bool is_numeric(const Term *term) {
    return term->tensor || term->kind == TERM_LIST;
}

/* Null and texts can only be compared for equality. */
static Term apply_operator(Frame *frame, const char *name, Term a, Term b) {
    Graph *graph = frame->lowering->graph;
    bool equal = text_equal(name, "equal");
    if ((equal || text_equal(name, "not_equal")) && (!is_numeric(&a) || !is_numeric(&b))) {
        if (a.kind != TERM_NULL && b.kind != TERM_NULL && (a.kind != TERM_TEXT || b.kind != TERM_TEXT))
            gp_fail(graph, "%s cannot be compared with %s", term_description(&a), term_description(&b));
        return flag_term(graph, equal == (a.kind == b.kind && (a.kind == TERM_NULL || text_equal(a.text, b.text))));
    }
    Argument operands[] = {{.term = term_of(term_tensor(graph, &a, "an operand"))},
                           {.term = term_of(term_tensor(graph, &b, "an operand"))}};
    return term_of(apply_op(frame, gp_find_op(graph, name), operands, 2).tensor);
}

static Term evaluate_chain(Frame *frame, const Expr *chain) {
    Term result = evaluate(frame, expr_item(chain, 0));
    for (int i = 1; i < chain->items.count; i++) {
        const ExprItem *link = &chain->items.items[i];
        Term operand = evaluate(frame, link->value);
        frame_locate_errors(frame, link->name_at);
        result = apply_operator(frame, link->name, result, operand);
    }
    return result;
}

/* Any number but 0 is true. */
static bool truth(Graph *graph, const Term *term, const char *what) {
    gp_value *value = term->tensor;
    if (value && gp_size(&value->type) == 1)
        graph_ask_for_constant(graph, value);
    if (value && (gp_size(&value->type) != 1 || (value->depends & VARYING)))
        gp_fail(graph, "%s must be one constant; where(condition, a, b) chooses element by element, or at each step",
                what);
    return term_real(graph, term, what) != 0;
}

bool evaluate_condition(Frame *frame, const Expr *conditional) {
    Term condition = evaluate(frame, expr_item(conditional, 0));
    frame_locate_errors(frame, expr_item(conditional, 0)->where);
    return truth(frame->lowering->graph, &condition, "the condition of 'if'");
}

static Term evaluate_kind(Frame *frame, const Expr *expr) {
    Graph *graph = frame->lowering->graph;
    switch (expr->kind) {
    case EXPR_INVALID:
        gp_fail(graph, "%s", expr->text);
    case EXPR_NULL:
        return term_of(NULL);
    case EXPR_INTEGER:
        return term_of(gp_integer(graph, expr->integer));
    case EXPR_REAL:
        return term_of(gp_number(graph, expr->real));
    case EXPR_IMAGINARY:
        return term_of(graph_literal(graph, &(gp_type){GP_COMPLEX128}, (double[]){0, expr->real}, true));
    case EXPR_TEXT:
        return (Term){TERM_TEXT, .text = expr->text};
    case EXPR_ELLIPSIS:
        return (Term){TERM_ELLIPSIS};
    case EXPR_NAME:
        return evaluate_name(frame, expr->text);
    case EXPR_FIELD:
        return fields_of(frame->lowering, evaluate_items(frame, expr, TERM_LIST).items[0], expr->text);
    case EXPR_LIST:
        return evaluate_items(frame, expr, TERM_LIST);
    case EXPR_SLICE:
        return evaluate_items(frame, expr, TERM_SLICE);
    case EXPR_INDEX:
        return evaluate_index(frame, expr);
    case EXPR_UNARY: {
        gp_value *operand = term_tensor(graph, evaluate_items(frame, expr, TERM_LIST).items, "an operand");
        return term_of(apply_op(frame, gp_find_op(graph, expr->text), &(Argument){.term = term_of(operand)}, 1).tensor);
    }
    case EXPR_CHAIN:
        return evaluate_chain(frame, expr);
    case EXPR_CONDITIONAL:
        return evaluate(frame, expr_item(expr, evaluate_condition(frame, expr) ? 1 : 2));
    case EXPR_CALL:
        return evaluate_call(frame, expr);
    }
    return term_of(NULL);
}

Term evaluate(Frame *frame, const Expr *expr) {
    frame_locate_errors(frame, expr->where);
    if (++frame->lowering->depth > DEEPEST)
        gp_fail(frame->lowering->graph, "expressions and blocks are nested beyond the limit of %d levels in all",
                DEEPEST);
    Term term = evaluate_kind(frame, expr);
    frame->lowering->depth--;
    return term;
}

Term lower(Lowering *lowering, const Expr *expr, const char *label) {
    assert(lowering->graph->escape); /* inside graph_try */
    Frame frame = frame_for(lowering, &lowering->root, label);
    if (lowering->under_way.count == 0) /* outside a definition, the label may be some node's name too */
        frame.random_key = hash_text(frame.random_key, lowering->stage_name ? lowering->stage_name : "");
    return lower_in_frame(&frame, expr);
}

Term lower_name(Lowering *lowering, const char *name) {
    assert(lowering->graph->escape);
    Frame frame = frame_for(lowering, &lowering->root, name);
    return evaluate_name(&frame, name);
}

gp_value *lower_tensor(Lowering *lowering, const Expr *expr, const char *label) {
    Term term = lower(lowering, expr, label);
    return term_tensor(lowering->graph, &term, gp_printf(lowering->graph, "'%s'", label));
}

gp_value *lower_scalar(Lowering *lowering, const Expr *expr, const char *label) {
    gp_value *value = gp_settle(lower_tensor(lowering, expr, label));
    if (gp_size(&value->type) != 1 || gp_is_complex(value->type.dtype))
        gp_fail(lowering->graph, "'%s' must be one real number, not %s", label,
                type_text(lowering->graph->scratch, &value->type));
    return gp_reshape(value, 0, NULL);
}

int64_t lower_integer(Lowering *lowering, const Expr *expr, const char *key, int64_t least) {
    Term term = lower(lowering, expr, key);
    int64_t value = term_integer(lowering->graph, &term, gp_printf(lowering->graph, "'%s'", key));
    if (value < least)
        gp_fail(lowering->graph, "'%s' must be at least %lld, not %lld", key, (long long)least, (long long)value);
    return value;
}

bool lower_condition(Lowering *lowering, const Expr *expr, const char *key) {
    if (!expr)
        return true;
    Term term = lower(lowering, expr, "when"); /* the label keys the random numbers, which stored runs repeat */
    return truth(lowering->graph, &term, gp_printf(lowering->graph, "'%s'", key));
}

static Term lower_words(Lowering *lowering, const gp_parameter *setting, const Expr *list, const char *label) {
    Term words = {TERM_LIST, list->items.count, .items = NEW_ARRAY(lowering->terms, Term, list->items.count)};
    for (int i = 0; i < words.count; i++)
        words.items[i] =
            lower_setting(lowering, &(gp_parameter){setting->name, "", GP_TEXT}, expr_item(list, i), label);
    return words;
}

Term lower_setting(Lowering *lowering, const gp_parameter *setting, const Expr *value, const char *label) {
    lowering->graph->where = value->where;
    if (setting && setting->kind == GP_TEXTS && value->kind == EXPR_LIST)
        return lower_words(lowering, setting, value, label);
    const char *word = name_bare_word(lowering->model, &lowering->root, setting, value);
    return word ? (Term){TERM_TEXT, .text = word} : lower(lowering, value, label);
}

bool lower_dtype(Lowering *lowering, const Expr *expr, gp_dtype *dtype) {
    Term term =
        expr ? lower_setting(lowering, &(gp_parameter){"dtype", "", GP_CHOICE, .choices = DTYPE_NAMES}, expr, "dtype")
             : term_of(NULL);
    if (term.kind == TERM_NULL)
        return false;
    const char *name = term.kind == TERM_TEXT ? term.text : term_description(&term);
    int found = text_find(DTYPE_NAMES, name);
    if (found < 0)
        gp_fail(lowering->graph, "'dtype' cannot be '%s'%s", name,
                guess_among(lowering->graph->scratch, name, DTYPE_NAMES));
    *dtype = (gp_dtype)found;
    return true;
}

Argument *lower_bindings(Lowering *lowering, const gp_op *op, const Bindings *bindings, int spare) {
    Argument *arguments = NEW_ARRAY(lowering->graph->scratch, Argument, bindings->count + spare);
    for (int i = 0; i < bindings->count; i++) {
        const ExprItem *item = &bindings->items[i];
        const gp_parameter *parameter = name_parameter(op, item->name);
        lowering->graph->where = item->name_at;
        if (!parameter)
            op_refuse_name(lowering->graph, op, item->name);
        arguments[i] = (Argument){item->name, lower_setting(lowering, parameter, item->value, item->name),
                                  item->name_at, item->value->where};
    }
    return arguments;
}
