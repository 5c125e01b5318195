#include "sphere/attend.h"

/* The first three roles have an input, and the first two a norm. */
enum { QUERY, KEY, VALUE, PROJECTION, ROLES };
enum { WEIGHTS = VALUE + 1, BIASES = WEIGHTS + ROLES, NORMS = BIASES + ROLES, SHARED = NORMS + 2 };

/* The same linear map at every point. */
static gp_value *project(const gp_call *call, int role, gp_value *x) {
    gp_graph *graph = gp_graph_of(call);
    const int64_t *shape = gp_type_of(x)->shape;
    const int64_t outputs = expect_shape(call, WEIGHTS + role, 4, (int64_t[]){ANY_LENGTH, shape[1], 1, 1});
    if (outputs == 0)
        gp_fail(graph, "'%s' has no outputs", port_name(call, WEIGHTS + role));
    expect_rows(call, BIASES + role, outputs, 0);
    gp_value *y = GP_APPLY(graph, gp_find_op(graph, "matmul"),
                           gp_reshape(gp_port(call, WEIGHTS + role), 2, (int64_t[]){outputs, shape[1]}),
                           gp_reshape(x, 3, (int64_t[]){shape[0], shape[1], shape[2] * shape[3]}));
    if (gp_given(call, BIASES + role))
        y = gp_add(y, gp_reshape(gp_port(call, BIASES + role), 2, (int64_t[]){outputs, 1}));
    return gp_reshape(y, 4, (int64_t[]){shape[0], outputs, shape[2], shape[3]});
}

/* Each head to a root mean square of 1 + gamma. The floor is float32's epsilon at any precision, as in the peer. */
static gp_value *normalise_heads(const gp_call *call, int role, gp_value *z) {
    const int64_t *shape = gp_type_of(z)->shape;
    const int64_t channels = head_channels(call, SHARED, z, role == QUERY ? "queries" : "keys");
    expect_rows(call, NORMS + role, channels, 0);
    gp_value *heads = gp_reshape(z, 3, (int64_t[]){shape[0] * shape[1] / channels, channels, shape[2] * shape[3]});
    gp_value *power = gp_with_integer(GP_DIVIDE, gp_reduce(GP_SUM, square_of(heads), 1U << 1, true), channels);
    gp_value *gain = gp_reshape(gp_with_integer(GP_ADD, gp_port(call, NORMS + role), 1), 2, (int64_t[]){channels, 1});
    gp_value *size = gp_unary(GP_SQRT, gp_with_number(GP_ADD, power, 0x1p-23));
    return gp_reshape(gp_divide(gp_multiply(gain, heads), size), 4, shape);
}

static void build(gp_call *call) {
    gp_value *fields[VALUE + 1];
    gp_value *operands[VALUE + 1];
    for (int role = QUERY; role <= VALUE; role++) {
        const int port = gp_given(call, role) ? role : QUERY;
        expect_field(call, port, 4, "B, C, H, W");
        fields[role] = gp_port(call, port);
        operands[role] = project(call, role, fields[role]);
        if (role != VALUE && gp_given(call, NORMS + role))
            operands[role] = normalise_heads(call, role, operands[role]);
    }
    const LayerGrids grids = grids_of_attention(call, SHARED, fields[QUERY], fields[KEY], fields[VALUE]);
    gp_value *attended = attend_over_sphere(call, SHARED, grids, operands[QUERY], operands[KEY], operands[VALUE]);
    gp_set_result(call, 0, field_on_grid(project(call, PROJECTION, attended), grids.out));
}

#define NEEDED(name, help)                                                                                             \
    { name, help, DIFFERENTIABLE_FLOATS }
#define OPTIONAL(name, help)                                                                                           \
    { name, help, .optional = true, DIFFERENTIABLE_FLOATS }

const gp_op SPHERE_ATTENTION_LAYER = {
    .name = "sphere_attention_layer",
    .help = "An attention layer, as torch-harmonics' NeighborhoodAttentionS2, with its names for the weights: a "
            "projection of each input at every point, sphere_attention, and a last projection.",
    .examples = {"sphere_attention_layer(query=normal(size=[1, 2, 3, 6]), key=normal(size=[1, 2, 3, 3]), "
                 "value=normal(size=[1, 3, 3, 3]), q_weights=normal(size=[3, 2, 1, 1]), "
                 "k_weights=normal(size=[3, 2, 1, 1]), v_weights=normal(size=[2, 3, 1, 1]), "
                 "proj_weights=normal(size=[2, 2, 1, 1]), q_bias=normal(size=[3]), k_bias=normal(size=[3]), "
                 "v_bias=normal(size=[2]), proj_bias=normal(size=[2]), q_norm_weights=normal(size=[3]) / 4, "
                 "k_norm_weights=normal(size=[3]) / 4)"},
    .parameters =
        (const gp_parameter[]){
            NEEDED("query", "[B, C, Ho, Wo]"),
            OPTIONAL("key", "[B, C, Hi, Wi]; the query by default"),
            OPTIONAL("value", "[B, C, Hi, Wi]; the query by default"),
            NEEDED("q_weights", "[Ck, C, 1, 1]"),
            NEEDED("k_weights", "[Ck, C, 1, 1]"),
            NEEDED("v_weights", "[Cv, C, 1, 1]"),
            NEEDED("proj_weights", "[Co, Cv, 1, 1]"),
            OPTIONAL("q_bias", "[Ck]"),
            OPTIONAL("k_bias", "[Ck]"),
            OPTIONAL("v_bias", "[Cv]"),
            OPTIONAL("proj_bias", "[Co]"),
            OPTIONAL("q_norm_weights",
                     "[Ck / heads]: gamma, to scale each head of the queries to a root mean square of 1 + gamma"),
            OPTIONAL("k_norm_weights", "the same for the keys"),
            ATTENTION_PARAMETERS,
            {0}},
    .outputs = (const gp_output[]){{"y", "[B, Co, Ho, Wo]"}, {0}},
    .build = build,
};
