/* A JSON Schema (draft 7) of recipes, for editors. It is made from the reader's keys and the ops' descriptors.
 * JSON is written here with ' for ", and the texts that are put into it are escaped. */
#include "core/shipped.h"
#include "recipe/keys.h"
#include "report/portrait.h"
#include "run/run.h"

typedef VECTOR(const char *) Words;

/* Any section or key may be null, which leaves it out. */
static const char *const FIXED[][2] = {
    {"scalar", "{'type': ['string', 'number', 'boolean', 'null']}"},
    {"expression", "{'type': ['string', 'number', 'boolean', 'null', 'array']}"},
    {"version", "{'enum': [1, '1']}"},
    {"includes", "{'anyOf': [@recipe_name, {'type': 'array', 'items': @recipe_name}]}"},
    {"bindings", "{'type': ['object', 'null'], 'additionalProperties': @expression}"},
    {"params", "{'type': ['object', 'null'], 'additionalProperties': {'anyOf': [@param, @expression]}}"},
    {"inputs", "{'type': ['object', 'null'], 'additionalProperties': {'allOf': [@input, {'required': ['file']}]}}"},
    {"variables",
     "{'type': ['object', 'null'], 'additionalProperties': {'allOf': [@variable, {'required': ['init']}]}}"},
    {"blocks", "{'type': ['object', 'null'], 'additionalProperties': {'allOf': [@block, {'required': ['result']}]}}"},
    {"arguments",
     "{'type': ['array', 'object', 'null'], 'additionalProperties': {'anyOf': [@argument, {'type': 'null'}]}}"},
    {"graph", "{'type': ['object', 'null'], 'additionalProperties': @node}"},
    {"node", "{'anyOf': [@call, @expression]}"},
    {"stages", "{'type': ['array', 'null'], 'items': {'anyOf': [@optimise, @assign, @repeat]}}"},
    {"trained", "{'additionalProperties': @bindings}"},
    {"logs", "{'anyOf': [@bindings, @expression]}"},
    {"outputs", "{'type': ['object', 'null'], 'additionalProperties': "
                "{'anyOf': [{'allOf': [@output, {'required': ['value']}]}, @expression]}}"}};

/* @name stands for a reference to that definition. */
static void add_json(Text *json, const char *text) {
    for (; *text; text++) {
        const int length = *text == '@' ? (int)strspn(text + 1, "abcdefghijklmnopqrstuvwxyz_") : 0;
        if (length)
            text_add(json, "{\"$ref\": \"#/definitions/%.*s\"}", length, text + 1);
        else
            text_add_bytes(json, *text == '\'' ? "\"" : text, 1);
        text += length;
    }
}

static void add_string(Text *json, const char *text) {
    text_add(json, "\"");
    for (; text && *text; text++)
        text_add(json, (unsigned char)*text < ' ' ? "\\u%04x" : strchr("\"\\", *text) ? "\\%c" : "%c", *text);
    text_add(json, "\"");
}

/* Parts are written with a comma after each. */
static void close_with(Text *json, const char *brackets) {
    json->bytes.count -= LAST(json->bytes) == ',';
    add_json(json, brackets);
}

/* An editor offers the words, but an expression or a path may stand there too. */
static void add_suggestions(Text *json, const char *const *words) {
    add_json(json, "{'anyOf': [{'enum': [");
    for (; *words; words++)
        add_string(json, *words), text_add(json, ",");
    close_with(json, "]}, @scalar]}");
}

static void add_property(Text *json, const char *name, const char *help, const char *holds,
                         const char *const *choices) {
    text_add(json, "\n   ");
    add_string(json, name);
    add_json(json, ": {'description': ");
    add_string(json, help);
    add_json(json, ", 'allOf': [");
    if (choices)
        add_suggestions(json, choices);
    else
        add_json(json, text_format(json->arena, "@%s", holds));
    add_json(json, "]},");
}

static void add_parameters(Text *json, const gp_op *op, Table *seen) {
    for (const gp_parameter *p = op->parameters; p->name; p++) {
        if (!table_get_text(seen, p->name))
            add_property(json, p->name, p->help, "expression", p->choices);
        table_set_text(seen, p->name, p);
    }
}

/* The members of a mapping's schema. */
static void add_keys(Job *job, Text *json, const Key *keys) {
    Table seen = {.arena = job->arena};
    add_json(json, "'type': 'object', 'additionalProperties': false, 'properties': {");
    for (const Key *key = keys; key->name; key++)
        add_property(json, key->name, key->help, key->holds, NULL), table_set_text(&seen, key->name, key);
    for (const gp_format *const *format = job->graph->catalog->formats; *format; format++)
        if (keys == ((*format)->read ? INPUT_KEYS : OUTPUT_KEYS))
            add_parameters(json, &(*format)->op, &seen);
    close_with(json, "}");
}

static void begin_definition(Text *json, const char *name) {
    text_add(json, ",\n  \"%s\": ", name);
}

static void add_call_of(Text *json, const gp_op *op) {
    add_json(json, "\n  {'if': {'required': ['op'], 'properties': {'op': {'const': ");
    add_string(json, op->name);
    add_json(json, "}}}, 'then': {'additionalProperties': false, 'patternProperties': {");
    for (const gp_parameter *p = op->parameters; p->name; p++)
        if (p->kind == GP_PORT_NUMBERED)
            add_json(json, text_format(json->arena, "'^%s_[0-9]+$': @expression,", p->name));
    close_with(json, "}, 'properties': {");
    add_property(json, "op", op->help, "scalar", NULL);
    add_parameters(json, op, &(Table){.arena = json->arena});
    close_with(json, "}}},");
}

/* A name that is not listed may be one of the recipe's own blocks. */
static void add_call(Job *job, Text *json) {
    Words names = {0};
    add_json(json, "{'type': 'object', 'required': ['op'], 'allOf': [");
    for (const gp_op *const *const *family = job->graph->catalog->families; *family; family++) {
        for (const gp_op *const *op = *family; *op; op++) {
            add_call_of(json, *op);
            PUSH(job->arena, names, (*op)->name);
        }
    }
    for (int i = 0; i < job->library->blocks.count; i++)
        PUSH(job->arena, names, job->library->blocks.items[i]->name);
    PUSH(job->arena, names, NULL);
    close_with(json, "], 'properties': {'op': ");
    add_suggestions(json, names.items);
    add_json(json, "}}");
}

static const char *const *writer_names(Job *job) {
    Words names = {0};
    PUSH(job->arena, names, "hdf5");
    for (const gp_format *const *format = job->graph->catalog->formats; *format; format++)
        if ((*format)->write)
            PUSH(job->arena, names, (*format)->op.name);
    PUSH(job->arena, names, NULL);
    return names.items;
}

void describe_schema(Job *job) {
    const struct {
        const char *name;
        const Key *keys;
        const char *const *words;
    } parts[] = {{"param", PARAM_KEYS},
                 {"input", INPUT_KEYS},
                 {"variable", VARIABLE_KEYS},
                 {"block", BLOCK_KEYS},
                 {"argument", ARGUMENT_KEYS},
                 {"output", OUTPUT_KEYS},
                 {"optimise", OPTIMISE_KEYS},
                 {"assign", ASSIGN_KEYS},
                 {"repeat", REPEAT_KEYS},
                 {"type", .words = PARAM_TYPE_NAMES},
                 {"dtype", .words = DTYPE_NAMES},
                 {"show", .words = SHOW_NAMES},
                 {"format", .words = writer_names(job)},
                 {"optimizer", .words = shipped_names(job->arena, "lua/")},
                 {"recipe_name", .words = shipped_names(job->arena, "pipelines/")}};
    Text json = {.arena = job->arena};
    add_json(&json, "{'$schema': 'http://json-schema.org/draft-07/schema#', 'title': 'A gradpipe recipe',\n"
                    " 'required': ['gradpipe'], ");
    add_keys(job, &json, RECIPE_KEYS);
    add_json(&json, ",\n 'definitions': {\n  'call': ");
    add_call(job, &json);
    for (int i = 0; i < COUNT_OF(FIXED); i++)
        begin_definition(&json, FIXED[i][0]), add_json(&json, FIXED[i][1]);
    for (int i = 0; i < COUNT_OF(parts); i++) {
        begin_definition(&json, parts[i].name);
        if (parts[i].words)
            add_suggestions(&json, parts[i].words);
        else
            add_json(&json, "{"), add_keys(job, &json, parts[i].keys), add_json(&json, "}");
    }
    add_json(&json, "}}\n");
    report_output(job->diagnostics, text_string(&json));
}
