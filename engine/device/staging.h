/* Copies between a device and the host that run beside the host's own work. A GPU copies at full speed, and unaided,
 * only where the host's memory is pinned. Pinning is slow, so large tensors pass through a little of it. */
#ifndef DEVICE_STAGING_H
#define DEVICE_STAGING_H

#include "device/device.h"

/* Host memory for `device_copy`, which then only queues the copy. NULL, and the device's error, if there is none. */
char *staging_allocate(Device *device, Arena *owner, int64_t bytes);
void staging_wait(Device *device, Event *event); /* for what was queued before it, and no more */
/* As `device_download`. `staging` has room for two pieces, so that one arrives while the other is moved on. */
void staging_download(Device *device, char *staging, int64_t piece, void *host, const void *from, int64_t bytes);

#endif
