/* `kplanes`, and the private op that takes its place before a linear layer. */
#include "kplanes/kplanes.h"
#include "kplanes/family.h"

enum { POINTS, ROTATIONS, PLANES, WEIGHTS = PLANES, WEIGHTED_PLANES };
enum { LONGEST_SIDE = 1 << 20 };

static bool is_weighted(const gp_call *call) {
    return gp_op_of(call) != &KPLANES;
}

static int planes_port(const gp_call *call) {
    return is_weighted(call) ? WEIGHTED_PLANES : PLANES;
}

static gp_dtype dtype_of(const gp_call *call) {
    return port_type(call, POINTS)->dtype;
}

static int64_t length_of(const gp_call *call, int port) {
    return port_type(call, port)->shape[0];
}

static void check_planes(const gp_call *call, int scale, int64_t rotations) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *planes = gp_port_at(call, PLANES, scale), *first = gp_port(call, PLANES);
    const gp_type *type = gp_type_of(planes);
    if (type->rank != 4 || type->shape[0] != 3 * rotations || gp_size(type) == 0)
        gp_fail(graph, "'planes_%d' must have shape [%" PRId64 ", H, W, C], three planes for each rotation, not %s",
                scale, 3 * rotations, gp_shape_text(planes));
    if (type->shape[3] != gp_type_of(first)->shape[3])
        gp_fail(graph,
                "'planes_%d' has shape %s, but needs as many channels (the last axis) as 'planes_0', of shape %s",
                scale, gp_shape_text(planes), gp_shape_text(first));
    if (type->shape[1] > LONGEST_SIDE || type->shape[2] > LONGEST_SIDE ||
        gp_size(type) / type->shape[0] > (1 << 30) / gp_dtype_size(type->dtype))
        gp_fail(graph, "'planes_%d' has shape %s, but one plane may have at most 2^20 nodes a side and 1 GiB", scale,
                gp_shape_text(planes));
}

static void decompose(gp_call *call) {
    gp_value *result = kplanes_formula(call, gp_port(call, POINTS), gp_port(call, ROTATIONS), planes_port(call));
    if (is_weighted(call))
        result = gp_reduce(GP_SUM, gp_multiply(result, gp_port(call, WEIGHTS)), 1U << 1, true);
    gp_set_result(call, 0, result);
}

static void declare_result(gp_call *call, int64_t columns) {
    gp_set_decomposition(call, decompose);
    gp_type type = {dtype_of(call), 2, {length_of(call, POINTS), columns}};
    if (gp_size(&type) == 0)
        gp_set_result(call, 0, gp_full(gp_graph_of(call), &type, 0));
    else
        gp_set_type(call, 0, &type);
}

static void build(gp_call *call) {
    expect_rows(call, POINTS, ANY_LENGTH, 3);
    const gp_type *rotations = port_type(call, ROTATIONS);
    if (rotations->rank != 3 || rotations->shape[0] == 0 || rotations->shape[1] != 3 || rotations->shape[2] != 3)
        gp_fail(gp_graph_of(call), "'rotations' must have shape [T, 3, 3], not %s; quaternion(q) makes them",
                gp_shape_text(gp_port(call, ROTATIONS)));
    for (int scale = 0; scale < gp_count(call, PLANES); scale++)
        check_planes(call, scale, rotations->shape[0]);
    declare_result(call, gp_count(call, PLANES) * rotations->shape[0] * port_type(call, PLANES)->shape[3]);
}

/* The kernels take a few rotations of one scale at a time, which bounds their workspace. */
typedef struct {
    int scale;
    int64_t rotation; /* the first */
    KplanesArgs args; /* sizes alone */
} Part;

static int64_t parts_a_scale(const gp_call *call) {
    return divide_up(length_of(call, ROTATIONS), KPLANES_PART_ROTATIONS);
}

static int64_t part_count(const gp_call *call) {
    return gp_count(call, planes_port(call)) * parts_a_scale(call);
}

static Part part_at(const gp_call *call, int64_t index) {
    Part part = {(int)(index / parts_a_scale(call)), index % parts_a_scale(call) * KPLANES_PART_ROTATIONS};
    const int64_t *shape = gp_type_of(gp_port_at(call, planes_port(call), part.scale))->shape;
    int64_t rotations = length_of(call, ROTATIONS);
    part.args = (KplanesArgs){.count = length_of(call, POINTS),
                              .rotation_count = lesser(rotations - part.rotation, KPLANES_PART_ROTATIONS),
                              .height = shape[1],
                              .width = shape[2],
                              .channels = shape[3],
                              .stride = gp_count(call, planes_port(call)) * rotations * shape[3],
                              .add_by_point = index > 0,
                              .add_by_rotation = part.scale > 0};
    return part;
}

static int64_t workspace(gp_call *call) {
    KplanesNeeds needs = {gp_is_backward(call), is_weighted(call), gp_wanted(call, planes_port(call)),
                          is_weighted(call) && gp_wanted(call, WEIGHTS),
                          gp_wanted(call, POINTS) || gp_wanted(call, ROTATIONS)};
    int64_t bytes = 0;
    for (int64_t index = 0; index < part_count(call); index++) {
        Part part = part_at(call, index);
        bytes = greater(
            bytes, kplanes_layout(gp_stream_of(call)->backend, gp_dtype_size(dtype_of(call)), &part.args, needs).bytes);
    }
    return bytes;
}

static void *element(const gp_call *call, const void *data, int64_t index) {
    return data ? (char *)data + index * gp_dtype_size(dtype_of(call)) : NULL;
}

static KplanesArgs arguments(const gp_call *call, Part part) {
    KplanesArgs k = part.args;
    int64_t feature = (part.scale * length_of(call, ROTATIONS) + part.rotation) * k.channels;
    int64_t plane = 3 * part.rotation * k.height * k.width * k.channels;
    k.points = gp_port_data(call, POINTS, 0);
    k.point_gradient = gp_gradient_data(call, POINTS, 0);
    k.rotations = element(call, gp_port_data(call, ROTATIONS, 0), 9 * part.rotation);
    k.rotation_gradient = element(call, gp_gradient_data(call, ROTATIONS, 0), 9 * part.rotation);
    k.planes = element(call, gp_port_data(call, planes_port(call), part.scale), plane);
    k.plane_gradient = element(call, gp_gradient_data(call, planes_port(call), part.scale), plane);
    if (is_weighted(call)) {
        k.weights = element(call, gp_port_data(call, WEIGHTS, 0), feature);
        k.weight_gradient = element(call, gp_gradient_data(call, WEIGHTS, 0), feature);
    }
    k.result = element(call, gp_output_data(call, 0), is_weighted(call) ? 0 : feature);
    k.cotangent = element(call, gp_cotangent_data(call, 0), is_weighted(call) ? 0 : feature);
    k.workspace = gp_workspace(call);
    return k;
}

static void run(gp_call *call) {
    for (int64_t index = 0; index < part_count(call); index++) {
        KplanesArgs k = arguments(call, part_at(call, index));
        if (!k.cotangent)
            kplanes(gp_stream_of(call), dtype_of(call), &k);
        else if (k.plane_gradient || k.point_gradient || k.rotation_gradient || k.weight_gradient)
            kplanes_backward(gp_stream_of(call), dtype_of(call), &k);
    }
}

#define GEOMETRY                                                                                                       \
    [POINTS] = {"points", "[B, 3]; the planes span -1 to 1", DIFFERENTIABLE_FLOATS}, [ROTATIONS] = {                   \
                                                                                         "rotations",                  \
                                                                                         "[T, 3, 3]; any matrices",    \
                                                                                         DIFFERENTIABLE_FLOATS}

static const char BAD_POINT[] = "point {} is not finite";

const gp_op KPLANES = {
    .name = "kplanes",
    .help = "The features of a tilted K-Planes model. With r = rotations[t] @ point, planes 3t, 3t + 1 and 3t + 2 of a "
            "scale are read bilinearly at (column, row) = (r0, r1), (r2, r0) and (r1, r2), and the three reads are "
            "multiplied. A plane's first and last nodes are at -1 and 1; beyond them it keeps its edge's value.",
    .examples = {"kplanes(points=uniform(-1.2, 1.2, [40, 3]), rotations=normal(size=[2, 3, 3]) / 2, "
                 "planes_0=normal(size=[6, 3, 4, 4]), planes_1=normal(size=[6, 6, 5, 4]))"},
    .parameters = (const gp_parameter[]){GEOMETRY,
                                         [PLANES] = {"planes", "[3 T, H, W, C] for each scale, all with the same C",
                                                     GP_PORT_NUMBERED, DIFFERENTIABLE_FLOATS},
                                         {0}},
    .outputs = (const gp_output[]){{"features", "[B, scales T C], ordered by scale, rotation, channel"}, {0}},
    .build = build,
    .workspace = workspace,
    .forward = run,
    .backward = run,
    .fault = BAD_POINT,
};

static void build_weighted(gp_call *call) {
    declare_result(call, 1);
}

static const gp_op WEIGHTED_KPLANES = {
    .name = "weighted_kplanes",
    .parameters =
        (const gp_parameter[]){GEOMETRY,
                               [WEIGHTS] = {"weights", "[1, F]", DIFFERENTIABLE_FLOATS},
                               [WEIGHTED_PLANES] = {"planes", "for each scale", GP_PORT_LIST, DIFFERENTIABLE_FLOATS},
                               {0}},
    .build = build_weighted,
    .workspace = workspace,
    .forward = run,
    .backward = run,
    .fault = BAD_POINT,
};

gp_value *kplanes_times(const gp_call *kplanes, gp_value *weight) {
    gp_graph *graph = gp_graph_of(kplanes);
    int count = WEIGHTED_PLANES + gp_count(kplanes, PLANES);
    gp_value **ports = gp_allocate(graph, (size_t)count * sizeof(void *));
    ports[POINTS] = gp_port(kplanes, POINTS);
    ports[ROTATIONS] = gp_port(kplanes, ROTATIONS);
    ports[WEIGHTS] = weight;
    for (int i = WEIGHTED_PLANES; i < count; i++)
        ports[i] = gp_port_at(kplanes, PLANES, i - WEIGHTED_PLANES);
    return gp_apply(graph, &WEIGHTED_KPLANES, ports, count);
}
