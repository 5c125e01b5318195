#include "xtal/splat_tiles.h"

enum { COLUMNS = TILE * TILE };

typedef struct {
    real at[TILE][COLUMNS]; /* by z, so that the vectors run across the columns */
} Sums;

GP_SHARED void draw_separable(const Stamp *stamp, const real *dx, const real *dy, Sums *sums) {
    real across[TERMS][COLUMNS];
    for (int k = 0; k < TERMS; k++) {
        FOR_LANES (c, COLUMNS)
            across[k][c] = decay2(stamp->separable.rate[k] * stamp_square_distance(stamp, dx[c], dy[c]));
    }
    const real(*along)[TILE] = stamp->separable.along_z;
    for (int z = 0; z < TILE; z++) {
        FOR_LANES (c, COLUMNS)
            sums->at[z][c] += across[0][c] * along[0][z] + across[1][c] * along[1][z] + across[2][c] * along[2][z] +
                              across[3][c] * along[3][z] + across[4][c] * along[4][z];
    }
}

GP_SHARED void draw_term(const Stamp *stamp, int k, const real *dx, const real *dy, Sums *sums) {
    const real *e = stamp->general[k].exponent, height = stamp->general[k].height;
    real constant[COLUMNS], slope[COLUMNS];
    FOR_LANES (c, COLUMNS) {
        constant[c] = column_constant(e, dx[c], dy[c]);
        slope[c] = column_slope(e, dx[c], dy[c]);
    }
    for (int z = 0; z < TILE; z++) {
        const real dz = stamp->from_atom[2] + (real)z, square = dz * dz * e[2];
        FOR_LANES (c, COLUMNS)
            sums->at[z][c] += height * decay2(constant[c] + dz * slope[c] + square);
    }
}

GP_SHARED void column_offsets(const real from_atom[3], real *dx, real *dy) {
    FOR_LANES (c, COLUMNS) {
        dx[c] = from_atom[0] + (real)(c >> 3);
        dy[c] = from_atom[1] + (real)(c & (TILE - 1));
    }
}

GP_VECTORISED static void draw(const SplatArgs *splat, const Visitor *visitor, Sums *restrict sums) {
    Stamp stamp;
    stamp_make(splat, visitor, &stamp);
    real dx[COLUMNS], dy[COLUMNS];
    column_offsets(stamp.from_atom, dx, dy);
    if (stamp.terms < 0)
        draw_separable(&stamp, dx, dy, sums);
    for (int k = 0; k < TERMS && stamp.terms > 0; k++)
        if (stamp.terms >> k & 1)
            draw_term(&stamp, k, dx, dy, sums);
}

GP_SHARED void draw_moving_separable(const MovingStamp *stamp, const real *dx, const real *dy, Sums *sums) {
    real plain[TERMS][COLUMNS], grown[TERMS][COLUMNS];
    for (int k = 0; k < TERMS; k++) {
        FOR_LANES (c, COLUMNS) {
            const Across across = moving_across(stamp, k, dx[c], dy[c]);
            plain[k][c] = across.plain;
            grown[k][c] = across.grown;
        }
    }
    for (int z = 0; z < TILE; z++) {
        FOR_LANES (c, COLUMNS) {
            real sum = 0;
#pragma GCC unroll 5
            for (int k = 0; k < TERMS; k++)
                sum += grown[k][c] * stamp->separable.term[k].along_z[z] +
                       plain[k][c] * stamp->separable.term[k].grown_z[z];
            sums->at[z][c] += sum;
        }
    }
}

GP_SHARED void draw_moving_term(const MovingStamp *stamp, int k, const real *dx, const real *dy, Sums *sums) {
    FOR_LANES (c, COLUMNS) {
        const MovingColumn column = moving_column(stamp, k, dx[c], dy[c]);
#pragma GCC unroll 8
        for (int z = 0; z < TILE; z++)
            sums->at[z][c] += moving_voxel(stamp, k, column, stamp->from_atom[2] + (real)z);
    }
}

GP_VECTORISED static void draw_moving(const SplatArgs *splat, const Visitor *visitor, Sums *restrict sums) {
    MovingStamp stamp;
    moving_stamp_make(splat, visitor, &stamp);
    real dx[COLUMNS], dy[COLUMNS];
    column_offsets(stamp.from_atom, dx, dy);
    if (stamp.terms < 0)
        draw_moving_separable(&stamp, dx, dy, sums);
    for (int k = 0; k < TERMS && stamp.terms > 0; k++)
        if (stamp.terms >> k & 1)
            draw_moving_term(&stamp, k, dx, dy, sums);
}

static void draw_row_of_bins(const SplatArgs *splat, const Tile *tile, Neighbour x, Neighbour y, Sums *sums) {
    for (int32_t k = 0; k < tile->span[2]; k++) {
        Visitor visitor = tile_first_visitor(splat, tile, x, y, tile_neighbour(splat, tile, 2, k));
        for (; visitor.link; visitor.link = splat->next[visitor.link - 1])
            if (visitor_reaches(splat, &visitor))
                (splat->motions ? draw_moving : draw)(splat, &visitor, sums);
    }
}

static void fill_tile(const SplatArgs *splat, const Tile *tile) {
    Sums sums = {0};
    for (int32_t i = 0; i < tile->span[0]; i++)
        for (int32_t j = 0; j < tile->span[1]; j++)
            draw_row_of_bins(splat, tile, tile_neighbour(splat, tile, 0, i), tile_neighbour(splat, tile, 1, j), &sums);
    const int64_t depth = lesser(TILE, splat->grid[2] - tile->origin[2]);
    for (int c = 0; c < COLUMNS; c++) {
        real *column = tile_column(splat, tile, c / TILE, c % TILE);
        for (int z = 0; column && z < depth; z++)
            column[z] = sums.at[z][c];
    }
}

CPU_KERNEL(splat_tiles, SplatArgs) {
    const int64_t tiles = splat_tile_count(args);
#pragma omp parallel for schedule(dynamic, 4)
    for (int64_t index = 0; index < tiles; index++) {
        Tile tile = tile_at(args, (uint32_t)index);
        fill_tile(args, &tile);
    }
}
