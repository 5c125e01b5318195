#include "sphere/table.h"

enum { IN_SHAPE, SETTINGS, TRANSPOSE = SETTINGS + TABLE_SETTING_COUNT };

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const FilterTable table =
        table_of_call(call, SETTINGS, -1, NULL, extent_setting(call, IN_SHAPE), gp_integer_setting(call, TRANSPOSE));
    const int64_t shape[] = {table.kernels, table.centre.rows, table.fine.rows, table.fine.columns};
    const int64_t row_pairs = shape[1] * shape[2], size = shape[0] * row_pairs * shape[3];
    if (size > MOST_ENTRIES)
        gp_fail(graph, "the dense table would have %" PRId64 " elements, beyond the limit of 2^28", size);
    const int32_t *pairs = gp_known(table.parts[PAIRS]), *starts = gp_known(table.parts[STARTS]);
    const int32_t *columns = gp_known(table.parts[COLUMNS]);
    const double *values = gp_known(table.parts[VALUES]);
    double *dense = gp_allocate(graph, (size_t)size * sizeof *dense);
    for (int64_t ring = 0; ring < table.kernels * row_pairs; ring++) {
        const int64_t pair = pairs[ring % row_pairs], segment = pair * table.kernels + ring / row_pairs;
        if (pair < 0)
            continue;
        for (int32_t entry = starts[segment]; entry < starts[segment + 1]; entry++)
            dense[ring * shape[3] + columns[entry]] = values[entry];
    }
    gp_set_result(call, 0, gp_reshape(reals_literal(graph, gp_precision(graph), dense, size, 0), 4, shape));
}

const gp_op DISCO_PSI = {
    .name = "disco_psi",
    .help = "The table of filters that disco uses, as a dense tensor, for looking at on small grids. Filters are "
            "centred on the result's grid and cover the input's; transposed, it is the other way round.",
    .examples = {"disco_psi(in_shape=[5, 8], kernel_shape=[3, 2], theta_cutoff=1)"},
    .parameters =
        (const gp_parameter[]){{"in_shape", "[rows, columns] of the input", GP_INTEGERS, .min = 1, .max = MOST_COLUMNS},
                               TABLE_SETTINGS,
                               {"transpose", "the table of disco_transpose", GP_FLAG, .preset = "false"},
                               {0}},
    .outputs =
        (const gp_output[]){{"psi", "[K, centre rows, covered rows, covered columns], for centre column 0"}, {0}},
    .build = build,
};
