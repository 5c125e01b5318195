/* Parallel-beam projection and its transpose by the Fourier slice theorem: a view's spectrum is a spoke through the
 * slice's. Values pass between the spokes and an oversampled grid through a small window (gridding). */
#ifndef KERNELS_FOURIER_SLICES_H
#define KERNELS_FOURIER_SLICES_H

#include "tomo/project.h"

#include <math.h>

/* These take no shifts. */
DECLARE_KERNEL(project_fourier, ProjectArgs)
DECLARE_KERNEL(backproject_fourier, ProjectArgs)

enum {
    TAPS = 6, /* of the window, along each axis */
    HALF_TAPS = TAPS / 2,
    GROUP = 8, /* slices that share each weight */
    GROUP_LANES = 2 * GROUP,
    LENGTH_UNIT = 16 /* every transform's length is a multiple of it */
};

/* Frequency k of a view lies at k times the step, in cells of the grid. */
typedef struct {
    double step_x, step_y;
    double offset; /* columns from the first of the view's line to where the slice's middle voxel lands */
    double reach;  /* as in View */
} Spoke;

/* The sizes, and the workspace. */
typedef struct {
    ProjectArgs p;
    int64_t rows, columns; /* of a padded slice. Its grid of frequencies is complex [rows, columns / 2 + 1] */
    int64_t period;        /* of a view's line, which holds the columns round the axis */
    int64_t batch;         /* slices at a time */
    int64_t first, count;  /* the slices in hand */
    gp_reporter reporter;
    Spoke *spokes;       /* [views] */
    void *inverse_steps; /* [views, 2], as (x, y) */
    void *corrections;   /* [height + width]: 1 over the window's transform */
    void *from, *to;     /* what the next step reads and writes */
    void *library;       /* for the FFTs */
    int64_t bytes;       /* before that */
} Gridding;

/* From spectra [count, views, period / 2 + 1] to grids. */
DECLARE_KERNEL(spread_spokes, Gridding)
/* From bordered grids to spectra. */
DECLARE_KERNEL(sample_spokes, Gridding)

/* A bordered grid is [bordered_rows, bordered_columns, GROUP] complex numbers, with its negative rows first. */
GP_SHARED int64_t bordered_rows(const Gridding *g) {
    return g->rows + TAPS;
}

GP_SHARED int64_t bordered_columns(const Gridding *g) {
    return g->columns / 2 + TAPS;
}

static inline int64_t gridding_length(double least) {
    int64_t length = round_up((int64_t)ceil(least), LENGTH_UNIT);
    while (!is_smooth(length, 5))
        length += LENGTH_UNIT;
    return length;
}

static inline Gridding gridding_of(const gp_stream *stream, int64_t real_bytes, const ProjectArgs *p) {
    const double oversampling = 1.5, margin = 8;
    const int64_t gpu_batch_reals = 160 << 20; /* enough to hide the few cells at which all spokes meet */
    char *memory = (char *)p->workspace;
    Gridding g = {*p};
    g.rows = gridding_length(oversampling * (double)p->height);
    g.columns = gridding_length(oversampling * (double)p->width);
    g.period = gridding_length(hypot((double)p->height, (double)p->width) + margin);
    g.reporter = stream->reporter;

    const int64_t slice_reals = greater(2 * bordered_rows(&g) * bordered_columns(&g), p->views * (g.period + 2));
    const int64_t groups = stream->backend == GP_CUDA ? greater(gpu_batch_reals / (GROUP * slice_reals), 1) : 1;
    g.batch = round_up(divide_up(p->slices, divide_up(p->slices, groups * GROUP)), GROUP);
    g.spokes = (Spoke *)carve_from(memory, &g.bytes, p->views * (int64_t)sizeof(Spoke));
    g.inverse_steps = carve_from(memory, &g.bytes, 2 * p->views * real_bytes);
    g.corrections = carve_from(memory, &g.bytes, (p->height + p->width) * real_bytes);
    g.from = carve_from(memory, &g.bytes, g.batch * slice_reals * real_bytes);
    g.to = carve_from(memory, &g.bytes, g.batch * slice_reals * real_bytes);
    g.library = carve_from(memory, &g.bytes, 0);
    return g;
}

static inline gp_fft fft_of_lines(const Gridding *g, gp_dtype precision, gp_fft_kind kind) {
    const gp_fft fft = {kind, precision, 1, g->count * g->p.views, {g->period, 0, 0}};
    return fft;
}

static inline gp_fft fft_of_slices(const Gridding *g, gp_dtype precision, gp_fft_kind kind) {
    const gp_fft fft = {kind, precision, 2, g->count, {g->rows, g->columns, 0}};
    return fft;
}

/* Also plans the transforms. */
static inline int64_t gridding_workspace(const gp_stream *stream, gp_dtype precision, const ProjectArgs *p,
                                         bool projects) {
    Gridding g = gridding_of(stream, gp_dtype_size(precision), p);
    const int64_t counts[] = {lesser(g.batch, p->slices), (p->slices - 1) % g.batch + 1};
    int64_t library = 0;
    for (int i = 0; i < 2; i++) {
        g.count = counts[i];
        const gp_fft lines = fft_of_lines(&g, precision, projects ? GP_FFT_TO_REAL : GP_FFT_FROM_REAL);
        const gp_fft slices = fft_of_slices(&g, precision, projects ? GP_FFT_FROM_REAL : GP_FFT_TO_REAL);
        library = greater(library, greater(gp_fft_workspace(stream, &lines), gp_fft_workspace(stream, &slices)));
    }
    return g.bytes + library;
}

#endif
