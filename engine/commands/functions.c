#include "commands/functions.h"

#include "commands/describe.h"
#include "commands/schema.h"
#include "commands/setup.h"
#include "ir/call.h"
#include "lower/forms.h"
#include "lower/name_check.h"
#include "lower/params.h"

static json_t *argument(const char *name, const char *help, const char *kind, bool by_position, bool required,
                        const char *preset) {
    return json_pack("{s:s, s:s, s:s, s:b, s:b, s:s?}", "name", name, "help", help ? help : "", "kind", kind,
                     "by_position", by_position, "required", required, "default", preset);
}

static json_t *function(const char *name, const char *help, json_t *arguments, json_t *outputs, const char *example) {
    return json_pack("{s:s, s:s, s:o, s:o, s:s?}", "name", name, "help", help ? help : "", "arguments", arguments,
                     "outputs", outputs, "example", example);
}

static json_t *op_function(Arena *arena, const gp_op *op) {
    json_t *arguments = json_array();
    json_t *outputs = json_object();
    for (const gp_parameter *p = op->parameters; p->name; p++)
        json_array_append_new(arguments,
                              argument(p->name, p->help, parameter_kind_text(arena, p),
                                       parameter_is_port(p) || p->positional, !p->optional && !p->preset, p->preset));
    for (const gp_output *output = op->outputs; output && output->name; output++)
        if (!output->hidden)
            json_object_set_new(outputs, output->name, json_string(output->help));
    return function(op->name, op->help, arguments, outputs, op->examples[0]);
}

static json_t *block_function(const Block *block) {
    json_t *arguments = json_array();
    for (int i = 0; i < block->argument_count; i++) {
        const Definition *each = block->names.all.items[i];
        const char *preset = each->value && each->value->written ? each->value->written->text : NULL;
        json_array_append_new(arguments, argument(each->name, each->help, "any", true, !each->value, preset));
    }
    return function(block->name, block->help, arguments, json_null(), block->example);
}

static void add_shipped(const Model *model, json_t *functions) {
    for (const gp_op *const *const *family = model->graph->catalog->families; *family; family++)
        for (const gp_op *const *op = *family; *op; op++)
            json_array_append_new(functions, op_function(model->arena, *op));
    FOR_EACH (const Block *block, model->library->blocks)
        json_array_append_new(functions, block_function(block));
    for (const Form *form = FORMS; form->name; form++)
        if (!graph_find_op(model->graph, form->name))
            json_array_append_new(functions, function(form->name, form->help, json_null(), json_null(), form->usage));
}

void describe_functions(Command *command) {
    Model *model = command->model;
    if (command->job->subject && setup_recipe(command)) {
        params_read(model, command->job);
        names_check(model);
    }
    if (model->diagnostics->errors)
        return;
    json_t *functions = json_array();
    for (int i = 0; model->recipe && i < model->recipe->blocks.count; i++)
        json_array_append_new(functions, block_function(model->recipe->blocks.items[i]));
    if (!model->recipe)
        add_shipped(model, functions);
    const Source *source = model->recipe ? model->recipe->source : NULL;
    print_json(model, json_pack("{s:o, s:s?}", "functions", functions, "text",
                                source && source->directory ? source->text : NULL));
}
