/* The CPU's projector for volumes of few slices. These leave a vector nearly empty, and finding the weights would take
 * most of the time; so that is done for a run of neighbours at once. The sums are joseph.h's, in the same order. */
#ifndef KERNELS_PROJECT_THIN_H
#define KERNELS_PROJECT_THIN_H

#include "tomo/joseph.h"

enum { RUN = 32 };

/* `locate`, for positions that only rise or only fall. */
typedef struct {
    int first, end;           /* those that lie inside */
    int64_t base;             /* the least of their indices */
    int32_t cell[RUN];        /* an index less the base */
    real low[RUN], high[RUN]; /* the weights of that cell and of the next */
} LocatedRun;

GP_SHARED bool is_inside(double position, int64_t length) {
    return position + 1 >= 0 && position + 1 < (double)(length + 1);
}

/* Of the first `count` positions; the rest continue them. False if none is inside. */
GP_SHARED bool locate_run(LocatedRun *run, const double positions[RUN], int count, int64_t length) {
    int first = 0, end = count;
    if ((positions[0] < -2 && positions[count - 1] < -2) ||
        (positions[0] > (double)length && positions[count - 1] > (double)length))
        return false;
    while (first < end && !is_inside(positions[first], length))
        first++;
    while (first < end && !is_inside(positions[end - 1], length))
        end--;
    if (first == end)
        return false;
    run->first = first;
    run->end = end;
    run->base = lesser((int64_t)(positions[first] + 1), (int64_t)(positions[end - 1] + 1)) - 1;
    const double shift = (double)(run->base + 1);
    for (int k = 0; k < RUN; k++) {
        const double from_base = positions[k] + 1 - shift; /* exact, for those inside */
        run->cell[k] = (int32_t)from_base;
        run->high[k] = (real)(from_base - run->cell[k]);
        run->low[k] = 1 - run->high[k];
    }
    return true;
}

/* Index 0 is at `cells`, and the others `stride` reals apart. */
GP_SHARED void gather_run(const LocatedRun *run, const real *cells, int64_t stride, real *restrict sums) {
    cells += run->base * stride;
#pragma GCC unroll 4
    for (int64_t k = run->first; k < run->end; k++) {
        const real *cell = cells + run->cell[k] * stride;
        FOR_LANES (l, NARROW_LANES)
            sums[k * NARROW_LANES + l] += run->low[k] * cell[l] + run->high[k] * cell[stride + l];
    }
}

/* A run of view a's columns. */
GP_SHARED void project_run(const Pass *pass, int64_t group, int64_t a, int64_t left) {
    const View *view = &pass->views[a];
    const Ray ray = make_ray(pass, view, left);
    const int count = (int)lesser(RUN, pass->p.detector - left);
    double starts[RUN], positions[RUN];
    real sums[RUN * NARROW_LANES] = {0};
    for (int k = 0; k < RUN; k++)
        starts[k] = make_ray(pass, view, left + k).start;
    for (int64_t line = 0; line < ray.lines; line++) {
        LocatedRun run;
        for (int k = 0; k < RUN; k++)
            positions[k] = starts[k] + (double)line * ray.slope;
        if (locate_run(&run, positions, count, ray.length))
            gather_run(&run, ray_cell(pass, &ray, NARROW_LANES, group, line, 0), ray.voxel_stride * NARROW_LANES, sums);
    }
    const real scale = (real)(1 / view->reach);
    for (int64_t l = 0, z = group * NARROW_LANES; l < NARROW_LANES && z < pass->p.slices; l++, z++)
        for (int k = 0; k < count; k++)
            pass->unshifted[(a * pass->p.slices + z) * pass->p.detector + left + k] =
                sums[k * NARROW_LANES + l] * scale;
}

/* Adds what `count` voxels take from view a. The first lands on column `start`. */
GP_SHARED void backproject_run(const Pass *pass, int64_t group, int64_t a, double start, int count, real *sums) {
    const View *view = &pass->views[a];
    const real inverse_reach = (real)(1 / view->reach);
    double positions[RUN];
    LocatedRun run;
    for (int k = 0; k < RUN; k++)
        positions[k] = start + (double)k * view->per_column;
    if (!locate_run(&run, positions, count, pass->p.detector))
        return;
    for (int k = 0; k < RUN; k++) {
        const real f = run.high[k];
        run.low[k] = footprint(f, inverse_reach);
        run.high[k] = footprint(1 - f, inverse_reach);
    }
    gather_run(&run, sinogram_row(pass, NARROW_LANES, group, a) + NARROW_LANES, NARROW_LANES, sums);
}

#endif
