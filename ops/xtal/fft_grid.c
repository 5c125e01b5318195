#include "xtal/arguments.h"

enum { CELL, SPACING, SYMOPS };

static bool takes_shifts(int64_t n, const int64_t *symops, int64_t operators, const bool tied[3]) {
    bool whole = true;
    for (int64_t row = 0; row < 3 * operators; row++)
        whole &= !tied[row % 3] || n * symops[4 * row + 3] % SYMOP_STEPS == 0;
    return whole;
}

/* Axes that an operator exchanges need equal lengths. */
static void tie_axes(const int64_t *symops, int64_t operators, int axis, bool tied[3]) {
    tied[axis] = true;
    for (int pass = 0; pass < 2; pass++)
        for (int64_t row = 0; row < 3 * operators; row++)
            for (int column = 0; column < 3; column++)
                if (symops[4 * row + column] && (tied[row % 3] || tied[column]))
                    tied[row % 3] = tied[column] = true;
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    expect_cell(call, CELL);
    const double *edges = gp_reals_setting(call, CELL), spacing = gp_real_setting(call, SPACING);
    const int64_t operators = gp_given(call, SYMOPS) ? expect_symops(call, SYMOPS) : 0;
    const int64_t *symops = operators ? gp_known(gp_port(call, SYMOPS)) : NULL;
    int64_t grid[3];
    for (int axis = 0; axis < 3; axis++) {
        bool tied[3] = {false};
        tie_axes(symops, operators, axis, tied);
        double least = fmax(fmax(tied[0] * edges[0], tied[1] * edges[1]), tied[2] * edges[2]) / spacing;
        if (!(least > 0 && least <= LONGEST_GRID))
            gp_fail(graph, "a spacing of %g would take %g voxels along %c; the limit is %d", spacing, least,
                    "abc"[axis], LONGEST_GRID);
        grid[axis] = 2 * (int64_t)ceil(least / 2 * (1 - 1e-7));
        while (!is_smooth(grid[axis], 5) || !takes_shifts(grid[axis], symops, operators, tied))
            grid[axis] += 2;
    }
    gp_set_result(call, 0, gp_integers(graph, grid, 3));
}

const gp_op FFT_GRID = {
    .name = "fft_grid",
    .help = "The smallest grid for a cell whose lengths are even, and have no prime factor beyond 5.",
    .examples = {"fft_grid(" EXAMPLE_CELL ", spacing=0.6)"},
    .parameters =
        (const gp_parameter[]){
            [CELL] = {"cell", CELL_HELP, GP_REALS, .positional = true},
            [SPACING] = {"spacing", "the most between voxels along an edge, in angstroms", GP_REAL, .positional = true},
            [SYMOPS] = {"symops", "[S, 3, 4]: operators that must map the grid onto itself", .optional = true,
                        .accepts = GP_INDICES, .constant = true},
            {0}},
    .outputs = (const gp_output[]){{"grid", "[3]"}, {0}},
    .build = build,
};
