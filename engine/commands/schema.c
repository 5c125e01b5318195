#include "commands/schema.h"

#include "core/shipped.h"
#include "core/type.h"
#include "recipe/keys.h"
#include "report/thumbnails.h"

#include <stdlib.h>

void print_json(Model *model, json_t *json) {
    char *text = json_dumps(json, JSON_INDENT(1));
    json_decref(json);
    arena_defer(model->arena, free, text);
    if (text)
        report_output(model->diagnostics, text_format(model->arena, "%s\n", text));
    else
        report_failure(model->diagnostics, NOWHERE, "out of memory on the host");
}

static json_t *reference(const char *definition) {
    return json_pack("{s:s+}", "$ref", "#/definitions/", definition);
}

static json_t *words_of(const char *const *words) {
    json_t *array = json_array();
    for (; *words; words++)
        json_array_append_new(array, json_string(*words));
    return array;
}

/* An editor offers the words, but an expression or a path may stand there too. */
static json_t *suggesting(json_t *words) {
    return json_pack("{s:[{s:o}, o]}", "anyOf", "enum", words, reference("scalar"));
}

static void add_property(json_t *properties, const char *name, const char *help, json_t *holds) {
    json_object_set_new(properties, name, json_pack("{s:s, s:[o]}", "description", help ? help : "", "allOf", holds));
}

static void add_parameters(json_t *properties, const gp_op *op) {
    for (const gp_parameter *p = op->parameters; p->name; p++)
        if (!json_object_get(properties, p->name))
            add_property(properties, p->name, p->help,
                         p->choices ? suggesting(words_of(p->choices)) : reference("expression"));
}

static json_t *mapping_of(const gp_catalog *catalog, const Key *keys) {
    json_t *properties = json_object();
    for (const Key *key = keys; key->name; key++)
        add_property(properties, key->name, key->help, reference(key->holds));
    for (const gp_format *const *format = catalog->formats; *format; format++)
        if (keys == ((*format)->read ? INPUT_KEYS : OUTPUT_KEYS))
            add_parameters(properties, &(*format)->op);
    return json_pack("{s:s, s:b, s:o}", "type", "object", "additionalProperties", false, "properties", properties);
}

static json_t *call_of(const gp_op *op) {
    json_t *properties = json_object();
    json_t *patterns = json_object();
    add_property(properties, "op", op->help, reference("scalar"));
    add_parameters(properties, op);
    for (const gp_parameter *p = op->parameters; p->name; p++) {
        char pattern[128];
        snprintf(pattern, sizeof pattern, "^%s_[0-9]+$", p->name);
        if (p->kind == GP_PORT_NUMBERED)
            json_object_set_new(patterns, pattern, reference("expression"));
    }
    return json_pack("{s:{s:[s], s:{s:{s:s}}}, s:{s:b, s:o, s:o}}", "if", "required", "op", "properties", "op", "const",
                     op->name, "then", "additionalProperties", false, "patternProperties", patterns, "properties",
                     properties);
}

/* A name that is not listed may be one of the recipe's own blocks. */
static json_t *any_call(const Model *model) {
    json_t *calls = json_array();
    json_t *names = json_array();
    for (const gp_op *const *const *family = model->graph->catalog->families; *family; family++) {
        for (const gp_op *const *op = *family; *op; op++) {
            json_array_append_new(calls, call_of(*op));
            json_array_append_new(names, json_string((*op)->name));
        }
    }
    FOR_EACH (Block *block, model->library->blocks)
        json_array_append_new(names, json_string(block->name));
    return json_pack("{s:s, s:[s], s:o, s:{s:o}}", "type", "object", "required", "op", "allOf", calls, "properties",
                     "op", suggesting(names));
}

static const char *const *writer_names(Model *model) {
    VECTOR(const char *) names = {0};
    PUSH(model->arena, names, "hdf5");
    for (const gp_format *const *format = model->graph->catalog->formats; *format; format++)
        if ((*format)->write)
            PUSH(model->arena, names, (*format)->op.name);
    PUSH(model->arena, names, NULL);
    return names.items;
}

void describe_schema(Model *model) {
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
                 {"iterate", ITERATE_KEYS},
                 {"assign", ASSIGN_KEYS},
                 {"repeat", REPEAT_KEYS},
                 {"split", SPLIT_KEYS},
                 {"type", .words = PARAM_TYPE_NAMES},
                 {"dtype", .words = DTYPE_NAMES},
                 {"show", .words = SHOW_NAMES},
                 {"format", .words = writer_names(model)},
                 {"optimizer", .words = shipped_names(model->arena, "lua/")},
                 {"recipe_name", .words = shipped_names(model->arena, "pipelines/")}};
    const gp_catalog *catalog = model->graph->catalog;
    json_t *schema = json_loads(shipped_file("engine/recipe/schema.json")->text, 0, NULL);
    json_t *definitions = json_object_get(schema, "definitions");
    json_t *root = mapping_of(catalog, RECIPE_KEYS);
    json_object_update(schema, root);
    json_decref(root);
    json_object_set_new(definitions, "call", any_call(model));
    for (int i = 0; i < COUNT_OF(parts); i++)
        json_object_set_new(definitions, parts[i].name,
                            parts[i].words ? suggesting(words_of(parts[i].words)) : mapping_of(catalog, parts[i].keys));
    print_json(model, schema);
}
