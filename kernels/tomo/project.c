#include "tomo/joseph.h"

#include <string.h>

enum { RUN = 256 }; /* voxels of a row that the back-projector keeps in cache over all the views */

static Pass begin(const gp_stream *stream, const ProjectArgs *args, ProjectPass kind) {
    Pass pass = begin_pass(stream, args, kind);
    for (int64_t a = 0; a < args->views; a++)
        pass.views[a] = make_view(args, a, stream->reporter);
    return pass;
}

static void pack_volume(const Pass *pass) {
    int64_t rows = pass->p.height + 2, columns = pass->p.width + 2, lanes = pass->layout.lanes;
#pragma omp parallel for
    for (int64_t row = 0; row < pass->layout.groups * rows; row++)
        for (int64_t j = 0; j < columns; j++)
            for (int64_t l = 0; l < lanes; l++)
                pass->packed[(row * columns + j) * lanes + l] =
                    volume_entry(&pass->p, row / rows * lanes + l, row % rows - 1, j - 1);
}

static void pack_sinogram(const Pass *pass) {
    int64_t views = pass->p.views, columns = pass->p.detector + 2, lanes = pass->layout.lanes;
#pragma omp parallel for
    for (int64_t row = 0; row < pass->layout.groups * views; row++)
        for (int64_t u = 0; u < columns; u++)
            for (int64_t l = 0; l < lanes; l++)
                pass->packed[(row * columns + u) * lanes + l] =
                    sinogram_entry(pass, row % views, row / views * lanes + l, u - 1);
}

GP_VECTORISED static void project_view(const Pass *pass, int64_t group, int64_t a) {
    for (int64_t u = 0; u < pass->p.detector; u++) {
        if (pass->layout.lanes == CPU_LANES)
            project_ray(pass, CPU_LANES, group, a, u);
        else
            project_ray(pass, NARROW_LANES, group, a, u);
    }
}

CPU_KERNEL(project, ProjectArgs) {
    Pass pass = begin(stream, args, PASS_PROJECT);
    pack_volume(&pass);
#pragma omp parallel for schedule(dynamic)
    for (int64_t task = 0; task < pass.layout.groups * args->views; task++)
        project_view(&pass, task / args->views, task % args->views);
    if (!args->shifts)
        return;
#pragma omp parallel for
    for (int64_t row = 0; row < args->views * args->slices; row++)
        for (int64_t u = 0; u < args->detector; u++)
            ((real *)args->projections)[row * args->detector + u] =
                shift_rows(&pass, row / args->slices, row % args->slices, u);
}

GP_SHARED void backproject_run(const Pass *pass, int lanes, int64_t group, int64_t i, int64_t first) {
    int64_t count = lesser(RUN, pass->p.width - first), detector = pass->p.detector;
    real sums[RUN * CPU_LANES];
    memset(sums, 0, (size_t)(count * lanes) * sizeof(real));
    for (int64_t a = 0; a < pass->p.views; a++) {
        View view = pass->views[a];
        const real *row = sinogram_row(pass, lanes, group, a);
        double start = view.origin + (double)i * view.per_row + (double)first * view.per_column;
        real inverse_reach = (real)(1 / view.reach);
        for (int64_t j = 0; j < count; j++)
            gather_columns(row, detector, lanes, start + (double)j * view.per_column, inverse_reach, sums + j * lanes);
    }
    for (int l = 0; l < lanes; l++)
        for (int64_t j = 0; j < count; j++)
            store_voxel(&pass->p, group * lanes + l, i, first + j, sums[j * lanes + l]);
}

GP_VECTORISED static void backproject_row(const Pass *pass, int64_t group, int64_t i) {
    for (int64_t first = 0; first < pass->p.width; first += RUN) {
        if (pass->layout.lanes == CPU_LANES)
            backproject_run(pass, CPU_LANES, group, i, first);
        else
            backproject_run(pass, NARROW_LANES, group, i, first);
    }
}

CPU_KERNEL(backproject, ProjectArgs) {
    Pass pass = begin(stream, args, PASS_BACKPROJECT);
    pack_sinogram(&pass);
#pragma omp parallel for schedule(dynamic, 4)
    for (int64_t task = 0; task < pass.layout.groups * args->height; task++)
        backproject_row(&pass, task / args->height, task % args->height);
}

GP_VECTORISED static void differentiate_view(const Pass *pass, int64_t group, int64_t a) {
    double sums[POSE_SUMS] = {0};
    for (int64_t u = 0; u < pass->p.detector; u++)
        differentiate_ray(pass, group, a, u, sums);
    memcpy(pass->parts + (a * pass->layout.groups + group) * POSE_SUMS, sums, sizeof sums);
}

CPU_KERNEL(pose_gradient, ProjectArgs) {
    Pass pass = begin(stream, args, PASS_POSE);
    pack_volume(&pass);
#pragma omp parallel for schedule(dynamic)
    for (int64_t task = 0; task < pass.layout.groups * args->views; task++)
        differentiate_view(&pass, task / args->views, task % args->views);
    for (int64_t a = 0; a < args->views; a++)
        finish_view_gradient(&pass, a);
    if (args->centre_gradient)
        finish_centre_gradient(&pass);
}
