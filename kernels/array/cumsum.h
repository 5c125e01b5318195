/* Running sums in 64 bits. A line is cut into chunks: each is summed, the sums are scanned, and each chunk is then
 * scanned from its start. The cut depends on the length alone. */
#ifndef KERNELS_CUMSUM_H
#define KERNELS_CUMSUM_H

#include "common/kernel.h"

typedef struct {
    gp_dtype dtype; /* int64, float32 or float64 */
    int64_t outer, length, inner;
    const void *in; /* [outer, length, inner] */
    void *out;
    void *workspace; /* a CumsumTotal for each task */
} CumsumArgs;

DECLARE_UNTYPED_KERNEL(cumsum, CumsumArgs)

typedef struct {
    double real;
    uint64_t integer;
} CumsumTotal;

GP_SHARED int64_t cumsum_chunk(const CumsumArgs *args) {
    int64_t chunk = 256;
    while (chunk * chunk < args->length)
        chunk *= 2;
    return chunk;
}

/* [outer, chunks, inner] */
GP_SHARED int64_t cumsum_tasks(const CumsumArgs *args) {
    return args->outer * divide_up(args->length, cumsum_chunk(args)) * args->inner;
}

/* Sums a chunk into the workspace; or, with `write`, scans it from what the workspace holds. */
GP_SHARED void cumsum_task(const CumsumArgs *args, int64_t task, bool write) {
    int64_t chunk = cumsum_chunk(args), chunks = divide_up(args->length, chunk);
    int64_t first = task / args->inner % chunks * chunk, outer = task / args->inner / chunks;
    CumsumTotal *kept = (CumsumTotal *)args->workspace + task, total = {0, 0};
    if (write)
        total = *kept;
    for (int64_t k = first; k < lesser(first + chunk, args->length); k++) {
        int64_t i = (outer * args->length + k) * args->inner + task % args->inner;
        if (args->dtype == GP_INT64)
            total.integer += ((const uint64_t *)args->in)[i];
        else
            total.real += args->dtype == GP_FLOAT32 ? ((const float *)args->in)[i] : ((const double *)args->in)[i];
        if (write && args->dtype == GP_INT64)
            ((uint64_t *)args->out)[i] = total.integer;
        else if (write && args->dtype == GP_FLOAT32)
            ((float *)args->out)[i] = (float)total.real;
        else if (write)
            ((double *)args->out)[i] = total.real;
    }
    *kept = total;
}

/* Replaces each chunk's sum, in one of the outer * inner lines, by the sum of the chunks before it. */
GP_SHARED void cumsum_line(const CumsumArgs *args, int64_t line) {
    int64_t chunks = divide_up(args->length, cumsum_chunk(args));
    CumsumTotal *totals =
        (CumsumTotal *)args->workspace + line / args->inner * chunks * args->inner + line % args->inner;
    CumsumTotal before = {0, 0};
    for (int64_t k = 0; k < chunks; k++) {
        CumsumTotal own = totals[k * args->inner];
        totals[k * args->inner] = before;
        before.real += own.real;
        before.integer += own.integer;
    }
}

#endif
