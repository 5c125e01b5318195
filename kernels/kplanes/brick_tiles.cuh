/* The three tiles of a brick, in a block's shared memory, eight channels at a time: their values, and their sums as
 * 32-bit integers on the brick's own scale. A sum that wraps around passes its carry to the plane's 64-bit sum, so any
 * number of terms add up exactly. */
#ifndef KERNELS_KPLANES_BRICK_TILES_CUH
#define KERNELS_KPLANES_BRICK_TILES_CUH

#include "kplanes/bricks.cuh"

constexpr int V = 4, HALVES = TILE_CHANNELS / V;
constexpr int NODE_BYTES = 4 * TILE_CHANNELS, QUAD_BYTES = CORNERS * NODE_BYTES;

/* Shared memory is [rows of quads, values or sums, planes, quads], and a quad is 2 x 2 nodes. To load or empty the
 * tiles, a warp takes a row. */
constexpr int TILE_SIDE = 32, ROW_QUADS = TILE_SIDE / 2, THREADS = ROW_QUADS * WARP;
constexpr int TO_NEXT_PLANE = ROW_QUADS * QUAD_BYTES, TO_SUMS = PLANES * TO_NEXT_PLANE, ROW_BYTES = 2 * TO_SUMS;

extern __shared__ __align__(QUAD_BYTES)
char tile_memory[];

/* A term is at most 2^TERM_BITS. A sum is stored plus BIAS, so one whose top bit is clear cannot wrap at the next. */
constexpr int TERM_BITS = 28;
constexpr unsigned BIAS = 1U << 30;

struct alignas(16) Channels {
    float at[V];
};

/* One launch: all the pieces, for `groups` times TILE_CHANNELS channels. */
struct BrickPass {
    KplanesArgs k;
    Bricks bricks;
    Sums sums; /* the planes' are [groups, 3 T, H W, TILE_CHANNELS] */
    float4 *pulls;
    int channel, groups;
};

struct Tile {
    int row, column;  /* its first node */
    unsigned largest; /* the bits of its values' greatest magnitude */
    float scale;      /* of its sums */
    int shift;        /* from that scale to the plane's */
    float plane_scale;
    Fixed *sums; /* the plane's */
};

/* What a block does between loading its tiles and emptying them. */
struct Turn {
    Piece piece; /* empty if no work is left */
    alignas(16) float matrix[9];
    int channel;
    float weight_scale;
    double bound; /* of the features' cotangent in the brick */
    Tile tiles[PLANES];
};

/* The first node of a brick on a side of `nodes`. Cells of the shorter side are wider, and straddle the bricks. */
static __device__ int first_node(const Bricks &bricks, unsigned brick, int axis, unsigned nodes) {
    const unsigned across = bricks.across, inner = axis == 0 ? across * across : axis == 1 ? across : 1;
    const unsigned cell = brick / inner % across * bricks.side;
    return nodes == bricks.nodes || cell == 0 ? cell : (cell - 1) * (nodes - 1) / (bricks.nodes - 1);
}

/* By one warp: the same piece's next channels, or else the next piece that no block has taken. */
static __device__ void prepare_turn(const BrickPass &pass, const Turn *last, Turn &turn) {
    const KplanesArgs &k = pass.k;
    const Bricks &bricks = pass.bricks;
    const int lane = threadIdx.x % WARP;
    const int group = last ? ((last->channel - pass.channel) / TILE_CHANNELS + 1) % pass.groups : 0;
    const int index = __shfl_sync(~0U, group == 0 && lane == 0 ? atomicAdd(bricks.taken, 1) : 0, 0);
    const Piece piece = group > 0 ? last->piece : index < bricks.most_pieces ? bricks.pieces[index] : Piece{};
    const float scale = fixed_scale(k, pass.sums.largest, piece.rotation, min(lane, PLANES));
    if (lane < 9)
        turn.matrix[lane] = static_cast<const float *>(k.rotations)[9 * piece.rotation + lane];
    if (lane < PLANES) {
        const int64_t plane = (group * k.rotation_count + piece.rotation) * PLANES + lane;
        Tile tile = {first_node(bricks, piece.brick, row_axis(lane), unsigned(k.height)),
                     first_node(bricks, piece.brick, column_axis(lane), unsigned(k.width))};
        tile.plane_scale = scale;
        tile.sums = pass.sums.planes + plane * k.height * k.width * TILE_CHANNELS;
        turn.tiles[lane] = tile;
    } else if (lane == PLANES) {
        turn.piece = piece;
        turn.channel = pass.channel + group * TILE_CHANNELS;
        turn.weight_scale = scale;
        turn.bound = __uint_as_float(bricks.largest[piece.rotation * bricks.count + piece.brick]) *
                     (k.weights ? pass.sums.largest[LARGEST_WEIGHT] : 1);
    }
}

/* The first `count` channels from `first` on, and zeros after them. If WHOLE, that is all of them or none. */
template <bool WHOLE>
static __device__ __forceinline__ Channels load_channels(const float *first, int count) {
    Channels channels = {};
    if (WHOLE && count > 0)
        reinterpret_cast<float4 &>(channels) = __ldg(reinterpret_cast<const float4 *>(first));
    for (int v = 0; !WHOLE && v < V; v++)
        channels.at[v] = v < count ? __ldg(first + v) : 0;
    return channels;
}

static __device__ __forceinline__ bool warp_has_row(const BrickPass &pass) {
    return threadIdx.x / WARP * 2 < pass.bricks.tile_height;
}

/* A thread's share of its warp's row, on the way from the planes to the tiles. */
struct RowValues {
    static constexpr int PARTS = CORNERS * HALVES, AT_ONCE = WARP / PARTS, ROUNDS = ROW_QUADS / AT_ONCE;
    Channels at[PLANES][ROUNDS];

    template <bool WHOLE>
    __device__ __forceinline__ void load(const BrickPass &pass, const Turn &turn) {
        const KplanesArgs &k = pass.k;
        const int height = int(k.height), width = int(k.width), channels = int(k.channels);
        const int lane = threadIdx.x % WARP, corner = lane % PARTS / HALVES, channel = turn.channel + lane % HALVES * V;
        const int row = min(threadIdx.x / WARP * 2, pass.bricks.tile_height - 2) + corner / 2;
        const int column = lane / PARTS * 2 + corner % 2;
#pragma unroll
        for (int p = 0; p < PLANES; p++) {
            const Tile &tile = turn.tiles[p];
            const int in_planes = (PLANES * turn.piece.rotation + p) * height + min(tile.row + row, height - 1);
            const float *nodes =
                static_cast<const float *>(k.planes) + int64_t(in_planes) * (width * channels) + channel;
            const int last = min(tile.column + pass.bricks.tile_width, width) - 1;
#pragma unroll
            for (int round = 0; round < ROUNDS; round++) {
                const int node = min(tile.column + column + 2 * AT_ONCE * round, last);
                at[p][round] = load_channels<WHOLE>(nodes + node * channels, channels - channel);
            }
        }
    }

    /* Also clears the row's sums. */
    __device__ __forceinline__ void store(Turn &turn) const {
#pragma unroll
        for (int p = 0; p < PLANES; p++) {
            char *values = tile_memory + threadIdx.x / WARP * ROW_BYTES + p * TO_NEXT_PLANE;
            float most = 0;
#pragma unroll
            for (int round = 0; round < ROUNDS; round++) {
                const int place = round * WARP + threadIdx.x % WARP;
                for (float value : at[p][round].at)
                    most = fmaxf(most, fabsf(value));
                reinterpret_cast<Channels *>(values)[place] = at[p][round];
                reinterpret_cast<uint4 *>(values + TO_SUMS)[place] = {BIAS, BIAS, BIAS, BIAS};
            }
            atomicMax(&turn.tiles[p].largest, __float_as_uint(most));
        }
    }
};

static __device__ __forceinline__ int exponent_of(double x) {
    return (__double2hiint(x) >> 20 & 0x7ff) - 1023;
}

/* If the plane's scale is NaN, so will its gradient be, whatever is added here. */
static __device__ __forceinline__ void choose_scale(Turn &turn, int p) {
    double bound = turn.bound;
    for (int other = 1; other < PLANES; other++)
        bound *= __uint_as_float(turn.tiles[(p + other) % PLANES].largest);
    Tile &tile = turn.tiles[p];
    const int of_plane = exponent_of(tile.plane_scale), exponent = min(TERM_BITS - 1 - exponent_of(bound), of_plane);
    tile.scale = ldexpf(1, exponent);
    tile.shift = (of_plane - exponent) & 63;
}

/* The plane's sum for the word at `place` bytes into the tiles. */
static __device__ __forceinline__ Fixed *plane_sum(const BrickPass &pass, const Tile &tile, unsigned place) {
    const unsigned corner = place % QUAD_BYTES / NODE_BYTES;
    const int row = tile.row + place / ROW_BYTES * 2 + corner / 2;
    const int column = tile.column + place % TO_NEXT_PLANE / QUAD_BYTES * 2 + corner % 2;
    return tile.sums + int64_t(row * int(pass.k.width) + column) * TILE_CHANNELS + place % NODE_BYTES / 4;
}

/* atomicAdd would first ask whether the sum is in global memory. */
static __device__ __forceinline__ void add_to_plane(Fixed *sum, int64_t amount, const Tile &tile) {
    asm volatile("{ .reg .pred p; setp.ne.s64 p, %2, 0; @p red.global.add.u64 [%0], %1; }" ::"l"(sum),
                 "l"(Fixed(amount) << tile.shift), "l"(amount));
}

/* Nodes beyond the plane's edge have received nothing, and so are passed over. */
static __device__ __forceinline__ void empty_row(const BrickPass &pass, const Turn &turn) {
    const unsigned warp = threadIdx.x / WARP, place = warp * ROW_BYTES + threadIdx.x % WARP * 4;
    for (int p = 0; p < PLANES; p++) {
        const Tile tile = turn.tiles[p];
        const unsigned *words = reinterpret_cast<unsigned *>(tile_memory + TO_SUMS + p * TO_NEXT_PLANE + place);
        Fixed *sum = plane_sum(pass, tile, place);
        int amounts[ROW_QUADS];
        for (int quad = 0; quad < ROW_QUADS; quad++)
            amounts[quad] = words[quad * WARP] - BIAS;
#pragma unroll
        for (int quad = 0; quad < ROW_QUADS; quad++)
            add_to_plane(sum + quad * 2 * TILE_CHANNELS, amounts[quad], tile);
    }
}

#endif
