/* Multislice on the CPU: one thread carries a view through all the slices, with each wave in its cache. */
#ifndef KERNELS_MULTISLICE_VIEWS_H
#define KERNELS_MULTISLICE_VIEWS_H

#include "ptycho/multislice_steps.h"

#include <string.h>

/* An image with its two parts apart. GCC 12 fuses the multiplications and additions of interleaved complex numbers
 * although it is told not to, which would give other bits with AVX-512 than without. */
typedef struct {
    real *re, *im;
} Parts;

typedef struct {
    const MultisliceArgs *m;
    const ImageFft *fft;
    int64_t index;
    Parts turns, overlaps; /* of the slice at hand: exp(i phase), and the sum that gives its gradients */
    void *scratch;
} View;

GP_SHARED Complex part_at(Parts image, int64_t pixel) {
    return complex_of(image.re[pixel], image.im[pixel]);
}

GP_SHARED void set_part(Parts image, int64_t pixel, Complex value) {
    image.re[pixel] = value.re;
    image.im[pixel] = value.im;
}

static const ImageFft *plan_waves(const MultisliceArgs *m, MultisliceLayout layout, bool back) {
    return plan_image_fft((char *)m->workspace + layout.plan, m->height, m->width, m->propagator, back);
}

static View view_of(const MultisliceArgs *m, MultisliceLayout layout, const ImageFft *fft, int64_t index) {
    char *own = (char *)m->workspace + layout.views + index * view_scratch_bytes(m);
    real *parts = (real *)(own + image_fft_scratch_bytes(m->height, m->width));
    const int64_t pixels = m->height * m->width;
    return (View){m, fft, index, {parts, parts + pixels}, {parts + 2 * pixels, parts + 3 * pixels}, own};
}

static Complex *wave_of(const View *view, Complex *waves, int64_t mode) {
    return waves + wave_place(view->m, view->index, mode, 0, 0);
}

static const real *window_row(const View *view, const void *object, int64_t slice, int64_t y) {
    return (const real *)object + object_start(view->m, view->index, slice) + y * object_pitch(view->m);
}

static void tabulate_turns(const View *view, int64_t slice) {
    for (int64_t y = 0, width = view->m->width; y < view->m->height; y++) {
        const real *phase = window_row(view, view->m->phase, slice, y);
        for (int64_t x = 0; x < width; x++) {
            const real angle = phase[x];
            set_part(view->turns, y * width + x, complex_of(cos(angle), sin(angle)));
        }
    }
}

/* ---- Forward ---- */

GP_VECTORISED static void shift_probe(const RampArgs *ramps, int64_t view, int64_t mode, Complex *shifted) {
    const Complex *spectrum = (const Complex *)ramps->spectrum + mode * ramps->height * ramps->width;
    const Complex *down = ramp_factors(ramps, view), *across = down + ramps->height;
    for (int64_t y = 0, width = ramps->width; y < ramps->height; y++)
        FOR_LANES (x, width)
            shifted[y * width + x] = complex_multiply(spectrum[y * width + x], complex_multiply(down[y], across[x]));
}

GP_VECTORISED static void transmit_wave(const View *view, int64_t slice, const Complex *incident, Complex *leaving) {
    const Parts turns = view->turns;
    for (int64_t y = 0, width = view->m->width; y < view->m->height; y++) {
        const real *amplitude = window_row(view, view->m->amplitude, slice, y);
        FOR_LANES (x, width) {
            const int64_t pixel = y * width + x;
            leaving[pixel] = complex_multiply(incident[pixel], complex_scale(part_at(turns, pixel), amplitude[x]));
        }
    }
}

static void carry_forward(const View *view, const RampArgs *ramps) {
    const MultisliceArgs *m = view->m;
    for (int64_t slice = 0; slice < m->slices; slice++) {
        tabulate_turns(view, slice);
        for (int64_t mode = 0; mode < m->modes; mode++) {
            Complex *incident = wave_of(view, waves_at(m, slice), mode),
                    *next = wave_of(view, waves_at(m, slice + 1), mode);
            if (slice == 0 && m->shifted) {
                shift_probe(ramps, view->index, mode, incident);
                transform_image(view->fft, GP_FFT_INVERSE, incident, incident, view->scratch);
            }
            transmit_wave(view, slice, incident, next);
            if (slice + 1 < m->slices)
                filter_image(view->fft, next, next, view->scratch);
            else
                transform_image(view->fft, GP_FFT_FORWARD, next, next, view->scratch);
        }
    }
}

static void multislice_by_views(const gp_stream *stream, const MultisliceArgs *m) {
    const MultisliceLayout layout = multislice_layout(stream, PRECISION, m, false);
    const RampArgs ramps = multislice_ramps(m, layout);
    const ImageFft *fft = plan_waves(m, layout, false);
    if (m->shifted)
        tabulate_ramps(stream, PRECISION, &ramps);
#pragma omp parallel for schedule(dynamic)
    for (int64_t index = 0; index < view_count(m); index++) {
        const View view = view_of(m, layout, fft, index);
        carry_forward(&view, &ramps);
    }
    detect_waves(stream, *m);
}

/* ---- Backward ---- */

/* As transmit_back, for one mode. */
GP_VECTORISED static void transmit_wave_back(const View *view, int64_t slice, const Complex *incident,
                                             Complex *gradient) {
    const Parts turns = view->turns, overlaps = view->overlaps;
    for (int64_t y = 0, width = view->m->width; y < view->m->height; y++) {
        const real *amplitude = window_row(view, view->m->amplitude, slice, y);
        FOR_LANES (x, width) {
            const int64_t pixel = y * width + x;
            const Complex turned = complex_multiply_conj(gradient[pixel], part_at(turns, pixel));
            set_part(overlaps, pixel,
                     complex_add(part_at(overlaps, pixel), complex_multiply_conj(turned, incident[pixel])));
            gradient[pixel] = complex_scale(turned, amplitude[x]);
        }
    }
}

static void give_gradients(const View *view, int64_t slice) {
    const MultisliceArgs *m = view->m;
    for (int64_t y = 0; y < m->height; y++) {
        const real *amplitude = window_row(view, m->amplitude, slice, y);
        for (int64_t x = 0; x < m->width; x++)
            set_patch_gradients(m, patch_start(m, view->index, slice) + y * m->width + x,
                                part_at(view->overlaps, y * m->width + x), amplitude[x]);
    }
}

/* `gradients` starts as that of the spectra on the detector, and ends as that of the probes, or of their spectra. */
static void carry_back(const View *view, Complex *gradients) {
    const MultisliceArgs *m = view->m;
    for (int64_t slice = m->slices - 1; slice >= 0; slice--) {
        tabulate_turns(view, slice);
        memset(view->overlaps.re, 0, (size_t)(m->height * m->width) * sizeof(Complex));
        for (int64_t mode = 0; mode < m->modes; mode++) {
            Complex *gradient = wave_of(view, gradients, mode);
            if (slice + 1 < m->slices)
                filter_image(view->fft, gradient, gradient, view->scratch);
            else
                transform_image(view->fft, GP_FFT_INVERSE, gradient, gradient, view->scratch);
            transmit_wave_back(view, slice, wave_of(view, waves_at(m, slice), mode), gradient);
            if (slice == 0 && wants_ramp_gradients(m))
                transform_image(view->fft, GP_FFT_FORWARD, gradient, gradient, view->scratch);
        }
        give_gradients(view, slice);
    }
}

static void multislice_backward_by_views(const gp_stream *stream, const MultisliceArgs *m) {
    const MultisliceLayout layout = multislice_layout(stream, PRECISION, m, true);
    const RampArgs ramps = multislice_ramps(m, layout);
    const ImageFft *fft = plan_waves(m, layout, true);
    Complex *gradients = !m->shifted && m->probe_gradient ? m->probe_gradient : ramps.ramped;
    detect_waves_back(stream, *m, gradients);
#pragma omp parallel for schedule(dynamic)
    for (int64_t index = 0; index < view_count(m); index++) {
        const View view = view_of(m, layout, fft, index);
        carry_back(&view, gradients);
    }
    if (wants_ramp_gradients(m))
        tabulate_ramps(stream, PRECISION, &ramps);
}

#endif
