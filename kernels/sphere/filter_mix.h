/* band_expand, and the products of mix.h that read its planes. On a GPU, a layer of few channels does all three at
 * once, and its planes never reach memory. */
#ifndef KERNELS_FILTER_MIX_H
#define KERNELS_FILTER_MIX_H

#include "sphere/band.h"
#include "sphere/mix.h"

/* The right planes of both products are the band's expanded ones, which are left undefined. */
typedef struct {
    WeightArgs weight; /* from which the first part makes the mixing's matrix, if it needs one */
    BandArgs band;
    MixArgs mixing;      /* skipped if its left planes are NULL */
    MixArgs correlation; /* skipped if its matrix is NULL */
    EdgeArgs edges; /* of all the parts that are mixed, to be finished by the last; skipped if its spectrum is NULL */
} FilterMixArgs;

DECLARE_KERNEL(filter_and_mix, FilterMixArgs)

static inline void arrange_for_mixing(const gp_stream *stream, gp_dtype dtype, const FilterMixArgs *args) {
    if (args->mixing.left.data && args->band.first_row == 0)
        arrange_weight(stream, dtype, &args->weight);
}

static inline void filter_and_mix_in_turn(const gp_stream *stream, gp_dtype dtype, const FilterMixArgs *args) {
    arrange_for_mixing(stream, dtype, args);
    band_expand(stream, dtype, &args->band);
    if (args->mixing.left.data)
        mix_planes(stream, dtype, &args->mixing);
    if (args->edges.spectrum && args->band.first_row + args->band.rows == args->edges.grid.rows)
        finish_edges(stream, dtype, &args->edges);
    if (args->correlation.matrix)
        mix_correlate(stream, dtype, &args->correlation);
}

/* A block holds a strip of all the planes of a group: that many reals, of that many channels and filters. */
enum { STRIP_LENGTH = 2 * WARP, STRIP_CHANNELS = 32, STRIP_KERNELS = 9, STRIP_ROWS = 48 };

/* With under half of those channels, most of its warps would have nothing to filter. With many taps for a frequency,
 * filtering outweighs the trip through memory, and goes faster by itself. */
static inline bool suits_strips(const BandArgs *band, const MixArgs *mix) {
    enum { MOST_TAPS = 8 };
    const Filters *filters = &band->filters;
    const Rings to = band_target(band);
    const int64_t channels = mix->right.count / filters->kernels;
    return filters->spectral && filters->kernels <= STRIP_KERNELS && 2 * channels >= STRIP_CHANNELS &&
           channels <= STRIP_CHANNELS && mix->left.count <= STRIP_ROWS &&
           filters->pair_count * filters->fine.columns <= MOST_TAPS * to.rows * to.columns;
}

GP_SHARED int64_t strip_count(const MixArgs *mix) {
    return mix->batch * divide_up(mix->length, STRIP_LENGTH);
}

/* The correlation's splits. Strips take one for each block of a wave. */
static inline int64_t filter_mix_splits(gp_backend backend, gp_dtype dtype, const BandArgs *band, const MixArgs *mix) {
    if (backend == GP_CUDA && dtype == GP_FLOAT32 && suits_strips(band, mix))
        return greater(1, lesser(whole_waves(mix->groups, 2 * MULTIPROCESSORS), strip_count(mix)));
    return correlation_splits(backend, dtype, mix);
}

#endif
