#include "gradpipe_kernel.h"
extern "C" {
#include "device/cuda.h"
#include "device/cuda_unpack.h"
}

enum { THREADS = 256, SPAN = 16 * THREADS };

/* A block takes a span of one line. */
template <class Stored, class Wide>
static __global__ void __launch_bounds__(THREADS) unpack(const Unpacking u, int64_t spans) {
    for (int64_t task = blockIdx.x; task < u.outer * u.count * spans; task += gridDim.x) {
        const int64_t line = task / spans;
        const int64_t first = task % spans * SPAN;
        const int64_t end = min(first + SPAN, u.inner);
        const Stored *__restrict__ from = static_cast<const Stored *>(u.pool) + unpacking_source(&u, line);
        Wide *__restrict__ to = static_cast<Wide *>(u.out) + line * u.inner;
#pragma unroll 4
        for (int64_t i = first + threadIdx.x; i < end; i += THREADS)
            to[i] = from[i];
    }
}

static auto kernel_for(const Unpacking *u) {
#define CHOOSE(name, Stored, Wide)                                                                                     \
    if (u->packing == (name))                                                                                          \
        return unpack<Stored, Wide>;
    PACKINGS(CHOOSE)
    return u->size == 1   ? unpack<uint8_t, uint8_t>
           : u->size == 4 ? unpack<int32_t, int32_t>
           : u->size == 8 ? unpack<int64_t, int64_t>
                          : unpack<longlong2, longlong2>;
}

void cuda_unpack(Device *device, const Unpacking *u) {
    const int64_t spans = (u->inner + SPAN - 1) / SPAN;
    const int64_t tasks = u->outer * u->count * spans;
    if (!device->error)
        kernel_for(
            u)<<<unsigned(min(tasks, int64_t(1) << 20)), THREADS, 0, static_cast<cudaStream_t>(device->stream.cuda)>>>(
            *u, spans);
    device->ops->check_launches(device, "unpacking a batch");
}
