/* An unnormalised 2-D FFT of an image that stays in the shared memory of a cluster of blocks, or of one block.
 *
 * With HEIGHT = Y1 Y2 Y3 and WIDTH = X1 X2, its stages are of Y1 points, of Y2, of Y3 x X1, and of X2. Only the first
 * reaches into other blocks. The second, which small images lack, leaves Y1 Y2 slabs, and a warp finishes one alone.
 * The inverse is the mirror of the transform, and neither sorts its result. */
#ifndef KERNELS_CLUSTER_FFT_RTC_CUH
#define KERNELS_CLUSTER_FFT_RTC_CUH

#include "common/dft.rtc.cuh"
#include "ptycho/cluster.rtc.cuh"

constexpr int HEIGHT = Y1 * Y2 * Y3, WIDTH = X1 * X2, AREA = HEIGHT * WIDTH;
constexpr int WARP = 32, SLABS = Y1 * Y2, WARPS = SLABS / BLOCKS, THREADS = WARPS * WARP;

/* A slab has LINES lines of X2 points. They are PITCH apart for the last stage, whose lanes each read one, and
 * otherwise STRIDE apart: other blocks read aligned lines faster. */
constexpr int LINES = Y3 * X1, PITCH = X2 | 1, STRIDE = BLOCKS > 1 ? X2 : PITCH, SLAB = LINES * PITCH;

extern __shared__ float2 slabs[]; /* [WARPS, SLAB] */
static __shared__ float2 across_twiddles[2][X1][X2];

/* A warp's lanes read the same ones. Each direction has its own, or the compiler holds them through the first stage. */
template <int SIGN>
static __constant__ Twiddles<Y1, Y2, SIGN> SECOND_TWIDDLES;
template <int SIGN>
static __constant__ Twiddles<SLABS, Y3, SIGN> THIRD_TWIDDLES;

inline int lane() {
    return threadIdx.x % WARP;
}

inline int warp() {
    return threadIdx.x / WARP;
}

/* Its number in the cluster. */
inline int slab() {
    return block_rank() * WARPS + warp();
}

inline float2 *own_slab() {
    return slabs + warp() * SLAB;
}

/* In all stages but the last, a lane takes one place of each line. */
inline bool lane_has_column() {
    return X2 == WARP || lane() < X2;
}

/* Before the first transform. A barrier must follow. */
inline void load_twiddles() {
    for (int i = threadIdx.x; i < X1 * X2; i += THREADS) {
        across_twiddles[0][i / X2][i % X2] = TWIDDLES<X1, X2, -1>.at[i / X2][i % X2];
        across_twiddles[1][i / X2][i % X2] = TWIDDLES<X1, X2, 1>.at[i / X2][i % X2];
    }
}

/* ---- The image. In each round a lane holds the pixels (y + Y2 Y3 m, x) of the first stage. ---- */

constexpr int ROUNDS = (LINES + Y1 - 1) / Y1, STRIP_STRIDE = Y2 * Y3 * WIDTH;

struct Strip {
    int line;

    explicit Strip(int round) : line(slab() + round * SLABS) {}

    bool exists() const {
        return (LINES % Y1 == 0 || line < Y2 * LINES) && lane_has_column();
    }

    int y() const {
        return line / X1;
    }

    int x() const {
        return line % X1 * X2 + lane();
    }

    /* In an image, where the pixels are STRIP_STRIDE apart. */
    int place() const {
        return line * X2 + lane();
    }

    void load(float2 (&v)[Y1]) const {
        unrolled<Y1>(
            [&](auto k) { v[k.value] = in_block(k.value / SHARE).template load<k.value % SHARE * Y2 * SLAB>(); });
    }

    void send(const float2 (&v)[Y1]) const {
        unrolled<Y1>([&](auto k) { in_block(k.value / SHARE).template send<k.value % SHARE * Y2 * SLAB>(v[k.value]); });
    }

  private:
    static constexpr int SHARE = Y1 / BLOCKS;

    Remote in_block(int rank) const {
        return {slabs + unsigned(line) / LINES * SLAB + unsigned(line) % LINES * STRIDE + lane(), rank};
    }
};

/* ---- The stages between ---- */

/* v[j] *= factors[j] and a transform, or the inverse of that. */
template <int SIGN, int N>
inline void twiddled_dft(float2 (&v)[N], const float2 *factors) {
#pragma unroll
    for (int j = 1; j < N && SIGN < 0; j++)
        v[j] = v[j] * factors[j];
    dft<N, SIGN>(v);
#pragma unroll
    for (int j = 1; j < N && SIGN > 0; j++)
        v[j] = v[j] * factors[j];
}

/* The warps of Y2 slabs share out their lines. */
template <int SIGN>
inline void second_stage() {
    constexpr int SHARE = LINES / Y2;
    float2 *column = slabs + warp() / Y2 * Y2 * SLAB + warp() % Y2 * SHARE * STRIDE + lane(), v[SHARE][Y2];
    if (Y2 == 1 || !lane_has_column())
        return;
#pragma unroll
    for (int i = 0; i < SHARE; i++)
        gather(v[i], column + i * STRIDE, SLAB);
#pragma unroll
    for (int i = 0; i < SHARE; i++) {
        twiddled_dft<SIGN>(v[i], SECOND_TWIDDLES<SIGN>.at[slab() / Y2]);
        scatter(v[i], column + i * STRIDE, SLAB);
    }
}

/* The frequency along y that a slab's first line has. */
inline int first_row() {
    return slab() / Y2 + slab() % Y2 * Y1;
}

template <int SIGN>
inline void third_stage_down(float2 (&v)[X1][Y3]) {
#pragma unroll
    for (int q = 0; q < X1; q++)
        twiddled_dft<SIGN>(v[q], THIRD_TWIDDLES<SIGN>.at[first_row()]);
}

template <int SIGN>
inline void third_stage_across(float2 (&v)[X1][Y3]) {
    float2 factors[X1];
#pragma unroll
    for (int q = 1; q < X1; q++)
        factors[q] = across_twiddles[SIGN > 0][q][lane()];
#pragma unroll
    for (int j = 0; j < Y3; j++) {
        float2 line[X1];
#pragma unroll
        for (int q = 0; q < X1; q++)
            line[q] = SIGN > 0 && q ? v[q][j] * factors[q] : v[q][j];
        dft<X1, SIGN>(line);
#pragma unroll
        for (int q = 0; q < X1; q++)
            v[q][j] = SIGN < 0 && q ? line[q] * factors[q] : line[q];
    }
}

template <int SIGN>
inline void third_stage() {
    constexpr int FROM = SIGN < 0 ? STRIDE : PITCH, TO = SIGN < 0 ? PITCH : STRIDE;
    float2 *column = own_slab() + lane(), v[X1][Y3];
    if (!lane_has_column())
        return;
#pragma unroll
    for (int q = 0; q < X1; q++)
        gather(v[q], column + q * FROM, X1 * FROM);
    if (SIGN < 0)
        third_stage_down<SIGN>(v);
    else
        third_stage_across<SIGN>(v);
    if (FROM != TO)
        __syncwarp(~0U >> (WARP - X2));
    if (SIGN < 0)
        third_stage_across<SIGN>(v);
    else
        third_stage_down<SIGN>(v);
#pragma unroll
    for (int q = 0; q < X1; q++)
        scatter(v[q], column + q * TO, X1 * TO);
}

/* ---- The spectrum. Lane X1 t + q holds the frequencies (first_row() + SLABS t, q + X1 u) of the last stage. ---- */

struct Spectrum {
    float2 at[X2];

    /* Calls visit(u) for the entries that this lane holds. */
    template <class Visit>
    static void each(Visit visit) {
        if (LINES == WARP || lane() < LINES) {
#pragma unroll
            for (int u = 0; u < X2; u++)
                visit(u);
        }
    }

    /* Entry u of a spectrum that is kept in the threads' order. */
    template <class T>
    static T *in_own_order(T *spectrum, int u) {
        return spectrum + (slab() * X2 * LINES + lane()) + u * LINES;
    }

    static float2 &in_line(int u) {
        return (own_slab() + lane() * PITCH)[u];
    }

    /* In the usual order a spectrum moves in whole rows, which pass through the slab. */
    static float2 &in_rows(int u) {
        return (own_slab() + lane() / X1 * X1 * PITCH + lane() % X1)[X1 * u];
    }

    /* Calls visit(y, x, its place in those rows) for the frequencies (first_row() + y, lane() + x). */
    template <class Visit>
    static void each_in_rows(Visit visit) {
#pragma unroll
        for (int t = 0; t < Y3; t++) {
#pragma unroll
            for (int first = 0; first < WIDTH; first += WARP)
                if (first + WARP <= WIDTH || first + lane() < WIDTH)
                    visit(SLABS * t, first, (own_slab() + lane())[t * X1 * PITCH + first]);
        }
    }

    template <class Source>
    void load_rows(Source value_at) {
        each_in_rows([&](int y, int x, float2 &place) { place = value_at(y, x); });
        __syncwarp();
        each([&](int u) { at[u] = in_rows(u); });
    }

    void store_rows(float2 *out) const {
        each([&](int u) { in_rows(u) = at[u]; });
        __syncwarp();
        out += first_row() * WIDTH + lane();
        each_in_rows([&](int y, int x, float2 value) { out[y * WIDTH + x] = value; });
    }
};

#endif
