/* Eigenvalues and eigenvectors of small Hermitian matrices by cyclic Jacobi rotations, in float64. The workers
 * that share a matrix (a warp, or one CPU thread) divide each rotation's rows and columns. */
#ifndef KERNELS_EIGH_H
#define KERNELS_EIGH_H

#include "common/kernel.h"

typedef struct {
    int64_t batch, side;
    int parts;            /* 1 for real, 2 for complex */
    const void *matrices; /* [batch, side, side] */
    void *values;         /* [batch, side], ascending */
    void *vectors;        /* [batch, side, side], in columns */
    void *workspace;      /* EighNumber [batch, 2, side, side] */
} EighArgs;

typedef struct {
    double re, im;
} EighNumber;

DECLARE_KERNEL(eigh, EighArgs)

#ifdef REAL_BITS

typedef struct {
    EighNumber *matrix, *vectors;
    int64_t side;
    int worker, workers;
} Jacobi;

GP_SHARED void jacobi_sync(void) {
#ifdef __CUDA_ARCH__
    __syncwarp();
#endif
}

GP_SHARED EighNumber times(EighNumber a, EighNumber b) {
    EighNumber product = {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    return product;
}

/* (x, y) becomes (c x - conj(s) y, s x + c y). */
GP_SHARED void rotate_pair(EighNumber *x, EighNumber *y, double c, EighNumber s) {
    EighNumber conjugate = {s.re, -s.im}, from_y = times(conjugate, *y), from_x = times(s, *x);
    x->re = c * x->re - from_y.re;
    x->im = c * x->im - from_y.im;
    y->re = c * y->re + from_x.re;
    y->im = c * y->im + from_x.im;
}

/* Zeroes element (p, q). False if it was negligible already. */
GP_SHARED bool jacobi_rotate(const Jacobi *j, int64_t p, int64_t q) {
    const int64_t n = j->side;
    EighNumber *a = j->matrix, pivot = a[p * n + q], zero = {0, 0};
    double size = hypot(pivot.re, pivot.im), first = a[p * n + p].re, second = a[q * n + q].re;
    if (!(size > 1e-17 * (fabs(first) + fabs(second))))
        return false;
    double ratio = (second - first) / (2 * size), t = copysign(1 / (fabs(ratio) + hypot(ratio, 1.0)), ratio);
    double c = 1 / hypot(t, 1.0);
    EighNumber s = {t * c * (pivot.re / size), t * c * (pivot.im / size)}, conjugate = {s.re, -s.im};
    jacobi_sync();
    for (int64_t k = j->worker; k < n; k += j->workers) {
        rotate_pair(&a[k * n + p], &a[k * n + q], c, s);
        rotate_pair(&j->vectors[k * n + p], &j->vectors[k * n + q], c, s);
    }
    jacobi_sync();
    for (int64_t k = j->worker; k < n; k += j->workers) {
        rotate_pair(&a[p * n + k], &a[q * n + k], c, conjugate);
        if (k == p || k == q)
            a[(p + q - k) * n + k] = zero;
    }
    jacobi_sync();
    return true;
}

/* Stores column k in its sorted place, turned so that its largest component is real and positive. */
GP_SHARED void store_eigenpair(const EighArgs *args, const Jacobi *j, int64_t member, int64_t k, bool finite) {
    const int64_t n = j->side;
    double value = j->matrix[k * n + k].re, largest = 0;
    int64_t place = 0, pivot = 0;
    for (int64_t i = 0; i < n; i++) {
        double other = j->matrix[i * n + i].re, size = hypot(j->vectors[i * n + k].re, j->vectors[i * n + k].im);
        place += finite ? other < value || (other == value && i < k) : i < k;
        if (size > largest) {
            largest = size;
            pivot = i;
        }
    }
    EighNumber turn = {j->vectors[pivot * n + k].re / largest, -j->vectors[pivot * n + k].im / largest};
    ((real *)args->values)[member * n + place] = finite ? (real)value : (real)NAN;
    for (int64_t i = 0; i < n; i++) {
        EighNumber component = times(j->vectors[i * n + k], turn);
        real *out = (real *)args->vectors + ((member * n + i) * n + place) * args->parts;
        out[0] = finite ? (real)component.re : (real)NAN;
        if (args->parts == 2)
            out[1] = i == pivot ? 0 : (real)component.im;
    }
}

GP_SHARED void diagonalise(const EighArgs *args, int64_t member, int worker, int workers) {
    const int64_t n = args->side, cells = n * n;
    const real *in = (const real *)args->matrices + member * cells * args->parts;
    EighNumber *memory = (EighNumber *)args->workspace + 2 * member * cells;
    Jacobi j = {memory, memory + cells, n, worker, workers};
    bool finite = true;
    for (int64_t i = 0; i < cells * args->parts; i++)
        finite = finite && isfinite(in[i]);
    for (int64_t i = worker; i < cells; i += workers) {
        EighNumber element = {in[i * args->parts], args->parts == 2 ? in[2 * i + 1] : 0},
                   identity = {i / n == i % n ? 1.0 : 0.0, 0};
        j.matrix[i] = element;
        j.vectors[i] = identity;
    }
    jacobi_sync();
    bool changed = finite;
    for (int sweep = 0; changed && sweep < 60; sweep++) {
        changed = false;
        for (int64_t p = 0; p < n; p++)
            for (int64_t q = p + 1; q < n; q++)
                changed |= jacobi_rotate(&j, p, q);
    }
    for (int64_t k = worker; k < n; k += workers)
        store_eigenpair(args, &j, member, k, finite);
}

#endif
#endif
