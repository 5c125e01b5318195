/* `project` as a function of its pose. Until a ray passes a voxel's centre, its sum is linear in where it crosses the
 * middle line and in how fast it moves from line to line. So the pose enters only through a few numbers for each ray.
 */
#include "common/formulas.h"
#include "tomo/project_ports.h"
#include "tomo/ray_slopes.h"

static void build_slopes(gp_call *call) {
    const ProjectArgs p = project_sizes(call);
    gp_set_type(call, 0, &(gp_type){port_type(call, DATA)->dtype, 4, {2, p.views, p.slices, p.detector}});
    gp_set_tangent(call, gp_tangent_of_linear);
}

static int64_t workspace(gp_call *call) {
    return project_sizes(call).views * (int64_t)sizeof(View);
}

static void forward(gp_call *call) {
    const ProjectArgs p = project_arguments(call, gp_port_data(call, DATA, 0), gp_output_data(call, 0));
    ray_slopes(gp_stream_of(call), port_type(call, DATA)->dtype, &p);
}

static void backward(gp_call *call) {
    const ProjectArgs p = project_arguments(call, gp_gradient_data(call, DATA, 0), gp_cotangent_data(call, 0));
    ray_slopes_transposed(gp_stream_of(call), port_type(call, DATA)->dtype, &p);
}

static const gp_op RAY_SLOPES = {
    .name = "ray_slopes",
    .parameters = (const gp_parameter[]){[DATA] = {"volume", .differentiable = true, .linear = true},
                                         [ANGLES] = {"angles"},
                                         [SHIFTS] = {"shifts", .optional = true},
                                         [CENTRE] = {"centre", .optional = true},
                                         [DETECTOR] = {"detector", "", GP_INTEGER},
                                         {0}},
    .build = build_slopes,
    .workspace = workspace,
    .forward = forward,
    .backward = backward,
    .fault = BAD_VIEW,
};

/* In float64, as the kernels have them. */
typedef struct {
    gp_value *length;   /* [A, 1, 1]: of a ray from one line to the next */
    gp_value *crossing; /* [A, 1, U]: voxels from the middle of the middle line */
    gp_value *drift;    /* [A, 1, 1]: voxels for each line */
} Rays;

static gp_value *for_each_view(gp_value *x) {
    return RESHAPED(gp_cast(x, GP_FLOAT64), gp_size(gp_type_of(x)), 1, 1);
}

static Rays rays_of(const gp_call *call, int64_t detector) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *angles = for_each_view(gp_port(call, ANGLES));
    gp_value *per_column = gp_unary(GP_COS, angles);
    gp_value *per_row = gp_unary(GP_NEGATIVE, gp_unary(GP_SIN, angles));
    gp_value *steep = gp_binary(GP_LESS_EQUAL, gp_unary(GP_ABS, per_row), gp_unary(GP_ABS, per_column));
    gp_value *pitch = gp_where(steep, per_column, per_row);
    gp_value *axis =
        gp_given(call, CENTRE) ? for_each_view(gp_port(call, CENTRE)) : gp_number(graph, (double)(detector - 1) / 2);
    if (gp_given(call, SHIFTS))
        axis = gp_add(axis, for_each_view(slice_at(gp_port(call, SHIFTS), 1, 1)));
    return (Rays){gp_divide(gp_integer(graph, 1), gp_unary(GP_ABS, pitch)),
                  gp_divide(gp_subtract(arange_of(graph, GP_FLOAT64, detector), axis), pitch),
                  gp_unary(GP_NEGATIVE, gp_divide(gp_where(steep, per_row, per_column), pitch))};
}

/* 0, with the derivatives of x. */
static gp_value *change_of(gp_value *x) {
    return gp_subtract(x, gp_detach(x));
}

/* Row z of each view of [A, Z, U] takes row z - by[a], or 0 if there is none. */
static gp_value *moved_rows(gp_value *views, gp_value *by) {
    gp_graph *graph = gp_owner(views);
    const int64_t *shape = gp_type_of(views)->shape;
    gp_value *rows = gp_subtract(arange_of(graph, GP_INT64, shape[1]), RESHAPED(by, shape[0], 1));
    gp_value *clamped = gp_with_integer(GP_MINIMUM, gp_with_integer(GP_MAXIMUM, rows, 0), shape[1] - 1);
    gp_value *starts = gp_with_integer(GP_MULTIPLY, arange_of(graph, GP_INT64, shape[0]), shape[1]);
    gp_value *taken =
        take_along(RESHAPED(views, shape[0] * shape[1], shape[2]), gp_add(RESHAPED(starts, shape[0], 1), clamped), 0);
    return gp_where(RESHAPED(gp_binary(GP_EQUAL, rows, clamped), shape[0], shape[1], 1), taken, gp_integer(graph, 0));
}

static gp_value *shifted_rows(gp_value *views, gp_value *shifts) {
    gp_value *whole = gp_unary(GP_FLOOR, shifts);
    gp_value *fraction = RESHAPED(gp_subtract(shifts, whole), gp_type_of(views)->shape[0], 1, 1);
    gp_value *near = moved_rows(views, gp_cast(whole, GP_INT64));
    gp_value *far = moved_rows(views, gp_with_integer(GP_ADD, gp_cast(whole, GP_INT64), 1));
    return gp_add(near, gp_multiply(fraction, gp_subtract(far, near)));
}

/* Of the volume, at the present pose but for its row shifts. */
static gp_value *at_fixed_pose(const gp_call *call, const gp_op *op, int64_t detector) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *shifts = gp_port(call, SHIFTS);
    gp_value *centre = gp_port(call, CENTRE);
    if (shifts)
        shifts = gp_multiply(gp_detach(shifts), gp_integers(graph, (int64_t[]){0, 1}, 2));
    return GP_APPLY(graph, op, gp_port(call, DATA), gp_detach(gp_port(call, ANGLES)), shifts,
                    centre ? gp_detach(centre) : NULL, gp_integer(graph, detector));
}

void project_decompose(gp_call *call) {
    const gp_type *type = gp_type_of(gp_result(call, 0));
    const Rays rays = rays_of(call, type->shape[2]);
    gp_value *slopes = at_fixed_pose(call, &RAY_SLOPES, type->shape[2]);
    gp_value *stretch = gp_cast(gp_divide(rays.length, gp_detach(rays.length)), type->dtype);
    gp_value *views = gp_multiply(stretch, at_fixed_pose(call, &PROJECT, type->shape[2]));
    for (int which = 0; which < 2; which++) {
        gp_value *change = gp_multiply(rays.length, change_of(which ? rays.drift : rays.crossing));
        gp_value *slope = gp_reshape(slice_at(slopes, 0, which), 3, type->shape);
        views = gp_add(views, gp_multiply(gp_cast(change, type->dtype), slope));
    }
    gp_set_result(call, 0, gp_given(call, SHIFTS) ? shifted_rows(views, slice_at(gp_port(call, SHIFTS), 1, 0)) : views);
}
