#include "tomo/directions.h"
#include "tomo/mirror.h"
#include "tomo/scan.h"

enum { PROJECTIONS, ANGLES, ROW_SPACING };
enum { PAIRS, SEARCH_ROW_SPACING };
enum { MOST_ROWS = 64, LEAST_AVERAGED = 16, MOST_AVERAGED = 300 };

extern const gp_op VIEW_WEIGHTS;

static const gp_output OUTPUTS[] = {
    [MIRROR_CENTRE] = {"centre", "[1]: the axis's column in the middle row"},
    [MIRROR_TILT] = {"tilt", "in radians, positive if the column rises with the row; 0 unless it is certain, and moves "
                             "the end rows by 0.3 columns"},
    [MIRROR_MATCH] = {"match", "how alike the mirrored views are, up to 1"},
    [MIRROR_CONFIDENCE] = {"confidence", "in deviations of what noise alone would give; below 4 it has found nothing"},
    {0}};

static MirrorArgs sizes(const gp_call *call) {
    const int64_t *shape = port_type(call, PAIRS)->shape;
    return (MirrorArgs){shape[1], shape[2], shape[3], gp_real_setting(call, SEARCH_ROW_SPACING)};
}

static void build_search(gp_call *call) {
    for (int output = 0; output < MIRROR_OUTPUTS; output++)
        gp_set_type(call, output, &(gp_type){port_type(call, PAIRS)->dtype, output == MIRROR_CENTRE, {1}});
}

static int64_t workspace(gp_call *call) {
    const MirrorArgs args = sizes(call);
    return mirror_search(&args, gp_dtype_size(port_type(call, PAIRS)->dtype)).bytes;
}

static void forward(gp_call *call) {
    MirrorArgs args = sizes(call);
    args.views = gp_port_data(call, PAIRS, 0);
    args.workspace = gp_workspace(call);
    for (int output = 0; output < MIRROR_OUTPUTS; output++)
        args.outputs[output] = gp_output_data(call, output);
    find_mirror(gp_stream_of(call), port_type(call, PAIRS)->dtype, &args);
}

static const gp_op SEARCH = {
    .name = "find_axis",
    .parameters = (const gp_parameter[]){{"pairs", "[2, P, Z, U]"}, {"row_spacing", "", GP_REAL}, {0}},
    .outputs = OUTPUTS,
    .build = build_search,
    .workspace = workspace,
    .forward = forward,
};

/* [2, P, Z, U] */
static gp_value *paired_views(gp_value *projections, const OppositeViews *pairs) {
    gp_graph *graph = gp_owner(projections);
    TableBuilder views = {graph}, weights = {graph};
    for (int side = 0; side < 2; side++) {
        for (int pair = 0; pair < pairs->count; pair++) {
            for (int term = 0; term < MOST_TERMS; term++) {
                APPEND(&views, int32_t, (int32_t)pairs->sides[side][pair].views[term]);
                APPEND(&weights, double, pairs->sides[side][pair].weights[term]);
            }
        }
    }
    const gp_type *type = gp_type_of(projections);
    const int64_t shape[] = {2, pairs->count, MOST_TERMS, 1, 1};
    gp_value *terms = GP_APPLY(graph, gp_find_op(graph, "take"), projections,
                               gp_reshape(table_integers(&views, 0), 3, shape), gp_integer(graph, 0));
    return gp_reduce(GP_SUM, gp_multiply(terms, gp_reshape(table_reals(&weights, type->dtype, 0), 5, shape)), 1 << 2,
                     false);
}

/* [Z, U]: what stands out of the mean view. It is the detector's, and lies alike in both views, not mirrored. */
static gp_value *stripes_of(gp_value *projections, gp_value *angles) {
    gp_graph *graph = gp_owner(projections);
    const int64_t *shape = gp_type_of(projections)->shape;
    const int64_t step = divide_up(shape[0], MOST_AVERAGED), views = divide_up(shape[0], step);
    gp_value *weights = GP_APPLY(graph, &VIEW_WEIGHTS, gp_slice(angles, 0, 0, step, views));
    gp_value *terms =
        gp_multiply(gp_slice(projections, 0, 0, step, views), gp_reshape(weights, 3, (int64_t[]){views, 1, 1}));
    gp_value *mean = gp_with_integer(GP_DIVIDE, gp_reduce(GP_SUM, terms, 1, false), views);
    gp_value *window = gp_integer(graph, 2 * clamped(shape[2] / 64, 2, 30) + 1);
    return gp_subtract(mean, GP_APPLY(graph, gp_find_op(graph, "median_filter"), mean, window));
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const int64_t *shape = stack_shape(call, PROJECTIONS, "[A, Z, U]");
    require_angle_for_each_view(call, ANGLES, PROJECTIONS);
    const int64_t step = divide_up(shape[1], MOST_ROWS), rows = divide_up(shape[1], step);
    const int64_t left_out = shape[1] - 1 - (rows - 1) * step;
    const Directions turn = directions_of(call, ANGLES, 2 * M_PI);
    const OppositeViews pairs = opposite_views(graph, &turn, rows, shape[2]);
    gp_value *sampled = gp_slice(gp_detach(gp_port(call, PROJECTIONS)), 1, 0, step, rows);
    gp_value *views = paired_views(sampled, &pairs);
    if (shape[0] >= LEAST_AVERAGED)
        views = gp_subtract(views, stripes_of(sampled, gp_port(call, ANGLES)));
    const double spacing = gp_real_setting(call, ROW_SPACING);
    gp_value *centre = GP_APPLY(graph, &SEARCH, views, gp_number(graph, (double)step * spacing));
    for (int output = 0; output < MIRROR_OUTPUTS; output++)
        gp_set_result(call, output, gp_other_output(centre, output));
    gp_value *lean = gp_unary(GP_TAN, gp_other_output(centre, MIRROR_TILT));
    gp_set_result(call, MIRROR_CENTRE,
                  gp_add(centre, gp_with_number(GP_MULTIPLY, lean, (double)left_out * spacing / 2)));
}

const gp_op FIND_AXIS = {
    .name = "find_axis",
    .help =
        "The line about which opposite views mirror each other: the rotation axis, with its tilt of up to 5 degrees "
        "in the detector's plane. The beam may differ from the flats, and the sample may be wider than the view. "
        "Views that miss being opposite are extrapolated, which holds for a few degrees.",
    .examples = {"find_axis(projections=exp(-(arange(30) - 13 - cos(linspace(0, pi, 7))[:, None, None])^2 / 9) * "
                 "ones([2, 1]), angles=linspace(0, pi, 7))"},
    .parameters =
        (const gp_parameter[]){
            [PROJECTIONS] = {"projections", "[A, Z, U] attenuation", .accepts = GP_FLOATS},
            [ANGLES] = {"angles", "[A], in radians", .accepts = GP_FLOATS, .constant = true},
            [ROW_SPACING] = {"row_spacing", "in columns", GP_REAL, .preset = "1", .min = 1e-3, .max = 1e6},
            {0}},
    .outputs = OUTPUTS,
    .build = build,
};
