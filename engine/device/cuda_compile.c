#include "device/cuda_compile.h"

#include "core/hash.h"
#include "core/library.h"
#include "core/path.h"
#include "core/shipped.h"
#include "device/cuda.h"
#include "device/cuda_generate.h"

#include <cuda.h>
#include <inttypes.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

#define NVRTC_FUNCTIONS(X)                                                                                             \
    X(nvrtcVersion)                                                                                                    \
    X(nvrtcGetNumSupportedArchs)                                                                                       \
    X(nvrtcGetSupportedArchs)                                                                                          \
    X(nvrtcGetPTXSize)                                                                                                 \
    X(nvrtcGetPTX)                                                                                                     \
    X(nvrtcCreateProgram)                                                                                              \
    X(nvrtcCompileProgram)                                                                                             \
    X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcDestroyProgram)
#define DRIVER_FUNCTIONS(X)                                                                                            \
    X(cuModuleLoadData)                                                                                                \
    X(cuModuleUnload)                                                                                                  \
    X(cuModuleGetFunction) X(cuFuncSetAttribute) X(cuLaunchKernelEx) X(cuGetErrorString)

typedef struct {
    NVRTC_FUNCTIONS(LIBRARY_POINTER)
    int version;        /* as CUDA_VERSION counts; that of the library found, which need not be the build's */
    const char *target; /* its option */
    bool gives_ptx;     /* it does not know the GPU, so the driver finishes the work */
} Nvrtc;

struct Compiler {
    DRIVER_FUNCTIONS(LIBRARY_POINTER)
    VECTOR(gp_module *) waiting; /* to be compiled beside the next plan's kernels */
};

struct gp_module {
    const struct Compiler *driver;
    const char *source; /* if it is an op's own */
    CUmodule handle;
    Table functions; /* by name */
};

typedef struct {
    gp_module *module;
    CUfunction functions[CUDA_PHASES];
    unsigned blocks[CUDA_PHASES];
} Compiled;

/* The files that an op's source may include. */
typedef struct {
    VECTOR(const char *) names, texts;
} Headers;

typedef struct {
    Kernel *kernel;    /* NULL for an op's own source */
    gp_module *module; /* of that source */
    Headers headers;
    CudaSource generated;
    const char *cache_path; /* NULL if there is nowhere to keep it */
    const char *cubin;      /* or PTX, which loads in the same way */
    nvrtcProgram program;
    nvrtcResult result;
} Compilation;

static const char *cache_directory(Arena *arena) {
    const char *own = getenv("GRADPIPE_CACHE");
    const char *shared = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    if (own)
        return own[0] ? own : NULL;
    if (shared && shared[0])
        return text_format(arena, "%s/gradpipe", shared);
    return home ? text_format(arena, "%s/.cache/gradpipe", home) : NULL;
}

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

static void collect(Device *device, Arena *arena, const Nvrtc *nvrtc, Compilation *job) {
    size_t size = 0;
    if (job->result == NVRTC_SUCCESS &&
        (nvrtc->gives_ptx ? nvrtc->nvrtcGetPTXSize : nvrtc->nvrtcGetCUBINSize)(job->program, &size) == NVRTC_SUCCESS) {
        char *cubin = arena_alloc(arena, size + sizeof(uint64_t));
        (nvrtc->gives_ptx ? nvrtc->nvrtcGetPTX : nvrtc->nvrtcGetCUBIN)(job->program, cubin);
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

static void compile_job(const Nvrtc *nvrtc, Compilation *job) {
    const char *options[8] = {nvrtc->target, "-std=c++17", "-default-device", "-w"};
    int count = 4;
    if (job->kernel)
        options[count++] = "--fmad=false"; /* then what is fused with what cannot change a result */
    if (nvrtc->version >= 12090) {
        options[count++] = "--no-cache"; /* we keep our own */
        options[count++] = job->kernel ? "-minimal" : "--split-compile=8";
        if (!job->kernel)
            options[count++] = "-Xptxas=--split-compile=8"; /* an op's source has several kernels, and long ones */
    }
    job->result =
        nvrtc->nvrtcCreateProgram(&job->program, job->generated.source, "generated.cu", job->headers.names.count,
                                  job->headers.texts.items, job->headers.names.items);
    if (job->result == NVRTC_SUCCESS)
        job->result = nvrtc->nvrtcCompileProgram(job->program, count, options);
}

static void choose_target(Arena *arena, Nvrtc *nvrtc, int architecture) {
    int major = 0;
    int minor = 0;
    int count = 0;
    int nearest = 0;
    nvrtc->nvrtcVersion(&major, &minor);
    nvrtc->version = 1000 * major + 10 * minor;
    nvrtc->nvrtcGetNumSupportedArchs(&count);
    int *known = NEW_ARRAY(arena, int, count);
    nvrtc->nvrtcGetSupportedArchs(known);
    for (int i = 0; i < count; i++)
        if (known[i] <= architecture && known[i] > nearest)
            nearest = known[i];
    nvrtc->gives_ptx = nearest != architecture;
    nvrtc->target = text_format(arena, "-arch=%s_%d", nvrtc->gives_ptx ? "compute" : "sm", nearest);
}

static void compile_missing(Device *device, Arena *arena, int architecture, Compilation *jobs, int count) {
    static const char *const names[] = {NVRTC_FUNCTIONS(LIBRARY_NAME) NULL};
    int missing = 0;
    for (int i = 0; i < count; i++)
        missing += !jobs[i].cubin;
    if (!missing)
        return;
    Nvrtc nvrtc;
    const char *file = text_format(arena, "libnvrtc.so.%d", CUDA_VERSION / 1000);
    const char *why = library_load(arena, file, CUDA_LIBRARY_DIRECTORY, names, &nvrtc);
    if (why) {
        device_fail(device, "generated kernels need NVRTC: %s", why);
        return;
    }
    choose_target(arena, &nvrtc, architecture);
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < count; i++)
        if (!jobs[i].cubin)
            compile_job(&nvrtc, &jobs[i]);
    for (int i = 0; i < count; i++)
        if (!jobs[i].cubin)
            collect(device, arena, &nvrtc, &jobs[i]);
}

static Compilation looked_up(Arena *arena, int architecture, Compilation job) {
    job.cache_path = cache_path(arena, architecture, job.generated.source, &job.headers);
    job.cubin = read_cached(arena, job.cache_path);
    return job;
}

static Compilation source_job(Arena *arena, int architecture, gp_module *module) {
    return looked_up(arena, architecture,
                     (Compilation){.module = module, .headers = shipped_headers(arena), .generated = {module->source}});
}

/* Makes a job of each kernel that is new, and returns how many. */
static int kernel_jobs(Device *device, Arena *arena, int architecture, Kernel *const *kernels, int count,
                       Compilation *jobs) {
    int found = 0;
    for (int i = 0; i < count; i++) {
        if (kernels[i]->compiled)
            continue;
        kernels[i]->compiled = NEW(device->arena, Compiled);
        jobs[found++] =
            looked_up(arena, architecture, (Compilation){kernels[i], .generated = cuda_generate(arena, kernels[i])});
    }
    return found;
}

void cuda_compile_only(Device *device, int architecture, Kernel *const *kernels, int count) {
    Arena *arena = arena_create(device->arena);
    Compilation *jobs = NEW_ARRAY(arena, Compilation, count);
    compile_missing(device, arena, architecture, jobs, kernel_jobs(device, arena, architecture, kernels, count, jobs));
    arena_destroy(arena);
}

void cuda_compile_source_only(Device *device, int architecture, const char *source) {
    Arena *arena = arena_create(device->arena);
    Compilation job = source_job(arena, architecture, &(gp_module){.source = source});
    compile_missing(device, arena, architecture, &job, 1);
    arena_destroy(arena);
}

static struct Compiler *driver_of(Device *device) {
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

static gp_module *new_module(Device *device) {
    return NEW_WITH(device->arena, gp_module, driver_of(device), .functions = {.arena = device->arena});
}

static bool load_module(Device *device, gp_module *module, const char *cubin) {
    if (device->error || !check(device, module->driver->cuModuleLoadData(&module->handle, cubin), "loading"))
        return false;
    arena_defer(device->arena, unload, module);
    return true;
}

static CUfunction load_function(Device *device, const gp_module *module, const char *name) {
    CUfunction function = NULL;
    check(device, module->driver->cuModuleGetFunction(&function, module->handle, name), "loading");
    return function;
}

static void load_fused(Device *device, const Compilation *job) {
    Compiled *compiled = job->kernel->compiled;
    compiled->module = new_module(device);
    if (!load_module(device, compiled->module, job->cubin))
        return;
    for (int phase = 0; phase < CUDA_PHASES; phase++) {
        compiled->blocks[phase] = (unsigned)job->generated.blocks[phase];
        if (compiled->blocks[phase])
            compiled->functions[phase] = load_function(device, compiled->module, CUDA_PHASE_NAMES[phase]);
    }
}

/* The ops' sources come first, as they take longest. */
void cuda_compile(Device *device, Kernel *const *kernels, int count) {
    const int architecture = ((Cuda *)device->state)->architecture;
    struct Compiler *compiler = driver_of(device);
    Arena *arena = arena_create(device->arena);
    Compilation *jobs = NEW_ARRAY(arena, Compilation, compiler->waiting.count + count);
    int found = 0;
    for (; found < compiler->waiting.count; found++)
        jobs[found] = source_job(arena, architecture, compiler->waiting.items[found]);
    compiler->waiting.count = 0;
    found += kernel_jobs(device, arena, architecture, kernels, count, jobs + found);
    compile_missing(device, arena, architecture, jobs, found);
    for (int i = 0; i < found; i++) {
        if (jobs[i].kernel)
            load_fused(device, &jobs[i]);
        else
            load_module(device, jobs[i].module, jobs[i].cubin);
    }
    arena_destroy(arena);
}

gp_module *cuda_compile_source(Device *device, const char *source) {
    gp_module *module = new_module(device);
    module->source = text_format(device->arena, "%s", source);
    PUSH(device->arena, driver_of(device)->waiting, module);
    return module;
}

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
    if (!module->handle)
        cuda_compile(device, NULL, 0);
    TableEntry *entry = table_entry(&module->functions, launch->kernel, strlen(launch->kernel));
    if (device->error || (!entry->value && !(entry->value = load_function(device, module, launch->kernel))))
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
    for (int phase = 0; phase < CUDA_PHASES && !device->error; phase++) {
        const gp_launch launch = {NULL, {compiled->blocks[phase]}, FUSED_CUDA_BLOCK, .starts_early = true};
        if (compiled->blocks[phase])
            launch_function(&device->stream, compiled->module, compiled->functions[phase], &launch, parameters);
    }
}
