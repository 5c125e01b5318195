/* Adds values into the places that an index names. The index comes sorted, so each place gathers its own values
 * in a fixed order. */
#ifndef KERNELS_SCATTER_H
#define KERNELS_SCATTER_H

#include "common/kernel.h"

typedef struct {
    int64_t outer, count, places, inner;
    const void *values;    /* [outer, count, inner] */
    const int64_t *order;  /* [count]: the values, by place */
    const int64_t *starts; /* [places + 1]: where each place's values begin in `order` */
    void *sums;            /* [outer, places, inner] */
} ScatterArgs;

DECLARE_KERNEL(scatter_add, ScatterArgs)

#ifdef REAL_BITS
/* One worker's share of an element of `sums`. */
GP_SHARED double scatter_share(const ScatterArgs *args, int64_t element, int worker, int workers) {
    int64_t place = element / args->inner % args->places, outer = element / args->inner / args->places;
    const real *values = (const real *)args->values + outer * args->count * args->inner + element % args->inner;
    double sum = 0;
    for (int64_t k = args->starts[place] + worker; k < args->starts[place + 1]; k += workers)
        sum += values[args->order[k] * args->inner];
    return sum;
}
#endif
#endif
