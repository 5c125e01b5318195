#include "sphere/table.h"

#include "sphere/discs.h"

#include <string.h>

const gp_output TABLE_OUTPUTS[] = {[PAIRS] = {"pairs"},
                                   [REACH] = {"reach"},
                                   [STARTS] = {"starts"},
                                   [COLUMNS] = {"columns"},
                                   [VALUES] = {"values"},
                                   {"kernels"},
                                   {0}};

int32_t *table_without_pairs(gp_graph *graph, Extent centre, Extent fine) {
    const size_t bytes = (size_t)(centre.rows * fine.rows) * sizeof(int32_t);
    return memset(gp_allocate(graph, bytes), -1, bytes);
}

static void extend_reach(int32_t reach[2], int32_t row) {
    reach[0] = reach[1] == 0 ? row : reach[0];
    reach[1] = row + 1;
}

void table_publish(gp_call *call, const HostTable *table) {
    gp_graph *graph = gp_graph_of(call);
    const int64_t rows = table->centre.rows + table->fine.rows, segments = table->pair_count * table->kernels;
    int32_t(*reach)[2] = gp_allocate(graph, (size_t)rows * sizeof *reach);
    for (int32_t t = 0; t < table->centre.rows; t++)
        for (int32_t i = 0; i < table->fine.rows; i++)
            if (table->pairs[t * table->fine.rows + i] >= 0) {
                extend_reach(reach[t], i);
                extend_reach(reach[table->centre.rows + i], t);
            }
    gp_set_result(call, PAIRS, integers_literal(graph, table->pairs, table->centre.rows, table->fine.rows));
    gp_set_result(call, REACH, integers_literal(graph, reach[0], rows, 2));
    gp_set_result(call, STARTS, integers_literal(graph, table->starts, segments + 1, 0));
    gp_set_result(call, COLUMNS, integers_literal(graph, table->columns, table->starts[segments], 0));
    gp_set_result(call, VALUES, reals_literal(graph, GP_FLOAT64, table->values, table->starts[segments], 0));
    gp_set_result(call, TABLE_PARTS, gp_integer(graph, table->kernels));
}

static bool is_imported(const gp_call *call, int settings, int import) {
    int given = 0;
    for (int i = 0; import >= 0 && i < IMPORT_PARAMETER_COUNT; i++)
        given += gp_given(call, import + i);
    for (int i = 0; given && i < IMPORT_PARAMETER_COUNT; i++)
        if (!gp_given(call, import + i))
            gp_fail(gp_graph_of(call), "a table of your own needs '%s' too", port_name(call, import + i));
    if (given && (gp_given(call, settings + KERNEL_SHAPE) || gp_given(call, settings + THETA_CUTOFF)))
        gp_fail(gp_graph_of(call), "'kernel_shape' and 'theta_cutoff' do not apply to a table of your own");
    if (!given && !gp_given(call, settings + KERNEL_SHAPE))
        gp_fail(gp_graph_of(call), "'kernel_shape' is needed, as in kernel_shape=[3, 4]");
    return given;
}

FilterTable table_of_call(const gp_call *call, int settings, int import, gp_value *x, Extent input, bool transposed) {
    const Extent output = gp_given(call, settings + OUT_SHAPE) ? extent_setting(call, settings + OUT_SHAPE) : input;
    FilterTable table = {.centre = transposed ? input : output, .fine = transposed ? output : input};
    expect_whole_stride(gp_graph_of(call), table.centre.columns, transposed ? "the input" : "the result",
                        table.fine.columns, transposed ? "the result" : "the input");
    const bool imported = is_imported(call, settings, import);
    const LayerGrids grids = imported ? (LayerGrids){UNKNOWN_GRID, named_grid(call, settings + GRID_OUT)}
                                      : grids_of_layer(call, settings + GRID_IN, x, NULL, NULL);
    gp_value *first = imported ? table_from_entries(call, import, table.centre, table.fine)
                               : table_from_basis(call, settings, grids, input, output, transposed);
    table.grid_out = grids.out;
    for (int part = 0; part < TABLE_PARTS; part++)
        table.parts[part] = gp_other_output(first, part);
    table.kernels = *(const int64_t *)gp_known(gp_other_output(first, TABLE_PARTS));
    table.pair_count = (gp_size(gp_type_of(table.parts[STARTS])) - 1) / table.kernels;
    return table;
}
