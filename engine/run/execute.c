/* The library's entry: reads a job's settings, and hands it to its command. */
#include "recipe/scalar.h"
#include "run/run.h"

#include <omp.h>
#include <stdlib.h>

enum { MOST_THREADS = 4096 };

const char *gp_version(void) {
    return GRADPIPE_VERSION;
}

static DeviceChoice choose_device(Job *job) {
    const char *name = job->request->device;
    int64_t ordinal = 0;
    if (!name || text_equal(name, "auto"))
        return (DeviceChoice){device_cuda_driver_present() ? GP_CUDA : GP_CPU};
    if (text_equal(name, "cuda") ||
        (strncmp(name, "cuda:", 5) == 0 && scalar_to_integer(name + 5, &ordinal) && ordinal >= 0 && ordinal < 1024))
        return (DeviceChoice){GP_CUDA, (int)ordinal, true};
    if (!text_equal(name, "cpu"))
        report_mistake(job->diagnostics, NOWHERE, "--device must be auto, cpu, cuda or cuda:N, not '%s'", name);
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
    const char *words = getenv("GRADPIPE_DEBUG");
    return words ? (Debug){strstr(words, "unfused"), strstr(words, "eager"),    strstr(words, "poison"),
                           strstr(words, "compile"), strstr(words, "uncached"), strstr(words, "stream")}
                 : (Debug){0};
}

static gp_status execute(Arena *arena, const gp_catalog *catalog, const gp_job *request, const gp_listener *listener) {
    Job job = {arena,
               diagnostics_create(arena, listener),
               request,
               .files = {.arena = arena},
               .noted = {.arena = arena},
               .debug = read_debug()};
    job.sources = sources_create(arena, job.diagnostics);
    if (request->command == GP_RERUN && !rerun_begin(&job))
        return job.diagnostics->status;
    request = job.request;
    job.graph = graph_create(arena, job.diagnostics, catalog, choose_precision(&job));
    job.graph->rewrites = !job.debug.unfused, job.graph->streams_all = job.debug.stream;
    job.library = recipe_load_library(arena, job.diagnostics);
    set_threads(&job);
    if (request->command == GP_DESCRIBE_OPS) {
        describe_ops(&job);
    } else if (request->command == GP_DESCRIBE_RECIPES) {
        describe_recipes(&job);
    } else if (request->command == GP_DESCRIBE_BUILD) {
        describe_build(&job);
    } else if (!request->subject) {
        report_mistake(job.diagnostics, NOWHERE, "name a recipe: a file, or one that `gradpipe recipes` lists");
    } else if ((job.recipe = recipe_load(job.sources, request->subject))) {
        read_seed(&job);
        passes_run(&job, choose_device(&job));
    }
    if (job.original && job.diagnostics->errors == 0)
        rerun_compare(&job);
    return job.diagnostics->status;
}

gp_status gp_execute(const gp_catalog *catalog, const gp_job *job, const gp_listener *listener) {
    jmp_buf exhausted;
    Arena *const arena = arena_create_root(&exhausted);
    const int threads = omp_get_max_threads();
    volatile gp_status status = GP_FAILED;
    if (arena && setjmp(exhausted) == 0)
        status = execute(arena, catalog, job, listener);
    else if (listener->message)
        listener->message(listener->context, GP_ERROR, "gradpipe: error: out of memory on the host\n");
    arena_destroy(arena);
    omp_set_num_threads(threads);
    return status;
}
