/* Waves carried through the slices of an object to the detector, and the way back.
 *
 * A view is a scan position with one object mode, and has a wave for each probe mode. The object is either whole,
 * with the windows' corners, or cut into patches. The probes are either a spectrum with a shift for each view, or
 * given for each view. */
#ifndef KERNELS_MULTISLICE_H
#define KERNELS_MULTISLICE_H

#include "ptycho/patches.h"
#include "ptycho/ramp.h"

typedef struct {
    int64_t batch, object_modes, slices, modes, height, width;
    double eps;
    bool shifted;                  /* the probes are a spectrum */
    Windows windows;               /* `corners` is NULL for patches */
    const void *amplitude, *phase; /* [object_modes, slices, rows, columns], or [views, slices, height, width] */
    const void *probes;            /* complex: the spectrum [modes, height, width], or [views, modes, height, width] */
    const void *shifts;            /* [views, 2], if shifted */
    const void *propagator;        /* complex [height, width] */
    const void *occupancy;         /* [object_modes] */

    /* Complex [slices + 1, views, modes, height, width]: the waves that meet each slice, and the detector. Without
     * shifts the first are the probes, and are left out. Each method keeps them in the domain that suits it. */
    void *waves;
    void *intensity; /* [batch, height, width]; going back, its gradient */

    void *amplitude_gradient, *phase_gradient; /* always patches; NULL if not wanted */
    void *probe_gradient, *shift_gradient;     /* NULL if not wanted */
    void *workspace;                           /* multislice_prepare bytes */
} MultisliceArgs;

DECLARE_KERNEL(multislice, MultisliceArgs)
DECLARE_KERNEL(multislice_backward, MultisliceArgs) /* if `shifted`, ramp_gradients must follow */

GP_SHARED int64_t view_count(const MultisliceArgs *m) {
    return m->batch * m->object_modes;
}

static inline RampArgs probe_ramps(const MultisliceArgs *m, void *ramped, void *workspace) {
    RampArgs r = {view_count(m), m->modes, m->height,         m->width,          m->probes,
                  m->shifts,     ramped,   m->probe_gradient, m->shift_gradient, workspace};
    return r;
}

static inline bool wants_ramp_gradients(const MultisliceArgs *m) {
    return m->shifted && (m->probe_gradient || m->shift_gradient);
}

#ifdef REAL_BITS

#define PRECISION (REAL_BITS == 64 ? GP_FLOAT64 : GP_FLOAT32)

/* The waves that meet a slice; those of slice `slices` meet the detector. */
static inline Complex *waves_at(const MultisliceArgs *m, int64_t slice) {
    int64_t place = m->shifted ? slice : slice - 1;
    return place < 0 ? (Complex *)m->probes
                     : (Complex *)m->waves + place * view_count(m) * m->modes * m->height * m->width;
}

GP_SHARED int64_t patch_start(const MultisliceArgs *m, int64_t view, int64_t slice) {
    return (view * m->slices + slice) * m->height * m->width;
}

/* Where a view's window of a slice starts in `amplitude` and `phase`. */
GP_SHARED int64_t object_start(const MultisliceArgs *m, int64_t view, int64_t slice) {
    if (!m->windows.corners)
        return patch_start(m, view, slice);
    return window_start(&m->windows, view / m->object_modes, view % m->object_modes * m->slices + slice);
}

GP_SHARED int64_t object_pitch(const MultisliceArgs *m) {
    return m->windows.corners ? m->windows.columns : m->width;
}

/* Where frequency k lands on the detector, whose middle is zero frequency. */
GP_SHARED int centred(int k, int length) {
    return k < length - length / 2 ? k + length / 2 : k + length / 2 - length;
}

/* The power of a view's transformed wave, times this, is what it adds to the intensity. */
GP_SHARED real view_weight(const MultisliceArgs *m, int64_t view) {
    return ((const real *)m->occupancy)[view % m->object_modes] / (real)(m->height * m->width);
}

#endif
#endif
