#include "sphere/band.h"

#include "sphere/vector.h"

#include <string.h>

enum { PLANES = 4 }; /* that a task takes, so that they share the loads of a filter */
enum { MOST_TERMS = 64, PAIRS = VECTOR_LANES / 2 };

/* Target frequencies from `first` on, whose taps step evenly from the first one's. */
typedef struct {
    int first, count;
    Tap tap;
} FrequencyRun;

static FrequencyRun run_at(const BandArgs *band, int first, int alias) {
    FrequencyRun run = {first, 0, band_tap(band, first, alias)};
    int length = (int)band_source(band).columns;
    int left = run.tap.source_sign < 0 ? run.tap.source : length / 2 + 1 - run.tap.source;
    run.count = (int)lesser(left, frequencies(band_target(band)) - first);
    return run;
}

/* Filters times source rows, which are added to one target row of up to PLANES planes. */
typedef struct {
    const BandArgs *band;
    int64_t planes, source_stride, target_stride;
    real *target;
    int count;
    const real *filters[MOST_TERMS], *sources[MOST_TERMS];
} Terms;

/* Shuffles of complex numbers. */
#if REAL_BITS == 32
#define REAL_PARTS(z) __builtin_shufflevector(z, z, 0, 0, 2, 2, 4, 4, 6, 6)
#define IMAGINARY_PARTS(z) __builtin_shufflevector(z, z, 1, 1, 3, 3, 5, 5, 7, 7)
#define SWAPPED_PARTS(z) __builtin_shufflevector(z, z, 1, 0, 3, 2, 5, 4, 7, 6)
#define REVERSED(z) __builtin_shufflevector(z, z, 6, 7, 4, 5, 2, 3, 0, 1)
#define EACH(re, im) ((Vector){re, im, re, im, re, im, re, im})
#else
#define REAL_PARTS(z) __builtin_shufflevector(z, z, 0, 0, 2, 2)
#define IMAGINARY_PARTS(z) __builtin_shufflevector(z, z, 1, 1, 3, 3)
#define SWAPPED_PARTS(z) __builtin_shufflevector(z, z, 1, 0, 3, 2)
#define REVERSED(z) __builtin_shufflevector(z, z, 2, 3, 0, 1)
#define EACH(re, im) ((Vector){re, im, re, im})
#endif

/* PAIRS frequencies of a run, from its n-th on, of which the first `done` are not stored. They are summed in the
 * source's order. Planes past the last repeat it. */
GP_SHARED void add_vector(const Terms *t, FrequencyRun run, int n, int done) {
    const bool mirrored = run.tap.source_sign < 0, opposed = mirrored && t->band->to_fine;
    const int64_t source = 2 * (int64_t)(mirrored ? run.tap.source - n - PAIRS + 1 : run.tap.source + n);
    const int64_t filter = t->band->to_fine ? 2 * (int64_t)(run.tap.filter + n) : source;
    Vector by_real[PLANES] = {0}, by_imaginary[PLANES] = {0};
    int64_t offsets[PLANES];
    UNROLL for (int p = 0; p < PLANES; p++) offsets[p] = lesser(p, t->planes - 1) * t->source_stride + source;
    for (int i = 0; i < t->count; i++) {
        Vector f = *(const Vector *)(t->filters[i] + filter);
        if (opposed)
            f = REVERSED(f);
        UNROLL for (int p = 0; p < PLANES; p++) {
            const Vector x = *(const Vector *)(t->sources[i] + offsets[p]);
            by_real[p] += REAL_PARTS(f) * x;
            by_imaginary[p] += IMAGINARY_PARTS(f) * x;
        }
    }
    const real s = run.tap.source_sign, c = run.tap.filter_sign;
    UNROLL for (int p = 0; p < PLANES; p++) {
        Vector sum = by_real[p] * EACH(1, s) + SWAPPED_PARTS(by_imaginary[p]) * EACH(-s * c, c);
        if (mirrored)
            sum = REVERSED(sum);
        Vector *target =
            (Vector *)(t->target + lesser(p, t->planes - 1) * t->target_stride + 2 * (int64_t)(run.first + n));
        if (p < t->planes && done == 0)
            *target += sum;
        for (int l = 2 * done; p < t->planes && done > 0 && l < VECTOR_LANES; l++)
            ((real *)target)[l] += sum[l];
    }
}

/* The n-th frequency of a run that is shorter than a vector. */
static void add_single(const Terms *t, FrequencyRun run, int n) {
    const int source = run.tap.source + (run.tap.source_sign < 0 ? -n : n);
    const int64_t filter = t->band->to_fine ? run.tap.filter + n : source;
    for (int64_t p = 0; p < t->planes; p++) {
        real *sum = t->target + p * t->target_stride + 2 * (int64_t)(run.first + n);
        for (int i = 0; i < t->count; i++) {
            const real *f = t->filters[i] + 2 * filter, *x = t->sources[i] + p * t->source_stride + 2 * (int64_t)source;
            const real b = f[1] * run.tap.filter_sign, d = x[1] * run.tap.source_sign;
            sum[0] += f[0] * x[0] - b * d;
            sum[1] += f[0] * d + b * x[0];
        }
    }
}

GP_VECTORISED static void flush_terms(Terms *t) {
    for (int alias = 0; t->count > 0 && alias < band_aliases(t->band); alias++) {
        for (int first = 0; first < frequencies(band_target(t->band));) {
            const FrequencyRun run = run_at(t->band, first, alias);
            for (int n = 0; run.count < PAIRS && n < run.count; n++)
                add_single(t, run, n);
            for (int n = 0; run.count >= PAIRS && n < run.count; n += PAIRS) {
                const int from = (int)lesser(n, run.count - PAIRS);
                add_vector(t, run, from, n - from);
            }
            first += run.count;
        }
    }
    t->count = 0;
}

static void add_term(Terms *t, int64_t pair, int64_t k, const real *source) {
    const Filters *filters = &t->band->filters;
    const int64_t segment = pair * filters->kernels + k;
    if (pair < 0 || filters->starts[segment] == filters->starts[segment + 1])
        return;
    t->filters[t->count] = (const real *)filters->spectra + 2 * segment * frequencies(filters->fine);
    t->sources[t->count++] = source;
    if (t->count == MOST_TERMS)
        flush_terms(t);
}

static void expand_row(const BandArgs *band, int64_t row, int64_t first_plane, int64_t k) {
    Rings to = band_target(band), from = band_source(band);
    int64_t kernels = band->filters.kernels, planes = lesser(PLANES, band->planes - first_plane);
    int64_t width = 2 * frequencies(to), source_width = 2 * frequencies(from), stride = kernels * band->pitch;
    real *target = (real *)band->expanded + first_plane * stride + k * band->pitch + (row - band->first_row) * width;
    for (int64_t plane = 0; plane < planes; plane++)
        memset(target + plane * stride, 0, (size_t)width * sizeof(real));
    Reach reach = band_reach(band, row);
    Terms terms = {band, planes, from.rows * source_width, stride, target};
    for (int i = reach.first; i < reach.end; i++)
        add_term(&terms, band_pair(band, row, i), k,
                 (const real *)band->plain + (first_plane * from.rows + i) * source_width);
    flush_terms(&terms);
    for (int64_t plane = 0; plane < planes; plane++) {
        EdgeArgs edges = {1, 1, to, target + plane * stride, band->halve_edges ? 0.5 : 1};
        finish_ring(&edges, 0);
    }
}

static void contract_row(const BandArgs *band, int64_t row, int64_t first_plane) {
    Rings to = band_target(band);
    int64_t kernels = band->filters.kernels, planes = lesser(PLANES, band->planes - first_plane);
    int64_t width = 2 * frequencies(to), source_width = 2 * frequencies(band_source(band));
    real *target = (real *)band->plain + (first_plane * to.rows + row) * width;
    Reach reach = band_reach(band, row), part = within_part(band, reach);
    for (int64_t plane = 0; starts_in_part(band, reach) && plane < planes; plane++)
        memset(target + plane * to.rows * width, 0, (size_t)width * sizeof(real));
    Terms terms = {band, planes, kernels * band->pitch, to.rows * width, target};
    for (int i = part.first; i < part.end; i++) {
        const real *source = (const real *)band->expanded + (i - band->first_row) * source_width;
        for (int64_t k = 0; k < kernels; k++)
            add_term(&terms, band_pair(band, row, i), k, source + (first_plane * kernels + k) * band->pitch);
    }
    flush_terms(&terms);
}

CPU_KERNEL(band_expand, BandArgs) {
    int64_t kernels = args->filters.kernels, groups = divide_up(args->planes, PLANES);
    if (args->filters.spectral) {
#pragma omp parallel for schedule(dynamic, 4 * kernels)
        for (int64_t task = 0; task < args->rows * groups * kernels; task++)
            expand_row(args, args->first_row + task / kernels / groups, task / kernels % groups * PLANES,
                       task % kernels);
        return;
    }
#pragma omp parallel for
    for (int64_t point = 0; point < args->planes * kernels * args->rows * band_target(args).columns; point++)
        expand_point(args, point);
}

CPU_KERNEL(band_contract, BandArgs) {
    Rings to = band_target(args);
    int64_t groups = divide_up(args->planes, PLANES);
    if (args->filters.spectral) {
#pragma omp parallel for schedule(dynamic, 4)
        for (int64_t task = 0; task < to.rows * groups; task++)
            contract_row(args, task / groups, task % groups * PLANES);
        return;
    }
#pragma omp parallel for
    for (int64_t point = 0; point < args->planes * to.rows * to.columns; point++)
        contract_point(args, point);
}

CPU_KERNEL(spread_filters, SpreadArgs) {
    int64_t columns = args->filters.fine.columns;
#pragma omp parallel for
    for (int64_t segment = 0; segment < args->filters.pair_count * args->filters.kernels; segment++) {
        memset((real *)args->rows + segment * columns, 0, (size_t)columns * sizeof(real));
        spread_segment(args, segment);
    }
}

CPU_KERNEL(finish_edges, EdgeArgs) {
#pragma omp parallel for if (args->batch * args->channels * args->grid.rows > 4096)
    for (int64_t ring = 0; ring < args->batch * args->channels * args->grid.rows; ring++)
        finish_ring(args, ring);
}

CPU_KERNEL(sum_rings, EdgeArgs) {
    for (int64_t channel = 0; channel < args->channels; channel++) {
        double sum = 0;
        for (int64_t ring = 0; ring < args->batch * args->grid.rows; ring++)
            sum += ring_sum(args, channel, ring);
        ((real *)args->means)[channel] = (real)sum;
    }
}
