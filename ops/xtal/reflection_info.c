#include "xtal/arguments.h"

enum { HKL, SYMOPS, CELL };
enum { D, EPSILON, CENTRIC, ABSENT };

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const int64_t count = expect_hkl(call, HKL), operators = expect_symops(call, SYMOPS);
    const Cell cell = expect_cell(call, CELL);
    const int64_t *hkl = gp_known(gp_port(call, HKL)), *symops = gp_known(gp_port(call, SYMOPS));
    double *d = gp_allocate(graph, (size_t)count * sizeof *d);
    int32_t *epsilon = gp_allocate(graph, 3 * (size_t)count * sizeof *epsilon);
    int32_t *centric = epsilon + count, *absent = centric + count;
    for (int64_t r = 0; r < count; r++) {
        const ReflectionSymmetry own = reflection_symmetry(symops, operators, hkl + 3 * r);
        d[r] = 1 / sqrt(cell_inverse_d_squared(&cell, hkl + 3 * r));
        epsilon[r] = own.epsilon;
        centric[r] = own.centric;
        absent[r] = own.absent;
    }
    gp_set_result(call, D, reals_literal(graph, gp_precision(graph), d, count, 0));
    gp_set_result(call, EPSILON, integers_literal(graph, epsilon, count, 0));
    gp_set_result(call, CENTRIC, integers_literal(graph, centric, count, 0));
    gp_set_result(call, ABSENT, integers_literal(graph, absent, count, 0));
}

const gp_op REFLECTION_INFO = {
    .name = "reflection_info",
    .help = "Each reflection's resolution, and what symmetry says of it.",
    .examples = {"reflection_info(" EXAMPLE_HKL ", " EXAMPLE_SYMOPS ", " EXAMPLE_CELL ")"},
    .parameters = (const gp_parameter[]){[HKL] = HKL_PORT, [SYMOPS] = SYMOPS_PORT, [CELL] = CELL_SETTING, {0}},
    .outputs = (const gp_output[]){[D] = {"d", "[H], in angstroms"},
                                   [EPSILON] = {"epsilon", "[H]: how many distinct rotations leave it alone"},
                                   [CENTRIC] = {"centric", "[H]: 1 if some rotation turns h into -h"},
                                   [ABSENT] = {"absent", "[H]: 1 if it is systematically absent"},
                                   {0}},
    .build = build,
};
