#include "kplanes/rays.h"

enum { VIEWS_A_TASK = 64 };

CPU_KERNEL(rays, RaysArgs) {
#pragma omp parallel for if (args->count * args->samples > 16384)
    for (int64_t index = 0; index < args->count; index++) {
        if (!ray_has_view(args, index))
            gp_report(stream->reporter, index);
        Ray ray = ray_at(args, index);
        for (int64_t sample = 0; sample < args->samples; sample++)
            ray_store_point(args, &ray, index, sample);
    }
}

static void sum_views(const RaysArgs *r, int64_t first, int64_t count) {
    double sums[VIEWS_A_TASK][POSE_TERMS] = {{0}};
    for (int64_t index = 0; index < r->count; index++) {
        int64_t view = r->pixels[3 * index] - first;
        for (int term = 0; view >= 0 && view < count && term < POSE_TERMS; term++)
            sums[view][term] += r->terms[POSE_TERMS * index + term];
    }
    for (int64_t view = 0; view < count; view++)
        for (int term = 0; term < POSE_TERMS; term++)
            rays_store_gradient(r, first + view, term, sums[view][term]);
}

CPU_KERNEL(rays_backward, RaysArgs) {
#pragma omp parallel if (args->count * args->samples > 16384)
    {
#pragma omp for
        for (int64_t index = 0; index < args->count; index++) {
            double sums[6] = {0};
            if (!ray_has_view(args, index))
                gp_report(stream->reporter, index);
            for (int64_t sample = 0; sample < args->samples; sample++)
                ray_add_cotangent(args, index, sample, sums);
            ray_store_terms(args, index, sums);
        }
#pragma omp for nowait
        for (int64_t first = 0; first < args->views; first += VIEWS_A_TASK)
            sum_views(args, first, lesser(VIEWS_A_TASK, args->views - first));
    }
}
