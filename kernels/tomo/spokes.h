/* The window between spokes and grid, and what the CPU's and the GPU's gridding share. */
#ifndef KERNELS_SPOKES_H
#define KERNELS_SPOKES_H

#include "tomo/fourier_slices.h"

/* Near Kaiser and Bessel's window, and cheaper. The cubic minimises the largest alias at 1.5 times oversampling, which
 * is 5e-5. It ends at 0, so the two directions need not agree on whether an edge is inside. */
GP_SHARED real window_at(real cells) {
    const real parabola = 1 - cells * cells * (real)(1.0 / (HALF_TAPS * HALF_TAPS));
    const real s = (parabola + fabs(parabola)) / 2;
    const real cubic = (((real)0.09882585 * s + (real)0.18766652) * s + (real)0.51407664) * s + (real)0.199431;
    const real square = cubic * cubic;
    return s * square * square;
}

enum { TAP_LANES = 8 }; /* a whole vector */

/* Of the cells round a point that is `past` the third of them. */
GP_SHARED void window_taps(real past, real weights[TAP_LANES]) {
    FOR_LANES (tap, TAP_LANES)
        weights[tap] = window_at((real)(tap + 1 - HALF_TAPS) - past);
}

/* Cells of the grid, with the ends included. Frequencies are signed. */
typedef struct {
    int left, right, top, bottom;
} Cells;

/* The grid is periodic, so cells near its edges are also reached as these others. */
enum { ALIASES = 6 };

GP_SHARED Cells alias_of(const Gridding *g, Cells cells, int alias) {
    const int x = alias / 3 * (int)g->columns;
    const int y = (alias % 3 - 1) * (int)g->rows;
    const Cells moved = {cells.left - x, cells.right - x, cells.top + y, cells.bottom + y};
    return moved;
}

GP_SHARED bool is_within_band(const Gridding *g, Cells cells) {
    return cells.right + HALF_TAPS > -g->columns / 2 && cells.bottom + HALF_TAPS > -g->rows / 2 &&
           cells.top - HALF_TAPS < g->rows / 2;
}

typedef struct {
    int first, last;
} Frequencies;

GP_SHARED real least_of(real a, real b) {
    return a < b ? a : b;
}

GP_SHARED real most_of(real a, real b) {
    return a > b ? a : b;
}

/* Those of view a whose windows reach the cells. Negative ones are the conjugates of positive ones. */
GP_SHARED Frequencies frequencies_near(const Gridding *g, int a, Cells cells) {
    const real *inverse = (const real *)g->inverse_steps + 2 * a;
    const int nyquist = (int)g->period / 2;
    const real highest = (real)(nyquist - 1);
    const real left = (real)(cells.left - HALF_TAPS) * inverse[0];
    const real right = (real)(cells.right + HALF_TAPS) * inverse[0];
    const real top = (real)(cells.top - HALF_TAPS) * inverse[1];
    const real bottom = (real)(cells.bottom + HALF_TAPS) * inverse[1];
    const real enters = most_of(most_of(least_of(left, right), least_of(top, bottom)), -highest);
    const real leaves = least_of(least_of(most_of(left, right), most_of(top, bottom)), highest);
    Frequencies near = {1, 0};
    if (enters <= leaves) {
        near.first = (int)ceil(enters);
        near.last = (int)floor(leaves);
    }
    return near;
}

GP_SHARED real *spectrum_at(const Gridding *g, void *spectra, int64_t slice, int64_t a) {
    return (real *)spectra + (slice * g->p.views + a) * (g->period + 2);
}

GP_SHARED real *cell_at(const Gridding *g, void *grids, int64_t slice, int64_t y, int64_t x) {
    return (real *)grids + (slice * g->rows + (y < 0 ? y + g->rows : y)) * (g->columns + 2) + 2 * x;
}

/* Frequency k of view a, for some of a group's lanes. `lanes` must be a constant. */
GP_SHARED void sample_spoke(const Gridding *g, int64_t group, int64_t a, int k, int first_lane, int lanes) {
    const Spoke *spoke = &g->spokes[a];
    const int sign = spoke->step_x < 0 ? -1 : 1; /* the grid has only the half with x >= 0 */
    const double x = sign * k * spoke->step_x;
    const double y = sign * k * spoke->step_y + 0.5 * (double)g->rows;
    real across[TAP_LANES], down[TAP_LANES];
    window_taps((real)(x - (int)x), across);
    window_taps((real)(y - (int)y), down);

    const int64_t corner = (group * bordered_rows(g) + (int)y + 1) * bordered_columns(g) + (int)x + 1;
    const real *cells = (const real *)g->from + corner * GROUP_LANES + first_lane;
    real sum[GROUP_LANES] = {0};
    for (int i = 0; i < TAPS; i++) {
        const real *row = (const real *)__builtin_assume_aligned(cells + i * bordered_columns(g) * GROUP_LANES, 16);
        real along[GROUP_LANES] = {0};
        for (int j = 0; j < TAPS; j++)
            FOR_LANES (l, lanes)
                along[l] += across[j] * row[j * GROUP_LANES + l];
        FOR_LANES (l, lanes)
            sum[l] += down[i] * along[l];
    }

    for (int l = 0; l < lanes; l += 2) {
        const int64_t slice = group * GROUP + (first_lane + l) / 2;
        if (slice < g->count) {
            real *out = spectrum_at(g, g->to, slice, a) + 2 * k;
            out[0] = sum[l];
            out[1] = (real)sign * sum[l + 1];
        }
    }
}

#endif
