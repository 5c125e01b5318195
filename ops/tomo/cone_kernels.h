/* The cone beam's kernels as private ops, which have no gradients; cone.c gives them those. */
#ifndef OPS_TOMO_CONE_KERNELS_H
#define OPS_TOMO_CONE_KERNELS_H

#include "tomo/cone.h"

#include "gradpipe_op.h"

typedef enum { CONE_PROJECT, CONE_BACKPROJECT, CONE_FDK, CONE_MAIN_AXES } ConeKernel;

/* Of the sizes, derivative and power in `sizes`. `data` is the volume or the projections; NULL for the main axes. */
gp_value *cone_kernel(ConeKernel kernel, const ConeArgs *sizes, gp_value *data, gp_value *geometry);

/* The same numbers as one setting of a private op. */
gp_value *cone_sizes_setting(gp_graph *graph, const ConeArgs *sizes);
ConeArgs cone_sizes_of(const gp_call *call, int setting);

#endif
