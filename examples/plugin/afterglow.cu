#include "afterglow.h"

constexpr int THREADS = 128;

static __global__ void afterglow_pixels(Afterglow a) {
    const int64_t pixel = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    if (pixel < a.pixels)
        afterglow_pixel(&a, pixel);
}

void afterglow_on_gpu(const gp_stream *stream, const Afterglow *a) {
    afterglow_pixels<<<(a->pixels + THREADS - 1) / THREADS, THREADS, 0, (cudaStream_t)stream->cuda>>>(*a);
    if (const cudaError_t error = cudaGetLastError())
        gp_launch_failed(stream, cudaGetErrorString(error));
}
