/* The interpreter of fused kernels. It runs each instruction over a block of points, so that dispatch is
 * amortised, the loops vectorise and the registers stay in cache. Runs of float arithmetic go faster, as chains. */
#ifndef DEVICE_CPU_FUSED_H
#define DEVICE_CPU_FUSED_H

#include "device/device.h"

void cpu_compile(Device *device, Kernel *const *kernels, int count);
void cpu_launch(Device *device, const Kernel *kernel, const Scalar *arguments, void *workspace);

#endif
