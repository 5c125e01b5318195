#include "fit/family.h"

#include <stdlib.h>

enum { SCORE, INDEX, ROTATIONS, SPACING, ORIGIN, Z_SIGMA };
enum { LEVELS = 5, COLUMNS = 15 };

typedef struct {
    double score;
    int32_t voxel;
} Peak;

typedef struct {
    Grid grid;
    const double *score;
    uint8_t *seen_at; /* the last level, from 1, at which each voxel was reached */
    int32_t *queue;
} Flood;

static int best_first(const void *a, const void *b) {
    const Peak *first = a, *second = b;
    return first->score != second->score ? first->score > second->score ? -1 : 1 : first->voxel - second->voxel;
}

/* The highest voxel of the connected part that holds `start`. */
static Peak flood(const Flood *f, int32_t start, uint8_t level, double least) {
    Peak top = {f->score[start], start};
    f->seen_at[start] = level;
    f->queue[0] = start;
    for (int32_t next = 0, end = 1; next < end; next++) {
        const Peak here = {f->score[f->queue[next]], f->queue[next]};
        top = best_first(&here, &top) < 0 ? here : top;
        for (int side = 0; side < 6; side++) {
            Voxel beside = grid_voxel(f->grid, (unsigned)here.voxel);
            beside.at[side / 2] += side % 2 ? 1 : -1;
            const int32_t voxel = grid_index(f->grid, beside);
            if (beside.at[side / 2] >= 0 && beside.at[side / 2] < f->grid.side[side / 2] &&
                f->seen_at[voxel] != level && f->score[voxel] >= least) {
                f->seen_at[voxel] = level;
                f->queue[end++] = voxel;
            }
        }
    }
    return top;
}

/* Best first. One that tops a part at several levels is there as often. */
static TableBuilder find_peaks(gp_graph *graph, Grid grid, const double *score) {
    const int32_t voxels = grid_voxels(grid);
    const Flood f = {grid, score, gp_allocate(graph, (size_t)voxels),
                     gp_allocate(graph, (size_t)voxels * sizeof(int32_t))};
    TableBuilder peaks = {graph};
    double top = 0;
    for (int32_t voxel = 0; voxel < voxels; voxel++)
        top = fmax(top, score[voxel]);
    for (int level = 1; level <= LEVELS && top > 0; level++) {
        const double least = (1 - level / 10.0) * top;
        for (int32_t voxel = 0; voxel < voxels; voxel++)
            if (score[voxel] >= least && f.seen_at[voxel] != level)
                APPEND(&peaks, Peak, flood(&f, voxel, (uint8_t)level, least));
    }
    if (peaks.used)
        qsort(peaks.data, peaks.used / sizeof(Peak), sizeof(Peak), best_first);
    return peaks;
}

static double one_number(const gp_call *call, int port) {
    if (gp_size(port_type(call, port)) != 1)
        gp_fail(gp_graph_of(call), "'%s' must be one number, not of shape %s", port_name(call, port),
                gp_shape_text(gp_port(call, port)));
    return *(const double *)gp_known(gp_cast(gp_port(call, port), GP_FLOAT64));
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const Grid grid = expect_volume(call, SCORE);
    expect_shape(call, INDEX, 3, port_type(call, SCORE)->shape);
    expect_rows(call, ORIGIN, 3, 0);
    const int64_t *index = expect_indices(call, INDEX, expect_shape(call, ROTATIONS, 3, (int64_t[]){ANY_LENGTH, 3, 3}));
    const double *rotations = expect_finite(call, ROTATIONS), *origin = expect_finite(call, ORIGIN);
    const double spacing = one_number(call, SPACING), z_sigma = one_number(call, Z_SIGMA), below_one = 1 - 0x1p-24;
    const TableBuilder peaks = find_peaks(graph, grid, expect_finite(call, SCORE));
    TableBuilder rows = {graph};
    for (size_t i = 0; i < peaks.used / sizeof(Peak); i++) {
        const Peak *peak = (const Peak *)peaks.data + i;
        if (i > 0 && peak->voxel == peak[-1].voxel)
            continue;
        const double z = atanh(fmin(peak->score, below_one));
        APPEND(&rows, double, peak->score, z, z / z_sigma);
        for (int axis = 0; axis < 3; axis++)
            APPEND(&rows, double, origin[axis] + spacing * grid_voxel(grid, (unsigned)peak->voxel).at[axis]);
        table_append(&rows, rotations + 9 * index[peak->voxel], 9 * sizeof *rotations);
    }
    gp_set_result(call, 0, table_reals(&rows, port_type(call, SCORE)->dtype, COLUMNS));
}

const gp_op PEAK_LIST = {
    .name = "peak_list",
    .help = "The solutions of a finished search, best first: the highest voxel of each connected part of the score "
            "above 90%, 80%, ... 50% of its maximum.",
    .examples = {"peak_list(score=reshape(arange(24) % 7 / 9, [2, 3, 4]), index=zeros([2, 3, 4], dtype='int32'), "
                 "rotations=rotation_set(angle=60), spacing=[2.0], origin=[0, 0, 0], z_sigma=[0.1])"},
    .parameters =
        (const gp_parameter[]){
            [SCORE] = {"score", "[Z, Y, X], from lcc_search", .accepts = GP_FLOATS, .constant = true},
            [INDEX] = {"index", "[Z, Y, X], likewise", .accepts = GP_INDICES, .constant = true},
            [ROTATIONS] = {"rotations", "[B, 3, 3]", .accepts = GP_FLOATS, .constant = true},
            [SPACING] = {"spacing", "[1]", .accepts = GP_FLOATS, .constant = true},
            [ORIGIN] = {"origin", "[3]", .accepts = GP_FLOATS, .constant = true},
            [Z_SIGMA] = {"z_sigma", "[1], from model_template", .accepts = GP_FLOATS, .constant = true},
            {0}},
    .outputs =
        (const gp_output[]){{"solutions", "[K, 15]: score, its Fisher z, that over z_sigma, x, y, z, and R by rows"},
                            {0}},
    .build = build,
};
