/* From the ring spectra of a plane's filtered planes to its own: the adjoint of expanding. */
#ifndef KERNELS_BAND_CONTRACT_CUH
#define KERNELS_BAND_CONTRACT_CUH

#include "sphere/band_tiling.cuh"

#include <cuda_pipeline.h>

namespace {

constexpr int CONTRACT_WARPS = 6;
constexpr int CONTRACT_ROWS = 8; /* neighbouring target rows read almost the same source rows */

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
        if (++s.alias == aliases) {
            s.alias = 0;
            s.row++;
        }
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
    if (source_rows > 0) {
        c.stage(step, staged[0]);
        c.fetch(c.source(step), int(band.filters.kernels), ahead);
    }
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

template <int ROWS>
void launch_contract(const gp_stream *stream, const BandArgs &band) {
    Rings to = band_target(&band);
    Tiling tiling(band.planes, divide_up(to.rows, ROWS) * frequencies(to), CONTRACT_WARPS, 1);
    contract_spectra<ROWS><<<tiling.blocks, dim3(WARP, tiling.warps), 0, cuda_stream(stream)>>>(band, tiling);
}

} // namespace

#endif
