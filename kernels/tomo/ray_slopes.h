/* How the sum along each of Joseph's rays changes as the ray moves across the lines that it crosses. On a line it
 * takes low + f (high - low), so there are two slopes, both linear in the volume: the sum of high - low, and that of
 * high - low times the line's distance from the middle one. */
#ifndef KERNELS_RAY_SLOPES_H
#define KERNELS_RAY_SLOPES_H

#include "tomo/project.h"

/* `projections` holds the slopes, as [2, views, slices, detector]. Row shifts are ignored. The workspace is a View for
 * each view. */
DECLARE_KERNEL(ray_slopes, ProjectArgs)
DECLARE_KERNEL(ray_slopes_transposed, ProjectArgs)

#endif
