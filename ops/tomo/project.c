/* `project` and its transpose `backproject`: each is the other's backward pass. */
#include "tomo/project_ports.h"

enum { LONGEST_SIDE = 16000, MOST_VIEWS = 1 << 20 };

ProjectArgs parallel_beam_sizes(const gp_call *call, bool is_transposed, int first_size) {
    const int64_t *shape = port_type(call, DATA)->shape;
    if (is_transposed)
        return (ProjectArgs){shape[1], setting_or(call, first_size, shape[2]),
                             setting_or(call, first_size + 1, shape[2]), shape[0], shape[2]};
    return (ProjectArgs){shape[0], shape[1], shape[2], gp_size(port_type(call, ANGLES)),
                         setting_or(call, first_size, shape[2])};
}

ProjectArgs project_sizes(const gp_call *call) {
    return parallel_beam_sizes(call, gp_op_of(call) == &BACKPROJECT, DETECTOR);
}

static gp_dtype dtype_of(const gp_call *call) {
    return gp_type_of(gp_port(call, DATA))->dtype;
}

ProjectArgs checked_geometry(ProjectArgs p, gp_value *angles, gp_value *shifts, gp_value *centre) {
    gp_graph *graph = gp_owner(angles);
    if (gp_type_of(angles)->rank != 1 || p.views == 0 || p.views > MOST_VIEWS)
        gp_fail(graph, "'angles' must be a vector of 1 to 2^20 angles, not of shape %s", gp_shape_text(angles));
    if (shifts &&
        (gp_type_of(shifts)->rank != 2 || gp_type_of(shifts)->shape[0] != p.views || gp_type_of(shifts)->shape[1] != 2))
        gp_fail(graph, "'shifts' must have shape [%" PRId64 ", 2], not %s", p.views, gp_shape_text(shifts));
    if (centre && gp_size(gp_type_of(centre)) != 1)
        gp_fail(graph, "'centre' must be one number, not of shape %s", gp_shape_text(centre));
    if (p.height > LONGEST_SIDE || p.width > LONGEST_SIDE || p.detector > (int64_t)4 * LONGEST_SIDE)
        gp_fail(graph, "slices may be at most %d voxels a side, and the detector four times that", LONGEST_SIDE);
    return p;
}

static ProjectArgs checked_sizes(const gp_call *call) {
    return checked_geometry(project_sizes(call), gp_port(call, ANGLES), gp_port(call, SHIFTS), gp_port(call, CENTRE));
}

static void build_project(gp_call *call) {
    stack_shape(call, DATA, "[Z, Y, X]");
    ProjectArgs p = checked_sizes(call);
    gp_set_type(call, 0, &(gp_type){dtype_of(call), 3, {p.views, p.slices, p.detector}});
    gp_set_tangent(call, gp_tangent_of_linear);
    gp_set_decomposition(call, project_decompose);
}

static void build_backproject(gp_call *call) {
    stack_shape(call, DATA, "[A, Z, U]");
    require_angle_for_each_view(call, ANGLES, DATA);
    ProjectArgs p = checked_sizes(call);
    gp_set_type(call, 0, &(gp_type){dtype_of(call), 3, {p.slices, p.height, p.width}});
    gp_set_tangent(call, gp_tangent_of_linear);
}

static bool wants_pose(const gp_call *call) {
    return gp_wanted(call, ANGLES) || gp_wanted(call, SHIFTS) || gp_wanted(call, CENTRE);
}

static int64_t workspace(gp_call *call) {
    ProjectArgs p = project_sizes(call);
    bool needed[] = {[PASS_PROJECT] = false, [PASS_BACKPROJECT] = false, [PASS_POSE] = wants_pose(call)};
    needed[(gp_op_of(call) == &PROJECT) != gp_is_backward(call) ? PASS_PROJECT : PASS_BACKPROJECT] =
        !gp_is_backward(call) || gp_wanted(call, DATA);
    int64_t bytes = 0;
    for (ProjectPass pass = PASS_PROJECT; pass <= PASS_POSE; pass++)
        if (needed[pass])
            bytes = greater(bytes, project_layout(gp_stream_of(call)->backend, gp_dtype_size(dtype_of(call)), &p, pass,
                                                  gp_given(call, SHIFTS))
                                       .bytes);
    return bytes;
}

ProjectArgs project_arguments(const gp_call *call, const void *volume, const void *projections) {
    ProjectArgs p = project_sizes(call);
    p.angles = gp_port_data(call, ANGLES, 0);
    p.shifts = gp_port_data(call, SHIFTS, 0);
    p.centre = gp_port_data(call, CENTRE, 0);
    p.volume = (void *)volume;
    p.projections = (void *)projections;
    p.workspace = gp_workspace(call);
    return p;
}

static void project_forward(gp_call *call) {
    ProjectArgs p = project_arguments(call, gp_port_data(call, DATA, 0), gp_output_data(call, 0));
    project(gp_stream_of(call), dtype_of(call), &p);
}

static void project_backward(gp_call *call) {
    ProjectArgs p = project_arguments(call, gp_gradient_data(call, DATA, 0), gp_cotangent_data(call, 0));
    p.accumulate = gp_accumulating(call, DATA);
    if (gp_wanted(call, DATA))
        backproject(gp_stream_of(call), dtype_of(call), &p);
    p.volume = gp_port_data(call, DATA, 0);
    p.angle_gradient = gp_gradient_data(call, ANGLES, 0);
    p.shift_gradient = gp_gradient_data(call, SHIFTS, 0);
    p.centre_gradient = gp_gradient_data(call, CENTRE, 0);
    if (wants_pose(call))
        pose_gradient(gp_stream_of(call), dtype_of(call), &p);
}

static void backproject_forward(gp_call *call) {
    ProjectArgs p = project_arguments(call, gp_output_data(call, 0), gp_port_data(call, DATA, 0));
    backproject(gp_stream_of(call), dtype_of(call), &p);
}

static void backproject_backward(gp_call *call) {
    ProjectArgs p = project_arguments(call, gp_cotangent_data(call, 0), gp_gradient_data(call, DATA, 0));
    project(gp_stream_of(call), dtype_of(call), &p);
}

#define GEOMETRY(with_gradients)                                                                                       \
    [ANGLES] = {"angles", "[A], in radians", .accepts = GP_FLOATS, .differentiable = (with_gradients)},                \
    [SHIFTS] = {"shifts", "[A, 2]: how far each view is displaced, as (rows, columns); 0 by default",                  \
                .optional = true, .accepts = GP_FLOATS, .differentiable = (with_gradients)},                           \
    [CENTRE] = {"centre", "the detector column of the rotation axis; (U - 1) / 2 by default", .optional = true,        \
                .accepts = GP_FLOATS, .differentiable = (with_gradients)}

const gp_op PROJECT = {
    .name = "project",
    .help =
        "Parallel-beam projections by Joseph's method, with voxels and pixels of size 1. Voxel (i, j) of a slice is at "
        "x = j - (X - 1) / 2, y = (Y - 1) / 2 - i, and lands on column x cos(angle) + y sin(angle) + centre + "
        "shifts[a, 1]. "
        "Slice z lands on row z + shifts[a, 0].",
    .examples = {"project(volume=normal(size=[3, 6, 7]), angles=uniform(0, 6, [5]), shifts=normal(size=[5, 2]), "
                 "centre=[4.2], detector=9)",
                 "project(volume=normal(size=[10, 5, 4]), angles=uniform(0, 6, [3]))"},
    .parameters = (const gp_parameter[]){[DATA] = {"volume", "[Z, Y, X]", .accepts = GP_FLOATS, .differentiable = true,
                                                   .linear = true, .accumulates = true},
                                         GEOMETRY(true),
                                         [DETECTOR] = LENGTH("detector", "U, the number of columns; X by default"),
                                         {0}},
    .outputs = (const gp_output[]){{"projections", "[A, Z, U]"}, {0}},
    .build = build_project,
    .workspace = workspace,
    .forward = project_forward,
    .backward = project_backward,
    .fault = BAD_VIEW,
};

const gp_op BACKPROJECT = {
    .name = "backproject",
    .help = "The exact transpose of project.",
    .examples = {"backproject(projections=normal(size=[5, 3, 9]), angles=uniform(0, 6, [5]), shifts=normal(size=[5, "
                 "2]), centre=[4.2], height=6, width=7)"},
    .parameters = (const gp_parameter[]){[DATA] = {"projections", "[A, Z, U]", .accepts = GP_FLOATS,
                                                   .differentiable = true, .linear = true},
                                         GEOMETRY(false),
                                         [HEIGHT] = LENGTH("height", "Y; U by default"),
                                         [WIDTH] = LENGTH("width", "X; U by default"),
                                         {0}},
    .outputs = (const gp_output[]){{"volume", "[Z, Y, X]"}, {0}},
    .build = build_backproject,
    .workspace = workspace,
    .forward = backproject_forward,
    .backward = backproject_backward,
    .fault = BAD_VIEW,
};
