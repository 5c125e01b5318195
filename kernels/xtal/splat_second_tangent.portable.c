/* With q and r its growths along two directions, a Gaussian's second derivative is itself times q r plus the rate of
 * q along the second. For a covariance C that rate is trace(C q'' C r'') / 2 - (grad q)^T C grad r.
 *
 * Only a jvp of a jvp needs this, so it is plain: each column of a tile finds the tile's atoms for itself. */
#include "common/portable.h"
#include "xtal/splat_tiles.h"

/* The gradient of a quadratic is the product of this and (d, 1); row i is column i of that matrix. */
GP_SHARED void gradient_rows(const Quadratic *q, double rows[4][3]) {
    for (int j = 0; j < 3; j++) {
        for (int i = 0; i < 3; i++)
            rows[i][j] = 2 * q->square[symmetric_place(i, j)];
        rows[3][j] = q->linear[j];
    }
}

GP_SHARED Quadratic rate_of_growth(const Gaussian *term, const Quadratic *q, const Quadratic *r) {
    double stiffness[6], adjugate[6], of_q[4][3], of_r[4][3], c_q[4][3], c_r[4][3], trace = 0;
    for (int i = 0; i < 6; i++)
        stiffness[i] = term->exponent[i] * (-2 / LOG2_E);
    const double determinant = symmetric_adjugate(stiffness, adjugate);
    gradient_rows(q, of_q);
    gradient_rows(r, of_r);
    for (int i = 0; i < 6; i++)
        adjugate[i] = determinant > 0 ? adjugate[i] / determinant : 0;
    for (int i = 0; i < 4; i++) {
        symmetric_apply(adjugate, of_q[i], c_q[i]);
        symmetric_apply(adjugate, of_r[i], c_r[i]);
    }
    Quadratic rate;
    for (int i = 0; i < 3; i++) {
        rate.linear[i] = (real)(-dot3(of_q[i], c_r[3]) - dot3(of_q[3], c_r[i]));
        for (int j = 0; j < 3; j++) {
            rate.square[symmetric_place(i, j)] = (real)(-(dot3(of_q[i], c_r[j]) + dot3(of_q[j], c_r[i])) / 2);
            trace += c_q[i][j] * c_r[j][i];
        }
    }
    rate.constant = (real)(trace / 2 - dot3(of_q[3], c_r[3]));
    return rate;
}

GP_SHARED void mix_motions(const SplatSecondArgs *args, int64_t atom) {
    const Blob *blob = (const Blob *)args->first.blobs + atom;
    const Motion *first = (const Motion *)args->first.motions + atom, *second = (const Motion *)args->motions + atom;
    for (int k = 0; k < TERMS; k++)
        ((Motion *)args->mixed)[atom].growth[k] =
            rate_of_growth(&blob->terms[k], &first->growth[k], &second->growth[k]);
}

GP_SHARED real square_form(const real s[6], real dx, real dy, real dz) {
    return dx * (s[0] * dx + 2 * s[3] * dy) + s[1] * dy * dy + dz * (2 * (s[4] * dx + s[5] * dy) + s[2] * dz);
}

GP_SHARED real quadratic_at(const Quadratic *q, real dx, real dy, real dz) {
    return q->constant + q->linear[0] * dx + q->linear[1] * dy + q->linear[2] * dz + square_form(q->square, dx, dy, dz);
}

GP_SHARED void draw(const SplatSecondArgs *args, const Visitor *visitor, int x, int y, real sums[TILE]) {
    const int32_t atom = visitor->link - 1;
    const Blob *blob = (const Blob *)args->first.blobs + atom;
    const Motion *first = (const Motion *)args->first.motions + atom, *second = (const Motion *)args->motions + atom;
    const Motion *mixed = (const Motion *)args->mixed + atom;
    real from_atom[3];
    const int32_t terms = stamp_place(blob, visitor, false, from_atom);
    const real dx = from_atom[0] + (real)x, dy = from_atom[1] + (real)y;
    for (int k = 0; k < TERMS; k++) {
        if (!(terms >> k & 1))
            continue;
        FOR_LANES (z, TILE) {
            const real dz = from_atom[2] + (real)z;
            const real q = quadratic_at(&first->growth[k], dx, dy, dz),
                       r = quadratic_at(&second->growth[k], dx, dy, dz);
            const real factor =
                first->occ * r + second->occ * q + blob->occ * (q * r + quadratic_at(&mixed->growth[k], dx, dy, dz));
            sums[z] += factor * blob->terms[k].height * decay2(square_form(blob->terms[k].exponent, dx, dy, dz));
        }
    }
}

GP_SHARED void fill_column(const SplatSecondArgs *args, int64_t item) {
    const SplatArgs *splat = &args->first;
    const Tile tile = tile_at(splat, (uint32_t)(item / TILE / TILE));
    const int x = (int)(item / TILE % TILE), y = (int)(item % TILE);
    real *column = tile_column(splat, &tile, x, y), sums[TILE] = {0};
    if (!column)
        return;
    for (int32_t neighbour = 0; neighbour < tile.span[0] * tile.span[1] * tile.span[2]; neighbour++)
        for (Visitor visitor = neighbour_first_visitor(splat, &tile, (uint32_t)neighbour); visitor.link;
             visitor.link = splat->next[visitor.link - 1])
            if (visitor_reaches(splat, &visitor))
                draw(args, &visitor, x, y, sums);
    for (int z = 0; z < TILE && tile.origin[2] + z < splat->grid[2]; z++)
        column[z] = sums[z];
}

DEFINE_PASS(mix_motions, SplatSecondArgs)
DEFINE_PASS(fill_column, SplatSecondArgs)

PORTABLE_KERNEL(splat_second_tangent, SplatSecondArgs) {
    mix_motions_pass(stream, args, args->first.atoms.count);
    fill_column_pass(stream, args, splat_tile_count(&args->first) * TILE * TILE);
}
