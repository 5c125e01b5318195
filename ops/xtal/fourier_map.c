#include "xtal/transform.h"

enum { F, HKL, SYMOPS, CELL, GRID };

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const int64_t count = expect_hkl(call, HKL), operators = expect_symops(call, SYMOPS);
    const Cell cell = expect_cell(call, CELL);
    expect_rows(call, F, count, 0);
    const int64_t *hkl = gp_known(gp_port(call, HKL)), *symops = gp_known(gp_port(call, SYMOPS));
    double *weight = gp_allocate(graph, (size_t)count * sizeof *weight);
    for (int64_t r = 0; r < count; r++) { /* so that each image and its Friedel mate count once */
        const ReflectionSymmetry own = reflection_symmetry(symops, operators, hkl + 3 * r);
        weight[r] = (own.centric ? 1 : 2) / (own.fixing * cell.volume);
    }
    gp_value *weights = reals_literal(graph, gp_real_dtype(port_type(call, F)->dtype), weight, count, 0);
    gp_set_result(call, 0,
                  transform_to_grid(gp_multiply(gp_port(call, F), weights), gp_port(call, HKL), gp_port(call, SYMOPS),
                                    expect_grid(call, GRID)));
}

const gp_op FOURIER_MAP = {
    .name = "fourier_map",
    .help = "The map of a whole cell from the coefficients of its unique reflections, in electrons per cubic "
            "angstrom if they are in electrons.",
    .examples = {"fourier_map(f=expi(uniform(0, 6, [4])), " EXAMPLE_HKL ", " EXAMPLE_SYMOPS ", " EXAMPLE_CELL
                 ", grid=[5, 6, 8])"},
    .parameters = (const gp_parameter[]){[F] = {"f", "[H]", .accepts = GP_COMPLEXES, .differentiable = true},
                                         [HKL] = HKL_PORT,
                                         [SYMOPS] = SYMOPS_PORT,
                                         [CELL] = CELL_SETTING,
                                         [GRID] = GRID_SETTING,
                                         {0}},
    .outputs = (const gp_output[]){{"density", "[nx, ny, nz]"}, {0}},
    .build = build,
};
