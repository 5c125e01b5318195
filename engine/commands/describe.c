#include "commands/describe.h"

#include "comm/ranks.h"
#include "core/path.h"
#include "core/shipped.h"
#include "core/version.h"
#include "ir/call.h"
#include "lower/forms.h"
#include "store/libraries.h"

#include <errno.h>
#include <math.h>
#include <omp.h>
#include <sys/stat.h>

enum { WIDTH = 100 };

static void add_wrapped(Text *text, const char *words, int indent) {
    for (int column = WIDTH; *words; words += strspn(words, " \n")) {
        int length = (int)strcspn(words, " \n");
        bool breaks = column + 1 + length > WIDTH;
        text_add(text, "%s%*s%.*s", breaks ? "\n" : "", breaks ? indent : 1, "", length, words);
        column = (breaks ? indent : column + 1) + length;
        words += length;
    }
    text_add(text, "\n");
}

static void add_summary(Text *text, const char *name, const char *help) {
    const char *end = help ? strstr(help, ". ") : NULL;
    text_add(text, "  %-14s %.*s\n", name,
             end    ? (int)(end + 1 - help)
             : help ? (int)strcspn(help, "\n")
                    : 0,
             help ? help : "");
}

const char *parameter_kind_text(Arena *arena, const gp_parameter *p) {
    static const char *const kinds[] = {[GP_PORT] = "tensor",
                                        [GP_PORT_LIST] = "list of tensors",
                                        [GP_PORT_NUMBERED] = "numbered tensors",
                                        [GP_INTEGER] = "integer",
                                        [GP_REAL] = "number",
                                        [GP_FLAG] = "true or false",
                                        [GP_INTEGERS] = "integers",
                                        [GP_TEXT] = "text",
                                        [GP_REALS] = "numbers",
                                        [GP_TEXTS] = "words",
                                        [GP_INPUT] = "an input",
                                        [GP_INPUTS] = "inputs"};
    return p->choices ? text_join(arena, p->choices, " | ") : kinds[p->kind];
}

static void add_parameter(Text *text, const gp_parameter *p) {
    text_add(text, "  %s %s (%s", parameter_is_port(p) ? "port" : "setting", p->name,
             parameter_kind_text(text->arena, p));
    if (p->min != 0 || p->max != 0)
        text_add(text, p->max >= 0x1p40 ? ", at least %g" : ", %g to %g", p->min, p->max);
    if (p->preset)
        text_add(text, ", default %s", p->preset);
    text_add(text, "%s%s): %s\n", p->optional ? ", optional" : "", p->differentiable ? ", has a gradient" : "",
             p->help);
}

static void add_op(Text *text, const gp_op *op, const gp_format *format) {
    text_add(text, format ? "format %s" : "%s(", op->name);
    for (const gp_parameter *p = op->parameters; !format && p->name; p++)
        text_add(text, "%s%s%s", p > op->parameters ? ", " : "", p->name,
                 parameter_is_port(p) || p->positional ? "" : "=");
    text_add(text, "%s", format ? "" : ")");
    add_wrapped(text, op->help, 2);
    if (format && format->extensions)
        text_add(text, "  written for: %s\n", text_join(text->arena, format->extensions, " "));
    for (const gp_parameter *p = op->parameters; p->name; p++)
        add_parameter(text, p);
    for (const gp_output *output = op->outputs; output && output->name; output++)
        if (!output->hidden)
            text_add(text, "  %s %s: %s\n", format ? "field" : "output", output->name, output->help);
    for (int i = 0; i < COUNT_OF(op->examples) && op->examples[i]; i++)
        text_add(text, "  example: %s\n", op->examples[i]);
}

static void add_block(Text *text, const Block *block) {
    text_add(text, "%s(", block->name);
    for (int i = 0; i < block->argument_count; i++)
        text_add(text, "%s%s", i ? ", " : "", block->names.all.items[i]->name);
    text_add(text, ")");
    add_wrapped(text, block->help, 2);
    for (int i = 0; i < block->argument_count; i++) {
        const Definition *argument = block->names.all.items[i];
        if (argument->value)
            text_add(text, "  setting %s (default %s): %s\n", argument->name,
                     argument->value->written ? argument->value->written->text : "null", argument->help);
        else
            text_add(text, "  port %s (tensor%s): %s\n", argument->name,
                     argument->has_no_gradient ? "" : ", has a gradient", argument->help);
    }
    text_add(text, "  example: %s\n", block->example);
}

/* With no name wanted, one line; else all of it if it is the one. Returns whether to print all of it. */
static bool wants(Text *text, Guess *wanted, const char *name, const char *help) {
    if (!wanted->typed) {
        add_summary(text, name, help);
        return false;
    }
    guess_offer(wanted, name);
    return text_equal(wanted->typed, name);
}

void describe_ops(Model *model, const char *subject) {
    Text text = {.arena = model->arena};
    Guess wanted = {.typed = subject};
    text_add(&text, "%s", wanted.typed ? "" : "ops:\n");
    for (const gp_op *const *const *family = model->graph->catalog->families; *family; family++)
        for (const gp_op *const *op = *family; *op; op++)
            if (wants(&text, &wanted, (*op)->name, (*op)->help))
                add_op(&text, *op, NULL);
    FOR_EACH (Block *block, model->library->blocks)
        if (wants(&text, &wanted, block->name, block->help))
            add_block(&text, block);
    for (const Form *form = FORMS; form->name; form++) {
        if (wants(&text, &wanted, form->name, form->help)) {
            text_add(&text, "%s", form->usage);
            add_wrapped(&text, form->help, 2);
        }
    }
    text_add(&text, "%s", wanted.typed ? "" : "file formats:\n");
    for (const gp_format *const *format = model->graph->catalog->formats; *format; format++)
        if (wants(&text, &wanted, (*format)->op.name, (*format)->op.help))
            add_op(&text, &(*format)->op, *format);
    if (text.bytes.count == 0)
        report_mistake(model->diagnostics, NOWHERE, "there is no op '%s'%s", wanted.typed,
                       guess_text(model->arena, &wanted));
    report_output(model->diagnostics, text_string(&text));
}

static void add_param(Text *text, const Definition *definition) {
    const ParamSpec *param = &definition->param;
    text_add(text, "  %s (%s", definition->name, param->type == PARAM_UNTYPED ? "any" : PARAM_TYPE_NAMES[param->type]);
    if (param->choices)
        text_add(text, " in %s", doc_text(text->arena, param->choices));
    if (!param->preset || doc_is_null(param->preset))
        text_add(text, param->preset ? ", optional" : ", required");
    else
        text_add(text, ", default %s", doc_text(text->arena, param->preset));
    text_add(text, ")%s%s\n", param->help ? ": " : "", param->help ? param->help : "");
}

static void copy_recipe(Model *model, const char *subject, const char *path) {
    const Recipe *recipe = subject ? recipe_load(model->sources, subject) : NULL;
    if (!subject)
        report_mistake(model->diagnostics, NOWHERE, "name the recipe to copy: gradpipe recipes NAME -o FILE");
    if (!recipe)
        return;
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        path = path_join(model->arena, path, text_format(model->arena, "%s.yaml", path_stem(model->arena, subject)));
    if (path_create(path, recipe->source->text, (size_t)recipe->source->length))
        report_note(model->diagnostics, "wrote %s", path);
    else
        report_mistake(model->diagnostics, NOWHERE, "cannot write '%s': %s", path, strerror(errno));
}

void describe_recipes(Model *model, const char *subject, const char *copy_to) {
    Text text = {.arena = model->arena};
    if (copy_to) {
        copy_recipe(model, subject, path_join(model->arena, NULL, copy_to));
        return;
    }
    for (const char *const *name = shipped_names(model->arena, "pipelines/"); !subject && *name; name++)
        add_summary(&text, *name, recipe_load(model->sources, *name)->description);
    const Recipe *recipe = subject ? recipe_load(model->sources, subject) : NULL;
    if (recipe) {
        text_add(&text, "%s", subject);
        add_wrapped(&text, recipe->description ? recipe->description : "", 2);
        text_add(&text, "params:\n");
        FOR_EACH (Definition *definition, recipe->names.all)
            if (definition->kind == DEFINES_PARAM)
                add_param(&text, definition);
        text_add(&text, "outputs:\n");
        for (int i = 0; i < recipe->outputs.count; i++)
            text_add(&text, "  %s\n", recipe->outputs.items[i].name);
    }
    report_output(model->diagnostics, text_string(&text));
}

void describe_build(Model *model) {
    Text text = {.arena = model->arena};
    text_add(&text, "gradpipe %s (commit %s)\ncpu: %d threads\n", gp_version(), BUILD_COMMIT, omp_get_max_threads());
    device_describe_cuda(&text);
    text_add(&text, "mpi: %s\n", RANKS_LIBRARY ? RANKS_LIBRARY : "not in this build");
    text_add(&text, "libraries: %s\noptimisers: %s\nrecipes: %s\n", libraries_text(model->arena),
             text_join(model->arena, shipped_names(model->arena, "lua/"), ", "),
             text_join(model->arena, shipped_names(model->arena, "pipelines/"), ", "));
    report_output(model->diagnostics, text_string(&text));
}
