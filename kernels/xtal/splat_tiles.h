/* How a tile finds the atoms that reach it, and what it needs to know of each. */
#ifndef KERNELS_SPLAT_TILES_H
#define KERNELS_SPLAT_TILES_H

#include "xtal/splat.h"

typedef struct {
    int64_t member;
    int32_t origin[3];         /* its first voxel */
    int32_t first[3], span[3]; /* the bins around it, counted on through the neighbouring cells */
} Tile;

/* For |a| < 2^20, where a GPU's rough quotient is near enough, and needs no branch. */
GP_SHARED int32_t floor_divide32(int32_t a, int32_t b) {
#ifdef __CUDA_ARCH__
    return __float2int_rd(__fdividef((float)a + 0.5F, (float)b));
#else
    return a >= -b && a < 2 * b ? (a >= b) - (a < 0) : (a - wrapped32(a, b)) / b;
#endif
}

GP_SHARED int32_t unwrapped_bin(const SplatArgs *splat, int axis, int32_t voxel) {
    int32_t cell = floor_divide32(voxel, splat->grid[axis]);
    return cell * splat->tiles[axis] + (int32_t)((uint32_t)(voxel - cell * splat->grid[axis]) / TILE);
}

GP_SHARED Tile tile_at(const SplatArgs *splat, uint32_t index) {
    Tile tile;
    for (int i = 2; i >= 0; i--) {
        tile.origin[i] = (int32_t)(index % (uint32_t)splat->tiles[i]) * TILE;
        index /= (uint32_t)splat->tiles[i];
        tile.first[i] = unwrapped_bin(splat, i, tile.origin[i] - splat->widest[i]);
        tile.span[i] = unwrapped_bin(splat, i, tile.origin[i] + TILE - 2 + splat->widest[i]) - tile.first[i] + 1;
    }
    tile.member = index;
    return tile;
}

/* An atom, and where the tile begins as seen from the atom's own cell. */
typedef struct __attribute__((aligned(16))) {
    int32_t link, origin[3];
} Visitor;

/* The distance from the tile's voxels to the interval [low, high]. */
GP_SHARED float tile_gap(int32_t origin, float low, float high) {
    float before = (float)origin - high, after = low - (float)(origin + TILE - 1),
          gap = before > after ? before : after;
    return gap > 0 ? gap : 0;
}

/* A neighbouring bin, along one axis. */
typedef struct {
    int32_t bin, origin; /* within the cell; of the tile, as seen from that cell */
    float gap;
} Neighbour;

GP_SHARED Neighbour tile_neighbour(const SplatArgs *splat, const Tile *tile, int axis, int32_t index) {
    const int32_t unwrapped = tile->first[axis] + index, cell = floor_divide32(unwrapped, splat->tiles[axis]);
    Neighbour n = {unwrapped - cell * splat->tiles[axis], tile->origin[axis] - cell * splat->grid[axis], 0};
    n.gap = tile_gap(n.origin, (float)(n.bin * TILE), (float)(n.bin * TILE + TILE));
    return n;
}

GP_SHARED int64_t neighbour_bin(const SplatArgs *splat, const Tile *tile, Neighbour x, Neighbour y, Neighbour z) {
    return ((tile->member * splat->tiles[0] + x.bin) * splat->tiles[1] + y.bin) * splat->tiles[2] + z.bin;
}

/* The first atom of a bin; its link is 0 if none of them can reach the tile. */
GP_SHARED Visitor tile_first_visitor(const SplatArgs *splat, const Tile *tile, Neighbour x, Neighbour y, Neighbour z) {
    const Bin bin = splat->bins[neighbour_bin(splat, tile, x, y, z)];
    const bool near = x.gap < bin.reach[0] && y.gap < bin.reach[1] && z.gap < bin.reach[2];
    const Visitor visitor = {near ? bin.first : 0, {x.origin, y.origin, z.origin}};
    return visitor;
}

/* The same, of the bins around the tile counted through. */
GP_SHARED Visitor neighbour_first_visitor(const SplatArgs *splat, const Tile *tile, uint32_t neighbour) {
    const uint32_t across = (uint32_t)tile->span[1], deep = (uint32_t)tile->span[2], row = neighbour / deep;
    return tile_first_visitor(splat, tile, tile_neighbour(splat, tile, 0, (int32_t)(row / across)),
                              tile_neighbour(splat, tile, 1, (int32_t)(row % across)),
                              tile_neighbour(splat, tile, 2, (int32_t)(neighbour % deep)));
}

GP_SHARED bool extent_reaches(const Extent extent, const Visitor *visitor) {
    float sum = 0;
    bool inside = true;
    for (int i = 0; i < 3; i++) {
        float gap = tile_gap(visitor->origin[i], extent.centre[i], extent.centre[i]);
        inside &= gap < extent.reach[i];
#ifdef __CUDA_ARCH__
        gap = __fdividef(gap, extent.reach[i]);
#else
        gap /= extent.reach[i];
#endif
        sum += gap * gap;
    }
    return inside && sum <= extent.slack;
}

GP_SHARED bool visitor_reaches(const SplatArgs *splat, const Visitor *visitor) {
    return extent_reaches(splat->extents[visitor->link - 1], visitor);
}

/* An atom, ready to be drawn on a tile. Its size is an odd number of 16-byte words, which spreads it over the banks. */
typedef struct __attribute__((aligned(16))) {
    real from_atom[3]; /* to the tile's first voxel */
    int32_t terms;     /* a bit for each that reaches the tile; negative if the atom is separable */
    union {
        struct {
            real along_z[TERMS][TILE]; /* each term's factor, with its height */
            real skew, stretch;        /* the square distance is dx (dx + skew dy) + stretch dy^2 */
            real rate[TERMS], unused;  /* each term's exponent for each unit of that */
        } separable;
        struct {
            real exponent[6], height, unused;
        } general[TERMS];
    };
} Stamp;

GP_SHARED void stamp_separable(const Blob *blob, Stamp *stamp, real dz) {
    real skew = 0, stretch = 0;
    for (int k = 0; k < TERMS; k++) {
        const Gaussian term = blob->terms[k];
        if (term.height != 0) {
            skew = 2 * term.exponent[3] / term.exponent[0];
            stretch = term.exponent[1] / term.exponent[0];
        }
        stamp->separable.rate[k] = term.exponent[0];
        FOR_LANES (z, TILE)
            stamp->separable.along_z[k][z] =
                blob->occ * term.height * decay2(term.exponent[2] * (dz + (real)z) * (dz + (real)z));
    }
    stamp->separable.skew = skew;
    stamp->separable.stretch = stretch;
}

/* Sets a stamp's `from_atom`, and returns its `terms`. */
GP_SHARED int32_t stamp_place(const Blob *blob, const Visitor *visitor, bool separable, real from_atom[3]) {
    for (int i = 0; i < 3; i++)
        from_atom[i] = (real)(visitor->origin[i] - blob->voxel[i]) - blob->offset[i];
    int32_t terms = separable ? INT32_MIN : 0;
    for (int k = 0; k < TERMS; k++) {
        bool reaches = blob->terms[k].height != 0;
        for (int i = 0; i < 3; i++)
            reaches &= from_atom[i] <= blob->terms[k].reach[i] && -from_atom[i] - (TILE - 1) <= blob->terms[k].reach[i];
        terms |= reaches << k;
    }
    return terms;
}

GP_SHARED void stamp_make(const SplatArgs *splat, const Visitor *visitor, Stamp *stamp) {
    const Blob *blob = (const Blob *)splat->blobs + (visitor->link - 1);
    real from_atom[3];
    const int32_t terms = stamp_place(blob, visitor, blob->separable, from_atom);
    for (int i = 0; i < 3; i++)
        stamp->from_atom[i] = from_atom[i];
    stamp->terms = terms;
    if (blob->separable)
        stamp_separable(blob, stamp, from_atom[2]);
    for (int k = 0; k < TERMS && !blob->separable; k++) {
        for (int i = 0; i < 6; i++)
            stamp->general[k].exponent[i] = blob->terms[k].exponent[i] * (real)(i < 3 ? 1 : 2);
        stamp->general[k].height = blob->occ * blob->terms[k].height;
    }
}

GP_SHARED real stamp_square_distance(const Stamp *stamp, real dx, real dy) {
    return dx * (dx + stamp->separable.skew * dy) + stamp->separable.stretch * dy * dy;
}

/* A general term's exponent along a column is constant + dz (slope + dz e[2]). */
GP_SHARED real column_constant(const real e[6], real dx, real dy) {
    return dx * (e[0] * dx + e[3] * dy) + e[1] * dy * dy;
}

GP_SHARED real column_slope(const real e[6], real dx, real dy) {
    return e[4] * dx + e[5] * dy;
}

/* Where the column at (x, y) of the tile begins in the density; NULL if it is beyond the grid. */
GP_SHARED real *tile_column(const SplatArgs *splat, const Tile *tile, int x, int y) {
    const int32_t *grid = splat->grid;
    x += tile->origin[0];
    y += tile->origin[1];
    if (x >= grid[0] || y >= grid[1])
        return NULL;
    return (real *)splat->density + ((tile->member * grid[0] + x) * grid[1] + y) * grid[2] + tile->origin[2];
}

/* ---- Along a direction ---- */

/* The derivative of an atom's density, ready to be drawn. Each term has a quadratic factor, in which its height and
 * the occupancy's own rate are included. That of a separable one is a part across the columns plus a part along them.
 * In float32 this too is an odd number of 16-byte words. */
typedef struct __attribute__((aligned(16))) {
    real from_atom[3];
    int32_t terms;
    union {
        struct {
            struct {
                real along_z[TILE], grown_z[TILE]; /* the Gaussian, and its product with the part along z */
                real rate, by_x, by_y, by_square;  /* the part across is by_x dx + by_y dy + by_square distance^2 */
            } term[TERMS];
            real skew, stretch, unused[2];
        } separable;
        struct {
            real exponent[6], constant, linear[3], square[6]; /* what is off the diagonal is doubled */
        } general[TERMS];
    };
} MovingStamp;

GP_SHARED void moving_stamp_separable(const Blob *blob, const Motion *motion, MovingStamp *stamp, real first_dz) {
    real skew = 0, stretch = 0;
    for (int k = 0; k < TERMS; k++) {
        const Gaussian term = blob->terms[k];
        const Quadratic growth = motion->growth[k];
        const real mass = blob->occ * term.height, constant = motion->occ * term.height + mass * growth.constant;
        if (term.height != 0) {
            skew = 2 * term.exponent[3] / term.exponent[0];
            stretch = term.exponent[1] / term.exponent[0];
        }
        stamp->separable.term[k].rate = term.exponent[0];
        stamp->separable.term[k].by_x = mass * growth.linear[0];
        stamp->separable.term[k].by_y = mass * growth.linear[1];
        stamp->separable.term[k].by_square = mass * growth.square[0];
        FOR_LANES (z, TILE) {
            const real dz = first_dz + (real)z, along = decay2(term.exponent[2] * dz * dz);
            stamp->separable.term[k].along_z[z] = along;
            stamp->separable.term[k].grown_z[z] =
                along * (constant + mass * dz * (growth.linear[2] + dz * growth.square[2]));
        }
    }
    stamp->separable.skew = skew;
    stamp->separable.stretch = stretch;
}

GP_SHARED void moving_stamp_general(const Blob *blob, const Motion *motion, MovingStamp *stamp) {
    for (int k = 0; k < TERMS; k++) {
        const Quadratic *growth = &motion->growth[k];
        const real mass = blob->occ * blob->terms[k].height;
        stamp->general[k].constant = motion->occ * blob->terms[k].height + mass * growth->constant;
        for (int i = 0; i < 3; i++)
            stamp->general[k].linear[i] = mass * growth->linear[i];
        for (int i = 0; i < 6; i++) {
            stamp->general[k].exponent[i] = blob->terms[k].exponent[i] * (real)(i < 3 ? 1 : 2);
            stamp->general[k].square[i] = mass * growth->square[i] * (real)(i < 3 ? 1 : 2);
        }
    }
}

GP_SHARED void moving_stamp_make(const SplatArgs *splat, const Visitor *visitor, MovingStamp *stamp) {
    const Blob *blob = (const Blob *)splat->blobs + (visitor->link - 1);
    const Motion *motion = (const Motion *)splat->motions + (visitor->link - 1);
    stamp->terms = stamp_place(blob, visitor, motion->separable != 0, stamp->from_atom);
    if (stamp->terms < 0)
        moving_stamp_separable(blob, motion, stamp, stamp->from_atom[2]);
    else
        moving_stamp_general(blob, motion, stamp);
}

/* A separable term in one column. It adds grown along_z + plain grown_z. */
typedef struct {
    real plain, grown;
} Across;

GP_SHARED Across moving_across(const MovingStamp *stamp, int k, real dx, real dy) {
    const real square = dx * (dx + stamp->separable.skew * dy) + stamp->separable.stretch * dy * dy;
    const real plain = decay2(stamp->separable.term[k].rate * square);
    const Across across = {plain, plain * (stamp->separable.term[k].by_x * dx + stamp->separable.term[k].by_y * dy +
                                           stamp->separable.term[k].by_square * square)};
    return across;
}

/* A general term in one column: the parts of its exponent and of its factor that have no dz, and one. */
typedef struct {
    real exponent, exponent_slope, factor, factor_slope;
} MovingColumn;

GP_SHARED MovingColumn moving_column(const MovingStamp *stamp, int k, real dx, real dy) {
    const real *e = stamp->general[k].exponent, *linear = stamp->general[k].linear, *square = stamp->general[k].square;
    const MovingColumn column = {column_constant(e, dx, dy), column_slope(e, dx, dy),
                                 stamp->general[k].constant + linear[0] * dx + linear[1] * dy +
                                     column_constant(square, dx, dy),
                                 linear[2] + column_slope(square, dx, dy)};
    return column;
}

GP_SHARED real moving_voxel(const MovingStamp *stamp, int k, MovingColumn column, real dz) {
    return (column.factor + dz * (column.factor_slope + dz * stamp->general[k].square[2])) *
           decay2(column.exponent + dz * (column.exponent_slope + dz * stamp->general[k].exponent[2]));
}

#endif
