/* The sum of a periodic grid's images under maps of its voxels onto themselves. */
#ifndef KERNELS_SYMMETRIZE_H
#define KERNELS_SYMMETRIZE_H

#include "xtal/cell.h"

typedef struct {
    int64_t members, grid[3], operators;
    const int32_t *maps; /* [operators, 3, 4]: a matrix beside a shift, in voxels; each row is reduced to its axis */
    const void *in;      /* [members, grid] */
    void *out;
} SymmetrizeArgs;

DECLARE_KERNEL(symmetrize, SymmetrizeArgs)

#endif
