#include "xtal/splat_gradients.h"

enum { LANES = 16 };

typedef struct {
    real dy[LANES], dz[LANES], constant[LANES], slope[LANES];
    real weight[LANES]; /* 0 for a lane with no line */
    int32_t place[LANES];
} Lines;

GP_SHARED void add_lines(const SplatArgs *splat, const real *cotangent, const Box *box, real curvature,
                         const Lines *lines, real moments[MOMENTS][LANES]) {
    real s0[LANES] = {0}, s1[LANES] = {0}, s2[LANES] = {0};
    for (int32_t i = 0, x = box->start[0]; i < box->size[0]; i++, x = x + 1 == splat->grid[0] ? 0 : x + 1) {
        const real *plane = cotangent + (int64_t)x * splat->grid[1] * splat->grid[2];
        const real dx = box->from_atom[0] + (real)i, square = dx * dx * curvature;
        real picked[LANES]; /* apart, as compilers will not vectorise a loop that gathers */
        for (int l = 0; l < LANES; l++)
            picked[l] = plane[lines->place[l]];
        FOR_LANES (l, LANES) {
            real value = picked[l] * decay2(lines->constant[l] + dx * lines->slope[l] + square);
            s0[l] += value, s1[l] += value * dx, s2[l] += value * (dx * dx);
        }
    }
    FOR_LANES (l, LANES) {
        const real w = lines->weight[l];
        add_line(&moments[0][l], LANES, lines->dy[l], lines->dz[l], w * s0[l], w * s1[l], w * s2[l]);
    }
}

/* The lines in the box's corners, which never come within the cutoff, are left out. */
GP_VECTORISED static void gather_moments(const SplatArgs *splat, const real *cotangent, const Blob *blob,
                                         const Gaussian *term, real totals[MOMENTS]) {
    const Box box = term_box(splat, blob, term);
    const real curvature = term->exponent[0], least = (real)(-LOG2_E / 2 * splat->cutoff * splat->cutoff) - 1;
    real moments[MOMENTS][LANES] = {0};
    Lines lines = {0};
    int count = 0;
    for (int32_t y = 0; y < box.size[1]; y++) {
        for (int32_t z = 0; z < box.size[2]; z++) {
            const Line line = box_line(splat, &box, term->exponent, y, z);
            if (4 * curvature * (line.constant - least) > line.slope * line.slope)
                continue;
            lines.dy[count] = line.dy, lines.dz[count] = line.dz, lines.constant[count] = line.constant;
            lines.slope[count] = line.slope, lines.place[count] = line.place, lines.weight[count] = 1;
            if (++count == LANES)
                add_lines(splat, cotangent, &box, curvature, &lines, moments), count = 0;
        }
    }
    for (int l = count; l < LANES; l++)
        lines.weight[l] = 0;
    if (count > 0)
        add_lines(splat, cotangent, &box, curvature, &lines, moments);
    for (int m = 0; m < MOMENTS; m++)
        for (int l = 0; l < LANES; l++)
            totals[m] += moments[m][l];
}

CPU_KERNEL(splat_gradients, SplatArgs) {
#pragma omp parallel for schedule(dynamic, 8)
    for (int64_t atom = 0; atom < args->atoms.count; atom++) {
        const Blob *blob = (const Blob *)args->blobs + atom;
        double sums[SLOPES] = {0};
        for (const Gaussian *term = blob->terms; term < blob->terms + TERMS; term++) {
            real moments[MOMENTS] = {0}, slopes[SLOPES];
            gather_moments(args, member_cotangent(args, atom), blob, term, moments);
            term_slopes(args, term, moments, slopes);
            for (int i = 0; i < SLOPES; i++)
                sums[i] += slopes[i];
        }
        atom_store_gradients(&args->atoms, atom, sums);
    }
}
