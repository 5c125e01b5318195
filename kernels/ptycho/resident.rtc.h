/* The argument of the kernels of resident.rtc.cuh. Waves are [views, modes, height, width]. */
#ifndef KERNELS_RESIDENT_RTC_H
#define KERNELS_RESIDENT_RTC_H

struct ResidentArgs {
    int views, modes, slices;
    int leg_slices; /* a wave goes through the slices in legs, which different blocks may take */
    int group;      /* views that are worked on together */
    int *counters;  /* zeros: the next ticket, [views, modes, blocks] steps done, [views, slices, blocks] modes added */

    const float *amplitude, *phase;
    const long long *starts; /* [views]: the place of each window in their first slice */
    long long slice_stride;
    int pitch;
    const float2 *propagator; /* in the threads' order, over the area; going back, its conjugate */

    float2 *waves;   /* [slices + 1] of them: the images that meet each slice, and the spectra that meet the detector */
    float2 *spectra; /* where the last leg leaves them. Between legs they are in the threads' order */

    const float2 *probe, *ramps; /* going forward */

    const float *occupancy, *intensity_gradient; /* going back */
    int object_modes;
    float *amplitude_gradient, *phase_gradient; /* patches; NULL if not wanted */
};

#endif
