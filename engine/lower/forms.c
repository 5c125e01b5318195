#include "lower/forms.h"

#include "input/file.h"
#include "ir/leaves.h"
#include "ir/walk.h"
#include "lower/batching.h"
#include "lower/block_solve.h"
#include "lower/calls.h"
#include "lower/lower.h"
#include "lower/records.h"

#include <math.h>

static Term at_start(Lowering *lowering, const Term *term) {
    Term *copy = arena_copy(lowering->terms, term, sizeof *term);
    if (term->kind == TERM_LIST)
        *copy = term_of(term_tensor(lowering->graph, term, "at_start's argument"));
    *copy = term_expanded(lowering->graph, lowering->terms, copy);
    Leaves leaves = term_leaves(lowering->graph->scratch, copy, '.');
    FOR_EACH_ADDRESS (const Leaf *leaf, leaves)
        if (leaf->term->tensor)
            leaf->term->tensor = graph_at_start(leaf->term->tensor);
    if (term->kind == TERM_RECORD && term->tensor)
        copy->tensor = copy->items[0].tensor;
    return *copy;
}

void match_form(Frame *frame, const Expr *call, const char *const *names, int required, const Expr **parts) {
    Graph *graph = frame->lowering->graph;
    int count = 0;
    while (names[count])
        parts[count++] = NULL;
    bool matched = call->items.count <= count;
    for (int i = 0; matched && i < call->items.count; i++) {
        const ExprItem *item = &call->items.items[i];
        int place = item->name ? text_find(names, item->name) : i;
        if (place < 0) {
            frame_locate_errors(frame, item->name_at);
            gp_fail(graph, "%s has no argument '%s'%s", call->text, item->name,
                    guess_among(graph->scratch, item->name, names));
        }
        matched = !parts[place];
        parts[place] = item->value;
    }
    for (int i = 0; i < required; i++)
        matched &= parts[i] != NULL;
    if (!matched)
        gp_fail(frame->lowering->graph, "it is written %s(%s)", call->text,
                text_join(frame->lowering->graph->scratch, names, ", "));
}

static const char *text_argument(Frame *frame, const Expr *expr, const char *what) {
    const Term term = evaluate(frame, expr);
    if (term.kind != TERM_TEXT)
        gp_fail(frame->lowering->graph, "%s must be a text in quotes, not %s", what, term_description(&term));
    return term.text;
}

static Term field_or_null(const Term *record, const char *name) {
    for (int i = 0; record->names && i < record->count; i++)
        if (text_equal(record->names[i], name))
            return record->items[i];
    /* A format's record also reaches its file's own datasets, but only by path, so that none passes for a field. */
    const bool is_path = record->kind == TERM_RECORD && name[0] == '/' && record->file && file_has_names(record->file);
    if ((record->kind == TERM_GROUP || is_path) && file_has_member(record->file, record->text, name))
        return file_member(record->file, record->text, name);
    return term_of(NULL);
}

static Term evaluate_field(Frame *frame, const Expr *call) {
    enum { RECORD, NAME, PARTS };
    const Expr *parts[PARTS];
    match_form(frame, call, (const char *const[]){"record", "name", NULL}, PARTS, parts);
    const Term record = evaluate(frame, parts[RECORD]);
    return field_or_null(&record, text_argument(frame, parts[NAME], "'name'"));
}

static Term evaluate_len(Frame *frame, const Expr *call) {
    const Expr *part;
    match_form(frame, call, (const char *const[]){"x", NULL}, 1, &part);
    Graph *graph = frame->lowering->graph;
    const Term x = evaluate(frame, part);
    if (x.kind == TERM_LIST)
        return term_of(gp_integer(graph, x.count));
    const gp_type *type = gp_type_of(term_tensor(graph, &x, "'x'"));
    if (type->rank == 0)
        gp_fail(graph, "len: a scalar has no length");
    return term_of(gp_integer(graph, type->shape[0]));
}

/* One vector of float64, so that a single plan computes them all and shares what they have in common. */
static gp_value *packed(Graph *graph, gp_value *const *values, int count) {
    Term list = {TERM_LIST, count, .items = NEW_ARRAY(graph->scratch, Term, count)};
    for (int i = 0; i < count; i++) {
        if (gp_is_complex(values[i]->type.dtype))
            gp_fail(graph, "what is assumed must be real");
        list.items[i] = term_of(gp_reshape(gp_cast(values[i], GP_FLOAT64), 1, &(int64_t){gp_size(&values[i]->type)}));
    }
    return call_op(graph, gp_find_op(graph, "concatenate"), &(Argument){.term = list}, 1, NULL)->outputs;
}

/* NULL if a dry pass will not compute it. One that a real run follows leaves all work on data to that. */
static const double *numbers_if_affordable(Lowering *lowering, gp_value *vector) {

    const void *data = NULL;
    if (!session_is_dry(lowering->session) || (vector->depends & VARYING))
        return gp_known(vector);
    if (!vector->actual->on_host && lowering->model->real_pass_follows)
        return NULL;
    if (session_fetch(lowering->session, vector, &data) == BUILD_FAILED)
        graph_escape(lowering->graph, BUILD_FAILED);
    return data;
}

static gp_value *assumed_value(Graph *graph, const Term *term, const gp_type *type) {
    gp_value *value = term->kind == TERM_NULL ? gp_integer(graph, 0) : term_tensor(graph, term, "'otherwise'");
    return gp_broadcast(value, type->rank, type->shape);
}

static Term evaluate_assume(Frame *frame, const Expr *call) {
    enum { X, OTHERWISE, PARTS };
    Graph *graph = frame->lowering->graph;
    const Expr *parts[PARTS];
    match_form(frame, call, (const char *const[]){"x", "otherwise", NULL}, PARTS, parts);
    const Term x = evaluate(frame, parts[X]);
    const Term otherwise = evaluate(frame, parts[OTHERWISE]);
    const bool is_record = x.kind == TERM_RECORD;
    const int count = is_record ? x.count : 1;
    gp_value **values = NEW_ARRAY(graph->scratch, gp_value *, count);
    gp_value **assumed = NEW_ARRAY(graph->scratch, gp_value *, count);
    for (int i = 0; i < count; i++) {
        const Term other = is_record ? field_or_null(&otherwise, x.names[i]) : otherwise;
        values[i] = term_tensor(graph, is_record ? &x.items[i] : &x, "what is assumed");
        assumed[i] = assumed_value(graph, &other, &values[i]->type);
    }
    const double *numbers = numbers_if_affordable(frame->lowering, packed(graph, values, count));
    numbers = numbers ? numbers : gp_known(packed(graph, assumed, count));

    Term *fields = NEW_ARRAY(frame->lowering->terms, Term, count);
    for (int i = 0; i < count; numbers += gp_size(&values[i++]->type)) {
        gp_type wide = values[i]->type;
        wide.dtype = GP_FLOAT64;
        gp_value *cast = gp_cast(gp_literal(graph, &wide, numbers), values[i]->type.dtype);
        fields[i] = term_of(graph_literal(graph, &values[i]->type, gp_known(cast), values[i]->weak));
    }
    return is_record ? (Term){TERM_RECORD, count, .items = fields, .names = x.names} : fields[0];
}

static const char *value_text(Graph *graph, const Term *term) {
    if (term->kind == TERM_TEXT)
        return term->text;
    const double number = term_real(graph, term, "a value of a note");
    return gp_printf(graph, number == floor(number) && fabs(number) < 1e15 ? "%.0f" : "%.6g", number + 0.0);
}

static Term evaluate_note(Frame *frame, const Expr *call) {
    enum { X, TEXT, VALUES, PARTS };
    Graph *graph = frame->lowering->graph;
    const Expr *parts[PARTS];
    match_form(frame, call, (const char *const[]){"x", "text", "values", NULL}, VALUES, parts);
    const Term x = evaluate(frame, parts[X]);
    const char *rest = text_argument(frame, parts[TEXT], "'text'");
    const Term values = parts[VALUES] ? evaluate(frame, parts[VALUES]) : (Term){TERM_LIST};
    int places = 0;
    for (const char *place = rest; (place = strstr(place, "{}")); place++)
        places++;
    if (values.kind != TERM_LIST || values.count != places)
        gp_fail(graph, "'values' must be a list with one value for each {} of the text, which has %d", places);
    if (session_is_dry(frame->lowering->session)) /* what it has assumed may not hold */
        return x;
    Text text = {.arena = graph->scratch};
    for (int i = 0; i < places; i++) {
        const char *place = strstr(rest, "{}");
        text_add(&text, "%.*s%s", (int)(place - rest), rest, value_text(graph, &values.items[i]));
        rest = place + 2;
    }
    gp_note(graph, "%s%s", text_string(&text), rest);
    return x;
}

static Term evaluate_at_start(Frame *frame, const Expr *call) {
    const Expr *x;
    match_form(frame, call, (const char *const[]){"x", NULL}, 1, &x);
    Term term = evaluate(frame, x);
    return at_start(frame->lowering, &term);
}

const Form FORMS[] = {
    {"at_start", evaluate_at_start, "at_start(x)",
     "The value that x had when the current stage began; in outputs, its final value. It counts as a constant."},
    {"fold", evaluate_fold, "fold(block, carry, over)",
     "Unrolls carry = block(carry, element) along the first axis of over."},
    {"collect", evaluate_collect, "collect(x, items, batch, reduce)",
     "Evaluates x for each batch of the items. The results are joined along axis 0, or combined by the reduction "
     "'sum', 'min' or 'max'. It has no gradient."},
    {"solve", evaluate_block_solve, "solve(block, b, start, steps=20, tolerance=1e-6)",
     "With a block in place of the matrix: the x for which block(x) is b, by conjugate gradients from start, or from "
     "0. The block must be linear, symmetric and positive. Its gradients, also by what the block reads, are those of "
     "the exact solution, and take a second solve."},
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
