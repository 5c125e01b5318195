/* Forms by which a recipe adapts to its data, and says so: field, assume and note. */
#include "run/lower.h"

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

/* Whether a dry run will compute them all. */
static bool are_affordable(Run *run, const Term *terms, int count) {
    for (int i = 0; i < count; i++) {
        gp_value *value = term_tensor(run->graph, &terms[i], "what is assumed");
        const Outcome outcome =
            value->depends & VARYING ? BUILT : session_fetch(run->session, value, &(const void *){0});
        if (outcome == BUILD_FAILED)
            graph_escape(run->graph, outcome);
        if (outcome == BUILD_UNKNOWN)
            return false;
    }
    return true;
}

/* The value of x as a literal; or that of its stand-in, which is 0 if it is null. */
static Term as_literal(Graph *graph, const Term *x, const Term *stand_in) {
    gp_value *value = term_tensor(graph, x, "what is assumed"), *known = value;
    if (stand_in) {
        known = stand_in->kind == TERM_NULL ? gp_integer(graph, 0) : term_tensor(graph, stand_in, "'otherwise'");
        known = gp_broadcast(gp_cast(known, value->type.dtype), value->type.rank, value->type.shape);
    }
    return term_of(graph_literal(graph, &value->type, gp_known(known), value->weak));
}

Term evaluate_assume(Frame *frame, const Expr *call) {
    enum { X, OTHERWISE, PARTS };
    Run *run = frame->run;
    const Expr *parts[PARTS];
    match_form(frame, call, (const char *const[]){"x", "otherwise", NULL}, PARTS, parts);
    Term x = evaluate(frame, parts[X]);
    const Term otherwise = evaluate(frame, parts[OTHERWISE]);
    const bool is_record = x.kind == TERM_RECORD;
    const bool assumes = run_is_dry(run) && !are_affordable(run, is_record ? x.items : &x, is_record ? x.count : 1);
    if (!is_record)
        return as_literal(run->graph, &x, assumes ? &otherwise : NULL);
    Term *fields = NEW_ARRAY(run->terms, Term, x.count);
    for (int i = 0; i < x.count; i++) {
        const Term stand_in = field_or_null(&otherwise, x.names[i]);
        fields[i] = as_literal(run->graph, &x.items[i], assumes ? &stand_in : NULL);
    }
    x.items = fields;
    x.tensor = x.tensor ? fields[0].tensor : NULL;
    return x;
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
