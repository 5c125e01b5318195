#include "tomo/tv.h"
#include "common/ports.h"

enum { VOLUME, KIND, EPS, DIRECTION };
enum { VALUE, TANGENT };

static const gp_op TV_TANGENT;

static TvArgs arguments(const gp_call *call) {
    const gp_type *type = gp_type_of(gp_port(call, VOLUME));
    const int64_t *last = type->shape + type->rank - 3;
    TvArgs args = {(TvKind)gp_integer_setting(call, KIND), gp_real_setting(call, EPS), 1, last[0], last[1], last[2]};
    for (int axis = 0; axis < type->rank - 3; axis++)
        args.batch *= type->shape[axis];
    return args;
}

static gp_type loss_type(const gp_call *call) {
    return (gp_type){port_type(call, VOLUME)->dtype, gp_integer_setting(call, KIND) == TV_L1, {3}};
}

static void tangent(gp_call *call) {
    gp_set_result(call, 0, apply_along(call, &TV_TANGENT, 1, NULL));
}

/* Of 'l1', which is linear between its kinks. */
static void second_tangent(gp_call *call) {
    const gp_type loss = loss_type(call);
    gp_set_result(call, 0, gp_full(gp_graph_of(call), &loss, 0));
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *volume = gp_port(call, VOLUME);
    if (gp_type_of(volume)->rank < 3)
        gp_fail(graph,
                "'volume' must have shape [..., D, H, W], not %s; for an image, use image[None] with kind 'l1' or 'sq'",
                gp_shape_text(volume));
    TvArgs args = arguments(call);
    if (args.depth > INT32_MAX / 2 || args.height * args.width > INT32_MAX / 2)
        gp_fail(graph, "shape %s is beyond its limit of 2^30 planes of 2^30 voxels", gp_shape_text(volume));
    if (args.kind == TV_ISO && (args.depth == 1 || args.height == 1 || args.width == 1))
        gp_warn(graph, "kind 'iso' is always 0 for shape %s, which has an axis of length 1; use 'l1' or 'sq'",
                gp_shape_text(volume));
    const gp_type loss = loss_type(call);
    if (gp_size(gp_type_of(volume)) == 0) {
        gp_set_result(call, 0, gp_full(graph, &loss, 0));
        return;
    }
    gp_set_type(call, 0, &loss);
    gp_set_tangent(call, tangent);
    if (args.kind == TV_L1)
        gp_set_second_tangent(call, second_tangent);
}

static void build_tangent(gp_call *call) {
    const gp_type loss = loss_type(call);
    gp_set_type(call, 0, &loss);
}

static int64_t workspace(gp_call *call) {
    TvArgs args = arguments(call);
    return tv_workspace(gp_stream_of(call)->backend, &args);
}

/* Serves both passes: going forward there is no cotangent, and no gradient is wanted. */
static void run(gp_call *call) {
    TvArgs args = arguments(call);
    args.volume = gp_port_data(call, VOLUME, 0);
    args.direction = gp_op_of(call)->variant == TANGENT ? gp_port_data(call, DIRECTION, 0) : NULL;
    args.loss = gp_output_data(call, 0);
    args.weight = gp_cotangent_data(call, 0);
    args.gradient = gp_gradient_data(call, VOLUME, 0);
    args.workspace = gp_workspace(call);
    tv(gp_stream_of(call), gp_type_of(gp_port(call, VOLUME))->dtype, &args);
}

static const gp_op TV_TANGENT = {
    .name = "tv",
    .parameters = (const gp_parameter[]){{"volume", "", DIFFERENTIABLE_FLOATS},
                                         {"kind", "", GP_INTEGER},
                                         {"eps", "", GP_REAL},
                                         OPTIONAL_FLOATS("direction"),
                                         {0}},
    .variant = TANGENT,
    .build = build_tangent,
    .workspace = workspace,
    .forward = run,
    .backward = run,
    .backward_gives_outputs = true,
};

const gp_op TV = {
    .name = "tv",
    .help =
        "Total variation over the last three axes, from the forward differences d, h and w, with no wrap or padding. "
        "'iso' is the mean of sqrt(d^2 + h^2 + w^2 + eps) over the voxels that have all three; "
        "'sq' is the sum of all d^2, h^2 and w^2; 'l1' gives the three sums of |d|, |h| and |w|.",
    .examples = {"tv(volume=normal(size=[2, 3, 5, 8]))", "tv(volume=normal(size=[3, 4, 5]), kind='sq')",
                 "tv(volume=normal(size=[3, 4, 5]), kind='l1')"},
    .parameters = (const gp_parameter[]){[VOLUME] = {"volume", "[..., D, H, W]; leading axes are a batch",
                                                     .accepts = GP_FLOATS, .differentiable = true},
                                         [KIND] = {"kind", "the norm", GP_CHOICE, .preset = "iso",
                                                   .choices = (const char *const[]){"iso", "sq", "l1", NULL}},
                                         [EPS] = {"eps", "smooths 'iso' where the volume is flat", GP_REAL,
                                                  .preset = "1e-8", .max = INFINITY},
                                         {0}},
    .outputs = (const gp_output[]){{"loss", "a scalar, or [3] for 'l1'"}, {0}},
    .build = build,
    .workspace = workspace,
    .forward = run,
    .backward = run,
    .backward_gives_outputs = true,
};
