/* Compiles generated kernels with NVRTC, several at once, keeps them on disk, and launches them. */
#include "core/hash.h"
#include "core/path.h"
#include "device/cuda.h"
#include "device/library.h"

#include <cuda.h>
#include <inttypes.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

#define NVRTC_FUNCTIONS(X)                                                                                             \
    X(nvrtcCreateProgram)                                                                                              \
    X(nvrtcCompileProgram) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog)       \
        X(nvrtcDestroyProgram)
#define DRIVER_FUNCTIONS(X)                                                                                            \
    X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuLaunchKernel) X(cuGetErrorString)

typedef struct {
    NVRTC_FUNCTIONS(LIBRARY_POINTER)
} Nvrtc;

struct Compiler {
    DRIVER_FUNCTIONS(LIBRARY_POINTER)
};

typedef struct {
    const struct Compiler *driver;
    CUmodule module;
    CUfunction run, join;
    unsigned run_blocks, join_blocks;
} Compiled;

typedef struct {
    Kernel *kernel;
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

static const char *cache_path(Arena *arena, int architecture, const char *source) {
    const char *directory = cache_directory(arena);
    if (!directory)
        return NULL;
    uint64_t build = hash_text(CUDA_VERSION, gp_version());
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
        device_fail(device, "NVRTC could not compile a fused kernel (error %d): %s", job->result, log);
    }
    nvrtc->nvrtcDestroyProgram(&job->program);
}

static void compile_missing(Device *device, Arena *arena, int architecture, Job *jobs, int count) {
    static const char *const names[] = {NVRTC_FUNCTIONS(LIBRARY_NAME) NULL};
    Nvrtc nvrtc;
    const char *file = text_format(arena, "libnvrtc.so.%d", CUDA_VERSION / 1000);
    const char *why = library_load(arena, file, CUDA_LIBRARY_DIRECTORY, names, &nvrtc);
    if (why) {
        device_fail(device, "fused kernels need NVRTC: %s", why);
        return;
    }
    /* Without contraction, what is fused with what cannot change a result. */
    const char *options[] = {text_format(arena, "-arch=sm_%d", architecture), "--fmad=false", "-std=c++17", "-w"};
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < count; i++) {
        Job *job = &jobs[i];
        if (!job->cubin)
            job->result = nvrtc.nvrtcCreateProgram(&job->program, job->generated.source, "fused.cu", 0, NULL, NULL);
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
        job->cache_path = cache_path(arena, architecture, job->generated.source);
        job->cubin = read_cached(arena, job->cache_path);
        missing += !job->cubin;
    }
    if (missing)
        compile_missing(device, arena, architecture, jobs, found);
    return found;
}

void cuda_compile_only(Device *device, int architecture, Kernel *const *kernels, int count) {
    Arena *arena = arena_create(device->arena);
    find_cubins(device, arena, architecture, kernels, count, NEW_ARRAY(arena, Job, count));
    arena_destroy(arena);
}

static bool check(Device *device, CUresult status, const char *what) {
    const char *cause = "unknown error";
    if (status != CUDA_SUCCESS) {
        ((Cuda *)device->state)->compiler->cuGetErrorString(status, &cause);
        device_fail(device, "%s a fused kernel failed: %s", what, cause);
    }
    return status == CUDA_SUCCESS;
}

static void unload(void *resource) {
    Compiled *compiled = resource;
    compiled->driver->cuModuleUnload(compiled->module);
}

static void load(Device *device, const struct Compiler *driver, const Job *job) {
    Compiled *compiled = job->kernel->compiled;
    *compiled = (Compiled){.driver = driver,
                           .run_blocks = (unsigned)job->generated.run_blocks,
                           .join_blocks = (unsigned)job->generated.join_blocks};
    if (!check(device, driver->cuModuleLoadData(&compiled->module, job->cubin), "loading"))
        return;
    arena_defer(device->arena, unload, compiled);
    check(device, driver->cuModuleGetFunction(&compiled->run, compiled->module, "run"), "loading");
    if (compiled->join_blocks)
        check(device, driver->cuModuleGetFunction(&compiled->join, compiled->module, "join"), "loading");
}

void cuda_compile(Device *device, Kernel *const *kernels, int count) {
    static const char *const names[] = {DRIVER_FUNCTIONS(LIBRARY_NAME) NULL};
    Cuda *cuda = device->state;
    Arena *arena = arena_create(device->arena);
    if (!cuda->compiler) {
        cuda->compiler = NEW(device->arena, struct Compiler);
        const char *why = library_load(arena, "libcuda.so.1", NULL, names, cuda->compiler);
        if (why)
            device_fail(device, "cannot use the NVIDIA driver: %s", why);
    }
    Job *jobs = NEW_ARRAY(arena, Job, count);
    int found = find_cubins(device, arena, cuda->architecture, kernels, count, jobs);
    for (int i = 0; i < found && !device->error; i++)
        load(device, cuda->compiler, &jobs[i]);
    arena_destroy(arena);
}

void cuda_launch(Device *device, const Kernel *kernel, const Scalar *arguments, void *workspace) {
    const Compiled *compiled = kernel->compiled;
    void *parameters[] = {&device->flags, &workspace, (void *)arguments};
    const CUfunction functions[] = {compiled->run, compiled->join};
    const unsigned blocks[] = {compiled->run_blocks, compiled->join_blocks};
    for (int i = 0; i < 2 && blocks[i] && !device->error; i++)
        check(device,
              compiled->driver->cuLaunchKernel(functions[i], blocks[i], 1, 1, FUSED_CUDA_BLOCK, 1, 1, 0,
                                               device->stream.cuda, parameters, NULL),
              "launching");
}
