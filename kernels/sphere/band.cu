/* A thread owns one frequency of several planes. A warp's lanes are neighbouring frequencies, and a block's warps
 * are different planes, which share the filters in shared memory. Sources are loaded a step ahead of their use. */
#include "common/launch.cuh"
#include "sphere/band.h"

#include <cuda_pipeline.h>

namespace {

struct alignas(2 * sizeof(real)) Complex {
    real re, im;
};

constexpr int PLANES = 16 / sizeof(real); /* for each thread */
constexpr int MOST_WARPS = 8, CONTRACT_WARPS = 6;
constexpr int CONTRACT_ROWS = 8; /* neighbouring target rows read almost the same source rows */

__device__ __forceinline__ void add_product(Complex &sum, Complex a, Complex b) {
    sum.re = fma(-a.im, b.im, fma(a.re, b.re, sum.re));
    sum.im = fma(a.im, b.re, fma(a.re, b.im, sum.im));
}

__device__ __forceinline__ int warp_max(int x) {
    for (int offset = WARP / 2; offset > 0; offset /= 2)
        x = max(x, __shfl_xor_sync(~0U, x, offset));
    return x;
}

/* Blocks count the planes fastest, so that the filters come from memory once. Each warp takes `rounds` groups. */
struct Tiling {
    int warps, rounds;
    unsigned across, blocks;

    Tiling(int64_t planes, int64_t positions, int most_warps, int most_rounds) {
        const int64_t ENOUGH_BLOCKS = 1000, groups = divide_up(planes, PLANES), tiles = divide_up(positions, WARP);
        const int64_t turns = divide_up(groups, most_warps);
        warps = int(divide_up(groups, turns));
        across = unsigned(clamped(divide_up(ENOUGH_BLOCKS, tiles), divide_up(turns, most_rounds), turns));
        rounds = int(divide_up(turns, across)), across = unsigned(divide_up(turns, rounds));
        blocks = unsigned(across * tiles);
    }

    __device__ int64_t first_plane(int round) const {
        return ((int64_t(blockIdx.x % across) * rounds + round) * warps + threadIdx.y) * PLANES;
    }

    __device__ unsigned position() const {
        return blockIdx.x / across * WARP + threadIdx.x;
    }
};

/* ---- Expanding ---- */

/* One source row and alias, for each lane. */
template <int KERNELS>
struct StagedTap {
    Complex filters[KERNELS][WARP];
    int source[WARP]; /* its place in a plane; the complement of that if it is conjugated */
};

/* Beyond a lane's own taps, and beyond the last filter, the filters are 0. */
template <int KERNELS>
__device__ __forceinline__ void stage_tap(const BandArgs &band, int64_t row, int frequency, Reach reach, int index,
                                          StagedTap<KERNELS> &staged) {
    const int aliases = band_aliases(&band), i = reach.first + index / aliases, first_kernel = blockIdx.y * KERNELS;
    const int pair = i < reach.end ? band_pair(&band, row, i) : -1, width = int(frequencies(band.filters.fine));
    const Tap tap = band_tap(&band, frequency, index % aliases);
    const Complex *filters = static_cast<const Complex *>(band.filters.spectra) +
                             (pair * band.filters.kernels + first_kernel) * width + tap.filter;
    const int source = (i < reach.end ? i : reach.first) * int(frequencies(band_source(&band))) + tap.source;
    Complex loaded[KERNELS];
    for (int k = 0; k < KERNELS; k++)
        loaded[k] = pair >= 0 && first_kernel + k < band.filters.kernels ? filters[k * width] : Complex{};
    for (int k = 0; k < KERNELS; k++)
        staged.filters[k][threadIdx.x] = {loaded[k].re, loaded[k].im * tap.filter_sign};
    staged.source[threadIdx.x] = tap.source_sign < 0 ? ~source : source;
}

/* Planes past the last repeat it. */
template <int KERNELS>
__device__ __forceinline__ void add_taps(const BandArgs &band, int64_t first_plane, const StagedTap<KERNELS> *taps,
                                         int count, Complex (&sums)[PLANES][KERNELS]) {
    const Rings from = band_source(&band);
    const Complex *planes[PLANES];
    for (int p = 0; p < PLANES; p++)
        planes[p] = static_cast<const Complex *>(band.plain) +
                    lesser(first_plane + p, band.planes - 1) * (from.rows * frequencies(from));
    Complex ahead[PLANES];
    int source;
    auto fetch = [&](int t) {
        source = taps[t].source[threadIdx.x];
        for (int p = 0; p < PLANES; p++)
            ahead[p] = planes[p][max(source, ~source)];
    };
    if (count > 0)
        fetch(0);
#pragma unroll 1
    for (int t = 0; t < count; t++) {
        Complex x[PLANES];
        for (int p = 0; p < PLANES; p++)
            x[p] = {ahead[p].re, source < 0 ? -ahead[p].im : ahead[p].im};
        fetch(min(t + 1, count - 1));
        for (int k = 0; k < KERNELS; k++) {
            const Complex filter = taps[t].filters[k][threadIdx.x];
            for (int p = 0; p < PLANES; p++)
                add_product(sums[p][k], filter, x[p]);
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

/* ---- Contracting ---- */

/* The source rows in this part that any of a thread's target rows meets. */
__device__ __forceinline__ Reach joint_reach(const BandArgs &band, int first_row, int rows) {
    Reach joint = {INT32_MAX, 0};
    for (int r = 0; r < rows; r++) {
        Reach part = within_part(&band, band_reach(&band, first_row + r));
        if (part.first < part.end)
            joint = {min(joint.first, part.first), max(joint.end, part.end)};
    }
    return joint;
}

constexpr int AT_ONCE = 3, STAGED_KERNELS = sizeof(real) == 4 ? 9 : 3; /* filters */

/* A step is a source row, an alias and some of the filters. */
template <int ROWS>
struct StagedStep {
    Complex filters[ROWS][STAGED_KERNELS][WARP];
    bool is_live[ROWS]; /* for some lane */
};

template <int ROWS>
struct Contraction {
    const BandArgs &band;
    int first_row, rows, frequency;
    Reach joint;
    const Complex *planes[PLANES]; /* those past the last repeat it */

    int aliases = band_aliases(&band), source_width = int(frequencies(band_source(&band)));

    struct Step {
        int row, alias, first_kernel; /* `row` counts from the joint reach's first */
        Tap tap;
    };

    __device__ Step after(Step s) const {
        if ((s.first_kernel += STAGED_KERNELS) < band.filters.kernels)
            return s;
        s.first_kernel = 0;
        if (++s.alias == aliases)
            s.alias = 0, s.row++;
        if (aliases > 1)
            s.tap = band_tap(&band, frequency, s.alias);
        return s;
    }

    __device__ bool meets(Step s) const {
        return s.row < joint.end - joint.first;
    }

    __device__ __forceinline__ void stage(Step s, StagedStep<ROWS> &staged) const {
        const int kernels = int(band.filters.kernels), width = int(frequencies(band.filters.fine));
        const int place = s.first_kernel * width + s.tap.filter;
        for (int r = threadIdx.y; r < ROWS; r += blockDim.y) {
            const int pair = r < rows && meets(s) ? band_pair(&band, first_row + r, joint.first + s.row) : -1;
            const Complex *filter =
                static_cast<const Complex *>(band.filters.spectra) + int64_t(pair) * (kernels * width) + place;
            if (!(staged.is_live[r] = __any_sync(~0U, pair >= 0)))
                continue;
#pragma unroll
            for (int k = 0; k < STAGED_KERNELS; k++, filter += width) {
                if (pair >= 0 && s.first_kernel + k < kernels)
                    __pipeline_memcpy_async(&staged.filters[r][k][threadIdx.x], filter, sizeof(Complex));
                else
                    staged.filters[r][k][threadIdx.x] = {};
            }
        }
        __pipeline_commit();
    }

    /* Of a step's first filter, in a plane. */
    __device__ int64_t source(Step s) const {
        const int row = meets(s) ? joint.first + s.row - int(band.first_row) : 0;
        return s.first_kernel * (band.pitch / 2) + (row * source_width + s.tap.source);
    }

    __device__ __forceinline__ void fetch(int64_t place, int kernels_left, Complex (&x)[AT_ONCE][PLANES]) const {
        for (int k = 0; k < AT_ONCE; k++, place += k < kernels_left ? band.pitch / 2 : 0)
            for (int p = 0; p < PLANES; p++)
                x[k][p] = planes[p][place];
    }

    /* The filters are copied as they are. Where they should be conjugated, the sums and the sources are instead. */
    __device__ __forceinline__ void add_step(Step s, Step following, const StagedStep<ROWS> &staged,
                                             Complex (&ahead)[AT_ONCE][PLANES], Complex (&sums)[PLANES][ROWS],
                                             real &sums_sign) const {
        const Tap tap = s.tap;
        const int kernels = int(band.filters.kernels) - s.first_kernel, count = min(kernels, STAGED_KERNELS);
        if (aliases > 1)
            conjugate(sums, tap.filter_sign * sums_sign);
        sums_sign = tap.filter_sign;
        unsigned live = 0;
        for (int r = 0; r < ROWS; r++)
            live |= staged.is_live[r] << r;
        const int64_t here = source(s), next = source(following);
#pragma unroll 1
        for (int first = 0; first < count; first += AT_ONCE) {
            Complex x[AT_ONCE][PLANES];
            for (int k = 0; k < AT_ONCE; k++)
                for (int p = 0; p < PLANES; p++)
                    x[k][p] = {ahead[k][p].re, ahead[k][p].im * (tap.source_sign * tap.filter_sign)};
            const bool stays = first + AT_ONCE < count;
            fetch(stays ? here + (first + AT_ONCE) * (band.pitch / 2) : next,
                  stays ? kernels - first - AT_ONCE : int(band.filters.kernels) - following.first_kernel, ahead);
#pragma unroll
            for (int r = 0; r < ROWS; r++)
                for (int k = 0; k < AT_ONCE && (live >> r & 1); k++)
                    for (int p = 0; p < PLANES; p++)
                        add_product(sums[p][r], staged.filters[r][first + k][threadIdx.x], x[k][p]);
        }
    }

    static __device__ __forceinline__ void conjugate(Complex (&sums)[PLANES][ROWS], real sign) {
        for (int p = 0; p < PLANES; p++)
            for (int r = 0; r < ROWS; r++)
                sums[p][r].im *= sign;
    }

    __device__ __forceinline__ void store(int64_t first_plane, const Complex (&sums)[PLANES][ROWS], real sign) const {
        const Rings to = band_target(&band);
#pragma unroll
        for (int r = 0; r < ROWS && r < rows; r++) {
            const Reach reach = band_reach(&band, first_row + r), part = within_part(&band, reach);
            const bool starts = starts_in_part(&band, reach);
#pragma unroll
            for (int p = 0; p < PLANES && first_plane + p < band.planes && (starts || part.first < part.end); p++) {
                Complex &target = static_cast<Complex *>(
                    band.plain)[((first_plane + p) * to.rows + first_row + r) * frequencies(to) + frequency];
                const Complex before = starts ? Complex{} : target;
                target = {before.re + sums[p][r].re, before.im + sums[p][r].im * sign};
            }
        }
    }
};

template <int ROWS>
__global__ void __launch_bounds__(WARP *CONTRACT_WARPS, 2)
    contract_spectra(const __grid_constant__ BandArgs band, Tiling tiling) {
    __shared__ StagedStep<ROWS> staged[2];
    const Rings to = band_target(&band);
    const unsigned width = unsigned(frequencies(to)), position = tiling.position();
    const int first_row = int(position / width) * ROWS, rows = min(ROWS, int(to.rows) - first_row);
    const int64_t first_plane = tiling.first_plane(0);
    Contraction<ROWS> c = {band, first_row, rows, int(position % width), joint_reach(band, first_row, rows)};
    for (int p = 0; p < PLANES; p++)
        c.planes[p] = static_cast<const Complex *>(band.expanded) +
                      lesser(first_plane + p, band.planes - 1) * band.filters.kernels * (band.pitch / 2);

    Complex sums[PLANES][ROWS] = {}, ahead[AT_ONCE][PLANES];
    real sign = 1;
    const int source_rows = warp_max(c.joint.end - c.joint.first);
    typename Contraction<ROWS>::Step step = {0, 0, 0, band_tap(&band, c.frequency, 0)};
    if (source_rows > 0)
        c.stage(step, staged[0]), c.fetch(c.source(step), int(band.filters.kernels), ahead);
    for (int current = 0; step.row < source_rows; current ^= 1) {
        const auto following = c.after(step);
        __pipeline_wait_prior(0);
        __syncthreads();
        c.stage(following, staged[current ^ 1]);
        c.add_step(step, following, staged[current], ahead, sums, sign);
        step = following;
    }
    c.store(first_plane, sums, sign);
}

__global__ void sum_channel(EdgeArgs edges) {
    double sum = 0;
    for (int64_t ring = threadIdx.x; ring < edges.batch * edges.grid.rows; ring += blockDim.x)
        sum += ring_sum(&edges, blockIdx.x, ring);
    sum = block_sum(sum);
    if (threadIdx.x == 0)
        static_cast<real *>(edges.means)[blockIdx.x] = real(sum);
}

template <int KERNELS>
void launch_expand(const gp_stream *stream, const BandArgs &band) {
    constexpr int MOST_BYTES = 64 << 10, MOST_ROUNDS = 16;
    const Rings to = band_target(&band);
    const Tiling tiling(band.planes, band.rows * frequencies(to), MOST_WARPS, MOST_ROUNDS);
    const int64_t usual_taps = (divide_up(band.filters.pair_count, to.rows) + 1) * band_aliases(&band);
    const int capacity = clamped(usual_taps, 1, MOST_BYTES / sizeof(StagedTap<KERNELS>));
    dim3 blocks(tiling.blocks, unsigned(divide_up(band.filters.kernels, KERNELS)));
    auto kernel = expand_spectra<KERNELS>;
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, MOST_BYTES);
    kernel<<<blocks, dim3(WARP, tiling.warps), capacity * sizeof(StagedTap<KERNELS>), cuda_stream(stream)>>>(
        band, tiling, capacity);
}

template <int ROWS>
void launch_contract(const gp_stream *stream, const BandArgs &band) {
    Rings to = band_target(&band);
    Tiling tiling(band.planes, divide_up(to.rows, ROWS) * frequencies(to), CONTRACT_WARPS, 1);
    contract_spectra<ROWS><<<tiling.blocks, dim3(WARP, tiling.warps), 0, cuda_stream(stream)>>>(band, tiling);
}

/* Below this many target frequencies, short threads matter more than few loads. */
constexpr int64_t SMALL = 1 << 19;

} // namespace

CUDA_KERNEL(band_expand, BandArgs) {
    BandArgs band = *args;
    int64_t kernels = band.filters.kernels;
    if (!band.filters.spectral)
        for_each(stream, band.planes * kernels * band.rows * band_target(&band).columns,
                 [=] __device__(int64_t point) { expand_point(&band, point); });
    else if (kernels <= 3 || band.planes * band.rows * frequencies(band_target(&band)) < SMALL / 4)
        launch_expand<3>(stream, band);
    else if (round_up(kernels, 5) < round_up(kernels, 9))
        launch_expand<5>(stream, band);
    else
        launch_expand<9>(stream, band);
}

CUDA_KERNEL(band_contract, BandArgs) {
    BandArgs band = *args;
    Rings to = band_target(&band);
    if (!band.filters.spectral)
        for_each(stream, band.planes * to.rows * to.columns,
                 [=] __device__(int64_t point) { contract_point(&band, point); });
    else if (band.planes * to.rows * frequencies(to) < SMALL)
        launch_contract<1>(stream, band);
    else
        launch_contract<CONTRACT_ROWS>(stream, band);
}

CUDA_KERNEL(spread_filters, SpreadArgs) {
    SpreadArgs spread = *args;
    int64_t segments = spread.filters.pair_count * spread.filters.kernels;
    cudaMemsetAsync(spread.rows, 0, segments * spread.filters.fine.columns * sizeof(real), cuda_stream(stream));
    for_each(stream, segments, [=] __device__(int64_t segment) { spread_segment(&spread, segment); });
}

CUDA_KERNEL(finish_edges, EdgeArgs) {
    EdgeArgs edges = *args;
    for_each(stream, edges.batch * edges.channels * edges.grid.rows,
             [=] __device__(int64_t ring) { finish_ring(&edges, ring); });
}

CUDA_KERNEL(sum_rings, EdgeArgs) {
    sum_channel<<<unsigned(args->channels), BLOCK, 0, cuda_stream(stream)>>>(*args);
}
