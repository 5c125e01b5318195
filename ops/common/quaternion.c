#include "common/ports.h"

enum { X, Y, Z, W };

/* Entry (i, j) of the matrix, times the squared norm, is the sum of table[i][j][a][b] q[a] q[b]. */
static gp_value *quadratic_forms(gp_graph *graph, gp_dtype dtype) {
    double table[3][3][4][4] = {{{{0}}}};
    for (int i = X; i <= Z; i++) {
        int j = (i + 1) % 3, k = (i + 2) % 3;
        table[i][i][W][W] = table[i][i][i][i] = 1;
        table[i][i][j][j] = table[i][i][k][k] = -1;
        table[i][j][i][j] = table[j][i][i][j] = table[j][i][k][W] = 2;
        table[i][j][k][W] = -2;
    }
    return gp_cast(gp_literal(graph, &(gp_type){GP_FLOAT64, 4, {3, 3, 4, 4}}, table), dtype);
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    int64_t count = expect_rows(call, 0, ANY_LENGTH, 4);
    gp_value *down = gp_reshape(gp_port(call, 0), 5, (const int64_t[]){count, 1, 1, 4, 1});
    gp_value *across = gp_reshape(down, 5, (const int64_t[]){count, 1, 1, 1, 4});
    const uint32_t pairs = 1 << 3 | 1 << 4;
    gp_value *terms = gp_multiply(gp_multiply(down, across), quadratic_forms(graph, gp_type_of(down)->dtype));
    gp_value *square = gp_reduce(GP_SUM, gp_multiply(down, down), pairs, false);
    gp_value *zeros = gp_reduce(GP_SUM, gp_with_integer(GP_EQUAL, square, 0), GP_ALL_AXES, false);
    gp_set_result(call, 0,
                  gp_notice(gp_divide(gp_reduce(GP_SUM, terms, pairs, false), square), zeros, GP_ERROR,
                            "{} quaternion(s) are zero, which is no rotation; the identity is [0, 0, 0, 1]"));
}

const gp_op QUATERNION = {
    .name = "quaternion",
    .help = "Rotation matrices from quaternions, which are normalised first. R[0, 1] = 2 (x y - w z).",
    .examples = {"quaternion(q=normal(size=[3, 4]))"},
    .parameters = (const gp_parameter[]){{"q", "[T, 4], ordered (x, y, z, w)", DIFFERENTIABLE_FLOATS}, {0}},
    .outputs = (const gp_output[]){{"rotations", "[T, 3, 3]"}, {0}},
    .build = build,
};
