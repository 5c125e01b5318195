#include "tomo/project_thin.h"

#include <string.h>

/* Both directions work on what fits a core's own cache, as the cores share the next one. */
enum { BUNDLE = 6 }; /* neighbouring views, whose rays of one column cross nearly the same voxels */
enum { TILE_ROWS = 8, TILE_COLUMNS = RUN }; /* voxels whose sums are kept over all the views */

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

GP_VECTORISED static void project_bundle(const Pass *pass, int64_t group, int64_t first_view) {
    const bool thin = pass->layout.lanes == NARROW_LANES;
    for (int64_t u = 0; u < pass->p.detector; u += thin ? RUN : 1) {
        for (int64_t a = first_view; a < lesser(first_view + BUNDLE, pass->p.views); a++) {
            if (thin)
                project_run(pass, group, a, u);
            else
                project_ray(pass, CPU_LANES, group, a, u);
        }
    }
}

CPU_KERNEL(project, ProjectArgs) {
    Pass pass = begin(stream, args, PASS_PROJECT);
    pack_volume(&pass);
    const int64_t bundles = divide_up(args->views, BUNDLE);
#pragma omp parallel for schedule(dynamic)
    for (int64_t task = 0; task < pass.layout.groups * bundles; task++)
        project_bundle(&pass, task / bundles, task % bundles * BUNDLE);
    if (!args->shifts)
        return;
#pragma omp parallel for
    for (int64_t row = 0; row < args->views * args->slices; row++)
        for (int64_t u = 0; u < args->detector; u++)
            ((real *)args->projections)[row * args->detector + u] =
                shift_rows(&pass, row / args->slices, row % args->slices, u);
}

GP_SHARED void backproject_tile(const Pass *pass, int lanes, int64_t group, int64_t top, int64_t left) {
    const int64_t rows = lesser(TILE_ROWS, pass->p.height - top), columns = lesser(TILE_COLUMNS, pass->p.width - left);
    const int64_t detector = pass->p.detector;
    real sums[TILE_ROWS][TILE_COLUMNS * CPU_LANES] = {0};
    for (int64_t a = 0; a < pass->p.views; a++) {
        const View view = pass->views[a];
        const real *row = sinogram_row(pass, lanes, group, a), inverse_reach = (real)(1 / view.reach);
        for (int64_t i = 0; i < rows; i++) {
            const double start = view.origin + (double)(top + i) * view.per_row + (double)left * view.per_column;
            if (lanes == NARROW_LANES)
                backproject_run(pass, group, a, start, (int)columns, sums[i]);
            else
                for (int64_t j = 0; j < columns; j++)
                    gather_columns(row, detector, lanes, start + (double)j * view.per_column, inverse_reach,
                                   sums[i] + j * lanes);
        }
    }
    for (int l = 0; l < lanes; l++)
        for (int64_t i = 0; i < rows; i++)
            for (int64_t j = 0; j < columns; j++)
                store_voxel(&pass->p, group * lanes + l, top + i, left + j, sums[i][j * lanes + l]);
}

GP_VECTORISED static void backproject_band(const Pass *pass, int64_t group, int64_t top) {
    for (int64_t left = 0; left < pass->p.width; left += TILE_COLUMNS) {
        if (pass->layout.lanes == CPU_LANES)
            backproject_tile(pass, CPU_LANES, group, top, left);
        else
            backproject_tile(pass, NARROW_LANES, group, top, left);
    }
}

CPU_KERNEL(backproject, ProjectArgs) {
    Pass pass = begin(stream, args, PASS_BACKPROJECT);
    pack_sinogram(&pass);
    const int64_t bands = divide_up(args->height, TILE_ROWS);
#pragma omp parallel for schedule(dynamic)
    for (int64_t task = 0; task < pass.layout.groups * bands; task++)
        backproject_band(&pass, task / bands, task % bands * TILE_ROWS);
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
