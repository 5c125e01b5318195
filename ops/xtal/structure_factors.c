#include "xtal/transform.h"

enum { DENSITY, DENSITY_IMAG, HKL, SYMOPS, CELL, BLUR };

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const gp_type *type = port_type(call, DENSITY);
    const int64_t *grid = expect_density(call, DENSITY), count = expect_hkl(call, HKL);
    const Cell cell = expect_cell(call, CELL);
    expect_shape(call, DENSITY_IMAG, type->rank, type->shape);
    expect_symops(call, SYMOPS);

    gp_value *hkl = gp_port(call, HKL), *symops = gp_port(call, SYMOPS);
    gp_value *f = transform_to_reflections(gp_port(call, DENSITY), hkl, symops);
    if (gp_given(call, DENSITY_IMAG)) {
        gp_value *other = transform_to_reflections(gp_port(call, DENSITY_IMAG), hkl, symops);
        f = gp_complex(gp_subtract(gp_real(f), gp_imag(other)), gp_add(gp_imag(f), gp_real(other)));
    }
    const int64_t *indices = gp_known(hkl);
    double *scale = gp_allocate(graph, (size_t)count * sizeof *scale);
    for (int64_t r = 0; r < count; r++)
        scale[r] = cell.volume / (double)(grid[0] * grid[1] * grid[2]) *
                   exp(gp_real_setting(call, BLUR) * cell_inverse_d_squared(&cell, indices + 3 * r) / 4);
    gp_set_result(call, 0, gp_multiply(f, reals_literal(graph, type->dtype, scale, count, 0)));
}

const gp_op STRUCTURE_FACTORS = {
    .name = "structure_factors",
    .help = "The structure factors of a density and its symmetry copies: the integral over the cell of density "
            "exp(2 pi i h . (R x + t)), summed over the operators.",
    .examples =
        {"structure_factors(density=normal(size=[2, 5, 6, 7]), density_imag=normal(size=[2, 5, 6, 7]), " EXAMPLE_HKL
         ", " EXAMPLE_SYMOPS ", " EXAMPLE_CELL ", blur=3)"},
    .parameters =
        (const gp_parameter[]){
            [DENSITY] = DENSITY_PORT,
            [DENSITY_IMAG] = {"density_imag", "its imaginary part: a splat with f'' as the only term", .optional = true,
                              DIFFERENTIABLE_FLOATS},
            [HKL] = HKL_PORT,
            [SYMOPS] = SYMOPS_PORT,
            [CELL] = CELL_SETTING,
            [BLUR] = {"blur", "the B that splat added, which is taken out again", GP_REAL, .preset = "0"},
            {0}},
    .outputs = (const gp_output[]){{"f", "[H] or [M, H], complex"}, {0}},
    .build = build,
};
