/* Encodes a fused kernel for the interpreter of cuda_interpreter.h. */
#ifndef DEVICE_CUDA_BYTECODE_H
#define DEVICE_CUDA_BYTECODE_H

#include "device/device.h"

bool cuda_worth_interpreting(const Kernel *kernel, int64_t launches);
void cuda_interpret(Device *device, const Kernel *kernel, const Scalar *arguments, void *workspace);

#endif
