/* A thread owns one frequency of several planes. A warp's lanes are neighbouring frequencies, and a block's warps
 * are different planes, which share the filters through the L1 cache. */
#include "common/launch.cuh"
#include "sphere/band.h"

namespace {

struct alignas(2 * sizeof(real)) Complex {
    real re, im;
};

constexpr int PLANES = 16 / sizeof(real); /* for each thread */
constexpr int MOST_WARPS = 8;
constexpr int CONTRACT_ROWS = 8; /* neighbouring target rows read almost the same source rows */

/* A source frequency with the tap's signs folded in, so that a product is four multiply-adds. */
struct Factor {
    Complex by_real, by_imaginary;

    Factor() = default;
    __device__ Factor(Complex x, Tap tap)
        : by_real{x.re, x.im * tap.source_sign}, by_imaginary{-x.im * (tap.source_sign * tap.filter_sign),
                                                              x.re * tap.filter_sign} {}

    __device__ void add_to(Complex &sum, Complex filter) const {
        sum.re = fma(filter.im, by_imaginary.re, fma(filter.re, by_real.re, sum.re));
        sum.im = fma(filter.im, by_imaginary.im, fma(filter.re, by_real.im, sum.im));
    }
};

/* Blocks count the planes fastest, so that the filters come from memory once. */
struct Tiling {
    int warps;
    unsigned across, blocks;

    Tiling(int64_t planes, int64_t positions) {
        int64_t groups = divide_up(planes, PLANES);
        across = unsigned(divide_up(groups, MOST_WARPS));
        warps = int(divide_up(groups, across));
        blocks = unsigned(across * divide_up(positions, WARP));
    }

    __device__ int64_t first_plane() const {
        return (int64_t(blockIdx.x % across) * warps + threadIdx.y) * PLANES;
    }

    __device__ unsigned position() const {
        return blockIdx.x / across * WARP + threadIdx.x;
    }
};

/* blockIdx.y picks KERNELS of the filters. Planes and filters past the last repeat it, and are not stored. */
template <int KERNELS>
__global__ void __launch_bounds__(WARP *MOST_WARPS, 2) expand_spectra(BandArgs band, Tiling tiling) {
    Rings to = band_target(&band), from = band_source(&band);
    unsigned width = unsigned(frequencies(to)), position = tiling.position();
    int64_t first_plane = tiling.first_plane(), row = band.first_row + position / width;
    if (position >= band.rows * width || first_plane >= band.planes)
        return;
    int frequency = int(position % width), kernels = int(band.filters.kernels), first_kernel = blockIdx.y * KERNELS;
    int last_plane = int(lesser(PLANES, band.planes - first_plane)) - 1, last_kernel = kernels - first_kernel - 1;
    int filter_width = int(frequencies(band.filters.fine));
    int64_t plane_size = from.rows * frequencies(from);

    Complex sums[PLANES][KERNELS] = {};
    Reach reach = band_reach(&band, row);
    for (int alias = 0; alias < band_aliases(&band); alias++) {
        Tap tap = band_tap(&band, frequency, alias);
        for (int i = reach.first; i < reach.end; i++) {
            const Complex *source = static_cast<const Complex *>(band.plain) + first_plane * plane_size +
                                    i * frequencies(from) + tap.source;
            Complex x[PLANES], filter[KERNELS];
            for (int p = 0; p < PLANES; p++)
                x[p] = source[min(p, last_plane) * plane_size];
            int pair = band_pair(&band, row, i);
            if (pair < 0)
                continue;
            const Complex *filters = static_cast<const Complex *>(band.filters.spectra) +
                                     (int64_t(pair) * kernels + first_kernel) * filter_width + tap.filter;
            for (int k = 0; k < KERNELS; k++)
                filter[k] = filters[min(k, last_kernel) * filter_width];
            for (int p = 0; p < PLANES; p++) {
                Factor factor(x[p], tap);
                for (int k = 0; k < KERNELS; k++)
                    factor.add_to(sums[p][k], filter[k]);
            }
        }
    }

    bool edge = is_edge(to, frequency);
    real scale = edge && band.halve_edges ? real(0.5) : 1;
    Complex *target = static_cast<Complex *>(band.expanded) + position;
    target += (first_plane * kernels + first_kernel) * (band.pitch / 2);
#pragma unroll
    for (int p = 0; p < PLANES; p++)
#pragma unroll
        for (int k = 0; k < KERNELS; k++)
            if (p <= last_plane && k <= last_kernel)
                target[(p * kernels + k) * (band.pitch / 2)] = {sums[p][k].re * scale, edge ? 0 : sums[p][k].im};
}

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

template <int ROWS>
__global__ void __launch_bounds__(WARP *MOST_WARPS, 2) contract_spectra(BandArgs band, Tiling tiling) {
    Rings to = band_target(&band);
    unsigned width = unsigned(frequencies(to)), position = tiling.position();
    int64_t first_plane = tiling.first_plane(), pitch = band.pitch / 2;
    int first_row = int(position / width) * ROWS, rows = min(ROWS, int(to.rows) - first_row);
    if (rows <= 0 || first_plane >= band.planes)
        return;
    int frequency = int(position % width), kernels = int(band.filters.kernels);
    int last_plane = int(lesser(PLANES, band.planes - first_plane)) - 1;
    int filter_width = int(frequencies(band.filters.fine));

    Complex sums[PLANES][ROWS] = {};
    Reach joint = joint_reach(band, first_row, rows);
    for (int i = joint.first; i < joint.end; i++) {
        int pairs[ROWS];
        for (int r = 0; r < ROWS; r++)
            pairs[r] = r < rows ? band_pair(&band, first_row + r, i) : -1;
        for (int alias = 0; alias < band_aliases(&band); alias++) {
            Tap tap = band_tap(&band, frequency, alias);
            const Complex *filters = static_cast<const Complex *>(band.filters.spectra) + tap.filter;
            const Complex *source = static_cast<const Complex *>(band.expanded) + first_plane * kernels * pitch +
                                    (i - band.first_row) * frequencies(band_source(&band)) + tap.source;
            for (int k = 0; k < kernels; k++, source += pitch, filters += filter_width) {
                Complex x[PLANES], filter[ROWS];
                for (int p = 0; p < PLANES; p++)
                    x[p] = source[min(p, last_plane) * kernels * pitch];
                for (int r = 0; r < ROWS; r++)
                    filter[r] = pairs[r] < 0 ? Complex{} : filters[int64_t(pairs[r]) * (kernels * filter_width)];
                for (int p = 0; p < PLANES; p++) {
                    Factor factor(x[p], tap);
                    for (int r = 0; r < ROWS; r++)
                        factor.add_to(sums[p][r], filter[r]);
                }
            }
        }
    }

#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        if (r >= rows)
            break;
        Reach reach = band_reach(&band, first_row + r), part = within_part(&band, reach);
        bool starts = starts_in_part(&band, reach);
#pragma unroll
        for (int p = 0; p < PLANES; p++) {
            if (p > last_plane || (!starts && part.first >= part.end))
                break;
            Complex &target =
                static_cast<Complex *>(band.plain)[((first_plane + p) * to.rows + first_row + r) * width + frequency];
            Complex before = starts ? Complex{} : target;
            target = {before.re + sums[p][r].re, before.im + sums[p][r].im};
        }
    }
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
    Tiling tiling(band.planes, band.rows * frequencies(band_target(&band)));
    dim3 blocks(tiling.blocks, unsigned(divide_up(band.filters.kernels, KERNELS)));
    expand_spectra<KERNELS><<<blocks, dim3(WARP, tiling.warps), 0, cuda_stream(stream)>>>(band, tiling);
}

template <int ROWS>
void launch_contract(const gp_stream *stream, const BandArgs &band) {
    Rings to = band_target(&band);
    Tiling tiling(band.planes, divide_up(to.rows, ROWS) * frequencies(to));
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
