#include "xtal/arguments.h"

#include "bridge/bridge.h"

#include <stdlib.h>

static bool is_symop(const int64_t *m) {
    for (int i = 0; i < SYMOP_SIZE; i++)
        if (m[i] < -1000 || m[i] > 1000)
            return false;
    return llabs(symop_determinant(m)) == 1;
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
        gp_fail(gp_graph_of(call), "'%s' must run from 0 to %lld, and never fall", port_name(call, port),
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
    const int64_t *grid = gp_integers_setting(call, setting);
    if (grid[0] * grid[1] * (grid[2] / 2 + 1) > INT32_MAX)
        gp_fail(gp_graph_of(call), "one member's grid is beyond the limit of 2^32 voxels");
    return grid;
}

const int64_t *expect_density(const gp_call *call, int port) {
    const gp_type *type = port_type(call, port);
    bool fits = type->rank == 3 || type->rank == 4;
    for (int axis = type->rank - 3; fits && axis < type->rank; axis++)
        fits = type->shape[axis] >= 1 && type->shape[axis] <= LONGEST_GRID;
    if (!fits)
        gp_fail(gp_graph_of(call),
                "'%s' must have shape [nx, ny, nz] or [M, nx, ny, nz], with 1 to %d voxels a side, not %s",
                port_name(call, port), LONGEST_GRID, gp_shape_text(gp_port(call, port)));
    return type->shape + type->rank - 3;
}
