/* Functions of the modified Bessel functions I0 and I1 that stay finite for any argument, with their derivatives. */
#ifndef KERNELS_BESSEL_H
#define KERNELS_BESSEL_H

#include "common/kernel.h"

typedef enum {
    BESSEL_RATIO,     /* I1(x) / I0(x) */
    BESSEL_LOG_SCALED /* ln I0(x) - |x| */
} BesselKind;

typedef struct {
    BesselKind kind;
    int64_t count;
    const void *x;
    void *value, *slope;
} BesselArgs;

DECLARE_KERNEL(bessel, BesselArgs)
DECLARE_KERNEL(bessel_ratio_curvature, BesselArgs) /* as the value: the ratio's second derivative */

#endif
