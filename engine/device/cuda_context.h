/* A thread has one current GPU, which the host chose for work of its own. */
#ifndef DEVICE_CUDA_CONTEXT_H
#define DEVICE_CUDA_CONTEXT_H

#include "device/device.h"

/* Enters the device for the first time. It is left when its arena is destroyed. False after an error. */
bool cuda_open_context(Device *device);
void cuda_enter(Device *device);
void cuda_leave(Device *device);

#endif
