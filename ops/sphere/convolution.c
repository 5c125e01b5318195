#include "sphere/convolution.h"

#include "sphere/filter_mix.h"
#include "sphere/mix_filter.h"

/* The layer's input or its output. */
typedef struct {
    Rings grid;
    bool is_fine, is_input;
    int64_t channels; /* of one group */
    void *data;
} End;

/* The K-fold planes of one end's channels, on the other end's grid, a part at a time. */
typedef struct {
    const gp_stream *stream;
    const Convolution *c;
    End filtered, mixed; /* the end that band sums join to those planes, and the one that the weight does */
    int64_t part_rows, splits, bytes;
    void *planes, *matrix, *partial_sums;
} Route;

static End end_of(const Convolution *c, bool is_input, const void *data) {
    const bool is_fine = is_input != c->transposed;
    return (End){is_fine ? c->filters.fine : c->filters.centre, is_fine, is_input, is_input ? c->inputs : c->outputs,
                 (void *)data};
}

static int64_t width_of(const Route *r) {
    return row_width(&r->c->filters, r->mixed.grid);
}

static int64_t plane_count(const Convolution *c, End end) {
    return c->batch * c->groups * end.channels;
}

/* Estimates in multiply-adds, of which a real that goes to memory and back is worth many. */
static double band_cost(const Convolution *c, End filtered, End mixed) {
    const int64_t planes = plane_count(c, filtered) * c->filters.kernels;
    return (double)planes *
           (double)(2 * c->filters.pair_count * c->filters.fine.columns + 20 * mixed.grid.rows * mixed.grid.columns);
}

static double mix_cost(const Convolution *c, End filtered, End mixed) {
    const int64_t planes = plane_count(c, filtered) * c->filters.kernels;
    return (double)planes * (double)(mixed.grid.rows * mixed.grid.columns) * (0.3 * (double)mixed.channels + 10);
}

/* The matrix that makes the K-fold planes, or that takes them. */
static WeightArgs weight_layout(const Route *r, bool makes_planes) {
    const Convolution *c = r->c;
    const bool rows_are_inputs = makes_planes ? r->filtered.is_input : r->mixed.is_input;
    return (WeightArgs){c->groups,       c->outputs,   c->inputs, c->filters.kernels,
                        rows_are_inputs, makes_planes, c->weight, r->matrix};
}

static int64_t rows_from(const Route *r, int64_t first_row) {
    return lesser(r->part_rows, r->mixed.grid.rows - first_row);
}

static int64_t part_pitch(const Route *r) {
    return round_up(r->part_rows * width_of(r), 32);
}

/* Joins a part of `field`, which is shaped like the mixed end, to the K-fold planes. */
static MixArgs mix_of_part(const Route *r, void *field, int64_t first_row, bool makes_planes) {
    const Convolution *c = r->c;
    const Planes many = {r->planes, r->filtered.channels * c->filters.kernels, part_pitch(r)};
    const Planes few = {field ? (char *)field + first_row * width_of(r) * gp_dtype_size(c->dtype) : NULL,
                        r->mixed.channels, r->mixed.grid.rows * width_of(r)};
    return (MixArgs){c->batch,
                     c->groups,
                     rows_from(r, first_row) * width_of(r),
                     makes_planes ? many : few,
                     makes_planes ? few : many,
                     r->matrix};
}

static BandArgs band_of_part(const Route *r, void *field, int64_t first_row, bool expanding) {
    return (BandArgs){r->c->filters,
                      (expanding ? r->mixed : r->filtered).is_fine,
                      plane_count(r->c, r->filtered),
                      field,
                      r->planes,
                      first_row,
                      rows_from(r, first_row),
                      part_pitch(r)};
}

static Route route_make(const gp_stream *stream, const Convolution *c, End filtered, End mixed, bool correlates) {
    /* Parts that fit a cache are too small to fill a GPU with work, or many cores. */
    const int64_t part_bytes = stream->backend == GP_CUDA ? 768 << 20 : 64 << 20;
    Route r = {stream, c, filtered, mixed};
    const int64_t size = gp_dtype_size(c->dtype), planes = plane_count(c, filtered) * c->filters.kernels;
    const int64_t parts = divide_up(mixed.grid.rows, greater(1, part_bytes / (planes * width_of(&r) * size)));
    r.part_rows = divide_up(mixed.grid.rows, parts);
    const MixArgs mix = mix_of_part(&r, NULL, 0, false);
    const WeightArgs taking = weight_layout(&r, false), making = weight_layout(&r, true);
    const BandArgs band = band_of_part(&r, NULL, 0, true);
    r.splits = correlates ? filter_mix_splits(stream->backend, c->dtype, &band, &mix) : 0;
    r.planes = carve_from(c->workspace, &r.bytes, planes * part_pitch(&r) * size);
    r.matrix = carve_from(c->workspace, &r.bytes, greater(matrix_size(&taking), matrix_size(&making)) * size);
    r.partial_sums = carve_from(c->workspace, &r.bytes, r.splits * matrix_size(&taking) * size);
    return r;
}

/* Going from `source` to `target`, the route that filters the source needs one band sum, even with the weight's
 * gradient; the other needs a second one for that. */
static Route route_between(const gp_stream *stream, const Convolution *c, End source, End target, bool backward) {
    const int products = backward ? 2 : 1;
    const bool filters_source = band_cost(c, source, target) + products * mix_cost(c, source, target) <=
                                products * (band_cost(c, target, source) + mix_cost(c, target, source));
    return route_make(stream, c, filters_source ? source : target, filters_source ? target : source, backward);
}

static EdgeArgs edges_of(const Route *r, End end, void *field, double factor, void *bias) {
    const Convolution *c = r->c;
    const bool are_real = end.is_input == r->mixed.is_input;
    return (EdgeArgs){c->batch, c->groups * end.channels, end.grid, field, factor, bias, are_real};
}

/* Filters the filtered end's data. Mixes that into `field`, unless it is NULL, and may correlate it with the mixed
 * end's data, into the partial sums of the weight's gradient. */
static void filter_then_mix(const Route *r, void *field, void *bias, bool correlates) {
    const gp_dtype dtype = r->c->dtype;
    const bool by_parseval = correlates && r->c->filters.spectral;
    for (int64_t row = 0; row < r->mixed.grid.rows; row += r->part_rows) {
        FilterMixArgs part = {weight_layout(r, false), band_of_part(r, r->filtered.data, row, true),
                              mix_of_part(r, field, row, false), mix_of_part(r, r->mixed.data, row, false)};
        part.band.halve_edges = by_parseval;
        part.correlation.matrix = correlates ? r->partial_sums : NULL;
        part.correlation.splits = r->splits;
        part.correlation.first = row == 0;
        if (r->c->filters.spectral && (bias || by_parseval))
            part.edges = edges_of(r, r->mixed, field, by_parseval ? 2 : 1, bias);
        filter_and_mix(r->stream, dtype, &part);
    }
}

static void collect(const gp_stream *stream, const Route *r, void *weight_gradient) {
    WeightArgs sums = weight_layout(r, false);
    sums.weight = weight_gradient;
    sums.matrix = r->partial_sums;
    sums.splits = r->splits;
    sums.factor = r->c->filters.spectral ? 2 : 1;
    collect_weight(stream, r->c->dtype, &sums);
}

/* Mixes the mixed end's data, and filters that into `field`. */
static void mix_then_filter(const Route *r, void *field, void *bias) {
    for (int64_t row = 0; row < r->mixed.grid.rows; row += r->part_rows) {
        MixFilterArgs part = {weight_layout(r, true), mix_of_part(r, r->mixed.data, row, true),
                              band_of_part(r, field, row, false)};
        if (r->c->filters.spectral)
            part.edges = edges_of(r, r->filtered, field, 1, bias);
        mix_and_filter(r->stream, r->c->dtype, &part);
    }
}

int64_t convolution_workspace(const gp_stream *stream, const Convolution *c, bool backward) {
    return route_between(stream, c, end_of(c, !backward, NULL), end_of(c, backward, NULL), backward).bytes;
}

void convolve(const gp_stream *stream, const Convolution *c, void *bias, void *y) {
    const Route r = route_between(stream, c, end_of(c, true, c->x), end_of(c, false, NULL), false);
    if (r.filtered.is_input)
        filter_then_mix(&r, y, bias, false);
    else
        mix_then_filter(&r, y, bias);
}

void convolve_backward(const gp_stream *stream, const Convolution *c, const void *cotangent, ConvolutionGradients to) {
    const End output = end_of(c, false, cotangent);
    const Route r = route_between(stream, c, output, end_of(c, true, c->x), true);
    /* The sums for the bias and the weight are short, and run beside the long kernels. */
    gp_stream aside = gp_fork(stream);
    if (to.bias)
        sum_rings(&aside, c->dtype,
                  &(EdgeArgs){c->batch, c->groups * c->outputs, output.grid, output.data, 1, to.bias});
    if (to.weight || (to.x && r.mixed.is_input))
        filter_then_mix(&r, r.mixed.is_input ? to.x : NULL, NULL, to.weight != NULL);
    const bool spreads = to.x && r.filtered.is_input;
    aside = spreads ? gp_fork(stream) : *stream;
    if (to.weight)
        collect(&aside, &r, to.weight);
    if (spreads)
        mix_then_filter(&r, to.x, NULL);
    gp_join(stream);
}
