/* Tells the host what a run has found in its data, without the host waiting for it. */
#ifndef DEVICE_CUDA_POST_H
#define DEVICE_CUDA_POST_H

#include "device/device.h"

void cuda_post(Device *device, const Posting *posting);

#endif
