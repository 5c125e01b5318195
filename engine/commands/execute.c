/* The library's entry: reads a job's settings, and hands it to its command. */
#include "commands/describe.h"
#include "commands/driver.h"
#include "commands/inspect.h"
#include "commands/plugins.h"
#include "commands/rerun.h"
#include "commands/schema.h"
#include "core/clock.h"
#include "lower/arrays.h"
#include "recipe/scalar.h"
#include "store/resume.h"

#include <locale.h>
#include <omp.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_THREADS = 4096 };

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

static gp_dtype choose_precision(Command *command) {
    const char *name = command->job->precision;
    bool is_double = name && text_equal(name, "float64");
    if (name && !is_double && !text_equal(name, "float32"))
        report_mistake(command->context->diagnostics, NOWHERE, "--precision must be float32 or float64, not '%s'",
                       name);
    return is_double || command->job->command == GP_GRADCHECK ? GP_FLOAT64 : GP_FLOAT32;
}

static void set_threads(Command *command) {
    const char *text = command->job->threads;
    int64_t threads;
    if (text && scalar_to_integer(text, &threads) && threads >= 1 && threads <= MOST_THREADS)
        omp_set_num_threads((int)threads);
    else if (text)
        report_mistake(command->context->diagnostics, NOWHERE,
                       "--threads must be a whole number from 1 to %d, not '%s'", MOST_THREADS, text);
    /* Ranks that the launcher has not bound to cores of their own would each take them all. */
    const int cores = omp_get_max_threads();
    const int neighbours = command->context->rank_group->world.local_count;
    if (!text && !getenv("OMP_NUM_THREADS") && neighbours > 1 && cores * neighbours > sysconf(_SC_NPROCESSORS_ONLN))
        omp_set_num_threads(cores > neighbours ? cores / neighbours : 1);
}

static void read_interval(Command *command) {
    const char *text = command->job->checkpoint_every;
    command->checkpoint_seconds = -1;
    if (text && !(scalar_to_real(text, &command->checkpoint_seconds) && command->checkpoint_seconds >= 0))
        report_mistake(command->context->diagnostics, NOWHERE,
                       "--checkpoint-every must be a number of seconds, not '%s'", text);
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

static void work_on_recipe(Command *command) {
    Model *model = command->model;
    const gp_job *job = command->job;
    if (!job->subject) {
        report_mistake(command->context->diagnostics, NOWHERE,
                       "name a recipe: a file, or one that `gradpipe recipes` lists");
        return;
    }
    if (command->resumes && !command->original && !job->in_memory)
        resume_adopt_shipped(command, command_directory(command));
    model->graph->guesses = command->guesses;
    model->double_variables = job->command == GP_GRADCHECK;
    model->real_pass_follows = job->command == GP_RUN || job->command == GP_SWEEP;
    if (job->recipe_text && !command->original)
        sources_provide(model->sources, job->subject, job->recipe_text);
    model->recipe = recipe_load(model->sources, job->subject);
    if (!model->recipe || !arrays_open(model))
        return;
    read_seed(model, job->seed);
    driver_run(command, suit_plugins(command->context, choose_device(command)));
    if (command->original && command->context->diagnostics->status == GP_DONE &&
        command->context->rank_group->world.rank == 0)
        rerun_compare(command);
}

/* All of the model but its recipe. False after reporting an error. */
static bool begin_model(Command *command, const gp_catalog *catalog) {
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

static void dispatch(Command *command, const gp_catalog *catalog) {
    const gp_job *job = command->job;
    if (job->in_memory && (job->command == GP_RERUN || job->command == GP_SWEEP || job->resume)) {
        report_mistake(command->context->diagnostics, NOWHERE,
                       "a rerun, a sweep or a resumed run needs files, so it cannot be in memory");
        return;
    }
    if (!begin_model(command, catalog))
        return;
    set_threads(command);
    read_interval(command);
    switch (job->command) {
    case GP_DESCRIBE_OPS:
        describe_ops(command->model, job->subject);
        break;
    case GP_DESCRIBE_RECIPES:
        describe_recipes(command->model, job->subject, job->directory);
        break;
    case GP_DESCRIBE_BUILD:
        describe_build(command->model);
        break;
    case GP_DESCRIBE_FILE:
        describe_file(command->model, job->subject);
        break;
    case GP_DESCRIBE_SCHEMA:
        describe_schema(command->model);
        break;
    default:
        work_on_recipe(command);
    }
}

static gp_status execute(Arena *arena, const gp_catalog *catalog, const gp_job *job, const gp_listener *listener,
                         RankGroup *rank_group) {
    const double began = clock_seconds();
    const bool runs = job->command == GP_RUN || job->command == GP_RERUN || job->command == GP_SWEEP;
    const char *why = rank_group_join(arena, rank_group, listener, runs && job->joins_ranks);
    Context context = {arena,
                       diagnostics_create(arena, &rank_group->listener),
                       debug_from_environment(),
                       rank_group,
                       .warnings = {.arena = arena},
                       .phase_began = began};
    context.diagnostics->warnings = &context.warnings;
    const bool resumes = job->resume || (job->command == GP_SWEEP && !job->force);
    if (why)
        report_mistake(context.diagnostics, NOWHERE, "several ranks were started, but %s", why);
    else
        dispatch(&(Command){&context, NEW(arena, Model), job, resumes}, catalog);
    return context.diagnostics->status;
}

static gp_status execute_in_arena(const gp_catalog *catalog, const gp_job *job, const gp_listener *listener) {
    jmp_buf exhausted;
    Arena *const arena = arena_create_root(&exhausted);
    volatile gp_status status = GP_FAILED;
    RankGroup *volatile rank_group = NULL;
    if (arena && setjmp(exhausted) == 0) {
        rank_group = NEW(arena, RankGroup);
        status = execute(arena, catalog, job, listener, rank_group);
    } else if (listener->message) {
        listener->message(listener->context, GP_ERROR, "gradpipe: error: out of memory on the host\n");
    }
    if (rank_group)
        rank_group_leave(rank_group, status);
    arena_destroy(arena);
    return status;
}

/* The caller's locale may write numbers with a comma. */
gp_status gp_execute(const gp_catalog *catalog, const gp_job *job, const gp_listener *listener) {
    const int threads = omp_get_max_threads();
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t callers = uselocale(plain);
    const gp_status status = execute_in_arena(catalog, job, listener ? listener : &(gp_listener){0});
    uselocale(callers);
    if (plain)
        freelocale(plain);
    omp_set_num_threads(threads);
    return status;
}
