/* Recording what is queued as a CUDA graph, and replaying it. */
#ifndef DEVICE_CUDA_RECORD_H
#define DEVICE_CUDA_RECORD_H

#include "device/device.h"

bool cuda_is_captured(Device *device);
void cuda_begin_recording(Device *device);
CaptureDependencies *cuda_capture_dependencies(Device *device, Arena *owner);
void cuda_record_after(Device *device, CaptureDependencies *const *dependencies, int count);
Recording *cuda_end_recording(Device *device, Arena *owner);
void cuda_replay(Device *device, Recording *recording);

#endif
