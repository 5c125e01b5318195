#include "xtal/splat_gradients.h"

#include <string.h>

enum { LANES = 16 };

typedef struct {
    real dy[LANES], dz[LANES], constant[LANES], slope[LANES];
    real weight[LANES]; /* 0 for a lane with no line */
    int32_t place[LANES];
} Lines;

GP_SHARED void add_lines(bool moving, const SplatArgs *splat, const real *cotangent, const Box *box, real curvature,
                         const Quadratic *growth, const Lines *lines, real moments[][LANES]) {
    real s0[LANES] = {0}, s1[LANES] = {0}, s2[LANES] = {0}, s3[LANES] = {0}, s4[LANES] = {0};
    for (int32_t i = 0, x = box->start[0]; i < box->size[0]; i++, x = x + 1 == splat->grid[0] ? 0 : x + 1) {
        const real *plane = cotangent + (int64_t)x * splat->grid[1] * splat->grid[2];
        const real dx = box->from_atom[0] + (real)i, square = dx * dx * curvature;
        real picked[LANES]; /* apart, as compilers will not vectorise a loop that gathers */
        for (int l = 0; l < LANES; l++)
            picked[l] = plane[lines->place[l]];
        FOR_LANES (l, LANES) {
            real value = picked[l] * decay2(lines->constant[l] + dx * lines->slope[l] + square);
            s0[l] += value;
            s1[l] += value * dx;
            s2[l] += value * (dx * dx);
            if (moving) {
                s3[l] += value * (dx * dx * dx);
                s4[l] += value * (dx * dx * dx * dx);
            }
        }
    }
    FOR_LANES (l, LANES) {
        const real w = lines->weight[l];
        add_line(&moments[0][l], LANES, lines->dy[l], lines->dz[l], w * s0[l], w * s1[l], w * s2[l]);
        if (moving)
            add_grown_line(&moments[0][l], LANES, growth, lines->dy[l], lines->dz[l], w * s0[l], w * s1[l], w * s2[l],
                           w * s3[l], w * s4[l]);
    }
}

GP_SHARED void gather_moments(bool moving, const SplatArgs *splat, const real *cotangent, const Blob *blob,
                              const Gaussian *term, const Quadratic *growth, real *totals) {
    const Box box = term_box(splat, blob, term);
    const real curvature = term->exponent[0];
    const int kept = moving ? 2 * MOMENTS : MOMENTS;
    real moments[2 * MOMENTS][LANES];
    memset(moments, 0, (size_t)kept * sizeof *moments);
    Lines lines = {0};
    int count = 0;
    for (int32_t y = 0; y < box.size[1]; y++) {
        for (int32_t z = 0; z < box.size[2]; z++) {
            const Line line = box_line(splat, &box, term->exponent, y, z);
            lines.dy[count] = line.dy;
            lines.dz[count] = line.dz;
            lines.constant[count] = line.constant;
            lines.slope[count] = line.slope;
            lines.place[count] = line.place;
            lines.weight[count] = 1;
            if (++count == LANES) {
                add_lines(moving, splat, cotangent, &box, curvature, growth, &lines, moments);
                count = 0;
            }
        }
    }
    for (int l = count; l < LANES; l++)
        lines.weight[l] = 0;
    if (count > 0)
        add_lines(moving, splat, cotangent, &box, curvature, growth, &lines, moments);
    for (int m = 0; m < kept; m++)
        for (int l = 0; l < LANES; l++)
            totals[m] += moments[m][l];
}

GP_VECTORISED static void gather(const SplatArgs *splat, int64_t atom, double sums[SLOPES]) {
    const Blob *blob = (const Blob *)splat->blobs + atom;
    const real *cotangent = member_cotangent(splat, atom);
    for (int k = 0; k < TERMS; k++) {
        real moments[2 * MOMENTS] = {0}, slopes[SLOPES];
        if (splat->motions) {
            const Motion motion = ((const Motion *)splat->motions)[atom];
            gather_moments(true, splat, cotangent, blob, &blob->terms[k], &motion.growth[k], moments);
            term_curvature(splat, blob, &motion, k, moments, slopes);
        } else {
            gather_moments(false, splat, cotangent, blob, &blob->terms[k], NULL, moments);
            term_slopes(splat, &blob->terms[k], moments, slopes);
        }
        for (int i = 0; i < SLOPES; i++)
            sums[i] += slopes[i];
    }
}

/* ---- Round atoms ---- */

typedef struct {
    real rx[LANES], ry[LANES], rz[LANES];
    real weight[LANES]; /* 0 for a lane with no line */
    int32_t place[LANES];
} RoundLines;

/* `motion` is NULL for the gradient itself. */
GP_SHARED void add_round_lines(const SplatArgs *splat, const real *cotangent, const Box *box, real step,
                               const RoundTerm terms[TERMS], const RoundMotion *motion, const RoundLines *lines,
                               real slopes[ROUND_SLOPES][LANES]) {
    for (int32_t i = 0, x = box->start[0]; i < box->size[0]; i++, x = x + 1 == splat->grid[0] ? 0 : x + 1) {
        const real *plane = cotangent + (int64_t)x * splat->grid[1] * splat->grid[2];
        real picked[LANES];
        for (int l = 0; l < LANES; l++)
            picked[l] = plane[lines->place[l]];
        if (motion) {
            FOR_LANES (l, LANES)
                add_round_curvature(&slopes[0][l], LANES, terms, motion, picked[l] * lines->weight[l],
                                    lines->rx[l] + (real)i * step, lines->ry[l], lines->rz[l]);
            continue;
        }
        FOR_LANES (l, LANES) {
            const real rx = lines->rx[l] + (real)i * step;
            const real square = rx * rx + lines->ry[l] * lines->ry[l] + lines->rz[l] * lines->rz[l];
            real density = 0, pull = 0, spread = 0;
#pragma GCC unroll 5
            for (int k = 0; k < TERMS; k++) {
                const real part = terms[k].height * decay2(terms[k].rate * square);
                density += part;
                pull += part * terms[k].stiffness;
                spread += part * (terms[k].stiffness * terms[k].stiffness);
            }
            const real value = picked[l] * lines->weight[l];
            slopes[BY_OCC][l] += value * density;
            slopes[BY_XYZ][l] += value * pull * rx;
            slopes[BY_XYZ + 1][l] += value * pull * lines->ry[l];
            slopes[BY_XYZ + 2][l] += value * pull * lines->rz[l];
            slopes[BY_U][l] += value * (spread * square - 3 * pull);
        }
    }
}

GP_VECTORISED static void gather_round(const SplatArgs *splat, int64_t atom, double sums[SLOPES]) {
    const Blob *blob = (const Blob *)splat->blobs + atom;
    const real *cotangent = member_cotangent(splat, atom);
    const RoundMotion motion = splat->motions ? round_motion(splat, atom) : (RoundMotion){0};
    RoundTerm terms[TERMS];
    const Box box = round_terms(splat, blob, terms);
    const ToCartesian o = to_cartesian(splat->to_voxels);
    const int32_t count = box.size[1] * box.size[2];
    real slopes[ROUND_SLOPES][LANES] = {0};
    for (int32_t first = 0, y = 0, z = 0; first < count; first += LANES) {
        RoundLines lines = {0};
        for (int l = 0; l < LANES && first + l < count; l++) {
            const RoundLine line = round_line(splat, &o, &box, y, z);
            lines.rx[l] = line.rx;
            lines.ry[l] = line.ry;
            lines.rz[l] = line.rz;
            lines.place[l] = line.place;
            lines.weight[l] = 1;
            z = z + 1 == box.size[2] ? 0 : z + 1;
            y += z == 0;
        }
        if (splat->motions)
            add_round_lines(splat, cotangent, &box, o.xx, terms, &motion, &lines, slopes);
        else
            add_round_lines(splat, cotangent, &box, o.xx, terms, NULL, &lines, slopes);
    }
    for (int i = 0; i < ROUND_SLOPES; i++)
        for (int l = 0; l < LANES; l++)
            sums[i] += slopes[i][l] * (i == BY_U ? 0.5 : 1);
}

CPU_KERNEL(splat_gradients, SplatArgs) {
#pragma omp parallel for schedule(dynamic, 8)
    for (int64_t atom = 0; atom < args->atoms.count; atom++) {
        double sums[SLOPES] = {0};
        (args->atoms.values.u ? gather : gather_round)(args, atom, sums);
        atom_store_gradients(&args->atoms, atom, args->motions, sums);
    }
}
