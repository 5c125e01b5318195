/* Total variation: the value, and optionally its gradient, in one pass over the volume.
 *
 * Each voxel has a flux: the derivative of its term by its three forward differences. A voxel's gradient is
 * the flux that enters it from its three predecessors, less its own.
 *
 * Given a direction, the same pass takes the derivatives along it of every term and flux. They add up to the
 * derivative of the loss, and to the Hessian's product with the direction. */
#ifndef KERNELS_TV_H
#define KERNELS_TV_H

#include "common/kernel.h"

typedef enum { TV_ISO, TV_SQ, TV_L1 } TvKind;

typedef struct {
    TvKind kind;
    double eps;
    int64_t batch, depth, height, width;
    const void *volume;    /* [batch, depth, height, width] */
    void *loss;            /* [tv_terms] */
    const void *weight;    /* [tv_terms]: the cotangent of the loss; NULL for the value alone */
    void *gradient;        /* like the volume; NULL for the value alone */
    void *workspace;       /* tv_workspace bytes */
    const void *direction; /* like the volume, or NULL */
} TvArgs;

DECLARE_KERNEL(tv, TvArgs)

/* The part of a volume that one GPU thread, or one CPU task, marches through. */
enum { TV_CUDA_COLUMNS = 4, TV_CUDA_ROWS = 4, TV_CUDA_PLANES = 32, TV_CUDA_BLOCK = 128 };
enum { TV_CPU_COLUMNS = 256, TV_CPU_ROWS = 16, TV_CPU_PLANES = 16 };

GP_SHARED int tv_terms(TvKind kind) {
    return kind == TV_L1 ? 3 : 1;
}

GP_SHARED int64_t tv_boxes(const TvArgs *tv, int planes, int rows, int columns) {
    return tv->batch * divide_up(tv->depth, planes) * divide_up(tv->height, rows) * divide_up(tv->width, columns);
}

/* The loss is first summed into this many parts, each of three doubles. */
static inline int64_t tv_parts(gp_backend backend, const TvArgs *tv) {
    if (backend == GP_CPU)
        return tv_boxes(tv, TV_CPU_PLANES, TV_CPU_ROWS, TV_CPU_COLUMNS);
    return divide_up(tv_boxes(tv, TV_CUDA_PLANES, TV_CUDA_ROWS, TV_CUDA_COLUMNS), TV_CUDA_BLOCK);
}

static inline int64_t tv_workspace(gp_backend backend, const TvArgs *tv) {
    return tv_parts(backend, tv) * 3 * (int64_t)sizeof(double);
}

#ifdef REAL_BITS

typedef struct {
    real d, h, w;
} TvTriple;

typedef struct {
    int64_t volume; /* offset of this member of the batch */
    int64_t z, y, x;
} TvCorner;

GP_SHARED TvCorner tv_corner(const TvArgs *tv, int64_t box, int planes, int rows, int columns) {
    int64_t across = divide_up(tv->width, columns), down = divide_up(tv->height, rows);
    int64_t deep = divide_up(tv->depth, planes);
    TvCorner corner = {box / (across * down * deep) * tv->depth * tv->height * tv->width,
                       box / (across * down) % deep * planes, box / across % down * rows, box % across * columns};
    return corner;
}

/* What the summed terms are multiplied by: iso is a mean. */
GP_SHARED double tv_scale(const TvArgs *tv) {
    if (tv->kind != TV_ISO)
        return 1;
    int64_t count = tv->batch * (tv->depth - 1) * (tv->height - 1) * (tv->width - 1);
    return count > 0 ? 1 / (double)count : 0;
}

GP_SHARED TvTriple tv_weights(const TvArgs *tv) {
    const real *given = (const real *)tv->weight;
    TvTriple weight = {0, 0, 0};
    if (given && tv->kind == TV_L1) {
        weight.d = given[0];
        weight.h = given[1];
        weight.w = given[2];
    } else if (given) {
        weight.d = weight.h = weight.w = (real)(given[0] * tv_scale(tv) * (tv->kind == TV_SQ ? 2 : 1));
    }
    return weight;
}

GP_SHARED real tv_inverse_root(real x) {
#ifdef __CUDA_ARCH__
    return rsqrt(x);
#else
    return 1 / sqrt(x);
#endif
}

GP_SHARED real tv_signed(real weight, real x) {
    return x > 0 ? weight : x < 0 ? -weight : 0;
}

/* A voxel's flux, and in `term` its share of the loss. Differences that leave the volume must be 0;
 * `whole` says that none of the three does. */
GP_SHARED TvTriple tv_flux(TvKind kind, TvTriple step, bool whole, real eps, TvTriple weight, TvTriple *term) {
    TvTriple flux;
    if (kind == TV_L1) {
        term->d = fabs(step.d);
        term->h = fabs(step.h);
        term->w = fabs(step.w);
        flux.d = tv_signed(weight.d, step.d);
        flux.h = tv_signed(weight.h, step.h);
        flux.w = tv_signed(weight.w, step.w);
        return flux;
    }
    real square = step.d * step.d + step.h * step.h + step.w * step.w, factor = 1;
    if (kind == TV_ISO) {
        square += eps;
        real inverse = tv_inverse_root(square);
        factor = (whole & (square != 0)) ? inverse : 0;
    }
    term->d = square * factor;
    term->h = term->w = 0;
    factor *= weight.d;
    flux.d = factor * step.d;
    flux.h = factor * step.h;
    flux.w = factor * step.w;
    return flux;
}

/* The derivatives of that flux and term, as `step` changes at the rate `change`. */
GP_SHARED TvTriple tv_flux_change(TvKind kind, TvTriple step, TvTriple change, bool whole, real eps, TvTriple weight,
                                  TvTriple *term) {
    TvTriple flux = {0, 0, 0};
    if (kind == TV_L1) {
        term->d = tv_signed(change.d, step.d);
        term->h = tv_signed(change.h, step.h);
        term->w = tv_signed(change.w, step.w);
        return flux;
    }
    const real overlap = step.d * change.d + step.h * change.h + step.w * change.w;
    real factor = 1;
    term->d = 2 * overlap;
    term->h = term->w = 0;
    if (kind == TV_ISO) {
        const real square = step.d * step.d + step.h * step.h + step.w * step.w + eps;
        const real inverse = tv_inverse_root(square);
        factor = (whole & (square != 0)) ? inverse : 0;
        term->d = overlap * factor;
        /* What only lengthens the step does not turn the flux. */
        change.d -= step.d * factor * term->d;
        change.h -= step.h * factor * term->d;
        change.w -= step.w * factor * term->d;
    }
    factor *= weight.d;
    flux.d = factor * change.d;
    flux.h = factor * change.h;
    flux.w = factor * change.w;
    return flux;
}

#endif
#endif
