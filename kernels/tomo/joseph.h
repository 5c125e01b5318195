/* The geometry and indexing of Joseph's method that the CPU and CUDA projectors share. Positions are doubles:
 * in float32, a column index in the thousands would leave too few bits for the weights. */
#ifndef KERNELS_JOSEPH_H
#define KERNELS_JOSEPH_H

#include "tomo/project.h"

/* The arguments of a pass, with its workspace laid out. */
typedef struct {
    ProjectArgs p;
    ProjectLayout layout;
    View *views;
    int32_t *order;
    real *packed;
    real *unshifted; /* the projections themselves, if there are no shifts */
    double *parts;
} Pass;

static inline Pass begin_pass(const gp_stream *stream, const ProjectArgs *p, ProjectPass kind) {
    ProjectLayout layout = project_layout(stream->backend, sizeof(real), p, kind, p->shifts != NULL);
    char *base = (char *)p->workspace;
    Pass pass = {*p,
                 layout,
                 (View *)(base + layout.views),
                 (int32_t *)(base + layout.order),
                 (real *)(base + layout.packed),
                 (real *)(p->shifts ? base + layout.unshifted : p->projections),
                 (double *)(base + layout.parts)};
    return pass;
}

/* A view whose numbers could overflow an index is reported, and replaced by a harmless one. */
GP_SHARED View make_view(const ProjectArgs *p, int64_t a, gp_reporter reporter) {
    const real *shifts = (const real *)p->shifts;
    const double far = 1e8;
    double angle = ((const real *)p->angles)[a];
    double offset = p->centre ? (double)*(const real *)p->centre : 0.5 * (double)(p->detector - 1);
    double row = shifts ? shifts[2 * a] : 0;
    offset += shifts ? shifts[2 * a + 1] : 0;
    if (!(fabs(angle) < far && fabs(offset) < far && fabs(row) < far)) {
        gp_report(reporter, a);
        angle = offset = row = 0;
    }
    double c = cos(angle), s = sin(angle);
    View view = {offset - 0.5 * (double)(p->width - 1) * c + 0.5 * (double)(p->height - 1) * s,
                 -s,
                 c,
                 fmax(fabs(c), fabs(s)),
                 row - floor(row),
                 (int64_t)floor(row)};
    return view;
}

/* Row `z` of a view, or 0 off the detector. */
GP_SHARED real row_or_zero(const ProjectArgs *p, const real *rows, int64_t a, int64_t z, int64_t u) {
    return z >= 0 && z < p->slices ? rows[(a * p->slices + z) * p->detector + u] : 0;
}

/* What detector row z receives from the slices. */
GP_SHARED real shift_rows(const Pass *pass, int64_t a, int64_t z, int64_t u) {
    const View *view = &pass->views[a];
    real f = (real)view->row_fraction;
    return (1 - f) * row_or_zero(&pass->p, pass->unshifted, a, z - view->row_shift, u) +
           f * row_or_zero(&pass->p, pass->unshifted, a, z - view->row_shift - 1, u);
}

/* The transpose: what slice z receives from the detector's rows. */
GP_SHARED real unshift_rows(const Pass *pass, int64_t a, int64_t z, int64_t u) {
    const View *view = &pass->views[a];
    const real *rows = (const real *)pass->p.projections;
    real f = (real)view->row_fraction, lower = row_or_zero(&pass->p, rows, a, z + view->row_shift, u);
    return f == 0 ? lower : (1 - f) * lower + f * row_or_zero(&pass->p, rows, a, z + view->row_shift + 1, u);
}

/* The packed sinogram at column u, in [-1, detector]. It carries the 1/m of the weights. */
GP_SHARED real sinogram_entry(const Pass *pass, int64_t a, int64_t z, int64_t u) {
    bool inside = z < pass->p.slices && u >= 0 && u < pass->p.detector;
    return inside ? unshift_rows(pass, a, z, u) / (real)pass->views[a].reach : 0;
}

/* The packed volume at (i, j), which may lie in the border. */
GP_SHARED real volume_entry(const ProjectArgs *p, int64_t z, int64_t i, int64_t j) {
    bool inside = z < p->slices && i >= 0 && i < p->height && j >= 0 && j < p->width;
    return inside ? ((const real *)p->volume)[(z * p->height + i) * p->width + j] : 0;
}

/* A ray crosses the slice line by line: rows if it is steep, else columns. On line r it is at voxel
 * start + r slope, and interpolates between the two voxels on either side. */
typedef struct {
    bool steep;
    double start, slope;
    double pitch; /* detector columns per voxel along a line; signed */
    int64_t lines, length;
    int64_t line_stride, voxel_stride, first_voxel; /* in cells of the packed volume */
    int64_t group_stride;
} Ray;

GP_SHARED bool is_steep(const View *view) {
    return fabs(view->per_column) >= fabs(view->per_row);
}

GP_SHARED Ray make_ray(const Pass *pass, const View *view, int64_t u) {
    int64_t border = pass->layout.border, row = pass->p.width + 2 * border;
    Ray ray;
    ray.steep = is_steep(view);
    ray.pitch = ray.steep ? view->per_column : view->per_row;
    ray.start = ((double)u - view->origin) / ray.pitch;
    ray.slope = -(ray.steep ? view->per_row : view->per_column) / ray.pitch;
    ray.lines = ray.steep ? pass->p.height : pass->p.width;
    ray.length = ray.steep ? pass->p.width : pass->p.height;
    ray.line_stride = ray.steep ? row : 1;
    ray.voxel_stride = ray.steep ? 1 : row;
    ray.first_voxel = border * row + border;
    ray.group_stride = (pass->p.height + 2 * border) * row;
    return ray;
}

/* Splits a position into the index at or below it and the rest. False outside [-1, length). */
GP_SHARED bool locate(double position, int64_t length, int64_t *index, real *fraction) {
    double from_border = position + 1;
    *index = (int64_t)from_border - 1;
    *fraction = (real)(from_border - (double)(int64_t)from_border);
    return from_border >= 0 && *index < length;
}

GP_SHARED const real *ray_cell(const Pass *pass, const Ray *ray, int lanes, int64_t group, int64_t line,
                               int64_t voxel) {
    int64_t cell = group * ray->group_stride + ray->first_voxel + line * ray->line_stride + voxel * ray->voxel_stride;
    return (const real *)__builtin_assume_aligned(pass->packed + cell * lanes, 16);
}

/* Column u of view a, for one group of slices. `lanes` must be a constant. */
GP_SHARED void project_ray(const Pass *pass, int lanes, int64_t group, int64_t a, int64_t u) {
    Ray ray = make_ray(pass, &pass->views[a], u);
    real sum[CPU_LANES] = {0}, f;
    int64_t voxel;
    for (int64_t line = 0; line < ray.lines; line++) {
        if (!locate(ray.start + (double)line * ray.slope, ray.length, &voxel, &f))
            continue;
        const real *low = ray_cell(pass, &ray, lanes, group, line, voxel);
        const real *high = ray_cell(pass, &ray, lanes, group, line, voxel + 1);
        FOR_LANES (l, lanes)
            sum[l] += (1 - f) * low[l] + f * high[l];
    }
    real scale = (real)(1 / pass->views[a].reach);
    for (int l = 0; l < lanes; l++)
        if (group * lanes + l < pass->p.slices)
            pass->unshifted[(a * pass->p.slices + group * lanes + l) * pass->p.detector + u] = sum[l] * scale;
}

/* The weight of a column that is `distance` from where a voxel lands. */
GP_SHARED real footprint(real distance, real inverse_reach) {
    const real weight = 1 - distance * inverse_reach;
    return (weight + fabs(weight)) / 2; /* max(0, x) with no branch to mispredict */
}

/* Adds to sum[lanes] what a voxel that lands on `column` takes from a view's packed row. */
GP_SHARED void gather_columns(const real *row, int64_t detector, int lanes, double column, real inverse_reach,
                              real *sum) {
    int64_t u;
    real f;
    if (!locate(column, detector, &u, &f))
        return;
    const real near = footprint(f, inverse_reach), far = footprint(1 - f, inverse_reach);
    const real *low = (const real *)__builtin_assume_aligned(row + (u + 1) * lanes, 16);
    FOR_LANES (l, lanes)
        sum[l] += near * low[l] + far * low[lanes + l];
}

GP_SHARED real *sinogram_row(const Pass *pass, int lanes, int64_t group, int64_t a) {
    return pass->packed + (group * pass->p.views + a) * (pass->p.detector + 2) * lanes;
}

GP_SHARED void store_voxel(const ProjectArgs *p, int64_t z, int64_t i, int64_t j, real sum) {
    if (z >= p->slices)
        return;
    real *voxel = (real *)p->volume + (z * p->height + i) * p->width + j;
    *voxel = p->accumulate ? *voxel + sum : sum;
}

/* Adds one ray's share of the gradients by view a's angle, row shift and column shift. */
GP_SHARED void differentiate_ray(const Pass *pass, int64_t group, int64_t a, int64_t u, double sums[POSE_SUMS]) {
    const View *view = &pass->views[a];
    Ray ray = make_ray(pass, view, u);
    /* How fast a voxel's column changes with the angle, per voxel along a line and per line. */
    double along = ray.steep ? view->per_row : -view->per_column;
    double across = ray.steep ? -view->per_column : view->per_row;
    real value[NARROW_LANES] = {0}, by_column[NARROW_LANES] = {0}, by_angle[NARROW_LANES] = {0}, f;
    int64_t voxel;
    for (int64_t line = 0; line < ray.lines; line++) {
        double position = ray.start + (double)line * ray.slope;
        if (!locate(position, ray.length, &voxel, &f))
            continue;
        const real *low = ray_cell(pass, &ray, NARROW_LANES, group, line, voxel);
        const real *high = ray_cell(pass, &ray, NARROW_LANES, group, line, voxel + 1);
        real speed = (real)((position - 0.5 * (double)(ray.length - 1)) * along +
                            ((double)line - 0.5 * (double)(ray.lines - 1)) * across);
        FOR_LANES (l, NARROW_LANES) {
            value[l] += (1 - f) * low[l] + f * high[l];
            by_column[l] += high[l] - low[l];
            by_angle[l] += (high[l] - low[l]) * speed;
        }
    }
    const real *rows = (const real *)pass->p.projections;
    for (int l = 0; l < NARROW_LANES && group * NARROW_LANES + l < pass->p.slices; l++) {
        int64_t z = group * NARROW_LANES + l, row = z + view->row_shift;
        double cotangent = -unshift_rows(pass, a, z, u) / (view->reach * ray.pitch);
        sums[0] += cotangent * (by_angle[l] + value[l] * along);
        sums[1] += (row_or_zero(&pass->p, rows, a, row + 1, u) - row_or_zero(&pass->p, rows, a, row, u)) * value[l] /
                   view->reach;
        sums[2] += cotangent * by_column[l];
    }
}

/* Sums view a's parts into its first, and stores its gradients. */
GP_SHARED void finish_view_gradient(const Pass *pass, int64_t a) {
    double *sums = pass->parts + a * pass->layout.groups * POSE_SUMS;
    for (int64_t i = POSE_SUMS; i < pass->layout.groups * POSE_SUMS; i++)
        sums[i % POSE_SUMS] += sums[i];
    if (pass->p.angle_gradient)
        ((real *)pass->p.angle_gradient)[a] = (real)sums[0];
    for (int k = 0; k < 2 && pass->p.shift_gradient; k++)
        ((real *)pass->p.shift_gradient)[2 * a + k] = (real)sums[1 + k];
}

GP_SHARED void finish_centre_gradient(const Pass *pass) {
    double sum = 0;
    for (int64_t a = 0; a < pass->p.views; a++)
        sum += pass->parts[a * pass->layout.groups * POSE_SUMS + 2];
    *(real *)pass->p.centre_gradient = (real)sum;
}

#endif
