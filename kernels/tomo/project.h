/* Parallel-beam projection by Joseph's method, its transpose, and its gradient by the geometry.
 *
 * All slices share their weights, so both directions first repack their input with `lanes` slices innermost
 * and a border of zeros, and then gather: no output is written twice. */
#ifndef KERNELS_PROJECT_H
#define KERNELS_PROJECT_H

#include "common/kernel.h"

typedef struct {
    int64_t slices, height, width, views, detector;
    const void *angles;                                      /* [views], radians */
    const void *shifts;                                      /* [views, 2] as (row, column), or NULL */
    const void *centre;                                      /* [1], or NULL */
    void *volume;                                            /* [slices, height, width] */
    void *projections;                                       /* [views, slices, detector] */
    bool accumulate;                                         /* backproject adds to the volume */
    void *angle_gradient, *shift_gradient, *centre_gradient; /* for pose_gradient; each may be NULL */
    void *workspace;
} ProjectArgs;

DECLARE_KERNEL(project, ProjectArgs)       /* volume -> projections */
DECLARE_KERNEL(backproject, ProjectArgs)   /* projections -> volume */
DECLARE_KERNEL(pose_gradient, ProjectArgs) /* of the sum of projections * project(volume) */

/* One view. Voxel (i, j) of a slice lands on column origin + i per_row + j per_column. */
typedef struct {
    double origin, per_row, per_column;
    double reach;        /* m = max(|cos|, |sin|): the half-width of a voxel's footprint */
    double row_fraction; /* slice z lands on row z + row_shift + row_fraction */
    int64_t row_shift;
} View;

typedef enum { PASS_PROJECT, PASS_BACKPROJECT, PASS_POSE } ProjectPass;

enum {
    NARROW_LANES = 4,
    CPU_LANES = 16,
    BUNDLE_LANES = 32,  /* a voxel of the tuned CUDA projector fills one cache line */
    BUNDLE_BORDER = 11, /* a bundle of eight rays can touch one voxel more of a line */
    POSE_SUMS = 3       /* angle, row shift, column shift */
};

typedef struct {
    bool tuned; /* the float32 CUDA path for deep volumes */
    int lanes, border;
    int64_t groups; /* of `lanes` slices */
    /* Byte offsets into the workspace. */
    int64_t views;  /* View [views] */
    int64_t order;  /* int32 [views + 1]: the views by slope, and how many are steep */
    int64_t packed; /* [groups, height + 2 border, width + 2 border, lanes], or [groups, views, detector + 2, lanes] */
    int64_t unshifted; /* the projections before their row shifts */
    int64_t parts;     /* double [views, groups, POSE_SUMS] */
    int64_t bytes;
} ProjectLayout;

static inline ProjectLayout project_layout(gp_backend backend, int64_t real_bytes, const ProjectArgs *p,
                                           ProjectPass pass, bool shifted) {
    ProjectLayout layout = {false, NARROW_LANES, 1, 0, 0, 0, 0, 0, 0, 0};
    bool deep = p->slices > 8;
    layout.tuned = backend == GP_CUDA && real_bytes == 4 && deep && pass != PASS_POSE;
    if (backend == GP_CPU && deep && pass != PASS_POSE)
        layout.lanes = CPU_LANES;
    if (layout.tuned && pass == PASS_PROJECT) {
        layout.lanes = BUNDLE_LANES;
        layout.border = BUNDLE_BORDER;
    }
    layout.groups = divide_up(p->slices, layout.lanes);

    int64_t cells = pass == PASS_BACKPROJECT ? p->views * (p->detector + 2)
                                             : (p->height + 2 * layout.border) * (p->width + 2 * layout.border);
    layout.views = carve(&layout.bytes, p->views * (int64_t)sizeof(View));
    layout.order = carve(&layout.bytes, (p->views + 1) * (int64_t)sizeof(int32_t));
    layout.packed = carve(&layout.bytes, layout.groups * cells * layout.lanes * real_bytes);
    if (pass == PASS_PROJECT && shifted)
        layout.unshifted = carve(&layout.bytes, p->views * p->slices * p->detector * real_bytes);
    if (pass == PASS_POSE)
        layout.parts = carve(&layout.bytes, p->views * layout.groups * POSE_SUMS * (int64_t)sizeof(double));
    return layout;
}

#endif
