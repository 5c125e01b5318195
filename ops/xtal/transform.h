/* The Fourier transform between a real grid and a list of reflections, and its adjoint. */
#ifndef OPS_XTAL_TRANSFORM_H
#define OPS_XTAL_TRANSFORM_H

#include "xtal/arguments.h"

/* From [..., nx, ny, nz] to [..., H]: the sum over operators and voxels of density exp(2 pi i h . (R x + t)). */
gp_value *transform_to_reflections(gp_value *density, gp_value *hkl, gp_value *symops);
gp_value *transform_to_grid(gp_value *f, gp_value *hkl, gp_value *symops, const int64_t grid[3]);

#endif
