#include "xtal/symmetrize.h"
#include "xtal/arguments.h"

enum { DENSITY, SYMOPS };

/* ---- The kernel, whose second port holds the operators in voxels, then their inverses ---- */

static const gp_op ADD_IMAGES;

static void build_images(gp_call *call) {
    gp_set_type(call, 0, port_type(call, DENSITY));
}

static void forward(gp_call *call) {
    const gp_type *type = port_type(call, DENSITY);
    const int64_t *n = type->shape + type->rank - 3;
    const SymmetrizeArgs args = {gp_size(type) / (n[0] * n[1] * n[2]), {n[0], n[1], n[2]},
                                 port_type(call, SYMOPS)->shape[1],    gp_port_data(call, SYMOPS, 0),
                                 gp_port_data(call, DENSITY, 0),       gp_output_data(call, 0)};
    symmetrize(gp_stream_of(call), type->dtype, &args);
}

static void gradient(gp_call *call) {
    gp_value *inverses_first = gp_slice(gp_port(call, SYMOPS), 0, 1, -1, 2);
    gp_set_gradient(call, DENSITY, 0, GP_APPLY(gp_graph_of(call), &ADD_IMAGES, gp_cotangent(call, 0), inverses_first));
}

static const gp_op ADD_IMAGES = {
    .name = "symmetrize",
    .parameters = (const gp_parameter[]){{"density", "", .differentiable = true}, {"maps", ""}, {0}},
    .build = build_images,
    .gradient = gradient,
    .forward = forward,
};

/* ---- The op ---- */

/* False unless the operator takes voxels to voxels. */
static bool in_voxels(const int64_t *symop, const int64_t grid[3], int32_t *map) {
    bool whole = true;
    for (int i = 0; i < SYMOP_SIZE; i++) {
        const int64_t scaled = symop[i] * grid[i / 4], steps = i % 4 == 3 ? SYMOP_STEPS : grid[i % 4];
        whole &= scaled % steps == 0;
        map[i] = (int32_t)wrapped(scaled / steps, grid[i / 4]);
    }
    return whole;
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const int64_t *grid = expect_density(call, DENSITY), operators = expect_symops(call, SYMOPS);
    const int64_t *symops = gp_known(gp_port(call, SYMOPS));
    int32_t *maps = gp_allocate(graph, 2 * (size_t)operators * SYMOP_SIZE * sizeof *maps);
    for (int64_t s = 0, inverse[SYMOP_SIZE]; s < operators; s++) {
        symop_invert(symops + s * SYMOP_SIZE, inverse);
        if (!in_voxels(symops + s * SYMOP_SIZE, grid, maps + s * SYMOP_SIZE) ||
            !in_voxels(inverse, grid, maps + (operators + s) * SYMOP_SIZE))
            gp_fail(graph,
                    "symops[%" PRId64
                    "] does not map a grid of shape %s onto itself; fft_grid with 'symops' gives one that it does",
                    s, gp_shape_text(gp_port(call, DENSITY)));
    }
    gp_value *table = gp_literal(graph, &(gp_type){GP_INT32, 3, {2, operators, SYMOP_SIZE}}, maps);
    gp_set_result(call, 0, GP_APPLY(graph, &ADD_IMAGES, gp_port(call, DENSITY), table));
}

const gp_op SYMMETRIZE = {
    .name = "symmetrize",
    .help = "The sum of a density's symmetry copies, density(R x + t). The operators must map the grid onto itself.",
    .examples = {"symmetrize(density=normal(size=[2, 5, 6, 7]), " EXAMPLE_SYMOPS ")"},
    .parameters = (const gp_parameter[]){[DENSITY] = DENSITY_PORT, [SYMOPS] = SYMOPS_PORT, {0}},
    .outputs = (const gp_output[]){{"density", "of the same shape"}, {0}},
    .build = build,
};
