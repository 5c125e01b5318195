#include "xtal/arguments.h"

#include "bridge/bridge.h"

#include <stdlib.h>

static const char *name_of(const gp_call *call, int parameter) {
    return gp_op_of(call)->parameters[parameter].name;
}

int64_t expect_shape(const gp_call *call, int port, int rank, const int64_t *shape) {
    if (!gp_given(call, port))
        return 0;
    const gp_type *type = port_type(call, port);
    bool same = type->rank == rank;
    for (int axis = 0; same && axis < rank; axis++)
        same = shape[axis] == ANY_LENGTH || shape[axis] == type->shape[axis];
    if (same)
        return type->shape[0];
    gp_graph *graph = gp_graph_of(call);
    const char *wanted = "";
    for (int axis = 0; axis < rank; axis++)
        wanted = gp_printf(graph, "%s%s%s", wanted, axis ? ", " : "",
                           shape[axis] == ANY_LENGTH ? "n" : gp_printf(graph, "%lld", (long long)shape[axis]));
    gp_fail(graph, "'%s' must have shape [%s], not %s", name_of(call, port), wanted,
            gp_shape_text(gp_port(call, port)));
}

int64_t expect_rows(const gp_call *call, int port, int64_t rows, int64_t columns) {
    return expect_shape(call, port, columns ? 2 : 1, (int64_t[]){rows, columns});
}

const int64_t *expect_indices(const gp_call *call, int port, int64_t limit) {
    if (!gp_given(call, port))
        return NULL;
    const int64_t *indices = gp_known(gp_port(call, port));
    for (int64_t i = 0, count = gp_size(port_type(call, port)); i < count; i++)
        if (indices[i] < 0 || indices[i] >= limit)
            gp_fail(gp_graph_of(call), "'%s' holds %lld, but must lie from 0 to %lld", name_of(call, port),
                    (long long)indices[i], (long long)limit - 1);
    return indices;
}

static bool is_symop(const int64_t *m) {
    for (int i = 0; i < SYMOP_SIZE; i++)
        if (m[i] < -1000 || m[i] > 1000)
            return false;
    return llabs(m[0] * (m[5] * m[10] - m[6] * m[9]) - m[1] * (m[4] * m[10] - m[6] * m[8]) +
                 m[2] * (m[4] * m[9] - m[5] * m[8])) == 1;
}

int64_t expect_symops(const gp_call *call, int port) {
    int64_t count = expect_shape(call, port, 3, (int64_t[]){ANY_LENGTH, 3, 4});
    if (count < 1 || count > MOST_SYMOPS)
        gp_fail(gp_graph_of(call), "'symops' must hold 1 to %d operators, not %lld", MOST_SYMOPS, (long long)count);
    const int64_t *symops = gp_known(gp_port(call, port));
    for (int64_t s = 0; s < count; s++)
        if (!is_symop(symops + s * SYMOP_SIZE))
            gp_fail(gp_graph_of(call), "symops[%lld] is no symmetry operator: R must have determinant 1 or -1",
                    (long long)s);
    return count;
}

int64_t expect_hkl(const gp_call *call, int port) {
    enum { LARGEST_INDEX = 1 << 20 };
    int64_t count = expect_rows(call, port, ANY_LENGTH, 3);
    const int64_t *hkl = gp_known(gp_port(call, port));
    for (int64_t i = 0; i < 3 * count; i++)
        if (hkl[i] < -LARGEST_INDEX || hkl[i] > LARGEST_INDEX)
            gp_fail(gp_graph_of(call), "'hkl' holds %lld, which is too large for a Miller index", (long long)hkl[i]);
    return count;
}

int64_t expect_offsets(const gp_call *call, int port, int64_t total) {
    if (!gp_given(call, port))
        return 1;
    int64_t members = expect_rows(call, port, ANY_LENGTH, 0) - 1;
    const int64_t *offsets = gp_known(gp_port(call, port));
    bool rises = members >= 0 && offsets[0] == 0 && offsets[members] == total;
    for (int64_t m = 0; m < members; m++)
        rises &= offsets[m] <= offsets[m + 1];
    if (!rises)
        gp_fail(gp_graph_of(call), "'%s' must run from 0 to %lld, and never fall", name_of(call, port),
                (long long)total);
    return members;
}

void check_cell(gp_graph *graph, const double p[6]) {
    bool possible = cell_make(p).volume > 1e-6 * p[0] * p[1] * p[2];
    for (int i = 0; i < 3; i++)
        possible &= p[i] > 0 && p[i] < 1e6 && p[3 + i] > 0 && p[3 + i] < 180;
    if (!possible)
        gp_fail(graph, "no cell has the edges %g, %g, %g and the angles %g, %g, %g", p[0], p[1], p[2], p[3], p[4],
                p[5]);
}

Cell expect_cell(const gp_call *call, int setting) {
    if (gp_count(call, setting) != 6)
        gp_fail(gp_graph_of(call), "'cell' must be six numbers (a, b, c, alpha, beta, gamma), not %d",
                gp_count(call, setting));
    check_cell(gp_graph_of(call), gp_reals_setting(call, setting));
    return cell_make(gp_reals_setting(call, setting));
}

const int64_t *expect_grid(const gp_call *call, int setting) {
    if (gp_count(call, setting) != 3)
        gp_fail(gp_graph_of(call), "'grid' must be three numbers, not %d", gp_count(call, setting));
    return gp_integers_setting(call, setting);
}
