/* Sorts a user's entries into segments. Within one they keep their order. */
#include "sphere/table.h"

enum { CENTRE = IMPORT_PARAMETER_COUNT, FINE };

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    HostTable table = {gp_integer_setting(call, KERNEL_SIZE), 0, extent_setting(call, CENTRE),
                       extent_setting(call, FINE)};
    const int64_t count = expect_rows(call, VALS, ANY_LENGTH, 0), width = table.fine.columns;
    for (int port = KER_IDX; port <= COL_IDX; port++)
        expect_rows(call, port, count, 0);
    const int64_t *kernels = expect_indices(call, KER_IDX, table.kernels);
    const int64_t *rows = expect_indices(call, ROW_IDX, table.centre.rows);
    const int64_t *points = expect_indices(call, COL_IDX, table.fine.rows * width);
    const double *values = expect_finite(call, VALS);

    table.pairs = table_without_pairs(graph, table.centre, table.fine);
    for (int64_t n = 0; n < count; n++)
        table.pairs[rows[n] * table.fine.rows + points[n] / width] = 0;
    for (int64_t i = 0; i < table.centre.rows * table.fine.rows; i++)
        table.pairs[i] = table.pairs[i] < 0 ? -1 : (int32_t)table.pair_count++;
    const int64_t segments = table.pair_count * table.kernels;
    if (count > MOST_ENTRIES || segments > MOST_ENTRIES)
        gp_fail(graph, "the table is beyond the limit of 2^28 entries, or of as many filters on pairs of rows");

    /* A counting sort. Each segment's start is first kept one place on, where filling moves it to the next one's. */
    int32_t *segment_of = gp_allocate(graph, (size_t)count * sizeof *segment_of);
    table.starts = gp_allocate(graph, (size_t)(segments + 2) * sizeof *table.starts);
    table.columns = gp_allocate(graph, (size_t)count * sizeof *table.columns);
    table.values = gp_allocate(graph, (size_t)count * sizeof *table.values);
    for (int64_t n = 0; n < count; n++) {
        segment_of[n] =
            (int32_t)(table.pairs[rows[n] * table.fine.rows + points[n] / width] * table.kernels + kernels[n]);
        table.starts[segment_of[n] + 2]++;
    }
    for (int64_t segment = 2; segment < segments + 2; segment++)
        table.starts[segment] += table.starts[segment - 1];
    for (int64_t n = 0; n < count; n++) {
        const int32_t place = table.starts[segment_of[n] + 1]++;
        table.columns[place] = (int32_t)(points[n] % width);
        table.values[place] = values[n];
    }
    table_publish(call, &table);
}

static const gp_op IMPORTED_TABLE = {
    .name = "disco_table",
    .parameters =
        (const gp_parameter[]){IMPORT_PARAMETERS, {"centre", "", GP_INTEGERS}, {"fine", "", GP_INTEGERS}, {0}},
    .outputs = TABLE_OUTPUTS,
    .build = build,
};

gp_value *table_from_entries(const gp_call *call, int import, Extent centre, Extent fine) {
    gp_graph *graph = gp_graph_of(call);
    return GP_APPLY(graph, &IMPORTED_TABLE, gp_port(call, import + KER_IDX), gp_port(call, import + ROW_IDX),
                    gp_port(call, import + COL_IDX), gp_port(call, import + VALS),
                    setting_value(call, import + KERNEL_SIZE), extent_value(graph, centre), extent_value(graph, fine));
}
