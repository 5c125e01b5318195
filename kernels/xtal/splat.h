/* Gaussian atoms on a periodic grid. Everything is worked in voxels, so that any cell is the same problem.
 *
 * Forward, atoms are filed under the tile that they lie in. Each tile then finds the atoms that reach it, adds them
 * up in a fixed order, and is stored once. Backward, each Gaussian gathers the moments of the cotangent about it.
 *
 * Along a direction, each Gaussian changes by itself times a quadratic, its growth. The same two passes, with that
 * factor, give the derivatives of the density and of the gradients. */
#ifndef KERNELS_SPLAT_H
#define KERNELS_SPLAT_H

#include "xtal/atoms.h"

enum { TILE = 8 }; /* voxels a side */

/* The box that holds all of an atom's Gaussians out to the cutoff. */
typedef struct __attribute__((aligned(16))) {
    float centre[3];
    int32_t filed_before; /* in its list, in whatever order the atoms arrived. Links count from 1, and 0 ends a list */
    float reach[3];
    float slack; /* the sum of (distance / reach)^2 over the axes is at most this within the cutoff */
} Extent;

typedef struct __attribute__((aligned(16))) {
    int32_t first; /* a link, to its atom of least index */
    float reach[3];
} Bin;

/* A bin's atoms are dealt into several lists, so that a thread can follow them all at once. */
enum { LISTS = 4 };

typedef struct __attribute__((aligned(16))) {
    int32_t links[LISTS];
} Lists;

/* Where a bin's atoms lie in `by_bin`. */
typedef struct __attribute__((aligned(8))) {
    int32_t start, count; /* `start` is a link */
} Shelf;

/* A round atom in two sectors of memory, for a GPU in float32. */
typedef struct __attribute__((aligned(16))) {
    int32_t voxel[3];
    float offset[3];
    struct __attribute__((aligned(8))) {
        float rate, height; /* its exponent for each square voxel along x; with the occupancy */
    } terms[TERMS];
} RoundAtom;

typedef struct {
    Atoms atoms;
    double to_voxels[3][3]; /* from Cartesian coordinates */
    double blur, cutoff;
    float aspect[3]; /* if all angles are right: the squares of a voxel's sides, over that along x */
    int32_t grid[3], tiles[3];
    void *density; /* [members, grid]; going backward, its cotangent */
    void *blobs;   /* [count], of blob_bytes each; the forward pass leaves them for the backward */
    gp_reporter reporter;

    /* The forward workspace. What is before `extents` is cleared first. */
    int32_t *widest;   /* [3]: the greatest reach of any atom */
    Lists *last_filed; /* [members, tiles] */
    int32_t *shelved;  /* the number of atoms that have a shelf */
    Shelf *shelves;    /* [members, tiles] */
    Bin *bins;         /* [members, tiles] */
    Extent *extents;   /* [count] */
    int32_t *next;     /* [count]: links, through each bin in ascending order */

    /* The GPU also lays each bin's extents side by side, in ascending order, so that a warp can test many at once. */
    Extent *by_bin;         /* [count]; `filed_before` is the atom's own link */
    RoundAtom *round_atoms; /* [count] */

    AtomParameters direction;
    void
        *motions; /* [count], of motion_bytes each. If there are any, the passes give derivatives along the direction */
} SplatArgs;

DECLARE_KERNEL(splat_file_atoms, SplatArgs)
DECLARE_KERNEL(splat_motions, SplatArgs) /* from the blobs and the direction */
DECLARE_KERNEL(splat_tiles, SplatArgs)
DECLARE_KERNEL(splat_gradients, SplatArgs)

/* The density's second derivative, along the direction of `first` and another. */
typedef struct {
    SplatArgs first;
    void *motions; /* along the other */
    void *mixed;   /* a workspace of that size */
} SplatSecondArgs;

DECLARE_KERNEL(splat_second_tangent, SplatSecondArgs)

GP_SHARED int64_t splat_tile_count(const SplatArgs *splat) {
    return splat->atoms.members * splat->tiles[0] * splat->tiles[1] * splat->tiles[2];
}

GP_SHARED int64_t splat_voxels(const SplatArgs *splat) {
    return (int64_t)splat->grid[0] * splat->grid[1] * splat->grid[2];
}

/* Points the workspace's arrays into `memory`, and returns its size. */
static inline int64_t splat_lay_out(SplatArgs *splat, char *memory) {
    int64_t used = 0, tiles = splat_tile_count(splat), count = splat->atoms.count;
    splat->widest = (int32_t *)carve_from(memory, &used, 3 * sizeof(int32_t));
    splat->last_filed = (Lists *)carve_from(memory, &used, tiles * (int64_t)sizeof(Lists));
    splat->shelved = (int32_t *)carve_from(memory, &used, sizeof(int32_t));
    splat->shelves = (Shelf *)carve_from(memory, &used, tiles * (int64_t)sizeof(Shelf));
    splat->bins = (Bin *)carve_from(memory, &used, tiles * (int64_t)sizeof(Bin));
    splat->extents = (Extent *)carve_from(memory, &used, count * (int64_t)sizeof(Extent));
    splat->next = (int32_t *)carve_from(memory, &used, count * (int64_t)sizeof(int32_t));
    splat->by_bin = (Extent *)carve_from(memory, &used, count * (int64_t)sizeof(Extent));
    splat->round_atoms = (RoundAtom *)carve_from(memory, &used, count * (int64_t)sizeof(RoundAtom));
    return used;
}

enum { BLOB_REALS = 4 + 12 * TERMS, MOTION_REALS = 6 + 10 * TERMS };

static inline int64_t blob_bytes(gp_dtype dtype) {
    return 16 + BLOB_REALS * gp_dtype_size(dtype);
}

static inline int64_t motion_bytes(gp_dtype dtype) {
    return MOTION_REALS * gp_dtype_size(dtype);
}

#ifdef REAL_BITS
#include "common/exp2.h"

/* height 2^(d^T exponent d), at d voxels from the atom. */
typedef struct __attribute__((aligned(16))) {
    real exponent[6];
    real height; /* at unit occupancy */
    real unused[2];
    real reach[3];
} Gaussian;

/* An atom, as the grid sees it. */
typedef struct __attribute__((aligned(16))) {
    int32_t voxel[3];  /* it is at voxel + offset, within the cell */
    int32_t separable; /* its Gaussians are round across x and y up to the cell's metric, and factor off along z */
    real offset[3], occ;
    Gaussian terms[TERMS];
} Blob;

/* Whether a Cartesian U is the same in all directions of the xy plane, and has z for an axis. */
GP_SHARED bool is_round_across(const double u[6]) {
    return u[0] == u[1] && u[3] == 0 && u[4] == 0 && u[5] == 0;
}

/* constant + linear . d + d^T square d, at d voxels from the atom. */
typedef struct {
    real constant, linear[3], square[6];
} Quadratic;

/* How an atom changes along the direction. */
typedef struct __attribute__((aligned(16))) {
    real occ, xyz[3], variance; /* rates, in angstroms; the last is that of an atom with no U */
    real separable;             /* 1 if the blob is so, and stays so */
    Quadratic growth[TERMS];    /* the rate of the logarithm of each Gaussian, at unit occupancy */
} Motion;

#endif
#endif
