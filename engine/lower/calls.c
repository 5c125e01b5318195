#include "lower/calls.h"

#include "core/hash.h"
#include "ir/index.h"
#include "ir/leaves.h"
#include "lower/forms.h"
#include "lower/lists.h"
#include "lower/lower.h"
#include "lower/names.h"
#include "lower/records.h"
#include "lower/repetition.h"
#include "lower/uses.h"

#include <inttypes.h>

enum { MOST_CALLS = 1000000, DEEPEST_BLOCK = 32, CALLS_SHOWN = 3 };

typedef VECTOR(Argument) ArgumentList;

static void count_call(Lowering *lowering) {
    if (++lowering->calls <= MOST_CALLS)
        return;
    if (lowering->calls > MOST_CALLS + 1)
        graph_escape(lowering->graph, BUILD_FAILED);
    gp_fail(lowering->graph, "the graph is beyond the limit of a million nodes");
}

Term apply_op(Frame *frame, const gp_op *op, const Argument *arguments, int count) {
    Lowering *lowering = frame->lowering;
    count_call(lowering);
    lowering->graph->label = frame->label;
    if (op->random)
        repetition_check_draw(lowering, op, arguments, count);
    gp_value *key =
        op->random ? gp_integer(lowering->graph, (int64_t)hash_number(frame->random_key, frame->draws++)) : NULL;
    return term_of_call(lowering->terms, call_op(lowering->graph, op, arguments, count, key));
}

static void point_at_argument(Graph *graph, Location where, Location call) {
    graph->where = where.source ? where : call;
}

static void bind_block(Lowering *lowering, const Block *block, Scope *scope, const Argument *arguments, int count) {
    Graph *graph = lowering->graph;
    const Location call = graph->where;
    for (int i = 0, next = 0; i < count; i++) {
        point_at_argument(graph, arguments[i].name ? arguments[i].name_at : arguments[i].value_at, call);
        int place = arguments[i].name ? name_block_argument(lowering->model, block, arguments[i].name) : next++;
        if (place >= block->argument_count)
            gp_fail(graph, "too many arguments: block '%s' takes %d", block->name, block->argument_count);
        if (scope->lowered[place].state == LOWERED)
            gp_fail(graph, "'%s' is given twice", block->names.all.items[place]->name);
        if (arguments[i].term.kind != TERM_NULL || !block->names.all.items[place]->value)
            scope->lowered[place] = (Lowered){arguments[i].term, LOWERED};
    }
    graph->where = call;
    for (int place = 0; place < block->argument_count; place++)
        if (scope->lowered[place].state != LOWERED && !block->names.all.items[place]->value)
            gp_fail(graph, "block '%s' needs '%s'", block->name, block->names.all.items[place]->name);
}

uint64_t hash_term(uint64_t hash, const Term *term) {
    hash = hash_number(hash_number(hash, term->kind), (uint64_t)term->count);
    for (int i = 0; i < term->count; i++)
        hash = hash_term(hash, &term->items[i]);
    return hash_number(hash_text(hash, term->text ? term->text : ""), term->tensor ? term->tensor->id + 1U : 0);
}

static gp_value *own_node(gp_value *x, uint64_t *name) {
    return graph_identity(x, IDENTITY_ARGUMENT, gp_printf(gp_owner(x), "%" PRIx64, (*name)++));
}

/* Each tensor takes the next `name`. */
static Term own_nodes(Lowering *lowering, Term term, uint64_t *name) {
    if (list_may_be_differentiated(lowering, &term))
        return list_cut_from(lowering->terms, &term, own_node(term_tensor(lowering->graph, &term, "a list"), name));
    const bool is_first_field = term.kind == TERM_RECORD && term.count > 0 && term.tensor == term.items[0].tensor;
    term.items = arena_copy(lowering->terms, term.items, (size_t)term.count * sizeof(Term));
    for (int i = 0; i < term.count; i++)
        term.items[i] = own_nodes(lowering, term.items[i], name);
    if (is_first_field)
        term.tensor = term.items[0].tensor;
    else if (term.tensor)
        term.tensor = own_node(term.tensor, name);
    return term;
}

/* So that a derivative by an argument leaves out the other ways by which the block may read the same value. Other
 * blocks do without, as their nodes are then shared with their callers'. */
static void set_arguments_apart(Lowering *lowering, const Block *block, Scope *scope) {
    if (gp_repeats_guesses(lowering->graph) || !uses_derivative(lowering->model, block))
        return;
    uint64_t name = hash_text(0, block->name);
    for (int i = 0; i < block->argument_count; i++)
        name = hash_term(name, &scope->lowered[i].term);
    for (int i = 0; i < block->argument_count; i++)
        scope->lowered[i].term = own_nodes(lowering, scope->lowered[i].term, &name);
}

typedef struct {
    Frame frame;
    const Expr *result;
    Term term;
} BlockBody;

static void lower_body(void *context) {
    BlockBody *body = context;
    body->term = lower_in_frame(&body->frame, body->result);
}

static Term apply_block(Frame *frame, const Block *block, const Argument *arguments, int count) {
    Lowering *lowering = frame->lowering;
    count_call(lowering);
    graph_require(lowering->graph, block->result);
    if (frame->scope->depth == DEEPEST_BLOCK)
        gp_fail(lowering->graph, "blocks are nested beyond the limit of %d; does '%s' call itself?", DEEPEST_BLOCK,
                block->name);
    Scope scope = {&block->names,
                   NEW_ARRAY(lowering->terms, Lowered, block->names.all.count),
                   block->shipped ? NULL : &lowering->root,
                   frame->label,
                   hash_number(frame->random_key, frame->draws++),
                   frame->scope->depth + 1,
                   .shipped = block->shipped};
    bind_block(lowering, block, &scope, arguments, count);
    set_arguments_apart(lowering, block, &scope);
    BlockBody body = {{lowering, &scope, frame->label, scope.random_key}, block->result};
    const int errors = lowering->graph->diagnostics->errors;
    Outcome outcome = lowering_try(lowering, lowering->graph->where, lower_body, &body);
    if (!block->shipped && scope.depth <= CALLS_SHOWN && lowering->graph->diagnostics->errors > errors)
        report_context(lowering->graph->diagnostics, lowering->graph->where, "in this call of block '%s'", block->name);
    if (outcome != BUILT)
        graph_escape(lowering->graph, outcome);
    return body.term;
}

static Term apply(Frame *frame, Callee callee, const Argument *arguments, int count) {
    return callee.op ? apply_op(frame, callee.op, arguments, count)
                     : apply_block(frame, callee.block, arguments, count);
}

Term lower_shipped_block(Lowering *lowering, Arena *arena, const char *name, const Argument *arguments, int count) {
    Lowering lender = *lowering; /* so that the call's terms go in `arena`, however it ends */
    lender.terms = arena;
    lender.calls = 0;
    lender.arena = arena;
    lender.under_way = (Definitions){0};
    Scope caller = {&lowering->model->library->names, .label = name, .shipped = true};
    Frame frame = frame_for(&lender, &caller, name);
    return apply_block(&frame, table_get_text(&lowering->model->library->blocks_by_name, name), arguments, count);
}

Term apply_named(Frame *frame, const char *name, const Argument *arguments, int count) {
    return apply(frame, name_callee(frame->lowering->model, frame->scope, name), arguments, count);
}

Term evaluate_fold(Frame *frame, const Expr *call) {
    Graph *graph = frame->lowering->graph;
    const Expr *parts[3];
    match_form(frame, call, (const char *const[]){"block", "carry", "over", NULL}, 3, parts);
    frame_locate_errors(frame, parts[0]->where);
    Callee callee =
        parts[0]->kind == EXPR_NAME ? name_callee(frame->lowering->model, frame->scope, parts[0]->text) : (Callee){0};
    if (!callee.op && !callee.block)
        gp_fail(graph, "fold takes the name of a block or an op first");
    Argument pair[] = {{.term = evaluate(frame, parts[1])}, {0}};
    Term over = evaluate(frame, parts[2]);
    gp_value *elements = term_tensor(graph, &over, "'over'");
    if (elements->type.rank == 0)
        gp_fail(graph, "'over' must have an axis to fold along");
    if (elements->type.shape[0] > MOST_CALLS)
        gp_fail(graph, "unrolling %s is beyond the limit of a million nodes", gp_shape_text(elements));
    for (int64_t i = 0; i < elements->type.shape[0]; i++) {
        frame_locate_errors(frame, call->where);
        Term index = term_of(gp_integer(graph, i));
        pair[1].term = term_of(term_index(elements, &index, 1));
        pair[0].term = apply(frame, callee, pair, 2);
    }
    return pair[0].term;
}

static void spread(Frame *frame, ArgumentList *arguments, const Argument *record) {
    Lowering *lowering = frame->lowering;
    Term fields = record->term.names ? record->term : term_expanded(lowering->graph, lowering->terms, &record->term);
    if (!fields.names)
        gp_fail(lowering->graph, "'**' spreads a record, not %s", term_description(&record->term));
    for (int i = 0; i < fields.count; i++)
        PUSH(lowering->graph->scratch, *arguments,
             (Argument){fields.names[i], fields.items[i], record->value_at, record->value_at});
}

Term evaluate_call(Frame *frame, const Expr *call) {
    Lowering *lowering = frame->lowering;
    Callee callee = name_callee_of(lowering->model, frame->scope, call);
    if (!callee.op && !callee.block)
        return form_named(call->text)->evaluate(frame, call);

    ArgumentList arguments = {0};
    FOR_EACH_ADDRESS (const ExprItem *item, call->items) {
        const gp_parameter *parameter = name_parameter(callee.op, item->name);
        bool spreads = item->name && text_equal(item->name, "**");
        frame_locate_errors(frame, item->name ? item->name_at : item->value->where);
        if (item->name && !spreads && callee.op && !parameter)
            op_refuse_name(lowering->graph, callee.op, item->name);
        frame_locate_errors(frame, item->value->where);
        const char *word = name_bare_word(lowering->model, frame->scope, parameter, item->value);
        Argument argument = {item->name, word ? (Term){TERM_TEXT, .text = word} : evaluate(frame, item->value)};
        if (!frame->scope->shipped) {
            argument.name_at = item->name_at;
            argument.value_at = item->value->where;
        }
        if (spreads)
            spread(frame, &arguments, &argument);
        else
            PUSH(lowering->graph->scratch, arguments, argument);
    }
    frame_locate_errors(frame, call->where);
    return apply(frame, callee, arguments.items, arguments.count);
}
