/* What both kinds of generated search share: the spectra of templates and targets, and the scores.
 * search_generated.c defines the sides NZ, NY and NX, and how their lines are split. */
#ifndef KERNELS_SEARCH_RTC_CUH
#define KERNELS_SEARCH_RTC_CUH

#include "common/dft.rtc.cuh"
#include "fit/search.rtc.h"

constexpr int SIGN = 1;
constexpr int PLANE = NY * NX, VOXELS = NZ * PLANE, RADIUS = (NZ < NY && NZ < NX ? NZ : NY < NX ? NY : NX) / 2;

constexpr int TARGET_PLANES = HALVES_TARGETS ? NZ / 2 + 1 : NZ;

extern __shared__ __align__(128) float2 tile[];

/* A block's copy of the twiddle factors, which takes no registers and does not queue behind loads made ahead. */
template <int A, int B>
DFT_INLINE float2 *shared_twiddles() {
    __shared__ float2 factors[A * B];
    return factors;
}

template <int A, int B, int THREADS>
DFT_INLINE void copy_twiddles() {
    if constexpr (A > 1 && B > 1)
        each_item<A * B, THREADS>(
            [](unsigned item, int) { shared_twiddles<A, B>()[item] = TWIDDLES<A, B, SIGN>.at[item / B][item % B]; });
}

template <int A, int B>
DFT_INLINE void twiddle(float2 (&v)[A], int j) {
    if constexpr (A > 1 && B > 1) {
#pragma unroll
        for (int k = 1; k < A; k++)
            v[k] = v[k] * shared_twiddles<A, B>()[k * B + j];
    }
}

/* As dft_stage, after copy_twiddles and a barrier. */
template <int A, int B>
DFT_INLINE void stage(float2 (&v)[A], int j) {
    dft<A, SIGN>(v);
    twiddle<A, B>(v, j);
}

template <int A, int B>
DFT_INLINE void stage_in_place(float2 *at, int stride, int j) {
    float2 v[A];
    gather(v, at, stride);
    stage<A, B>(v, j);
    scatter(v, at, stride);
}

DFT_INLINE int mirrored(int i, int n, bool flip) {
    return flip && i ? n - i : i;
}

/* ---- Spectra of the templates and targets ---- */

DFT_INLINE int square_distance(int i, int n) {
    return min(i, n - i) * min(i, n - i);
}

/* Transforms the lines along one axis, in place. Points further than `reach` from voxel 0, along this axis and
 * those still to come, are 0: they are not read, and lines of nothing else are not written. */
template <int N, int A, int STRIDE, class Distance>
DFT_INLINE void transform_lines(const TransformArgs &args, Distance distance_of_line) {
    constexpr int B = N / A, L = LINES_PER_BLOCK, PITCH = L + 1;
    float2 *volume = (float2 *)args.volumes + size_t(blockIdx.y) * VOXELS;
    const int reach = args.reach ? *args.reach : 0x7fffffff;
    /* Neighbouring threads take neighbours in memory. */
    auto each_line = [&](auto parts, auto body) {
        constexpr int PARTS = decltype(parts)::value;
        each_item<L * PARTS, LINE_THREADS>([&](unsigned item, int) {
            unsigned local = STRIDE == 1 ? item / PARTS : item % L, line = blockIdx.x * L + local;
            if (line < VOXELS / N && distance_of_line(line) <= reach)
                body(volume + line / STRIDE * (N * STRIDE) + line % STRIDE, tile + local,
                     STRIDE == 1 ? item % PARTS : item / L, reach - distance_of_line(line));
        });
    };
    each_line(Constant<B>{}, [&](const float2 *line, float2 *held, int j, int room) {
        float2 v[A];
#pragma unroll
        for (int m = 0; m < A; m++)
            v[m] = square_distance(m * B + j, N) <= room ? line[(m * B + j) * STRIDE] : float2{0, 0};
        dft_stage<A, B, SIGN>(v, j);
        scatter(v, held + j * PITCH, B * PITCH);
    });
    __syncthreads();
    each_line(Constant<A>{}, [&](float2 *line, const float2 *held, int k, int) {
        float2 v[B];
        gather(v, held + k * B * PITCH, PITCH);
        dft<B, SIGN>(v);
        scatter(v, line + k * STRIDE, A * STRIDE);
    });
}

extern "C" __global__ void __launch_bounds__(LINE_THREADS) transform_z(TransformArgs args) {
    transform_lines<NZ, LINE_RADIX_Z, PLANE>(
        args, [](unsigned line) { return square_distance(line / NX, NY) + square_distance(line % NX, NX); });
}

extern "C" __global__ void __launch_bounds__(LINE_THREADS) transform_y(TransformArgs args) {
    transform_lines<NY, LINE_RADIX_Y, NX>(args, [](unsigned line) { return square_distance(line % NX, NX); });
}

extern "C" __global__ void __launch_bounds__(LINE_THREADS) transform_x(TransformArgs args) {
    transform_lines<NX, LINE_RADIX_X, 1>(args, [](unsigned) { return 0; });
}

/* See pole_change. */
DFT_INLINE bool reaches_poles(int reach) {
    return (NX == 2 * RADIUS || NY == 2 * RADIUS || NZ == 2 * RADIUS) && reach >= RADIUS * RADIUS;
}

DFT_INLINE float2 pole_term(const float2 *poles, int flips, int axis, int frequency) {
    return (flips >> axis & 1 ? frequency % 2 ? -1.0f : 1.0f : 0.0f) * poles[axis];
}

/* ---- Scores ---- */

/* What turns the correlations of a task's two rotations into scores. */
struct Normaliser {
    float count;
    float2 least; /* variance that scores; infinite where the task lacks a rotation */

    Normaliser(const CorrelateArgs &args, const SearchTask &task) : count(((const float *)args.norms)[0]) {
        const float usual = fmaxf(((const float *)args.norms)[1], 0x1p-126f), never = __int_as_float(0x7f800000);
        least = {task.index[0] >= 0 ? usual : never, task.index[1] >= 0 ? usual : never};
    }

    float factor(float sum, float squares, float limit) const {
        const float variance = count * squares - sum * sum;
        float inverse_root;
        asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse_root) : "f"(variance));
        return variance > fmaxf(ROUND_OFF_EPSILONS * 0x1p-23f * (sum * sum), limit) ? inverse_root : 0;
    }

    /* From the first two fields. */
    float2 factors(float2 sums, float2 squares) const {
        return {factor(sums.x, squares.x, least.x), factor(sums.y, squares.y, least.y)};
    }
};

DFT_INLINE float2 scores_of(float2 correlations, float2 factors) {
    return {correlations.x * factors.x, correlations.y * factors.y};
}

/* `best` holds a score's bits above the complement of its index, so the largest key wins in any order of arrival. */
DFT_INLINE void offer(unsigned long long *best, float held, float2 scores, const SearchTask &task) {
    const float score = fmaxf(scores.x, scores.y);
    if (score >= held && score > 0) {
        unsigned index = min(scores.x == score ? task.index[0] : ~0U, scores.y == score ? task.index[1] : ~0U);
        atomicMax(best, (unsigned long long)__float_as_uint(score) << 32 | ~index);
    }
}

#endif
