#include "xtal/arguments.h"
#include "xtal/atoms.h"

enum { XYZ, SYMOPS, CELL, REACH };

/* The mean of the operators that take a point to within `reach` of itself, in fractional coordinates. Returns how many.
 */
static int site_mean(const Cell *cell, const int64_t *symops, int64_t operators, const double x[3], double reach,
                     double mean[SYMOP_SIZE]) {
    double sum[SYMOP_SIZE] = {0};
    int order = 0;
    for (const int64_t *symop = symops; symop < symops + operators * SYMOP_SIZE; symop += SYMOP_SIZE) {
        double image[3], lattice[3], step[3], r[3];
        symop_on_position(symop, x, image);
        for (int i = 0; i < 3; i++) {
            lattice[i] = round(image[i] - x[i]);
            step[i] = image[i] - x[i] - lattice[i];
        }
        multiply_upper(cell->to_cartesian, step, r);
        if (dot3(r, r) > reach * reach)
            continue;
        order++;
        for (int i = 0; i < SYMOP_SIZE; i++)
            sum[i] += i % 4 < 3 ? (double)symop[i] : (double)symop[i] / SYMOP_STEPS - lattice[i / 4];
    }
    for (int i = 0; i < SYMOP_SIZE; i++)
        mean[i] = sum[i] / fmax(order, 1);
    return order;
}

static void build(gp_call *call) {
    enum { PASSES = 3 }; /* about a six-fold axis, the far copies come within reach only as the point nears it */
    gp_graph *graph = gp_graph_of(call);
    const int64_t count = expect_rows(call, XYZ, ANY_LENGTH, 3), operators = expect_symops(call, SYMOPS);
    const Cell cell = expect_cell(call, CELL);
    const double *xyz = expect_finite(call, XYZ), reach = gp_real_setting(call, REACH);
    const int64_t *symops = gp_known(gp_port(call, SYMOPS));
    int32_t *orders = gp_allocate(graph, (size_t)count * sizeof *orders);
    double *projections = gp_allocate(graph, (size_t)count * SYMOP_SIZE * sizeof *projections);
    for (int64_t atom = 0; atom < count; atom++) {
        double x[3], mean[SYMOP_SIZE];
        multiply_upper(cell.to_fractional, xyz + 3 * atom, x);
        for (int pass = 0; pass < PASSES && (pass == 0 || orders[atom] > 1); pass++) {
            orders[atom] = site_mean(&cell, symops, operators, x, reach, mean);
            const double from[3] = {x[0], x[1], x[2]};
            for (int64_t i = 0; i < 3; i++)
                x[i] = dot3(mean + 4 * i, from) + mean[4 * i + 3];
        }
        cartesian_operator(&cell, mean, projections + atom * SYMOP_SIZE);
    }
    gp_set_result(call, 0, integers_literal(graph, orders, count, 0));
    gp_set_result(call, 1,
                  gp_reshape(reals_literal(graph, port_type(call, XYZ)->dtype, projections, count, SYMOP_SIZE), 3,
                             (int64_t[]){count, 3, 4}));
}

const gp_op SPECIAL_POSITIONS = {
    .name = "special_positions",
    .help = "The atoms that lie on a symmetry element, as they are within reach of their own copies.",
    .examples = {"special_positions(xyz=[[0.1, 2, 0], [1, 2, 3]], " EXAMPLE_SYMOPS ", " EXAMPLE_CELL ")"},
    .parameters = (const gp_parameter[]){[XYZ] = {"xyz", "[N, 3]", .accepts = GP_FLOATS, .constant = true},
                                         [SYMOPS] = SYMOPS_PORT,
                                         [CELL] = CELL_SETTING,
                                         [REACH] = {"reach", "in angstroms", GP_REAL, .preset = "0.3", .max = 2},
                                         {0}},
    .outputs = (const gp_output[]){{"order", "[N]: how many operators leave the atom in place"},
                                   {"projection", "[N, 3, 4]: the matrix and shift that put a point on that element"},
                                   {0}},
    .build = build,
};
