/* Linear interpolation across the elements of a line that are not finite. */
#ifndef KERNELS_FILL_GAPS_H
#define KERNELS_FILL_GAPS_H

#include "common/kernel.h"

typedef struct {
    int64_t outer, length, inner;
    int64_t widest;     /* a wider gap is left as it is */
    const void *values; /* [outer, length, inner] */
    void *filled;       /* the same */
} FillGapsArgs;

DECLARE_KERNEL(fill_gaps, FillGapsArgs)

#endif
