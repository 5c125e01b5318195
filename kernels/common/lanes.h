/* Eight complex FFTs side by side in the CPU's vector registers, with the positive exponent. */
#ifndef KERNELS_LANES_H
#define KERNELS_LANES_H

#include "common/kernel.h"

#include <math.h>
#include <string.h>

enum { LANES = 8, LONGEST_LINE = 512 };

typedef float Floats __attribute__((vector_size(LANES * sizeof(float))));
typedef int Integers __attribute__((vector_size(LANES * sizeof(int))));

typedef struct {
    Floats re, im;
} Lanes;

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (Integers){__VA_ARGS__})
#endif

typedef struct {
    int length, stages, radix[10];
    float cosine[LONGEST_LINE], sine[LONGEST_LINE];
    short place[LONGEST_LINE]; /* where each output is left */
} LinePlan;

static inline bool suits_lanes(int64_t length) {
    return length > LANES && length <= LONGEST_LINE && is_smooth(length, 7);
}

/* An axis is cut into strips of LANES. The last overlaps the one before, so that none is short. */
GP_SHARED int64_t strip_count(int64_t length) {
    return divide_up(length, LANES);
}

GP_SHARED int64_t strip_start(int64_t strip, int64_t length) {
    return lesser(strip * LANES, length - LANES);
}

static inline void plan_line(LinePlan *plan, int length) {
    static const int radices[] = {4, 2, 3, 5, 7};
    plan->length = length;
    plan->stages = 0;
    for (int i = 0, rest = length; i < 5; i++)
        for (; rest % radices[i] == 0; rest /= radices[i])
            plan->radix[plan->stages++] = radices[i];
    for (int k = 0; k < length; k++) {
        plan->cosine[k] = (float)cos(2 * M_PI * k / length);
        plan->sine[k] = (float)sin(2 * M_PI * k / length);
        int place = 0;
        for (int stage = 0, digits = k; stage < plan->stages; digits /= plan->radix[stage++])
            place = place * plan->radix[stage] + digits % plan->radix[stage];
        plan->place[k] = (short)place;
    }
}

GP_SHARED Lanes plus(Lanes a, Lanes b) {
    return (Lanes){a.re + b.re, a.im + b.im};
}

GP_SHARED Lanes minus(Lanes a, Lanes b) {
    return (Lanes){a.re - b.re, a.im - b.im};
}

GP_SHARED Lanes scaled(Lanes a, float factor) {
    return (Lanes){a.re * factor, a.im * factor};
}

/* a + i b and a - i b. */
GP_SHARED void cross(Lanes a, Lanes b, Lanes *sum, Lanes *difference) {
    *sum = (Lanes){a.re - b.im, a.im + b.re};
    *difference = (Lanes){a.re + b.im, a.im - b.re};
}

/* `cosine` and `sine` are those of the radix's own roots of unity. */
GP_SHARED void odd_butterfly(int radix, Lanes *v, const float *cosine, const float *sine) {
    Lanes first = v[0], sums[4], differences[4];
#pragma GCC unroll 3
    for (int j = 1; j <= radix / 2; j++) {
        sums[j] = plus(v[j], v[radix - j]);
        differences[j] = minus(v[j], v[radix - j]);
        v[0] = plus(v[0], sums[j]);
    }
#pragma GCC unroll 3
    for (int k = 1; k <= radix / 2; k++) {
        Lanes even = plus(first, scaled(sums[1], cosine[k])), odd = scaled(differences[1], sine[k]);
#pragma GCC unroll 3
        for (int j = 2; j <= radix / 2; j++) {
            even = plus(even, scaled(sums[j], cosine[j * k % radix]));
            odd = plus(odd, scaled(differences[j], sine[j * k % radix]));
        }
        cross(even, odd, &v[k], &v[radix - k]);
    }
}

GP_SHARED void butterfly(int radix, Lanes *v, const float *cosine, const float *sine) {
    if (radix == 2) {
        Lanes difference = minus(v[0], v[1]);
        v[0] = plus(v[0], v[1]);
        v[1] = difference;
    } else if (radix == 4) {
        Lanes even = plus(v[0], v[2]), odd = plus(v[1], v[3]);
        cross(minus(v[0], v[2]), minus(v[1], v[3]), &v[1], &v[3]);
        v[0] = plus(even, odd);
        v[2] = minus(even, odd);
    } else {
        odd_butterfly(radix, v, cosine, sine);
    }
}

/* Splits each of the `count` transforms of length `span` into `radix` shorter ones, and returns their length. */
GP_SHARED int64_t line_stage(int radix, const LinePlan *restrict plan, Lanes *restrict line, int64_t span,
                             int64_t count) {
    const int64_t length = plan->length, step = span / radix;
    float cosine[7], sine[7];
    for (int k = 0; k < radix; k++) {
        cosine[k] = plan->cosine[length / radix * k];
        sine[k] = plan->sine[length / radix * k];
    }
    for (int64_t j = 0; j < step; j++) {
        for (Lanes *at = line + j; at < line + length; at += span) {
            Lanes v[7];
#pragma GCC unroll 7
            for (int k = 0; k < radix; k++)
                v[k] = (Lanes){at[k * step].re, at[k * step].im};
            butterfly(radix, v, cosine, sine);
#pragma GCC unroll 7
            for (int k = 0; k < radix; k++) {
                float c = plan->cosine[count * j * k], s = plan->sine[count * j * k];
                at[k * step].re = j && k ? v[k].re * c - v[k].im * s : v[k].re;
                at[k * step].im = j && k ? v[k].re * s + v[k].im * c : v[k].im;
            }
        }
    }
    return step;
}

/* In place; output k is left at plan->place[k]. */
GP_VECTORISED static void transform_line(const LinePlan *plan, Lanes *line) {
    for (int64_t stage = 0, span = plan->length, count = 1; stage < plan->stages; count *= plan->radix[stage++]) {
        switch (plan->radix[stage]) {
        case 2:
            span = line_stage(2, plan, line, span, count);
            break;
        case 3:
            span = line_stage(3, plan, line, span, count);
            break;
        case 4:
            span = line_stage(4, plan, line, span, count);
            break;
        case 5:
            span = line_stage(5, plan, line, span, count);
            break;
        default:
            span = line_stage(7, plan, line, span, count);
            break;
        }
    }
}

/* From eight interleaved complex numbers. */
GP_SHARED Lanes load_lanes(const float *from) {
    Floats low, high;
    memcpy(&low, from, sizeof low);
    memcpy(&high, from + LANES, sizeof high);
    return (Lanes){SHUFFLE(low, high, 0, 2, 4, 6, 8, 10, 12, 14), SHUFFLE(low, high, 1, 3, 5, 7, 9, 11, 13, 15)};
}

GP_SHARED void store_lanes(Lanes z, float *to) {
    Floats low = SHUFFLE(z.re, z.im, 0, 8, 1, 9, 2, 10, 3, 11), high = SHUFFLE(z.re, z.im, 4, 12, 5, 13, 6, 14, 7, 15);
    memcpy(to, &low, sizeof low);
    memcpy(to + LANES, &high, sizeof high);
}

GP_SHARED Floats reversed(Floats a) {
    return SHUFFLE(a, a, 7, 6, 5, 4, 3, 2, 1, 0);
}

/* Transposes an 8 by 8 matrix whose rows are `from_stride` and `to_stride` vectors apart. */
GP_SHARED void transpose_lanes(const Floats *from, int64_t from_stride, Floats *to, int64_t to_stride) {
    Floats a[LANES], b[LANES];
#pragma GCC unroll 4
    for (int i = 0; i < LANES; i += 2) {
        a[i] = SHUFFLE(from[i * from_stride], from[(i + 1) * from_stride], 0, 8, 1, 9, 4, 12, 5, 13);
        a[i + 1] = SHUFFLE(from[i * from_stride], from[(i + 1) * from_stride], 2, 10, 3, 11, 6, 14, 7, 15);
    }
#pragma GCC unroll 4
    for (int i = 0; i < LANES; i += 2) {
        int row = i / 4 * 4 + i / 2 % 2;
        b[i] = SHUFFLE(a[row], a[row + 2], 0, 1, 8, 9, 4, 5, 12, 13);
        b[i + 1] = SHUFFLE(a[row], a[row + 2], 2, 3, 10, 11, 6, 7, 14, 15);
    }
#pragma GCC unroll 4
    for (int i = 0; i < LANES / 2; i++) {
        to[i * to_stride] = SHUFFLE(b[i], b[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
        to[(i + 4) * to_stride] = SHUFFLE(b[i], b[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
    }
}

/* Eight outputs of a line, at `places`, become the lanes of `to`, which has an entry for each of the line's lanes. */
GP_SHARED void transpose_outputs(const Lanes *line, const short *places, Lanes *to) {
    Floats re[LANES], im[LANES];
#pragma GCC unroll 8
    for (int l = 0; l < LANES; l++) {
        re[l] = line[places[l]].re;
        im[l] = line[places[l]].im;
    }
    transpose_lanes(re, 1, (Floats *)to, 2);
    transpose_lanes(im, 1, (Floats *)to + 1, 2);
}

#endif
