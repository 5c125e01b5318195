/* What the ops of rigid-body fitting share. */
#ifndef OPS_FIT_FAMILY_H
#define OPS_FIT_FAMILY_H

#include "common/ports.h"
#include "fit/grid.rtc.h"

extern const gp_op ROTATE;
enum { ROTATE_LINEAR, ROTATE_NEAREST };

static inline Grid grid_of_shape(const int64_t shape[3]) {
    return (Grid){{(int)shape[2], (int)shape[1], (int)shape[0]}};
}

Grid expect_grid_shape(gp_graph *graph, const char *name, int rank, const int64_t *shape);
Grid expect_volume(const gp_call *call, int port);

/* The first ports of lcc and lcc_search, and their settings, which follow one more port. */
enum { LCC_TARGET, LCC_TEMPLATE, LCC_MASK, LCC_ROTATIONS, LCC_LAPLACE, LCC_THRESHOLD };

#define LCC_PORTS(with_gradients)                                                                                      \
    {"target", "[Z, Y, X]: the map", .accepts = GP_FLOATS, .differentiable = (with_gradients)},                        \
        {"template", "[Z, Y, X], centred on voxel 0", .accepts = GP_FLOATS, .differentiable = (with_gradients)}, {     \
        "mask", "[Z, Y, X]: the template's weights, at least 0", .accepts = GP_FLOATS                                  \
    }
#define LCC_SETTINGS                                                                                                   \
    {"laplace", "filters the target and the template, which brings out their edges", GP_FLAG, .preset = "true"}, {     \
        "threshold", "the score is 0 where the target is no more than this part of its maximum", GP_REAL,              \
            .preset = "0.05"                                                                                           \
    }
#define LCC_EXAMPLE                                                                                                    \
    "target=uniform(0.2, 1, [5, 6, 7]), template=normal(size=[5, 6, 7]), "                                             \
    "mask=roll(pad(full([3, 2, 2], 1.0), [[0, 2], [0, 4], [0, 5]]), -1, axis=0)"

/* Those ports, checked, filtered and normalised. */
typedef struct {
    Grid grid;
    gp_value *target, *active, *template, *mask;
    gp_value *count, *least_variance; /* of the mask's voxels; what a variance must exceed to give a score */
    gp_value *square_extent;          /* of the mask, in voxels from voxel 0 */
} Correlands;

Correlands correlands_of(const gp_call *call);

#endif
