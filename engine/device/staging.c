#include "device/staging.h"

#include "core/host_memory.h"

char *staging_allocate(Device *device, Arena *owner, int64_t bytes) {
    return device->ops->pin ? device->ops->pin(device, owner, bytes) : arena_alloc(owner, (size_t)bytes);
}

void staging_wait(Device *device, Event *event) {
    device->ops->seconds_between(device, event, event);
}

void staging_download(Device *device, char *staging, int64_t piece, void *host, const void *from, int64_t bytes) {
    Arena *events = arena_create(device->arena);
    device_copy(device, staging, from, MIN(bytes, piece));
    for (int64_t start = 0; start < bytes && !device->error; start += piece) {
        Event *arrived = device->ops->record_event(device, events);
        const int64_t next = start + piece;
        if (next < bytes)
            device_copy(device, staging + next % (2 * piece), (const char *)from + next, MIN(bytes - next, piece));
        staging_wait(device, arrived);
        host_memory_copy((char *)host + start, staging + start % (2 * piece), MIN(bytes - start, piece));
    }
    arena_destroy(events);
}
