/* Turns atoms into blobs, and files each under its tile. The lists are built with atomics and then put in order. */
#ifndef KERNELS_SPLAT_FILE_H
#define KERNELS_SPLAT_FILE_H

#include "common/portable.h"
#include "xtal/splat.h"

#include <assert.h>

static_assert(sizeof(Blob) == 16 + BLOB_REALS * sizeof(real), "blob_bytes must agree");

enum { MOST_REACH = 512 }; /* voxels; a wider atom is a mistake that would take hours to draw */

/* Gershgorin's bound on its correlation matrix. */
GP_SHARED double covariance_slack(const double covariance[6]) {
    double leaning = 0;
    for (int i = 0; i < 3; i++)
        leaning +=
            fabs(covariance[symmetric_place(i, (i + 1) % 3)]) / (sqrt(covariance[i]) * sqrt(covariance[(i + 1) % 3]));
    return 1 + leaning;
}

/* False if the term cannot be drawn. */
GP_SHARED bool shape_term(const SplatArgs *splat, const double covariance[6], double amplitude, Gaussian *term,
                          double *slack) {
    const double(*f)[3] = splat->to_voxels;
    double adjugate[6], determinant = symmetric_adjugate(covariance, adjugate), width[3];
    for (int i = 0; i < 3; i++) {
        width[i] = sqrt(covariance[i]);
        term->reach[i] = (real)(splat->cutoff * width[i]);
    }
    *slack = covariance_slack(covariance);
    for (int i = 0; i < 6; i++)
        term->exponent[i] = (real)(adjugate[i] * (-LOG2_E / 2 / determinant));
    term->height = (real)(amplitude * f[0][0] * f[1][1] * f[2][2] / sqrt(8 * PI * PI * PI * determinant));
    return symmetric_is_positive(covariance) && isfinite(term->height) &&
           fmax(fmax(width[0], width[1]), width[2]) * splat->cutoff < MOST_REACH;
}

GP_SHARED int64_t term_row(const Atoms *atoms, int64_t atom, int k) {
    return (int64_t)((uint32_t)atom % (uint32_t)atoms->kinds) * TERMS + k;
}

GP_SHARED void widen_extent(Extent *extent, const Gaussian *term, float slack) {
    for (int i = 0; i < 3; i++)
        extent->reach[i] = fmaxf(extent->reach[i], (float)term->reach[i] + 0.01F); /* for rounding */
    extent->slack = fmaxf(extent->slack, slack);
}

/* An atom's own covariance, and that of one square angstrom in every direction; in voxels. */
typedef struct {
    double own[6], metric[6];
    bool separable;
} Spread;

GP_SHARED Spread atom_spread(const SplatArgs *splat, int64_t atom) {
    const double identity[6] = {1, 1, 1, 0, 0, 0};
    double u[6];
    Spread spread;
    atom_displacement(&splat->atoms, atom, u);
    symmetric_transform(splat->to_voxels, u, spread.own);
    symmetric_transform(splat->to_voxels, identity, spread.metric);
    spread.separable = spread.metric[4] == 0 && spread.metric[5] == 0 && is_round_across(u);
    return spread;
}

/* Shapes an atom's term k, which starts as zeros, and widens the extent to hold it. */
GP_SHARED bool add_term(const SplatArgs *splat, int64_t atom, int k, const Spread *spread, Gaussian *term,
                        Extent *extent) {
    const Atoms *atoms = &splat->atoms;
    const int64_t row = term_row(atoms, atom, k);
    double amplitude = ((const real *)atoms->ff_a)[row], covariance[6], slack = 1;
    for (int i = 0; i < 6; i++)
        covariance[i] = spread->own[i] + (((const real *)atoms->ff_b)[row] + splat->blur) * U_PER_B * spread->metric[i];
    const bool valid = amplitude == 0 || shape_term(splat, covariance, amplitude, term, &slack);
    widen_extent(extent, term, (float)slack);
    return valid;
}

GP_SHARED bool place_blob(const SplatArgs *splat, int64_t atom, Blob *blob, Extent *extent) {
    double xyz[3], at[3];
    atom_position(splat->atoms.values.xyz, atom, xyz);
    multiply_upper(splat->to_voxels, xyz, at);
    blob->occ = ((const real *)splat->atoms.values.occ)[atom];
    if (!(fabs(at[0]) + fabs(at[1]) + fabs(at[2]) < 1e9) || !isfinite(blob->occ))
        return false;
    for (int i = 0; i < 3; i++) {
        blob->voxel[i] = wrapped32((int32_t)floor(at[i]), splat->grid[i]);
        blob->offset[i] = (real)(at[i] - floor(at[i]));
        extent->centre[i] = (float)blob->voxel[i] + (float)blob->offset[i];
    }
    return true;
}

GP_SHARED int64_t bin_of(const SplatArgs *splat, int64_t atom, const int32_t voxel[3]) {
    int64_t bin = atoms_member(&splat->atoms, atom);
    for (int i = 0; i < 3; i++)
        bin = bin * splat->tiles[i] + voxel[i] / TILE;
    return bin;
}

GP_SHARED void link_atom(const SplatArgs *splat, int64_t atom, const int32_t voxel[3], Extent extent) {
    Lists *lists = &splat->last_filed[bin_of(splat, atom, voxel)];
    extent.filed_before = atomic_exchange(&lists->links[atom % LISTS], (int32_t)atom + 1);
    splat->extents[atom] = extent;
}

GP_SHARED int64_t filed_under(const SplatArgs *splat, int64_t atom) {
    return bin_of(splat, atom, ((const Blob *)splat->blobs)[atom].voxel);
}

typedef struct {
    int32_t before, all; /* atoms of the same bin */
} Rank;

/* Each atom finds its successor in its bin, which is at `place`, and the first of them describes the bin. */
GP_SHARED Rank rank_atom(const SplatArgs *splat, int64_t atom, int64_t place) {
    Rank rank = {0, 0};
    const int32_t own = (int32_t)atom + 1;
    Bin bin = {own, {0, 0, 0}};
    int32_t next = 0;
    Lists lists = splat->last_filed[place];
    for (bool more = true; more;) {
        Extent others[LISTS];
        for (int l = 0; l < LISTS; l++)
            others[l] = splat->extents[lists.links[l] ? lists.links[l] - 1 : atom];
        more = false;
        for (int l = 0; l < LISTS; l++) {
            const int32_t link = lists.links[l] ? lists.links[l] : own; /* which changes nothing */
            bin.first = link < bin.first ? link : bin.first;
            next = link > own && (!next || link < next) ? link : next;
            for (int i = 0; i < 3; i++)
                bin.reach[i] = fmaxf(bin.reach[i], others[l].reach[i]);
            rank.before += link < own;
            rank.all += lists.links[l] != 0;
            lists.links[l] = lists.links[l] ? others[l].filed_before : 0;
            more |= lists.links[l] != 0;
        }
    }
    splat->next[atom] = next;
    if (bin.first == own)
        splat->bins[place] = bin;
    return rank;
}

#endif
