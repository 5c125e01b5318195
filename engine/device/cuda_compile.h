/* Compiles fused kernels and ops' own source with NVRTC, several at once, keeps them on disk, and launches them. */
#ifndef DEVICE_CUDA_COMPILE_H
#define DEVICE_CUDA_COMPILE_H

#include "device/device.h"

/* Compiles the kernels for an architecture without running them, which needs NVRTC but no GPU. */
void cuda_compile_only(Device *device, int architecture, Kernel *const *kernels, int count);
void cuda_compile_source_only(Device *device, int architecture, const char *source);
gp_module *cuda_compile_source(Device *device, const char *source);
void cuda_launch_source(const gp_stream *stream, gp_module *module, const gp_launch *launch, const void *argument);
void cuda_compile(Device *device, Kernel *const *kernels, int count);
void cuda_launch(Device *device, const Kernel *kernel, const Scalar *arguments, void *workspace);

#endif
