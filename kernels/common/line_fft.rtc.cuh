/* A block transforms LINES lines of A B complex points; line_fft.c defines the constants. Point m B + j goes through
 * a transform over m and then one over j, and comes out as frequency k + A t. The inverse is the mirror of that. */
#include "common/dft.rtc.cuh"
#include "common/early.rtc.cuh"
#include "common/line_fft.rtc.h"

constexpr int POINTS = A * B;

extern __shared__ float2 tile[];

/* Real lines are taken from the last, since those that were written last are still in the L2 cache. */
DFT_INLINE long long first_line() {
    return (long long)(INNER ? blockIdx.x : gridDim.x - 1 - blockIdx.x) * LINES;
}

DFT_INLINE void undo_stage(float2 (&v)[A], int j) {
#pragma unroll
    for (int k = 1; k < A; k++)
        v[k] = times_conj(v[k], TWIDDLES<A, B, -1>.at[k][j]);
    dft<A, 1>(v);
}

#if INNER > 0 /* ---- Complex lines. Neighbouring threads take neighbouring lines; the tile is [A, B, LINES]. ---- */

constexpr int KEPT = 2 * REACH + 1;

/* Calls body(part, the line's first point in an array of lines of LENGTH, its first place in the tile). */
template <int PARTS, int LENGTH, class Body>
DFT_INLINE void each_part(const LineArgs &args, Body body) {
    const long long line = first_line() + threadIdx.x % LINES, start = line / INNER * (LENGTH * INNER) + line % INNER;
    each_item<PARTS * LINES, THREADS>([&](unsigned item, int) {
        if (line < args.lines)
            body(item / LINES, start, tile + threadIdx.x % LINES);
    });
}

DFT_INLINE bool is_kept(int frequency) {
    return frequency <= REACH || frequency >= POINTS - REACH;
}

DFT_INLINE int place_of(int frequency) {
    return (frequency <= REACH ? frequency : frequency - POINTS + KEPT) * INNER;
}

extern "C" __global__ void __launch_bounds__(THREADS) forward(LineArgs args) {
    await_last_kernel();
    each_part<B, POINTS>(args, [&](int j, long long start, float2 *held) {
        float2 v[A];
        gather(v, (const float2 *)args.in + start + j * INNER, B * INNER);
        dft_stage<A, B, -1>(v, j);
        scatter(v, held + j * LINES, B * LINES);
    });
    __syncthreads();
    each_part<A, KEPT>(args, [&](int k, long long start, const float2 *held) {
        float2 v[B], *out = (float2 *)args.out + start;
        gather(v, held + k * B * LINES, LINES);
        dft<B, -1>(v);
#pragma unroll
        for (int t = 0; t < B; t++)
            if (is_kept(k + A * t))
                out[place_of(k + A * t)] = v[t];
    });
}

extern "C" __global__ void __launch_bounds__(THREADS) inverse(LineArgs args) {
    await_last_kernel();
    each_part<A, KEPT>(args, [&](int k, long long start, float2 *held) {
        const float2 *in = (const float2 *)args.in + start;
        float2 v[B];
#pragma unroll
        for (int t = 0; t < B; t++)
            v[t] = is_kept(k + A * t) ? in[place_of(k + A * t)] : float2{0, 0};
        dft<B, 1>(v);
        scatter(v, held + k * B * LINES, LINES);
    });
    __syncthreads();
    each_part<B, POINTS>(args, [&](int j, long long start, const float2 *held) {
        float2 v[A];
        gather(v, held + j * LINES, B * LINES);
        undo_stage(v, j);
        scatter(v, (float2 *)args.out + start + j * INNER, B * INNER);
    });
}

#else /* ---- Real lines, as complex ones of half the length. The tile is [LINES, A, PITCH]. ---- */

constexpr int PITCH = B | 1, KEPT = REACH + 1, PAIRS = POINTS / 2 + 1;

/* exp(-pi i f / POINTS), for the lower frequency of each pair f and POINTS - f. */
struct HalfTurns {
    float2 at[PAIRS];

    __host__ __device__ constexpr HalfTurns() : at() {
        for (int f = 0; f < PAIRS; f++)
            at[f] = root_of_unity(-f, 2 * POINTS);
    }
};

static __device__ constexpr HalfTurns HALF_TURNS{};

/* Calls body(part, line, the line's first place in the tile, round). */
template <int PARTS, class Body>
DFT_INLINE void each_part(const LineArgs &args, Body body) {
    const int lines = int(min(args.lines - first_line(), (long long)LINES));
    each_item<PARTS * LINES, THREADS>([&](unsigned item, int round) {
        if (item / PARTS < lines)
            body(item % PARTS, item / PARTS, tile + item / PARTS * (A * PITCH), round);
    });
}

DFT_INLINE int place_of(unsigned frequency) {
    return frequency == POINTS ? 0 : frequency % A * PITCH + frequency / A;
}

template <int SIGN>
DFT_INLINE void middle_stage(const LineArgs &args) {
    __syncthreads();
    each_part<A>(args, [](int k, int, float2 *held, int) {
        float2 v[B];
        gather(v, held + k * PITCH, 1);
        dft<B, SIGN>(v);
        scatter(v, held + k * PITCH, 1);
    });
    __syncthreads();
}

extern "C" __global__ void __launch_bounds__(THREADS) forward(LineArgs args) {
    await_last_kernel();
    const float2 *in = (const float2 *)args.in + first_line() * POINTS;
    float2 *out = (float2 *)args.out + first_line() * KEPT;
    each_part<B>(args, [&](int j, int line, float2 *held, int) {
        float2 v[A];
        gather(v, in + line * POINTS + j, B);
        dft_stage<A, B, -1>(v, j);
        scatter(v, held + j, PITCH);
    });
    middle_stage<-1>(args);
    each_part<PAIRS>(args, [&](int f, int line, const float2 *held, int) {
        const float2 low = held[place_of(f)], high = held[place_of(POINTS - f)];
        const float2 even = 0.5f * float2{low.x + high.x, low.y - high.y};
        const float2 odd = (0.5f * float2{low.y + high.y, high.x - low.x}) * HALF_TURNS.at[f];
        if (f < KEPT)
            out[line * KEPT + f] = even + odd;
        if (POINTS - f < KEPT && 2 * f < POINTS)
            out[line * KEPT + POINTS - f] = {even.x - odd.x, odd.y - even.y};
    });
}

extern "C" __global__ void __launch_bounds__(THREADS) inverse(LineArgs args) {
    await_last_kernel();
    const float2 *in = (const float2 *)args.in + first_line() * KEPT;
    float2 *out = (float2 *)args.out + first_line() * POINTS;
    float2 lows[(PAIRS * LINES - 1) / THREADS + 1], highs[(PAIRS * LINES - 1) / THREADS + 1];
    each_part<PAIRS>(args, [&](int f, int line, float2 *, int round) {
        lows[round] = f < KEPT ? in[line * KEPT + f] : float2{0, 0};
        highs[round] = POINTS - f < KEPT ? in[line * KEPT + POINTS - f] : float2{0, 0};
    });
    each_part<PAIRS>(args, [&](int f, int, float2 *held, int round) {
        const float2 low = {lows[round].x, f ? lows[round].y : 0}, high = {highs[round].x, f ? highs[round].y : 0};
        const float2 even = {low.x + high.x, low.y - high.y};
        const float2 odd = times_conj({low.x - high.x, low.y + high.y}, HALF_TURNS.at[f]);
        held[place_of(f)] = {even.x - odd.y, even.y + odd.x};
        if (f > 0 && 2 * f < POINTS)
            held[place_of(POINTS - f)] = {even.x + odd.y, odd.x - even.y};
    });
    middle_stage<1>(args);
    each_part<B>(args, [&](int j, int line, const float2 *held, int) {
        float2 v[A];
        gather(v, held + j, PITCH);
        undo_stage(v, j);
        scatter(v, out + line * POINTS + j, B);
    });
}

#endif
