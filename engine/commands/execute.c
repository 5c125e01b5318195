/* The library's entry: reads a job's settings, and hands it to its command. */
#include "core/clock.h"
#include "recipe/scalar.h"
#include "store/checkpoint.h"

#include <locale.h>
#include <omp.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_THREADS = 4096 };

const char *gp_version(void) {
    return GRADPIPE_VERSION;
}

static DeviceChoice choose_device(Job *job) {
    const char *name = job->request->device;
    int64_t ordinal = -1;
    if (!name || text_equal(name, "auto"))
        return (DeviceChoice){device_cuda_driver_present() ? GP_CUDA : GP_CPU, -1};
    if (text_equal(name, "cuda") ||
        (strncmp(name, "cuda:", 5) == 0 && scalar_to_integer(name + 5, &ordinal) && ordinal >= 0 && ordinal < 1024))
        return (DeviceChoice){GP_CUDA, (int)ordinal, true};
    if (!text_equal(name, "cpu"))
        report_mistake(job->diagnostics, NOWHERE, "--device must be auto, cpu, cuda or cuda:N, not '%s'", name);
    return (DeviceChoice){GP_CPU};
}

static DeviceChoice suit_plugins(Job *job, DeviceChoice choice) {
    if (!job->cpu_plugin || choice.backend == GP_CPU)
        return choice;
    if (choice.required)
        report_mistake(job->diagnostics, NOWHERE, "cannot use the GPU: the plugin '%s' has no CUDA kernels",
                       job->cpu_plugin);
    else
        report_warning(job->diagnostics, NOWHERE, "running on the CPU, as the plugin '%s' has no CUDA kernels",
                       job->cpu_plugin);
    return (DeviceChoice){GP_CPU};
}

static gp_dtype choose_precision(Job *job) {
    const char *name = job->request->precision;
    bool is_double = name && text_equal(name, "float64");
    if (name && !is_double && !text_equal(name, "float32"))
        report_mistake(job->diagnostics, NOWHERE, "--precision must be float32 or float64, not '%s'", name);
    return is_double || job->request->command == GP_GRADCHECK ? GP_FLOAT64 : GP_FLOAT32;
}

static void set_threads(Job *job) {
    const char *text = job->request->threads;
    int64_t threads;
    if (text && scalar_to_integer(text, &threads) && threads >= 1 && threads <= MOST_THREADS)
        omp_set_num_threads((int)threads);
    else if (text)
        report_mistake(job->diagnostics, NOWHERE, "--threads must be a whole number from 1 to %d, not '%s'",
                       MOST_THREADS, text);
    /* Ranks that the launcher has not bound to cores of their own would each take them all. */
    const int cores = omp_get_max_threads(), neighbours = job->rank_group->world.local_count;
    if (!text && !getenv("OMP_NUM_THREADS") && neighbours > 1 && cores * neighbours > sysconf(_SC_NPROCESSORS_ONLN))
        omp_set_num_threads(cores > neighbours ? cores / neighbours : 1);
}

static void read_interval(Job *job) {
    const char *text = job->request->checkpoint_every;
    job->checkpoint_seconds = -1;
    if (text && !(scalar_to_real(text, &job->checkpoint_seconds) && job->checkpoint_seconds >= 0))
        report_mistake(job->diagnostics, NOWHERE, "--checkpoint-every must be a number of seconds, not '%s'", text);
}

static void read_seed(Job *job) {
    const Doc *own = job->recipe->seed;
    int64_t seed = 0;
    if (own && !scalar_to_integer(own->text, &seed))
        report_mistake(job->diagnostics, own->where, "'seed' must be a whole number");
    if (job->request->seed && !scalar_to_integer(job->request->seed, &seed))
        report_mistake(job->diagnostics, NOWHERE, "--seed must be a whole number, not '%s'", job->request->seed);
    job->seed = (uint64_t)seed;
}

static Debug read_debug(void) {
    const char *words = getenv("GRADPIPE_DEBUG"), *stop = words ? strstr(words, "stop=") : NULL;
    return words ? (Debug){strstr(words, "unfused"),
                           strstr(words, "eager"),
                           strstr(words, "poison"),
                           strstr(words, "compile"),
                           strstr(words, "uncached"),
                           strstr(words, "stream"),
                           stop ? strtoll(stop + strlen("stop="), NULL, 10) : 0}
                 : (Debug){0};
}

static void work_on_recipe(Job *job) {
    const gp_job *request = job->request;
    if (!request->subject) {
        report_mistake(job->diagnostics, NOWHERE, "name a recipe: a file, or one that `gradpipe recipes` lists");
        return;
    }
    if (job->resumes && !job->original && !request->in_memory)
        resume_adopt_shipped(job, job_directory(job));
    job->graph->guesses = job->guesses;
    if (request->recipe_text && !job->original)
        sources_provide(job->sources, request->subject, request->recipe_text);
    if (!(job->recipe = recipe_load(job->sources, request->subject)) || !arrays_open(job))
        return;
    read_seed(job);
    driver_run(job, suit_plugins(job, choose_device(job)));
    if (job->original && job->diagnostics->status == GP_DONE && job->rank_group->world.rank == 0)
        rerun_compare(job);
}

static void dispatch(Job *job, const gp_catalog *catalog) {
    const gp_command command = job->request->command;
    if (job->request->in_memory && (command == GP_RERUN || command == GP_SWEEP || job->request->resume)) {
        report_mistake(job->diagnostics, NOWHERE,
                       "a rerun, a sweep or a resumed run needs files, so it cannot be in memory");
        return;
    }
    job->sources = sources_create(job->arena, job->diagnostics);
    job->library = recipe_load_library(job->arena, job->diagnostics);
    if ((command == GP_RERUN && !rerun_begin(job)) || !(catalog = plugins_load(job, catalog)))
        return;
    job->graph = graph_create(job->arena, job->diagnostics, catalog, choose_precision(job));
    job->graph->rewrites = !job->debug.unfused, job->graph->streams_all = job->debug.stream;
    set_threads(job);
    read_interval(job);
    switch (command) {
    case GP_DESCRIBE_OPS: describe_ops(job); break;
    case GP_DESCRIBE_RECIPES: describe_recipes(job); break;
    case GP_DESCRIBE_BUILD: describe_build(job); break;
    case GP_DESCRIBE_FILE: describe_file(job); break;
    case GP_DESCRIBE_SCHEMA: describe_schema(job); break;
    default: work_on_recipe(job);
    }
}

static gp_status execute(Arena *arena, const gp_catalog *catalog, const gp_job *request, const gp_listener *listener,
                         RankGroup *rank_group) {
    const double began = clock_seconds();
    const bool runs = request->command == GP_RUN || request->command == GP_RERUN || request->command == GP_SWEEP;
    const char *why = rank_group_join(arena, rank_group, listener, runs && request->joins_ranks);
    Job job = {arena,
               diagnostics_create(arena, &rank_group->listener),
               request,
               .files = {.arena = arena},
               .used_environment = {.arena = arena},
               .bare_words = {.arena = arena},
               .debug = read_debug(),
               .resumes = request->resume || (request->command == GP_SWEEP && !request->force),
               .rank_group = rank_group,
               .accounted = began,
               .warnings = {.arena = arena}};
    job.diagnostics->warnings = &job.warnings;
    if (why)
        report_mistake(job.diagnostics, NOWHERE, "several ranks were started, but %s", why);
    else
        dispatch(&job, catalog);
    return job.diagnostics->status;
}

static gp_status execute_in_arena(const gp_catalog *catalog, const gp_job *job, const gp_listener *listener) {
    jmp_buf exhausted;
    Arena *const arena = arena_create_root(&exhausted);
    volatile gp_status status = GP_FAILED;
    RankGroup *volatile rank_group = NULL;
    if (arena && setjmp(exhausted) == 0)
        status = execute(arena, catalog, job, listener, rank_group = NEW(arena, RankGroup));
    else if (listener->message)
        listener->message(listener->context, GP_ERROR, "gradpipe: error: out of memory on the host\n");
    if (rank_group)
        rank_group_leave(rank_group, status);
    arena_destroy(arena);
    return status;
}

/* The caller's locale may write numbers with a comma. */
gp_status gp_execute(const gp_catalog *catalog, const gp_job *job, const gp_listener *listener) {
    const int threads = omp_get_max_threads();
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), callers = uselocale(plain);
    const gp_status status = execute_in_arena(catalog, job, listener ? listener : &(gp_listener){0});
    uselocale(callers);
    if (plain)
        freelocale(plain);
    omp_set_num_threads(threads);
    return status;
}
