#include "lower/param_value.h"

#include "ir/leaves.h"
#include "recipe/scalar.h"

#include <assert.h>
#include <ctype.h>
#include <math.h>

enum { LONGEST_RANGE = 1000 };

typedef struct {
    Model *model;
    const Definition *definition;
    const Doc *doc;
    Param param;
} ParamConversion;

_Noreturn static void refuse(const ParamConversion *c, const char *wanted) {
    gp_fail(c->model->graph, "param '%s' must be %s, not '%s'", c->definition->name, wanted,
            c->doc->text ? c->doc->text : "[...]");
}

/* start:stop:step, any of which may be empty. One number is the slice of that one element. */
static Term slice_term(const ParamConversion *c, const char *text) {
    Term slice = {TERM_SLICE, 3, .items = NEW_ARRAY(c->model->arena, Term, 3)};
    int64_t bound = 0;
    int parts = 0;
    for (const char *part = text;; part += strcspn(part, ":") + 1) {
        part += strspn(part, " ");
        size_t length = strcspn(part, ":");
        while (length > 0 && part[length - 1] == ' ')
            length--;
        const char *number = text_copy(c->model->arena, part, length);
        if (parts == 3 || (number[0] && !scalar_to_integer(number, &bound)) || !text[0])
            refuse(c, "a slice such as 10:50 or ::2");
        slice.items[parts++] = term_of(number[0] ? gp_integer(c->model->graph, bound) : NULL);
        if (!strchr(part, ':'))
            break;
    }
    if (parts == 1 && bound != -1 && bound < INT64_MAX)
        slice.items[1] = term_of(gp_integer(c->model->graph, bound + 1));
    return slice;
}

/* Without the spaces around it, or the underscores between its digits. */
static const char *bare_number(Arena *arena, const char *text) {
    Text bare = {.arena = arena};
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    for (size_t i = strspn(text, " \t"); i < length; i++)
        if (!(text[i] == '_' && i > 0 && isdigit((unsigned char)text[i - 1]) && isdigit((unsigned char)text[i + 1])))
            text_add_bytes(&bare, text + i, 1);
    return text_string(&bare);
}

/* first:last:step, with both ends included. The step is 1 if it is left out, and one number is a range of one. */
static Term range_term(const ParamConversion *c, const char *text) {
    enum { FIRST, LAST, STEP, PARTS };
    Arena *arena = c->model->arena;
    double numbers[PARTS] = {[STEP] = 1};
    int given = 0;
    for (const char *part = text; part; part = strchr(part, ':') ? strchr(part, ':') + 1 : NULL) {
        const char *number = bare_number(arena, text_copy(arena, part, strcspn(part, ":")));
        if (given == PARTS || !scalar_to_real(number, &numbers[given]) || !isfinite(numbers[given]))
            refuse(c, "a range such as 290:300:0.5");
        given++;
    }
    const double steps = given == 1 ? 0 : (numbers[LAST] - numbers[FIRST]) / numbers[STEP] + 1e-9;
    if (!(steps >= 0 && steps < LONGEST_RANGE))
        refuse(c, gp_printf(c->model->graph, "a range of 1 to %d values, whose step leads from the first to the last",
                            LONGEST_RANGE));
    const int count = (int)steps + 1;
    Term list = {TERM_LIST, count, .items = NEW_ARRAY(arena, Term, count)};
    for (int i = 0; i < count; i++)
        list.items[i] = term_of(gp_number(c->model->graph, numbers[FIRST] + i * numbers[STEP]));
    return list;
}

static Term typed_term(const ParamConversion *c, const Doc *doc, ParamType type) {
    Graph *graph = c->model->graph;
    int64_t integer;
    double real;
    bool flag;
    if (type == PARAM_LIST || type == PARAM_PATHS) {
        Term list = {TERM_LIST, doc->kind == DOC_LIST ? doc->count : 1};
        list.items = NEW_ARRAY(c->model->arena, Term, list.count);
        for (int i = 0; i < list.count; i++) {
            const Doc *item = doc->kind == DOC_LIST ? doc->items[i] : doc;
            if (item->kind == DOC_MAP)
                refuse(c, "a list of plain values");
            if (type == PARAM_PATHS)
                list.items[i] = typed_term(c, item, PARAM_PATH);
            else
                list.items[i] = doc_is_null(item) ? term_of(NULL) : typed_term(c, item, scalar_apparent_type(item));
        }
        return list;
    }
    if (doc->kind != DOC_SCALAR)
        refuse(c, "one value");
    const char *bare = bare_number(c->model->arena, doc->text);
    if (type == PARAM_INT && !scalar_to_integer(bare, &integer))
        refuse(c, scalar_to_real(bare, &real)
                      ? "a whole number (to allow others, give it type: float, or a default such as 1.0)"
                      : "a whole number");
    if (type == PARAM_FLOAT && !scalar_to_real(bare, &real))
        refuse(c, strchr(bare, ',') ? "a number, with a decimal point and no comma" : "a number");
    if (type == PARAM_BOOL && !scalar_to_flag(bare, &flag))
        refuse(c, "true or false");
    switch (type) {
    case PARAM_INT:
        return term_of(gp_integer(graph, integer));
    case PARAM_FLOAT:
        return term_of(gp_number(graph, real));
    case PARAM_BOOL:
        return term_of(graph_literal(graph, &(gp_type){GP_BOOL}, &(uint8_t){flag}, true));
    case PARAM_SLICE:
        return slice_term(c, doc->text);
    case PARAM_RANGE:
        return range_term(c, doc->text);
    default:
        return (Term){TERM_TEXT, .text = doc->text};
    }
}

static void check_choices(const ParamConversion *c, ParamType type) {
    const Doc *choices = c->definition->param.choices;
    const char **words = NEW_ARRAY(c->model->arena, const char *, choices->count + 1);
    for (int i = 0; i < choices->count; i++) {
        ParamConversion of_choice = {c->model, c->definition, choices->items[i]};
        Term choice = typed_term(&of_choice, choices->items[i], type);
        if (choice.tensor ? choice.tensor == c->param.term.tensor
                          : choice.text && text_equal(choice.text, c->param.text))
            return;
        words[i] = choices->items[i]->text;
    }
    gp_fail(c->model->graph, "param '%s' cannot be '%s'%s", c->definition->name, c->param.text,
            guess_among(c->model->arena, c->param.text, words));
}

static void check_limits(const ParamConversion *c, const Term *term) {
    const ParamSpec *spec = &c->definition->param;
    double limit;
    for (int i = 0; term->kind == TERM_LIST && i < term->count; i++)
        check_limits(c, &term->items[i]);
    if (term->tensor && spec->min && scalar_to_real(spec->min->text, &limit) &&
        term_real(c->model->graph, term, "it") < limit)
        refuse(c, gp_printf(c->model->graph, "at least %s", spec->min->text));
    if (term->tensor && spec->max && scalar_to_real(spec->max->text, &limit) &&
        term_real(c->model->graph, term, "it") > limit)
        refuse(c, gp_printf(c->model->graph, "at most %s", spec->max->text));
}

static void convert(void *context) {
    ParamConversion *c = context;
    const ParamSpec *spec = &c->definition->param;
    c->model->graph->where = c->doc->where;
    if (doc_is_null(c->doc) && spec->optional)
        return;
    ParamType type = spec->type == PARAM_UNTYPED ? scalar_apparent_type(c->doc) : spec->type;
    c->param = (Param){typed_term(c, c->doc, type), doc_text(c->model->arena, c->doc), c->doc->where.source->directory};
    if (spec->choices)
        check_choices(c, type);
    check_limits(c, &c->param.term);
}

Param param_convert(Model *model, const Definition *definition, const Doc *doc) {
    assert(definition->kind == DEFINES_PARAM);
    ParamConversion conversion = {model, definition, doc};
    conversion.param.missing = graph_try(model->graph, convert, &conversion) != BUILT;
    return conversion.param;
}
