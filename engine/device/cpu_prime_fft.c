#include "device/cpu_prime_fft.h"

#include <complex.h>
#include <fftw3.h>
#include <math.h>
#include <string.h>

enum {
    LARGEST_FFTW_RADIX = 13,
    LARGEST_RADIX = 127,
    LONGEST_EVEN_REAL = 1 << 10, /* FFTW halves its work on these, which pays from here on */
    LONGEST_COMPOSITE = 1 << 13, /* it also splits long lines into pieces that stay in cache */
    LONGEST_PRIME = 1 << 15,
    MOST_PASSES = 13,
    VECTOR_BYTES = 32
};

/* Joins `radix` transforms of length `done` into one. */
typedef struct {
    int radix;
    int64_t done;
    const void *twiddles; /* complex [done, radix] */
    const void *roots; /* of an odd radix: complex [radix / 2 + 1, radix / 2], for k and j from 1, of the angle j k */
} StockhamPass;

struct PrimeFft {
    gp_fft_kind kind;
    bool is_double;
    int64_t length;

    int pass_count; /* 0 for Bluestein's method */
    StockhamPass passes[MOST_PASSES];

    int64_t padded;               /* the length of its convolution */
    const void *chirp, *spectrum; /* see table_of_factors */
    void *forward, *backward;     /* FFTW's plans */
};

typedef long double complex Exact; /* tables are made in it, so that they add only one rounding */

static bool is_inverse(const PrimeFft *fft) {
    return fft->kind == GP_FFT_INVERSE || fft->kind == GP_FFT_TO_REAL;
}

#define REAL float
#define TYPED(name) name##_float
#define FFTW(name) fftwf_##name
#include "device/cpu_prime_fft_lines.h"
#undef REAL
#undef TYPED
#undef FFTW
#define REAL double
#define TYPED(name) name##_double
#define FFTW(name) fftw_##name
#include "device/cpu_prime_fft_lines.h"

static int64_t real_bytes(const PrimeFft *fft) {
    return fft->is_double ? sizeof(double) : sizeof(float);
}

static void *new_reals(Arena *arena, const PrimeFft *fft, int64_t count) {
    char *memory = arena_alloc(arena, (size_t)(count * real_bytes(fft) + 64));
    return memory + (-(uintptr_t)memory & 63);
}

static void store_real(const PrimeFft *fft, void *table, int64_t index, long double value) {
    if (fft->is_double)
        ((double *)table)[index] = (double)value;
    else
        ((float *)table)[index] = (float)value;
}

/* exp(-2 pi i turns / whole), or its conjugate for an inverse transform. */
static Exact root_of_unity(const PrimeFft *fft, int64_t turns, int64_t whole) {
    const long double angle = 2 * acosl(-1) * (long double)(turns % whole) / (long double)whole;
    return cosl(angle) + I * (is_inverse(fft) ? sinl(angle) : -sinl(angle));
}

/* Of the angles (first + row) (first + column) / whole. */
static const void *table_of_roots(Arena *arena, const PrimeFft *fft, int64_t rows, int64_t columns, int first,
                                  int64_t whole) {
    void *table = new_reals(arena, fft, 2 * rows * columns);
    for (int64_t i = 0; i < rows * columns; i++) {
        const Exact root = root_of_unity(fft, (first + i / columns) * (first + i % columns), whole);
        store_real(fft, table, 2 * i, creall(root));
        store_real(fft, table, 2 * i + 1, cimagl(root));
    }
    return table;
}

static int64_t largest_prime_factor(int64_t n) {
    for (int64_t factor = 2; factor * factor <= n; factor++)
        while (n % factor == 0 && n > factor)
            n /= factor;
    return n;
}

static void plan_stockham(Arena *arena, PrimeFft *fft) {
    for (int64_t done = 1; done < fft->length;) {
        const int64_t rest = fft->length / done;
        const int prime = (int)largest_prime_factor(rest);
        const int radix = prime == 2 && rest >= 4 ? 4 : prime;
        fft->passes[fft->pass_count++] =
            (StockhamPass){radix, done, table_of_roots(arena, fft, done, radix, 0, done * radix),
                           table_of_roots(arena, fft, radix / 2 + 1, radix / 2, 1, radix)};
        done *= radix;
    }
}

/* The chirp is even, so its two ends may share a place. FFTW's estimated plans are best at these lengths. */
static int64_t convolution_length(int64_t length) {
    for (int64_t power = 1;; power *= 2)
        for (int64_t multiple = 4; multiple <= 6; multiple++)
            if (multiple * power >= 2 * length - 2)
                return multiple * power;
}

/* (re, re, ...) and then (-im, im, ...). A product with these needs no alternating sum, which GCC 12 would fuse with
 * the multiplication at some vector levels. */
static const void *table_of_factors(Arena *arena, const PrimeFft *fft, int64_t count, const Exact *values) {
    void *table = new_reals(arena, fft, 4 * count);
    for (int64_t i = 0; i < 2 * count; i++) {
        store_real(fft, table, i, creall(values[i / 2]));
        store_real(fft, table, 2 * count + i, i % 2 ? cimagl(values[i / 2]) : -cimagl(values[i / 2]));
    }
    return table;
}

/* Of `count` values that lie `stride` apart, by Cooley and Tukey's method. `roots` has count * stride of unity's. */
static void transform_exactly(const Exact *in, int64_t count, int64_t stride, const Exact *roots, Exact *out) {
    if (count % 2) {
        for (int64_t k = 0; k < count; k++)
            for (int64_t j = 0; j < count; j++)
                out[k] += in[j * stride] * roots[j * k % count * stride];
        return;
    }
    const int64_t half = count / 2;
    transform_exactly(in, half, 2 * stride, roots, out);
    transform_exactly(in + stride, half, 2 * stride, roots, out + half);
    for (int64_t k = 0; k < half; k++) {
        const Exact odd = out[half + k] * roots[k * stride];
        out[half + k] = out[k] - odd;
        out[k] += odd;
    }
}

static void destroy_plans(void *resource) {
    const PrimeFft *fft = resource;
    (fft->is_double ? destroy_plans_double : destroy_plans_float)(fft);
}

/* As j k = (j² + k² - (k - j)²) / 2, the transform is chirp * ((chirp * x) convolved with conj(chirp)). */
static bool plan_bluestein(Arena *arena, PrimeFft *fft) {
    const int64_t padded = fft->padded = convolution_length(fft->length);
    Arena *scratch = arena_create(arena);
    Exact *chirp = NEW_ARRAY(scratch, Exact, fft->length);
    Exact *kernel = NEW_ARRAY(scratch, Exact, padded);
    Exact *roots = NEW_ARRAY(scratch, Exact, padded);
    Exact *spectrum = NEW_ARRAY(scratch, Exact, padded);
    for (int64_t k = 0; k < fft->length; k++) {
        chirp[k] = root_of_unity(fft, k * k, 2 * fft->length);
        kernel[k] = kernel[(padded - k) % padded] = conjl(chirp[k]) / (long double)padded;
    }
    for (int64_t k = 0; k < padded; k++)
        roots[k] = root_of_unity(fft, k, padded); /* either sign will do, as the kernel is even */
    transform_exactly(kernel, padded, 1, roots, spectrum);
    fft->chirp = table_of_factors(arena, fft, fft->length, chirp);
    fft->spectrum = table_of_factors(arena, fft, padded, spectrum);
    arena_defer(arena, destroy_plans, fft);
    (fft->is_double ? make_plans_double : make_plans_float)(fft, new_reals(scratch, fft, 4 * padded));
    arena_destroy(scratch);
    return fft->forward && fft->backward;
}

const PrimeFft *prime_fft_plan(Arena *arena, gp_fft_kind kind, gp_dtype precision, int64_t length) {
    const int64_t prime = largest_prime_factor(length);
    const bool even_real = (kind == GP_FFT_FROM_REAL || kind == GP_FFT_TO_REAL) && length % 2 == 0;
    const int64_t longest = even_real ? LONGEST_EVEN_REAL : prime < length ? LONGEST_COMPOSITE : LONGEST_PRIME;
    if (prime <= LARGEST_FFTW_RADIX || length > longest)
        return NULL;
    PrimeFft *fft = NEW_WITH(arena, PrimeFft, kind, precision == GP_FLOAT64, length);
    if (prime > LARGEST_RADIX)
        return plan_bluestein(arena, fft) ? fft : NULL;
    plan_stockham(arena, fft);
    return fft;
}

int64_t prime_fft_workspace(const PrimeFft *fft) {
    return fft->pass_count ? 4 * fft->length * VECTOR_BYTES : 4 * fft->padded * real_bytes(fft);
}

void prime_fft_run(const PrimeFft *fft, int64_t lines, const void *in, void *out, void *workspace) {
    if (fft->is_double)
        run_double(fft, lines, in, out, workspace);
    else
        run_float(fft, lines, in, out, workspace);
}
