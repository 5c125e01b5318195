/* One kernel gives every restraint's energy, and its slope at each of its atoms; `take` gathers the atoms, and its
 * gradient adds the slopes up in a fixed order. A second kernel gives the slopes' derivatives along a direction. */
#include "xtal/arguments.h"
#include "xtal/geometry.h"

/* ---- The kernels ---- */

enum { POSITIONS, SLOT_STARTS, OWNERS, XFORM, FIRST_TABLE, DIRECTION = FIRST_TABLE + RESTRAINT_KINDS };
enum { ENERGIES, SLOPES_OF_SLOTS };

static GeometryArgs tables_of(const gp_call *call) {
    GeometryArgs args = {.slot_starts = gp_port_data(call, SLOT_STARTS, 0),
                         .contact_xform = gp_port_data(call, XFORM, 0),
                         .positions = gp_port_data(call, POSITIONS, 0)};
    for (int kind = 0; kind < RESTRAINT_KINDS; kind++) {
        args.parameters[kind] = gp_port_data(call, FIRST_TABLE + kind, 0);
        args.first[kind + 1] =
            args.first[kind] + (gp_given(call, FIRST_TABLE + kind) ? port_type(call, FIRST_TABLE + kind)->shape[0] : 0);
    }
    return args;
}

#define TABLE_PORTS                                                                                                    \
    {"slot_starts", "", .accepts = GP_INDICES}, {"owners", ""}, OPTIONAL_FLOATS("contact_xform"),                      \
        OPTIONAL_FLOATS("bond_param"), OPTIONAL_FLOATS("angle_param"), OPTIONAL_FLOATS("torsion_param"),               \
        OPTIONAL_FLOATS("chiral_param"), OPTIONAL_FLOATS("plane_sigma"), OPTIONAL_FLOATS("contact_param")

static const gp_op RESTRAINT_CURVATURES;

static gp_value *curvatures_along(const gp_call *call, gp_value *direction) {
    gp_value *arguments[DIRECTION + 1] = {[DIRECTION] = direction};
    for (int port = 0; port < DIRECTION; port++)
        arguments[port] = gp_port(call, port);
    return gp_apply(gp_graph_of(call), &RESTRAINT_CURVATURES, arguments, DIRECTION + 1);
}

static void build_curvatures(gp_call *call) {
    gp_set_type(call, 0, port_type(call, POSITIONS));
}

static void find_curvatures(gp_call *call) {
    GeometryArgs args = tables_of(call);
    args.direction = gp_port_data(call, DIRECTION, 0);
    args.slopes = gp_output_data(call, 0);
    geometry_curvature(gp_stream_of(call), port_type(call, POSITIONS)->dtype, &args);
}

/* A Hessian is symmetric. */
static void gradient_of_curvatures(gp_call *call) {
    gp_set_gradient(call, DIRECTION, 0, curvatures_along(call, gp_cotangent(call, 0)));
}

static const gp_op RESTRAINT_CURVATURES = {
    .name = "geometry_restraints",
    .parameters =
        (const gp_parameter[]){{"positions", ""}, TABLE_PORTS, {"direction", "", .differentiable = true}, {0}},
    .build = build_curvatures,
    .gradient = gradient_of_curvatures,
    .forward = find_curvatures,
};

static void build_energies(gp_call *call) {
    const gp_type *positions = port_type(call, POSITIONS);
    gp_set_type(call, ENERGIES, &(gp_type){positions->dtype, 1, {port_type(call, SLOT_STARTS)->shape[0] - 1}});
    gp_set_type(call, SLOPES_OF_SLOTS, positions);
}

static void find_energies(gp_call *call) {
    GeometryArgs args = tables_of(call);
    args.energies = gp_output_data(call, ENERGIES);
    args.slopes = gp_output_data(call, SLOPES_OF_SLOTS);
    geometry(gp_stream_of(call), port_type(call, POSITIONS)->dtype, &args);
}

static void gradient_of_energies(gp_call *call) {
    gp_value *weights = GP_APPLY(gp_graph_of(call), gp_find_op(gp_graph_of(call), "take"), gp_cotangent(call, ENERGIES),
                                 gp_port(call, OWNERS));
    gp_value *sum = gp_multiply(weights, gp_result(call, SLOPES_OF_SLOTS));
    if (gp_cotangent(call, SLOPES_OF_SLOTS))
        sum = gp_add(sum, curvatures_along(call, gp_cotangent(call, SLOPES_OF_SLOTS)));
    gp_set_gradient(call, POSITIONS, 0, sum);
}

static const gp_op RESTRAINT_ENERGIES = {
    .name = "geometry_restraints",
    .parameters = (const gp_parameter[]){{"positions", "", .differentiable = true}, TABLE_PORTS, {0}},
    .outputs = (const gp_output[]){{"energies", ""}, {"slopes", "", .hidden = true}, {0}},
    .build = build_energies,
    .gradient = gradient_of_energies,
    .forward = find_energies,
};

/* ---- The op ---- */

enum { XYZ, PLANE_OFFSETS = 10, CONTACT_XFORM = 14 };

static const struct {
    int atoms, parameters; /* ports */
    int arity;             /* 0 for any */
} KINDS[RESTRAINT_KINDS] = {[BOND] = {1, 2, 2},   [ANGLE] = {3, 4, 3},  [TORSION] = {5, 6, 4},
                            [CHIRAL] = {7, 8, 4}, [PLANE] = {9, 11, 0}, [CONTACT] = {12, 13, 2}};

typedef struct {
    TableBuilder atoms, owners, starts;
    int32_t restraints, slots;
} Slots;

static void expect_together(const gp_call *call, int a, int b) {
    if (gp_given(call, a) != gp_given(call, b))
        gp_fail(gp_graph_of(call), "'%s' and '%s' must be given together", port_name(call, a), port_name(call, b));
}

/* Returns how many restraints it added. */
static int64_t add_kind(const gp_call *call, int kind, Slots *slots) {
    const int port = KINDS[kind].atoms, arity = KINDS[kind].arity;
    expect_together(call, port, KINDS[kind].parameters);
    expect_together(call, port, kind == PLANE ? PLANE_OFFSETS : port);
    if (!gp_given(call, port))
        return 0;
    const int64_t rows = expect_rows(call, port, ANY_LENGTH, arity);
    const int64_t count = arity ? rows : expect_offsets(call, PLANE_OFFSETS, rows);
    expect_rows(call, KINDS[kind].parameters, count, arity ? restraint_parameters(kind) : 0);
    if (slots->slots + 4 * rows + count > INT32_MAX)
        gp_fail(gp_graph_of(call), "the restraints are beyond the limit of 2^31 atoms in all");
    const int64_t *atoms = expect_indices(call, port, port_type(call, XYZ)->shape[0]);
    const int64_t *offsets = arity ? NULL : gp_known(gp_port(call, PLANE_OFFSETS));
    for (int64_t r = 0; r < count; r++, slots->restraints++) {
        for (int64_t size = arity ? arity : offsets[r + 1] - offsets[r]; size > 0; size--, slots->slots++) {
            APPEND(&slots->atoms, int32_t, (int32_t)*atoms);
            atoms++;
            APPEND(&slots->owners, int32_t, slots->restraints);
        }
        APPEND(&slots->starts, int32_t, slots->slots);
    }
    return count;
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    expect_rows(call, XYZ, ANY_LENGTH, 3);
    Slots slots = {{graph}, {graph}, {graph}};
    APPEND(&slots.starts, int32_t, 0);
    int64_t counts[RESTRAINT_KINDS];
    gp_value *arguments[FIRST_TABLE + RESTRAINT_KINDS];
    for (int kind = 0; kind < RESTRAINT_KINDS; kind++) {
        counts[kind] = add_kind(call, kind, &slots);
        arguments[FIRST_TABLE + kind] = gp_port(call, KINDS[kind].parameters);
    }
    expect_shape(call, CONTACT_XFORM, 3, (int64_t[]){counts[CONTACT], 3, 4});
    arguments[POSITIONS] = GP_APPLY(graph, gp_find_op(graph, "take"), gp_port(call, XYZ),
                                    table_integers(&slots.atoms, 0), gp_integer(graph, 0));
    arguments[SLOT_STARTS] = table_integers(&slots.starts, 0);
    arguments[OWNERS] = table_integers(&slots.owners, 1);
    arguments[XFORM] = gp_port(call, CONTACT_XFORM);
    gp_value *energies = gp_apply(graph, &RESTRAINT_ENERGIES, arguments, FIRST_TABLE + RESTRAINT_KINDS);

    gp_value *places = gp_positions(graph, &(gp_type){GP_INT32, 1, {RESTRAINT_KINDS}}, 0), *parts = gp_number(graph, 0);
    for (int64_t kind = 0, first = 0; kind < RESTRAINT_KINDS; first += counts[kind++])
        parts = gp_where(gp_with_integer(GP_EQUAL, places, kind), sum_of(gp_slice(energies, 0, first, 1, counts[kind])),
                         parts);
    gp_set_result(call, 0, sum_of(energies));
    gp_set_result(call, 1, parts);
}

#define ATOMS(name, help)                                                                                              \
    { name, help, .optional = true, .accepts = GP_INDICES, .constant = true }
#define NUMBERS(name, help)                                                                                            \
    { name, help, .optional = true, .accepts = GP_FLOATS }

const gp_op GEOMETRY_RESTRAINTS = {
    .name = "geometry_restraints",
    .help = "Half the sum of ((value - ideal) / sigma)^2 over geometric restraints, in angstroms and degrees. "
            "restraint_tables and contacts make its tables; any kind may be left out.",
    .examples = {"geometry_restraints(xyz=normal(size=[6, 3]), bond=[[0, 1]], bond_param=[[1.5, 1]], "
                 "angle=[[0, 1, 2]], angle_param=[[109, 30]], torsion=[[0, 1, 2, 3]], torsion_param=[[60, 30, 3]], "
                 "chiral=[[1, 0, 2, 4], [2, 1, 3, 5]], chiral_param=[[2.5, 1, 0], [2.5, 1, 1]], plane=[0, 1, 2, 3, 5], "
                 "plane_offsets=[0, 5], plane_sigma=[0.5], contact=[[0, 5]], contact_param=[[9, 2]], "
                 "contact_xform=[[[0, 1, 0, 1], [0, 0, 1, 0], [1, 0, 0, 0]]])"},
    .parameters =
        (const gp_parameter[]){
            {"xyz", "[N, 3]", DIFFERENTIABLE_FLOATS},
            ATOMS("bond", "[K, 2]: atoms"),
            NUMBERS("bond_param", "[K, 2]: ideal, sigma"),
            ATOMS("angle", "[K, 3], with the vertex in the middle"),
            NUMBERS("angle_param", "[K, 2]: ideal, sigma"),
            ATOMS("torsion", "[K, 4]"),
            NUMBERS("torsion_param", "[K, 3]: ideal, sigma, and the number of minima in a turn"),
            ATOMS("chiral", "[K, 4]: the centre first. The value is the triple product of the vectors from it"),
            NUMBERS("chiral_param", "[K, 3]: ideal, sigma, and 1 if either hand will do"),
            ATOMS("plane", "the atoms of all planes. The value is each one's distance from the best plane"),
            ATOMS("plane_offsets", "[K + 1]: where each plane's atoms begin"),
            NUMBERS("plane_sigma", "[K]"),
            ATOMS("contact",
                  "[K, 2]. A distance counts only if it is below the ideal; or either way, if that is negated"),
            NUMBERS("contact_param", "[K, 2]: ideal, sigma"),
            NUMBERS("contact_xform", "[K, 3, 4]: a Cartesian rotation and shift of the second atom"),
            {0}},
    .outputs = (const gp_output[]){{"loss", "a scalar"}, {"terms", "[6]: its parts, in the order of the ports"}, {0}},
    .build = build,
};
