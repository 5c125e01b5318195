#include "sphere/filtering.h"

#include "sphere/convolution.h"
#include "sphere/spectra.h"

/* Both ops below start with these parameters. */
enum { SPECTRA = TABLE_PARTS, SIZES, X, TRANSPOSED, WEIGHT, BIAS };
enum { KERNELS, CENTRE_COLUMNS, FINE_COLUMNS, SIZE_COUNT };

#define FILTER_PARAMETERS                                                                                              \
    {"pairs"}, {"reach"}, {"starts"}, {"columns"}, {"values"}, {"spectra", .optional = true}, {                        \
        "sizes", "", GP_INTEGERS                                                                                       \
    }

static gp_dtype dtype_of(const gp_call *call) {
    return port_type(call, VALUES)->dtype;
}

static Filters filter_sizes(const gp_call *call) {
    const int64_t *sizes = gp_integers_setting(call, SIZES), *rows = port_type(call, PAIRS)->shape;
    return (Filters){.kernels = sizes[KERNELS],
                     .pair_count = (gp_size(port_type(call, STARTS)) - 1) / sizes[KERNELS],
                     .centre = {rows[0], sizes[CENTRE_COLUMNS]},
                     .fine = {rows[1], sizes[FINE_COLUMNS]},
                     .spectral = gp_given(call, SPECTRA)};
}

static Filters filters_of(const gp_call *call) {
    Filters filters = filter_sizes(call);
    filters.pairs = gp_port_data(call, PAIRS, 0);
    filters.reach = gp_port_data(call, REACH, 0);
    filters.starts = gp_port_data(call, STARTS, 0);
    filters.columns = gp_port_data(call, COLUMNS, 0);
    filters.values = gp_port_data(call, VALUES, 0);
    filters.spectra = gp_port_data(call, SPECTRA, 0);
    return filters;
}

/* ---- The table's segments as whole rings ---- */

static void build_spread(gp_call *call) {
    const Filters filters = filter_sizes(call);
    gp_set_type(call, 0, &(gp_type){dtype_of(call), 2, {filters.pair_count * filters.kernels, filters.fine.columns}});
}

static void spread(gp_call *call) {
    spread_filters(gp_stream_of(call), dtype_of(call), &(SpreadArgs){filters_of(call), gp_output_data(call, 0)});
}

static const gp_op SPREAD = {"disco_table", .parameters = (const gp_parameter[]){FILTER_PARAMETERS, {0}},
                             .build = build_spread, .forward = spread};

/* ---- Filtering ---- */

static bool is_transposed(const gp_call *call) {
    return gp_integer_setting(call, TRANSPOSED);
}

static gp_value *convolved(const gp_call *call, gp_value *x, gp_value *weight, gp_value *bias) {
    gp_value *arguments[BIAS + 1] = {
        [SIZES] = setting_value(call, SIZES), x, setting_value(call, TRANSPOSED), weight, bias};
    for (int port = 0; port < SIZES; port++)
        arguments[port] = gp_port(call, port);
    return gp_apply(gp_graph_of(call), gp_op_of(call), arguments, BIAS + 1);
}

/* The bias is added to a product, so its direction joins just one of the product's two terms. */
static void weighted_tangent(gp_call *call) {
    gp_value *x = gp_direction(call, X, 0);
    gp_value *weight = gp_direction(call, WEIGHT, 0);
    gp_value *bias = gp_direction(call, BIAS, 0);
    if (!x && !weight)
        x = gp_full(gp_graph_of(call), port_type(call, X), 0);
    gp_value *by_x = x ? convolved(call, x, gp_port(call, WEIGHT), bias) : NULL;
    gp_value *by_weight = weight ? convolved(call, gp_port(call, X), weight, x ? NULL : bias) : NULL;
    gp_set_result(call, 0, by_x && by_weight ? gp_add(by_x, by_weight) : by_x ? by_x : by_weight);
}

static void build(gp_call *call) {
    const Filters filters = filter_sizes(call);
    const Rings target = is_transposed(call) ? filters.fine : filters.centre;
    const int64_t *shape = port_type(call, X)->shape;
    const bool weighted = gp_op_of(call)->variant;
    gp_type type = {dtype_of(call), 2, {shape[0], weighted ? port_type(call, WEIGHT)->shape[0] : shape[1]}};
    if (!weighted && !is_transposed(call))
        type.shape[type.rank++] = filters.kernels;
    type.shape[type.rank++] = target.rows;
    type.shape[type.rank++] = row_width(&filters, target);
    gp_set_type(call, 0, &type);
    gp_set_tangent(call, weighted ? weighted_tangent : gp_tangent_of_linear);
}

/* Without a weight: from the fine grid's planes to K times as many on the centre grid, or back. */
static void run_bare(gp_call *call) {
    const bool backward = gp_is_backward(call), contracts = is_transposed(call) != backward;
    void *from = backward ? (void *)gp_cotangent_data(call, 0) : gp_port_data(call, X, 0);
    void *to = backward ? gp_gradient_data(call, X, 0) : gp_output_data(call, 0);
    const Filters filters = filters_of(call);
    const BandArgs band = {.filters = filters,
                           .to_fine = contracts,
                           .planes = port_type(call, X)->shape[0] * port_type(call, X)->shape[1],
                           .plain = contracts ? to : from,
                           .expanded = contracts ? from : to,
                           .rows = filters.centre.rows,
                           .pitch = filters.centre.rows * row_width(&filters, filters.centre)};
    (contracts ? band_contract : band_expand)(gp_stream_of(call), dtype_of(call), &band);
    if (contracts && filters.spectral)
        finish_edges(gp_stream_of(call), dtype_of(call), &(EdgeArgs){1, band.planes, filters.fine, to, 1});
}

static const gp_op BARE = {
    .name = "disco",
    .parameters =
        (const gp_parameter[]){
            FILTER_PARAMETERS, {"x", .differentiable = true, .linear = true}, {"transposed", "", GP_FLAG}, {0}},
    .build = build,
    .forward = run_bare,
    .backward = run_bare,
};

static Convolution convolution_sizes(const gp_call *call, Filters filters) {
    const int64_t *x = port_type(call, X)->shape, *weight = port_type(call, WEIGHT)->shape, groups = x[1] / weight[1];
    return (Convolution){filters, is_transposed(call), dtype_of(call), x[0], groups, weight[1], weight[0] / groups};
}

static int64_t workspace(gp_call *call) {
    const Convolution convolution = convolution_sizes(call, filter_sizes(call));
    return convolution_workspace(gp_stream_of(call), &convolution, gp_is_backward(call));
}

static void convolve_either_way(gp_call *call) {
    Convolution c = convolution_sizes(call, filters_of(call));
    c.x = gp_port_data(call, X, 0);
    c.weight = gp_port_data(call, WEIGHT, 0);
    c.workspace = gp_workspace(call);
    if (gp_is_backward(call))
        convolve_backward(gp_stream_of(call), &c, gp_cotangent_data(call, 0),
                          (ConvolutionGradients){gp_gradient_data(call, X, 0), gp_gradient_data(call, WEIGHT, 0),
                                                 gp_gradient_data(call, BIAS, 0)});
    else
        convolve(gp_stream_of(call), &c, gp_port_data(call, BIAS, 0), gp_output_data(call, 0));
}

static const gp_op WEIGHTED = {
    .name = "disco_conv",
    .parameters = (const gp_parameter[]){FILTER_PARAMETERS,
                                         {"x", .differentiable = true, .linear = true},
                                         {"transposed", "", GP_FLAG},
                                         {"weight", .differentiable = true, .linear = true},
                                         {"bias", .optional = true, .differentiable = true, .linear = true},
                                         {0}},
    .variant = true,
    .build = build,
    .workspace = workspace,
    .forward = convolve_either_way,
    .backward = convolve_either_way,
};

/* A segment costs a spectrum the same whatever it holds, so a table of mostly empty ones is summed directly. */
static bool suits_spectra(const FilterTable *table) {
    const int64_t entries = gp_size(gp_type_of(table->parts[VALUES]));
    return 4 * entries * table->centre.columns > table->pair_count * table->kernels * table->fine.columns;
}

gp_value *filter_field(const FilterTable *table, bool transposed, gp_value *x, gp_value *weight, gp_value *bias) {
    gp_graph *graph = gp_owner(x);
    const int64_t sizes[] = {table->kernels, table->centre.columns, table->fine.columns};
    gp_value *arguments[BIAS + 1] = {[SIZES] = gp_integers(graph, sizes, SIZE_COUNT),
                                     [X] = x,
                                     [TRANSPOSED] = gp_integer(graph, transposed),
                                     [WEIGHT] = weight};
    for (int part = 0; part < TABLE_PARTS; part++)
        arguments[part] = part == VALUES ? gp_cast(table->parts[part], gp_type_of(x)->dtype) : table->parts[part];
    const gp_op *op = weight ? &WEIGHTED : &BARE;
    if (!suits_spectra(table)) {
        gp_value *y = gp_apply(graph, op, arguments, BIAS);
        return bias ? gp_add(y, gp_reshape(bias, 3, (int64_t[]){gp_size(gp_type_of(bias)), 1, 1})) : y;
    }
    arguments[SPECTRA] = rings_to_spectra(gp_apply(graph, &SPREAD, arguments, SIZES + 1));
    arguments[X] = rings_to_spectra(x);
    arguments[BIAS] = bias;
    return spectra_to_rings(gp_apply(graph, op, arguments, BIAS + 1),
                            (transposed ? table->fine : table->centre).columns);
}
