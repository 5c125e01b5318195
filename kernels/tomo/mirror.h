/* The line about which views are the mirror images of their opposites: a scan's rotation axis.
 *
 * Views are compared by their slopes along the rows, which a change in the beam hardly alters. A coarse search over
 * all columns and tilts is refined by Newton steps, on ever finer slopes while that lowers the variance. An upright
 * axis and a leaning one are followed side by side; the leaning one wins only if the rows agree that it fits better. */
#ifndef KERNELS_TOMO_MIRROR_H
#define KERNELS_TOMO_MIRROR_H

#include "common/kernel.h"

#include <math.h>

enum { MIRROR_CENTRE, MIRROR_TILT, MIRROR_MATCH, MIRROR_CONFIDENCE, MIRROR_OUTPUTS };

typedef struct {
    int64_t pairs, rows, columns;
    double row_spacing;            /* in columns */
    const void *views;             /* [2, pairs, rows, columns]: views, then their opposites */
    void *outputs[MIRROR_OUTPUTS]; /* one number each */
    void *workspace;
} MirrorArgs;

DECLARE_KERNEL(find_mirror, MirrorArgs)

enum { UPRIGHT, LEANING, CANDIDATES };
enum { STENCIL = 9 }; /* three centres by three leans */

#define LEAST_BLUR 1.5  /* columns */
#define LEAST_SHIFT 0.3 /* columns, of the end rows: a smaller lean is left alone */
#define MOST_LEAN 0.09  /* columns a row: 5 degrees */

/* Of two lines of slopes: the sum of their products, and the mean of their sums of squares. */
typedef struct {
    double cross, energy;
    double length; /* columns */
} Overlap;

typedef struct {
    double centre; /* at the middle row */
    double lean;   /* columns a row */
    double score;  /* of the coarse search */
} Axis;

typedef struct {
    Axis best, trial;
    double variance; /* of the best's centre, up to a factor */
    double match;    /* on the coarse search's slopes */
    bool is_active;  /* at the present blur */
    bool has_converged;
    bool is_final; /* finer slopes are mostly noise, or it is not worth following */
    bool wins;     /* for the leaning one */
} Candidate;

typedef struct {
    MirrorArgs args;
    double half_height;                /* from the middle row to the last, in columns */
    double blur;                       /* the deviation of the present Gaussian, in columns */
    bool is_finer;                     /* than the coarse search's */
    int bands, points, stride, margin; /* the coarse search has bands of rows, and points at margin + i stride */
    int leans;                         /* that it tries, on each side of upright */
    void *despiked, *slopes;           /* as the views */
    double *taps;                      /* [reach + 1] */
    double *coarse;                    /* [2, pairs, bands, points] */
    Overlap *band_overlaps;            /* [bands, 2 points - 1], by the sum of the two points' places */
    double *scores;                    /* [2 leans + 1, 2 points - 1] */
    Axis *best;                        /* [2 leans + 1] */
    Overlap *row_overlaps;             /* [CANDIDATES, STENCIL, pairs, rows] */
    Candidate *candidates;             /* [CANDIDATES] */
    int64_t bytes;
} MirrorSearch;

GP_SHARED int blur_reach(double blur) {
    return (int)ceil(3 * blur);
}

/* Slopes this near an edge have felt it. */
GP_SHARED int blur_margin(double blur) {
    return (int)(1.5 * blur);
}

/* `args->workspace` is NULL while only the size is wanted. */
static inline MirrorSearch mirror_search(const MirrorArgs *args, int64_t real_bytes) {
    enum { MOST_BANDS = 16, MOST_LEANS = 64, COARSE_DETAILS = 200 };
    MirrorSearch s = {*args, (double)(args->rows - 1) / 2 * args->row_spacing};
    s.blur = fmax(LEAST_BLUR, (double)args->columns / COARSE_DETAILS);
    s.bands = (int)lesser(args->rows, MOST_BANDS);
    s.stride = (int)(s.blur / LEAST_BLUR);
    s.margin = (int)lesser(blur_margin(s.blur), (args->columns - 1) / 2);
    s.points = (int)(args->columns - 1 - 2 * (int64_t)s.margin) / s.stride + 1;
    s.leans = MOST_LEAN * s.half_height < LEAST_SHIFT
                  ? 0
                  : (int)fmin(ceil(2 * MOST_LEAN * s.half_height / s.stride), MOST_LEANS);

    char *memory = (char *)args->workspace;
    const int64_t lines = args->pairs * args->rows, shifts = 2 * s.points - 1, tried = 2 * s.leans + 1;
    const int64_t number = sizeof(double), overlap = sizeof(Overlap), axis = sizeof(Axis);
    s.despiked = carve_from(memory, &s.bytes, 2 * lines * args->columns * real_bytes);
    s.slopes = carve_from(memory, &s.bytes, 2 * lines * args->columns * real_bytes);
    s.taps = (double *)carve_from(memory, &s.bytes, (blur_reach(s.blur) + 1) * number);
    s.coarse = (double *)carve_from(memory, &s.bytes, 2 * args->pairs * s.bands * s.points * number);
    s.band_overlaps = (Overlap *)carve_from(memory, &s.bytes, s.bands * shifts * overlap);
    s.scores = (double *)carve_from(memory, &s.bytes, tried * shifts * number);
    s.best = (Axis *)carve_from(memory, &s.bytes, tried * axis);
    s.row_overlaps = (Overlap *)carve_from(memory, &s.bytes, lines * CANDIDATES * STENCIL * overlap);
    s.candidates = (Candidate *)carve_from(memory, &s.bytes, CANDIDATES * (int64_t)sizeof(Candidate));
    return s;
}

#endif
