#include "xtal/arguments.h"

enum { B, PAIR, SIGMA };

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const int64_t count = expect_rows(call, PAIR, ANY_LENGTH, 2);
    expect_rows(call, SIGMA, count, 0);
    expect_indices(call, PAIR, expect_rows(call, B, ANY_LENGTH, 0));
    gp_value *ends =
        gp_unary(GP_LOG, GP_APPLY(graph, gp_find_op(graph, "take"), gp_port(call, B), gp_port(call, PAIR)));
    gp_value *steps = gp_reshape(gp_subtract(gp_slice(ends, 1, 0, 1, 1), gp_slice(ends, 1, 1, 1, 1)), 1, &count);
    gp_set_result(call, 0, gp_with_number(GP_DIVIDE, sum_of(square_of(gp_divide(steps, gp_port(call, SIGMA)))), 2));
}

const gp_op B_RESTRAINTS = {
    .name = "b_restraints",
    .help = "Keeps the B of neighbours alike: the sum over pairs of ((ln b_i - ln b_j) / sigma)^2 / 2.",
    .examples = {"b_restraints(b=uniform(10, 40, [4]), pair=[[0, 1], [1, 2], [3, 1]], sigma=[1, 2, 1])"},
    .parameters = (const gp_parameter[]){[B] = {"b", "[N]", DIFFERENTIABLE_FLOATS},
                                         [PAIR] = {"pair", "[K, 2]: atoms", .accepts = GP_INDICES, .constant = true},
                                         [SIGMA] = {"sigma", "[K]", .accepts = GP_FLOATS},
                                         {0}},
    .outputs = (const gp_output[]){{"loss", "a scalar"}, {0}},
    .build = build,
};
