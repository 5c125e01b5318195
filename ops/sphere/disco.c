#include "sphere/filtering.h"

enum { X, WEIGHT, BIAS };
enum { BARE_IMPORT = X + 1, BARE_SETTINGS = BARE_IMPORT + IMPORT_PARAMETER_COUNT };
enum { IMPORT = BIAS + 1, SETTINGS = IMPORT + IMPORT_PARAMETER_COUNT, GROUPS = SETTINGS + TABLE_SETTING_COUNT };

static bool is_transposed(const gp_call *call) {
    return gp_op_of(call)->variant;
}

static void expect_kernels(const gp_call *call, int port, const FilterTable *table) {
    const int64_t kernels = port_type(call, port)->shape[2];
    if (kernels != table->kernels)
        gp_fail(gp_graph_of(call),
                "'%s' has shape %s, which is for K = %" PRId64 " filters, but these settings give %" PRId64,
                port_name(call, port), gp_shape_text(gp_port(call, port)), kernels, table->kernels);
}

static void build_bare(gp_call *call) {
    const int rank = is_transposed(call) ? 5 : 4;
    const int64_t *shape = expect_field(call, X, rank, is_transposed(call) ? "B, C, K, H, W" : "B, C, H, W");
    const FilterTable table = table_of_call(call, BARE_SETTINGS, BARE_IMPORT, gp_port(call, X),
                                            (Extent){shape[rank - 2], shape[rank - 1]}, is_transposed(call));
    if (is_transposed(call))
        expect_kernels(call, X, &table);
    gp_value *y = filter_field(&table, is_transposed(call), gp_port(call, X), NULL, NULL);
    gp_set_result(call, 0, field_on_grid(y, table.grid_out));
}

static void build_convolution(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const int64_t *shape = expect_field(call, X, 4, "B, C, H, W"), groups = gp_integer_setting(call, GROUPS);
    if (shape[1] % groups)
        gp_fail(graph, "'x' has %" PRId64 " channels, which do not divide into %" PRId64 " groups", shape[1], groups);
    const int64_t outputs = expect_shape(call, WEIGHT, 3, (int64_t[]){ANY_LENGTH, shape[1] / groups, ANY_LENGTH});
    if (outputs == 0 || outputs % groups)
        gp_fail(graph, "'weight' has %" PRId64 " outputs, which do not divide into %" PRId64 " groups", outputs,
                groups);
    expect_rows(call, BIAS, outputs, 0);
    const FilterTable table =
        table_of_call(call, SETTINGS, IMPORT, gp_port(call, X), (Extent){shape[2], shape[3]}, is_transposed(call));
    expect_kernels(call, WEIGHT, &table);
    gp_value *y =
        filter_field(&table, is_transposed(call), gp_port(call, X), gp_port(call, WEIGHT), gp_port(call, BIAS));
    gp_set_result(call, 0, field_on_grid(y, table.grid_out));
}

const gp_op DISCO = {
    .name = "disco",
    .help = "Applies K filters round each point of a grid on the sphere (discrete-continuous convolution): "
            "y[k, t, p] = sum of psi[k, t, i, j] x[i, (j + s p) mod W], where s = W / W' must be whole. A NaN in x "
            "spreads round whole rings; see sphere_field.",
    .examples = {"disco(x=normal(size=[1, 2, 5, 8]), out_shape=[3, 4], kernel_shape=[3, 2])",
                 "disco(x=normal(size=[2, 1, 3, 4]), ker_idx=[1, 0], row_idx=[2, 0], col_idx=[7, 1], vals=[0.5, 2], "
                 "kernel_size=9)"},
    .parameters =
        (const gp_parameter[]){{"x", "[B, C, H, W]", DIFFERENTIABLE_FLOATS}, IMPORT_PARAMETERS, TABLE_SETTINGS, {0}},
    .outputs = (const gp_output[]){{"y", "[B, C, K, H', W']"}, {0}},
    .build = build_bare,
};

const gp_op DISCO_TRANSPOSE = {
    .name = "disco_transpose",
    .help = "Spreads K filters from each point of a grid on the sphere: y[i, (j + s p) mod W'] gathers "
            "psi[k, t, i, j] x[k, t, p], where s = W' / W must be whole. On the same table it is the adjoint of disco; "
            "its own table is normalised for the result's grid.",
    .examples = {"disco_transpose(x=normal(size=[1, 2, 3, 3, 4]), out_shape=[5, 8], kernel_shape=[3, 2])"},
    .parameters =
        (const gp_parameter[]){{"x", "[B, C, K, H, W]", DIFFERENTIABLE_FLOATS}, IMPORT_PARAMETERS, TABLE_SETTINGS, {0}},
    .outputs = (const gp_output[]){{"y", "[B, C, H', W']"}, {0}},
    .variant = true,
    .build = build_bare,
};

static const gp_parameter CONVOLUTION_PARAMETERS[] = {
    {"x", "[B, Ci, H, W]", DIFFERENTIABLE_FLOATS},
    {"weight", "[Co, Ci / groups, K]", DIFFERENTIABLE_FLOATS},
    {"bias", "[Co]", .optional = true, DIFFERENTIABLE_FLOATS},
    IMPORT_PARAMETERS,
    TABLE_SETTINGS,
    {"groups", "blocks of channels that do not mix", GP_INTEGER, .preset = "1", .min = 1, .max = 1 << 30},
    {0}};

const gp_op DISCO_CONV = {
    .name = "disco_conv",
    .help = "A convolution layer on the sphere, as torch-harmonics' DiscreteContinuousConvS2: "
            "y[o] = sum of weight[o, c, k] disco(x)[c, k], plus bias[o]. It may sample down.",
    .examples = {"disco_conv(x=normal(size=[2, 2, 5, 8]), weight=normal(size=[4, 1, 3]), bias=normal(size=[4]), "
                 "out_shape=[3, 4], kernel_shape=[3, 2], groups=2)"},
    .parameters = CONVOLUTION_PARAMETERS,
    .outputs = (const gp_output[]){{"y", "[B, Co, H', W']"}, {0}},
    .build = build_convolution,
};

const gp_op DISCO_CONV_TRANSPOSE = {
    .name = "disco_conv_transpose",
    .help = "A transposed convolution layer on the sphere, as torch-harmonics' DiscreteContinuousConvTransposeS2: "
            "y[o] = disco_transpose(sum of weight[o, c, :] x[c]), plus bias[o]. It may sample up.",
    .examples = {"disco_conv_transpose(x=normal(size=[1, 3, 3, 3]), weight=normal(size=[2, 3, 3]), "
                 "bias=normal(size=[2]), out_shape=[5, 9], basis='zernike', kernel_shape=2)"},
    .parameters = CONVOLUTION_PARAMETERS,
    .outputs = (const gp_output[]){{"y", "[B, Co, H', W']"}, {0}},
    .variant = true,
    .build = build_convolution,
};
