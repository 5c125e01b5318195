#include "commands/setup.h"

#include "commands/plugins.h"
#include "commands/rerun.h"
#include "lower/arrays.h"
#include "recipe/scalar.h"
#include "store/provenance.h"

static DeviceChoice choose_device(Command *command) {
    const char *name = command->job->device;
    int64_t ordinal = -1;
    if (!name || text_equal(name, "auto"))
        return (DeviceChoice){device_cuda_driver_present() ? GP_CUDA : GP_CPU, -1};
    if (text_equal(name, "cuda") ||
        (strncmp(name, "cuda:", 5) == 0 && scalar_to_integer(name + 5, &ordinal) && ordinal >= 0 && ordinal < 1024))
        return (DeviceChoice){GP_CUDA, (int)ordinal, true};
    if (!text_equal(name, "cpu"))
        report_mistake(command->context->diagnostics, NOWHERE, "--device must be auto, cpu, cuda or cuda:N, not '%s'",
                       name);
    return (DeviceChoice){GP_CPU};
}

static DeviceChoice suit_plugins(Context *context, DeviceChoice choice) {
    if (!context->cpu_plugin || choice.backend == GP_CPU)
        return choice;
    if (choice.required)
        report_mistake(context->diagnostics, NOWHERE, "cannot use the GPU: the plugin '%s' has no CUDA kernels",
                       context->cpu_plugin);
    else
        report_warning(context->diagnostics, NOWHERE, "running on the CPU, as the plugin '%s' has no CUDA kernels",
                       context->cpu_plugin);
    return (DeviceChoice){GP_CPU};
}

DeviceChoice setup_choose_device(Command *command) {
    return suit_plugins(command->context, choose_device(command));
}

Device *setup_open_device(const Command *command, DeviceChoice choice, int local_rank) {
    const Context *context = command->context;
    const char *why = NULL;
    Device *device =
        choice.backend == GP_CUDA ? device_open_cuda(context->arena, choice.ordinal, local_rank, &why) : NULL;
    if (why && choice.required) {
        report_mistake(context->diagnostics, NOWHERE, "cannot use the GPU: %s", why);
        return NULL;
    }
    if (why)
        report_warning(context->diagnostics, NOWHERE, "running on the CPU, as the GPU cannot be used: %s", why);
    device = device ? device : device_open_cpu(context->arena);
    device->stream.unordered = command->job->unordered;
    return device;
}

static gp_dtype choose_precision(Command *command) {
    const char *name = command->job->precision;
    bool is_double = name && text_equal(name, "float64");
    if (name && !is_double && !text_equal(name, "float32"))
        report_mistake(command->context->diagnostics, NOWHERE, "--precision must be float32 or float64, not '%s'",
                       name);
    return is_double || command->job->command == GP_GRADCHECK ? GP_FLOAT64 : GP_FLOAT32;
}

bool setup_model(Command *command, const gp_catalog *catalog) {
    Context *context = command->context;
    Model *model = command->model;
    const Table empty = {.arena = context->arena};
    *model = (Model){context->arena,
                     context->diagnostics,
                     sources_create(context->arena, context->diagnostics),
                     recipe_load_library(context->arena, context->diagnostics),
                     .bare_words = empty,
                     .used_environment = empty};
    if (command->job->command == GP_RERUN && !rerun_begin(command))
        return false;
    catalog = plugins_load(context, model, command->job->plugins, catalog);
    if (!catalog)
        return false;
    model->graph = graph_create(context->arena, context->diagnostics, catalog, choose_precision(command));
    model->graph->rewrites = !context->debug.unfused;
    model->graph->streams_all = context->debug.stream;
    model->inputs = input_log_create(model->graph, command->job->inputs);
    if (command->original)
        model->inputs->began_in = provenance_fact(command->original, FACTS_COMMAND, "working_directory");
    return true;
}

static void read_seed(Model *model, const char *given) {
    const Doc *own = model->recipe->seed;
    int64_t seed = 0;
    if (own && !scalar_to_integer(own->text, &seed))
        report_mistake(model->diagnostics, own->where, "'seed' must be a whole number");
    if (given && !scalar_to_integer(given, &seed))
        report_mistake(model->diagnostics, NOWHERE, "--seed must be a whole number, not '%s'", given);
    model->seed = (uint64_t)seed;
}

bool setup_recipe(Command *command) {
    Model *model = command->model;
    const gp_job *job = command->job;
    if (job->recipe_text && !command->original)
        sources_provide(model->sources, job->subject, job->recipe_text);
    model->recipe = recipe_load(model->sources, job->subject);
    if (!model->recipe || !arrays_open(model))
        return false;
    read_seed(model, job->seed);
    return true;
}
