/* The steps round the gridding. A slice's middle voxel and the column of the axis are at index 0 of their transforms,
 * with what comes before them wrapped round to the end. */
#include "common/portable.h"
#include "tomo/joseph.h"
#include "tomo/spokes.h"

#define PRECISION (REAL_BITS == 64 ? GP_FLOAT64 : GP_FLOAT32)

/* A centre that is not finite has been reported. */
GP_SHARED int axis_column(const ProjectArgs *p) {
    const double centre = p->centre ? (double)*(const real *)p->centre : 0.5 * (double)(p->detector - 1);
    return fabs(centre) < 1e8 ? (int)floor(centre) : 0;
}

GP_SHARED real inverse_of(double step) {
    return (real)(fabs(step) > 1e-20 ? 1 / step : 1e20);
}

GP_SHARED void lay_spoke(const Gridding *g, int64_t a) {
    const View view = make_view(&g->p, a, g->reporter);
    const int64_t row = g->p.height / 2, column = g->p.width / 2;
    const double middle = view.origin + (double)row * view.per_row + (double)column * view.per_column;
    const Spoke spoke = {view.per_column * (double)g->columns / (double)g->period,
                         view.per_row * (double)g->rows / (double)g->period, middle - axis_column(&g->p), view.reach};
    g->spokes[a] = spoke;
    ((real *)g->inverse_steps)[2 * a] = inverse_of(spoke.step_x);
    ((real *)g->inverse_steps)[2 * a + 1] = inverse_of(spoke.step_y);
}
DEFINE_PASS(lay_spoke, Gridding)

/* The window darkens a slice away from its middle, by its own transform. */
GP_SHARED void find_correction(const Gridding *g, int64_t i) {
    const int points = 32;
    const bool is_row = i < g->p.height;
    const int64_t from_middle = is_row ? i - g->p.height / 2 : i - g->p.height - g->p.width / 2;
    const double turns = (double)from_middle / (double)(is_row ? g->rows : g->columns);
    double sum = 0;
    for (int point = 0; point < points; point++) {
        const double cells = (point + 0.5) * HALF_TAPS / points;
        sum += window_at((real)cells) * cos(2 * PI * turns * cells);
    }
    ((real *)g->corrections)[i] = (real)(points / (sum * TAPS));
}
DEFINE_PASS(find_correction, Gridding)

GP_SHARED int signed_index(int index, int length) {
    return index < length / 2 ? index : index - length;
}

GP_SHARED real *view_row(const Gridding *g, int64_t line) {
    return (real *)g->p.projections + (line % g->p.views * g->p.slices + g->first + line / g->p.views) * g->p.detector;
}

GP_SHARED void views_to_lines(const Gridding *g, int64_t line, int first, int stride) {
    const real *__restrict__ view = view_row(g, line);
    real *__restrict__ out = (real *)g->to + line * g->period;
    const int axis = axis_column(&g->p), period = (int)g->period, detector = (int)g->p.detector;
    for (int n = first; n < period; n += stride) {
        const int u = axis + signed_index(n, period);
        out[n] = u >= 0 && u < detector ? view[u] : 0;
    }
}
DEFINE_ROW_PASS(views_to_lines, Gridding)

GP_SHARED void lines_to_views(const Gridding *g, int64_t line, int first, int stride) {
    const real *__restrict__ in = (const real *)g->from + line * g->period;
    real *__restrict__ view = view_row(g, line);
    const int axis = axis_column(&g->p), period = (int)g->period, detector = (int)g->p.detector;
    for (int u = first; u < detector; u += stride) {
        const int n = u - axis;
        view[u] = n >= -period / 2 && n < period / 2 ? in[n < 0 ? n + period : n] : 0;
    }
}
DEFINE_ROW_PASS(lines_to_views, Gridding)

/* In place: the transform of a voxel's footprint in Joseph's method, and the shift to the middle voxel or from it. */
GP_SHARED void weigh_spectra(const Gridding *g, int64_t row, int first, int stride, int sign) {
    const int64_t a = row % g->p.views, first_slice = row / g->p.views * GROUP;
    const int slices = (int)lesser(GROUP, g->count - first_slice), nyquist = (int)g->period / 2;
    const real half_footprint = (real)(PI * g->spokes[a].reach / (double)g->period);
    const real shift = (real)(sign * 2 * PI * g->spokes[a].offset / (double)g->period);
    real *spectra = spectrum_at(g, g->to, first_slice, a);
    const int64_t pitch = g->p.views * (g->period + 2);
    for (int k = first; k <= nyquist; k += stride) {
        const real sinc = k ? sin((real)k * half_footprint) / ((real)k * half_footprint) : 1;
        const real gain = sinc * sinc / (real)g->period;
        const real cosine = gain * cos((real)k * shift), sine = gain * sin((real)k * shift);
        /* In lanes of slices: GCC would fuse the multiply-adds of one complex product, whatever it is told. */
        real re[GROUP], im[GROUP];
        FOR_LANES (slice, GROUP) {
            const real *z = spectra + lesser(slice, slices - 1) * pitch + 2 * k;
            re[slice] = z[0] * cosine - z[1] * sine;
            im[slice] = z[0] * sine + z[1] * cosine;
        }
        for (int slice = 0; slice < GROUP && slice < slices; slice++) {
            spectra[slice * pitch + 2 * k] = k < nyquist ? re[slice] : 0;
            spectra[slice * pitch + 2 * k + 1] = k < nyquist ? im[slice] : 0;
        }
    }
}

GP_SHARED void weigh_for_grids(const Gridding *g, int64_t row, int first, int stride) {
    weigh_spectra(g, row, first, stride, 1);
}
DEFINE_ROW_PASS(weigh_for_grids, Gridding)

GP_SHARED void weigh_for_lines(const Gridding *g, int64_t row, int first, int stride) {
    weigh_spectra(g, row, first, stride, -1);
}
DEFINE_ROW_PASS(weigh_for_lines, Gridding)

GP_SHARED void pad_slices(const Gridding *g, int64_t row, int first, int stride) {
    const int width = (int)g->p.width, columns = (int)g->columns;
    const int64_t i = g->p.height / 2 + signed_index((int)(row % g->rows), (int)g->rows);
    real *__restrict__ out = (real *)g->to + row * columns;
    if (i < 0 || i >= g->p.height) {
        for (int x = first; x < columns; x += stride)
            out[x] = 0;
        return;
    }
    const real *__restrict__ in = (const real *)g->p.volume + ((g->first + row / g->rows) * g->p.height + i) * width;
    const real *__restrict__ across = (const real *)g->corrections + g->p.height;
    const real down = ((const real *)g->corrections)[i];
    for (int x = first; x < columns; x += stride) {
        const int j = width / 2 + signed_index(x, columns);
        out[x] = j >= 0 && j < width ? in[j] * (down * across[j]) : 0;
    }
}
DEFINE_ROW_PASS(pad_slices, Gridding)

GP_SHARED void crop_slices(const Gridding *g, int64_t row, int first, int stride) {
    const int width = (int)g->p.width, columns = (int)g->columns;
    const int64_t i = row % g->p.height, y = (i - g->p.height / 2 + g->rows) % g->rows;
    const real *__restrict__ in = (const real *)g->from + (row / g->p.height * g->rows + y) * columns;
    const real *__restrict__ across = (const real *)g->corrections + g->p.height;
    const real down = ((const real *)g->corrections)[i];
    real *__restrict__ out = (real *)g->p.volume + (g->first * g->p.height + row) * width;
    const bool accumulate = g->p.accumulate;
    for (int j = first; j < width; j += stride) {
        const int x = j - width / 2;
        const real voxel = in[x < 0 ? x + columns : x] * (down * across[j]);
        out[j] = accumulate ? out[j] + voxel : voxel;
    }
}
DEFINE_ROW_PASS(crop_slices, Gridding)

/* Columns beyond the stored half are the conjugates of those opposite. */
GP_SHARED void border_grids(const Gridding *g, int64_t row, int first, int stride) {
    const int rows = (int)g->rows, columns = (int)g->columns, pairs = (int)bordered_columns(g) * GROUP;
    const int64_t first_slice = row / bordered_rows(g) * GROUP;
    const int y = ((int)(row % bordered_rows(g)) - HALF_TAPS + rows / 2) % rows;
    const real *__restrict__ own = cell_at(g, g->from, first_slice, y, 0);
    const real *__restrict__ opposite = cell_at(g, g->from, first_slice, -y, 0);
    const int64_t pitch = (int64_t)rows * (columns + 2), slices = g->count - first_slice;
    real *__restrict__ out = (real *)g->to + 2 * row * pairs;
    for (int pair = first; pair < pairs; pair += stride) {
        const int slice = pair % GROUP, x = pair / GROUP - HALF_TAPS;
        const bool is_stored = x >= 0 && x <= columns / 2;
        const int64_t place = slice * pitch + 2 * (is_stored ? x : x < 0 ? -x : columns - x);
        out[2 * pair] = slice >= slices ? 0 : is_stored ? own[place] : opposite[place];
        out[2 * pair + 1] = slice >= slices ? 0 : is_stored ? own[place + 1] : -opposite[place + 1];
    }
}
DEFINE_ROW_PASS(border_grids, Gridding)

static Gridding begin(const gp_stream *stream, const ProjectArgs *args) {
    const Gridding g = gridding_of(stream, sizeof(real), args);
    lay_spoke_pass(stream, &g, args->views);
    find_correction_pass(stream, &g, args->height + args->width);
    return g;
}

/* For a step that reads what the last one wrote. */
static const Gridding *handed_on(Gridding *g) {
    void *written = g->to;
    g->to = g->from;
    g->from = written;
    return g;
}

static void transform(const gp_stream *stream, Gridding *g, gp_fft fft) {
    handed_on(g);
    gp_fft_run(stream, &fft, g->from, g->to, g->library);
}

PORTABLE_KERNEL(project_fourier, ProjectArgs) {
    Gridding g = begin(stream, args);
    for (; g.first < args->slices; g.first += g.batch) {
        g.count = lesser(g.batch, args->slices - g.first);
        const int64_t groups = divide_up(g.count, GROUP);
        pad_slices_pass(stream, &g, g.count * g.rows);
        transform(stream, &g, fft_of_slices(&g, PRECISION, GP_FFT_FROM_REAL));
        border_grids_pass(stream, handed_on(&g), groups * bordered_rows(&g));
        sample_spokes(stream, PRECISION, handed_on(&g));
        weigh_for_lines_pass(stream, &g, groups * args->views);
        transform(stream, &g, fft_of_lines(&g, PRECISION, GP_FFT_TO_REAL));
        lines_to_views_pass(stream, handed_on(&g), g.count * args->views);
    }
}

PORTABLE_KERNEL(backproject_fourier, ProjectArgs) {
    Gridding g = begin(stream, args);
    for (; g.first < args->slices; g.first += g.batch) {
        g.count = lesser(g.batch, args->slices - g.first);
        views_to_lines_pass(stream, &g, g.count * args->views);
        transform(stream, &g, fft_of_lines(&g, PRECISION, GP_FFT_FROM_REAL));
        weigh_for_grids_pass(stream, &g, divide_up(g.count, GROUP) * args->views);
        spread_spokes(stream, PRECISION, handed_on(&g));
        transform(stream, &g, fft_of_slices(&g, PRECISION, GP_FFT_TO_REAL));
        crop_slices_pass(stream, handed_on(&g), g.count * args->height);
    }
}
