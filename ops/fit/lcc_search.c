#include "fit/orbits.h"

#include <float.h>

enum { SCORE, INDEX };
enum { MOST_ROTATIONS = 1 << 25 };

/* ---- The kernel ---- */

enum { TARGET, TEMPLATE, MASK, ACTIVE, LIVE_X, LIVE_Y, LIVE_Z, REACH, NORMS, BASES, TASKS, STARTS, ROTATION_COUNT };

static void build_search(gp_call *call) {
    gp_type type = *port_type(call, TARGET);
    gp_set_type(call, SCORE, &type);
    type.dtype = GP_INT32;
    gp_set_type(call, INDEX, &type);
}

static Search sizes(const gp_call *call) {
    return (Search){port_type(call, TARGET)->dtype, grid_of_shape(port_type(call, TARGET)->shape),
                    gp_integers_setting(call, STARTS), gp_count(call, STARTS) / MOST_FRAMES,
                    gp_integer_setting(call, ROTATION_COUNT)};
}

static int64_t workspace(gp_call *call) {
    const Search search = sizes(call);
    return search_workspace(gp_stream_of(call), &search);
}

static void forward(gp_call *call) {
    Search search = sizes(call);
    search.target = gp_port_data(call, TARGET, 0);
    search.active = gp_port_data(call, ACTIVE, 0);
    search.probe = gp_port_data(call, TEMPLATE, 0);
    search.mask = gp_port_data(call, MASK, 0);
    for (int axis = 0; axis < 3; axis++)
        search.live[axis] = gp_port_data(call, LIVE_X + axis, 0);
    search.reach = gp_port_data(call, REACH, 0);
    search.norms = gp_port_data(call, NORMS, 0);
    search.bases = gp_port_data(call, BASES, 0);
    search.tasks = gp_port_data(call, TASKS, 0);
    search.score = gp_output_data(call, SCORE);
    search.index = gp_output_data(call, INDEX);
    search.workspace = gp_workspace(call);
    search_run(gp_stream_of(call), &search);
}

static int64_t count_pairs(gp_call *call) {
    return sizes(call).pair_count;
}

static void keep_better_floats(float *restrict score, int32_t *restrict index, const float *other_score,
                               const int32_t *other_index, int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) { /* with no branch, as which is better cannot be predicted */
        const int32_t is_better =
            (other_score[i] > score[i]) | ((other_score[i] == score[i]) & (other_index[i] < index[i]));
        score[i] = is_better ? other_score[i] : score[i];
        index[i] = is_better ? other_index[i] : index[i];
    }
}

static void keep_better_doubles(double *score, int32_t *index, const double *other_score, const int32_t *other_index,
                                int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (other_score[i] > score[i] || (other_score[i] == score[i] && other_index[i] < index[i])) {
            score[i] = other_score[i];
            index[i] = other_index[i];
        }
    }
}

static void keep_better(gp_call *call, void *const *held, const void *const *found) {
    const int64_t count = gp_merged_elements(call);
    if (port_type(call, TARGET)->dtype == GP_FLOAT32)
        keep_better_floats(held[SCORE], held[INDEX], found[SCORE], found[INDEX], count);
    else
        keep_better_doubles(held[SCORE], held[INDEX], found[SCORE], found[INDEX], count);
}

static const gp_output OUTPUTS[] = {[SCORE] = {"score", "[Z, Y, X]: the best score of each voxel, and at least 0"},
                                    [INDEX] = {"index", "[Z, Y, X], int32: the first rotation that gives it"},
                                    {0}};

static const gp_op SEARCH = {
    .name = "lcc_search",
    .parameters = (const gp_parameter[]){{"target", ""},
                                         {"template", ""},
                                         {"mask", ""},
                                         {"active", ""},
                                         {"live_x", ""},
                                         {"live_y", ""},
                                         {"live_z", ""},
                                         {"reach", ""},
                                         {"norms", ""},
                                         {"bases", ""},
                                         {"tasks", ""},
                                         {"starts", "", GP_INTEGERS},
                                         {"rotations", "", GP_INTEGER},
                                         {0}},
    .outputs = OUTPUTS,
    .build = build_search,
    .workspace = workspace,
    .forward = forward,
    .parts = count_pairs,
    .merge = keep_better,
    .merges_elementwise = true,
};

/* ---- The op ---- */

static Schedule checked_schedule(const gp_call *call, Grid grid) {
    gp_graph *graph = gp_graph_of(call);
    const int64_t count = expect_shape(call, LCC_ROTATIONS, 3, (int64_t[]){ANY_LENGTH, 3, 3});
    if (count < 1 || count > MOST_ROTATIONS)
        gp_fail(graph, "there must be 1 to 2^25 rotations, not %" PRId64, count);
    const double *rotations = expect_finite(call, LCC_ROTATIONS);
    for (int64_t i = 0; i < 9 * count; i++) {
        const double *a = rotations + i / 3 * 3, *b = rotations + i / 9 * 9 + i % 3 * 3;
        if (fabs(a[0] * b[0] + a[1] * b[1] + a[2] * b[2] - (a == b)) > 0.01)
            gp_fail(graph, "rotations[%" PRId64 "] is not a rotation: its rows are not orthonormal", i / 9);
    }
    const bool single = port_type(call, LCC_ROTATIONS)->dtype == GP_FLOAT32;
    return schedule_rotations(graph, grid, rotations, (int)count, 2 * (single ? FLT_EPSILON : DBL_EPSILON));
}

/* Interpolation spreads the mask by under 2 voxels; near the edge of the ball, so may the wrap. */
static gp_value *reach_of(const Correlands *c) {
    gp_value *radius = gp_number(gp_owner(c->mask), grid_radius(c->grid));
    gp_value *spread =
        gp_with_number(GP_ADD, gp_with_number(GP_MULTIPLY, gp_unary(GP_SQRT, c->square_extent), 1.02), 2);
    return gp_cast(square_of(gp_where(gp_binary(GP_LESS, gp_with_number(GP_ADD, spread, 2), radius), spread, radius)),
                   GP_INT32);
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const Correlands c = correlands_of(call);
    const Schedule s = checked_schedule(call, c.grid);
    gp_value *live[3], *is_first = gp_unary(GP_NOT, gp_positions(graph, &(gp_type){GP_INT32, 1, {2}}, 0));
    for (int axis = 0; axis < 3; axis++)
        live[axis] = gp_cast(gp_reduce(GP_MAX, c.active, 7 & ~(4U >> axis), false), GP_INT32);
    gp_value *score = GP_APPLY(
        graph, &SEARCH, c.target, c.template, c.mask, c.active, live[0], live[1], live[2], reach_of(&c),
        gp_where(is_first, c.count, c.least_variance),
        reals_literal(graph, gp_type_of(c.mask)->dtype, s.bases, s.pairs, 18),
        gp_literal(graph, &(gp_type){GP_INT32, 2, {s.task_count, sizeof(SearchTask) / sizeof(int32_t)}}, s.tasks),
        gp_integers(graph, s.starts, MOST_FRAMES * s.pairs + 1),
        gp_integer(graph, port_type(call, LCC_ROTATIONS)->shape[0]));
    gp_set_result(call, SCORE, score);
    gp_set_result(call, INDEX, gp_other_output(score, INDEX));
}

const gp_op LCC_SEARCH = {
    .name = "lcc_search",
    .help = "The best lcc of each voxel over a list of rotations. It is fastest where no side has a prime factor "
            "beyond 7 or is longer than 512, and for rotations that come in sets related by the symmetry of a cube, as "
            "those of rotation_set do.",
    .examples = {"lcc_search(" LCC_EXAMPLE ", rotations=rotation_set(angle=60)[:1])"},
    .parameters =
        (const gp_parameter[]){
            LCC_PORTS(false), {"rotations", "[B, 3, 3]", .accepts = GP_FLOATS, .constant = true}, LCC_SETTINGS, {0}},
    .outputs = OUTPUTS,
    .build = build,
};
