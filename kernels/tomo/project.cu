/* The CUDA launchers, and the general kernels that serve float64 and shallow volumes. */
#include "common/launch.cuh"
#include "tomo/joseph.h"
#if REAL_BITS == 32
#include "tomo/backproject_tiles.cuh"
#include "tomo/project_bundles.cuh"
#endif

namespace {

struct alignas(16) Cell {
    real lane[NARROW_LANES];
};

} // namespace

static Pass begin(const gp_stream *stream, const ProjectArgs *args, ProjectPass kind) {
    Pass pass = begin_pass(stream, args, kind);
    gp_reporter reporter = stream->reporter;
    for_each(stream, args->views, [=] __device__(int64_t a) { pass.views[a] = make_view(&pass.p, a, reporter); });
    return pass;
}

static void pack_volume(const gp_stream *stream, const Pass &pass) {
    int64_t rows = pass.p.height + 2, columns = pass.p.width + 2;
    for_each(stream, pass.layout.groups * rows * columns, [=] __device__(int64_t index) {
        int64_t row = index / columns;
        Cell cell;
        FOR_LANES (l, NARROW_LANES)
            cell.lane[l] = volume_entry(&pass.p, row / rows * NARROW_LANES + l, row % rows - 1, index % columns - 1);
        reinterpret_cast<Cell *>(pass.packed)[index] = cell;
    });
}

/* One block for each view and group. It undoes the row shift, and applies the 1/m of the weights. */
static __global__ void pack_sinogram(Pass pass) {
    int64_t a = blockIdx.x % unsigned(pass.p.views), group = blockIdx.x / unsigned(pass.p.views);
    Cell *row = reinterpret_cast<Cell *>(sinogram_row(&pass, NARROW_LANES, group, a));
    const View view = pass.views[a];
    const int detector = int(pass.p.detector);
    const real upper = real(view.row_fraction / view.reach), lower = real((1 - view.row_fraction) / view.reach);
    const int64_t first = group * NARROW_LANES + view.row_shift;
    const real *rows = static_cast<const real *>(pass.p.projections) + (a * pass.p.slices + first) * detector;
    bool used[NARROW_LANES + 1];
    FOR_LANES (l, NARROW_LANES + 1)
        used[l] = first + l >= 0 && first + l < pass.p.slices && (l < NARROW_LANES || upper != 0);
#pragma unroll 2
    for (int u = threadIdx.x; u < detector; u += blockDim.x) {
        real values[NARROW_LANES + 1];
        FOR_LANES (l, NARROW_LANES + 1)
            values[l] = used[l] ? __ldg(rows + l * detector + u) : 0;
        Cell cell;
        FOR_LANES (l, NARROW_LANES)
            cell.lane[l] = upper != 0 ? lower * values[l] + upper * values[l + 1] : lower * values[l];
        row[u + 1] = cell;
    }
    if (threadIdx.x < 2)
        row[threadIdx.x * (detector + 1)] = {};
}

static void project_rays(const gp_stream *stream, const Pass &pass) {
#if REAL_BITS == 32
    if (pass.layout.tuned)
        return project_bundles(stream, pass);
#endif
    pack_volume(stream, pass);
    for_each(stream, pass.layout.groups * pass.p.views * pass.p.detector, [=] __device__(int64_t index) {
        int64_t row = index / pass.p.detector;
        project_ray(&pass, NARROW_LANES, row / pass.p.views, row % pass.p.views, index % pass.p.detector);
    });
}

CUDA_KERNEL(project, ProjectArgs) {
    Pass pass = begin(stream, args, PASS_PROJECT);
    project_rays(stream, pass);
    if (!args->shifts)
        return;
    for_each(stream, args->views * args->slices * args->detector, [=] __device__(int64_t index) {
        int64_t row = index / pass.p.detector;
        static_cast<real *>(pass.p.projections)[index] =
            shift_rows(&pass, row / pass.p.slices, row % pass.p.slices, index % pass.p.detector);
    });
}

CUDA_KERNEL(backproject, ProjectArgs) {
    Pass pass = begin(stream, args, PASS_BACKPROJECT);
    pack_sinogram<<<unsigned(pass.layout.groups * args->views), 128, 0, cuda_stream(stream)>>>(pass);
#if REAL_BITS == 32
    if (pass.layout.tuned)
        return backproject_tiles(stream, pass);
#endif
    for_each(stream, pass.layout.groups * args->height * args->width, [=] __device__(int64_t index) {
        int64_t j = index % pass.p.width, i = index / pass.p.width % pass.p.height;
        int64_t group = index / pass.p.width / pass.p.height;
        real sum[NARROW_LANES] = {};
        for (int64_t a = 0; a < pass.p.views; a++) {
            const View &view = pass.views[a];
            gather_columns(sinogram_row(&pass, NARROW_LANES, group, a), pass.p.detector, NARROW_LANES,
                           view.origin + double(i) * view.per_row + double(j) * view.per_column, 1 / real(view.reach),
                           sum);
        }
        FOR_LANES (l, NARROW_LANES)
            store_voxel(&pass.p, group * NARROW_LANES + l, i, j, sum[l]);
    });
}

/* One block for each view and group. */
static __global__ void differentiate_views(Pass pass) {
    int64_t a = blockIdx.x % pass.p.views, group = blockIdx.x / pass.p.views;
    double sums[POSE_SUMS] = {};
    for (int64_t u = threadIdx.x; u < pass.p.detector; u += blockDim.x)
        differentiate_ray(&pass, group, a, u, sums);
    for (int k = 0; k < POSE_SUMS; k++) {
        double sum = block_sum(sums[k]);
        if (threadIdx.x == 0)
            pass.parts[(a * pass.layout.groups + group) * POSE_SUMS + k] = sum;
    }
}

CUDA_KERNEL(pose_gradient, ProjectArgs) {
    Pass pass = begin(stream, args, PASS_POSE);
    pack_volume(stream, pass);
    differentiate_views<<<unsigned(args->views * pass.layout.groups), BLOCK, 0, cuda_stream(stream)>>>(pass);
    for_each(stream, args->views, [=] __device__(int64_t a) { finish_view_gradient(&pass, a); });
    if (args->centre_gradient)
        for_each(stream, 1, [=] __device__(int64_t) { finish_centre_gradient(&pass); });
}
