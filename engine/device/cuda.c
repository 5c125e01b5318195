/* Memory, streams and events, on the statically linked CUDA runtime. */
#include "device/cuda.h"

#include "device/cuda_bytecode.h"
#include "device/cuda_compile.h"
#include "device/cuda_context.h"
#include "device/cuda_fft.h"
#include "device/cuda_gemm.h"
#include "device/cuda_post.h"
#include "device/cuda_record.h"
#include "device/cuda_unpack.h"
#include "device/gpu_choice.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>

static const char *versions(Arena *arena) {
    int driver = 0;
    cudaDriverGetVersion(&driver);
    return text_format(arena, "driver %d.%d, built with CUDA %d.%d for %s", driver / 1000, driver % 1000 / 10,
                       CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10, CUDA_ARCHITECTURES);
}

bool cuda_check(Device *device, int status, const char *what) {
    if (status != cudaSuccess)
        device_fail(device, "%s failed: %s (%s)", what, cudaGetErrorString(status), versions(device->arena));
    return status == cudaSuccess;
}

void cuda_finish_all(Device *device) {
    cuda_check(device, cudaDeviceSynchronize(), "a kernel");
}

static void *allocate(Device *device, int64_t bytes) {
    void *data = NULL;
    cudaError_t status = cudaMalloc(&data, (size_t)bytes);
    if (status == cudaErrorMemoryAllocation)
        cudaGetLastError();
    else
        cuda_check(device, status, "allocating memory");
    return data;
}

static void release(Device *device, void *data) {
    cudaStreamSynchronize(device->stream.cuda);
    cudaFree(data);
}

static void fill(Device *device, void *data, int byte, int64_t bytes) {
    if (!device->error)
        cuda_check(device, cudaMemsetAsync(data, byte, (size_t)bytes, device->stream.cuda), "filling memory");
}

/* Host memory is pageable, so the runtime has staged it by the time this returns. */
static void copy(Device *device, void *to, const void *from, int64_t bytes) {
    if (!device->error && bytes > 0)
        cuda_check(device, cudaMemcpyAsync(to, from, (size_t)bytes, cudaMemcpyDefault, device->stream.cuda), "a copy");
}

static void download(Device *device, void *host, const void *from, int64_t bytes) {
    copy(device, host, from, bytes);
    cuda_check(device, cudaStreamSynchronize(device->stream.cuda), "a kernel");
}

static void check_launches(Device *device, const char *what) {
    cuda_check(device, cudaGetLastError(), what);
}

static void destroy_mark(void *event) {
    cudaEventDestroy(event);
}

static Event *mark_on(Device *device, Arena *owner, cudaStream_t stream) {
    cudaEvent_t event = NULL;
    if (cuda_check(device, cudaEventCreate(&event), "creating an event")) {
        arena_defer(owner, destroy_mark, event);
        cuda_check(device, cudaEventRecord(event, stream), "recording an event");
    }
    return (Event *)event;
}

static Event *record_event(Device *device, Arena *owner) {
    return mark_on(device, owner, device->stream.cuda);
}

static double seconds_between(Device *device, Event *from, Event *to) {
    float milliseconds = 0;
    if (!device->error && cuda_check(device, cudaEventSynchronize((cudaEvent_t)to), "a kernel"))
        cuda_check(device, cudaEventElapsedTime(&milliseconds, (cudaEvent_t)from, (cudaEvent_t)to), "timing");
    return 1e-3 * milliseconds;
}

static void destroy_stream(void *stream) {
    cudaStreamDestroy(stream);
}

static void unpin(void *data) {
    cudaDeviceSynchronize();
    cudaFreeHost(data);
}

static void *pin(Device *device, Arena *owner, int64_t bytes) {
    void *data = NULL;
    if (!device->error && cuda_check(device, cudaMallocHost(&data, (size_t)bytes), "pinning host memory"))
        arena_defer(owner, unpin, data);
    return data;
}

static Event *send(Device *device, Arena *owner, void *to, const void *pinned, int64_t bytes, Event *after) {
    cudaStream_t transfers = ((Cuda *)device->state)->transfers;
    if (device->error || !cuda_check(device, cudaStreamWaitEvent(transfers, (cudaEvent_t)after, 0), "a transfer") ||
        !cuda_check(device, cudaMemcpyAsync(to, pinned, (size_t)bytes, cudaMemcpyHostToDevice, transfers),
                    "a transfer"))
        return NULL;
    Event *sent = mark_on(device, owner, transfers);
    cuda_check(device, cudaStreamWaitEvent(device->stream.cuda, (cudaEvent_t)sent, 0), "a transfer");
    return sent;
}

static void give_back(void *data) {
    cudaDeviceSynchronize();
    cudaFree(data);
}

static void *borrow(Device *device, Arena *owner, int64_t bytes) {
    size_t spare = 0;
    size_t total = 0;
    cudaMemGetInfo(&spare, &total);
    void *data = (size_t)bytes <= spare / 2 ? allocate(device, bytes) : NULL;
    if (data)
        arena_defer(owner, give_back, data);
    return data;
}

static void *create_stream(Device *device) {
    cudaStream_t stream = NULL;
    if (cuda_check(device, cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream"))
        arena_defer(device->arena, destroy_stream, stream);
    return stream;
}

static void order_queues(Device *device, bool aside_first) {
    Cuda *cuda = device->state;
    cudaStream_t first = aside_first ? device->aside : device->stream.cuda;
    cudaStream_t second = aside_first ? device->stream.cuda : device->aside;
    if (cuda_check(device, cudaEventRecord(cuda->meeting, first), "ordering two streams"))
        cuda_check(device, cudaStreamWaitEvent(second, cuda->meeting, 0), "ordering two streams");
}

bool device_cuda_driver_present(void) {
    return dlopen("libcuda.so.1", RTLD_LAZY) != NULL;
}

/* NULL if there is one. */
static const char *why_no_gpu(Arena *arena, int *count) {
    *count = 0;
    if (!device_cuda_driver_present())
        return "no NVIDIA driver is installed";
    cudaError_t status = cudaGetDeviceCount(count);
    return status == cudaSuccess ? NULL : text_format(arena, "%s (%s)", cudaGetErrorString(status), versions(arena));
}

static int architecture_of(int ordinal) {
    int major = 0;
    int minor = 0;
    cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, ordinal);
    cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, ordinal);
    return 10 * major + minor;
}

/* NULL, or why there is none to use. */
static const char *choose_gpu(Arena *arena, int *ordinal, int local_rank) {
    int count;
    const char *why = why_no_gpu(arena, &count);
    int *architectures = NEW_ARRAY(arena, int, count);
    for (int i = 0; i < count; i++)
        architectures[i] = architecture_of(i);
    return why ? why : gpu_choose(arena, architectures, count, local_rank, ordinal);
}

Device *device_open_cuda(Arena *arena, int ordinal, int local_rank, const char **why) {
    static const DeviceOps ops = {.allocate = allocate,
                                  .release = release,
                                  .fill = fill,
                                  .copy = copy,
                                  .upload = copy,
                                  .download = download,
                                  .unpack = cuda_unpack,
                                  .pin = pin,
                                  .send = send,
                                  .borrow = borrow,
                                  .enter = cuda_enter,
                                  .leave = cuda_leave,
                                  .finish_all = cuda_finish_all,
                                  .post = cuda_post,
                                  .compile = cuda_compile,
                                  .launch = cuda_launch,
                                  .worth_interpreting = cuda_worth_interpreting,
                                  .interpret = cuda_interpret,
                                  .compile_source = cuda_compile_source,
                                  .launch_source = cuda_launch_source,
                                  .order_queues = order_queues,
                                  .check_launches = check_launches,
                                  .is_captured = cuda_is_captured,
                                  .begin_recording = cuda_begin_recording,
                                  .capture_dependencies = cuda_capture_dependencies,
                                  .record_after = cuda_record_after,
                                  .end_recording = cuda_end_recording,
                                  .replay = cuda_replay,
                                  .record_event = record_event,
                                  .seconds_between = seconds_between,
                                  .fft_workspace = cuda_fft_workspace,
                                  .fft = cuda_fft,
                                  .gemm_workspace = cuda_gemm_workspace,
                                  .gemm = cuda_gemm};
    *why = choose_gpu(arena, &ordinal, local_rank);
    if (*why)
        return NULL;

    Device *device = device_create(arena, &ops, GP_CUDA, "cuda");
    Cuda *cuda = device->state = NEW_WITH(device->arena, Cuda, ordinal);
    struct cudaDeviceProp properties;
    if (cuda_open_context(device) &&
        cuda_check(device, cudaGetDeviceProperties(&properties, ordinal), "opening the GPU")) {
        device->stream.cuda = create_stream(device);
        cuda->transfers = create_stream(device);
        device->aside = create_stream(device);
        cuda->meeting = mark_on(device, device->arena, device->aside);
        device->name = text_format(arena, "%s", properties.name);
        device->versions = versions(arena);
        device->capacity = (int64_t)properties.totalGlobalMem;
        device->shared_memory_limit = (int64_t)properties.sharedMemPerBlockOptin;
        cuda->architecture = 10 * properties.major + properties.minor;
        device_create_flags(device);
    }
    *why = device->error;
    return device->error ? NULL : device;
}

void device_describe_cuda(Text *text) {
    int count;
    const char *why = why_no_gpu(text->arena, &count);
    text_add(text, "cuda: %s\n", versions(text->arena));
    if (why)
        text_add(text, "gpus: none: %s\n", why);
    struct cudaDeviceProp gpu;
    for (int i = 0; i < count && cudaGetDeviceProperties(&gpu, i) == cudaSuccess; i++)
        text_add(text, "gpu %d: %s, sm_%d%d, %s\n", i, gpu.name, gpu.major, gpu.minor,
                 text_of_bytes(text->arena, (int64_t)gpu.totalGlobalMem));
}
