/* A block for each atom, and a warp for each of its Gaussians; or, if no atom has a U, a warp for each atom.
 * If the atoms are MOVING, the kernels give the gradients' derivatives along the direction. */
#include "common/early.h"
#include "xtal/splat_rows.cuh"

template <bool MOVING>
static __device__ __forceinline__ void gather_moments(const SplatArgs &splat, const real *cotangent, const Blob *blob,
                                                      const Gaussian &term, const Quadratic &growth, real *moments) {
    const Box box = term_box(&splat, blob, &term);
    const int64_t plane = splat.grid[1] * splat.grid[2];
    for (unsigned index = threadIdx.x % WARP; index < box.size[1] * box.size[2]; index += WARP) {
        const Line line = box_line(&splat, &box, term.exponent, index / box.size[2], index % box.size[2]);
        real s0 = 0, s1 = 0, s2 = 0, s3 = 0, s4 = 0, dx = box.from_atom[0];
        for (int left = box.size[0], x = box.start[0]; left > 0; x = 0) {
            const int run = min(left, splat.grid[0] - x);
            const real *voxel = cotangent + x * plane + line.place;
#pragma unroll 4
            for (int i = 0; i < run; i++, voxel += plane, dx += 1) {
                const real value = __ldg(voxel) * decay2(line.constant + dx * (line.slope + dx * term.exponent[0]));
                s0 += value;
                s1 += value * dx;
                s2 += value * dx * dx;
                if (MOVING) {
                    s3 += value * dx * (dx * dx);
                    s4 += value * (dx * dx) * (dx * dx);
                }
            }
            left -= run;
        }
        add_line(moments, 1, line.dy, line.dz, s0, s1, s2);
        if (MOVING)
            add_grown_line(moments, 1, &growth, line.dy, line.dz, s0, s1, s2, s3, s4);
    }
}

template <bool MOVING>
static __global__ void __launch_bounds__(TERMS *WARP) gather(const __grid_constant__ SplatArgs splat) {
    constexpr int KEPT = MOVING ? 2 * MOMENTS : MOMENTS;
    __shared__ real of_lane[TERMS * KEPT][WARP + 1], of_term[TERMS][KEPT];
    await_last_kernel();
    const int thread = threadIdx.x;
    const Blob *blob = static_cast<const Blob *>(splat.blobs) + blockIdx.x;
    const Motion *motion = MOVING ? static_cast<const Motion *>(splat.motions) + blockIdx.x : nullptr;
    const Quadratic growth = MOVING ? motion->growth[thread / WARP] : Quadratic{};
    real moments[KEPT] = {};
    gather_moments<MOVING>(splat, member_cotangent(&splat, blockIdx.x), blob, Gaussian(blob->terms[thread / WARP]),
                           growth, moments);
    for (int m = 0; m < KEPT; m++)
        of_lane[thread / WARP * KEPT + m][thread % WARP] = moments[m];
    __syncthreads();
    if (thread < TERMS * KEPT) {
        real sum = 0;
        for (int lane = 0; lane < WARP; lane++)
            sum += of_lane[thread][lane];
        of_term[thread / KEPT][thread % KEPT] = sum;
    }
    __syncthreads();
    if (thread >= WARP)
        return;
    real slopes[SLOPES] = {};
    double sums[SLOPES];
    if (thread < TERMS && MOVING)
        term_curvature(&splat, blob, motion, thread, of_term[thread], slopes);
    else if (thread < TERMS)
        term_slopes(&splat, &blob->terms[thread], of_term[thread], slopes);
    for (int i = 0; i < SLOPES; i++)
        sums[i] = lanes_sum<8>(slopes[i]);
    if (thread == 0)
        atom_store_gradients(&splat.atoms, blockIdx.x, MOVING, sums);
}

/* ---- Round atoms ---- */

/* Where atoms are too few to fill the GPU, all the warps of a block share one. */
constexpr int ROUND_WARPS = 4, FEW_ATOMS = 4096;

static __device__ __forceinline__ void add_round_line(const SplatArgs &splat, const ToCartesian &o, const Box &box,
                                                      const RoundTerm (&terms)[TERMS], const real *cotangent, int y,
                                                      int z, real (&slopes)[ROUND_SLOPES]) {
    const RoundLine line = round_line(&splat, &o, &box, y, z);
    const real across = line.ry * line.ry + line.rz * line.rz;
    const int plane = splat.grid[1] * splat.grid[2];
    real rx = line.rx, s0[TERMS] = {}, s1[TERMS] = {}, s2[TERMS] = {};
    for (int left = box.size[0], x = box.start[0]; left > 0; x = 0) {
        const int run = min(left, splat.grid[0] - x);
        const real *voxel = cotangent + line.place + int64_t(x) * plane;
#pragma unroll 4
        for (int i = 0; i < run; i++, voxel += plane, rx += o.xx) {
            const real value = __ldg(voxel), square = rx * rx + across, first = value * rx, second = value * square;
            for (int k = 0; k < TERMS; k++) {
                const real shape = decay2(terms[k].rate * square);
                s0[k] += shape * value;
                s1[k] += shape * first;
                s2[k] += shape * second;
            }
        }
        left -= run;
    }
    real pull = 0;
    for (int k = 0; k < TERMS; k++) {
        const real force = terms[k].height * terms[k].stiffness;
        slopes[BY_OCC] += terms[k].height * s0[k];
        slopes[BY_XYZ] += force * s1[k];
        pull += force * s0[k];
        slopes[BY_U] += force * terms[k].stiffness * s2[k];
    }
    slopes[BY_XYZ + 1] += pull * line.ry;
    slopes[BY_XYZ + 2] += pull * line.rz;
    slopes[BY_U] -= 3 * pull;
}

static __device__ __forceinline__ void add_moving_line(const SplatArgs &splat, const ToCartesian &o, const Box &box,
                                                       const RoundTerm (&terms)[TERMS], const RoundMotion &motion,
                                                       const real *cotangent, int y, int z,
                                                       real (&slopes)[ROUND_SLOPES]) {
    const RoundLine line = round_line(&splat, &o, &box, y, z);
    const int64_t plane = splat.grid[1] * splat.grid[2];
#pragma unroll 4
    for (int i = 0, x = box.start[0]; i < box.size[0]; i++, x = x + 1 == splat.grid[0] ? 0 : x + 1)
        add_round_curvature(slopes, 1, terms, &motion, __ldg(cotangent + x * plane + line.place),
                            line.rx + real(i) * o.xx, line.ry, line.rz);
}

/* For splat_rows.cuh: a lane's lines, the rows that it loads at once, and the blocks on a multiprocessor. Few atoms
 * need short waits, and many need many warps. */
template <int LINES_, int AHEAD_, int BLOCKS_>
struct RowShape {
    static constexpr int LINES = LINES_, AHEAD = AHEAD_, BLOCKS = BLOCKS_;
};
using NoRows = RowShape<0, 0, 0>;
using QuickRows = RowShape<4, 6, 4>;
using LeanRows = RowShape<2, 4, 7>;

template <bool MOVING, int WARPS, class Rows>
static __global__ void __launch_bounds__(ROUND_WARPS *WARP, Rows::BLOCKS)
    gather_round(const __grid_constant__ SplatArgs splat, const ToCartesian o) {
    await_last_kernel();
    const int64_t atom = thread_index() / (WARPS * WARP);
    if (atom >= splat.atoms.count)
        return;
    const Blob *blob = static_cast<const Blob *>(splat.blobs) + atom;
    RoundTerm terms[TERMS];
    const Box box = round_terms(&splat, blob, terms);
    const real *cotangent = member_cotangent(&splat, atom);
    const RoundMotion motion = MOVING ? round_motion(&splat, atom) : RoundMotion{};
    real slopes[ROUND_SLOPES] = {};
    bool done = false;
    if constexpr (Rows::LINES > 0) {
        __shared__ BoxTable tables[ROUND_WARPS];
        done = add_box_by_rows<Rows::LINES, Rows::AHEAD>(splat, o, box, terms, cotangent, tables[threadIdx.x / WARP],
                                                         slopes);
    }
    for (unsigned index = threadIdx.x % (WARPS * WARP); !done && index < box.size[1] * box.size[2];
         index += WARPS * WARP) {
        if (MOVING)
            add_moving_line(splat, o, box, terms, motion, cotangent, index / box.size[2], index % box.size[2], slopes);
        else
            add_round_line(splat, o, box, terms, cotangent, index / box.size[2], index % box.size[2], slopes);
    }
    double sums[SLOPES] = {};
    for (int i = 0; i < ROUND_SLOPES; i++)
        sums[i] = lanes_sum<WARP>(slopes[i]) * real(i == BY_U ? 0.5 : 1);
    if (WARPS > 1) {
        __shared__ double of_warp[WARPS][ROUND_SLOPES];
        for (int i = 0; i < ROUND_SLOPES && threadIdx.x % WARP == 0; i++)
            of_warp[threadIdx.x / WARP][i] = sums[i];
        __syncthreads();
        for (int warp = 1; warp < WARPS && threadIdx.x == 0; warp++)
            for (int i = 0; i < ROUND_SLOPES; i++)
                sums[i] += of_warp[warp][i];
    }
    if (threadIdx.x % (WARPS * WARP) == 0)
        atom_store_gradients(&splat.atoms, atom, MOVING, sums);
}

template <bool MOVING, int WARPS, class Rows = NoRows>
static void launch_round(const gp_stream *stream, const SplatArgs *args) {
    const unsigned blocks = unsigned(divide_up(args->atoms.count, ROUND_WARPS / WARPS));
    launch_early<gather_round<MOVING, WARPS, Rows>>(stream, blocks, ROUND_WARPS * WARP, 0, *args,
                                                    to_cartesian(args->to_voxels));
}

template <bool MOVING>
static void launch(const gp_stream *stream, const SplatArgs *args) {
    const int64_t count = args->atoms.count;
    if (args->atoms.values.u)
        launch_early<gather<MOVING>>(stream, unsigned(count), TERMS * WARP, 0, *args);
    else if (count < FEW_ATOMS)
        launch_round<MOVING, ROUND_WARPS>(stream, args);
    else
        launch_round<MOVING, 1>(stream, args);
}

CUDA_KERNEL(splat_gradients, SplatArgs) {
#if REAL_BITS == 32
    if (!args->motions && !args->atoms.values.u && args->to_voxels[0][1] == 0 && args->to_voxels[1][2] == 0)
        return (args->atoms.count < FEW_ATOMS ? launch_round<false, 1, QuickRows>
                                              : launch_round<false, 1, LeanRows>)(stream, args);
#endif
    (args->motions ? launch<true> : launch<false>)(stream, args);
}
