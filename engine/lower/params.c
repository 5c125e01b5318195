/* Gives each param its value: from --set, else --params, else the environment, else its default. Values are text
 * until the param's type says what they mean. */
#include "core/path.h"
#include "recipe/scalar.h"
#include "store/provenance.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_POINTS = 100000, LONGEST_RANGE = 1000 };

typedef VECTOR(const Doc *) Docs;

typedef struct {
    Job *job;
    const Definition *definition;
    const Doc *doc;
    Param param;
} ParamConversion;

_Noreturn static void refuse(const ParamConversion *c, const char *wanted) {
    gp_fail(c->job->graph, "param '%s' must be %s, not '%s'", c->definition->name, wanted,
            c->doc->text ? c->doc->text : "[...]");
}

/* start:stop:step, any of which may be empty. One number is the slice of that one element. */
static Term slice_term(const ParamConversion *c, const char *text) {
    Term slice = {TERM_SLICE, 3, .items = NEW_ARRAY(c->job->arena, Term, 3)};
    int64_t bound = 0;
    int parts = 0;
    for (const char *part = text;; part += strcspn(part, ":") + 1) {
        part += strspn(part, " ");
        size_t length = strcspn(part, ":");
        while (length > 0 && part[length - 1] == ' ')
            length--;
        const char *number = text_copy(c->job->arena, part, length);
        if (parts == 3 || (number[0] && !scalar_to_integer(number, &bound)) || !text[0])
            refuse(c, "a slice such as 10:50 or ::2");
        slice.items[parts++] = term_of(number[0] ? gp_integer(c->job->graph, bound) : NULL);
        if (!strchr(part, ':'))
            break;
    }
    if (parts == 1 && bound != -1 && bound < INT64_MAX)
        slice.items[1] = term_of(gp_integer(c->job->graph, bound + 1));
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
    Arena *arena = c->job->arena;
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
        refuse(c, gp_printf(c->job->graph, "a range of 1 to %d values, whose step leads from the first to the last",
                            LONGEST_RANGE));
    const int count = (int)steps + 1;
    Term list = {TERM_LIST, count, .items = NEW_ARRAY(arena, Term, count)};
    for (int i = 0; i < count; i++)
        list.items[i] = term_of(gp_number(c->job->graph, numbers[FIRST] + i * numbers[STEP]));
    return list;
}

static Term typed_term(const ParamConversion *c, const Doc *doc, ParamType type) {
    Graph *graph = c->job->graph;
    int64_t integer;
    double real;
    bool flag;
    if (type == PARAM_LIST || type == PARAM_PATHS) {
        Term list = {TERM_LIST, doc->kind == DOC_LIST ? doc->count : 1};
        list.items = NEW_ARRAY(c->job->arena, Term, list.count);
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
    const char *bare = bare_number(c->job->arena, doc->text);
    if (type == PARAM_INT && !scalar_to_integer(bare, &integer))
        refuse(c, scalar_to_real(bare, &real)
                      ? "a whole number (to allow others, give it type: float, or a default such as 1.0)"
                      : "a whole number");
    if (type == PARAM_FLOAT && !scalar_to_real(bare, &real))
        refuse(c, strchr(bare, ',') ? "a number, with a decimal point and no comma" : "a number");
    if (type == PARAM_BOOL && !scalar_to_flag(bare, &flag))
        refuse(c, "true or false");
    switch (type) {
    case PARAM_INT: return term_of(gp_integer(graph, integer));
    case PARAM_FLOAT: return term_of(gp_number(graph, real));
    case PARAM_BOOL: return term_of(graph_literal(graph, &(gp_type){GP_BOOL}, &(uint8_t){flag}, true));
    case PARAM_SLICE: return slice_term(c, doc->text);
    case PARAM_RANGE: return range_term(c, doc->text);
    default: return (Term){TERM_TEXT, .text = doc->text};
    }
}

static void check_choices(const ParamConversion *c, ParamType type) {
    const Doc *choices = c->definition->param.choices;
    const char **words = NEW_ARRAY(c->job->arena, const char *, choices->count + 1);
    for (int i = 0; i < choices->count; i++) {
        ParamConversion of_choice = {c->job, c->definition, choices->items[i]};
        Term choice = typed_term(&of_choice, choices->items[i], type);
        if (choice.tensor ? choice.tensor == c->param.term.tensor
                          : choice.text && text_equal(choice.text, c->param.text))
            return;
        words[i] = choices->items[i]->text;
    }
    gp_fail(c->job->graph, "param '%s' cannot be '%s'%s", c->definition->name, c->param.text,
            guess_among(c->job->arena, c->param.text, words));
}

static void check_limits(const ParamConversion *c, const Term *term) {
    const ParamSpec *spec = &c->definition->param;
    double limit;
    for (int i = 0; term->kind == TERM_LIST && i < term->count; i++)
        check_limits(c, &term->items[i]);
    if (term->tensor && spec->min && scalar_to_real(spec->min->text, &limit) &&
        term_real(c->job->graph, term, "it") < limit)
        refuse(c, gp_printf(c->job->graph, "at least %s", spec->min->text));
    if (term->tensor && spec->max && scalar_to_real(spec->max->text, &limit) &&
        term_real(c->job->graph, term, "it") > limit)
        refuse(c, gp_printf(c->job->graph, "at most %s", spec->max->text));
}

static void convert(void *context) {
    ParamConversion *c = context;
    const ParamSpec *spec = &c->definition->param;
    c->job->graph->where = c->doc->where;
    if (doc_is_null(c->doc) && spec->optional)
        return;
    ParamType type = spec->type == PARAM_UNTYPED ? scalar_apparent_type(c->doc) : spec->type;
    c->param = (Param){typed_term(c, c->doc, type), doc_text(c->job->arena, c->doc), c->doc->where.source->directory};
    if (spec->choices)
        check_choices(c, type);
    check_limits(c, &c->param.term);
}

/* A value typed outside YAML. Where a list is wanted, its brackets may be left out. NULL after an error. */
static const Doc *typed_doc(Job *job, const Definition *definition, const char *origin, const char *value) {
    const ParamSpec *spec = &definition->param;
    const bool may_be_several = spec->each || spec->type == PARAM_PATHS;
    bool list = spec->type == PARAM_LIST || (spec->type == PARAM_UNTYPED && value[0] == '[') ||
                (may_be_several && (value[0] == '[' || strchr(value, ',')) && !path_is_file(value));
    if (list && !text_equal(value, "null"))
        return document_parse(
            job->arena, job->diagnostics,
            source_of_text(job->arena, origin, value[0] == '[' ? value : text_format(job->arena, "[%s]", value)));
    const Source *source =
        source_of_text(job->arena, origin, text_format(job->arena, "%s=%s", definition->name, value));
    Doc doc = {DOC_SCALAR, {source, (int)strlen(definition->name) + 1, (int)strlen(value)}, value, .plain = true};
    return arena_copy(job->arena, &doc, sizeof doc);
}

static const Definition *find_param(Job *job, const char *name, Location where) {
    const Namespace *names = &job->recipe->names;
    const Definition *definition = table_get_text(&names->by_name, name);
    if (definition && definition->kind == DEFINES_PARAM)
        return definition;
    VECTOR(const char *) params = {0};
    for (int i = 0; i < names->all.count; i++)
        if (names->all.items[i]->kind == DEFINES_PARAM)
            PUSH(job->arena, params, names->all.items[i]->name);
    PUSH(job->arena, params, NULL);
    report_mistake(job->diagnostics, where, "%s has no param '%s'%s", job->recipe->source->name, name,
                   guess_among(job->arena, name, params.items));
    return NULL;
}

static void add_value(Job *job, const Definition *definition, Docs *values, const Doc *doc) {
    const ParamSpec *spec = &definition->param;
    bool several = spec->each && doc && doc->kind == DOC_LIST &&
                   (spec->type != PARAM_LIST || (doc->count && doc->items[0]->kind == DOC_LIST));
    if (!spec->each)
        values->count = 0;
    if (several && doc->count == 0)
        report_mistake(job->diagnostics, doc->where, "param '%s' needs at least one value", definition->name);
    for (int i = 0; doc && i < (several ? doc->count : 1); i++)
        PUSH(job->arena, *values, several ? doc->items[i] : doc);
}

static void read_assignments(Job *job, Docs *given) {
    for (const char *const *assignment = job->request->assignments; assignment && *assignment; assignment++) {
        size_t length = strcspn(*assignment, "=");
        Location where = {source_of_text(job->arena, "--set", *assignment), 0, (int)length};
        const Definition *definition =
            (*assignment)[length] ? find_param(job, text_copy(job->arena, *assignment, length), where) : NULL;
        if (!(*assignment)[length])
            report_mistake(job->diagnostics, where, "--set takes name=value");
        if (definition)
            add_value(job, definition, &given[definition->index],
                      typed_doc(job, definition, "--set", *assignment + length + 1));
    }
}

/* Values are cut at commas. In brackets they are a YAML list, in which they may be quoted, or be lists themselves. */
static void read_sweep(Job *job, const Definition *definition, const char *values, Docs *given) {
    given->count = 0;
    if (values[0] == '[') {
        const Doc *list = document_parse(job->arena, job->diagnostics,
                                         source_of_text(job->arena, "--over", text_format(job->arena, "[%s]", values)));
        const bool wrapped = list && list->count == 1 && list->items[0]->kind == DOC_LIST &&
                             (definition->param.type != PARAM_LIST ||
                              (list->items[0]->count && list->items[0]->items[0]->kind == DOC_LIST));
        list = wrapped ? list->items[0] : list;
        for (int i = 0; list && i < list->count; i++)
            PUSH(job->arena, *given, list->items[i]);
        return;
    }
    for (const char *value = values; *value; value += *value == ',') {
        const size_t length = strcspn(value, ",");
        const Doc *doc = typed_doc(job, definition, "--over", text_copy(job->arena, value, length));
        if (doc)
            PUSH(job->arena, *given, doc);
        value += length;
    }
}

static void read_sweeps(Job *job, Docs *given, bool *swept) {
    for (const char *const *sweep = job->request->sweeps; sweep && *sweep; sweep++) {
        const size_t length = strcspn(*sweep, "=");
        const Location where = {source_of_text(job->arena, "--over", *sweep), 0, (int)length};
        const Definition *definition =
            (*sweep)[length] ? find_param(job, text_copy(job->arena, *sweep, length), where) : NULL;
        if (definition)
            read_sweep(job, definition, *sweep + length + 1, &given[definition->index]);
        if (!(*sweep)[length] || (definition && given[definition->index].count == 0))
            report_mistake(job->diagnostics, where, "--over takes name=a,b,c");
        else if (definition && swept[definition->index])
            report_mistake(job->diagnostics, where, "'%s' is swept twice; give all its values at once",
                           definition->name);
        if (definition)
            swept[definition->index] = true;
    }
}

static void read_params_file(Job *job, Docs *given) {
    const Source *source = sources_load(job->sources, job->request->params_file, "params file", NOWHERE);
    const Doc *root = source ? document_parse(job->arena, job->diagnostics, source) : NULL;
    if (root && root->kind != DOC_MAP)
        report_mistake(job->diagnostics, root->where, "a params file is a mapping, with lines of 'name: value'");
    for (int i = 0; root && root->kind == DOC_MAP && i < root->count; i++) {
        const Definition *definition = find_param(job, root->keys[i]->text, root->keys[i]->where);
        if (definition && given[definition->index].count == 0)
            add_value(job, definition, &given[definition->index], root->items[i]);
    }
}

static const char *subdirectory(Job *job, Table *taken, const char *so_far, const Definition *definition,
                                const Param *param) {
    const char *value = !param->text                           ? "null"
                        : definition->param.type == PARAM_PATH ? path_stem(job->arena, param->text)
                                                               : param->text;
    char *name =
        text_format(job->arena, "%s%s%s=%.100s", so_far ? so_far : "", so_far ? "," : "", definition->name, value);
    for (char *c = name; *c; c++)
        if (*c == '/' || isspace((unsigned char)*c))
            *c = '_';
    const char *unique = name;
    for (int copy = 2; table_get_text(taken, unique); copy++)
        unique = text_format(job->arena, "%s_%d", name, copy);
    table_set_text(taken, unique, unique);
    return unique;
}

/* Every variant so far, with each of this param's values. */
static void branch(Job *job, SweepPoints *points, const Definition *definition, const Docs *values, bool swept) {
    if ((int64_t)points->count * values->count > MOST_POINTS) {
        report_mistake(job->diagnostics, definition->where, "these values make more than %d runs", MOST_POINTS);
        return;
    }
    Param *params = NEW_ARRAY(job->arena, Param, values->count);
    for (int k = 0; k < values->count; k++) {
        ParamConversion conversion = {job, definition, values->items[k]};
        conversion.param.missing = graph_try(job->graph, convert, &conversion) != BUILT;
        params[k] = conversion.param, params[k].varies = swept || values->count > 1;
    }
    SweepPoints grown = {0};
    Table taken = {.arena = job->arena};
    for (int i = 0; i < points->count * values->count; i++) {
        SweepPoint point = points->items[i / values->count];
        if (params->varies) {
            point.params = arena_copy(job->arena, point.params, (size_t)job->recipe->names.all.count * sizeof(Param));
            point.name = subdirectory(job, &taken, point.name, definition, &params[i % values->count]);
        }
        point.params[definition->index] = params[i % values->count];
        PUSH(job->arena, grown, point);
    }
    *points = grown;
}

void params_report_missing(Job *job, const Definition *definition) {
    const char *help = definition->param.help;
    report_mistake(job->diagnostics, definition->where, "param '%s'%s%s%s needs a value: --set %s=...",
                   definition->name, help ? " (" : "", help ? help : "", help ? ")" : "", definition->name);
}

/* NULL unless it is set. A rerun finds what its original recorded. */
static const char *environment_value(const Job *job, const Definition *definition) {
    const char *variable = definition->param.environment;
    const char *value = !variable       ? NULL
                        : job->original ? provenance_fact(job->original, FACTS_ENVIRONMENT, variable)
                                        : getenv(variable);
    return value && value[0] ? value : NULL;
}

static const Doc *environment_doc(Job *job, const Definition *definition, const char *value) {
    return typed_doc(job, definition, text_format(job->arena, "$%s", definition->param.environment), value);
}

/* A mistake in the value waits until the param is used. */
static void inherit(Job *job, SweepPoints *points, const Definition *definition, const char *value) {
    const bool was_muted = job->diagnostics->muted;
    Docs values = {0};
    job->diagnostics->muted = true;
    add_value(job, definition, &values, environment_doc(job, definition, value));
    if (values.count > 0)
        branch(job, points, definition, &values, false);
    job->diagnostics->muted = was_muted;
    const Doc *preset = definition->param.preset;
    for (int k = 0; k < points->count; k++) {
        Param *param = &points->items[k].params[definition->index];
        param->missing |= values.count == 0;
        param->inherited = value;
        param->preset = doc_is_null(preset) ? NULL : doc_text(job->arena, preset);
    }
}

void params_note_use(Job *job, const Definition *definition, const Param *param) {
    if (!param->inherited || job->diagnostics->muted)
        return;
    table_set_pointer(&job->used_environment, definition, param);
    gp_note(job->graph, "param '%s' comes from $%s", definition->name, definition->param.environment);
    if (!param->missing)
        return;
    Docs values = {0};
    add_value(job, definition, &values, environment_doc(job, definition, param->inherited));
    for (int k = 0; k < values.count; k++)
        graph_try(job->graph, convert, &(ParamConversion){job, definition, values.items[k]});
}

const char *params_recorded_text(const Job *job, const Definition *definition, const Param *param) {
    const bool counts = !param->inherited || param->varies || table_get_pointer(&job->used_environment, definition);
    return counts ? param->text : param->preset;
}

SweepPoints params_read(Job *job) {
    const Namespace *names = &job->recipe->names;
    Docs *given = NEW_ARRAY(job->arena, Docs, names->all.count);
    bool *swept = NEW_ARRAY(job->arena, bool, names->all.count);
    read_assignments(job, given);
    read_sweeps(job, given, swept);
    if (job->request->params_file)
        read_params_file(job, given);

    SweepPoints points = {0};
    PUSH(job->arena, points, (SweepPoint){NEW_ARRAY(job->arena, Param, names->all.count)});
    for (int i = 0; i < names->all.count; i++) {
        const Definition *definition = names->all.items[i];
        if (definition->kind != DEFINES_PARAM)
            continue;
        const char *inherited = given[i].count == 0 ? environment_value(job, definition) : NULL;
        if (inherited) {
            inherit(job, &points, definition, inherited);
            continue;
        }
        if (given[i].count == 0)
            add_value(job, definition, &given[i], definition->param.preset);
        if (given[i].count > 0)
            branch(job, &points, definition, &given[i], swept[i]);
        for (int k = 0; given[i].count == 0 && k < points.count; k++)
            points.items[k].params[i].missing = true;
        /* One from an included recipe, or one that may name a replaced input, is needed only if it is used. */
        if (given[i].count == 0 && definition->where.source == job->recipe->source && !job->request->inputs)
            params_report_missing(job, definition);
    }
    return points;
}

const Definition *params_find_in_text(Job *job, const Doc *scalar, const char **rest) {
    const char *start = strstr(*rest, "${"), *end = start ? strchr(start, '}') : NULL;
    if (!start)
        return NULL;
    job->graph->where = scalar->where;
    if (!end)
        gp_fail(job->graph, "this '${' is never closed");
    const Definition *param =
        find_param(job, text_copy(job->graph->scratch, start + 2, (size_t)(end - start - 2)), scalar->where);
    if (!param)
        graph_escape(job->graph, BUILD_FAILED);
    *rest = end + 1;
    return param;
}

const char *params_substitute(Run *run, const Doc *scalar, const char **directory) {
    if (doc_is_null(scalar))
        return NULL;
    Text text = {.arena = run->terms};
    *directory = scalar->where.source->directory;
    const char *rest = scalar->text, *literal = rest;
    for (const Definition *definition; (definition = params_find_in_text(run->job, scalar, &rest)); literal = rest) {
        const Param *param = &run->point->params[definition->index];
        lower_name(run, definition->name);
        if (!param->text)
            return NULL;
        text_add_bytes(&text, literal, (size_t)(strstr(literal, "${") - literal));
        if (text.bytes.count == 0)
            *directory = param->directory;
        text_add(&text, "%s", param->text);
    }
    text_add(&text, "%s", literal);
    return text_string(&text);
}
