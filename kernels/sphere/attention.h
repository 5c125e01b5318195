/* Neighbourhood attention with an online softmax; the weights are never stored.
 *
 * Every pass owns the points of one grid, and gathers from their neighbours on the other: the forward pass and the
 * query's gradient own queries, and the gradients of key and value own keys. Logits are in base 2. */
#ifndef KERNELS_ATTENTION_H
#define KERNELS_ATTENTION_H

#include "common/kernel.h"

/* Positions count the columns of the finer grid. A point at position p meets the points of the other grid's `row`
 * at positions [p + start, p + start + length), round the ring. 0 <= start < the finer grid's columns. */
typedef struct {
    int32_t row, start, length;
} Arc;

/* One of the two grids. */
typedef struct {
    int rows, columns;
    int step;             /* positions between its columns */
    const int32_t *first; /* [rows + 1]: each row's arcs */
    const Arc *arcs;
} Side;

typedef enum { QUERY, KEY, VALUE, COTANGENT, OPERANDS } Operand;

typedef struct {
    int64_t heads;                    /* of the whole batch */
    int key_channels, value_channels; /* of one head */
    double scale;
    Side queries, keys;
    const void *log_weights; /* [keys.rows], base 2 */

    const void *fields[OPERANDS]; /* [heads, channels, rows, columns]: going forward the first three, then the last */
    void *packed[OPERANDS];       /* packed_size reals each. The forward pass leaves its three for the backward pass */
    void *output;                 /* like the cotangent */
    void *log_sums;               /* [heads, queries.rows, queries.columns]: of the softmax */
    void *statistics;             /* statistics_size reals: each query's log sum, and its cotangent . output */
    void *gradients[COTANGENT];   /* NULL if not wanted */
} AttentionArgs;

DECLARE_KERNEL(attend, AttentionArgs)
DECLARE_KERNEL(attend_backward, AttentionArgs)

/* A packed ring ends with its first columns again, so that no load has to wrap. */
enum { LANE_HALO = 16, TILE_HALO = 8 };
enum { CHANNEL_BLOCK = 16, MOST_BLOCKS = 4 }; /* tensor cores take a head as 1, 2, or a multiple of 4 blocks */

GP_SHARED const Side *side_of(const AttentionArgs *a, int operand) {
    return operand == QUERY || operand == COTANGENT ? &a->queries : &a->keys;
}

GP_SHARED int channels_of(const AttentionArgs *a, int operand) {
    return operand == QUERY || operand == KEY ? a->key_channels : a->value_channels;
}

GP_SHARED int channel_blocks(const AttentionArgs *a) {
    int64_t blocks = divide_up(greater(a->key_channels, a->value_channels), CHANNEL_BLOCK);
    return (int)(blocks <= 2 ? blocks : round_up(blocks, MOST_BLOCKS));
}

/* The columns of the coarser grid. The finer one's fall into `phases` sets of as many. */
GP_SHARED int period(const AttentionArgs *a) {
    return (int)lesser(a->queries.columns, a->keys.columns);
}

GP_SHARED int phases(const AttentionArgs *a, const Side *side) {
    return side == &a->queries ? a->keys.step : a->queries.step;
}

/* The reals of one channel, in either layout. */
GP_SHARED int64_t plane_size(const AttentionArgs *a, const Side *side) {
    return a->heads * side->rows * (side->columns + phases(a, side) * LANE_HALO);
}

/* It holds the layout of either back end. */
GP_SHARED int64_t packed_size(const AttentionArgs *a, int operand, bool on_tensor_cores) {
    return plane_size(a, side_of(a, operand)) *
           (on_tensor_cores ? channel_blocks(a) * CHANNEL_BLOCK : channels_of(a, operand));
}

GP_SHARED int64_t statistics_size(const AttentionArgs *a) {
    return 2 * plane_size(a, &a->queries);
}

/* Heads of a channel or two would be mostly padding. */
GP_SHARED bool suits_tiles(const AttentionArgs *a) {
    return greater(a->key_channels, a->value_channels) > 4;
}

#ifdef REAL_BITS

typedef enum { FORWARD, TO_QUERIES, TO_KEYS } Pass;

/* What a pass calls the operands: logits are own_first . other_first, and their cotangents come from the seconds. */
typedef struct {
    Operand own_first, own_second, other_first, other_second;
} Roles;

GP_SHARED Roles roles_of(Pass pass) {
    Roles of_queries = {QUERY, COTANGENT, KEY, VALUE}, of_keys = {KEY, VALUE, QUERY, COTANGENT};
    return pass == TO_KEYS ? of_keys : of_queries;
}

/* The other grid's columns [first, end), not yet wrapped, that an arc gives to any of a run of own columns. */
typedef struct {
    int first, end;
} Span;

GP_SHARED Span arc_span(Arc arc, int first_position, int last_position, unsigned step) {
    Span span = {(int)((unsigned)(first_position + arc.start + (int)step - 1) / step),
                 (int)((unsigned)(last_position + arc.start + arc.length - 1) / step) + 1};
    return span;
}

/* The n-th of `count` rows, from the poles inwards: the longest work comes first. */
GP_SHARED int polar_first(int n, int count) {
    return n % 2 ? count - 1 - n / 2 : n / 2;
}

#endif
#endif
