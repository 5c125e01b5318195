#include "sphere/neighbours.h"

#include "sphere/attention.h"
#include "sphere/discs.h"

#include <stdlib.h>
#include <string.h>

enum { KEY_SHAPE = NEIGHBOUR_PARAMETER_COUNT, QUERY_SHAPE };

/* Neighbourhoods are centred on the narrower grid, and on the queries' if neither is. */
static bool samples_up(const gp_call *call) {
    return gp_integers_setting(call, QUERY_SHAPE)[1] > gp_integers_setting(call, KEY_SHAPE)[1];
}

static const Grid *key_grid(const gp_call *call, const Discs *discs) {
    return samples_up(call) ? &discs->centre : &discs->fine;
}

static Discs own_discs(const gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const int64_t *k = gp_integers_setting(call, KEY_SHAPE), *q = gp_integers_setting(call, QUERY_SHAPE);
    const Grid keys = grid_make(graph, (GridKind)gp_integer_setting(call, GRID_IN), k[0], k[1]);
    const Grid queries = grid_make(graph, (GridKind)gp_integer_setting(call, GRID_OUT), q[0], q[1]);
    return discs_find(graph, samples_up(call) ? keys : queries, samples_up(call) ? queries : keys,
                      gp_given(call, THETA_CUTOFF) ? gp_real_setting(call, THETA_CUTOFF) : 0);
}

static int compare_points(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* Runs of sorted points become arcs. A repeated point starts another, and so counts twice. */
static void add_runs(TableBuilder *arcs, int32_t row, const int64_t *points, int64_t count, int64_t width) {
    const size_t before = arcs->used;
    for (int64_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && points[end] == points[end - 1] + 1 && points[end] % width)
            end++;
        const DiscArc arc = {row, (int32_t)(points[first] / width), (int32_t)(points[first] % width),
                             (int32_t)(end - first)};
        DiscArc *last = arcs->used > before ? (DiscArc *)((char *)arcs->data + arcs->used) - 1 : NULL;
        const bool wraps = last && last->fine_row == arc.fine_row && last->start == 0 &&
                           arc.start + arc.length == width && last->length <= arc.start;
        if (wraps) {
            last->start = arc.start;
            last->length += arc.length;
        } else
            table_append(arcs, &arc, sizeof arc);
    }
}

static Discs imported_discs(const gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    for (int port = QUAD_WEIGHTS; port <= ROW_OFF; port++)
        if (!gp_given(call, port))
            gp_fail(graph, "neighbourhoods of your own need '%s' too", port_name(call, port));
    if (gp_given(call, THETA_CUTOFF))
        gp_fail(graph, "'theta_cutoff' does not apply to neighbourhoods of your own");
    const int64_t *k = gp_integers_setting(call, KEY_SHAPE), *q = gp_integers_setting(call, QUERY_SHAPE);
    expect_rows(call, QUAD_WEIGHTS, k[0], 0);
    const Grid keys = {k[0], k[1], .weights = (double *)expect_finite(call, QUAD_WEIGHTS)}, queries = {q[0], q[1]};
    for (int64_t row = 0; row < keys.rows; row++)
        if (keys.weights[row] < 0)
            gp_fail(graph, "'quad_weights' is negative in row %" PRId64, row);

    Discs discs = {samples_up(call) ? keys : queries, samples_up(call) ? queries : keys};
    const int64_t count = expect_rows(call, COL_IDX, ANY_LENGTH, 0);
    expect_rows(call, ROW_OFF, discs.centre.rows + 1, 0);
    const int64_t *offsets = expect_indices(call, ROW_OFF, count + 1);
    if (offsets[0] != 0 || offsets[discs.centre.rows] != count)
        gp_fail(graph, "'row_off' must run from 0 to %" PRId64 ", the length of 'col_idx'", count);
    const size_t bytes = (size_t)count * sizeof(int64_t);
    int64_t *points =
        memcpy(gp_allocate(graph, bytes), expect_indices(call, COL_IDX, discs.fine.rows * discs.fine.columns), bytes);
    TableBuilder arcs = {graph};
    for (int32_t row = 0; row < discs.centre.rows; row++) {
        const int64_t length = offsets[row + 1] - offsets[row];
        if (length < 0)
            gp_fail(graph, "'row_off' falls after row %d", row);
        qsort(points + offsets[row], (size_t)length, sizeof *points, compare_points);
        add_runs(&arcs, row, points + offsets[row], length, discs.fine.columns);
    }
    discs.arcs = arcs.data;
    discs.count = (int64_t)(arcs.used / sizeof *discs.arcs);
    return discs;
}

/* Keys of weight 0 take no part. */
static void drop_weightless(const gp_call *call, Discs *discs) {
    const double *weights = key_grid(call, discs)->weights;
    int64_t kept = 0;
    for (int64_t n = 0; n < discs->count; n++)
        if (weights[samples_up(call) ? discs->arcs[n].centre_row : discs->arcs[n].fine_row] > 0)
            discs->arcs[kept++] = discs->arcs[n];
    discs->count = kept;
}

/* The arcs as the rows of one grid see them. */
static Side side_from(gp_graph *graph, const Discs *discs, bool of_centre) {
    const Grid *grid = of_centre ? &discs->centre : &discs->fine;
    const int32_t width = (int32_t)discs->fine.columns;
    int32_t *first = gp_allocate(graph, (size_t)(grid->rows + 2) * sizeof *first);
    Arc *arcs = gp_allocate(graph, (size_t)discs->count * sizeof *arcs);
    for (int64_t n = 0; n < discs->count; n++)
        first[(of_centre ? discs->arcs[n].centre_row : discs->arcs[n].fine_row) + 2]++;
    for (int64_t row = 2; row < grid->rows + 2; row++)
        first[row] += first[row - 1];
    for (int64_t n = 0; n < discs->count; n++) {
        const DiscArc a = discs->arcs[n];
        if (of_centre)
            arcs[first[a.centre_row + 1]++] = (Arc){a.fine_row, a.start, a.length};
        else
            arcs[first[a.fine_row + 1]++] = (Arc){a.centre_row, wrapped32(1 - a.start - a.length, width), a.length};
    }
    return (Side){(int)grid->rows, (int)grid->columns, width / (int)grid->columns, first, arcs};
}

static bool reaches_a_key(const Side *queries, int row, int column, int key_step) {
    for (const Arc *arc = queries->arcs + queries->first[row]; arc < queries->arcs + queries->first[row + 1]; arc++)
        if (wrapped32(-(column + arc->start), key_step) < arc->length)
            return true;
    return false;
}

static bool is_imported(const gp_call *call, int first) {
    return gp_given(call, first + QUAD_WEIGHTS) || gp_given(call, first + COL_IDX) || gp_given(call, first + ROW_OFF);
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const bool imported = is_imported(call, 0);
    Discs discs = imported ? imported_discs(call) : own_discs(call);
    drop_weightless(call, &discs);
    const Side queries = side_from(graph, &discs, !samples_up(call)), keys = side_from(graph, &discs, samples_up(call));
    for (int row = 0; row < queries.rows; row++)
        for (int column = 0; column < keys.step; column++)
            if (!reaches_a_key(&queries, row, column, keys.step))
                gp_fail(graph, "the query in row %d, column %d has an empty neighbourhood%s", row, column,
                        imported ? "" : gp_printf(graph, "; raise theta_cutoff, which is %.4g", discs.cutoff));
    double *logarithms = gp_allocate(graph, (size_t)keys.rows * sizeof *logarithms);
    for (int row = 0; row < keys.rows; row++)
        logarithms[row] = log2(key_grid(call, &discs)->weights[row]);
    gp_set_result(call, QUERY_FIRSTS, integers_literal(graph, queries.first, queries.rows + 1, 0));
    gp_set_result(call, QUERY_ARCS, integers_literal(graph, &queries.arcs->row, discs.count, 3));
    gp_set_result(call, KEY_FIRSTS, integers_literal(graph, keys.first, keys.rows + 1, 0));
    gp_set_result(call, KEY_ARCS, integers_literal(graph, &keys.arcs->row, discs.count, 3));
    gp_set_result(call, LOG_WEIGHTS, reals_literal(graph, GP_FLOAT64, logarithms, keys.rows, 0));
}

static const gp_op NEIGHBOURS = {
    .name = "sphere_neighbours",
    .parameters =
        (const gp_parameter[]){NEIGHBOUR_PARAMETERS, {"keys", "", GP_INTEGERS}, {"queries", "", GP_INTEGERS}, {0}},
    .outputs =
        (const gp_output[]){{"query_firsts"}, {"query_arcs"}, {"key_firsts"}, {"key_arcs"}, {"log_weights"}, {0}},
    .build = build,
};

LayerGrids grids_of_attention(const gp_call *call, int first, gp_value *query, gp_value *key, gp_value *value) {
    if (is_imported(call, first))
        return (LayerGrids){UNKNOWN_GRID, named_grid(call, first + GRID_OUT)};
    return grids_of_layer(call, first + GRID_IN, key, value, query);
}

void neighbours_of_call(const gp_call *call, int first, LayerGrids grids, const int64_t *keys, const int64_t *queries,
                        gp_value *parts[NEIGHBOUR_PARTS]) {
    gp_graph *graph = gp_graph_of(call);
    if (queries[1] > keys[1])
        expect_whole_stride(graph, keys[1], "the keys", queries[1], "the queries");
    else
        expect_whole_stride(graph, queries[1], "the queries", keys[1], "the keys");
    gp_value *arguments[] = {[KEY_SHAPE] = gp_integers(graph, keys, 2), [QUERY_SHAPE] = gp_integers(graph, queries, 2)};
    for (int i = 0; i < NEIGHBOUR_PARAMETER_COUNT; i++)
        arguments[i] = i <= ROW_OFF ? gp_port(call, first + i) : setting_value(call, first + i);
    arguments[GRID_IN] = gp_integer(graph, grid_or_default(grids.in));
    arguments[GRID_OUT] = gp_integer(graph, grid_or_default(grids.out));
    gp_value *table = gp_apply(graph, &NEIGHBOURS, arguments, QUERY_SHAPE + 1);
    for (int part = 0; part < NEIGHBOUR_PARTS; part++)
        parts[part] = gp_other_output(table, part);
}
