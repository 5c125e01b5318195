#include "fit/family.h"

extern const gp_op MAP_PREPARE, MODEL_TEMPLATE, CORE_WEIGHTS, ROTATION_SET, LCC, LCC_SEARCH, PEAK_LIST;

const gp_op *const FIT_OPS[] = {&MAP_PREPARE, &MODEL_TEMPLATE, &CORE_WEIGHTS, &ROTATION_SET, &ROTATE,
                                &LCC,         &LCC_SEARCH,     &PEAK_LIST,    NULL};

Grid expect_grid_shape(gp_graph *graph, const char *name, int rank, const int64_t *shape) {
    if (rank != 3)
        gp_fail(graph, "'%s' must have three axes, Z, Y and X, not %d", name, rank);
    const double voxels = (double)shape[0] * (double)shape[1] * (double)shape[2];
    if (voxels < 1 || voxels > 1 << 29)
        gp_fail(graph, "'%s' must have 1 to 2^29 voxels, not %" PRId64 " x %" PRId64 " x %" PRId64, name, shape[0],
                shape[1], shape[2]);
    return grid_of_shape(shape);
}

Grid expect_volume(const gp_call *call, int port) {
    return expect_grid_shape(gp_graph_of(call), port_name(call, port), port_type(call, port)->rank,
                             port_type(call, port)->shape);
}
