/* Compiles fused kernels and ops' own source with NVRTC, several at once, keeps them on disk, and launches them. */
#include "core/hash.h"
#include "core/path.h"
#include "core/shipped.h"
#include "device/cuda.h"
#include "device/library.h"

#include <cuda.h>
#include <inttypes.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

#define NVRTC_FUNCTIONS(X)                                                                                             \
    X(nvrtcCreateProgram)                                                                                              \
    X(nvrtcCompileProgram)                                                                                             \
    X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcDestroyProgram)
#define DRIVER_FUNCTIONS(X)                                                                                            \
    X(cuModuleLoadData)                                                                                                \
    X(cuModuleUnload)                                                                                                  \
    X(cuModuleGetFunction) X(cuFuncSetAttribute) X(cuLaunchKernelEx) X(cuGetErrorString)

typedef struct {
    NVRTC_FUNCTIONS(LIBRARY_POINTER)
} Nvrtc;

struct Compiler {
    DRIVER_FUNCTIONS(LIBRARY_POINTER)
};

struct gp_module {
    const struct Compiler *driver;
    CUmodule handle;
    Table functions; /* by name */
};

typedef struct {
    gp_module *module;
    CUfunction run, join;
    unsigned run_blocks, join_blocks;
} Compiled;

typedef struct {
    Kernel *kernel; /* NULL for an op's own source */
    CudaSource generated;
    const char *cache_path; /* NULL if there is nowhere to keep it */
    const char *cubin;
    nvrtcProgram program;
    nvrtcResult result;
} Job;

static const char *cache_directory(Arena *arena) {
    const char *own = getenv("GRADPIPE_CACHE"), *shared = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (own)
        return own[0] ? own : NULL;
    if (shared && shared[0])
        return text_format(arena, "%s/gradpipe", shared);
    return home ? text_format(arena, "%s/.cache/gradpipe", home) : NULL;
}

/* The files that an op's source may include. */
typedef struct {
    VECTOR(const char *) names, texts;
} Headers;

static Headers shipped_headers(Arena *arena) {
    static const char folder[] = "kernels/";
    Headers headers = {0};
    for (const Source *file = SHIPPED_FILES; file->name; file++) {
        if (strncmp(file->name, folder, strlen(folder)) == 0) {
            PUSH(arena, headers.names, file->name + strlen(folder));
            PUSH(arena, headers.texts, file->text);
        }
    }
    return headers;
}

static const char *cache_path(Arena *arena, int architecture, const char *source, const Headers *headers) {
    const char *directory = cache_directory(arena);
    if (!directory)
        return NULL;
    uint64_t build = hash_text(CUDA_VERSION, gp_version());
    for (int i = 0; i < headers->texts.count; i++)
        build = hash_text(build, headers->texts.items[i]);
    return text_format(arena, "%s/sm_%d/%016" PRIx64 "%016" PRIx64 ".cubin", directory, architecture,
                       hash_text(build, source), hash_text(~build, source));
}

/* A cached file ends with a hash of the rest, so a damaged one is compiled again. */
static const char *read_cached(Arena *arena, const char *path) {
    size_t length;
    uint64_t hash;
    const char *content = path ? path_read(arena, path, 1 << 28, &length) : NULL;
    if (!content || length <= sizeof hash)
        return NULL;
    memcpy(&hash, content + length - sizeof hash, sizeof hash);
    return hash == hash_bytes(0, content, length - sizeof hash) ? content : NULL;
}

/* `cubin` has room for the hash. A cache that cannot be written only costs time. */
static void write_cached(Arena *arena, const char *path, char *cubin, size_t length) {
    uint64_t hash = hash_bytes(0, cubin, length);
    memcpy(cubin + length, &hash, sizeof hash);
    const char *partial = path_partial(arena, path);
    if (!path_make_directories(arena, path_directory(arena, path)) ||
        !path_write(partial, cubin, length + sizeof hash) || rename(partial, path) != 0)
        remove(partial);
}

static void collect(Device *device, Arena *arena, const Nvrtc *nvrtc, Job *job) {
    size_t size = 0;
    if (job->result == NVRTC_SUCCESS && nvrtc->nvrtcGetCUBINSize(job->program, &size) == NVRTC_SUCCESS) {
        char *cubin = arena_alloc(arena, size + sizeof(uint64_t));
        nvrtc->nvrtcGetCUBIN(job->program, cubin);
        if (job->cache_path)
            write_cached(arena, job->cache_path, cubin, size);
        job->cubin = cubin;
    } else {
        nvrtc->nvrtcGetProgramLogSize(job->program, &size);
        char *log = arena_alloc(arena, size + 1);
        nvrtc->nvrtcGetProgramLog(job->program, log);
        device_fail(device, "NVRTC could not compile a kernel (error %d): %s", job->result, log);
    }
    nvrtc->nvrtcDestroyProgram(&job->program);
}

static void compile_missing(Device *device, Arena *arena, int architecture, const Headers *headers, Job *jobs,
                            int count) {
    static const char *const names[] = {NVRTC_FUNCTIONS(LIBRARY_NAME) NULL};
    Nvrtc nvrtc;
    const char *file = text_format(arena, "libnvrtc.so.%d", CUDA_VERSION / 1000);
    const char *why = library_load(arena, file, CUDA_LIBRARY_DIRECTORY, names, &nvrtc);
    if (why) {
        device_fail(device, "generated kernels need NVRTC: %s", why);
        return;
    }
    /* Without contraction, what is fused with what cannot change a result. */
    const char *options[] = {text_format(arena, "-arch=sm_%d", architecture),
                             jobs->kernel ? "--fmad=false" : "--fmad=true", "-std=c++17", "-default-device", "-w"};
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < count; i++) {
        Job *job = &jobs[i];
        if (!job->cubin)
            job->result = nvrtc.nvrtcCreateProgram(&job->program, job->generated.source, "generated.cu",
                                                   headers->names.count, headers->texts.items, headers->names.items);
        if (!job->cubin && job->result == NVRTC_SUCCESS)
            job->result = nvrtc.nvrtcCompileProgram(job->program, COUNT_OF(options), options);
    }
    for (int i = 0; i < count; i++)
        if (!jobs[i].cubin)
            collect(device, arena, &nvrtc, &jobs[i]);
}

/* Makes a job of each kernel that is new, and returns how many. */
static int find_cubins(Device *device, Arena *arena, int architecture, Kernel *const *kernels, int count, Job *jobs) {
    int found = 0, missing = 0;
    for (int i = 0; i < count; i++) {
        if (kernels[i]->compiled)
            continue;
        kernels[i]->compiled = NEW(device->arena, Compiled);
        Job *job = &jobs[found++];
        *job = (Job){.kernel = kernels[i], .generated = cuda_generate(arena, kernels[i])};
        job->cache_path = cache_path(arena, architecture, job->generated.source, &(Headers){0});
        job->cubin = read_cached(arena, job->cache_path);
        missing += !job->cubin;
    }
    if (missing)
        compile_missing(device, arena, architecture, &(Headers){0}, jobs, found);
    return found;
}

void cuda_compile_only(Device *device, int architecture, Kernel *const *kernels, int count) {
    Arena *arena = arena_create(device->arena);
    find_cubins(device, arena, architecture, kernels, count, NEW_ARRAY(arena, Job, count));
    arena_destroy(arena);
}

static const char *find_cubin(Device *device, Arena *arena, int architecture, const char *source) {
    Headers headers = shipped_headers(arena);
    Job job = {.generated = {source}, .cache_path = cache_path(arena, architecture, source, &headers)};
    job.cubin = read_cached(arena, job.cache_path);
    if (!job.cubin)
        compile_missing(device, arena, architecture, &headers, &job, 1);
    return job.cubin;
}

void cuda_compile_source_only(Device *device, int architecture, const char *source) {
    Arena *arena = arena_create(device->arena);
    find_cubin(device, arena, architecture, source);
    arena_destroy(arena);
}

static const struct Compiler *driver_of(Device *device) {
    static const char *const names[] = {DRIVER_FUNCTIONS(LIBRARY_NAME) NULL};
    Cuda *cuda = device->state;
    if (!cuda->compiler) {
        cuda->compiler = NEW(device->arena, struct Compiler);
        const char *why = library_load(device->arena, "libcuda.so.1", NULL, names, cuda->compiler);
        if (why)
            device_fail(device, "cannot use the NVIDIA driver: %s", why);
    }
    return cuda->compiler;
}

static bool check(Device *device, CUresult status, const char *what) {
    const char *cause = "unknown error";
    if (status != CUDA_SUCCESS) {
        driver_of(device)->cuGetErrorString(status, &cause);
        device_fail(device, "%s a generated kernel failed: %s", what, cause);
    }
    return status == CUDA_SUCCESS;
}

static void unload(void *resource) {
    gp_module *module = resource;
    module->driver->cuModuleUnload(module->handle);
}

/* NULL after an error. */
static gp_module *load_module(Device *device, const char *cubin) {
    gp_module *module = NEW(device->arena, gp_module);
    *module = (gp_module){driver_of(device), .functions = {.arena = device->arena}};
    if (device->error || !check(device, module->driver->cuModuleLoadData(&module->handle, cubin), "loading"))
        return NULL;
    arena_defer(device->arena, unload, module);
    return module;
}

static CUfunction load_function(Device *device, const gp_module *module, const char *name) {
    CUfunction function = NULL;
    check(device, module->driver->cuModuleGetFunction(&function, module->handle, name), "loading");
    return function;
}

static void load_fused(Device *device, const Job *job) {
    gp_module *module = load_module(device, job->cubin);
    const CudaSource *source = &job->generated;
    if (module)
        *(Compiled *)job->kernel->compiled =
            (Compiled){module, load_function(device, module, "run"),
                       source->join_blocks ? load_function(device, module, "join") : NULL, (unsigned)source->run_blocks,
                       (unsigned)source->join_blocks};
}

void cuda_compile(Device *device, Kernel *const *kernels, int count) {
    Arena *arena = arena_create(device->arena);
    Job *jobs = NEW_ARRAY(arena, Job, count);
    int found = find_cubins(device, arena, ((Cuda *)device->state)->architecture, kernels, count, jobs);
    for (int i = 0; i < found; i++)
        load_fused(device, &jobs[i]);
    arena_destroy(arena);
}

gp_module *cuda_compile_source(Device *device, const char *source) {
    Arena *arena = arena_create(device->arena);
    gp_module *module = load_module(device, find_cubin(device, arena, ((Cuda *)device->state)->architecture, source));
    arena_destroy(arena);
    return module;
}

/* Through `function`, whose name the launch need not have. */
static void launch_function(const gp_stream *stream, const gp_module *module, CUfunction function,
                            const gp_launch *launch, void **parameters) {
    Device *device = stream->device;
    CUlaunchAttribute early = {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                               .value.programmaticStreamSerializationAllowed = 1};
    const CUlaunchConfig config = {launch->blocks[0],
                                   launch->blocks[1] ? launch->blocks[1] : 1,
                                   launch->blocks[2] ? launch->blocks[2] : 1,
                                   launch->threads,
                                   1,
                                   1,
                                   launch->shared_bytes,
                                   stream->cuda,
                                   &early,
                                   .numAttrs = launch->starts_early && ((Cuda *)device->state)->architecture >= 90};
    check(device, module->driver->cuLaunchKernelEx(&config, function, parameters, NULL), "launching");
}

void cuda_launch_source(const gp_stream *stream, gp_module *module, const gp_launch *launch, const void *argument) {
    Device *device = stream->device;
    const unsigned granted_bytes = 32 << 10;
    const struct Compiler *driver = module->driver;
    TableEntry *entry = table_entry(&module->functions, launch->kernel, strlen(launch->kernel));
    if (!entry->value && !(entry->value = load_function(device, module, launch->kernel)))
        return;
    if (launch->shared_bytes > granted_bytes)
        check(device,
              driver->cuFuncSetAttribute(entry->value, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                         (int)launch->shared_bytes),
              "launching");
    launch_function(stream, module, entry->value, launch, (void *[]){(void *)argument});
}

void cuda_launch(Device *device, const Kernel *kernel, const Scalar *arguments, void *workspace) {
    const Compiled *compiled = kernel->compiled;
    void *parameters[] = {&device->flags, &workspace, (void *)arguments};
    const CUfunction functions[] = {compiled->run, compiled->join};
    const unsigned blocks[] = {compiled->run_blocks, compiled->join_blocks};
    for (int i = 0; i < 2 && blocks[i] && !device->error; i++)
        launch_function(&device->stream, compiled->module, functions[i],
                        &(gp_launch){NULL, {blocks[i]}, FUSED_CUDA_BLOCK, .starts_early = true}, parameters);
}
