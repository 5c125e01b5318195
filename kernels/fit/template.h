/* A model drawn about voxel 0, as Gaussians of one width or as balls; and the depth of each voxel within a mask. */
#ifndef KERNELS_FIT_TEMPLATE_H
#define KERNELS_FIT_TEMPLATE_H

#include "fit/grid.rtc.h"

enum { GAUSSIAN_REACH = 4 }; /* standard deviations */

typedef struct {
    Grid grid;
    int64_t atoms;
    double spacing, width; /* in angstroms; `width` is the Gaussians' standard deviation */
    const void *coords;    /* [atoms, 3] */
    const void *numbers;   /* [atoms]: the Gaussians' heights, or the balls' radii */
    const void *bound;     /* of the sum of the Gaussians' sizes, or of their derivatives' */
    void *volume;          /* [Z, Y, X]; going backward, its cotangent */
    int64_t *sums;         /* [Z, Y, X]: draw_gaussians' workspace */
    void *coords_gradient, *heights_gradient;
    gp_reporter reporter;
    struct {
        const void *coords, *heights; /* NULL if they stay */
    } directions[2];
} TemplateArgs;

DECLARE_KERNEL(draw_gaussians, TemplateArgs)
DECLARE_KERNEL(gaussian_gradients, TemplateArgs)
DECLARE_KERNEL(draw_balls, TemplateArgs)
/* The derivatives of the first two along a direction, and the volume's along both. */
DECLARE_KERNEL(draw_tangent, TemplateArgs)
DECLARE_KERNEL(gaussian_curvatures, TemplateArgs)
DECLARE_KERNEL(draw_second_tangent, TemplateArgs)

typedef struct {
    Grid grid;
    bool periodic;
    int axis;
    const void *mask;
    void *depth;
} DepthArgs;

DECLARE_KERNEL(mask_depth, DepthArgs)

#endif
