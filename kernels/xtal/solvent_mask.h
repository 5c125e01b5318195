/* The bulk-solvent mask. Distances are in float64, so that both back ends and precisions choose the same voxels. */
#ifndef KERNELS_SOLVENT_MASK_H
#define KERNELS_SOLVENT_MASK_H

#include "xtal/atoms.h"

enum { LARGEST_MASK_RADIUS = 20 }; /* angstroms */

typedef struct {
    Cell cell;
    int64_t grid[3], atoms, operators;
    double probe, shrink;
    const void *xyz, *radius; /* [atoms, 3], [atoms] */
    const int64_t *symops;
    uint8_t *covered; /* [grid]: the workspace */
    void *mask;       /* [grid] */
    gp_reporter reporter;
} SolventMaskArgs;

DECLARE_KERNEL(solvent_mask, SolventMaskArgs)

#endif
