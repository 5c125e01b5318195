/* From a plane's ring spectra to those of each of its filtered planes. */
#ifndef KERNELS_BAND_EXPAND_CUH
#define KERNELS_BAND_EXPAND_CUH

#include "sphere/band_tiling.cuh"

namespace {

constexpr int MOST_WARPS = 8, AHEAD = 2;

/* One source row and alias, for each lane. */
template <int KERNELS>
struct StagedTap {
    Complex filters[KERNELS][WARP];
    int source[WARP]; /* its place in a plane; the complement of that if it is conjugated */
};

/* A tap's place in a source plane. */
__device__ __forceinline__ int tap_source(const BandArgs &band, int frequency, Reach reach, int index) {
    const int aliases = band_aliases(&band), i = reach.first + index / aliases;
    return (i < reach.end ? i : reach.first) * int(frequencies(band_source(&band))) +
           band_tap(&band, frequency, index % aliases).source;
}

/* Beyond a lane's own taps, and beyond the last filter, the filters are 0. */
template <int KERNELS>
__device__ __forceinline__ void stage_tap(const BandArgs &band, int64_t row, int frequency, Reach reach, int index,
                                          StagedTap<KERNELS> &staged) {
    const int aliases = band_aliases(&band), i = reach.first + index / aliases, first_kernel = blockIdx.y * KERNELS;
    const int pair = i < reach.end ? band_pair(&band, row, i) : -1, width = int(frequencies(band.filters.fine));
    const Tap tap = band_tap(&band, frequency, index % aliases);
    const Complex *filters = static_cast<const Complex *>(band.filters.spectra) +
                             (pair * band.filters.kernels + first_kernel) * width + tap.filter;
    const int source = tap_source(band, frequency, reach, index);
    Complex loaded[KERNELS];
    for (int k = 0; k < KERNELS; k++)
        loaded[k] = pair >= 0 && first_kernel + k < band.filters.kernels ? filters[k * width] : Complex{};
    for (int k = 0; k < KERNELS; k++)
        staged.filters[k][threadIdx.x] = {loaded[k].re, loaded[k].im * tap.filter_sign};
    staged.source[threadIdx.x] = tap.source_sign < 0 ? ~source : source;
}

/* Sources are loaded AHEAD taps before their use. Planes past the last repeat it. */
template <int KERNELS>
__device__ __forceinline__ void add_taps(const BandArgs &band, int64_t first_plane, const StagedTap<KERNELS> *taps,
                                         int count, Complex (&sums)[PLANES][KERNELS]) {
    const Rings from = band_source(&band);
    const Complex *planes[PLANES];
    for (int p = 0; p < PLANES; p++)
        planes[p] = static_cast<const Complex *>(band.plain) +
                    lesser(first_plane + p, band.planes - 1) * (from.rows * frequencies(from));
    Complex ahead[AHEAD][PLANES];
    int sources[AHEAD];
    auto fetch = [&](int t, int slot) {
        const int source = sources[slot] = taps[min(t, count - 1)].source[threadIdx.x];
        for (int p = 0; p < PLANES; p++)
            ahead[slot][p] = planes[p][max(source, ~source)];
    };
    for (int slot = 0; slot < AHEAD && count > 0; slot++)
        fetch(slot, slot);
#pragma unroll 1
    for (int first = 0; first < count; first += AHEAD) {
#pragma unroll
        for (int slot = 0; slot < AHEAD && first + slot < count; slot++) {
            Complex x[PLANES];
            for (int p = 0; p < PLANES; p++)
                x[p] = {ahead[slot][p].re, sources[slot] < 0 ? -ahead[slot][p].im : ahead[slot][p].im};
            fetch(first + slot + AHEAD, slot);
            for (int k = 0; k < KERNELS; k++) {
                const Complex filter = taps[first + slot].filters[k][threadIdx.x];
                for (int p = 0; p < PLANES; p++)
                    add_product(sums[p][k], filter, x[p]);
            }
        }
    }
}

template <bool ADDING, int KERNELS>
__device__ __forceinline__ void store_expanded(const BandArgs &band, int64_t first_plane, unsigned position, bool edge,
                                               const Complex (&sums)[PLANES][KERNELS]) {
    const int kernels = int(band.filters.kernels), first_kernel = blockIdx.y * KERNELS;
    const int64_t pitch = band.pitch / 2;
    const real scale = edge && band.halve_edges ? real(0.5) : 1;
#pragma unroll
    for (int p = 0; p < PLANES && first_plane + p < band.planes; p++) {
        Complex *target =
            static_cast<Complex *>(band.expanded) + ((first_plane + p) * kernels + first_kernel) * pitch + position;
#pragma unroll
        for (int k = 0; k < KERNELS && first_kernel + k < kernels; k++, target += pitch) {
            const Complex before = ADDING ? *target : Complex{};
            *target = {before.re + sums[p][k].re * scale, edge ? 0 : before.im + sums[p][k].im};
        }
    }
}

/* blockIdx.y picks KERNELS of the filters. Shared memory holds `capacity` taps, which is usually all of them. */
template <int KERNELS>
__global__ void __launch_bounds__(WARP *MOST_WARPS, 2)
    expand_spectra(const __grid_constant__ BandArgs band, Tiling tiling, int capacity) {
    extern __shared__ Complex shared[];
    StagedTap<KERNELS> *taps = reinterpret_cast<StagedTap<KERNELS> *>(shared);
    const Rings to = band_target(&band);
    const unsigned width = unsigned(frequencies(to)),
                   position = min(tiling.position(), unsigned(band.rows) * width - 1);
    const int64_t row = band.first_row + position / width;
    const int frequency = int(position % width);
    const Reach reach = band_reach(&band, row);
    const int total = warp_max(reach.end - reach.first) * band_aliases(&band);
    for (int first = 0; first == 0 || first < total; first += capacity) {
        const int count = min(capacity, total - first);
        __syncthreads();
        for (int t = threadIdx.y; t < count; t += tiling.warps)
            stage_tap(band, row, frequency, reach, first + t, taps[t]);
        __syncthreads();
        for (int round = 0; round < tiling.rounds && tiling.first_plane(round) < band.planes; round++) {
            Complex sums[PLANES][KERNELS] = {};
            add_taps(band, tiling.first_plane(round), taps, count, sums);
            if (position == tiling.position() && first == 0)
                store_expanded<false>(band, tiling.first_plane(round), position, is_edge(to, frequency), sums);
            else if (position == tiling.position())
                store_expanded<true>(band, tiling.first_plane(round), position, is_edge(to, frequency), sums);
        }
    }
}

/* Where there are few waves of blocks, a partly filled one matters. This picks the tiling that ends soonest. */
inline Tiling expand_tiling(int64_t planes, int64_t positions, int64_t block_bytes) {
    constexpr int MOST_ROUNDS = 16, ENOUGH_POSITIONS = 1000 * WARP, RESIDENT_WARPS = 2 * MOST_WARPS;
    constexpr int SHARED_BYTES = 220 << 10;
    constexpr double STAGING = 0.7; /* in rounds */
    const auto duration = [&](const Tiling &tiling) {
        const int64_t resident = lesser(RESIDENT_WARPS / tiling.warps, SHARED_BYTES / block_bytes);
        return double(divide_up(tiling.blocks, resident * MULTIPROCESSORS)) * (tiling.rounds + STAGING);
    };
    Tiling best(planes, positions, MOST_WARPS, MOST_ROUNDS);
    for (int warps = MOST_WARPS; warps >= MOST_WARPS / 2 && positions < ENOUGH_POSITIONS; warps--) {
        for (int rounds = MOST_ROUNDS; rounds > 0; rounds--) {
            const Tiling tiling(planes, positions, warps, rounds);
            if (duration(tiling) < duration(best))
                best = tiling;
        }
    }
    return best;
}

template <int KERNELS>
void launch_expand(const gp_stream *stream, const BandArgs &band) {
    constexpr int MOST_BYTES = 64 << 10;
    const Rings to = band_target(&band);
    const int64_t usual_taps = (divide_up(band.filters.pair_count, to.rows) + 1) * band_aliases(&band);
    const int capacity = clamped(usual_taps, 1, MOST_BYTES / sizeof(StagedTap<KERNELS>));
    const Tiling tiling =
        expand_tiling(band.planes, band.rows * frequencies(to), capacity * sizeof(StagedTap<KERNELS>));
    dim3 blocks(tiling.blocks, unsigned(divide_up(band.filters.kernels, KERNELS)));
    auto kernel = expand_spectra<KERNELS>;
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, MOST_BYTES);
    kernel<<<blocks, dim3(WARP, tiling.warps), capacity * sizeof(StagedTap<KERNELS>), cuda_stream(stream)>>>(
        band, tiling, capacity);
}

} // namespace

#endif
