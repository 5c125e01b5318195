/* K-Planes features and their gradients, for one part of a model: a few rotations of one scale.
 *
 * With `weights`, the features are not stored: each point gets their weighted sum, which is all that a linear
 * decoder needs. */
#ifndef KERNELS_KPLANES_H
#define KERNELS_KPLANES_H

#include "common/kernel.h"

enum { KPLANES_PART_ROTATIONS = 8 };

typedef struct {
    int64_t count, rotation_count, height, width, channels; /* B, T, H, W, C */
    int64_t stride;                                         /* from one point's features to the next's */
    const void *points;                                     /* [B, 3] */
    const void *rotations;                                  /* [T, 3, 3] */
    const void *planes;                                     /* [3 T, H, W, C] */
    const void *weights;                                    /* [T, C], or NULL */
    void *result;                                           /* T C features of each point; with `weights`, [B] */
    const void *cotangent;                                  /* like `result` */
    void *point_gradient, *rotation_gradient, *plane_gradient, *weight_gradient; /* NULL if not wanted */
    bool add_by_point;    /* add to the weighted sums, or to the points' gradient, that are there */
    bool add_by_rotation; /* the same for the rotations' gradient */
    void *workspace;
} KplanesArgs;

DECLARE_KERNEL(kplanes, KplanesArgs)
DECLARE_KERNEL(kplanes_backward, KplanesArgs)

/* ---- How the work is divided. It depends on the sizes alone, as it fixes the order of additions. ---- */

/* On the GPU a group of `lanes` threads walks a run of consecutive points, each thread with `vector` channels.
 * More channels than that take further launches, which keeps the planes in use within the L2 cache. */
typedef struct {
    int vector, lanes, run;
    int interleaved; /* rotations that are walked at the same time; divides T */
} KplanesWalk;

enum { KPLANES_POSE_BLOCKS = 1024, KPLANES_CPU_TASKS = 32 };

/* Sums in fixed point take twice the atomics of floats, and then more threads with fewer channels do better. */
static inline KplanesWalk kplanes_walk(const KplanesArgs *k, bool backward, bool unordered) {
    KplanesWalk walk = {k->channels % 4 ? 1 : backward && !unordered ? 2 : 4, 1, 32, 1};
    walk.lanes = (walk.vector == 1 || k->channels <= 8 ? 8 : 16) / walk.vector;
    if (3 * k->rotation_count * k->height * k->width * k->channels * (backward ? 12 : 4) < 20 << 20)
        walk.interleaved = (int)k->rotation_count;
    return walk;
}

/* On the CPU each rotation's points are cut into slices, each with a gradient of its own, as far as adding
 * those up stays cheap. */
static inline int64_t kplanes_slices(const KplanesArgs *k) {
    return greater(lesser(KPLANES_CPU_TASKS / k->rotation_count, k->count / (2 * k->height * k->width)), 1);
}

/* Where points are many, the GPU sorts them into bricks, in spans of consecutive points; see bricks.cuh. */
enum { KPLANES_SPANS = 1024, KPLANES_LEAST_BRICK = 24, KPLANES_MOST_BRICKS = 4096, KPLANES_LEAST_PIECE = 2048 };

/* The most bricks that a rotation may have; 0 if the points are not to be sorted. The sort must be repaid, and so must
 * each brick's tiles. That takes more points with weights, where no cotangent drives a walk's sums out of the cache. */
static inline int64_t kplanes_most_bricks(const KplanesArgs *k, bool weighted) {
    int64_t longer = greater(k->height, k->width), across = divide_up(longer - 1, KPLANES_LEAST_BRICK);
    bool possible = lesser(k->height, k->width) > 1 && k->count < 1 << 27 && k->stride <= INT32_MAX;
    if (!possible || k->count * k->rotation_count * divide_up(k->channels, 8) < 1 << 20)
        return 0;
    bool crowded = k->count * (weighted ? 14 : 28) >= k->height * k->width * longer;
    return crowded ? lesser(across * across * across, KPLANES_MOST_BRICKS) : 0;
}

/* Whether the GPU takes float32 weighted sums through a lattice; see lattice.cuh. A cell costs nearly as much there as
 * a point does otherwise, and a point as much as a dozen of its channels. */
static inline bool kplanes_suits_lattice(const KplanesArgs *k) {
    bool possible = k->height == k->width && k->width > 1 && k->channels % 4 == 0 && k->count < 1 << 27;
    return possible && k->channels >= 24 && k->count >= 2 * k->width * k->width * k->width;
}

/* Offsets into the workspace. */
typedef struct {
    int64_t by_rotation; /* [T, B] weighted sums; or [T, B, 4], the gradient by the rotated point */
    int64_t magnitudes, order, span_counts, brick_starts, pieces, brick_largest, pieces_taken; /* see Bricks */
    int64_t lattice, halves; /* see lattice.cuh; the lattice's int64 sums then take the place of the planes' */
    int64_t plane_sums;      /* GPU: int64 [3 T, H, W, one launch's channels]. CPU: the further slices' gradients */
    int64_t weight_sums;     /* GPU: int64 [T, C]. CPU: double [T, slices, C] */
    int64_t rotation_sums;   /* GPU: double [T, 9, blocks]. CPU: double [T, slices, 9] */
    int64_t largest;         /* GPU: double [2 + 3 T], magnitudes of the cotangent, the weights and each plane */
    int64_t bytes;
    bool by_lattice;
} KplanesLayout;

typedef struct {
    bool backward, weighted, planes, weights, pose;
} KplanesNeeds;

static inline KplanesLayout kplanes_layout(gp_backend backend, int64_t real_size, const KplanesArgs *k,
                                           KplanesNeeds needs) {
    int64_t rotations = k->rotation_count, nodes = 3 * rotations * k->height * k->width, used = 0;
    KplanesWalk walk = kplanes_walk(k, needs.backward, false); /* a launch has as many channels either way */
    int64_t per_point = needs.backward ? 4 * needs.pose : needs.weighted && backend == GP_CUDA;
    int64_t per_node =
        backend == GP_CUDA ? 8 * walk.vector * walk.lanes : (kplanes_slices(k) - 1) * k->channels * real_size;
    KplanesLayout layout;
    layout.by_rotation = carve(&used, rotations * k->count * per_point * real_size);
    bool tuned = backend == GP_CUDA && real_size == 4;
    layout.by_lattice = tuned && needs.weighted && kplanes_suits_lattice(k);
    int64_t lattice = layout.by_lattice ? 8 * rotations * k->width * k->width * k->width : 0;
    bool contracts = layout.by_lattice && (needs.planes || needs.weights);
    layout.lattice = carve(&used, lattice * 4);
    layout.halves = carve(&used, contracts ? 4 * nodes * k->channels * 4 : 0);
    bool may_sort = tuned && needs.backward && needs.planes && !layout.by_lattice;
    int64_t bricks = may_sort ? rotations * kplanes_most_bricks(k, needs.weighted) : 0, sorted = bricks ? k->count : 0;
    layout.magnitudes = carve(&used, sorted * 4);
    layout.order = carve(&used, rotations * sorted * 4);
    layout.span_counts = carve(&used, bricks * KPLANES_SPANS * 4);
    layout.brick_starts = carve(&used, bricks * 4);
    layout.pieces = carve(&used, (bricks + rotations * sorted / KPLANES_LEAST_PIECE) * 16);
    layout.plane_sums = carve(&used, contracts ? lattice * 8 : needs.planes ? nodes * per_node : 0);
    layout.rotation_sums = carve(
        &used, rotations * (backend == GP_CUDA && needs.backward ? KPLANES_POSE_BLOCKS : KPLANES_CPU_TASKS) * 9 * 8);
    layout.weight_sums = carve(&used, KPLANES_CPU_TASKS * k->channels * 8);
    layout.largest = carve(&used, (2 + 3 * rotations) * 8);
    layout.brick_largest = carve(&used, bricks * 4);
    layout.pieces_taken = carve(&used, 4);
    layout.bytes = used;
    return layout;
}

#ifdef REAL_BITS
static inline KplanesLayout kplanes_layout_for(const gp_stream *stream, const KplanesArgs *k) {
    KplanesNeeds needs = {k->cotangent != NULL, k->weights != NULL, k->plane_gradient != NULL,
                          k->weight_gradient != NULL, k->point_gradient || k->rotation_gradient};
    return kplanes_layout(stream->backend, sizeof(real), k, needs);
}

/* From the gradients by the rotated points, [T, B, 4], that of point i. */
GP_SHARED void kplanes_point_gradient(const KplanesArgs *k, const real *by_rotation, int64_t i) {
    real *gradient = (real *)k->point_gradient + 3 * i, sum[3] = {0, 0, 0};
    for (int64_t t = 0; t < k->rotation_count; t++) {
        const real *rotation = (const real *)k->rotations + 9 * t, *pull = by_rotation + 4 * (t * k->count + i);
        for (int j = 0; j < 3; j++)
            sum[j] += rotation[j] * pull[0] + rotation[3 + j] * pull[1] + rotation[6 + j] * pull[2];
    }
    for (int j = 0; j < 3; j++)
        gradient[j] = k->add_by_point ? gradient[j] + sum[j] : sum[j];
}

/* Adds point i's share of rotation t's gradient to nine sums. */
GP_SHARED void kplanes_add_rotation_terms(const KplanesArgs *k, const real *by_rotation, int64_t t, int64_t i,
                                          double *sums) {
    const real *point = (const real *)k->points + 3 * i, *pull = by_rotation + 4 * (t * k->count + i);
    for (int j = 0; j < 9; j++)
        sums[j] += pull[j / 3] * point[j % 3];
}

/* Element `index` of the rotations' gradient, from its partial sums [T, parts, 9]. */
GP_SHARED void kplanes_rotation_gradient(const KplanesArgs *k, const double *sums, int64_t parts, int64_t index) {
    real *gradient = (real *)k->rotation_gradient + index;
    double sum = k->add_by_rotation ? *gradient : 0;
    for (int64_t part = 0; part < parts; part++)
        sum += sums[(index / 9 * parts + part) * 9 + index % 9];
    *gradient = (real)sum;
}
#endif

#endif
