#include "lower/params.h"

#include "core/path.h"
#include "recipe/scalar.h"
#include "recipe/source.h"

#include <assert.h>
#include <ctype.h>

#include <stdlib.h>

enum { MOST_POINTS = 100000 };

typedef VECTOR(const Doc *) Docs;

/* A value typed outside YAML. Where a list is wanted, its brackets may be left out. NULL after an error. */
static const Doc *typed_doc(Model *model, const Definition *definition, const char *origin, const char *value) {
    const ParamSpec *spec = &definition->param;
    const bool may_be_several = spec->each || spec->type == PARAM_PATHS;
    bool list = spec->type == PARAM_LIST || (spec->type == PARAM_UNTYPED && value[0] == '[') ||
                (may_be_several && (value[0] == '[' || strchr(value, ',')) && !path_is_file(value));
    if (list && !text_equal(value, "null"))
        return document_parse(
            model->arena, model->diagnostics,
            source_of_text(model->arena, origin, value[0] == '[' ? value : text_format(model->arena, "[%s]", value)));
    const Source *source =
        source_of_text(model->arena, origin, text_format(model->arena, "%s=%s", definition->name, value));
    return NEW_WITH(model->arena, Doc, DOC_SCALAR, {source, (int)strlen(definition->name) + 1, (int)strlen(value)},
                    value, .plain = true);
}

static const Definition *find_param(Model *model, const char *name, Location where) {
    const Namespace *names = &model->recipe->names;
    const Definition *definition = table_get_text(&names->by_name, name);
    if (definition && definition->kind == DEFINES_PARAM)
        return definition;
    VECTOR(const char *) params = {0};
    for (int i = 0; i < names->all.count; i++)
        if (names->all.items[i]->kind == DEFINES_PARAM)
            PUSH(model->arena, params, names->all.items[i]->name);
    PUSH(model->arena, params, NULL);
    report_mistake(model->diagnostics, where, "%s has no param '%s'%s", model->recipe->source->name, name,
                   guess_among(model->arena, name, params.items));
    return NULL;
}

static void add_value(Model *model, const Definition *definition, Docs *values, const Doc *doc) {
    const ParamSpec *spec = &definition->param;
    bool several = spec->each && doc && doc->kind == DOC_LIST &&
                   (spec->type != PARAM_LIST || (doc->count && doc->items[0]->kind == DOC_LIST));
    if (!spec->each)
        values->count = 0;
    if (several && doc->count == 0)
        report_mistake(model->diagnostics, doc->where, "param '%s' needs at least one value", definition->name);
    for (int i = 0; doc && i < (several ? doc->count : 1); i++)
        PUSH(model->arena, *values, several ? doc->items[i] : doc);
}

static void read_assignments(Model *model, const gp_job *job, Docs *given) {
    for (const char *const *assignment = job->assignments; assignment && *assignment; assignment++) {
        size_t length = strcspn(*assignment, "=");
        Location where = {source_of_text(model->arena, "--set", *assignment), 0, (int)length};
        const Definition *definition =
            (*assignment)[length] ? find_param(model, text_copy(model->arena, *assignment, length), where) : NULL;
        if (!(*assignment)[length])
            report_mistake(model->diagnostics, where, "--set takes name=value");
        if (definition)
            add_value(model, definition, &given[definition->index],
                      typed_doc(model, definition, "--set", *assignment + length + 1));
    }
}

/* Values are cut at commas. In brackets they are a YAML list, in which they may be quoted, or be lists themselves. */
static void read_sweep(Model *model, const Definition *definition, const char *values, Docs *given) {
    given->count = 0;
    if (values[0] == '[') {
        const Doc *list =
            document_parse(model->arena, model->diagnostics,
                           source_of_text(model->arena, "--over", text_format(model->arena, "[%s]", values)));
        const bool wrapped = list && list->count == 1 && list->items[0]->kind == DOC_LIST &&
                             (definition->param.type != PARAM_LIST ||
                              (list->items[0]->count && list->items[0]->items[0]->kind == DOC_LIST));
        list = wrapped ? list->items[0] : list;
        for (int i = 0; list && i < list->count; i++)
            PUSH(model->arena, *given, list->items[i]);
        return;
    }
    for (const char *value = values; *value; value += *value == ',') {
        const size_t length = strcspn(value, ",");
        const Doc *doc = typed_doc(model, definition, "--over", text_copy(model->arena, value, length));
        if (doc)
            PUSH(model->arena, *given, doc);
        value += length;
    }
}

/* The run's seed is swept like one more param, unless the recipe has a param of that name. */
static const Definition *find_swept(Model *model, const Definition *seed, const char *name, Location where) {
    const Definition *own = table_get_text(&model->recipe->names.by_name, name);
    return text_equal(name, seed->name) && !(own && own->kind == DEFINES_PARAM) ? seed : find_param(model, name, where);
}

static void read_sweeps(Model *model, const gp_job *job, const Definition *seed, Docs *given, bool *swept) {
    for (const char *const *sweep = job->sweeps; sweep && *sweep; sweep++) {
        const size_t length = strcspn(*sweep, "=");
        const Location where = {source_of_text(model->arena, "--over", *sweep), 0, (int)length};
        const Definition *definition =
            (*sweep)[length] ? find_swept(model, seed, text_copy(model->arena, *sweep, length), where) : NULL;
        if (definition)
            read_sweep(model, definition, *sweep + length + 1, &given[definition->index]);
        if (!(*sweep)[length] || (definition && given[definition->index].count == 0))
            report_mistake(model->diagnostics, where, "--over takes name=a,b,c");
        else if (definition && swept[definition->index])
            report_mistake(model->diagnostics, where, "'%s' is swept twice; give all its values at once",
                           definition->name);
        if (definition)
            swept[definition->index] = true;
    }
}

static void read_params_file(Model *model, const char *path, Docs *given) {
    const Source *source = sources_load(model->sources, path, "params file", NOWHERE);
    const Doc *root = source ? document_parse(model->arena, model->diagnostics, source) : NULL;
    if (root && root->kind != DOC_MAP)
        report_mistake(model->diagnostics, root->where, "a params file is a mapping, with lines of 'name: value'");
    for (int i = 0; root && root->kind == DOC_MAP && i < root->count; i++) {
        const Definition *definition = find_param(model, root->keys[i]->text, root->keys[i]->where);
        if (definition && given[definition->index].count == 0)
            add_value(model, definition, &given[definition->index], root->items[i]);
    }
}

static const char *subdirectory(Model *model, Table *taken, const char *so_far, const Definition *definition,
                                const Param *param) {
    const char *value = !param->text                           ? "null"
                        : definition->param.type == PARAM_PATH ? path_stem(model->arena, param->text)
                                                               : param->text;
    char *name =
        text_format(model->arena, "%s%s%s=%.100s", so_far ? so_far : "", so_far ? "," : "", definition->name, value);
    for (char *c = name; *c; c++)
        if (*c == '/' || isspace((unsigned char)*c))
            *c = '_';
    const char *unique = name;
    for (int copy = 2; table_get_text(taken, unique); copy++)
        unique = text_format(model->arena, "%s_%d", name, copy);
    table_set_text(taken, unique, unique);
    return unique;
}

/* Every point so far, with each of this param's values. */
static void branch(Model *model, SweepPoints *points, const Definition *definition, const Docs *values, bool swept) {
    if ((int64_t)points->count * values->count > MOST_POINTS) {
        report_mistake(model->diagnostics, definition->where, "these values make more than %d runs", MOST_POINTS);
        return;
    }
    Param *params = NEW_ARRAY(model->arena, Param, values->count);
    for (int k = 0; k < values->count; k++) {
        params[k] = param_convert(model, definition, values->items[k]);
        params[k].varies = swept || values->count > 1;
    }
    SweepPoints grown = {0};
    Table taken = {.arena = model->arena};
    for (int i = 0; i < points->count * values->count; i++) {
        SweepPoint point = points->items[i / values->count];
        if (params->varies) {
            point.params =
                arena_copy(model->arena, point.params, (size_t)(model->recipe->names.all.count + 1) * sizeof(Param));
            point.name = subdirectory(model, &taken, point.name, definition, &params[i % values->count]);
        }
        point.params[definition->index] = params[i % values->count];
        PUSH(model->arena, grown, point);
    }
    *points = grown;
}

void params_report_missing(Model *model, const Definition *definition) {
    const char *help = definition->param.help;
    report_mistake(model->diagnostics, definition->where, "param '%s'%s%s%s needs a value: --set %s=...",
                   definition->name, help ? " (" : "", help ? help : "", help ? ")" : "", definition->name);
}

/* NULL unless it is set. A rerun finds what its original recorded. */
static const char *environment_value(const Model *model, const Definition *definition) {
    const char *variable = definition->param.environment;
    const char *value = !variable                     ? NULL
                        : model->recorded_environment ? table_get_text(model->recorded_environment, variable)
                                                      : getenv(variable);
    return value && value[0] ? value : NULL;
}

static const Doc *environment_doc(Model *model, const Definition *definition, const char *value) {
    return typed_doc(model, definition, text_format(model->arena, "$%s", definition->param.environment), value);
}

/* A mistake in the value waits until the param is used. */
static void inherit(Model *model, SweepPoints *points, const Definition *definition, const char *value) {
    const bool was_muted = model->diagnostics->muted;
    Docs values = {0};
    model->diagnostics->muted = true;
    add_value(model, definition, &values, environment_doc(model, definition, value));
    if (values.count > 0)
        branch(model, points, definition, &values, false);
    model->diagnostics->muted = was_muted;
    const Doc *preset = definition->param.preset;
    FOR_EACH_ADDRESS (SweepPoint *point, *points) {
        Param *param = &point->params[definition->index];
        param->missing |= values.count == 0;
        param->inherited = value;
        param->preset = doc_is_null(preset) ? NULL : doc_text(model->arena, preset);
    }
}

void params_note_use(Model *model, const Definition *definition, const Param *param) {
    if (!param->inherited || model->diagnostics->muted)
        return;
    table_set_pointer(&model->used_environment, definition, param);
    gp_note(model->graph, "param '%s' comes from $%s", definition->name, definition->param.environment);
    if (!param->missing)
        return;
    Docs values = {0};
    add_value(model, definition, &values, environment_doc(model, definition, param->inherited));
    for (int k = 0; k < values.count; k++)
        param_convert(model, definition, values.items[k]);
}

const char *params_recorded_text(const Model *model, const Definition *definition, const Param *param) {
    const bool counts = !param->inherited || param->varies || table_get_pointer(&model->used_environment, definition);
    return counts ? param->text : param->preset;
}

static void branch_on_seeds(Model *model, SweepPoints *points, const Definition *seed, const Docs *values) {
    branch(model, points, seed, values, true);
    FOR_EACH_ADDRESS (SweepPoint *point, *points) {
        const char *text = point->params[seed->index].text;
        int64_t number = 0;
        if (!(text && scalar_to_integer(text, &number)) && model->diagnostics->errors == 0)
            report_mistake(model->diagnostics, NOWHERE, "--over seed takes whole numbers, not '%s'",
                           text ? text : "null");
        point->seed = (uint64_t)number;
        point->seed_varies = true;
    }
}

SweepPoints params_read(Model *model, const gp_job *job) {
    const Namespace *names = &model->recipe->names;
    const Definition seed = {DEFINES_PARAM, "seed", .index = names->all.count, .param = {PARAM_INT}};
    Docs *given = NEW_ARRAY(model->arena, Docs, names->all.count + 1);
    bool *swept = NEW_ARRAY(model->arena, bool, names->all.count + 1);
    read_assignments(model, job, given);
    read_sweeps(model, job, &seed, given, swept);
    if (job->params_file)
        read_params_file(model, job->params_file, given);

    SweepPoints points = {0};
    PUSH(model->arena, points, (SweepPoint){NEW_ARRAY(model->arena, Param, names->all.count + 1), .seed = model->seed});
    for (int i = 0; i < names->all.count; i++) {
        const Definition *definition = names->all.items[i];
        if (definition->kind != DEFINES_PARAM)
            continue;
        const char *inherited = given[i].count == 0 ? environment_value(model, definition) : NULL;
        if (inherited) {
            inherit(model, &points, definition, inherited);
            continue;
        }
        if (given[i].count == 0)
            add_value(model, definition, &given[i], definition->param.preset);
        if (given[i].count > 0)
            branch(model, &points, definition, &given[i], swept[i]);
        for (int k = 0; given[i].count == 0 && k < points.count; k++)
            points.items[k].params[i].missing = true;
        /* One from an included recipe, or one that may name a replaced input, is needed only if it is used. */
        if (given[i].count == 0 && definition->where.source == model->recipe->source && !job->inputs)
            params_report_missing(model, definition);
    }
    if (given[seed.index].count > 0)
        branch_on_seeds(model, &points, &seed, &given[seed.index]);
    assert(points.count >= 1);
    return points;
}

const Definition *params_find_in_text(Model *model, const Doc *scalar, const char **rest) {
    const char *start = strstr(*rest, "${");
    const char *end = start ? strchr(start, '}') : NULL;
    if (!start)
        return NULL;
    model->graph->where = scalar->where;
    if (!end)
        gp_fail(model->graph, "this '${' is never closed");
    const Definition *param =
        find_param(model, text_copy(model->graph->scratch, start + 2, (size_t)(end - start - 2)), scalar->where);
    graph_require(model->graph, param);
    *rest = end + 1;
    return param;
}
