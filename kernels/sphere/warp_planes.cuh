/* Filtered planes that live in a warp's registers, laid out as tensor cores take and give them (split_mma.cuh).
 *
 * Lane (g, t) has frequency g of eight, for DEPTH channels from DEPTH t on, and all their filters. Rows g and g + 8 of
 * a fragment are its real and imaginary parts, and each fragment has two of its planes. */
#ifndef KERNELS_WARP_PLANES_CUH
#define KERNELS_WARP_PLANES_CUH

#include "sphere/band_tiling.cuh"
#include "sphere/mix.h"
#include "sphere/split_mma.cuh"

namespace {

constexpr int WARP_FREQUENCIES = 8, WARP_KERNELS = 9, LEAST_DEPTH = 4, MOST_DEPTH = 6, MOST_EIGHTS = 6,
              MOST_ALIASES = 4;
constexpr int BLOCK_WARPS = 12; /* all that a multiprocessor has registers for */

/* A group's channels that are filtered, and those that they are mixed with. A warp holds a chunk of 4 `depth` of the
 * former, and tensor cores take the latter in `eights`. */
struct Channels {
    int filtered, mixed, chunks, depth, eights;
};

GP_SHARED bool filters_inputs(const WeightArgs *w) {
    return w->transposed == w->rows_expanded;
}

inline Channels channels_of(const WeightArgs *w) {
    const int64_t filtered = lesser(filters_inputs(w) ? w->inputs : w->outputs, INT32_MAX);
    const int64_t mixed = lesser(filters_inputs(w) ? w->outputs : w->inputs, INT32_MAX);
    const int64_t chunks = greater(1, divide_up(filtered, 4 * MOST_DEPTH));
    const Channels channels = {(int)filtered, (int)mixed, (int)chunks, (int)divide_up(filtered, 4 * chunks),
                               (int)divide_up(mixed, 8)};
    return channels;
}

/* Beyond these limits, too many of a warp's products are of zeros, its registers run out, or places need 64 bits. */
inline bool suits_warps(const BandArgs *band, Channels channels) {
    const Filters *filters = &band->filters;
    const int64_t rows = greater(filters->fine.rows, filters->centre.rows);
    const int64_t rings = greater(band->planes * rows, (filters->pair_count + 2) * WARP_KERNELS);
    return filters->spectral && 2 * filters->kernels > WARP_KERNELS + 1 && filters->kernels <= WARP_KERNELS &&
           channels.depth >= LEAST_DEPTH && channels.chunks <= 2 && channels.eights >= 3 &&
           channels.eights <= MOST_EIGHTS && filters->fine.columns <= MOST_ALIASES * filters->centre.columns &&
           rings * frequencies(filters->fine) < INT32_MAX / 2;
}

/* Blocks for each of `kinds` of work, which fill whole waves if there is enough of it. */
inline int64_t blocks_for_each(int64_t kinds, int64_t tasks) {
    return greater(1, lesser(whole_waves(kinds, MULTIPROCESSORS), tasks));
}

/* A weight's Right fragment in shared memory: the lanes' high words, their cross words, and a gap for the banks. */
constexpr int FRAGMENT_WORDS = 4 * WARP + 2;

extern __shared__ uint4 block_memory[];

template <class T>
__device__ __forceinline__ T *in_block(int offset) {
    return reinterpret_cast<T *>(reinterpret_cast<char *>(block_memory) + offset);
}

__host__ __device__ constexpr int fragments_of(int depth) {
    return (depth * WARP_KERNELS + 1) / 2;
}

GP_SHARED int chunk_words(const Channels &channels) {
    return channels.eights * fragments_of(channels.depth) * FRAGMENT_WORDS;
}

/* Splits a chunk of a group's weight into [eights, fragments] fragments, padded with zeros. The planes are their terms,
 * or if MAKES_PLANES their columns. A barrier must follow. */
template <int DEPTH, bool MAKES_PLANES>
__device__ __forceinline__ void stage_weight(const WeightArgs &w, const Channels &channels, int group, int chunk,
                                             uint32_t *staged) {
    constexpr int HELD = 2 * fragments_of(DEPTH), ACROSS = (4 * HELD + WARP - 1) / WARP;
    constexpr int DOWN = 8 * MOST_EIGHTS / BLOCK_WARPS;
    const int kernels = int(w.kernels), output_stride = int(w.inputs) * kernels;
    const int filtered_stride = filters_inputs(&w) ? kernels : output_stride;
    const int mixed_stride = filters_inputs(&w) ? output_stride : kernels;
    const float *weight = static_cast<const float *>(w.weight) + group * w.outputs * output_stride;
    float values[ACROSS][DOWN];
#pragma unroll
    for (int a = 0; a < ACROSS; a++) {
        const int t = (a * WARP + threadIdx.x) / HELD, plane = (a * WARP + threadIdx.x) % HELD;
        const int channel = (4 * chunk + t) * DEPTH + plane / WARP_KERNELS, k = plane % WARP_KERNELS;
        const bool exists = plane < DEPTH * WARP_KERNELS && channel < channels.filtered && k < kernels;
        for (int d = 0; d < DOWN; d++) {
            const int mixed = d * BLOCK_WARPS + threadIdx.y;
            values[a][d] = exists && mixed < channels.mixed
                               ? __ldg(weight + (channel * filtered_stride + mixed * mixed_stride + k))
                               : 0;
        }
    }
#pragma unroll
    for (int a = 0; a < ACROSS; a++) {
        const int t = (a * WARP + threadIdx.x) / HELD, plane = (a * WARP + threadIdx.x) % HELD;
        for (int d = 0; d < DOWN; d++) {
            const int mixed = d * BLOCK_WARPS + threadIdx.y;
            const int word = MAKES_PLANES ? 8 * (2 * t + plane % 2) + mixed % 8 : 8 * (mixed % 8) + 2 * t + plane % 2;
            uint32_t *to = staged + (mixed / 8 * fragments_of(DEPTH) + plane / 2) * FRAGMENT_WORDS + word;
            const Right right(values[a][d], 0);
            if (t < 4 && mixed < 8 * channels.eights) {
                to[0] = right.high[0];
                to[2 * WARP] = right.cross[0];
            }
        }
    }
}

/* A lane's terms are 2t and 2t + 1. */
__device__ __forceinline__ Right staged_fragment(const uint32_t *staged, int number) {
    const uint2 *words = reinterpret_cast<const uint2 *>(staged) + number * (FRAGMENT_WORDS / 2) + threadIdx.x;
    const uint2 high = words[0], cross = words[WARP];
    Right right;
    right.high[0] = high.x;
    right.high[1] = high.y;
    right.cross[0] = cross.x;
    right.cross[1] = cross.y;
    return right;
}

/* In copies to and from global memory, neighbouring lanes take neighbouring frequencies. */
struct CopyingLane {
    int g = threadIdx.x % WARP_FREQUENCIES, t = threadIdx.x / WARP_FREQUENCIES;
};

/* One tap's filters at a warp's frequencies. */
struct alignas(16) WarpFilters {
    Complex at[WARP_FREQUENCIES][WARP_KERNELS + 1];

    /* Starts copying those from place `first` of the spectra on, which is for a CopyingLane; or zeros, unless they
     * exist. */
    __device__ __forceinline__ void fetch(const Filters &filters, int first, bool exist) {
        const auto [g, t] = CopyingLane();
        const int width = int(frequencies(filters.fine));
        for (int k = 0; k < WARP_KERNELS; k += 4) {
            const bool exists = exist && k + t < int(filters.kernels);
            const Complex *from =
                static_cast<const Complex *>(filters.spectra) + (exists ? first + (k + t) * width : 0);
            if (k + 4 <= WARP_KERNELS || k + t < WARP_KERNELS)
                copy_pair(&at[g][k + t].re, &from->re, exists ? 2 : 0);
        }
    }

    /* Calls visit(k, filter), with the filters conjugated if the sign is -1. */
    template <class Visit>
    __device__ __forceinline__ void each(float sign, Visit visit) const {
#pragma unroll
        for (int k = 0; k < WARP_KERNELS; k += 2) {
            const float4 two = *reinterpret_cast<const float4 *>(&at[threadIdx.x / 4][k]);
            visit(k, Complex{two.x, two.y * sign});
            if (k + 1 < WARP_KERNELS)
                visit(k + 1, Complex{two.z, two.w * sign});
        }
    }
};

/* Negative for a missing pair. */
__device__ __forceinline__ int filter_place(const Filters &filters, int pair, int frequency) {
    return pair * (int(filters.kernels) * int(frequencies(filters.fine))) + frequency;
}

} // namespace

#endif
