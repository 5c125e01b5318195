/* sphere_attention, and the private op that it becomes once it has its neighbourhoods. */
#include "sphere/attend.h"

#include "sphere/attention_formula.h"

/* The private op's first ports are QUERY, KEY and VALUE. */
enum { TABLE = VALUE + 1, HEAD_COUNT = TABLE + NEIGHBOUR_PARTS, LOGIT_SCALE };
enum { RESULT, LOG_SUMS, PACKED };

static gp_dtype dtype_of(const gp_call *call) {
    return port_type(call, QUERY)->dtype;
}

static AttentionArgs sizes_of(const gp_call *call) {
    const int64_t *q = port_type(call, QUERY)->shape, *k = port_type(call, KEY)->shape;
    const int64_t heads = gp_integer_setting(call, HEAD_COUNT), positions = greater(q[3], k[3]);
    return (AttentionArgs){.heads = q[0] * heads,
                           .key_channels = (int)(k[1] / heads),
                           .value_channels = (int)(port_type(call, VALUE)->shape[1] / heads),
                           .scale = gp_real_setting(call, LOGIT_SCALE),
                           .queries = {(int)q[2], (int)q[3], (int)(positions / q[3])},
                           .keys = {(int)k[2], (int)k[3], (int)(positions / k[3])}};
}

static int64_t packed_length(const gp_call *call, int operand) {
    const AttentionArgs a = sizes_of(call);
    return packed_size(&a, operand, dtype_of(call) == GP_FLOAT32 && suits_tiles(&a));
}

static void decompose(gp_call *call) {
    AttentionArgs a = sizes_of(call);
    a.queries.first = gp_known(gp_port(call, TABLE + QUERY_FIRSTS));
    a.queries.arcs = gp_known(gp_port(call, TABLE + QUERY_ARCS));
    gp_value *fields[] = {gp_port(call, QUERY), gp_port(call, KEY), gp_port(call, VALUE)};
    gp_value *y = attention_formula(&a, fields, gp_port(call, TABLE + LOG_WEIGHTS), gp_result(call, LOG_SUMS));
    gp_set_result(call, RESULT, gp_reshape(y, 4, gp_type_of(gp_result(call, RESULT))->shape));
}

static void declare_outputs(gp_call *call) {
    gp_set_decomposition(call, decompose);
    const AttentionArgs a = sizes_of(call);
    gp_type result = *port_type(call, QUERY);
    result.shape[1] = port_type(call, VALUE)->shape[1];
    gp_set_type(call, RESULT, &result);
    gp_set_type(call, LOG_SUMS, &(gp_type){result.dtype, 3, {a.heads, a.queries.rows, a.queries.columns}});
    for (int operand = QUERY; operand <= VALUE; operand++)
        gp_set_type(call, PACKED + operand, &(gp_type){result.dtype, 1, {packed_length(call, operand)}});
}

/* Returns the bytes that the backward pass takes from `memory`. */
static int64_t lay_out(const gp_call *call, AttentionArgs *a, char *memory) {
    int64_t used = 0, size = gp_dtype_size(dtype_of(call));
    a->packed[COTANGENT] = carve_from(memory, &used, packed_length(call, COTANGENT) * size);
    a->statistics = carve_from(memory, &used, statistics_size(a) * size);
    return used;
}

static int64_t workspace(gp_call *call) {
    AttentionArgs a = sizes_of(call);
    return gp_is_backward(call) ? lay_out(call, &a, NULL) : 0;
}

static void run(gp_call *call) {
    AttentionArgs a = sizes_of(call);
    a.queries.first = gp_port_data(call, TABLE + QUERY_FIRSTS, 0);
    a.queries.arcs = gp_port_data(call, TABLE + QUERY_ARCS, 0);
    a.keys.first = gp_port_data(call, TABLE + KEY_FIRSTS, 0);
    a.keys.arcs = gp_port_data(call, TABLE + KEY_ARCS, 0);
    a.log_weights = gp_port_data(call, TABLE + LOG_WEIGHTS, 0);
    a.output = gp_output_data(call, RESULT);
    a.log_sums = gp_output_data(call, LOG_SUMS);
    for (int operand = QUERY; operand <= VALUE; operand++) {
        a.fields[operand] = gp_port_data(call, operand, 0);
        a.packed[operand] = gp_output_data(call, PACKED + operand);
        a.gradients[operand] = gp_gradient_data(call, operand, 0);
    }
    a.fields[COTANGENT] = gp_cotangent_data(call, RESULT);
    if (gp_is_backward(call))
        lay_out(call, &a, gp_workspace(call));
    (gp_is_backward(call) ? attend_backward : attend)(gp_stream_of(call), dtype_of(call), &a);
}

#define SAVED(name)                                                                                                    \
    { name, .hidden = true, .saved = true }

static const gp_op BANDED_ATTENTION = {
    .name = "sphere_attention",
    .parameters = (const gp_parameter[]){{"query", .differentiable = true},
                                         {"key", .differentiable = true},
                                         {"value", .differentiable = true},
                                         {"query_firsts"},
                                         {"query_arcs"},
                                         {"key_firsts"},
                                         {"key_arcs"},
                                         {"log_weights"},
                                         {"heads", "", GP_INTEGER},
                                         {"scale", "", GP_REAL},
                                         {0}},
    .outputs =
        (const gp_output[]){
            {"y", .saved = true}, SAVED("log_sums"), SAVED("queries"), SAVED("keys"), SAVED("values"), {0}},
    .build = declare_outputs,
    .workspace = workspace,
    .forward = run,
    .backward = run,
};

int64_t head_channels(const gp_call *call, int first, gp_value *x, const char *what) {
    enum { WIDEST_HEAD = 1 << 14 };
    const int64_t channels = gp_type_of(x)->shape[1], heads = gp_integer_setting(call, first + HEADS);
    if (channels % heads || channels / heads > WIDEST_HEAD)
        gp_fail(gp_graph_of(call),
                "the %s have %" PRId64 " channels, which do not divide into %" PRId64 " heads of up to %d", what,
                channels, heads, WIDEST_HEAD);
    return channels / heads;
}

gp_value *attend_over_sphere(const gp_call *call, int first, LayerGrids grids, gp_value *query, gp_value *key,
                             gp_value *value) {
    gp_graph *graph = gp_graph_of(call);
    const int64_t *q = gp_type_of(query)->shape, *k = gp_type_of(key)->shape, *v = gp_type_of(value)->shape;
    if (q[0] != k[0] || q[1] != k[1])
        gp_fail(graph, "queries of shape %s and keys of shape %s must agree in batch and channels",
                gp_shape_text(query), gp_shape_text(key));
    if (v[0] != k[0] || v[2] != k[2] || v[3] != k[3])
        gp_fail(graph, "values of shape %s and keys of shape %s must agree in batch and grid", gp_shape_text(value),
                gp_shape_text(key));
    head_channels(call, first, value, "values");
    const double usual_scale = 1 / sqrt((double)head_channels(call, first, key, "keys"));
    gp_value *arguments[] = {
        query, key, value, [HEAD_COUNT] = setting_value(call, first + HEADS),
        gp_number(graph, gp_given(call, first + SCALE) ? gp_real_setting(call, first + SCALE) : usual_scale)};
    neighbours_of_call(call, first, grids, k + 2, q + 2, arguments + TABLE);
    arguments[TABLE + LOG_WEIGHTS] = gp_cast(arguments[TABLE + LOG_WEIGHTS], gp_type_of(query)->dtype);
    return gp_apply(graph, &BANDED_ATTENTION, arguments, LOGIT_SCALE + 1);
}

enum { K, V, Q, SHARED };

static void build(gp_call *call) {
    for (int port = K; port <= Q; port++)
        expect_field(call, port, 4, "B, C, H, W");
    const LayerGrids grids = grids_of_attention(call, SHARED, gp_port(call, Q), gp_port(call, K), gp_port(call, V));
    gp_value *y = attend_over_sphere(call, SHARED, grids, gp_port(call, Q), gp_port(call, K), gp_port(call, V));
    gp_set_result(call, 0, field_on_grid(y, grids.out));
}

const gp_op SPHERE_ATTENTION = {
    .name = "sphere_attention",
    .help = "Neighbourhood attention on the sphere: each query takes the mean of the values within theta_cutoff of "
            "it, weighted by exp(scale q . k) and by the area of their cells. The width of one grid must be a whole "
            "multiple of the other's.",
    .examples = {"sphere_attention(k=normal(size=[1, 4, 5, 6]), v=normal(size=[1, 2, 5, 6]), "
                 "q=normal(size=[1, 4, 3, 3]), heads=2)"},
    .parameters = (const gp_parameter[]){[K] = {"k", "[B, Ck, Hi, Wi]", DIFFERENTIABLE_FLOATS},
                                         [V] = {"v", "[B, Cv, Hi, Wi]", DIFFERENTIABLE_FLOATS},
                                         [Q] = {"q", "[B, Ck, Ho, Wo]", DIFFERENTIABLE_FLOATS},
                                         ATTENTION_PARAMETERS,
                                         {0}},
    .outputs = (const gp_output[]){{"y", "[B, Cv, Ho, Wo]"}, {0}},
    .build = build,
};
