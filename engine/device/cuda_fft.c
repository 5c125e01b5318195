#include "device/cuda_fft.h"

#include "core/library.h"
#include "device/cuda.h"

#include <cufftXt.h>

#define CUFFT_FUNCTIONS(X)                                                                                             \
    X(cufftCreate)                                                                                                     \
    X(cufftSetAutoAllocation)                                                                                          \
    X(cufftMakePlanMany64) X(cufftSetStream) X(cufftSetWorkArea) X(cufftXtExec) X(cufftDestroy)

struct Cufft {
    CUFFT_FUNCTIONS(LIBRARY_POINTER)
};

typedef struct {
    const struct Cufft *cufft;
    cufftHandle handle;
    size_t workspace;
} CufftPlan;

static bool check(Device *device, cufftResult status, const char *what) {
    if (status != CUFFT_SUCCESS)
        device_fail(device, "cuFFT could not %s a transform: %s (error %d)", what,
                    status == CUFFT_ALLOC_FAILED ? "out of memory" : "it refused", status);
    return status == CUFFT_SUCCESS;
}

static void destroy_plan(void *resource) {
    CufftPlan *plan = resource;
    plan->cufft->cufftDestroy(plan->handle);
}

static void make_plan(Device *device, const gp_fft *fft, CufftPlan *plan) {
    static const cufftType types[2][4] = {{CUFFT_C2C, CUFFT_C2C, CUFFT_R2C, CUFFT_C2R},
                                          {CUFFT_Z2Z, CUFFT_Z2Z, CUFFT_D2Z, CUFFT_Z2D}};
    const struct Cufft *cufft = plan->cufft;
    long long shape[] = {fft->shape[0], fft->shape[1], fft->shape[2]};
    if (!check(device, cufft->cufftCreate(&plan->handle), "plan"))
        return;
    arena_defer(device->arena, destroy_plan, plan);
    check(device, cufft->cufftSetAutoAllocation(plan->handle, 0), "plan");
    check(device,
          cufft->cufftMakePlanMany64(plan->handle, (int)fft->rank, shape, NULL, 1, 0, NULL, 1, 0,
                                     types[fft->precision == GP_FLOAT64][fft->kind], fft->batch, &plan->workspace),
          "plan");
    cuda_finish_all(device);
}

int64_t cuda_fft_workspace(Device *device, const gp_fft *fft) {
    static const char *const names[] = {CUFFT_FUNCTIONS(LIBRARY_NAME) NULL};
    Cuda *cuda = device->state;
    if (!cuda->cufft) {
        cuda->cufft = NEW(device->arena, struct Cufft);
        const char *file = text_format(device->arena, "libcufft.so.%d", CUFFT_VER_MAJOR);
        const char *why = library_load(device->arena, file, CUDA_LIBRARY_DIRECTORY, names, cuda->cufft);
        if (why)
            device_fail(device, "FFTs on the GPU need cuFFT: %s", why);
    }
    if (device->error)
        return 0;
    TableEntry *entry = table_entry(&device->fft_plans, fft, sizeof *fft);
    if (!entry->value) {
        entry->value = NEW_WITH(device->arena, CufftPlan, .cufft = cuda->cufft);
        make_plan(device, fft, entry->value);
    }
    return (int64_t)((CufftPlan *)entry->value)->workspace;
}

void cuda_fft(Device *device, const gp_fft *fft, void *in, void *out, void *workspace) {
    const CufftPlan *plan = table_get(&device->fft_plans, fft, sizeof *fft);
    bool forward = fft->kind == GP_FFT_FORWARD || fft->kind == GP_FFT_FROM_REAL;
    check(device, plan->cufft->cufftSetStream(plan->handle, device->stream.cuda), "run");
    if (plan->workspace == 0 || check(device, plan->cufft->cufftSetWorkArea(plan->handle, workspace), "run"))
        check(device, plan->cufft->cufftXtExec(plan->handle, in, out, forward ? CUFFT_FORWARD : CUFFT_INVERSE), "run");
}
