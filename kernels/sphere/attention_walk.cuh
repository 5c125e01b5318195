/* Where a warp of attention_tiles.cuh finds its points and their neighbours. It owns 16 neighbouring points of a ring.
 * They share each arc, 15 steps longer than their own, and the warp goes along it 8 points at a time.
 *
 * Operands are packed as [heads, rows, columns / 4, channels / 8, 4, 8]. Any four columns that differ modulo 4 then
 * fill the banks of the L1 cache, whether a product runs over channels or over neighbours. */
#ifndef KERNELS_ATTENTION_WALK_CUH
#define KERNELS_ATTENTION_WALK_CUH

#include "common/launch.cuh"
#include "sphere/attention.h"

namespace {

constexpr int OWNED = 16, VISITED = 8, RINGS = 4;

__host__ __device__ inline int packed_width(const Side &side) {
    return (side.columns + TILE_HALO + 3) / 4 * 4;
}

__host__ __device__ inline unsigned packed_points(const Side &side) {
    return side.rows * packed_width(side);
}

/* The place of a run of RUN channels in a head, counted in such runs. */
template <int RUN>
__device__ __forceinline__ unsigned run_place(unsigned point, unsigned run, int blocks) {
    constexpr unsigned IN_EIGHT = 8 / RUN;
    return (point / 4 * 2 * blocks + run / IN_EIGHT) * 4 * IN_EIGHT + point % 4 * IN_EIGHT + run % IN_EIGHT;
}

/* The neighbour in column n of a product. Each half of them differ modulo 4, and so do the even and the odd ones. */
__device__ __forceinline__ unsigned neighbour_at(unsigned n) {
    return n ^ n / 4;
}

/* A warp's points. Blocks count [rings from the poles inwards, heads, columns]. */
template <Pass PASS>
struct Tile {
    const AttentionArgs &a;
    const Side &own = PASS == TO_KEYS ? a.keys : a.queries, &other = PASS == TO_KEYS ? a.queries : a.keys;
    unsigned g = threadIdx.x % WARP / 4, t = threadIdx.x % 4;
    int head, row, first_column;

    __device__ explicit Tile(const AttentionArgs &args) : a(args) {
        unsigned across = unsigned(divide_up(own.columns, OWNED)), heads = unsigned(a.heads);
        first_column = blockIdx.x % across * OWNED;
        head = blockIdx.x / across % heads;
        row = polar_first(blockIdx.x / across / heads, int(divide_up(own.rows, RINGS))) * RINGS + threadIdx.x / WARP;
    }

    /* Of the points g and g + 8; those past the last repeat it. */
    __device__ int own_column(int half) const {
        return min(first_column + int(g) + 8 * half, own.columns - 1);
    }

    __device__ unsigned own_point(int half) const {
        return row * packed_width(own) + own_column(half);
    }

    __device__ bool owns(int half) const {
        return first_column + int(g) + 8 * half < own.columns;
    }
};

/* Eight neighbours. */
struct alignas(16) Visit {
    unsigned point;          /* the first, in its head */
    unsigned offset, length; /* its position along the first owned point's arc, and that arc's length */
    float log_weight;
};

/* Whether element i of a lane's share of a product is a pair of neighbours. */
template <Pass PASS>
__device__ __forceinline__ bool is_reached(const Tile<PASS> &tile, const Visit &visit, int i) {
    const unsigned ahead = neighbour_at(2 * tile.t + i % 2) * tile.other.step - (tile.g + i / 2 * 8) * tile.own.step;
    return visit.offset + ahead < visit.length;
}

/* Of the visits along up to 32 arcs, each lane plans one, from the `first` on. Returns how many remain from there.
 * Those past the last repeat it, but reach nothing. */
template <Pass PASS>
__device__ __forceinline__ int plan_visits(const Tile<PASS> &tile, int first_arc, int end_arc, int first, Visit *plan) {
    const int lane = threadIdx.x % WARP, position = tile.first_column * tile.own.step;
    const int last_position = (min(tile.first_column + OWNED, tile.own.columns) - 1) * tile.own.step;
    const Arc mine = tile.own.arcs[min(first_arc + lane, end_arc - 1)];
    const float log_weight = static_cast<const float *>(tile.a.log_weights)[PASS == TO_KEYS ? tile.row : mine.row];
    const Span span = arc_span(mine, position, last_position, tile.other.step);
    const int count = first_arc + lane < end_arc ? (span.end - span.first + VISITED - 1) / VISITED : 0;
    int end = count;
    for (int step = 1; step < WARP; step *= 2) {
        const int below = __shfl_up_sync(~0U, end, step);
        end += lane >= step ? below : 0;
    }
    const int total = __shfl_sync(~0U, end, WARP - 1), number = min(first + lane, total - 1);
    int arc = 0;
    for (int step = WARP / 2; step > 0; step /= 2)
        arc += __shfl_sync(~0U, end, arc + step - 1) <= number ? step : 0;
    const unsigned column = __shfl_sync(~0U, span.first - (end - count) * VISITED, arc) + number * VISITED;
    __syncwarp();
    const Arc along = {__shfl_sync(~0U, mine.row, arc), __shfl_sync(~0U, mine.start, arc),
                       __shfl_sync(~0U, mine.length, arc)};
    plan[lane] = {along.row * packed_width(tile.other) + column % tile.other.columns,
                  column * tile.other.step - position - along.start, first + lane < total ? unsigned(along.length) : 0,
                  __shfl_sync(~0U, log_weight, arc)};
    __syncwarp();
    return total - first;
}

/* Calls body(visits) for AT_ONCE visits at a time. */
template <int AT_ONCE, Pass PASS, class Body>
__device__ __forceinline__ void walk(const Tile<PASS> &tile, Body body) {
    __shared__ Visit plans[RINGS][WARP];
    Visit *plan = plans[threadIdx.x / WARP];
    for (int arc = tile.own.first[tile.row], first = 0; arc < tile.own.first[tile.row + 1];) {
        const int left = plan_visits(tile, arc, tile.own.first[tile.row + 1], first, plan);
        arc += left > WARP ? 0 : WARP;
        first = left > WARP ? first + WARP : 0;
#pragma unroll 1
        for (const Visit *visits = plan, *end = plan + min(left, WARP); visits < end; visits += AT_ONCE)
            body(visits);
    }
}

} // namespace

#endif
