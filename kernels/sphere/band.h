/* Applying K filters to fields on the sphere. A filter is the same all round its ring, so in the longitude spectrum
 * each frequency of a ring is a short sum over a band of the other grid's rings, whatever the length of the arcs.
 *
 * One side of the sum is plain, with one plane for each channel; the other is expanded, with K. Either may be the
 * source, on either grid. Every sum is a gather in a fixed order. */
#ifndef KERNELS_BAND_H
#define KERNELS_BAND_H

#include "common/kernel.h"

typedef struct {
    int64_t rows, columns;
} Rings;

/* Rings that some filter links are a pair. Filter k of pair n is segment n K + k of the entries. */
typedef struct {
    int64_t kernels, pair_count;
    Rings centre, fine;
    const int32_t *pairs;   /* [centre.rows, fine.rows]; -1 where there is none */
    const int32_t *reach;   /* [centre.rows + fine.rows, 2]: the rows [first, end) of the other grid that a row meets */
    const int32_t *starts;  /* [segments + 1] */
    const int32_t *columns; /* [entries], on the fine grid */
    const void *values;     /* [entries] */
    bool spectral;       /* rows hold half spectra; otherwise they hold points, and the entries are summed directly */
    const void *spectra; /* complex [segments, fine.columns / 2 + 1], divided by fine.columns */
} Filters;

typedef struct {
    Filters filters;
    bool to_fine; /* the target is on the fine grid */
    int64_t planes;
    void *plain;             /* [planes, all rows, width] */
    void *expanded;          /* [planes, K, pitch], each holding [rows, width] */
    int64_t first_row, rows; /* the part of its grid that `expanded` holds */
    int64_t pitch;
    bool halve_edges; /* band_expand halves the frequencies that have no opposite, ready for Parseval's sum */
} BandArgs;

DECLARE_KERNEL(band_expand, BandArgs) /* plain -> expanded */
/* Expanded -> plain. Called for successive parts from row 0 on, it builds up the whole sum. */
DECLARE_KERNEL(band_contract, BandArgs)

typedef struct {
    Filters filters;
    void *rows; /* [segments, fine.columns] */
} SpreadArgs;

DECLARE_KERNEL(spread_filters, SpreadArgs) /* what `spectra` is the transform of */

/* The zero and Nyquist frequencies of half spectra [batch, channels, grid.rows, width]. */
typedef struct {
    int64_t batch, channels;
    Rings grid;
    void *spectrum;
    double factor; /* finish_edges multiplies them by it, and makes them real */
    void *means;   /* [channels]: finish_edges adds them, unless NULL; sum_rings gets each channel's sum here */
    bool are_real; /* already */
} EdgeArgs;

DECLARE_KERNEL(finish_edges, EdgeArgs)
DECLARE_KERNEL(sum_rings, EdgeArgs)

GP_SHARED int64_t frequencies(Rings grid) {
    return grid.columns / 2 + 1;
}

/* The reals in one row. */
GP_SHARED int64_t row_width(const Filters *filters, Rings grid) {
    return filters->spectral ? 2 * frequencies(grid) : grid.columns;
}

GP_SHARED Rings band_target(const BandArgs *band) {
    return band->to_fine ? band->filters.fine : band->filters.centre;
}

GP_SHARED Rings band_source(const BandArgs *band) {
    return band->to_fine ? band->filters.centre : band->filters.fine;
}

#ifdef REAL_BITS

typedef struct {
    int first, end;
} Reach;

GP_SHARED Reach band_reach(const BandArgs *band, int64_t target_row) {
    const int32_t *ends = band->filters.reach + 2 * (target_row + (band->to_fine ? band->filters.centre.rows : 0));
    Reach reach = {ends[0], ends[1]};
    return reach;
}

GP_SHARED Reach within_part(const BandArgs *band, Reach reach) {
    Reach part = {(int)greater(reach.first, band->first_row), (int)lesser(reach.end, band->first_row + band->rows)};
    return part;
}

/* Whether band_contract starts a target row's sum in this part. A row that meets nothing has the reach [0, 0). */
GP_SHARED bool starts_in_part(const BandArgs *band, Reach reach) {
    return reach.first >= band->first_row && reach.first < band->first_row + band->rows;
}

GP_SHARED int band_pair(const BandArgs *band, int64_t target_row, int64_t source_row) {
    int64_t rows = band->filters.fine.rows;
    return band->filters.pairs[band->to_fine ? source_row * rows + target_row : target_row * rows + source_row];
}

/* One term of a target frequency: a filter's frequency times the source's, each conjugated if its sign is -1. */
typedef struct {
    int filter, source;
    real filter_sign, source_sign;
} Tap;

/* Keeping every s-th column folds s frequencies of the fine grid onto one. */
GP_SHARED int band_aliases(const BandArgs *band) {
    return band->to_fine ? 1 : (int)band->filters.fine.columns / (int)band->filters.centre.columns;
}

GP_SHARED Tap band_tap(const BandArgs *band, int frequency, int alias) {
    int centre = (int)band->filters.centre.columns, length = (int)band_source(band).columns;
    int whole = band->to_fine ? frequency % centre : frequency + alias * centre;
    bool mirrored = 2 * whole > length;
    int source = mirrored ? length - whole : whole;
    Tap tap = {band->to_fine ? frequency : source, source, (real)(band->to_fine || mirrored ? 1 : -1),
               (real)(mirrored ? -1 : 1)};
    return tap;
}

GP_SHARED bool is_edge(Rings grid, int64_t frequency) {
    return frequency == 0 || 2 * frequency == grid.columns;
}

/* One segment's share of one target point, from the points of a source row. */
GP_SHARED real direct_sum(const BandArgs *band, int64_t segment, const real *source, int column) {
    const Filters *filters = &band->filters;
    int width = (int)filters->fine.columns, stride = width / (int)filters->centre.columns;
    real sum = 0;
    for (int entry = filters->starts[segment]; entry < filters->starts[segment + 1]; entry++) {
        real value = ((const real *)filters->values)[entry];
        int offset = filters->columns[entry];
        int place = (band->to_fine ? column - offset + width : column * stride + offset) % width;
        if (!band->to_fine)
            sum += value * source[place];
        else if (place % stride == 0)
            sum += value * source[place / stride];
    }
    return sum;
}

/* `point` counts [planes, K, rows, columns]. */
GP_SHARED void expand_point(const BandArgs *band, int64_t point) {
    Rings to = band_target(band), from = band_source(band);
    int64_t kernels = band->filters.kernels, column = point % to.columns, row = point / to.columns % band->rows;
    int64_t plane = point / to.columns / band->rows;
    const real *source = (const real *)band->plain + plane / kernels * from.rows * from.columns;
    Reach reach = band_reach(band, band->first_row + row);
    real sum = 0;
    for (int i = reach.first; i < reach.end; i++) {
        int pair = band_pair(band, band->first_row + row, i);
        if (pair >= 0)
            sum += direct_sum(band, pair * kernels + plane % kernels, source + i * from.columns, (int)column);
    }
    ((real *)band->expanded)[plane * band->pitch + row * to.columns + column] = sum;
}

/* `point` counts [planes, all rows, columns]. */
GP_SHARED void contract_point(const BandArgs *band, int64_t point) {
    Rings to = band_target(band), from = band_source(band);
    int64_t kernels = band->filters.kernels, row = point / to.columns % to.rows, plane = point / to.columns / to.rows;
    Reach reach = band_reach(band, row), part = within_part(band, reach);
    real *target = (real *)band->plain + point;
    if (starts_in_part(band, reach))
        *target = 0;
    for (int i = part.first; i < part.end; i++) {
        int pair = band_pair(band, row, i);
        const real *source = (const real *)band->expanded + (i - band->first_row) * from.columns;
        for (int64_t k = 0; pair >= 0 && k < kernels; k++)
            *target += direct_sum(band, pair * kernels + k, source + (plane * kernels + k) * band->pitch,
                                  (int)(point % to.columns));
    }
}

/* Onto zeros. */
GP_SHARED void spread_segment(const SpreadArgs *spread, int64_t segment) {
    const Filters *filters = &spread->filters;
    real *row = (real *)spread->rows + segment * filters->fine.columns;
    for (int entry = filters->starts[segment]; entry < filters->starts[segment + 1]; entry++)
        row[filters->columns[entry]] += ((const real *)filters->values)[entry] / (real)filters->fine.columns;
}

/* `ring` counts [batch, channels, rows]. */
GP_SHARED void finish_ring(const EdgeArgs *edges, int64_t ring) {
    real *zero = (real *)edges->spectrum + 2 * ring * frequencies(edges->grid), *nyquist = zero + edges->grid.columns;
    real mean = edges->means ? ((const real *)edges->means)[ring / edges->grid.rows % edges->channels] : 0;
    zero[0] = zero[0] * (real)edges->factor + mean;
    if (!edges->are_real)
        zero[1] = 0;
    if (edges->grid.columns % 2 == 0 && !(edges->are_real && edges->factor == 1)) {
        nyquist[0] *= (real)edges->factor;
        nyquist[1] = 0;
    }
}

/* `ring` counts [batch, rows]. */
GP_SHARED real ring_sum(const EdgeArgs *edges, int64_t channel, int64_t ring) {
    int64_t rows = edges->grid.rows, row = (ring / rows * edges->channels + channel) * rows + ring % rows;
    return ((const real *)edges->spectrum)[2 * row * frequencies(edges->grid)];
}

#endif
#endif
