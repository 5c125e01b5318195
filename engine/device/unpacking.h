/* Gathering a batch from the rows that were read from a file. */
#ifndef DEVICE_UNPACKING_H
#define DEVICE_UNPACKING_H

#include "core/packing.h"

/* Rows lie in loads, each [outer, rows, inner]. This one is row `rank` of a load that `start` rows come before. */
typedef struct {
    int64_t start, rows, rank;
} PoolRow;

typedef struct {
    const void *pool;
    const PoolRow *rows; /* [count] */
    int64_t outer, count, inner;
    Packing packing;
    int64_t size; /* of an element of `out`, in bytes */
    void *out;    /* [outer, count, inner] */
} Unpacking;

/* Where in the pool a line of `out` starts, in elements. */
GP_SHARED int64_t unpacking_source(const Unpacking *u, int64_t line) {
    const PoolRow row = u->rows[line % u->count];
    return (row.start * u->outer + line / u->count * row.rows + row.rank) * u->inner;
}

#endif
