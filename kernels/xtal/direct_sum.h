/* Structure factors by the sum over atoms and operators, in float64: exact, and as slow as that implies. */
#ifndef KERNELS_DIRECT_SUM_H
#define KERNELS_DIRECT_SUM_H

#include "xtal/atoms.h"

typedef struct {
    Atoms atoms;
    const void *f_imag; /* [kinds], or NULL */
    Cell cell;
    int64_t reflections, operators;
    const int64_t *hkl, *symops;
    void *f; /* [members, reflections], complex; going backward, its cotangent */
    AtomParameters direction, second_direction;
} DirectSumArgs;

DECLARE_KERNEL(direct_sum, DirectSumArgs)
DECLARE_KERNEL(direct_sum_gradients, DirectSumArgs)
/* The derivatives of those two along the direction. */
DECLARE_KERNEL(direct_sum_tangent, DirectSumArgs)
DECLARE_KERNEL(direct_sum_curvature, DirectSumArgs)
DECLARE_KERNEL(direct_sum_second_tangent, DirectSumArgs) /* of f, along both directions */

#endif
