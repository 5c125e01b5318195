/* Discrete Fourier transforms of a few dozen points in one thread's registers, for NVRTC and nvcc alike.
 * All indices and twiddle factors are constants, so a transform is straight code. */
#ifndef KERNELS_DFT_RTC_CUH
#define KERNELS_DFT_RTC_CUH

#define DFT_INLINE static __device__ __forceinline__

DFT_INLINE float2 operator+(float2 a, float2 b) {
    return {a.x + b.x, a.y + b.y};
}

DFT_INLINE float2 operator-(float2 a, float2 b) {
    return {a.x - b.x, a.y - b.y};
}

DFT_INLINE float2 operator*(float a, float2 b) {
    return {a * b.x, a * b.y};
}

/* As complex numbers. */
DFT_INLINE float2 operator*(float2 a, float2 b) {
    return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

/* a conj(b) */
DFT_INLINE float2 times_conj(float2 a, float2 b) {
    return {a.x * b.x + a.y * b.y, a.y * b.x - a.x * b.y};
}

/* exp(2 pi i k / n), by its Taylor series, as the library's functions are not constexpr. */
__host__ __device__ constexpr float2 root_of_unity(int k, int n) {
    k = (k % n + n) % n;
    double angle = 6.283185307179586477 * (2 * k > n ? k - n : k) / n, term = 1, part[2] = {0, 0};
    for (int power = 0; power < 26; power++) {
        part[power % 2] += power % 4 < 2 ? term : -term;
        term *= angle / (power + 1);
    }
    return {float(part[0]), float(part[1])};
}

/* The factors between two stages of a longer transform: at[k][j] = exp(SIGN 2 pi i k j / (A B)). */
template <int A, int B, int SIGN>
struct Twiddles {
    float2 at[A][B];

    __host__ __device__ constexpr Twiddles() : at() {
        for (int k = 0; k < A; k++)
            for (int j = 0; j < B; j++)
                at[k][j] = root_of_unity(SIGN * k * j, A * B);
    }
};

template <int A, int B, int SIGN>
static __device__ constexpr Twiddles<A, B, SIGN> TWIDDLES{};

template <int VALUE>
struct Constant {
    static constexpr int value = VALUE;
};

/* Calls body(Constant<i>) for i in [FIRST, END). */
template <int END, int FIRST = 0, class Body>
DFT_INLINE void unrolled(Body body) {
    if constexpr (FIRST < END) {
        body(Constant<FIRST>{});
        unrolled<END, FIRST + 1>(body);
    }
}

/* a exp(2 pi i K / N), for nothing where that is a quarter turn. The root's larger part is factored out, so that it
 * can join the additions that follow. */
template <int K, int N>
DFT_INLINE float2 turned(float2 a) {
    constexpr int quarters = (4 * K / N % 4 + 4) % 4;
    constexpr float2 root = root_of_unity(K, N);
    if constexpr (4 * K % N == 0) {
        return quarters == 0   ? a
               : quarters == 1 ? float2{-a.y, a.x}
               : quarters == 2 ? float2{-a.x, -a.y}
                               : float2{a.y, -a.x};
    } else if constexpr (root.x * root.x >= root.y * root.y) {
        constexpr float tangent = root.y / root.x;
        return root.x * float2{fmaf(-tangent, a.y, a.x), fmaf(tangent, a.x, a.y)};
    } else {
        constexpr float cotangent = root.x / root.y;
        return root.y * float2{fmaf(cotangent, a.x, -a.y), fmaf(cotangent, a.y, a.x)};
    }
}

__host__ __device__ constexpr int least_prime_factor(int n) {
    int factor = 2;
    while (n % factor != 0)
        factor++;
    return factor;
}

/* A factor of n that is coprime to the rest if there is one; else 4, or the prime that n is a power of. */
__host__ __device__ constexpr int first_radix(int n) {
    int prime = least_prime_factor(n), power = prime;
    while (n % (power * prime) == 0)
        power *= prime;
    return power < n ? power : prime == 2 && n > 4 ? 4 : prime;
}

/* Outputs k and N - k share the sums and differences of inputs j and N - j. */
template <int N, int SIGN>
DFT_INLINE void dft_of_odd_prime(float2 (&v)[N]) {
    float2 first = v[0], sums[N / 2], differences[N / 2];
#pragma unroll
    for (int j = 0; j < N / 2; j++) {
        sums[j] = v[j + 1] + v[N - 1 - j];
        differences[j] = v[j + 1] - v[N - 1 - j];
        v[0] = v[0] + sums[j];
    }
    unrolled<N / 2 + 1, 1>([&](auto output) {
        constexpr int k = decltype(output)::value;
        /* The first sine is factored out of `odd`, and returns in the last multiply-adds. */
        constexpr float lead = root_of_unity(SIGN * k, N).y;
        float2 even = first, odd = differences[0];
        unrolled<N / 2>([&](auto input) {
            constexpr int j = decltype(input)::value;
            constexpr float cosine = root_of_unity(k * (j + 1), N).x,
                            ratio = root_of_unity(SIGN * k * (j + 1), N).y / lead;
            even = even + cosine * sums[j];
            if constexpr (j > 0)
                odd = odd + ratio * differences[j];
        });
        v[k] = {fmaf(-lead, odd.y, even.x), fmaf(lead, odd.x, even.y)};
        v[N - k] = {fmaf(lead, odd.y, even.x), fmaf(-lead, odd.x, even.y)};
    });
}

template <int N, int SIGN>
DFT_INLINE void dft(float2 (&v)[N]);

/* Good and Thomas's algorithm where A and B are coprime, which needs no twiddles; else Cooley and Tukey's. */
template <int A, int B, int SIGN>
DFT_INLINE void dft_of_product(float2 (&v)[A * B]) {
    constexpr bool coprime = B % least_prime_factor(A) != 0;
    float2 rows[A][B];
    unrolled<B>([&](auto column) {
        constexpr int j = decltype(column)::value;
        float2 line[A];
#pragma unroll
        for (int m = 0; m < A; m++)
            line[m] = v[(B * m + (coprime ? A * j : j)) % (A * B)];
        dft<A, SIGN>(line);
        unrolled<A>([&](auto row) {
            constexpr int k = decltype(row)::value;
            rows[k][j] = turned<(coprime ? 0 : SIGN * k * j), A * B>(line[k]);
        });
    });
#pragma unroll
    for (int k = 0; k < A; k++)
        dft<B, SIGN>(rows[k]);
#pragma unroll
    for (int k = 0; k < A * B; k++)
        v[k] = rows[k % A][coprime ? k % B : k / A];
}

/* v[k] = sum over j of v[j] exp(SIGN 2 pi i j k / N). N's prime factors should be small. */
template <int N, int SIGN>
DFT_INLINE void dft(float2 (&v)[N]) {
    if constexpr (N == 2) {
        float2 difference = v[0] - v[1];
        v[0] = v[0] + v[1];
        v[1] = difference;
    } else if constexpr (N > 2) {
        if constexpr (least_prime_factor(N) == N)
            dft_of_odd_prime<N, SIGN>(v);
        else
            dft_of_product<first_radix(N), N / first_radix(N), SIGN>(v);
    }
}

/* The first stage of a transform of length A B: v[m] is its input m B + j. Afterwards, a transform of length B over
 * j of the v[k] gives the outputs k, k + A, k + 2 A... */
template <int A, int B, int SIGN>
DFT_INLINE void dft_stage(float2 (&v)[A], int j) {
    dft<A, SIGN>(v);
    if constexpr (B > 1) {
#pragma unroll
        for (int k = 1; k < A; k++)
            v[k] = v[k] * TWIDDLES<A, B, SIGN>.at[k][j];
    }
}

/* ---- Moving points ---- */

/* Calls body(item, round) for each of a block's items, with the rounds unrolled. */
template <int ITEMS, int THREADS, class Body>
DFT_INLINE void each_item(Body body) {
#pragma unroll
    for (int round = 0; round * THREADS < ITEMS; round++) {
        unsigned item = round * THREADS + threadIdx.x;
        if ((round + 1) * THREADS <= ITEMS || item < ITEMS)
            body(item, round);
    }
}

template <int N>
DFT_INLINE void gather(float2 (&v)[N], const float2 *from, int stride) {
#pragma unroll
    for (int m = 0; m < N; m++)
        v[m] = from[m * stride];
}

template <int N>
DFT_INLINE void scatter(const float2 (&v)[N], float2 *to, int stride) {
#pragma unroll
    for (int m = 0; m < N; m++)
        to[m * stride] = v[m];
}

#endif
