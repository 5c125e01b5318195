#include "device/cuda_context.h"

#include "core/library.h"
#include "device/cuda.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

/* The runtime cannot tell GPU 0 from none, and would start that GPU to go back to it. */
#define CONTEXT_FUNCTIONS(X) X(cuCtxGetCurrent) X(cuCtxSetCurrent)

struct Contexts {
    CONTEXT_FUNCTIONS(LIBRARY_POINTER)
    CUcontext callers;
};

void cuda_enter(Device *device) {
    const Cuda *cuda = device->state;
    cuda->contexts->cuCtxGetCurrent(&cuda->contexts->callers);
    cuda_check(device, cudaSetDevice(cuda->ordinal), "opening the GPU");
}

void cuda_leave(Device *device) {
    const struct Contexts *contexts = ((Cuda *)device->state)->contexts;
    contexts->cuCtxSetCurrent(contexts->callers);
}

static void leave_for_good(void *device) {
    cuda_leave(device);
}

bool cuda_open_context(Device *device) {
    static const char *const names[] = {CONTEXT_FUNCTIONS(LIBRARY_NAME) NULL};
    Cuda *cuda = device->state;
    cuda->contexts = NEW(device->arena, struct Contexts);
    const char *why = library_load(device->arena, "libcuda.so.1", NULL, names, cuda->contexts);
    if (why) {
        device_fail(device, "cannot use the NVIDIA driver: %s", why);
        return false;
    }
    cuda_enter(device);
    arena_defer(device->arena, leave_for_good, device);
    return !device->error;
}
