/* mix_planes, and band_contract of the planes that it makes: the adjoint of filter_mix.h. On a GPU, a layer of few
 * channels does both at once, and its planes never reach memory. */
#ifndef KERNELS_MIX_FILTER_H
#define KERNELS_MIX_FILTER_H

#include "sphere/band.h"
#include "sphere/mix.h"

/* The product's left planes are the band's expanded ones. They and its matrix are left undefined. */
typedef struct {
    WeightArgs weight;
    MixArgs mixing;
    BandArgs band;
    EdgeArgs edges; /* of the sum of all the parts, with a factor of 1; skipped if its spectrum is NULL */
} MixFilterArgs;

DECLARE_KERNEL(mix_and_filter, MixFilterArgs)

static inline void mix_and_filter_in_turn(const gp_stream *stream, gp_dtype dtype, const MixFilterArgs *args) {
    if (args->band.first_row == 0)
        arrange_weight(stream, dtype, &args->weight);
    mix_planes(stream, dtype, &args->mixing);
    band_contract(stream, dtype, &args->band);
    if (args->edges.spectrum && args->band.first_row + args->band.rows == band_source(&args->band).rows)
        finish_edges(stream, dtype, &args->edges);
}

#endif
