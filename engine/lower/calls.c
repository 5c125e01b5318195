/* Calls: of ops, of blocks, and of forms. */
#include "core/hash.h"
#include "lower/lower.h"

enum { MOST_CALLS = 1000000, DEEPEST_BLOCK = 32, CALLS_SHOWN = 3 };

typedef VECTOR(Argument) ArgumentList;

static void count_call(Run *run) {
    if (++run->calls <= MOST_CALLS)
        return;
    if (run->calls > MOST_CALLS + 1)
        graph_escape(run->graph, BUILD_FAILED);
    gp_fail(run->graph, "the graph is beyond the limit of a million nodes");
}

Term apply_op(Frame *frame, const gp_op *op, const Argument *arguments, int count) {
    Run *run = frame->run;
    count_call(run);
    run->graph->label = frame->label;
    gp_value *key = op->random ? gp_integer(run->graph, (int64_t)hash_number(frame->random_key, frame->draws++)) : NULL;
    return term_of_call(run->terms, call_op(run->graph, op, arguments, count, key));
}

static void point_at_argument(Graph *graph, Location where, Location call) {
    graph->where = where.source ? where : call;
}

static void bind_block(Run *run, const Block *block, Scope *scope, const Argument *arguments, int count) {
    Graph *graph = run->graph;
    const Location call = graph->where;
    for (int i = 0, next = 0; i < count; i++) {
        point_at_argument(graph, arguments[i].name ? arguments[i].name_at : arguments[i].value_at, call);
        int place = arguments[i].name ? name_block_argument(run->job, block, arguments[i].name) : next++;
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
    Run *run = frame->run;
    count_call(run);
    if (!block->result)
        graph_escape(run->graph, BUILD_FAILED);
    if (frame->scope->depth == DEEPEST_BLOCK)
        gp_fail(run->graph, "blocks are nested beyond the limit of %d; does '%s' call itself?", DEEPEST_BLOCK,
                block->name);
    Scope scope = {&block->names,
                   NEW_ARRAY(run->terms, Lowered, block->names.all.count),
                   block->shipped ? NULL : &run->root,
                   frame->label,
                   hash_number(frame->random_key, frame->draws++),
                   frame->scope->depth + 1,
                   .shipped = block->shipped};
    bind_block(run, block, &scope, arguments, count);
    BlockBody body = {{run, &scope, frame->label, scope.random_key}, block->result};
    const int errors = run->graph->diagnostics->errors;
    Outcome outcome = run_try(run, run->graph->where, lower_body, &body);
    if (!block->shipped && scope.depth <= CALLS_SHOWN && run->graph->diagnostics->errors > errors)
        report_context(run->graph->diagnostics, run->graph->where, "in this call of block '%s'", block->name);
    if (outcome != BUILT)
        graph_escape(run->graph, outcome);
    return body.term;
}

static Term apply(Frame *frame, Callee callee, const Argument *arguments, int count) {
    return callee.op ? apply_op(frame, callee.op, arguments, count)
                     : apply_block(frame, callee.block, arguments, count);
}

Term lower_shipped_block(Run *run, Arena *arena, const char *name, const Argument *arguments, int count) {
    Run lender = *run; /* so that the call's terms go in `arena`, however it ends */
    lender.terms = arena, lender.calls = 0, lender.arena = arena;
    lender.lowering.items = NULL, lender.lowering.count = lender.lowering.capacity = 0;
    Scope caller = {&run->job->library->names, .label = name, .shipped = true};
    Frame frame = frame_for(&lender, &caller, name);
    return apply_block(&frame, table_get_text(&run->job->library->blocks_by_name, name), arguments, count);
}

static Term at_start(Run *run, const Term *term) {
    Term *copy = arena_copy(run->terms, term, sizeof *term);
    if (term->kind == TERM_LIST)
        *copy = term_of(term_tensor(run->graph, term, "at_start's argument"));
    *copy = term_expanded(run, run->terms, copy);
    Leaves leaves = term_leaves(run->graph->scratch, copy, '.');
    for (int i = 0; i < leaves.count; i++)
        if (leaves.items[i].term->tensor)
            leaves.items[i].term->tensor = graph_at_start(leaves.items[i].term->tensor);
    if (term->kind == TERM_RECORD && term->tensor)
        copy->tensor = copy->items[0].tensor;
    return *copy;
}

void match_form(Frame *frame, const Expr *call, const char *const *names, int required, const Expr **parts) {
    Graph *graph = frame->run->graph;
    int count = 0;
    while (names[count])
        parts[count++] = NULL;
    bool matched = call->items.count <= count;
    for (int i = 0; matched && i < call->items.count; i++) {
        const ExprItem *item = &call->items.items[i];
        int place = item->name ? text_find(names, item->name) : i;
        if (place < 0) {
            point_at(frame, item->name_at);
            gp_fail(graph, "%s has no argument '%s'%s", call->text, item->name,
                    guess_among(graph->scratch, item->name, names));
        }
        matched = !parts[place];
        parts[place] = item->value;
    }
    for (int i = 0; i < required; i++)
        matched &= parts[i] != NULL;
    if (!matched)
        gp_fail(frame->run->graph, "it is written %s(%s)", call->text,
                text_join(frame->run->graph->scratch, names, ", "));
}

static Term fold(Frame *frame, const Expr *call) {
    Graph *graph = frame->run->graph;
    const Expr *parts[3];
    match_form(frame, call, (const char *const[]){"block", "carry", "over", NULL}, 3, parts);
    point_at(frame, parts[0]->where);
    Callee callee =
        parts[0]->kind == EXPR_NAME ? name_callee(frame->run->job, frame->scope, parts[0]->text) : (Callee){0};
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
        point_at(frame, call->where);
        Term index = term_of(gp_integer(graph, i));
        pair[1].term = term_of(term_index(elements, &index, 1));
        pair[0].term = apply(frame, callee, pair, 2);
    }
    return pair[0].term;
}

static void spread(Frame *frame, ArgumentList *arguments, const Argument *record) {
    Run *run = frame->run;
    Term fields = record->term.names ? record->term : term_expanded(run, run->terms, &record->term);
    if (!fields.names)
        gp_fail(run->graph, "'**' spreads a record, not %s", term_description(&record->term));
    for (int i = 0; i < fields.count; i++)
        PUSH(run->graph->scratch, *arguments,
             (Argument){fields.names[i], fields.items[i], record->value_at, record->value_at});
}

static Term evaluate_at_start(Frame *frame, const Expr *call) {
    const Expr *x;
    match_form(frame, call, (const char *const[]){"x", NULL}, 1, &x);
    Term term = evaluate(frame, x);
    return at_start(frame->run, &term);
}

const Form FORMS[] = {
    {"at_start", evaluate_at_start, "at_start(x)",
     "The value that x had when the current stage began; in outputs, its final value. It counts as a constant."},
    {"fold", fold, "fold(block, carry, over)", "Unrolls carry = block(carry, element) along the first axis of over."},
    {"collect", evaluate_collect, "collect(x, items, batch, reduce)",
     "Evaluates x for each batch of the items. The results are joined along axis 0, or combined by the reduction "
     "'sum', 'min' or 'max'. It has no gradient."},
    {"field", evaluate_field, "field(record, name)", "A record's field by its name, or null if it has none."},
    {"len", evaluate_len, "len(x)", "How many items a list has, of any kind, or the length of a tensor's first axis."},
    {"assume", evaluate_assume, "assume(x, otherwise)",
     "A small constant, or a record of them, computed at once. A check that finds it too costly goes on with the other "
     "value, whose missing fields are 0, so that it can follow shapes and conditions that depend on the data."},
    {"note", evaluate_note, "note(x, text, values)",
     "x itself. If it is used, the run says the text and its report shows it, with each {} replaced by the next of a "
     "list of constants or texts."},
    {0}};

const Form *form_named(const char *name) {
    for (const Form *form = FORMS; form->name; form++)
        if (text_equal(form->name, name))
            return form;
    return NULL;
}

Term evaluate_call(Frame *frame, const Expr *call) {
    Run *run = frame->run;
    Callee callee = name_callee(run->job, frame->scope, call->text);
    if (!callee.op && !callee.block)
        return form_named(call->text)->evaluate(frame, call);

    ArgumentList arguments = {0};
    for (int i = 0; i < call->items.count; i++) {
        const ExprItem *item = &call->items.items[i];
        const gp_parameter *parameter = name_parameter(callee.op, item->name);
        bool spreads = item->name && text_equal(item->name, "**");
        point_at(frame, item->name ? item->name_at : item->value->where);
        if (item->name && !spreads && callee.op && !parameter)
            op_refuse_name(run->graph, callee.op, item->name);
        point_at(frame, item->value->where);
        const char *word = name_bare_word(run->job, frame->scope, parameter, item->value);
        Argument argument = {item->name, word ? (Term){TERM_TEXT, .text = word} : evaluate(frame, item->value)};
        if (!frame->scope->shipped)
            argument.name_at = item->name_at, argument.value_at = item->value->where;
        if (spreads)
            spread(frame, &arguments, &argument);
        else
            PUSH(run->graph->scratch, arguments, argument);
    }
    point_at(frame, call->where);
    return apply(frame, callee, arguments.items, arguments.count);
}
