/* A plugin with one op: a detector's afterglow, a recurrence that the built-in ops could only unroll. */
#include "afterglow.h"

#include <gradpipe_op.h>

enum { X, DECAY };

static void build(gp_call *call) {
    gp_value *x = gp_port(call, X), *decay = gp_port(call, DECAY);
    const gp_type *frames = gp_type_of(x), *pixels = gp_type_of(decay);
    bool fits = frames->rank == pixels->rank + 1 && gp_size(frames) > 0;
    for (int axis = 0; fits && axis < pixels->rank; axis++)
        fits = pixels->shape[axis] == frames->shape[axis + 1];
    if (!fits)
        gp_fail(gp_graph_of(call), "'decay' must have the shape of one frame of %s, not %s", gp_shape_text(x),
                gp_shape_text(decay));
    gp_set_type(call, 0, frames);
}

static void run(gp_call *call) {
    const gp_type *type = gp_type_of(gp_port(call, X));
    Afterglow a = {.is_double = type->dtype == GP_FLOAT64,
                   .frames = type->shape[0],
                   .pixels = gp_size(type) / type->shape[0],
                   .x = gp_port_data(call, X, 0),
                   .decay = gp_port_data(call, DECAY, 0),
                   .y = gp_output_data(call, 0)};
    if (gp_is_backward(call)) {
        a.dy = gp_cotangent_data(call, 0);
        a.dx = gp_gradient_data(call, X, 0);
        a.d_decay = gp_gradient_data(call, DECAY, 0);
    }
#if WITH_CUDA
    if (gp_stream_of(call)->backend == GP_CUDA) {
        afterglow_on_gpu(gp_stream_of(call), &a);
        return;
    }
#endif
    for (int64_t pixel = 0; pixel < a.pixels; pixel++)
        afterglow_pixel(&a, pixel);
}

static const gp_op AFTERGLOW = {
    .name = "afterglow",
    .help = "Each frame keeps a part of the one before: y[t] = x[t] + decay y[t - 1].",
    .examples = {"afterglow(x=uniform(size=[5, 3]), decay=uniform(size=[3]))"},
    .parameters = (const gp_parameter[]){[X] = {"x", "[T, ...]", .accepts = GP_FLOATS, .differentiable = true},
                                         [DECAY] = {"decay", "[...], for each pixel", .accepts = GP_FLOATS,
                                                    .differentiable = true},
                                         {0}},
    .outputs = (const gp_output[]){{"y", "[T, ...]", .saved = true}, {0}},
    .build = build,
    .forward = run,
    .backward = run,
};

static const gp_op *const OPS[] = {&AFTERGLOW, NULL};

GP_PLUGIN(.ops = OPS, .has_cuda = WITH_CUDA);
