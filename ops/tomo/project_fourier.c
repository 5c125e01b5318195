/* `project_fourier` and its transpose: each is the other's backward pass. */
#include "tomo/fourier_slices.h"
#include "tomo/parallel_beam.h"

enum { DATA, ANGLES, CENTRE, DETECTOR, HEIGHT = DETECTOR, WIDTH };
enum { PROJECTING, TRANSPOSED };

static bool is_transposed(const gp_call *call) {
    return gp_op_of(call)->variant == TRANSPOSED;
}

static ProjectArgs sizes_of(const gp_call *call) {
    return parallel_beam_sizes(call, is_transposed(call), DETECTOR);
}

static void build(gp_call *call) {
    stack_shape(call, DATA, is_transposed(call) ? "[A, Z, U]" : "[Z, Y, X]");
    if (is_transposed(call))
        require_angle_for_each_view(call, ANGLES, DATA);
    const ProjectArgs p = checked_geometry(sizes_of(call), gp_port(call, ANGLES), NULL, gp_port(call, CENTRE));
    const gp_dtype dtype = port_type(call, DATA)->dtype;
    const gp_type volume = {dtype, 3, {p.slices, p.height, p.width}};
    const gp_type projections = {dtype, 3, {p.views, p.slices, p.detector}};
    gp_set_type(call, 0, is_transposed(call) ? &volume : &projections);
    gp_set_tangent(call, gp_tangent_of_linear);
}

static bool projects(const gp_call *call) {
    return is_transposed(call) == gp_is_backward(call);
}

static int64_t workspace(gp_call *call) {
    const ProjectArgs p = sizes_of(call);
    return gridding_workspace(gp_stream_of(call), port_type(call, DATA)->dtype, &p, projects(call));
}

static void run(gp_call *call, const void *in, void *out) {
    ProjectArgs p = sizes_of(call);
    p.angles = gp_port_data(call, ANGLES, 0);
    p.centre = gp_port_data(call, CENTRE, 0);
    p.volume = projects(call) ? (void *)in : out;
    p.projections = projects(call) ? out : (void *)in;
    p.accumulate = gp_is_backward(call) && gp_accumulating(call, DATA);
    p.workspace = gp_workspace(call);
    (projects(call) ? project_fourier : backproject_fourier)(gp_stream_of(call), port_type(call, DATA)->dtype, &p);
}

static void forward(gp_call *call) {
    run(call, gp_port_data(call, DATA, 0), gp_output_data(call, 0));
}

static void backward(gp_call *call) {
    run(call, gp_cotangent_data(call, 0), gp_gradient_data(call, DATA, 0));
}

#define GEOMETRY                                                                                                       \
    [ANGLES] = {"angles", "[A], in radians", .accepts = GP_FLOATS}, [CENTRE] = {"centre", "as for project",            \
                                                                                .optional = true,                      \
                                                                                .accepts = GP_FLOATS}

const gp_op PROJECT_FOURIER = {
    .name = "project_fourier",
    .help =
        "As project, by the Fourier slice theorem, which is faster with hundreds of views. It lacks the frequencies "
        "that "
        "the detector cannot hold, and that project aliases; so sharp edges differ slightly. It has no shifts, and no "
        "gradient by the geometry.",
    .examples = {"project_fourier(volume=normal(size=[3, 6, 7]), angles=uniform(0, 6, [5]), centre=[4.2], detector=9)"},
    .parameters = (const gp_parameter[]){[DATA] = {"volume", "[Z, Y, X]", DIFFERENTIABLE_FLOATS, .linear = true,
                                                   .accumulates = true},
                                         GEOMETRY,
                                         [DETECTOR] = LENGTH("detector", "U, the number of columns; X by default"),
                                         {0}},
    .outputs = (const gp_output[]){{"projections", "[A, Z, U]"}, {0}},
    .variant = PROJECTING,
    .build = build,
    .workspace = workspace,
    .forward = forward,
    .backward = backward,
    .fault = BAD_VIEW,
};

const gp_op BACKPROJECT_FOURIER = {
    .name = "backproject_fourier",
    .help = "The exact transpose of project_fourier.",
    .examples = {"backproject_fourier(projections=normal(size=[5, 3, 9]), angles=uniform(0, 6, [5]), centre=[4.2], "
                 "height=6, width=7)"},
    .parameters = (const gp_parameter[]){[DATA] = {"projections", "[A, Z, U]", DIFFERENTIABLE_FLOATS, .linear = true},
                                         GEOMETRY,
                                         [HEIGHT] = LENGTH("height", "Y; U by default"),
                                         [WIDTH] = LENGTH("width", "X; U by default"),
                                         {0}},
    .outputs = (const gp_output[]){{"volume", "[Z, Y, X]"}, {0}},
    .variant = TRANSPOSED,
    .build = build,
    .workspace = workspace,
    .forward = forward,
    .backward = backward,
    .fault = BAD_VIEW,
};
