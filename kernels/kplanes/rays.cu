#include "common/launch.cuh"
#include "kplanes/rays.h"

/* A warp takes a ray. */
CUDA_KERNEL(rays, RaysArgs) {
    const RaysArgs r = *args;
    gp_reporter reporter = stream->reporter;
    for_each(stream, r.count * WARP, [=] __device__(int64_t thread) {
        int64_t index = thread / WARP;
        if (!ray_has_view(&r, index))
            gp_report(reporter, index);
        const Ray ray = ray_at(&r, index);
        for (int64_t sample = thread % WARP; sample < r.samples; sample += WARP)
            ray_store_point(&r, &ray, index, sample);
    });
}

/* A block takes a view, and looks through all the rays for its own. */
static __global__ void sum_views(const RaysArgs r) {
    double sums[POSE_TERMS] = {};
#pragma unroll 4
    for (int64_t index = threadIdx.x; index < r.count; index += blockDim.x)
        if (r.pixels[3 * index] == blockIdx.x)
            for (int term = 0; term < POSE_TERMS; term++)
                sums[term] += r.terms[POSE_TERMS * index + term];
    for (int term = 0; term < POSE_TERMS; term++) {
        double sum = block_sum(sums[term]);
        if (threadIdx.x == 0)
            rays_store_gradient(&r, blockIdx.x, term, sum);
    }
}

CUDA_KERNEL(rays_backward, RaysArgs) {
    const RaysArgs r = *args;
    gp_reporter reporter = stream->reporter;
    for_each(stream, r.count * WARP, [=] __device__(int64_t thread) {
        int64_t index = thread / WARP;
        double sums[6] = {};
        if (!ray_has_view(&r, index))
            gp_report(reporter, index);
        for (int64_t sample = thread % WARP; sample < r.samples; sample += WARP)
            ray_add_cotangent(&r, index, sample, sums);
        for (double &sum : sums)
            sum = lanes_sum<WARP>(sum);
        if (thread % WARP == 0)
            ray_store_terms(&r, index, sums);
    });
    sum_views<<<unsigned(r.views), 1024, 0, cuda_stream(stream)>>>(r);
}
