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
    const void *bound;     /* of the sum of the heights' sizes */
    void *volume;          /* [Z, Y, X]; going backward, its cotangent */
    int64_t *sums;         /* [Z, Y, X]: draw_gaussians' workspace */
    void *coords_gradient, *heights_gradient;
    gp_reporter reporter;
} TemplateArgs;

DECLARE_KERNEL(draw_gaussians, TemplateArgs)
DECLARE_KERNEL(gaussian_gradients, TemplateArgs)
DECLARE_KERNEL(draw_balls, TemplateArgs)

typedef struct {
    Grid grid;
    bool periodic;
    int axis;
    const void *mask;
    void *depth;
} DepthArgs;

DECLARE_KERNEL(mask_depth, DepthArgs)

#endif
