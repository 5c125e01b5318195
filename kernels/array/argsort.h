/* The stable order of each line along an axis, with NaN last; and the way back from that order. */
#ifndef KERNELS_ARGSORT_H
#define KERNELS_ARGSORT_H

#include "common/kernel.h"

/* All arrays are [outer, length, inner]. */
typedef struct {
    gp_dtype dtype; /* any real one but bool */
    int64_t outer, length, inner;
    void *values;    /* argsort reads them, and unsort writes them */
    void *sorted;    /* the reverse */
    int64_t *order;  /* likewise */
    void *workspace; /* argsort_workspace bytes */
} ArgsortArgs;

DECLARE_UNTYPED_KERNEL(argsort, ArgsortArgs)
DECLARE_UNTYPED_KERNEL(unsort, ArgsortArgs)

enum {
    SORT_LANES = 16,        /* neighbouring lines that a CPU thread takes together, as they share cache lines */
    SORT_WORKERS = 256,     /* the most CPU threads that have room in the workspace */
    LONGEST_COUNTED = 64,   /* lines that are quicker to sort by comparing each pair */
    LONGEST_IN_BLOCK = 8192 /* lines of 32-bit elements that one GPU block sorts */
};

typedef struct {
    uint64_t key;
    int64_t place;
} SortEntry;

GP_SHARED int64_t sort_tiles(const ArgsortArgs *args) {
    return args->outer * divide_up(args->inner, SORT_LANES);
}

/* A tile's lines, and one spare. */
GP_SHARED int64_t sort_entries_per_worker(const ArgsortArgs *args) {
    return (lesser(args->inner, SORT_LANES) + 1) * args->length;
}

/* The GPU's sort of all lines at once has two arrays of keys and two of places, then its tables. */
GP_SHARED int64_t argsort_array_bytes(const ArgsortArgs *args) {
    return round_up(8 * args->outer * args->length * args->inner, 256);
}

GP_SHARED int64_t argsort_table_bytes(const ArgsortArgs *args) {
    return (4 << 20) + argsort_array_bytes(args) / 4;
}

GP_SHARED bool sorts_in_blocks(const ArgsortArgs *args) {
    return gp_dtype_size(args->dtype) == 4 && args->length <= LONGEST_IN_BLOCK;
}

static inline int64_t argsort_workspace(gp_backend backend, const ArgsortArgs *args) {
    if (backend == GP_CPU)
        return lesser(sort_tiles(args), SORT_WORKERS) * sort_entries_per_worker(args) * (int64_t)sizeof(SortEntry);
    if (args->length <= LONGEST_COUNTED || sorts_in_blocks(args))
        return 0;
    return 4 * argsort_array_bytes(args) + argsort_table_bytes(args);
}

/* An unsigned number that sorts as element i does, and has no more bits. */
GP_SHARED uint64_t sort_key(const ArgsortArgs *args, int64_t i) {
    const bool narrow = args->dtype == GP_INT32 || args->dtype == GP_FLOAT32;
    const uint64_t all = narrow ? UINT32_MAX : UINT64_MAX;
    const uint64_t sign = all / 2 + 1;
    const uint64_t infinity = narrow ? 0x7f800000 : 0x7ff0000000000000;
    const uint64_t bits = narrow ? ((const uint32_t *)args->values)[i] : ((const uint64_t *)args->values)[i];
    if (!gp_is_inexact(args->dtype))
        return bits ^ sign;
    return (bits & ~sign) > infinity ? all : bits > sign ? all ^ bits : bits | sign;
}

GP_SHARED void sort_copy(gp_dtype dtype, void *to, int64_t to_index, const void *from, int64_t from_index) {
    if (dtype == GP_INT32 || dtype == GP_FLOAT32)
        ((uint32_t *)to)[to_index] = ((const uint32_t *)from)[from_index];
    else
        ((uint64_t *)to)[to_index] = ((const uint64_t *)from)[from_index];
}

#endif
