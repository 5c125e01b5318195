/* Forms by which a recipe adapts to its data, and says so: field, assume and note. */
#include "lower/lower.h"

#include <math.h>

static const char *text_argument(Frame *frame, const Expr *expr, const char *what) {
    const Term term = evaluate(frame, expr);
    if (term.kind != TERM_TEXT)
        gp_fail(frame->run->graph, "%s must be a text in quotes, not %s", what, term_description(&term));
    return term.text;
}

static Term field_or_null(const Term *record, const char *name) {
    if (record->kind == TERM_GROUP && file_has_member(record->file, record->text, name))
        return file_member(record->file, record->text, name);
    for (int i = 0; record->names && i < record->count; i++)
        if (text_equal(record->names[i], name))
            return record->items[i];
    return term_of(NULL);
}

Term evaluate_field(Frame *frame, const Expr *call) {
    enum { RECORD, NAME, PARTS };
    const Expr *parts[PARTS];
    match_form(frame, call, (const char *const[]){"record", "name", NULL}, PARTS, parts);
    const Term record = evaluate(frame, parts[RECORD]);
    return field_or_null(&record, text_argument(frame, parts[NAME], "'name'"));
}

Term evaluate_len(Frame *frame, const Expr *call) {
    const Expr *part;
    match_form(frame, call, (const char *const[]){"x", NULL}, 1, &part);
    Graph *graph = frame->run->graph;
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

/* NULL if a dry run will not compute it. One that a real run follows leaves all work on data to that. */
static const double *numbers_if_affordable(Run *run, gp_value *vector) {
    const gp_command command = run->job->request->command;
    const void *data = NULL;
    if (!run_is_dry(run) || (vector->depends & VARYING))
        return gp_known(vector);
    if (!vector->actual->on_host && (command == GP_RUN || command == GP_SWEEP))
        return NULL;
    if (session_fetch(run->session, vector, &data) == BUILD_FAILED)
        graph_escape(run->graph, BUILD_FAILED);
    return data;
}

static gp_value *assumed_value(Graph *graph, const Term *term, const gp_type *type) {
    gp_value *value = term->kind == TERM_NULL ? gp_integer(graph, 0) : term_tensor(graph, term, "'otherwise'");
    return gp_broadcast(value, type->rank, type->shape);
}

Term evaluate_assume(Frame *frame, const Expr *call) {
    enum { X, OTHERWISE, PARTS };
    Graph *graph = frame->run->graph;
    const Expr *parts[PARTS];
    match_form(frame, call, (const char *const[]){"x", "otherwise", NULL}, PARTS, parts);
    const Term x = evaluate(frame, parts[X]), otherwise = evaluate(frame, parts[OTHERWISE]);
    const bool is_record = x.kind == TERM_RECORD;
    const int count = is_record ? x.count : 1;
    gp_value **values = NEW_ARRAY(graph->scratch, gp_value *, count);
    gp_value **assumed = NEW_ARRAY(graph->scratch, gp_value *, count);
    for (int i = 0; i < count; i++) {
        const Term other = is_record ? field_or_null(&otherwise, x.names[i]) : otherwise;
        values[i] = term_tensor(graph, is_record ? &x.items[i] : &x, "what is assumed");
        assumed[i] = assumed_value(graph, &other, &values[i]->type);
    }
    const double *numbers = numbers_if_affordable(frame->run, packed(graph, values, count));
    numbers = numbers ? numbers : gp_known(packed(graph, assumed, count));

    Term *fields = NEW_ARRAY(frame->run->terms, Term, count);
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

Term evaluate_note(Frame *frame, const Expr *call) {
    enum { X, TEXT, VALUES, PARTS };
    Graph *graph = frame->run->graph;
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
    if (run_is_dry(frame->run)) /* what it has assumed may not hold */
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
