/* The arguments of the kernels of passes.rtc.cuh. Waves are [views, modes, height, width]; a pass takes the views
 * from `first_view`, as many as its grid has blocks for. */
#ifndef KERNELS_PASSES_RTC_H
#define KERNELS_PASSES_RTC_H

__host__ __device__ constexpr bool are_coprime(int a, int b) {
    return b == 0 ? a == 1 : are_coprime(b, a % b);
}

struct RowPass {
    long long first_view;
    bool reversed;             /* blocks take their work from the end */
    bool first_slice;          /* whose waves, unless they were shifted, are images */
    float2 *incident;          /* going forward, convolved rows leave their images here */
    float2 *leaving;           /* going back, the gradient of the leaving waves */
    float2 *incident_gradient; /* NULL if not wanted */

    const float *amplitude, *phase; /* of this slice */
    const long long *starts;        /* [views]: the place of each window in them */
    long long pitch;
    float *amplitude_gradient, *phase_gradient; /* patches of this slice; NULL if not wanted */
    long long patch_stride;                     /* between views */
    const float2 *row_table;                    /* of TeamConvolution */
};

enum class ColumnJob {
    SHIFT,          /*               times the ramp, inverse */
    PROPAGATE,      /* transform, times the propagator, inverse */
    PROPAGATE_BACK, /* transform, times its conjugate, inverse */
    DETECT,         /* transform, and add up the power */
    DETECT_BACK,    /* transform, times the intensity's gradient, inverse */
    TRANSFORM       /* and no more */
};

struct ColumnPass {
    long long first_view;
    bool reversed;
    ColumnJob job;
    int run;          /* waves that a block takes in turn. They must share their factor, or their detector */
    unsigned columns; /* of all runs */
    const float2 *in; /* for SHIFT, the probe's spectrum */
    float2 *out;

    const float2 *propagator; /* for chirped columns, as pad_propagator leaves it */
    const float2 *ramps;
    const float2 *row_table, *column_table, *end_column_table; /* of TeamConvolution */
    const float *occupancy;
    int object_modes;
    float eps, *intensity;
};

#endif
