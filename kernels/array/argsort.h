/* The stable order of each row, with NaN last. */
#ifndef KERNELS_ARGSORT_H
#define KERNELS_ARGSORT_H

#include "common/kernel.h"

#include <string.h>

typedef struct {
    gp_dtype dtype; /* any real one but bool */
    int64_t rows, length;
    const void *values; /* [rows, length] */
    int64_t *order;     /* [rows, length] */
    void *workspace;    /* argsort_workspace bytes */
} ArgsortArgs;

DECLARE_UNTYPED_KERNEL(argsort, ArgsortArgs)

/* Two arrays of keys and two of places, then the radix sort's tables. */
GP_SHARED int64_t argsort_array_bytes(const ArgsortArgs *args) {
    return round_up(8 * args->rows * args->length, 256);
}

GP_SHARED int64_t argsort_table_bytes(const ArgsortArgs *args) {
    return (4 << 20) + 2 * args->rows * args->length;
}

static inline int64_t argsort_workspace(gp_backend backend, const ArgsortArgs *args) {
    return 4 * argsort_array_bytes(args) + (backend == GP_CUDA ? argsort_table_bytes(args) : 0);
}

/* An unsigned number that sorts as element i does. */
GP_SHARED uint64_t sort_key(const ArgsortArgs *args, int64_t i) {
    const uint64_t sign = (uint64_t)1 << 63;
    if (!gp_is_inexact(args->dtype))
        return sign ^ (uint64_t)(args->dtype == GP_INT32 ? ((const int32_t *)args->values)[i]
                                                         : ((const int64_t *)args->values)[i]);
    double value = args->dtype == GP_FLOAT32 ? ((const float *)args->values)[i] : ((const double *)args->values)[i];
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return value != value ? UINT64_MAX : value < 0 ? ~bits : bits | sign;
}

#endif
