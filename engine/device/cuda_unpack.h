/* Widens streamed rows on the GPU, from the narrow integers that their file stores. */
#ifndef DEVICE_CUDA_UNPACK_H
#define DEVICE_CUDA_UNPACK_H

#include "device/device.h"

void cuda_unpack(Device *device, const Unpacking *unpacking);

#endif
