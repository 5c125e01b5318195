/* A thread spreads the spokes into one tile at a time, in the order of the views, so the threads change no sum. */
#include "tomo/spokes.h"

#include <string.h>

enum { TILE_ROWS = 32, TILE_COLUMNS = 64, BORDER = TAPS };
enum { BUNDLE = 32, RUN = 32 }; /* neighbouring views, and frequencies, which read nearly the same cells */

typedef real Tile[TILE_ROWS + 2 * BORDER][TILE_COLUMNS + 2 * BORDER][GROUP_LANES];

GP_SHARED void spread_frequency(const Gridding *g, int64_t first_slice, int a, int k, Cells cells, Tile tile) {
    const real *spectra = spectrum_at(g, g->from, first_slice, a) + 2 * (k < 0 ? -k : k);
    real value[GROUP_LANES];
    for (int slice = 0; slice < GROUP; slice++) {
        const int64_t place = lesser(slice, g->count - 1 - first_slice) * g->p.views * (g->period + 2);
        memcpy(value + 2 * slice, spectra + place, 2 * sizeof(real));
    }
    if (k < 0)
        for (int l = 1; l < GROUP_LANES; l += 2)
            value[l] = -value[l];

    const double x = k * g->spokes[a].step_x - cells.left + BORDER;
    const double y = k * g->spokes[a].step_y - cells.top + BORDER;
    real across[TAP_LANES], down[TAP_LANES];
    window_taps((real)(x - (int)x), across);
    window_taps((real)(y - (int)y), down);
    for (int i = 0; i < TAPS; i++) {
        real *row = tile[(int)y + 1 - HALF_TAPS + i][(int)x + 1 - HALF_TAPS];
        for (int j = 0; j < TAPS; j++)
            FOR_LANES (l, GROUP_LANES)
                row[j * GROUP_LANES + l] += across[j] * (down[i] * value[l]);
    }
}

GP_VECTORISED static void spread_tile(const Gridding *g, int64_t first_slice, int top, int left) {
    const Cells own = {left, (int)lesser(left + TILE_COLUMNS - 1, g->columns / 2), top,
                       (int)lesser(top + TILE_ROWS, g->rows / 2) - 1};
    _Alignas(64) Tile tile = {0};
    for (int alias = 0; alias < ALIASES; alias++) {
        const Cells cells = alias_of(g, own, alias);
        if (!is_within_band(g, cells))
            continue;
        for (int a = 0; a < g->p.views; a++) {
            const Frequencies near = frequencies_near(g, a, cells);
            for (int k = near.first; k <= near.last; k++)
                spread_frequency(g, first_slice, a, k, cells, tile);
        }
    }
    for (int y = own.top; y <= own.bottom; y++) {
        for (int slice = 0; slice < lesser(GROUP, g->count - first_slice); slice++) {
            real *out = cell_at(g, g->to, first_slice + slice, y, left);
            for (int x = 0; x <= own.right - left; x++)
                memcpy(out + 2 * x, &tile[y - top + BORDER][x + BORDER][2 * slice], 2 * sizeof(real));
        }
    }
}

CPU_KERNEL(spread_spokes, Gridding) {
    const int half_rows = (int)args->rows / 2, half_columns = (int)args->columns / 2;
#pragma omp parallel for collapse(3) schedule(dynamic)
    for (int64_t first_slice = 0; first_slice < args->count; first_slice += GROUP)
        for (int left = 0; left <= half_columns; left += TILE_COLUMNS)
            for (int top = -half_rows; top < half_rows; top += TILE_ROWS)
                spread_tile(args, first_slice, top, left);
}

GP_VECTORISED static void sample_bundle(const Gridding *g, int64_t group, int64_t first_view) {
    const int nyquist = (int)g->period / 2;
    for (int first = 0; first < nyquist; first += RUN)
        for (int64_t a = first_view; a < lesser(first_view + BUNDLE, g->p.views); a++)
            for (int k = first; k < lesser(first + RUN, nyquist); k++)
                sample_spoke(g, group, a, k, 0, GROUP_LANES);
}

CPU_KERNEL(sample_spokes, Gridding) {
    const int64_t groups = divide_up(args->count, GROUP);
#pragma omp parallel for collapse(2) schedule(dynamic)
    for (int64_t group = 0; group < groups; group++)
        for (int64_t a = 0; a < args->p.views; a += BUNDLE)
            sample_bundle(args, group, a);
}
