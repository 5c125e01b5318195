/* Attention as banded tiles on tensor cores, masking what a point does not reach. A block's warps own neighbouring
 * rings, so they find each other's loads in the L1 cache and never wait for each other. The registers leave room for
 * few warps, so each takes several visits at once, whose products do not depend on each other. */
#ifndef KERNELS_ATTENTION_TILES_CUH
#define KERNELS_ATTENTION_TILES_CUH

#include "common/exp2.h"
#include "sphere/attention_walk.cuh"
#include "sphere/split_mma.cuh"

#include <cfloat>
#include <type_traits>

namespace {

constexpr float HEADROOM = 8; /* how far a logit may pass the running maximum before the sums are rescaled */

/* Four threads pack a point. Blocks count [heads, rows, columns]. */
__global__ void __launch_bounds__(BLOCK) pack_blocks(const __grid_constant__ AttentionArgs a, int operand) {
    const Side &side = *side_of(&a, operand);
    int width = packed_width(side), channels = channels_of(&a, operand), blocks = channel_blocks(&a);
    unsigned points = side.rows * width, per_head = unsigned(divide_up(points, BLOCK / 4)), t = threadIdx.x % 4;
    unsigned point = min(blockIdx.x % per_head * (BLOCK / 4) + threadIdx.x / 4, points - 1);
    int64_t head = blockIdx.x / per_head, plane = int64_t(side.rows) * side.columns;
    int row = point / width, column = point % width, pixel = row * side.columns + column % side.columns;
    int64_t place = head * channels * plane + pixel;
    const float *__restrict__ field = static_cast<const float *>(a.fields[operand]) + place;
    const float *__restrict__ output = static_cast<const float *>(a.output) + place;
    float4 *__restrict__ packed =
        static_cast<float4 *>(a.packed[operand]) + head * points * blocks * 4 + run_place<4>(point, t, blocks);

    float mean = 0;
#pragma unroll 2
    for (int block = 0; block < blocks; block++) {
        float x[4];
        for (int i = 0, c = block * CHANNEL_BLOCK + 4 * t; i < 4; i++, c++) {
            x[i] = c < channels ? field[c * plane] : 0;
            if (operand == COTANGENT && c < channels)
                mean += x[i] * output[c * plane];
        }
        packed[block * CHANNEL_BLOCK] = {x[0], x[1], x[2], x[3]};
    }
    if (operand != COTANGENT)
        return;
    mean = lanes_sum<4>(mean);
    if (t == 0)
        static_cast<float2 *>(a.statistics)[head * points + point] = {
            static_cast<const float *>(a.log_sums)[head * plane + pixel], mean};
}

/* A tile's channels. Its sums cover BLOCKS of them; a WIDE head has more, and blockIdx.y picks among those. */
template <Pass PASS, int BLOCK_COUNT, bool IS_WIDE>
struct Head : Tile<PASS> {
    static constexpr int BLOCKS = BLOCK_COUNT, EIGHTS = 2 * BLOCKS;
    static constexpr bool WIDE = IS_WIDE;
    /* Short of registers, the compiler runs the products one after another. So where they are scarcest there are fewer
     * visits at once, and the owned points' cross terms wait in shared memory. */
    static constexpr int AT_ONCE = BLOCKS == 1 ? 4 : PASS == TO_KEYS && !WIDE ? 1 : 2;
    static constexpr bool SHELVED = !WIDE && BLOCKS >= (PASS == TO_KEYS ? 2 : MOST_BLOCKS);
    static constexpr bool CROWDED = BLOCKS == MOST_BLOCKS && (PASS == TO_KEYS || (PASS == TO_QUERIES && !WIDE));
    static constexpr int RESIDENT = CROWDED ? 2 : PASS == FORWARD && BLOCKS == 2 ? 4 : 3;
    using Shelf = uint4[SHELVED ? EIGHTS : 1][RINGS * WARP];

    int blocks = WIDE ? channel_blocks(&this->a) : BLOCKS;
    int first_channel = WIDE ? blockIdx.y * BLOCKS * CHANNEL_BLOCK : 0;

    using Tile<PASS>::Tile;

    /* The same run of the next eight channels lies 32 floats further. */
    template <class Run>
    __device__ Run *run_at(int operand, unsigned point, unsigned run) const {
        const int64_t start = int64_t(this->head) * packed_points(*side_of(&this->a, operand)) * blocks * CHANNEL_BLOCK;
        return reinterpret_cast<Run *>(static_cast<float *>(this->a.packed[operand]) + start) +
               run_place<sizeof(Run) / sizeof(float)>(point, run, blocks);
    }
};

/* The dot products of one operand of the owned points with one of eight neighbours. A lane takes the channels 2t and
 * 2t + 1 of every eight. The owned points stay in registers unless the head is wide. */
template <class H>
struct Dots {
    const H &tile;
    Operand own, other;
    typename H::Shelf &shelf;
    Left left[H::WIDE ? 1 : H::EIGHTS];

    __device__ __forceinline__ void keep(int eight, const Left &whole) {
        left[eight] = whole;
        if (H::SHELVED)
            shelf[eight][threadIdx.x] = {whole.cross[0], whole.cross[1], whole.cross[2], whole.cross[3]};
    }

    __device__ __forceinline__ void keep_packed() {
#pragma unroll
        for (int n = 0; n < (H::WIDE ? 0 : H::EIGHTS); n++)
            keep(n, load_own(n));
    }

    /* Takes the owned points from their field, and packs them on the way, with their copies in the halo. */
    __device__ __forceinline__ void keep_and_pack() {
        const int channels = channels_of(&tile.a, own), first = 2 * tile.t;
        const int64_t plane = int64_t(tile.own.rows) * tile.own.columns;
        const float *ring = static_cast<const float *>(tile.a.fields[own]) +
                            (int64_t(tile.head) * channels + first) * plane + tile.row * tile.own.columns;
        float x[2][H::EIGHTS][2];
#pragma unroll
        for (int n = 0; n < H::EIGHTS; n++)
            for (int i = 0; i < 2; i++)
                for (int half = 0; half < 2; half++)
                    x[half][n][i] =
                        first + 8 * n + i < channels ? __ldg(ring + (8 * n + i) * plane + tile.own_column(half)) : 0;
        const int width = packed_width(tile.own);
#pragma unroll
        for (int half = 0; half < 2; half++) {
#pragma unroll 1
            for (int column = tile.owns(half) ? tile.own_column(half) : width; column < width;
                 column += tile.own.columns) {
                float2 *packed = tile.template run_at<float2>(own, tile.row * width + column, tile.t);
                for (int n = 0; n < H::EIGHTS; n++)
                    packed[16 * n] = {x[half][n][0], x[half][n][1]};
            }
        }
#pragma unroll
        for (int n = 0; n < H::EIGHTS; n++)
            keep(n, Left(x[0][n][0], x[1][n][0], x[0][n][1], x[1][n][1]));
    }

    __device__ __forceinline__ float2 load_pair(Operand operand, unsigned point, int eight) const {
        return __ldg(tile.template run_at<float2>(operand, point, tile.t) + 16 * eight);
    }

    __device__ __forceinline__ Left load_own(int eight) const {
        const float2 upper = load_pair(own, tile.own_point(0), eight), lower = load_pair(own, tile.own_point(1), eight);
        return Left(upper.x, lower.x, upper.y, lower.y);
    }

    __device__ __forceinline__ Left kept(int eight) const {
        Left whole = left[eight];
        if (H::SHELVED) {
            const uint4 cross = shelf[eight][threadIdx.x];
            memcpy(whole.cross, &cross, sizeof cross);
        }
        return whole;
    }

    __device__ __forceinline__ void multiply(const Visit *visits, float (&dots)[H::AT_ONCE][4]) const {
        for (int first = 0; first < 2 * tile.blocks; first += H::EIGHTS) {
            float high[H::AT_ONCE][4] = {}, cross[H::AT_ONCE][4] = {};
#pragma unroll
            for (int n = 0; n < H::EIGHTS; n++) {
                const Left a = H::WIDE ? load_own(first + n) : kept(n);
                for (int v = 0; v < H::AT_ONCE; v++) {
                    const float2 pair = load_pair(other, visits[v].point + neighbour_at(tile.g), first + n);
                    const Right b(pair.x, pair.y);
                    add_high_terms(high[v], a, b);
                    add_cross_terms(cross[v], a, b);
                }
            }
            for (int v = 0; v < H::AT_ONCE; v++)
                for (int i = 0; i < 4; i++)
                    dots[v][i] = first ? dots[v][i] + (high[v][i] + cross[v][i]) : high[v][i] + cross[v][i];
        }
    }
};

/* Weighted sums of one operand of the neighbours. A lane loads the neighbours in columns 2t and 2t + 1, whose weights
 * it also has, and of those the g-th RUN of channels in every eight runs. */
template <class H>
struct Sums {
    static constexpr int RUN = H::BLOCKS == 1 ? 2 : 4, RUNS = H::EIGHTS / RUN;
    using Run = std::conditional_t<RUN == 2, float2, float4>;
    const H &tile;
    Operand operand;
    float sums[H::EIGHTS][4] = {};

    __device__ __forceinline__ Run load_run(const Visit &visit, int column, int n) const {
        const unsigned point = visit.point + neighbour_at(column);
        return __ldg(tile.template run_at<Run>(operand, point, tile.first_channel / RUN + tile.g) + 32 * n);
    }

    __device__ __forceinline__ void add(const Visit *visits, const float (&weights)[H::AT_ONCE][4]) {
#pragma unroll
        for (int n = 0; n < RUNS; n++) {
            float products[RUN][4] = {};
#pragma unroll
            for (int v = 0; v < H::AT_ONCE; v++) {
                const Left left(weights[v][0], weights[v][2], weights[v][1], weights[v][3]);
                const Run even = load_run(visits[v], 2 * tile.t, n), odd = load_run(visits[v], 2 * tile.t + 1, n);
                for (int c = 0; c < RUN; c++) {
                    const Right right((&even.x)[c], (&odd.x)[c]);
                    add_cross_terms(products[c], left, right);
                    add_high_terms(products[c], left, right);
                }
            }
            for (int c = 0; c < RUN; c++)
                for (int i = 0; i < 4; i++)
                    sums[n * RUN + c][i] += products[c][i];
        }
    }

    /* Writes those of the points g and g + 8, times their factors, to a field [heads, channels, rows, columns]. */
    __device__ __forceinline__ void store(void *field, int channels, float upper, float lower) const {
        if (!field)
            return;
        const int64_t plane = int64_t(tile.own.rows) * tile.own.columns;
        const int first = tile.first_channel + 2 * RUN * tile.t, room = channels - first;
        float *to = static_cast<float *>(field) + (int64_t(tile.head) * channels + first) * plane +
                    (tile.row * tile.own.columns + tile.first_column + tile.g);
#pragma unroll
        for (int n = 0; n < RUNS; n++, to += 6 * RUN * plane) {
#pragma unroll
            for (int c = 0; c < 2 * RUN; c++, to += plane) {
                const float(&four)[4] = sums[n * RUN + c % RUN];
                if (8 * RUN * n + c < room && tile.owns(0))
                    to[0] = four[c / RUN] * upper;
                if (8 * RUN * n + c < room && tile.owns(1))
                    to[8] = four[2 + c / RUN] * lower;
            }
        }
    }
};

/* The online softmax of the points g and g + 8. Their four lanes agree on `top`, and each has a share of `total`. */
struct Softmax {
    float top[2] = {-FLT_MAX, -FLT_MAX}, total[2] = {};

    template <int VISITS, int N>
    __device__ __forceinline__ void logits_to_weights(float (&x)[VISITS][4], float (&sums)[N][4]) {
        float highest[] = {-INFINITY, -INFINITY};
        for (int v = 0; v < VISITS; v++)
            for (int i = 0; i < 4; i++)
                highest[i / 2] = v == 0 && i % 2 == 0 ? x[v][i] : fmaxf(highest[i / 2], x[v][i]);
        if (__any_sync(~0U, highest[0] > top[0] + HEADROOM || highest[1] > top[1] + HEADROOM)) {
#pragma unroll
            for (int half = 0; half < 2; half++) {
                float raised = fmaxf(top[half], highest[half]);
                raised = fmaxf(raised, __shfl_xor_sync(~0U, raised, 1));
                raised = fmaxf(raised, __shfl_xor_sync(~0U, raised, 2));
                float kept = decay2(top[half] - raised);
                top[half] = raised;
                total[half] *= kept;
                for (int n = 0; n < N; n++) {
                    sums[n][2 * half] *= kept;
                    sums[n][2 * half + 1] *= kept;
                }
            }
        }
        for (int v = 0; v < VISITS; v++)
            for (int i = 0; i < 4; i++)
                total[i / 2] += x[v][i] = decay2(x[v][i] - top[i / 2]);
    }

    __device__ __forceinline__ void finish() {
        for (int half = 0; half < 2; half++)
            total[half] = lanes_sum<4>(total[half]);
    }
};

template <class H>
__device__ __forceinline__ void attend_tile(const H &tile) {
    __shared__ typename H::Shelf shelf;
    Dots<H> logits = {tile, QUERY, KEY, shelf};
    if constexpr (!H::WIDE)
        logits.keep_and_pack();
    Sums<H> values = {tile, VALUE};
    const float scale = float(tile.a.scale * LOG2_E);
    Softmax softmax;
    walk<H::AT_ONCE>(tile, [&](const Visit *visits) {
        float x[H::AT_ONCE][4];
        logits.multiply(visits, x);
        for (int v = 0; v < H::AT_ONCE; v++)
            for (int i = 0; i < 4; i++)
                x[v][i] = is_reached(tile, visits[v], i) ? fmaf(x[v][i], scale, visits[v].log_weight) : -INFINITY;
        softmax.logits_to_weights(x, values.sums);
        values.add(visits, x);
    });
    softmax.finish();
    values.store(tile.a.output, tile.a.value_channels, 1 / softmax.total[0], 1 / softmax.total[1]);
    float *log_sums =
        static_cast<float *>(tile.a.log_sums) + (int64_t(tile.head) * tile.own.rows + tile.row) * tile.own.columns;
    for (int half = 0; half < 2; half++)
        if (tile.t == 0 && tile.first_channel == 0 && tile.owns(half))
            log_sums[tile.own_column(half)] = softmax.top[half] + log2f(softmax.total[half]);
}

template <Pass PASS, class H>
__device__ __forceinline__ void backward_tile(const H &tile) {
    const Roles roles = roles_of(PASS);
    __shared__ typename H::Shelf shelves[2];
    Dots<H> logits = {tile, roles.own_first, roles.other_first, shelves[0]};
    Dots<H> cotangents = {tile, roles.own_second, roles.other_second, shelves[1]};
    logits.keep_packed();
    cotangents.keep_packed();
    Sums<H> firsts = {tile, roles.other_first}, seconds = {tile, COTANGENT};
    const float scale = float(tile.a.scale * LOG2_E);
    const float2 *statistics =
        static_cast<const float2 *>(tile.a.statistics) + int64_t(tile.head) * packed_points(tile.a.queries);
    float2 of_query[2];
    for (int half = 0; PASS == TO_QUERIES && half < 2; half++)
        of_query[half] = statistics[tile.own_point(half)];
    walk<H::AT_ONCE>(tile, [&](const Visit *visits) {
        float weights[H::AT_ONCE][4], slopes[H::AT_ONCE][4];
        logits.multiply(visits, weights);
        cotangents.multiply(visits, slopes);
        for (int v = 0; v < H::AT_ONCE; v++) {
            for (int i = 0; PASS == TO_KEYS && i < 2; i++)
                of_query[i] = __ldg(statistics + (visits[v].point + neighbour_at(2 * tile.t + i)));
            for (int i = 0; i < 4; i++) {
                const float2 query = of_query[PASS == TO_KEYS ? i % 2 : i / 2];
                const float logit = fmaf(weights[v][i], scale, visits[v].log_weight) - query.x;
                weights[v][i] = decay2(is_reached(tile, visits[v], i) ? logit : -INFINITY);
                slopes[v][i] = weights[v][i] * (slopes[v][i] - query.y);
            }
        }
        if (PASS == TO_KEYS)
            seconds.add(visits, weights);
        firsts.add(visits, slopes);
    });
    firsts.store(tile.a.gradients[roles.own_first], tile.a.key_channels, float(tile.a.scale), float(tile.a.scale));
    if (PASS == TO_KEYS)
        seconds.store(tile.a.gradients[VALUE], tile.a.value_channels, 1, 1);
}

template <Pass PASS, int BLOCKS, bool WIDE, class H = Head<PASS, BLOCKS, WIDE>>
__global__ void __launch_bounds__(RINGS *WARP, H::RESIDENT) attention_tiles(const __grid_constant__ AttentionArgs a) {
    const H tile(a);
    if (tile.row >= tile.own.rows)
        return;
    if constexpr (PASS == FORWARD)
        attend_tile(tile);
    else
        backward_tile<PASS>(tile);
}

bool uses_tiles(const AttentionArgs &a) {
    return suits_tiles(&a) && has_tensor_cores(pack_blocks);
}

/* These two return false, and do nothing, if tensor cores are not to be used. */
bool pack_tiles(const gp_stream *stream, const AttentionArgs &a, int operand) {
    if (!uses_tiles(a))
        return false;
    if (operand == QUERY && channel_blocks(&a) <= MOST_BLOCKS)
        return true; /* the forward pass packs them */
    const Side &side = *side_of(&a, operand);
    int64_t blocks = a.heads * divide_up(int64_t(side.rows) * packed_width(side), BLOCK / 4);
    pack_blocks<<<unsigned(blocks), BLOCK, 0, cuda_stream(stream)>>>(a, operand);
    return true;
}

template <Pass PASS>
bool run_tiles(const gp_stream *stream, const AttentionArgs &a) {
    if (!uses_tiles(a))
        return false;
    const Side &own = *side_of(&a, roles_of(PASS).own_first);
    int blocks = channel_blocks(&a);
    auto kernel = blocks == 1             ? attention_tiles<PASS, 1, false>
                  : blocks == 2           ? attention_tiles<PASS, 2, false>
                  : blocks == MOST_BLOCKS ? attention_tiles<PASS, MOST_BLOCKS, false>
                                          : attention_tiles<PASS, MOST_BLOCKS, true>;
    dim3 grid(unsigned(divide_up(own.rows, RINGS) * a.heads * divide_up(own.columns, OWNED)),
              unsigned(divide_up(blocks, MOST_BLOCKS)));
    kernel<<<grid, RINGS * WARP, 0, cuda_stream(stream)>>>(a);
    return true;
}

} // namespace

#endif
