/* A warp filters eight frequencies into its registers, and mixes them from there. Warps share their loads through the
 * L1 cache, and do not wait for each other. */
#ifndef KERNELS_FILTER_MIX_WARPS_CUH
#define KERNELS_FILTER_MIX_WARPS_CUH

#include "sphere/filter_mix.h"
#include "sphere/warp_planes.cuh"

namespace {

constexpr int LISTED_TAPS = 24, TAPS_AHEAD = 1, COLUMN_WIDTH = 16;

/* A warp's list of taps, and a ring of those that it has fetched. */
template <int DEPTH>
struct WarpTaps {
    WarpFilters filters[TAPS_AHEAD + 1];
    Complex staged[TAPS_AHEAD + 1][DEPTH][WARP];
    int filter_places[LISTED_TAPS + TAPS_AHEAD][WARP_FREQUENCIES];
    int sources[LISTED_TAPS + TAPS_AHEAD][WARP_FREQUENCIES]; /* as in StagedTap */
};

template <int DEPTH>
struct FilteringLane {
    using Taps = WarpTaps<DEPTH>;
    using Sums = Complex[2 * fragments_of(DEPTH)];

    const FilterMixArgs &args;
    const Channels &channels;
    int member, group, row, frequency; /* `row` counts from the part's first */
    bool exists;                       /* otherwise it repeats the last frequency */

    __device__ int position() const {
        return row * int(frequencies(band_target(&args.band))) + frequency;
    }

    /* Lists the taps of `count` source rows, and then ones that add nothing. The rows are taken in a cycle that starts
     * at a multiple of its length, so that the warps of neighbouring rows want a row at the same time. */
    __device__ __forceinline__ void list_taps(Taps &taps, Reach reach, int cycle, int first, int count) const {
        const BandArgs &band = args.band;
        const int g = threadIdx.x / 4, t = threadIdx.x % 4, aliases = band_aliases(&band);
        const int turn = first + cycle - reach.first % cycle;
#pragma unroll 1
        for (int n = t; n < count; n += 4) {
            const int wanted = reach.first + (n + turn) % cycle, i = wanted < reach.end ? wanted : reach.first;
            const int pair = wanted < reach.end ? band_pair(&band, int(band.first_row) + row, i) : -1;
#pragma unroll 1
            for (int alias = 0; alias < aliases; alias++) {
                const Tap tap = band_tap(&band, frequency, alias);
                const int source = i * int(frequencies(band_source(&band))) + tap.source;
                taps.sources[n * aliases + alias][g] = tap.source_sign < 0 ? ~source : source;
                taps.filter_places[n * aliases + alias][g] = filter_place(band.filters, pair, tap.filter);
            }
        }
        if (t < TAPS_AHEAD) {
            taps.sources[count * aliases + t][g] = 0;
            taps.filter_places[count * aliases + t][g] = -1;
        }
    }

    /* Of a lane's sources in shared memory. Neither copies nor reads then meet in a bank. */
    static __device__ int source_slot(int g, int t) {
        return t * WARP_FREQUENCIES + (g ^ (t & 2) * 2);
    }

    /* Channels past the last repeat it. */
    __device__ __forceinline__ void add_taps(Taps &taps, int count, int chunk, Sums &sums) const {
        const BandArgs &band = args.band;
        const CopyingLane copying;
        const int g = threadIdx.x / 4, pitch = int(band_source(&band).rows) * int(frequencies(band_source(&band)));
        const int first_plane = (member * int(args.mixing.groups) + group) * channels.filtered;
        const int channel = min((4 * chunk + copying.t) * DEPTH, channels.filtered - 1);
        const int first = (first_plane + channel) * pitch, last = (first_plane + channels.filtered - 1) * pitch;
        const auto fetch = [&](int n, int slot) {
            const int filter = taps.filter_places[n][copying.g];
            taps.filters[slot].fetch(band.filters, filter, filter >= 0);
            const int source = taps.sources[n][copying.g], place = max(source, ~source);
            for (int p = 0, from = first + place; p < DEPTH; p++, from = min(from + pitch, last + place))
                copy_pair(&taps.staged[slot][p][source_slot(copying.g, copying.t)].re,
                          &(static_cast<const Complex *>(band.plain) + from)->re, 2);
            commit_copies();
        };
        for (int n = 0; n < TAPS_AHEAD; n++)
            fetch(n, n);
#pragma unroll 1
        for (int n = 0, slot = 0; n < count; n++, slot = slot == TAPS_AHEAD ? 0 : slot + 1) {
            const float sign = taps.sources[n][g] < 0 ? -1.0F : 1.0F;
            await_copies<TAPS_AHEAD - 1>();
            __syncwarp();
            fetch(n + TAPS_AHEAD, slot == 0 ? TAPS_AHEAD : slot - 1);
            Complex x[DEPTH];
            for (int p = 0; p < DEPTH; p++) {
                x[p] = taps.staged[slot][p][source_slot(g, threadIdx.x % 4)];
                x[p].im *= sign;
            }
            taps.filters[slot].each(band.to_fine ? 1 : -sign, [&](int k, Complex filter) {
                for (int p = 0; p < DEPTH; p++)
                    add_product(sums[p * WARP_KERNELS + k], filter, x[p]);
            });
        }
        await_copies<0>();
        __syncwarp();
    }

    __device__ __forceinline__ void filter(Taps &taps, int chunk, Sums &sums) const {
        const Reach reach = band_reach(&args.band, args.band.first_row + row);
        const int cycle = warp_max(reach.end - reach.first), aliases = band_aliases(&args.band);
#pragma unroll 1
        for (int first = 0; first < cycle; first += LISTED_TAPS / aliases) {
            const int count = min(LISTED_TAPS / aliases, cycle - first);
            list_taps(taps, reach, cycle, first, count);
            __syncwarp();
            add_taps(taps, count * aliases, chunk, sums);
        }
    }

    template <int EIGHTS>
    __device__ __forceinline__ void mix_eights(const uint32_t *weights, int chunk, const Sums &sums) const {
        constexpr int FRAGMENTS = fragments_of(DEPTH), AT_ONCE = 4; /* that tensor cores sum */
        float mixed[EIGHTS][4];
#pragma unroll
        for (int first = 0; first < FRAGMENTS; first += AT_ONCE) {
            float partial[EIGHTS][4] = {};
#pragma unroll
            for (int j = first; j < first + AT_ONCE && j < FRAGMENTS; j++) {
                const Left left(sums[2 * j].re, sums[2 * j].im, sums[2 * j + 1].re, sums[2 * j + 1].im);
                for (int m = 0; m < EIGHTS; m++)
                    add_cross_terms(partial[m], left, staged_fragment(weights, m * FRAGMENTS + j));
                for (int m = 0; m < EIGHTS; m++)
                    add_high_terms(partial[m], left, staged_fragment(weights, m * FRAGMENTS + j));
            }
            for (int m = 0; m < EIGHTS; m++)
                for (int i = 0; i < 4; i++)
                    mixed[m][i] = first ? mixed[m][i] + partial[m][i] : partial[m][i];
        }
        finish(chunk, mixed);
    }

    __device__ __forceinline__ void mix(const uint32_t *weights, int chunk, const Sums &sums) const {
        if (channels.eights == 3)
            mix_eights<3>(weights, chunk, sums);
        else if (channels.eights == 4)
            mix_eights<4>(weights, chunk, sums);
        else if (channels.eights == 5)
            mix_eights<5>(weights, chunk, sums);
        else
            mix_eights<MOST_EIGHTS>(weights, chunk, sums);
    }

    /* It also does what finish_edges would. */
    template <int EIGHTS>
    __device__ __forceinline__ void finish(int chunk, const float (&mixed)[EIGHTS][4]) const {
        const MixArgs &mix = args.mixing;
        const int first = threadIdx.x % 4 * 2;
        const bool edge = is_edge(band_target(&args.band), frequency);
        const float *means = frequency == 0 ? static_cast<const float *>(args.edges.means) : nullptr;
        Complex *to = reinterpret_cast<Complex *>(plane_at(&mix, mix.left, member, group, first)) + position();
        Complex before[2 * EIGHTS] = {};
        const auto each_channel = [&](auto body) {
#pragma unroll
            for (int n = 0; n < 2 * EIGHTS; n++)
                if (exists && first + n / 2 * 8 + n % 2 < channels.mixed)
                    body(n, n / 2 * 8 + n % 2);
        };
        if (chunk > 0)
            each_channel([&](int n, int channel) { before[n] = to[channel * (mix.left.pitch / 2)]; });
        else if (means)
            each_channel([&](int n, int channel) { before[n].re = means[group * channels.mixed + first + channel]; });
        each_channel([&](int n, int channel) {
            to[channel * (mix.left.pitch / 2)] = {before[n].re + mixed[n / 2][n % 2],
                                                  edge ? 0 : before[n].im + mixed[n / 2][2 + n % 2]};
        });
    }
};

GP_SHARED int64_t warp_tasks(const MixArgs *mix) {
    return mix->batch * divide_up(mix->length / 2, WARP_FREQUENCIES);
}

/* Blocks count [shares, groups], and warps' tasks [eights of frequencies, batch]. Frequencies are counted down narrow
 * columns of the spectrum, so a block's warps have neighbouring rows. In shared memory the weight follows the taps. */
template <int DEPTH>
__global__ void __launch_bounds__(WARP *BLOCK_WARPS, 1)
    filter_in_warps(const __grid_constant__ FilterMixArgs args, const __grid_constant__ Channels channels) {
    const int groups = int(args.mixing.groups), batch = int(args.mixing.batch), group = blockIdx.x % groups;
    const int width = int(frequencies(band_target(&args.band))), rows = int(args.band.rows);
    const int tasks = int(warp_tasks(&args.mixing)), warps = gridDim.x / groups * BLOCK_WARPS;
    WarpTaps<DEPTH> &taps = in_block<WarpTaps<DEPTH>>(0)[threadIdx.y];
    uint32_t *weights = in_block<uint32_t>(BLOCK_WARPS * sizeof(WarpTaps<DEPTH>));
#pragma unroll 1
    for (int chunk = 0; chunk < channels.chunks; chunk++)
        stage_weight<DEPTH, false>(args.weight, channels, group, chunk, weights + chunk * chunk_words(channels));
    __syncthreads();
    for (int task = blockIdx.x / groups * BLOCK_WARPS + threadIdx.y; task < tasks; task += warps) {
        const int wanted = task / batch * WARP_FREQUENCIES + threadIdx.x / 4, number = min(wanted, rows * width - 1);
        const int first = number / (COLUMN_WIDTH * rows) * COLUMN_WIDTH, across = min(COLUMN_WIDTH, width - first);
        const int place = number - first * rows, row = place / across, frequency = first + place % across;
        const FilteringLane<DEPTH> lane = {args, channels, task % batch, group, row, frequency, wanted == number};
#pragma unroll 1
        for (int chunk = 0; chunk < channels.chunks; chunk++) {
            typename FilteringLane<DEPTH>::Sums sums = {};
            lane.filter(taps, chunk, sums);
            lane.mix(weights + chunk * chunk_words(channels), chunk, sums);
        }
    }
}

template <int DEPTH>
bool launch_warps(const gp_stream *stream, const FilterMixArgs &args, const Channels &channels) {
    const auto kernel = filter_in_warps<DEPTH>;
    const int bytes =
        int(BLOCK_WARPS * sizeof(WarpTaps<DEPTH>) + channels.chunks * chunk_words(channels) * sizeof(uint32_t));
    if (bytes > gp_shared_memory_limit(stream) || !has_tensor_cores(kernel))
        return false;
    const int64_t groups = args.mixing.groups;
    const unsigned blocks =
        unsigned(groups * blocks_for_each(groups, divide_up(warp_tasks(&args.mixing), BLOCK_WARPS)));
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, int(gp_shared_memory_limit(stream)));
    kernel<<<blocks, dim3(WARP, BLOCK_WARPS), bytes, cuda_stream(stream)>>>(args, channels);
    return true;
}

/* False, having done nothing, if warps do not suit. A correlation sums over their frequencies, so they never suit it.
 */
bool run_in_warps(const gp_stream *stream, const FilterMixArgs &args) {
    const Channels channels = channels_of(&args.weight);
    const auto launch = channels.depth == 4 ? launch_warps<4> : channels.depth == 5 ? launch_warps<5> : launch_warps<6>;
    return args.mixing.left.data && !args.correlation.matrix && suits_warps(&args.band, channels) &&
           launch(stream, args, channels);
}

} // namespace

#endif
