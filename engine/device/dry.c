/* The device that `check` runs on. It computes nothing, so plans are built for it but never launched. */
#include "device/cuda.h"
#include "device/cuda_compile.h"

/* The GPU that it stands for. */
enum { H100_ARCHITECTURE = 90, H100_SHARED_BYTES = 227 << 10 };

static void *allocate(Device *device, int64_t bytes) {
    return device->state;
}

static void release(Device *device, void *data) {}

static void fill(Device *device, void *data, int byte, int64_t bytes) {}

static void transfer(Device *device, void *to, const void *from, int64_t bytes) {}

static void compile(Device *device, Kernel *const *kernels, int count) {
    if (device->compiles && device->stream.backend == GP_CUDA)
        cuda_compile_only(device, H100_ARCHITECTURE, kernels, count);
}

static gp_module *compile_source(Device *device, const char *source) {
    if (device->compiles)
        cuda_compile_source_only(device, H100_ARCHITECTURE, source);
    return (gp_module *)device; /* never launched; not NULL, so that it is compiled once, as on a GPU */
}

/* An estimate, as only cuFFT can tell: the data's size, or four times it where a side has a large prime factor. */
static int64_t fft_workspace(Device *device, const gp_fft *fft) {
    int64_t bytes =
        fft->batch * gp_dtype_size(fft->kind <= GP_FFT_INVERSE ? gp_complex_dtype(fft->precision) : fft->precision);
    bool smooth = true;
    for (int axis = 0; axis < fft->rank; axis++) {
        int64_t rest = fft->shape[axis];
        bytes *= rest;
        for (int factor = 2; factor <= 127; factor++)
            while (rest % factor == 0)
                rest /= factor;
        smooth = smooth && rest == 1;
    }
    return device->stream.backend == GP_CPU ? 0 : smooth ? bytes : 4 * bytes;
}

static int64_t gemm_workspace(Device *device, const gp_gemm *gemm) {
    return device->stream.backend == GP_CUDA ? cublas_workspace_bytes(gemm) : 0;
}

Device *device_open_dry(Arena *arena, gp_backend backend) {
    static const DeviceOps ops = {.allocate = allocate,
                                  .release = release,
                                  .fill = fill,
                                  .copy = transfer,
                                  .upload = transfer,
                                  .download = transfer,
                                  .compile = compile,
                                  .compile_source = compile_source,
                                  .fft_workspace = fft_workspace,
                                  .gemm_workspace = gemm_workspace};
    Device *device = device_create(arena, &ops, backend, backend == GP_CUDA ? "cuda" : "cpu");
    device->dry = true;
    device->shared_memory_limit = H100_SHARED_BYTES;
    device->state = NEW(device->arena, DeviceFlags);
    device_create_flags(device);
    return device;
}
