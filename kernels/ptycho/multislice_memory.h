/* What multislice needs before it runs: its workspace, and FFT plans or compiled kernels. */
#ifndef KERNELS_MULTISLICE_MEMORY_H
#define KERNELS_MULTISLICE_MEMORY_H

#include "common/image_fft.h"
#include "ptycho/passes_plan.h"
#include "ptycho/resident_plan.h"

typedef enum { IN_STEPS, IN_PASSES, RESIDENT, BY_VIEWS } MultisliceMethod;

static inline MultisliceMethod multislice_method(const gp_stream *stream, gp_dtype precision, const MultisliceArgs *m) {
    if (precision != GP_FLOAT32)
        return IN_STEPS;
    if (stream->backend == GP_CPU)
        return image_fft_suits(m->height, m->width) ? BY_VIEWS : IN_STEPS;
    return runs_resident(stream, m) ? RESIDENT : runs_in_passes(m) ? IN_PASSES : IN_STEPS;
}

/* That of its FFTs, and two complex images. */
static inline int64_t view_scratch_bytes(const MultisliceArgs *m) {
    return round_up(
        image_fft_scratch_bytes(m->height, m->width) + 2 * m->height * m->width * gp_dtype_size(GP_COMPLEX64), 256);
}

/* Offsets in the workspace. The FFT library's area, if it is used, follows at `bytes`. */
typedef struct {
    int64_t ramps, starts, counters, propagator, row_table, column_table, end_column_table, spectra, images, plan,
        views, bytes;
} MultisliceLayout;

static inline MultisliceLayout multislice_layout(const gp_stream *stream, gp_dtype precision, const MultisliceArgs *m,
                                                 bool backward) {
    const RampArgs ramps = probe_ramps(m, NULL, NULL);
    const int64_t wave = m->height * m->width * 2 * gp_dtype_size(precision), waves = view_count(m) * m->modes * wave;
    const MultisliceMethod method = multislice_method(stream, precision, m);
    MultisliceLayout layout = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0};
    layout.ramps = carve(&layout.bytes, ramp_workspace(&ramps, gp_dtype_size(precision)));
    layout.starts = carve(&layout.bytes, view_count(m) * (int64_t)sizeof(int64_t));
    layout.counters = carve(&layout.bytes, method == RESIDENT ? resident_counters(m) * (int64_t)sizeof(int) : 0);
    layout.propagator = carve(&layout.bytes, method == RESIDENT ? wave : 0);
    if (method == IN_PASSES) {
        const PassShape shape = pass_shape(m);
        const int64_t number = gp_dtype_size(GP_COMPLEX64);
        layout.propagator = carve(&layout.bytes, response_length(shape.column) * m->width * number);
        layout.row_table = carve(&layout.bytes, line_table_length(shape.row) * number);
        layout.column_table = carve(&layout.bytes, line_table_length(shape.column) * number);
        layout.end_column_table = carve(&layout.bytes, line_table_length(shape.end_column) * number);
    }
    layout.spectra = carve(&layout.bytes, method == IN_STEPS || backward ? waves : 0);
    layout.images = carve(&layout.bytes, method == IN_STEPS ? waves : 0);
    layout.plan = carve(&layout.bytes, method == BY_VIEWS ? image_fft_plan_bytes(m->height, m->width) : 0);
    layout.views = carve(&layout.bytes, method == BY_VIEWS ? view_count(m) * view_scratch_bytes(m) : 0);
    return layout;
}

/* What is ramped is in the workspace. The way back leaves there the factors and the gradient that ramp_gradients needs.
 */
static inline RampArgs multislice_ramps(const MultisliceArgs *m, MultisliceLayout layout) {
    return probe_ramps(m, (char *)m->workspace + layout.spectra, (char *)m->workspace + layout.ramps);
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
    const MultisliceMethod method = multislice_method(stream, precision, m);
    if (method == IN_STEPS)
        return bytes + greater(gp_fft_workspace(stream, &there), gp_fft_workspace(stream, &back));
    if (method != BY_VIEWS)
        (method == RESIDENT ? compile_resident : compile_passes)(stream, m);
    return bytes;
}

#endif
