/* One interface to the CPU, a CUDA GPU, and a dry device that only counts memory.
 *
 * Work is queued in order. Errors are sticky: after the first, calls do nothing, and `error` holds its cause. */
#ifndef DEVICE_DEVICE_H
#define DEVICE_DEVICE_H

#include "core/table.h"
#include "core/text.h"
#include "device/fused.h"
#include "device/unpacking.h"

typedef struct gp_device Device;
typedef struct Recording Recording;                     /* a captured CUDA graph */
typedef struct CaptureDependencies CaptureDependencies; /* the nodes that work captured next would wait for */
typedef struct Event Event;                             /* a point in the queue */

typedef struct {
    const FusedProgram *program;
    FusedSchedule schedule;
    void *compiled; /* the back end's own; NULL until `compile` */
} Kernel;

/* In device memory. */
typedef struct {
    gp_fault fault;
    int32_t halt; /* set by a non-finite evaluation; stops guarded kernels */
} DeviceFlags;

/* What one run of a program has found in its data. A count for each notice follows. */
typedef struct {
    DeviceFlags flags;
    int64_t counts[];
} Findings;

/* Sends findings to the host without waiting, and spoils the outputs if any is an error. */
typedef struct {
    const Findings *found;
    Findings *mailbox;      /* pinned; it keeps what earlier runs left there */
    const bool *are_errors; /* by notice; on the device */
    int notice_count, output_count;
    void *const *outputs; /* this and the next are on the host */
    const int64_t *output_bytes;
} Posting;

typedef struct {
    void *(*allocate)(Device *device, int64_t bytes); /* NULL if there is no room */
    void (*release)(Device *device, void *data);
    void (*fill)(Device *device, void *data, int byte, int64_t bytes);
    void (*copy)(Device *device, void *to, const void *from, int64_t bytes);
    void (*upload)(Device *device, void *to, const void *host, int64_t bytes);     /* `host` is free on return */
    void (*download)(Device *device, void *host, const void *from, int64_t bytes); /* waits for the queue */
    void (*unpack)(Device *device, const Unpacking *unpacking);

    /* These three are NULL unless the device has memory of its own. */
    void *(*pin)(Device *device, Arena *owner, int64_t bytes); /* host memory that it can copy from unaided */
    /* Copies from there on a second queue, once the first has reached `after`. What is queued later waits for it. */
    Event *(*send)(Device *device, Arena *owner, void *to, const void *pinned, int64_t bytes, Event *after);
    void *(*borrow)(Device *device, Arena *owner, int64_t bytes); /* for a cache; NULL unless it leaves as much free */

    /* So are these. A device is entered when it is opened, and left when its arena is destroyed. */
    void (*enter)(Device *device);      /* makes it the calling thread's */
    void (*leave)(Device *device);      /* gives the thread back the one that it had */
    void (*finish_all)(Device *device); /* waits for every queue, the host's own too */
    void (*post)(Device *device, const Posting *posting);

    void (*compile)(Device *device, Kernel *const *kernels, int count);
    void (*launch)(Device *device, const Kernel *kernel, const Scalar *arguments, void *workspace);
    /* NULL where compiling costs nothing. `interpret` stands for `compile` and `launch`. */
    bool (*worth_interpreting)(const Kernel *kernel, int64_t launches);
    void (*interpret)(Device *device, const Kernel *kernel, const Scalar *arguments, void *workspace);
    gp_module *(*compile_source)(Device *device, const char *source);
    void (*launch_source)(const gp_stream *stream, gp_module *module, const gp_launch *launch, const void *argument);
    void (*order_queues)(Device *device, bool aside_first);
    void (*check_launches)(Device *device, const char *what);

    /* NULL where replaying is no faster than launching. */
    bool (*is_captured)(Device *device); /* whether the host is recording the queue itself */
    void (*begin_recording)(Device *device);
    CaptureDependencies *(*capture_dependencies)(Device *device, Arena *owner);
    void (*record_after)(Device *device, CaptureDependencies *const *dependencies,
                         int count); /* and after nothing else */
    Recording *(*end_recording)(Device *device, Arena *owner);
    void (*replay)(Device *device, Recording *recording);

    Event *(*record_event)(Device *device, Arena *owner); /* notes when the queue reaches this point */
    double (*seconds_between)(Device *device, Event *from, Event *to);

    int64_t (*fft_workspace)(Device *device, const gp_fft *fft);
    void (*fft)(Device *device, const gp_fft *fft, void *in, void *out, void *workspace);
    int64_t (*gemm_workspace)(Device *device, const gp_gemm *gemm);
    void (*gemm)(Device *device, const gp_gemm *gemm, const void *a, const void *b, void *c, void *workspace);
} DeviceOps;

struct gp_device {
    const DeviceOps *ops;
    void *state; /* the back end's own */
    Arena *arena;
    const char *name;
    const char *versions; /* of the GPU's driver and toolkit, or NULL */
    gp_stream stream;
    void *aside; /* the second queue's cudaStream_t */
    bool dry;
    bool poison;   /* for tests: fills memory that should not be read with NaNs */
    bool compiles; /* for tests: a dry device compiles its CUDA source, which needs NVRTC but no GPU */
    bool recording;
    int64_t shared_memory_limit;
    DeviceFlags *flags;
    int64_t bytes, peak_bytes, capacity; /* capacity is 0 if unknown */
    const char *error;
    Table kernels, modules, fft_plans;
};

/* Where one call of an op shows its progress. */
typedef struct gp_meter {
    const gp_listener *listener;
    const char *name;
    double start; /* by clock_seconds */

    /* The rest is zero unless the engine has divided the work. */
    double done_at_start, done_before; /* shares of it: by an earlier run, and before this span */
    int ranks;                         /* that each work on such a span */
    gp_span span;
    bool (*pause_is_due)(void *context);
    void *context;
} ProgressMeter;

Device *device_open_cpu(Arena *arena);
Device *device_open_dry(Arena *arena, gp_backend backend);
/* NULL, with the reason in `*why`, if it cannot be used. With a negative `ordinal`, local ranks take the GPUs in turn.
 */
Device *device_open_cuda(Arena *arena, int ordinal, int local_rank, const char **why);
bool device_cuda_driver_present(void); /* without starting it */
void device_describe_cuda(Text *text);

static inline void device_fill(Device *device, void *data, int byte, int64_t bytes) {
    device->ops->fill(device, data, byte, bytes);
}

static inline void device_copy(Device *device, void *to, const void *from, int64_t bytes) {
    device->ops->copy(device, to, from, bytes);
}

static inline void device_upload(Device *device, void *to, const void *host, int64_t bytes) {
    device->ops->upload(device, to, host, bytes);
}

static inline void device_download(Device *device, void *host, const void *from, int64_t bytes) {
    device->ops->download(device, host, from, bytes);
}

/* Device memory that returns itself when its owner is destroyed. NULL, and an error, if there is no room. */
void *device_allocate(Device *device, Arena *owner, int64_t bytes);
Kernel *device_kernel(Device *device, const FusedProgram *program); /* equal programs share one */
DeviceFlags device_finish(Device *device);                          /* waits for the queue */
double device_copy_bandwidth(Device *device);                       /* bytes read and written a second */

/* A copy for one run, on the caller's `stream`, with errors and flags of its own. Those of a CPU can run side by side,
 * each with `memory` of device_run_bytes, as that was when the kernels had been compiled. */
Device *device_for_run(const Device *device, Arena *arena, void *stream, DeviceFlags *flags, void *memory,
                       int64_t bytes);
int64_t device_run_bytes(const Device *device);

/* For back ends. */
Device *device_create(Arena *arena, const DeviceOps *ops, gp_backend backend, const char *name);
void device_create_flags(Device *device);
void device_fail(Device *device, const char *format, ...) GP_PRINTF(2, 3);

#endif
