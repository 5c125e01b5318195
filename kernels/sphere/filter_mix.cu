/* A block filters a strip into shared memory, as band_expand.cuh does, and multiplies it there on tensor cores.
 * Some layers do better in filter_mix_warps.cuh. */
#include "sphere/filter_mix.h"

#if REAL_BITS == 32
#include "sphere/band_expand.cuh"
#include "sphere/filter_mix_warps.cuh"

namespace {

constexpr int WARPS = STRIP_CHANNELS / PLANES, MOST_PLANES = STRIP_CHANNELS * STRIP_KERNELS;
constexpr int PITCH = STRIP_LENGTH + 4; /* both products then read from all the banks */
constexpr int TERMS = 32;               /* that tensor cores sum at a time when mixing */

template <int KERNELS>
struct StripTap {
    StagedTap<KERNELS> tap;
    Complex sources[STRIP_CHANNELS][WARP];
};

/* Their room is that of the most planes, which take it over. */
constexpr int STRIP_TAPS = MOST_PLANES * PITCH * sizeof(float) / sizeof(StripTap<STRIP_KERNELS>);
static_assert(STRIP_TAPS <= WARPS, "a warp stages one tap");

extern __shared__ float4 held[];

struct Strip {
    const FilterMixArgs &args;
    int member, group;
    unsigned first; /* real */

    float *planes = reinterpret_cast<float *>(held); /* [MOST_PLANES, PITCH]; the taps are staged there first */
    float *others = planes + MOST_PLANES * PITCH;    /* [16 SIXTEENS, PITCH]: the correlation's left planes */
    int depth = int(args.mixing.right.count), rows = int(args.mixing.left.count);
    int lane = threadIdx.x, warp = threadIdx.y, g = lane / 4, t = lane % 4;

    __device__ bool holds(int column) const {
        return first + column < args.mixing.length;
    }

    template <int SIXTEENS>
    __device__ __forceinline__ void fetch_others() const {
        const MixArgs &mix = args.correlation;
        const float *from = plane_at(&mix, mix.left, member, group, 0) + first + (holds(2 * lane) ? 2 * lane : 0);
        for (int row = warp; row < 16 * SIXTEENS; row += WARPS)
            copy_pair(others + row * PITCH + 2 * lane, from + min(row, rows - 1) * mix.left.pitch, 2);
        commit_copies();
    }

    __device__ __forceinline__ void fetch_sources(int place, int channels, Complex (&to)[STRIP_CHANNELS][WARP]) const {
        const int64_t pitch = band_source(&args.band).rows * frequencies(band_source(&args.band));
        const Complex *from = static_cast<const Complex *>(args.band.plain) +
                              (member * args.mixing.groups + group) * channels * pitch + place;
#pragma unroll 4
        for (int channel = 0; channel < channels; channel++, from += pitch)
            copy_pair(&to[channel][lane].re, &from->re, 2);
        commit_copies();
    }

    /* Channels past the last repeat it. */
    template <int KERNELS>
    __device__ __forceinline__ void add_tap(const StripTap<KERNELS> &staged, int channels,
                                            Complex (&sums)[PLANES][KERNELS]) const {
        Complex x[PLANES];
        for (int p = 0; p < PLANES; p++) {
            x[p] = staged.sources[min(warp * PLANES + p, channels - 1)][lane];
            x[p].im = staged.tap.source[lane] < 0 ? -x[p].im : x[p].im;
        }
        for (int k = 0; k < KERNELS; k++)
            for (int p = 0; p < PLANES; p++)
                add_product(sums[p][k], staged.tap.filters[k][lane], x[p]);
    }

    /* Beyond the last plane and the last column it leaves zeros. */
    template <int KERNELS>
    __device__ __forceinline__ void filter() const {
        const BandArgs &band = args.band;
        const int kernels = int(band.filters.kernels), channels = depth / kernels;
        const unsigned width = unsigned(frequencies(band_target(&band)));
        const unsigned position = min(first / 2 + lane, unsigned(band.rows) * width - 1);
        const int64_t row = band.first_row + position / width;
        const int frequency = int(position % width);
        const Reach reach = band_reach(&band, row);
        const int total = warp_max(reach.end - reach.first) * band_aliases(&band);
        StripTap<KERNELS> *taps = reinterpret_cast<StripTap<KERNELS> *>(planes);
        Complex sums[PLANES][KERNELS] = {};
        for (int done = 0; done < total; done += STRIP_TAPS) {
            const int count = min(STRIP_TAPS, total - done);
            if (warp < count) {
                fetch_sources(tap_source(band, frequency, reach, done + warp), channels, taps[warp].sources);
                stage_tap(band, row, frequency, reach, done + warp, taps[warp].tap);
            }
            await_copies<0>();
            __syncthreads();
#pragma unroll 1
            for (int tap = 0; tap < count && warp * PLANES < channels; tap++)
                add_tap(taps[tap], channels, sums);
            __syncthreads();
        }

        const bool edge = is_edge(band_target(&band), frequency), inside = holds(2 * lane);
        const float scale = edge && band.halve_edges ? 0.5F : 1;
        float2 *column = reinterpret_cast<float2 *>(planes) + lane;
#pragma unroll
        for (int p = 0; p < PLANES; p++)
#pragma unroll
            for (int k = 0; k < KERNELS; k++)
                if (warp * PLANES + p < channels && k < kernels)
                    column[((warp * PLANES + p) * kernels + k) * (PITCH / 2)] = {inside ? sums[p][k].re * scale : 0,
                                                                                 inside && !edge ? sums[p][k].im : 0};
        for (int plane = depth + warp; plane < round_up(depth, TERMS); plane += WARPS)
            column[plane * (PITCH / 2)] = {};
    }

    /* Of every eight terms a lane takes 2t and 2t + 1. The last step must not read the matrix's padding. */
    template <bool LAST, int EIGHTS>
    __device__ __forceinline__ void mix_step(const float *columns, const float *(&weights)[EIGHTS], int first_term,
                                             float (&sums)[EIGHTS][4]) const {
        float high[EIGHTS][4] = {}, cross[EIGHTS][4] = {};
#pragma unroll
        for (int n = 0; n < TERMS; n += 8) {
            const int term = first_term + n + 2 * t;
            const float2 even = *reinterpret_cast<const float2 *>(columns + term * PITCH);
            const float2 odd = *reinterpret_cast<const float2 *>(columns + (term + 1) * PITCH);
            const Left left(even.x, even.y, odd.x, odd.y);
            for (int m = 0; m < EIGHTS; m++) {
                const float2 pair =
                    LAST && term >= depth ? float2{} : __ldg(reinterpret_cast<const float2 *>(weights[m] + term));
                const Right right(pair.x, LAST && term + 1 >= depth ? 0 : pair.y);
                add_high_terms(high[m], left, right);
                add_cross_terms(cross[m], left, right);
            }
        }
        for (int m = 0; m < EIGHTS; m++)
            for (int i = 0; i < 4; i++)
                sums[m][i] += high[m][i] + cross[m][i];
    }

    /* What finish_edges does. The imaginary parts are 0 already. */
    template <int EIGHTS>
    __device__ __forceinline__ void finish(int column, int first_row, float (&sums)[EIGHTS][4]) const {
        const unsigned frequency = (first + column) / 2 % unsigned(frequencies(args.edges.grid));
        if (!is_edge(args.edges.grid, frequency))
            return;
        const float *means = frequency == 0 ? static_cast<const float *>(args.edges.means) : nullptr;
        for (int m = 0; m < EIGHTS; m++) {
            for (int i = 0; i < 2; i++) {
                const float mean = means ? means[group * rows + min(first_row + 8 * m + i, rows - 1)] : 0;
                sums[m][i] = sums[m][i] * float(args.edges.factor) + mean;
            }
        }
    }

    /* The product is transposed. A warp makes 16 columns, of which a lane has 2g and 2g + 1, for half of the rows. */
    template <int EIGHTS>
    __device__ __forceinline__ void mix() const {
        const MixArgs &mix = args.mixing;
        const int column = warp % 4 * 16 + 2 * g, first_row = warp / 4 * 8 * EIGHTS;
        if (first_row >= rows)
            return;
        const float *weights[EIGHTS];
        for (int m = 0; m < EIGHTS; m++)
            weights[m] = matrix_row(&mix, 0, group, min(first_row + 8 * m + g, rows - 1));
        float sums[EIGHTS][4] = {};
        int term = 0;
#pragma unroll 2
        for (; term + TERMS <= depth; term += TERMS)
            mix_step<false>(planes + column, weights, term, sums);
        if (term < depth)
            mix_step<true>(planes + column, weights, term, sums);
        if (args.edges.spectrum)
            finish(column, first_row + 2 * t, sums);
        float *to = plane_at(&mix, mix.left, member, group, first_row + 2 * t) + first + column;
        for (int m = 0; m < EIGHTS; m++)
            for (int i = 0; i < 2; i++)
                if (first_row + 8 * m + 2 * t + i < rows && holds(column))
                    *reinterpret_cast<float2 *>(to + (8 * m + i) * mix.left.pitch) = {sums[m][i], sums[m][2 + i]};
    }

    /* The warps take turns at eight planes each. An odd last plane takes its neighbour along, into the padding. */
    template <int KERNELS, int SIXTEENS>
    __device__ __forceinline__ void correlate(int split, bool adding) const {
        constexpr int TURNS = (STRIP_CHANNELS * KERNELS + 8 * WARPS - 1) / (8 * WARPS);
        float sums[TURNS][SIXTEENS][4] = {};
#pragma unroll 1
        for (int column = 0; column < STRIP_LENGTH; column += 8) {
            Left left[SIXTEENS];
            for (int m = 0; m < SIXTEENS; m++) {
                float a[4];
                load_fragments(a, others + (16 * m + lane % 16) * PITCH + column + lane / 16 * 4);
                left[m] = Left(a[0], a[1], a[2], a[3]);
            }
#pragma unroll
            for (int n = 0; n < TURNS; n++) {
                const float *b = planes + min(8 * (n * WARPS + warp) + g, depth - 1) * PITCH + column + t;
                const Right right(b[0], b[4]);
                for (int m = 0; m < SIXTEENS && 8 * (n * WARPS + warp) < depth; m++) {
                    add_cross_terms(sums[n][m], left[m], right);
                    add_high_terms(sums[n][m], left[m], right);
                }
            }
        }
        float *matrix = matrix_row(&args.correlation, split, group, 0);
        const int pitch = int(matrix_pitch(depth));
        const auto each_pair = [&](auto body) {
#pragma unroll
            for (int m = 0; m < 2 * SIXTEENS; m++) {
#pragma unroll
                for (int n = 0; n < TURNS; n++) {
                    const int row = 8 * m + g, plane = 8 * (n * WARPS + warp) + 2 * t;
                    body(reinterpret_cast<float2 *>(matrix + row * pitch + plane), row < rows && plane < depth,
                         &sums[n][m / 2][m % 2 * 2]);
                }
            }
        };
        /* Every load comes before the first store, so that they overlap. */
        each_pair([&](const float2 *place, bool exists, float *pair) {
            const float2 before = adding && exists ? __ldcg(place) : float2{};
            pair[0] += before.x;
            pair[1] += before.y;
        });
        each_pair([](float2 *place, bool exists, const float *pair) {
            if (exists)
                *place = {pair[0], pair[1]};
        });
    }
};

/* Blocks count [splits, groups], and strips [columns, batch]. */
template <int KERNELS, int SIXTEENS>
__global__ void __launch_bounds__(WARP *WARPS, 2)
    filter_strips(const __grid_constant__ FilterMixArgs args, unsigned splits) {
    const unsigned groups = unsigned(args.mixing.groups), batch = unsigned(args.mixing.batch);
    const unsigned split = blockIdx.x / groups, strips = unsigned(strip_count(&args.mixing));
    for (unsigned number = split; number < strips; number += splits) {
        const Strip strip = {args, int(number % batch), int(blockIdx.x % groups), number / batch * STRIP_LENGTH};
        if (args.correlation.matrix)
            strip.fetch_others<SIXTEENS>();
        strip.filter<KERNELS>();
        await_copies<0>();
        __syncthreads();
        if (args.mixing.left.data)
            strip.mix<SIXTEENS>();
        if (args.correlation.matrix)
            strip.correlate<KERNELS, SIXTEENS>(split, number != split || !args.correlation.first);
        __syncthreads();
    }
}

template <int KERNELS>
bool launch_strips(const gp_stream *stream, const FilterMixArgs &args) {
    const MixArgs &mix = args.mixing;
    const int rows = mix.left.count <= 32 ? 32 : STRIP_ROWS, row_bytes = PITCH * sizeof(float);
    const auto kernel = rows == 32 ? filter_strips<KERNELS, 2> : filter_strips<KERNELS, STRIP_ROWS / 16>;
    if (!has_tensor_cores(kernel))
        return false;
    arrange_for_mixing(stream, GP_FLOAT32, &args);
    const bool correlates = args.correlation.matrix;
    const int bytes = (MOST_PLANES + (correlates ? rows : 0)) * row_bytes;
    const unsigned splits = unsigned(correlates ? args.correlation.splits : strip_count(&mix));
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, (MOST_PLANES + rows) * row_bytes);
    kernel<<<unsigned(splits * mix.groups), dim3(WARP, WARPS), bytes, cuda_stream(stream)>>>(args, splits);
    return true;
}

/* False, having done nothing, if strips do not suit. */
bool run_strips(const gp_stream *stream, const FilterMixArgs &args) {
    if (!suits_strips(&args.band, &args.mixing))
        return false;
    return args.band.filters.kernels <= 5 ? launch_strips<5>(stream, args) : launch_strips<STRIP_KERNELS>(stream, args);
}

} // namespace

CUDA_KERNEL(filter_and_mix, FilterMixArgs) {
    if (!run_in_warps(stream, *args) && !run_strips(stream, *args))
        filter_and_mix_in_turn(stream, GP_FLOAT32, args);
}
#else
CUDA_KERNEL(filter_and_mix, FilterMixArgs) {
    filter_and_mix_in_turn(stream, GP_FLOAT64, args);
}
#endif
