/* Multislice for any window, precision and back end: the FFT library, with a loop over pixels between transforms. */
#ifndef KERNELS_MULTISLICE_STEPS_H
#define KERNELS_MULTISLICE_STEPS_H

#include "ptycho/multislice_memory.h"
#include "ptycho/pixels.h"

typedef struct {
    real amplitude;
    Complex turn; /* exp(i phase) */
} Transmission;

GP_SHARED Transmission transmission_at(const MultisliceArgs *m, int64_t view, int64_t slice, int64_t y, int64_t x) {
    int64_t place = object_start(m, view, slice) + y * object_pitch(m) + x;
    real phase = ((const real *)m->phase)[place];
    Transmission t = {((const real *)m->amplitude)[place], complex_of(cos(phase), sin(phase))};
    return t;
}

GP_SHARED int64_t wave_place(const MultisliceArgs *m, int64_t view, int64_t mode, int64_t y, int64_t x) {
    return ((view * m->modes + mode) * m->height + y) * m->width + x;
}

GP_SHARED void transmit(const MultisliceArgs *m, int64_t slice, const Complex *incident, Complex *leaving, int64_t view,
                        int64_t y, int64_t x) {
    Transmission t = transmission_at(m, view, slice, y, x);
    for (int64_t mode = 0; mode < m->modes; mode++) {
        int64_t place = wave_place(m, view, mode, y, x);
        leaving[place] = complex_multiply(incident[place], complex_scale(t.turn, t.amplitude));
    }
}

GP_SHARED void set_patch_gradients(const MultisliceArgs *m, int64_t place, Complex overlap, real amplitude) {
    if (m->amplitude_gradient)
        ((real *)m->amplitude_gradient)[place] = overlap.re;
    if (m->phase_gradient)
        ((real *)m->phase_gradient)[place] = overlap.im * amplitude;
}

/* Turns the gradient of the leaving waves into that of the incident ones, and gives the patches theirs. */
GP_SHARED void transmit_back(const MultisliceArgs *m, int64_t slice, const Complex *incident, Complex *gradient,
                             int64_t view, int64_t y, int64_t x) {
    Transmission t = transmission_at(m, view, slice, y, x);
    Complex overlap = {0, 0};
    for (int64_t mode = 0; mode < m->modes; mode++) {
        int64_t place = wave_place(m, view, mode, y, x);
        Complex turned = complex_multiply_conj(gradient[place], t.turn);
        overlap = complex_add(overlap, complex_multiply_conj(turned, incident[place]));
        gradient[place] = complex_scale(turned, t.amplitude);
    }
    set_patch_gradients(m, patch_start(m, view, slice) + y * m->width + x, overlap, t.amplitude);
}

/* The factor includes the scale of the inverse transform. */
GP_SHARED void propagate(const MultisliceArgs *m, bool back, Complex *spectra, int64_t wave, int64_t y, int64_t x) {
    Complex factor =
        complex_scale(((const Complex *)m->propagator)[y * m->width + x], 1 / (real)(m->height * m->width));
    Complex *value = spectra + (wave * m->height + y) * m->width + x;
    *value = back ? complex_multiply_conj(*value, factor) : complex_multiply(*value, factor);
}

GP_SHARED real *detector_pixel(const MultisliceArgs *m, int64_t position, int64_t y, int64_t x) {
    return (real *)m->intensity + (position * m->height + centred((int)y, (int)m->height)) * m->width +
           centred((int)x, (int)m->width);
}

GP_SHARED void detect(const MultisliceArgs *m, const Complex *far, int64_t position, int64_t y, int64_t x) {
    real sum = 0;
    for (int64_t object_mode = 0; object_mode < m->object_modes; object_mode++) {
        real power = 0;
        for (int64_t mode = 0; mode < m->modes; mode++)
            power += complex_abs2(far[wave_place(m, position * m->object_modes + object_mode, mode, y, x)]);
        sum += view_weight(m, object_mode) * power;
    }
    *detector_pixel(m, position, y, x) = sum + (real)m->eps;
}

GP_SHARED void detect_back(const MultisliceArgs *m, const Complex *far, Complex *gradient, int64_t view, int64_t y,
                           int64_t x) {
    real factor = 2 * view_weight(m, view) * *detector_pixel(m, view / m->object_modes, y, x);
    for (int64_t mode = 0; mode < m->modes; mode++)
        gradient[wave_place(m, view, mode, y, x)] = complex_scale(far[wave_place(m, view, mode, y, x)], factor);
}

static void transform_waves(const gp_stream *stream, const MultisliceArgs *m, gp_fft_kind kind, Complex *in,
                            Complex *out) {
    const gp_fft fft = wave_fft(m, PRECISION, kind);
    gp_fft_run(stream, &fft, in, out, (char *)m->workspace + multislice_layout(stream, PRECISION, m, true).bytes);
}

static void propagate_waves(const gp_stream *stream, const MultisliceArgs m, bool back, Complex *spectra) {
    FOR_PIXELS(stream, view_count(&m) * m.modes, m.height, m.width, propagate(&m, back, spectra, image, y, x));
}

static void detect_waves(const gp_stream *stream, const MultisliceArgs m) {
    const Complex *far = waves_at(&m, m.slices);
    FOR_PIXELS(stream, m.batch, m.height, m.width, detect(&m, far, image, y, x));
}

static void detect_waves_back(const gp_stream *stream, const MultisliceArgs m, Complex *gradient) {
    const Complex *far = waves_at(&m, m.slices);
    FOR_PIXELS(stream, view_count(&m), m.height, m.width, detect_back(&m, far, gradient, image, y, x));
}

static void multislice_in_steps(const gp_stream *stream, const MultisliceArgs m) {
    const MultisliceLayout layout = multislice_layout(stream, PRECISION, &m, false);
    Complex *spectra = (Complex *)((char *)m.workspace + layout.spectra),
            *leaving = (Complex *)((char *)m.workspace + layout.images);
    Complex *far = waves_at(&m, m.slices);
    if (m.shifted) {
        const RampArgs ramps = multislice_ramps(&m, layout);
        tabulate_ramps(stream, PRECISION, &ramps);
        apply_ramps(stream, PRECISION, &ramps);
    }
    for (int64_t slice = 0; slice < m.slices; slice++) {
        Complex *incident = waves_at(&m, slice);
        if (slice > 0)
            propagate_waves(stream, m, false, spectra);
        if (slice > 0 || m.shifted)
            transform_waves(stream, &m, GP_FFT_INVERSE, spectra, incident);
        FOR_PIXELS(stream, view_count(&m), m.height, m.width, transmit(&m, slice, incident, leaving, image, y, x));
        transform_waves(stream, &m, GP_FFT_FORWARD, leaving, slice + 1 < m.slices ? spectra : far);
    }
    detect_waves(stream, m);
}

static void multislice_backward_in_steps(const gp_stream *stream, const MultisliceArgs m) {
    const MultisliceLayout layout = multislice_layout(stream, PRECISION, &m, true);
    Complex *spectra = (Complex *)((char *)m.workspace + layout.spectra),
            *gradient = (Complex *)((char *)m.workspace + layout.images);
    if (!m.shifted && m.probe_gradient)
        gradient = (Complex *)m.probe_gradient;
    detect_waves_back(stream, m, spectra);
    for (int64_t slice = m.slices - 1; slice >= 0; slice--) {
        const Complex *incident = waves_at(&m, slice);
        transform_waves(stream, &m, GP_FFT_INVERSE, spectra, gradient);
        FOR_PIXELS(stream, view_count(&m), m.height, m.width,
                   transmit_back(&m, slice, incident, gradient, image, y, x));
        if (slice > 0 || wants_ramp_gradients(&m))
            transform_waves(stream, &m, GP_FFT_FORWARD, gradient, spectra);
        if (slice > 0)
            propagate_waves(stream, m, true, spectra);
    }
    if (wants_ramp_gradients(&m)) {
        const RampArgs ramps = multislice_ramps(&m, layout);
        tabulate_ramps(stream, PRECISION, &ramps);
    }
}

#endif
