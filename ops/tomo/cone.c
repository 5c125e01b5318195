/* `project_cone`, its transpose, and `backproject_fdk`.
 *
 * Until a ray passes a voxel's centre, its sum depends on the geometry only through five numbers: its step's length,
 * and its crossing and slope on two axes. The derivative by each is a sum along the same ray, of differences between
 * voxels. So one private op, whose gradients are calls of itself, gives every order; and the chain rule from those
 * five numbers to the geometry is the engine's. Nothing of that is computed unless the geometry has a derivative. */
#include "common/formulas.h"
#include "tomo/cone_kernels.h"
#include "tomo/scan.h"

enum { DATA, GEOMETRY, ROWS, COLUMNS, SHAPE = ROWS };
enum { SIZES = 2, LOG_LENGTH, CROSSINGS, SLOPES = CROSSINGS + 2, SUM_PARAMETERS = SLOPES + 2 };
enum { LONGEST_SIDE = 16000, MOST_VIEWS = 1 << 20 };

static const gp_op SUMS[2]; /* by ConeKernel */

/* ---- Sums along rays, with their gradients ---- */

static void build_sum(gp_call *call) {
    const ConeArgs sizes = cone_sizes_of(call, SIZES);
    gp_set_result(
        call, 0,
        cone_kernel((ConeKernel)gp_op_of(call)->variant, &sizes, gp_port(call, DATA), gp_port(call, GEOMETRY)));
}

/* On the rays of `call`, with so much more differentiation. */
static gp_value *sum_like(const gp_call *call, ConeKernel kernel, gp_value *data, int derivative, int power) {
    ConeArgs sizes = cone_sizes_of(call, SIZES);
    sizes.derivative |= derivative;
    sizes.power += power;
    gp_value *arguments[SUM_PARAMETERS] = {data, gp_port(call, GEOMETRY),
                                           cone_sizes_setting(gp_graph_of(call), &sizes)};
    for (int port = LOG_LENGTH; port < SUM_PARAMETERS; port++)
        arguments[port] = gp_port(call, port);
    return gp_apply(gp_graph_of(call), &SUMS[kernel], arguments, SUM_PARAMETERS);
}

static void sum_gradient(gp_call *call) {
    const bool projects = gp_op_of(call)->variant == CONE_PROJECT;
    gp_value *cotangent = gp_cotangent(call, 0);
    gp_value *volume = projects ? gp_port(call, DATA) : cotangent;
    gp_value *views = projects ? cotangent : gp_port(call, DATA);
    if (gp_wanted(call, DATA))
        gp_set_gradient(call, DATA, 0, sum_like(call, projects ? CONE_BACKPROJECT : CONE_PROJECT, cotangent, 0, 0));
    for (int port = LOG_LENGTH; port < SUM_PARAMETERS; port++) {
        const int derivative = port == LOG_LENGTH ? 0 : 1 << (port - CROSSINGS) % 2;
        const bool is_flat = cone_sizes_of(call, SIZES).derivative & derivative; /* a sample is linear along an axis */
        if (gp_wanted(call, port) && !is_flat)
            gp_set_gradient(call, port, 0,
                            gp_multiply(views, sum_like(call, CONE_PROJECT, volume, derivative, port >= SLOPES)));
    }
}

#define OF_RAYS(name)                                                                                                  \
    { name, "", .differentiable = true }

static const gp_parameter SUM_PORTS[] = {OF_RAYS("data"),       {"geometry", ""},      {"sizes", "", GP_INTEGERS},
                                         OF_RAYS("log_length"), OF_RAYS("crossing_0"), OF_RAYS("crossing_1"),
                                         OF_RAYS("slope_0"),    OF_RAYS("slope_1"),    {0}};

static const gp_op SUMS[] = {
    {"project_cone", .parameters = SUM_PORTS, .variant = CONE_PROJECT, .build = build_sum, .gradient = sum_gradient},
    {"backproject_cone", .parameters = SUM_PORTS, .variant = CONE_BACKPROJECT, .build = build_sum,
     .gradient = sum_gradient}};

/* ---- The rays' numbers, in float64 ---- */

/* [A, 1, 1]: of one of the geometry's four vectors, along an axis of the volume. */
static gp_value *component(gp_value *geometry, int vector, int axis) {
    gp_value *numbers = gp_cast(slice_at(geometry, 1, 3 * vector + 2 - axis), GP_FLOAT64);
    numbers = RESHAPED(numbers, gp_type_of(geometry)->shape[0], 1, 1);
    return axis == CONE_DOWN ? gp_unary(GP_NEGATIVE, numbers) : numbers;
}

static gp_value *from_middle(gp_graph *graph, int64_t length) {
    return gp_with_number(GP_SUBTRACT, arange_of(graph, GP_FLOAT64, length), (double)(length - 1) / 2);
}

/* Puts a vector in the order of each ray's axes. */
static void turn_to_rays(gp_value **vector, gp_value *main_axes) {
    gp_value *is_steep = gp_with_integer(GP_EQUAL, main_axes, CONE_SLICES);
    gp_value *runs_down = gp_with_integer(GP_EQUAL, main_axes, CONE_DOWN);
    gp_value *slices = vector[CONE_SLICES];
    gp_value *down = vector[CONE_DOWN];
    gp_value *across = vector[CONE_ACROSS];
    vector[0] = gp_where(is_steep, slices, gp_where(runs_down, down, across));
    vector[1] = gp_where(runs_down, across, down);
    vector[2] = gp_where(is_steep, across, slices);
}

static gp_value *sum_along_rays(ConeKernel kernel, const ConeArgs *sizes, gp_value *data, gp_value *geometry) {
    gp_graph *graph = gp_owner(data);
    gp_value *arguments[SUM_PARAMETERS] = {data, gp_detach(geometry), cone_sizes_setting(graph, sizes)};
    gp_value *main_axes = cone_kernel(CONE_MAIN_AXES, sizes, NULL, arguments[GEOMETRY]);
    gp_value *columns = from_middle(graph, sizes->columns);
    gp_value *rows = RESHAPED(from_middle(graph, sizes->rows), sizes->rows, 1);
    gp_value *source[3];
    gp_value *direction[3];
    for (int axis = 0; axis < 3; axis++) {
        source[axis] = component(geometry, 0, axis);
        direction[axis] = gp_add(gp_add(gp_subtract(component(geometry, 1, axis), source[axis]),
                                        gp_multiply(columns, component(geometry, 2, axis))),
                                 gp_multiply(rows, component(geometry, 3, axis)));
    }
    turn_to_rays(source, main_axes);
    turn_to_rays(direction, main_axes);
    for (int k = 0; k < 2; k++) {
        arguments[SLOPES + k] = gp_divide(direction[k + 1], direction[0]);
        arguments[CROSSINGS + k] = gp_subtract(source[k + 1], gp_multiply(arguments[SLOPES + k], source[0]));
    }
    gp_value *slant = gp_add(square_of(arguments[SLOPES]), square_of(arguments[SLOPES + 1]));
    arguments[LOG_LENGTH] = gp_with_number(GP_MULTIPLY, gp_unary(GP_LOG1P, slant), 0.5);
    return gp_apply(graph, &SUMS[kernel], arguments, SUM_PARAMETERS);
}

/* ---- The ops ---- */

static void check_sizes(const gp_call *call, const ConeArgs *sizes) {
    gp_graph *graph = gp_graph_of(call);
    expect_rows(call, GEOMETRY, sizes->views, 12);
    if (sizes->views == 0 || sizes->views > MOST_VIEWS)
        gp_fail(graph, "'geometry' must have from 1 to 2^20 views, not %" PRId64, sizes->views);
    const int64_t longest = greater(greater(sizes->sides[0], sizes->sides[1]),
                                    greater(sizes->sides[2], greater(sizes->rows, sizes->columns)));
    if (longest > LONGEST_SIDE)
        gp_fail(graph, "the volume and the detector may be at most %d a side", LONGEST_SIDE);
    if (gp_op_of(call)->variant != CONE_FDK && cone_packed_voxels(sizes) > UINT32_MAX)
        gp_fail(graph, "the volume may have at most 2^32 voxels, with %d more on each side", CONE_VOLUME_BORDER);
}

static void build_project(gp_call *call) {
    const int64_t *sides = stack_shape(call, DATA, "[Z, Y, X]");
    const ConeArgs sizes = {{sides[0], sides[1], sides[2]},
                            expect_rows(call, GEOMETRY, ANY_LENGTH, 12),
                            gp_integer_setting(call, ROWS),
                            gp_integer_setting(call, COLUMNS)};
    check_sizes(call, &sizes);
    gp_set_result(call, 0, sum_along_rays(CONE_PROJECT, &sizes, gp_port(call, DATA), gp_port(call, GEOMETRY)));
}

static void build_backproject(gp_call *call) {
    const int64_t *views = stack_shape(call, DATA, "[A, rows, columns]");
    if (gp_count(call, SHAPE) != 3)
        gp_fail(gp_graph_of(call), "'shape' must be [Z, Y, X]");
    const int64_t *sides = gp_integers_setting(call, SHAPE);
    const ConeArgs sizes = {{sides[0], sides[1], sides[2]}, views[0], views[1], views[2]};
    const ConeKernel kernel = (ConeKernel)gp_op_of(call)->variant;
    check_sizes(call, &sizes);
    gp_set_result(call, 0,
                  (kernel == CONE_FDK ? cone_kernel : sum_along_rays)(kernel, &sizes, gp_port(call, DATA),
                                                                      gp_port(call, GEOMETRY)));
}

#define EXAMPLE_GEOMETRY                                                                                               \
    "geometry=normal(0, 0.1, [3, 12]) + [[0, -20, 0, 0, 9, 0, 1, 0, 0, 0, 0, 1], [15, 14, 2, -7, -6, 0, 1, -1, 0, 0, " \
    "0, 1], "                                                                                                          \
    "[3, 2, 19, 0, 0, -9, 1, 0, 0, 0, 1, 0]]"
#define LENGTH(name, help, kind)                                                                                       \
    { name, help, kind, .min = 1, .max = INFINITY }

const gp_op PROJECT_CONE = {
    .name = "project_cone",
    .help =
        "Cone-beam projections along any trajectory, by Joseph's method. Voxel (k, i, j) is at x = j - (X - 1) / 2, "
        "y = (Y - 1) / 2 - i and z = k - (Z - 1) / 2. The whole volume must lie in front of each source.",
    .examples = {"project_cone(volume=normal(size=[4, 5, 6]), " EXAMPLE_GEOMETRY ", rows=5, columns=7)"},
    .parameters =
        (const gp_parameter[]){
            [DATA] = {"volume", "[Z, Y, X]", DIFFERENTIABLE_FLOATS},
            [GEOMETRY] = {"geometry",
                          "[A, 12]: the source, the detector's middle, a column's step and a row's step, each as "
                          "(x, y, z) in voxels; as ASTRA's cone_vec",
                          DIFFERENTIABLE_FLOATS},
            [ROWS] = LENGTH("rows", "of the detector", GP_INTEGER),
            [COLUMNS] = LENGTH("columns", "likewise", GP_INTEGER),
            {0}},
    .outputs = (const gp_output[]){{"projections", "[A, rows, columns]"}, {0}},
    .build = build_project,
};

#define BACKPROJECTION(with_gradients)                                                                                 \
    (const gp_parameter[]) {                                                                                           \
        [DATA] = {"projections", "[A, rows, columns]", .accepts = GP_FLOATS, .differentiable = (with_gradients)},      \
        [GEOMETRY] = {"geometry", "[A, 12], as for project_cone", .accepts = GP_FLOATS,                                \
                      .differentiable = (with_gradients)},                                                             \
        [SHAPE] = LENGTH("shape", "[Z, Y, X]", GP_INTEGERS), {                                                         \
            0                                                                                                          \
        }                                                                                                              \
    }

static const gp_output VOLUME[] = {{"volume", "[Z, Y, X]"}, {0}};

const gp_op BACKPROJECT_CONE = {
    .name = "backproject_cone",
    .help = "The exact transpose of project_cone.",
    .examples = {"backproject_cone(projections=normal(size=[3, 5, 7]), " EXAMPLE_GEOMETRY ", shape=[4, 5, 6])"},
    .parameters = BACKPROJECTION(true),
    .outputs = VOLUME,
    .variant = CONE_BACKPROJECT,
    .build = build_backproject,
};

const gp_op BACKPROJECT_FDK = {
    .name = "backproject_fdk",
    .help = "The back-projection of Feldkamp, Davis and Kress (1984), for views from fdk_filter. Each voxel sums the "
            "views where it lands, interpolated bilinearly, times the square of its magnification. The first and the "
            "last row also stand for what lies beyond them.",
    .examples = {"backproject_fdk(projections=normal(size=[3, 5, 7]), " EXAMPLE_GEOMETRY ", shape=[4, 5, 6])"},
    .parameters = BACKPROJECTION(false),
    .outputs = VOLUME,
    .variant = CONE_FDK,
    .build = build_backproject,
};
