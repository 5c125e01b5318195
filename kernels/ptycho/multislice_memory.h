/* What multislice needs before it runs: its workspace, and FFT plans or compiled passes. */
#ifndef KERNELS_MULTISLICE_MEMORY_H
#define KERNELS_MULTISLICE_MEMORY_H

#include "ptycho/passes_plan.h"

/* Offsets in the workspace. The FFT library's area, if it is used, follows at `bytes`. */
typedef struct {
    int64_t ramps, starts, spectra, images, bytes;
} MultisliceLayout;

static inline MultisliceLayout multislice_layout(const gp_stream *stream, gp_dtype precision, const MultisliceArgs *m,
                                                 bool backward) {
    const RampArgs ramps = probe_ramps(m, NULL, NULL);
    int64_t waves = view_count(m) * m->modes * m->height * m->width * 2 * gp_dtype_size(precision);
    bool passes = runs_in_passes(stream, precision, m);
    MultisliceLayout layout = {0, 0, 0, 0, 0};
    layout.ramps = carve(&layout.bytes, ramp_workspace(&ramps, gp_dtype_size(precision)));
    layout.starts = carve(&layout.bytes, view_count(m) * (int64_t)sizeof(int64_t));
    layout.spectra = carve(&layout.bytes, passes && !backward ? 0 : waves);
    layout.images = carve(&layout.bytes, passes ? 0 : waves);
    return layout;
}

static inline gp_fft wave_fft(const MultisliceArgs *m, gp_dtype precision, gp_fft_kind kind) {
    gp_fft fft = {kind, precision, 2, view_count(m) * m->modes, {m->height, m->width, 0}};
    return fft;
}

/* Returns the bytes of workspace. */
static inline int64_t multislice_prepare(const gp_stream *stream, gp_dtype precision, const MultisliceArgs *m,
                                         bool backward) {
    const gp_fft there = wave_fft(m, precision, GP_FFT_FORWARD), back = wave_fft(m, precision, GP_FFT_INVERSE);
    int64_t bytes = multislice_layout(stream, precision, m, backward).bytes;
    if (!runs_in_passes(stream, precision, m))
        return bytes + greater(gp_fft_workspace(stream, &there), gp_fft_workspace(stream, &back));
    compile_passes(stream, m);
    return bytes;
}

#endif
