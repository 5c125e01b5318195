/* Each rotation's space is cut into bricks. All the points of a brick fall on one small tile of each plane, so a
 * block can sum what they give in shared memory, and add to the planes once. This is for float32 alone. */
#ifndef KERNELS_KPLANES_BRICKS_CUH
#define KERNELS_KPLANES_BRICKS_CUH

#include "kplanes/fixed_point.cuh"

constexpr int TILE_CHANNELS = 8;

/* Pieces are large, to repay their tiles, as long as there are enough to share out evenly. */
constexpr int LARGEST_PIECE = 8192, FEW_PIECES = 512;

/* What one block takes: some or all of a brick's points. */
struct alignas(16) Piece {
    int rotation, brick;
    int first, count; /* in `order` */
};

struct Bricks {
    int count, across;           /* of a rotation, and along one axis; 0 if bricks would not pay */
    int nodes, side;             /* of a plane's longer side; a brick's cells along that */
    float per_cell;              /* 1 / side */
    int tile_height, tile_width; /* in nodes; even */
    int piece, most_pieces;      /* the most points of one; and their number, of which the last may be empty */
    unsigned *magnitudes;        /* [B]: the bits of each point's largest cotangent */
    unsigned *largest;           /* [T, count]: the same of each brick */
    int *span_counts;            /* [T, spans, count]: a span's points in a brick; then those of the spans before it */
    int *starts;                 /* [T, count]: a brick's points; then its place in `order` */
    int *order;                  /* the points that have a cotangent: by rotation, by brick, and then ascending */
    Piece *pieces;
    int *taken; /* how many of those a launch has begun */
};

/* The sort and the scatter must agree on a point's cell, so the compiler has no say in how this rounds. */
static __device__ __forceinline__ float turned_coordinate(const float *matrix, int axis, float3 point) {
    const float *row = matrix + 3 * axis;
    return __fmaf_rn(row[2], point.z, __fmaf_rn(row[0], point.x, __fmul_rn(row[1], point.y)));
}

/* A coordinate as a number of cells from the first node. */
static __device__ __forceinline__ float node_index(float coordinate, int nodes) {
    return __fmul_rn(coordinate + 1, float(nodes - 1) / 2);
}

/* NaN falls in the first cell. */
static __device__ __forceinline__ int lower_node(float index, int nodes) {
    return min(__float2uint_rz(index), unsigned(nodes - 2));
}

template <int LANES>
static __device__ __forceinline__ unsigned lanes_max(unsigned x) {
    for (int offset = LANES / 2; offset > 0; offset /= 2)
        x = max(x, __shfl_xor_sync(~0U, x, offset));
    return x;
}

Bricks bricks_for(const gp_stream *stream, const KplanesArgs &k, const KplanesLayout &layout);

/* Also finds the cotangent's largest magnitude, and clears the pulls of the points that it leaves out. */
void sort_into_bricks(const gp_stream *stream, const KplanesArgs &k, const Bricks &bricks, double *largest,
                      float4 *pulls);

void scatter_by_bricks(const gp_stream *stream, const KplanesArgs &k, const Bricks &bricks, const Sums &sums,
                       float4 *pulls);

#endif
