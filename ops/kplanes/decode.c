#include "kplanes/family.h"

enum { FEATURES, WEIGHT, BIAS };

static void check_layer(const gp_call *call, int layer, int64_t inputs) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *weight = gp_port_at(call, WEIGHT, layer), *bias = gp_port_at(call, BIAS, layer);
    const gp_type *type = gp_type_of(weight);
    bool last = layer == gp_count(call, WEIGHT) - 1;
    if (type->rank != 2 || type->shape[1] != inputs || (last && type->shape[0] != 1))
        gp_fail(graph, "'weight_%d' must have shape [%s, %" PRId64 "], not %s", layer, last ? "1" : "outputs", inputs,
                gp_shape_text(weight));
    if (gp_type_of(bias)->rank != 1 || gp_type_of(bias)->shape[0] != type->shape[0])
        gp_fail(graph, "'bias_%d' must have shape [%" PRId64 "], not %s", layer, type->shape[0], gp_shape_text(bias));
}

/* x @ transpose(weight). With one output, elementwise code does that in the pass that makes x. */
static gp_value *times(gp_value *x, gp_value *weight) {
    gp_graph *graph = gp_owner(x);
    if (gp_type_of(weight)->shape[0] == 1)
        return gp_reduce(GP_SUM, gp_multiply(x, weight), 2, true);
    return GP_APPLY(graph, gp_find_op(graph, "matmul"), x, gp_transpose(weight, (const int[]){1, 0}));
}

/* All that follows the first layer's product. */
static gp_value *density(const gp_call *call, gp_value *product) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *x = gp_add(product, gp_port(call, BIAS));
    for (int layer = 1; layer < gp_count(call, WEIGHT); layer++)
        x = gp_add(times(GP_APPLY(graph, gp_find_op(graph, "relu"), x), gp_port_at(call, WEIGHT, layer)),
                   gp_port_at(call, BIAS, layer));
    x = gp_reshape(x, 1, gp_type_of(x)->shape);
    return GP_APPLY(graph, gp_find_op(graph, "softplus"), gp_with_integer(GP_SUBTRACT, x, 1));
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *features = gp_port(call, FEATURES);
    if (gp_type_of(features)->rank != 2)
        gp_fail(graph, "'features' must have shape [B, F], not %s", gp_shape_text(features));
    if (gp_count(call, WEIGHT) != gp_count(call, BIAS))
        gp_fail(graph, "each layer needs a weight and a bias, but there are %d weight(s) and %d bias(es)",
                gp_count(call, WEIGHT), gp_count(call, BIAS));
    int64_t inputs = gp_type_of(features)->shape[1];
    for (int layer = 0; layer < gp_count(call, WEIGHT); layer++) {
        check_layer(call, layer, inputs);
        inputs = gp_type_of(gp_port_at(call, WEIGHT, layer))->shape[0];
    }
    gp_set_result(call, 0, density(call, times(features, gp_port(call, WEIGHT))));
}

/* Features are nearly all of the memory of a chain from `rays` to `ray_sum`, and only the first layer reads them. */
static void absorb_kplanes(gp_call *call) {
    const gp_call *kplanes = gp_producer(call, gp_port(call, FEATURES), &KPLANES);
    if (kplanes && port_type(call, WEIGHT)->shape[0] == 1)
        gp_set_result(call, 0, density(call, kplanes_times(kplanes, gp_port(call, WEIGHT))));
}

const gp_op DECODE = {
    .name = "decode",
    .help = "A density from features: affine layers with ReLU between them, of which the last gives one value v, then "
            "softplus(v - 1). Features that come straight from kplanes are not stored.",
    .examples = {"decode(features=normal(size=[7, 5]), weight_0=normal(size=[4, 5]), bias_0=normal(size=[4]), "
                 "weight_1=normal(size=[1, 4]), bias_1=normal(size=[1]))"},
    .parameters =
        (const gp_parameter[]){
            [FEATURES] = {"features", "[B, F]", DIFFERENTIABLE_FLOATS},
            [WEIGHT] = {"weight", "[outputs, inputs] for each layer", GP_PORT_NUMBERED, DIFFERENTIABLE_FLOATS},
            [BIAS] = {"bias", "[outputs] for each layer", GP_PORT_NUMBERED, DIFFERENTIABLE_FLOATS},
            {0}},
    .outputs = (const gp_output[]){{"density", "[B]"}, {0}},
    .build = build,
    .rewrite = absorb_kplanes,
};
