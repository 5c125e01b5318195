/* Attention as banded tiles on tensor cores. A warp owns 16 neighbouring points of a ring. They share each arc,
 * 15 steps longer than their own, and the warp goes along it 8 points at a time, masking what a point does not reach.
 * A block's warps own neighbouring rings, so they find each other's loads in the L1 cache and never wait for each
 * other. Operands are packed as [heads, rows, blocks, columns + TILE_HALO, CHANNEL_BLOCK]. */
#ifndef KERNELS_ATTENTION_TILES_CUH
#define KERNELS_ATTENTION_TILES_CUH

#include "common/exp2.h"
#include "sphere/attention.h"
#include "sphere/split_mma.cuh"

#include <cfloat>

namespace {

constexpr int OWNED = 16, VISITED = 8, RINGS = 4;
constexpr float HEADROOM = 8; /* how far a logit may pass the running maximum before the sums are rescaled */

/* Four threads pack a point. Blocks count [heads, rows, columns]. */
__global__ void __launch_bounds__(BLOCK) pack_blocks(const __grid_constant__ AttentionArgs a, int operand) {
    const Side &side = *side_of(&a, operand);
    int width = side.columns + TILE_HALO, channels = channels_of(&a, operand), blocks = channel_blocks(&a);
    unsigned points = side.rows * width, per_head = unsigned(divide_up(points, BLOCK / 4)), t = threadIdx.x % 4;
    unsigned point = min(blockIdx.x % per_head * (BLOCK / 4) + threadIdx.x / 4, points - 1);
    int64_t head = blockIdx.x / per_head, plane = int64_t(side.rows) * side.columns;
    int row = point / width, column = point % width, pixel = row * side.columns + column % side.columns;
    int64_t place = head * channels * plane + pixel;
    const float *__restrict__ field = static_cast<const float *>(a.fields[operand]) + place;
    const float *__restrict__ output = static_cast<const float *>(a.output) + place;
    float4 *__restrict__ packed =
        static_cast<float4 *>(a.packed[operand]) + ((head * side.rows + row) * blocks * width + column) * 4 + t;

    float mean = 0;
#pragma unroll 2
    for (int block = 0; block < blocks; block++) {
        float x[4];
        for (int i = 0, c = block * CHANNEL_BLOCK + 4 * t; i < 4; i++, c++) {
            x[i] = c < channels ? field[c * plane] : 0;
            if (operand == COTANGENT && c < channels)
                mean += x[i] * output[c * plane];
        }
        packed[block * width * 4] = {x[0], x[1], x[2], x[3]};
    }
    if (operand != COTANGENT)
        return;
    mean = lanes_sum<4>(mean);
    if (t == 0)
        static_cast<float2 *>(a.statistics)[head * points + point] = {
            static_cast<const float *>(a.log_sums)[head * plane + pixel], mean};
}

/* A warp's place, and its walk. The sums cover BLOCKS of channels; a WIDE head has more, and blockIdx.y picks them. */
template <Pass PASS, int BLOCKS, bool WIDE>
struct Walker {
    const AttentionArgs &a;
    const Side &own = PASS == TO_KEYS ? a.keys : a.queries, &other = PASS == TO_KEYS ? a.queries : a.keys;
    int g = threadIdx.x % WARP / 4, t = threadIdx.x % 4;
    int blocks = WIDE ? channel_blocks(&a) : BLOCKS, first_block = WIDE ? blockIdx.y * BLOCKS : 0;
    int head, row, first_column;

    /* Blocks count [rings from the poles inwards, heads, columns]. */
    __device__ explicit Walker(const AttentionArgs &args) : a(args) {
        unsigned across = unsigned(divide_up(own.columns, OWNED)), heads = unsigned(a.heads);
        first_column = blockIdx.x % across * OWNED;
        head = blockIdx.x / across % heads;
        row = polar_first(blockIdx.x / across / heads, int(divide_up(own.rows, RINGS))) * RINGS + threadIdx.x / WARP;
    }

    static __device__ int block_pitch(const Side &side) {
        return (side.columns + TILE_HALO) * CHANNEL_BLOCK;
    }

    __device__ int64_t ring(const Side &side, int of_row) const {
        return int64_t(head) * side.rows + of_row;
    }

    /* Of the points g and g + 8; those past the last repeat it. */
    __device__ int own_column(int half) const {
        return min(first_column + g + 8 * half, own.columns - 1);
    }

    /* One block of the owned points, as two left operands. A lane takes the channels 4t to 4t + 3. */
    __device__ __forceinline__ void load_own(int operand, int block, Left (&left)[2]) const {
        const float4 *points = reinterpret_cast<const float4 *>(static_cast<const float *>(a.packed[operand]) +
                                                                (ring(own, row) * blocks + block) * block_pitch(own));
        float4 upper = __ldg(points + 4 * own_column(0) + t), lower = __ldg(points + 4 * own_column(1) + t);
        left[0] = Left(upper.x, lower.x, upper.y, lower.y);
        left[1] = Left(upper.z, lower.z, upper.w, lower.w);
    }

    /* Eight neighbours: where they start in a packed operand and in the statistics, and which pairs are in reach. */
    struct Visit {
        int64_t place, point;
        float log_weight;
        bool reached[4];
    };

    template <class Body>
    __device__ __forceinline__ void walk(Body body) const {
        int position = first_column * own.step;
        int last_position = (min(first_column + OWNED, own.columns) - 1) * own.step;
        for (int n = own.first[row], end = own.first[row + 1]; n < end; n++) {
            Arc arc = own.arcs[n];
            Span span = arc_span(arc, position, last_position, other.step);
            float log_weight = static_cast<const float *>(a.log_weights)[PASS == TO_KEYS ? row : arc.row];
            int64_t first_place = ring(other, arc.row) * blocks * block_pitch(other);
            int64_t first_point = ring(other, arc.row) * (other.columns + TILE_HALO);
            unsigned offset = (span.first + 2 * t) * other.step - position - g * own.step - arc.start;
            unsigned length = arc.length, lower = 8 * own.step;
            for (int left = span.end - span.first, column = span.first; left > 0; left -= VISITED) {
                while (column >= other.columns)
                    column -= other.columns;
                unsigned next = offset + other.step;
                body(Visit{first_place + column * CHANNEL_BLOCK,
                           first_point + column,
                           log_weight,
                           {offset < length, next < length, offset - lower < length, next - lower < length}});
                column += VISITED;
                offset += VISITED * other.step;
            }
        }
    }

    __device__ const float *neighbours(int operand, const Visit &visit, int block) const {
        return static_cast<const float *>(a.packed[operand]) + visit.place + block * block_pitch(other);
    }

    /* Writes the sums of the points g and g + 8, times their factors, to a field [heads, channels, rows, columns]. */
    __device__ __forceinline__ void store(void *field, int channels, const float (&sums)[2 * BLOCKS][4], float upper,
                                          float lower) const {
        int64_t plane = int64_t(own.rows) * own.columns;
        float *first = static_cast<float *>(field) + head * (channels * plane) + row * own.columns + first_column + g;
#pragma unroll
        for (int n = 0; n < 2 * BLOCKS; n++) {
#pragma unroll
            for (int i = 0; i < 4; i++) {
                int channel = (first_block + n / 2) * CHANNEL_BLOCK + 4 * t + i % 2 * 2 + n % 2;
                if (field && channel < channels && first_column + g + i / 2 * 8 < own.columns)
                    first[channel * plane + i / 2 * 8] = sums[n][i] * (i / 2 ? lower : upper);
            }
        }
    }
};

/* One operand of the owned points, for dot products with neighbours. It stays in registers unless the head is wide. */
template <Pass PASS, int BLOCKS, bool WIDE>
struct Owned {
    using Walk = Walker<PASS, BLOCKS, WIDE>;
    Left left[WIDE ? 1 : BLOCKS][2];
    Operand operand;

    __device__ __forceinline__ Owned(const Walk &w, Operand of) : operand(of) {
#pragma unroll
        for (int block = 0; block < (WIDE ? 0 : BLOCKS); block++)
            w.load_own(operand, block, left[block]);
    }

    __device__ __forceinline__ void dot(const Walk &w, Operand other, const typename Walk::Visit &visit,
                                        float (&dots)[4]) {
        for (int first = 0; first < w.blocks; first += BLOCKS) {
            float high[4] = {}, cross[4] = {};
#pragma unroll
            for (int block = 0; block < BLOCKS; block++) {
                float4 b =
                    __ldg(reinterpret_cast<const float4 *>(w.neighbours(other, visit, first + block)) + 4 * w.g + w.t);
                Left(&mine)[2] = left[WIDE ? 0 : block];
                if (WIDE)
                    w.load_own(operand, first + block, mine);
                Right right[] = {Right(b.x, b.y), Right(b.z, b.w)};
                for (int half = 0; half < 2; half++) {
                    add_high_terms(high, mine[half], right[half]);
                    add_cross_terms(cross, mine[half], right[half]);
                }
            }
            for (int i = 0; i < 4; i++)
                dots[i] = first ? dots[i] + (high[i] + cross[i]) : high[i] + cross[i];
        }
    }
};

/* One operand of eight neighbours, to be weighted and summed. A lane holds the channels 2g and 2g + 1 of each block,
 * for the neighbours 2t and 2t + 1, whose weights it also has. */
template <int BLOCKS>
struct Summands {
    float2 even[BLOCKS], odd[BLOCKS];

    template <class Walk>
    __device__ __forceinline__ Summands(const Walk &w, Operand operand, const typename Walk::Visit &visit) {
#pragma unroll
        for (int block = 0; block < BLOCKS; block++) {
            const float2 *first = reinterpret_cast<const float2 *>(w.neighbours(operand, visit, w.first_block + block));
            even[block] = __ldg(first + 16 * w.t + w.g);
            odd[block] = __ldg(first + 16 * w.t + 8 + w.g);
        }
    }

    __device__ __forceinline__ void add_to(float (&sums)[2 * BLOCKS][4], const float (&weights)[4]) const {
        Left left(weights[0], weights[2], weights[1], weights[3]);
#pragma unroll
        for (int block = 0; block < BLOCKS; block++) {
            Right first(even[block].x, odd[block].x), second(even[block].y, odd[block].y);
            add_product(sums[2 * block], left, first);
            add_product(sums[2 * block + 1], left, second);
        }
    }
};

/* The online softmax of the points g and g + 8. Their four lanes agree on `top`, and each has a share of `total`. */
struct Softmax {
    float top[2] = {-FLT_MAX, -FLT_MAX}, total[2] = {};

    template <int N>
    __device__ __forceinline__ void logits_to_weights(float (&x)[4], float (&sums)[N][4]) {
        float highest[] = {fmaxf(x[0], x[1]), fmaxf(x[2], x[3])};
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
        for (int i = 0; i < 4; i++)
            total[i / 2] += x[i] = decay2(x[i] - top[i / 2]);
    }

    __device__ __forceinline__ void finish() {
        for (int half = 0; half < 2; half++)
            total[half] = lanes_sum<4>(total[half]);
    }
};

template <int BLOCKS, bool WIDE>
__device__ __forceinline__ void attend_tile(const Walker<FORWARD, BLOCKS, WIDE> &w) {
    Owned<FORWARD, BLOCKS, WIDE> queries(w, QUERY);
    float sums[2 * BLOCKS][4] = {}, scale = float(w.a.scale * LOG2_E);
    Softmax softmax;
    w.walk([&](const auto &visit) {
        float x[4];
        queries.dot(w, KEY, visit, x);
        Summands<BLOCKS> values(w, VALUE, visit);
        for (int i = 0; i < 4; i++)
            x[i] = visit.reached[i] ? fmaf(x[i], scale, visit.log_weight) : -INFINITY;
        softmax.logits_to_weights(x, sums);
        values.add_to(sums, x);
    });
    softmax.finish();
    w.store(w.a.output, w.a.value_channels, sums, 1 / softmax.total[0], 1 / softmax.total[1]);
    float *log_sums = static_cast<float *>(w.a.log_sums) + w.ring(w.own, w.row) * w.own.columns + w.first_column + w.g;
    for (int half = 0; half < 2; half++)
        if (w.t == 0 && w.first_block == 0 && w.first_column + w.g + 8 * half < w.own.columns)
            log_sums[8 * half] = softmax.top[half] + log2f(softmax.total[half]);
}

template <Pass PASS, int BLOCKS, bool WIDE>
__device__ __forceinline__ void backward_tile(const Walker<PASS, BLOCKS, WIDE> &w) {
    Roles roles = roles_of(PASS);
    Owned<PASS, BLOCKS, WIDE> first(w, roles.own_first), second(w, roles.own_second);
    float firsts[2 * BLOCKS][4] = {}, seconds[2 * BLOCKS][4] = {}, scale = float(w.a.scale * LOG2_E);
    const float2 *statistics = static_cast<const float2 *>(w.a.statistics);
    float2 of_query[2];
    for (int half = 0; PASS == TO_QUERIES && half < 2; half++)
        of_query[half] = statistics[w.ring(w.own, w.row) * (w.own.columns + TILE_HALO) + w.own_column(half)];
    w.walk([&](const auto &visit) {
        float weights[4], slopes[4];
        for (int i = 0; PASS == TO_KEYS && i < 2; i++)
            of_query[i] = __ldg(statistics + visit.point + 2 * w.t + i);
        first.dot(w, roles.other_first, visit, weights);
        second.dot(w, roles.other_second, visit, slopes);
        for (int i = 0; i < 4; i++) {
            float2 query = of_query[PASS == TO_KEYS ? i % 2 : i / 2];
            weights[i] = visit.reached[i] ? decay2(fmaf(weights[i], scale, visit.log_weight) - query.x) : 0;
            slopes[i] = weights[i] * (slopes[i] - query.y);
        }
        if (PASS == TO_KEYS)
            Summands<BLOCKS>(w, COTANGENT, visit).add_to(seconds, weights);
        Summands<BLOCKS>(w, roles.other_first, visit).add_to(firsts, slopes);
    });
    w.store(w.a.gradients[roles.own_first], w.a.key_channels, firsts, float(w.a.scale), float(w.a.scale));
    if (PASS == TO_KEYS)
        w.store(w.a.gradients[VALUE], w.a.value_channels, seconds, 1, 1);
}

template <Pass PASS, int BLOCKS, bool WIDE>
__global__ void __launch_bounds__(RINGS *WARP, BLOCKS <= 2               ? PASS == TO_KEYS ? 3 : 4
                                               : PASS == FORWARD || WIDE ? 3
                                                                         : 2)
    attention_tiles(const __grid_constant__ AttentionArgs a) {
    Walker<PASS, BLOCKS, WIDE> walker(a);
    if (walker.row >= walker.own.rows)
        return;
    if constexpr (PASS == FORWARD)
        attend_tile(walker);
    else
        backward_tile(walker);
}

bool uses_tiles(const AttentionArgs &a) {
    return suits_tiles(&a) && has_tensor_cores(pack_blocks);
}

/* These two return false, and do nothing, if tensor cores are not to be used. */
bool pack_tiles(const gp_stream *stream, const AttentionArgs &a, int operand) {
    if (!uses_tiles(a))
        return false;
    const Side &side = *side_of(&a, operand);
    int64_t blocks = a.heads * divide_up(int64_t(side.rows) * (side.columns + TILE_HALO), BLOCK / 4);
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
