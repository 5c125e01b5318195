/* Stands in for the CUDA back end in a build without the toolkit. */
#include "device/cuda_compile.h"

static const char ABSENT[] = "this build has no CUDA back end; install the CUDA toolkit and build again";

Device *device_open_cuda(Arena *arena, int ordinal, int local_rank, const char **why) {
    *why = ABSENT;
    return NULL;
}

bool device_cuda_driver_present(void) {
    return false;
}

void device_describe_cuda(Text *text) {
    text_add(text, "cuda: not built\n");
}

void cuda_compile_only(Device *device, int architecture, Kernel *const *kernels, int count) {
    device_fail(device, ABSENT);
}

void cuda_compile_source_only(Device *device, int architecture, const char *source) {
    device_fail(device, ABSENT);
}
