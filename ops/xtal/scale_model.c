#include "xtal/arguments.h"

enum { F_CALC, F_MASK, HKL, SCALE, CELL };
enum { LN_K, B, K_SOL = B + 6, B_SOL, SCALES };

/* [6, H]: what each element of B is multiplied by in s^T B s / 4. */
static gp_value *quadratic_terms(gp_call *call, int64_t count) {
    const Cell cell = expect_cell(call, CELL);
    const int64_t *hkl = gp_known(gp_port(call, HKL));
    double *terms = gp_allocate(gp_graph_of(call), 6 * (size_t)count * sizeof *terms), s[3];
    for (int64_t r = 0; r < count; r++) {
        cell_scattering_vector(&cell, hkl + 3 * r, s);
        for (int i = 0; i < 9; i++)
            terms[symmetric_place(i / 3, i % 3) * count + r] += s[i / 3] * s[i % 3] / 4;
    }
    return gp_reshape(reals_literal(gp_graph_of(call), port_type(call, SCALE)->dtype, terms, 6 * count, 0), 2,
                      (int64_t[]){6, count});
}

static gp_value *row_of(gp_value *x, int64_t row) {
    return gp_reshape(gp_slice(x, 0, row, 1, 1), gp_type_of(x)->rank - 1, gp_type_of(x)->shape + 1);
}

static void build(gp_call *call) {
    const int64_t count = expect_hkl(call, HKL);
    expect_rows(call, F_CALC, count, 0);
    expect_rows(call, F_MASK, count, 0);
    expect_rows(call, SCALE, SCALES, 0);
    gp_value *scale = gp_port(call, SCALE), *terms = quadratic_terms(call, count);
    gp_value *tensor = gp_reshape(gp_slice(scale, 0, B, 1, 6), 2, (int64_t[]){6, 1});
    gp_value *overall = gp_subtract(row_of(scale, LN_K), gp_reduce(GP_SUM, gp_multiply(tensor, terms), 1, false));
    gp_value *quarter_square = gp_reduce(GP_SUM, gp_slice(terms, 0, 0, 1, 3), 1, false);
    gp_value *falloff = gp_unary(GP_EXP, gp_unary(GP_NEGATIVE, gp_multiply(row_of(scale, B_SOL), quarter_square)));
    gp_value *solvent = gp_multiply(gp_multiply(row_of(scale, K_SOL), falloff), gp_port(call, F_MASK));
    gp_set_result(call, 0, gp_multiply(gp_unary(GP_EXP, overall), gp_add(gp_port(call, F_CALC), solvent)));
}

const gp_op SCALE_MODEL = {
    .name = "scale_model",
    .help = "Adds the bulk solvent, and scales to the data: k exp(-s^T B s / 4) (f_calc + k_sol exp(-b_sol s^2 / 4) "
            "f_mask).",
    .examples = {"scale_model(f_calc=expi(uniform(0, 6, [4])), f_mask=expi(uniform(0, 6, [4])), " EXAMPLE_HKL
                 ", scale=uniform(size=[9]), " EXAMPLE_CELL ")"},
    .parameters =
        (const gp_parameter[]){
            [F_CALC] = {"f_calc", "[H], of the atoms", .accepts = GP_COMPLEXES, .differentiable = true},
            [F_MASK] = {"f_mask", "[H], of the solvent mask", .accepts = GP_COMPLEXES, .differentiable = true},
            [HKL] = HKL_PORT,
            [SCALE] = {"scale", "[9]: ln k; B11, B22, B33, B12, B13, B23; k_sol; b_sol", DIFFERENTIABLE_FLOATS},
            [CELL] = CELL_SETTING,
            {0}},
    .outputs = (const gp_output[]){{"f_model", "[H], complex"}, {0}},
    .build = build,
};
